"""Past and running jobs."""

from __future__ import annotations

import datetime
import json
import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..core.errors import UsageError
from ..core.goals import Rank
from ..ontology.evidence import REPLAYED, Candidate
from ..ontology.mutation_report import MutationReport
from ..ontology.report import Report, RunReport
from .cache import prune_cache
from .database import database_path, transaction

_JOBS_REMEMBERED = 30
# Of each command. What is learnt from a run is kept apart from its job.
JOBS_KEPT, BYTES_KEPT = 100, 50 << 20

StoredReport = Report | RunReport | MutationReport
R = TypeVar("R", Report, RunReport, MutationReport)


class JobRecord(NamedTuple):
    id: str
    command: str
    started: datetime.datetime
    arguments: list[str]
    # None while the job runs, or if it ended without a result.
    report: StoredReport | None


def insert_job(
    database: sqlite3.Connection,
    job: str,
    command: str,
    arguments: Sequence[str],
    report: RunReport | None = None,
) -> None:
    started = datetime.datetime.now(datetime.timezone.utc).isoformat()
    row = job, command, started, json.dumps(arguments), report and _packed(report)
    database.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", row)
    _prune(database)


def _prune(database: sqlite3.Connection) -> None:
    """Jobs with no report are counted apart, so that they never push out one that has."""
    database.execute(
        "DELETE FROM jobs WHERE rowid IN (SELECT job FROM ("
        " SELECT job, row_number() OVER alike AS place, sum(size) OVER alike AS total"
        " FROM (SELECT rowid AS job, command, length(report) AS size FROM jobs)"
        " WINDOW alike AS (PARTITION BY command, size IS NULL ORDER BY job DESC)"
        ") WHERE place > ? OR (place > 1 AND total > ?))",
        (JOBS_KEPT, BYTES_KEPT),
    )


def _packed(report: StoredReport) -> bytes:
    return zlib.compress(report.model_dump_json().encode(), 1)


class Jobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def begin(self, job: str, command: str, arguments: Sequence[str]) -> None:
        with transaction(self._root) as database:
            insert_job(database, job, command, arguments)
        prune_cache(self._root)

    def finish(self, report: R, seconds: float) -> R:
        """A report that cannot be stored is still given back, and says so."""
        report = report.model_copy(update={"seconds": round(seconds, 2)})
        try:
            with transaction(self._root) as database:
                database.execute(
                    "UPDATE jobs SET report = ? WHERE id = ?", (_packed(report), report.job)
                )
                _prune(database)
        except UsageError as error:
            return report.model_copy(update={"undone": (*report.undone, str(error))})
        return report

    def latest(
        self, most: int, id_prefix: str = "", finished: bool = False, command: str = ""
    ) -> list[JobRecord]:
        if not database_path(self._root).exists():
            return []
        with transaction(self._root, writing=False) as database:
            rows = database.execute(
                "SELECT * FROM jobs WHERE substr(id, 1, ?) = ? AND (report IS NOT NULL OR NOT ?)"
                " AND ? IN ('', command) ORDER BY started DESC LIMIT ?",
                (len(id_prefix), id_prefix, finished, command, min(most, 1 << 32)),
            ).fetchall()
            return [_record(*row) for row in rows]

    def latest_mutation(self) -> MutationReport | None:
        reports = (record.report for record in self.latest(1, finished=True, command="mutate"))
        return next((report for report in reports if isinstance(report, MutationReport)), None)

    def survivors(self) -> tuple[str, ...]:
        """The ids of the mutants that the suite last missed."""
        report = self.latest_mutation()
        return tuple(mutant.id for _, mutant in report.survivors) if report else ()

    def earlier_faults(self) -> tuple[Candidate, ...]:
        """The latest call for each fault of recent jobs, to be tried again."""
        records = reversed(self.latest(_JOBS_REMEMBERED, command="test"))
        reports = [record.report for record in records if isinstance(record.report, Report)]
        faults = {(f.unit, f.oracle, f.line): f for r in reports for f in r.faults if f.case}
        cases = {fault.case: fault for fault in faults.values()}
        return tuple(
            Candidate(
                case=case,
                entry=fault.entry,
                rank=Rank.UNFIT,
                goals=(),
                suspicion=fault.oracle + " #0" * (fault.oracle not in REPLAYED),
                stubs=fault.stubs,
            )
            for case, fault in cases.items()
        )


def _record(
    job: str, command: str, started: str, arguments: str, packed: bytes | None
) -> JobRecord:
    model = Report if command == "test" else MutationReport if command == "mutate" else RunReport
    try:
        report = model.model_validate_json(zlib.decompress(packed)) if packed else None
        when = datetime.datetime.fromisoformat(started)
    except (ValueError, TypeError, zlib.error):
        raise sqlite3.DatabaseError(f"job {job} is unreadable, or from a newer maest") from None
    return JobRecord(job, command, when, json.loads(arguments), report)
