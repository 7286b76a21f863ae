"""The state folder, and its `jobs.sqlite`, which holds the jobs and the history of the suite."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import UsageError

STATE_FOLDER, _DATABASE = ".maest", "jobs.sqlite"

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


def read_only_states() -> Path:
    """Has a folder for each project that cannot be written to."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "maest", "read-only").resolve()


def state_path(root: Path) -> Path:
    """The project's `.maest`, or if that cannot be written, one in the user's cache."""
    own = root / STATE_FOLDER
    if os.access(own if os.path.lexists(own) else root, os.W_OK) or not root.exists():
        return own
    digest = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]
    return read_only_states() / f"{root.name[:40]}-{digest}" / STATE_FOLDER


def database_path(root: Path) -> Path:
    """One that came with a read-only project is read in place, until there is more to store."""
    kept, own = state_path(root) / _DATABASE, root / STATE_FOLDER / _DATABASE
    return own if not os.path.exists(kept) and os.access(own, os.R_OK) else kept


def state_folder(root: Path) -> Path:
    """Made if need be."""
    if (folder := state_path(root)).parent != root:
        try:
            # It holds source code, which the project's own folder may keep from other users.
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            os.utime(folder.parent)
        except OSError as error:
            raise UsageError(
                f"cannot write in {root / STATE_FOLDER}, nor in {folder.parent}"
                f" ({error.strerror}); set XDG_CACHE_HOME to a folder that can be written"
            ) from None
    folder.mkdir(exist_ok=True)
    # A full disk leaves it empty, and must not keep what is stored from being read.
    with contextlib.suppress(OSError), (folder / ".gitignore").open("a") as file:
        file.write("*\n" * (file.tell() == 0))
    return folder


def _copied(path: Path, folder: Path) -> Path:
    """Of two commands that begin at once, one makes the copy."""
    with (
        tempfile.NamedTemporaryFile(dir=folder) as draft,
        contextlib.closing(sqlite3.connect(path, timeout=60)) as original,
        contextlib.closing(sqlite3.connect(draft.name)) as copy,
        contextlib.suppress(FileExistsError),
    ):
        original.backup(copy)
        os.link(draft.name, folder / _DATABASE)
    return folder / _DATABASE


@contextlib.contextmanager
def transaction(root: Path, writing: bool = True) -> Iterator[sqlite3.Connection]:
    """All that is done within it is stored, or none."""
    path = database_path(root)
    try:
        if (writing or not path.exists()) and (folder := state_folder(root)) != path.parent:
            path = _copied(path, folder)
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
