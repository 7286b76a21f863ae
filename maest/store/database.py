"""`.maest/jobs.sqlite`, which holds the jobs and the history of the suite."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import UsageError

STATE_FOLDER = ".maest"

# Entry n takes a database from version n to n + 1. Released entries never change.
_MIGRATIONS = (
    """
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, command TEXT NOT NULL, started TEXT NOT NULL,
        arguments TEXT NOT NULL, report BLOB
    );
    CREATE TABLE tests (
        id TEXT PRIMARY KEY, outcome TEXT NOT NULL, seconds REAL NOT NULL, message TEXT NOT NULL,
        instability TEXT NOT NULL, failure_rate REAL NOT NULL, runs INTEGER NOT NULL,
        ran REAL NOT NULL
    );
    CREATE TABLE facts (digest TEXT PRIMARY KEY, lines BLOB NOT NULL);
    CREATE TABLE passes (
        test TEXT NOT NULL, facts TEXT NOT NULL, shared TEXT NOT NULL, mask TEXT NOT NULL
    );
    CREATE TABLE coverage (
        test TEXT NOT NULL, file TEXT NOT NULL, covered TEXT NOT NULL, missed TEXT NOT NULL,
        PRIMARY KEY (test, file)
    );
    CREATE TABLE recorded (digest TEXT PRIMARY KEY, job TEXT NOT NULL)
    """,
    "CREATE TABLE knowledge (name TEXT PRIMARY KEY, data BLOB NOT NULL)",
)
SCHEMA_VERSION = len(_MIGRATIONS)


def database_path(root: Path) -> Path:
    return root / STATE_FOLDER / "jobs.sqlite"


def state_folder(root: Path) -> Path:
    """Made if need be."""
    (folder := root / STATE_FOLDER).mkdir(exist_ok=True)
    # A full disk leaves it empty, and must not keep what is stored from being read.
    with contextlib.suppress(OSError), (folder / ".gitignore").open("a") as file:
        file.write("*\n" * (file.tell() == 0))
    return folder


@contextlib.contextmanager
def transaction(root: Path, writing: bool = True) -> Iterator[sqlite3.Connection]:
    """All that is done within it is stored, or none."""
    path = database_path(root)
    try:
        state_folder(root)
        with contextlib.closing(
            sqlite3.connect(path, timeout=60, isolation_level=None)
        ) as database:
            migrate(database, path, _MIGRATIONS)
            database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield database
            database.execute("COMMIT")
    except (OSError, sqlite3.OperationalError) as error:
        raise UsageError(f"cannot keep jobs in {path}: {error}") from None
    except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError) as error:
        raise UsageError(f"{path} is damaged ({error}); move it away to start afresh") from None


def migrate(database: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> None:
    if database.execute("PRAGMA user_version").fetchone()[0] == len(migrations):
        return
    database.execute("BEGIN IMMEDIATE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(migrations):
        raise UsageError(
            f"{path} has schema version {version}, and this maest reads up to {len(migrations)};"
            " upgrade maest"
        )
    for migration in migrations[version:]:
        for statement in migration.split(";"):
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {len(migrations)}")
    database.execute("COMMIT")
