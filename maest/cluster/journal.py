"""A cluster's jobs and how far each has come, from which a restarted coordinator goes on."""

from __future__ import annotations

import sqlite3
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import UsageError
from ..ontology.jobs import Ending, JobLine, State
from ..ontology.program import Job
from ..store.database import migrate

# Entry n takes a journal from version n to n + 1. Released entries never change.
_MIGRATIONS = (
    """
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, user TEXT NOT NULL, project TEXT NOT NULL, command TEXT NOT NULL,
        submitted REAL NOT NULL, state TEXT NOT NULL, job TEXT NOT NULL,
        starts INTEGER NOT NULL DEFAULT 0, is_cancelled INTEGER NOT NULL DEFAULT 0, ending BLOB
    );
    CREATE TABLE steps (job TEXT NOT NULL, data TEXT NOT NULL);
    CREATE INDEX steps_by_job ON steps (job)
    """,
)
JOBS_KEPT = 1000
_LINE = "id", "user", "project", "command", "submitted", "state"


def submitted_id(job: str) -> str:
    """Each start of a job has its own id, so that nothing left of the last is taken for it."""
    return job.partition(".")[0]


class Journal:
    def __init__(self, path: Path) -> None:
        try:
            self._database = sqlite3.connect(path, isolation_level=None)
            migrate(self._database, path, _MIGRATIONS)
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        except sqlite3.DatabaseError as error:
            raise UsageError(f"cannot keep the journal in {path}: {error}") from None
        self._do = self._database.execute

    def close(self) -> None:
        self._database.close()

    def add(self, job: Job) -> None:
        row = job.id, job.user, job.project, job.command, time.time(), "waiting"
        self._do(
            f"INSERT INTO jobs ({', '.join(_LINE)}, job) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*row, job.model_dump_json()),
        )

    def lines(self, most: int, prefix: str = "", user: str = "") -> list[JobLine]:
        """The latest first."""
        condition = "substr(id, 1, ?) = ? AND ? IN ('', user) ORDER BY rowid DESC LIMIT ?"
        return self._lines(condition, len(prefix), prefix, user, min(most, 1 << 32))

    def unfinished(self) -> list[JobLine]:
        return self._lines("state IN ('waiting', 'running') ORDER BY rowid")

    def _lines(self, condition: str, *values: object) -> list[JobLine]:
        rows = self._do(f"SELECT {', '.join(_LINE)} FROM jobs WHERE {condition}", values)
        return [JobLine(**dict(zip(_LINE, row, strict=True))) for row in rows]

    def start(self, job: str) -> tuple[Job, int]:
        """Also how often it has now been started."""
        self._do("UPDATE jobs SET state = 'running', starts = starts + 1 WHERE id = ?", (job,))
        text, starts = self._do("SELECT job, starts FROM jobs WHERE id = ?", (job,)).fetchone()
        return Job.model_validate_json(text), starts

    def cancel(self, job: str) -> None:
        self._do("UPDATE jobs SET is_cancelled = 1 WHERE id = ?", (job,))

    def is_cancelled(self, job: str) -> bool:
        return bool(self._do("SELECT is_cancelled FROM jobs WHERE id = ?", (job,)).fetchone()[0])

    def note(self, job: str, data: str) -> None:
        self._do("INSERT INTO steps VALUES (?, ?)", (submitted_id(job), data))

    def notes(self, job: str) -> Iterator[str]:
        rows = self._do("SELECT data FROM steps WHERE job = ? ORDER BY rowid", (submitted_id(job),))
        return (data for (data,) in rows)

    def end(self, job: str, state: State, ending: Ending) -> None:
        packed = zlib.compress(ending.model_dump_json().encode(), 1)
        self._do("UPDATE jobs SET state = ?, ending = ? WHERE id = ?", (state, packed, job))
        self._do(
            "DELETE FROM jobs WHERE ending IS NOT NULL"
            " AND rowid <= (SELECT max(rowid) FROM jobs) - ?",
            (JOBS_KEPT,),
        )
        self._do("DELETE FROM steps WHERE job NOT IN (SELECT id FROM jobs WHERE ending IS NULL)")

    def ending(self, job: str) -> Ending | None:
        (packed,) = self._do("SELECT ending FROM jobs WHERE id = ?", (job,)).fetchone()
        return Ending.model_validate_json(zlib.decompress(packed)) if packed else None
