"""The agents' memory and weights, in the project's database."""

from __future__ import annotations

import contextlib
import sqlite3
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ...store.database import database_path, transaction
from ...store.history import read_knowledge, read_standings, write_knowledge
from ..agents.cases import TestCaseAgents
from ..agents.kind import Kind
from ..arrays import pack, unpack
from ..fuzzy.rules import rules_file

FIGURES, LEARNER = "figures", "learner"

K = TypeVar("K", bound=Kind)


@contextlib.contextmanager
def reading(root: Path) -> Iterator[sqlite3.Connection | None]:
    """None for a project with no state, which is left without."""
    if database_path(root).exists():
        with transaction(root, writing=False) as database:
            yield database
    else:
        yield None


def load(database: sqlite3.Connection | None, name: str) -> dict[str, Any]:
    data = database and read_knowledge(database, name)
    try:
        return unpack(data) if data else {}
    except (zipfile.BadZipFile, ValueError, LookupError, EOFError, TypeError, RuntimeError):
        # numpy's own words would advise loading it as a pickle.
        raise sqlite3.DatabaseError(f"{name!r} is unreadable") from None


def store(database: sqlite3.Connection, name: str, fields: Mapping[str, Any]) -> None:
    write_knowledge(database, name, pack(fields))


def wake(kind: type[K], root: Path, database: sqlite3.Connection | None) -> K:
    memory = load(database, f"{kind.name} memory")
    agents = kind(rules_file(root), memory, load(database, f"{kind.name} weights"))
    if database and not memory and isinstance(agents, TestCaseAgents):
        agents.adopt(read_standings(database))
    return agents


def store_memory(database: sqlite3.Connection, agents: Kind) -> None:
    store(database, f"{agents.name} memory", agents.memory())


def store_weights(database: sqlite3.Connection, agents: Kind) -> None:
    store(database, f"{agents.name} weights", agents.swarm.saved())
