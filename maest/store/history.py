"""What is known of each test: how it last did, and what its last few passes depended on."""

from __future__ import annotations

import json
import sqlite3
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.outcomes import FAILURES
from ..ontology.report import FileCoverage
from ..ontology.suite import Instability, Outcome

# One for each branch that is being worked on.
PASSES_KEPT = 4
# Marks a pass under `maest mutate`, which knows only of the mutated code that the test ran.
PROVISIONAL = "mutation"
# The weight of the latest run in a test's failure rate.
_RECENCY = 0.3
_FORGOTTEN_AFTER_SECONDS = 180 * 86400
# Of a file's tests that ran once and are now absent: so many, and more for each that is present.
_ABSENT_KEPT = 100
_REPORTS_KNOWN = 10_000


class Standing(NamedTuple):
    outcome: Outcome
    seconds: float
    message: str
    instability: Instability
    failure_rate: float
    runs: int
    ran: float


class Pass(NamedTuple):
    """The test depended on the `facts` that `mask` picks out, and on all of the `shared` ones."""

    facts: str
    shared: str
    mask: str
    row: int = 0

    @property
    def is_provisional(self) -> bool:
        return self.shared.startswith(PROVISIONAL)


class Result(NamedTuple):
    id: str
    outcome: Outcome
    seconds: float
    message: str
    instability: Instability


@dataclass
class History:
    standings: dict[str, Standing] = field(default_factory=dict)
    # The newest first.
    passes: dict[str, list[Pass]] = field(default_factory=dict)
    facts: dict[str, list[str]] = field(default_factory=dict)
    # The files and lines that another runner saw each test cover, for tests with no pass here.
    recorded_lines: dict[str, list[tuple[str, int]]] = field(default_factory=dict)


def read_standings(database: sqlite3.Connection) -> dict[str, Standing]:
    return {row[0]: Standing(*row[1:]) for row in database.execute("SELECT * FROM tests")}


def known_tests(database: sqlite3.Connection) -> set[str]:
    return {test for (test,) in database.execute("SELECT id FROM tests")}


def read_history(database: sqlite3.Connection) -> History:
    passes: dict[str, list[Pass]] = defaultdict(list)
    for test, *rest in database.execute("SELECT *, rowid FROM passes ORDER BY rowid DESC"):
        passes[test].append(Pass(*rest))
    tables = database.execute("SELECT * FROM facts")
    facts = {digest: unpack_facts(zlib.decompress(lines)) for digest, lines in tables}
    lines: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for test, file, covered in database.execute("SELECT test, file, covered FROM coverage"):
        if test and test not in passes:
            lines[test] += [(file, line) for line in json.loads(covered)]
    return History(read_standings(database), passes, facts, lines)


def covered_files(database: sqlite3.Connection) -> list[str]:
    """Those within the project, which alone are recorded by a relative path."""
    rows = database.execute("SELECT DISTINCT file FROM coverage ORDER BY file")
    return [file for (file,) in rows if not file.startswith(("/", "../"))]


def read_knowledge(database: sqlite3.Connection, name: str) -> bytes | None:
    rows = database.execute("SELECT data FROM knowledge WHERE name = ?", (name,))
    return next((data for (data,) in rows), None)


def write_knowledge(database: sqlite3.Connection, name: str, data: bytes) -> None:
    database.execute("INSERT OR REPLACE INTO knowledge VALUES (?, ?)", (name, data))


def pack_facts(facts: Iterable[str]) -> bytes:
    """No path or variable can hold a NUL, though it can hold bytes that are not text."""
    return "\0".join(facts).encode(errors="surrogatepass")


def unpack_facts(data: bytes) -> list[str]:
    return data.decode(errors="surrogatepass").split("\0") if data else []


def add_results(database: sqlite3.Connection, results: Iterable[Result]) -> None:
    now = time.time()
    database.executemany(
        "INSERT INTO tests VALUES (?, ?, ?, ?, ?, ?, 1, ?) ON CONFLICT (id) DO UPDATE SET"
        " outcome = excluded.outcome, seconds = excluded.seconds, message = excluded.message,"
        " instability = excluded.instability, runs = runs + 1, ran = excluded.ran,"
        f" failure_rate = failure_rate * {1 - _RECENCY} + excluded.failure_rate",
        ((*result, _RECENCY * (result.outcome in FAILURES), now) for result in results),
    )
    old = database.execute("SELECT id FROM tests WHERE ran < ?", (now - _FORGOTTEN_AFTER_SECONDS,))
    _forget(database, [test for (test,) in old])


def forget_replaced(
    database: sqlite3.Connection, known: Mapping[str, Standing], present: Collection[str]
) -> None:
    """Ids that differ in every run would pile up, so a file's new tests push out its absent ones.

    A test that is merely deselected, or on another branch, is absent too; hence the allowance.
    """
    if not (new := Counter(_file_of(test) for test in present if test not in known)):
        return
    sizes = Counter(map(_file_of, present))
    absent: dict[str, list[str]] = defaultdict(list)
    for test in sorted(known.keys() - present, key=lambda test: known[test].ran):
        if known[test].runs == 1:
            absent[_file_of(test)].append(test)
    gone = []
    for file, count in new.items():
        excess = len(absent[file]) - _ABSENT_KEPT - (PASSES_KEPT - 1) * sizes[file]
        gone += absent[file][: max(min(excess, count), 0)]
    _forget(database, gone)


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _forget(database: sqlite3.Connection, tests: list[str]) -> None:
    if not tests:
        return
    for table, column in (("passes", "test"), ("coverage", "test"), ("tests", "id")):
        database.execute(
            f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))",
            (json.dumps(tests),),
        )


def add_passes(
    database: sqlite3.Connection,
    passes: Mapping[str, Pass],
    facts: Mapping[str, bytes],
    superseded: Iterable[int],
) -> None:
    database.executemany("DELETE FROM passes WHERE rowid = ?", ((row,) for row in superseded))
    packed = ((digest, zlib.compress(lines, 1)) for digest, lines in facts.items())
    database.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?)", packed)
    database.executemany(
        "INSERT INTO passes VALUES (?, ?, ?, ?)", ((t, *p[:3]) for t, p in passes.items())
    )
    database.execute(
        "DELETE FROM facts"
        " WHERE digest NOT IN (SELECT facts FROM passes UNION SELECT shared FROM passes)"
    )


def add_coverage(database: sqlite3.Connection, coverage: Iterable[FileCoverage]) -> None:
    rows = ((c.test, c.file, json.dumps(c.covered), json.dumps(c.missed)) for c in coverage)
    database.executemany("INSERT OR REPLACE INTO coverage VALUES (?, ?, ?, ?)", rows)


def is_new_report(database: sqlite3.Connection, digest: str, job: str) -> bool:
    """From now on it is not."""
    database.execute(
        "DELETE FROM recorded WHERE rowid <= (SELECT max(rowid) FROM recorded) - ?",
        (_REPORTS_KNOWN,),
    )
    return (
        database.execute("INSERT OR IGNORE INTO recorded VALUES (?, ?)", (digest, job)).rowcount > 0
    )
