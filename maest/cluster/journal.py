"""A cluster's jobs and how far each has come, from which a restarted coordinator goes on."""

from __future__ import annotations

import contextlib
import sqlite3
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
    "ALTER TABLE jobs ADD COLUMN outcome TEXT NOT NULL DEFAULT ''",
)
JOBS_KEPT = 1000
_LINE = "id", "user", "project", "command", "submitted", "state", "outcome"


def submitted_id(job: str) -> str:
    """Each start of a job has its own id, so that nothing left of the last is taken for it."""
    return job.partition(".")[0]


class Journal:
    """Raises UsageError if its file is damaged or cannot be written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explaining():
            self._database = sqlite3.connect(path, isolation_level=None)
            if self._do("PRAGMA quick_check(1)") != [("ok",)]:
                raise sqlite3.DatabaseError
            migrate(self._database, path, _MIGRATIONS)
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UsageError(f"cannot keep the journal in {self._path}: {error}") from None
        except (sqlite3.DatabaseError, ValueError):
            raise UsageError(
                f"{self._path} is damaged; move it away to start with no past jobs"
            ) from None

    def _do(self, statement: str, values: tuple[object, ...] = ()) -> list[Any]:
        with self._explaining():
            return self._database.execute(statement, values).fetchall()

    def close(self) -> None:
        self._database.close()

    def add(self, job: Job) -> None:
        row = job.id, job.user, job.project, job.command, time.time(), "waiting", ""
        self._do(
            f"INSERT INTO jobs ({', '.join(_LINE)}, job) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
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
        with self._explaining():
            return [JobLine(**dict(zip(_LINE, row, strict=True))) for row in rows]

    def start(self, job: str) -> tuple[Job, int]:
        """Also how often it has now been started."""
        self._do("UPDATE jobs SET state = 'running', starts = starts + 1 WHERE id = ?", (job,))
        [(text, starts)] = self._do("SELECT job, starts FROM jobs WHERE id = ?", (job,))
        with self._explaining():
            return Job.model_validate_json(text), starts

    def cancel(self, job: str) -> None:
        self._do("UPDATE jobs SET is_cancelled = 1 WHERE id = ?", (job,))

    def is_cancelled(self, job: str) -> bool:
        return bool(self._do("SELECT is_cancelled FROM jobs WHERE id = ?", (job,))[0][0])

    def note(self, job: str, data: str) -> None:
        self._do("INSERT INTO steps VALUES (?, ?)", (submitted_id(job), data))

    def notes(self, job: str) -> Iterator[str]:
        rows = self._do("SELECT data FROM steps WHERE job = ? ORDER BY rowid", (submitted_id(job),))
        return (data for (data,) in rows)

    def end(self, job: str, state: State, ending: Ending, outcome: str) -> None:
        packed = zlib.compress(ending.model_dump_json().encode(), 1)
        self._do(
            "UPDATE jobs SET state = ?, outcome = ?, ending = ? WHERE id = ?",
            (state, outcome, packed, job),
        )
        self._do(
            "DELETE FROM jobs WHERE ending IS NOT NULL"
            " AND rowid <= (SELECT max(rowid) FROM jobs) - ?",
            (JOBS_KEPT,),
        )
        self._do("DELETE FROM steps WHERE job NOT IN (SELECT id FROM jobs WHERE ending IS NULL)")

    def ending(self, job: str) -> Ending | None:
        [(packed,)] = self._do("SELECT ending FROM jobs WHERE id = ?", (job,))
        try:
            return Ending.model_validate_json(zlib.decompress(packed)) if packed else None
        except (ValueError, zlib.error):
            raise UsageError(f"the journal's record of job {job} is damaged") from None
