"""Past and running jobs, in `.maest/jobs.sqlite`."""

from __future__ import annotations

import contextlib
import datetime
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UsageError
from ..core.goals import Rank
from ..ontology.evidence import Candidate
from ..ontology.program import Job
from ..ontology.report import Report

STATE_FOLDER = ".maest"
_JOBS_REMEMBERED = 30

# Entry n takes a database from version n to n + 1. Released entries never change.
_MIGRATIONS = (
    """CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        started TEXT NOT NULL,
        request TEXT NOT NULL,
        report TEXT
    )""",
)
SCHEMA_VERSION = len(_MIGRATIONS)


class JobRecord(NamedTuple):
    id: str
    started: datetime.datetime
    targets: list[str]
    # None while the job runs, or if it ended without a result.
    report: Report | None


class Jobs:
    def __init__(self, root: Path) -> None:
        self._path = root / STATE_FOLDER / "jobs.sqlite"

    def begin(self, job: Job) -> None:
        started = datetime.datetime.now(datetime.timezone.utc).isoformat()
        with self._opened() as database:
            row = job.id, started, job.model_dump_json()
            database.execute("INSERT INTO jobs (id, started, request) VALUES (?, ?, ?)", row)

    def finish(self, report: Report) -> None:
        with self._opened() as database:
            row = report.model_dump_json(), report.job
            database.execute("UPDATE jobs SET report = ? WHERE id = ?", row)

    def latest(self, most: int, id_prefix: str = "", finished: bool = False) -> list[JobRecord]:
        if not self._path.exists():
            return []
        with self._opened() as database:
            rows = database.execute(
                "SELECT id, started, request, report FROM jobs"
                " WHERE substr(id, 1, ?) = ? AND (report IS NOT NULL OR NOT ?)"
                " ORDER BY started DESC LIMIT ?",
                (len(id_prefix), id_prefix, finished, min(most, 1 << 32)),
            ).fetchall()
        return [
            JobRecord(
                job,
                datetime.datetime.fromisoformat(started),
                json.loads(request)["targets"],
                Report.model_validate_json(report) if report else None,
            )
            for job, started, request, report in rows
        ]

    def earlier_faults(self) -> tuple[Candidate, ...]:
        """The latest call for each fault of recent jobs, to be tried again."""
        reports = [record.report for record in self.latest(_JOBS_REMEMBERED) if record.report]
        faults = {
            (f.unit, f.oracle, f.line): f for r in reversed(reports) for f in r.faults if f.case
        }
        cases = {fault.case: fault for fault in faults.values()}
        return tuple(
            Candidate(
                case=case, entry=fault.entry, rank=Rank.UNFIT, goals=(), suspicion=fault.oracle
            )
            for case, fault in cases.items()
        )

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self._path.parent.mkdir(exist_ok=True)
            with (
                contextlib.suppress(FileExistsError),
                self._path.with_name(".gitignore").open("x") as file,
            ):
                file.write("*\n")
            connection = sqlite3.connect(self._path, timeout=30, isolation_level=None)
            with contextlib.closing(connection) as database:
                self._migrate(database)
                yield database
        except (OSError, sqlite3.OperationalError) as error:
            raise UsageError(f"cannot keep jobs in {self._path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise UsageError(
                f"{self._path} is damaged ({error}); move it away to start afresh"
            ) from None

    def _migrate(self, database: sqlite3.Connection) -> None:
        if database.execute("PRAGMA user_version").fetchone()[0] == SCHEMA_VERSION:
            return
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise UsageError(
                f"{self._path} has schema version {version}, and this maest reads up to"
                f" {SCHEMA_VERSION}; upgrade maest"
            )
        for migration in _MIGRATIONS[version:]:
            database.execute(migration)
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        database.execute("COMMIT")
