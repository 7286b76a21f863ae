"""Puts tests that differ only in their values into one, with a table of those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...core.cases import (
    COLLECTIONS,
    Node,
    Steps,
    Value,
    call,
    decode,
    decode_value,
    places,
    put,
    ref,
    with_args,
)
from ...core.helpers import MODULE
from ...ontology.evidence import TestCase

_MOST_COLUMNS = 6
# A table is built when pytest collects the file, so nothing of the program's may run for it.
_HARMLESS = ("datetime:", "decimal:", "fractions:", "uuid:", "pytest:approx", "builtins:float")
_HOLE = Node("hole")


class Table(NamedTuple):
    """`steps` and `expected` have a hole, by its column's name, wherever the rows differ."""

    tests: list[TestCase]
    steps: Steps
    expected: list[Value]
    columns: list[str]
    rows: list[list[Value]]


def _is_plain(value: Value) -> bool:
    if not isinstance(value, Node):
        return True
    is_inert = value.kind in (*COLLECTIONS, "bytes", "name", "lambda", "returning", "fixed")
    return (is_inert or (value.kind == "call" and value.name.startswith(_HARMLESS))) and all(
        map(_is_plain, value.args)
    )


def _cells(node: Node, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Value, str]]:
    """Each plain argument, with its keyword if it has one."""
    if node.kind in COLLECTIONS and _is_plain(node):
        yield path, node, ""
        return
    names = [""] * node.first_named + list(node.keywords)
    if node.name.startswith(MODULE):
        names[:2] = ["text", "name"] if node.name.endswith("_with") else ["cls", "methods"]
    for index, arg in enumerate(node.args):
        if _is_plain(arg):
            yield (*path, index), arg, names[index]
        elif isinstance(arg, Node) and arg.kind not in COLLECTIONS:
            yield from _cells(arg, (*path, index))


def approximate(value: Value) -> Value:
    """With each float that has a long fraction compared approximately."""
    if isinstance(value, float):
        return (
            call("pytest:approx", value) if value != round(value, 2) or abs(value) > 1e12 else value
        )
    if not isinstance(value, Node) or value.kind not in ("list", "tuple", "dict"):
        return value
    args = tuple(
        arg if value.kind == "dict" and not at % 2 else approximate(arg)
        for at, arg in enumerate(value.args)
    )
    is_flat = value.kind != "dict" and all(type(arg) in (int, float) for arg in value.args)
    return (
        call("pytest:approx", value) if is_flat and args != value.args else with_args(value, args)
    )


def is_singleton(value: Value) -> bool:
    return value is None or isinstance(value, bool) or getattr(value, "kind", "") == "name"


def tables_of(tests: Sequence[TestCase]) -> list[Table]:
    groups: dict[object, list[TestCase]] = defaultdict(list)
    for test in tests:
        seen, steps = test.observation, decode(test.candidate.case)
        for index, step in enumerate(steps):
            for path, _, _ in _cells(step, (index,)):
                steps = put(steps, path, _HOLE)
        checks = tuple(
            (c.after, c.subject, c.relation, is_singleton(decode_value(c.expected)))
            for c in seen.checks
        )
        manner = seen.exception, seen.finishes, seen.seeded, seen.warned, seen.asides, test.verified
        groups[test.candidate.entry, steps, checks, manner].append(test)
    return [table for group in groups.values() for table in _tables(group)]


def _tables(tests: list[TestCase]) -> list[Table]:
    first = tests[0]
    steps = decode(first.candidate.case)
    expected = [
        [approximate(decode_value(c.expected)) for c in t.observation.checks] for t in tests
    ]
    cells = [
        [
            cell
            for index, step in enumerate(decode(test.candidate.case))
            for cell in _cells(step, (index,))
        ]
        for test in tests
    ]
    columns: list[tuple[str, list[Value]]] = []

    def hole(name: str, values: list[Value]) -> Value:
        if all(repr(value) == repr(values[0]) for value in values):
            return values[0]
        columns.append((name, values))
        return Node("hole", str(len(columns) - 1))

    names = first.candidate.names
    for place, (path, _, keyword) in enumerate(cells[0]):
        keys = (".".join(map(str, path[:length])) for length in range(len(path), 1, -1))
        known = next((names[key] for key in keys if key in names), "")
        name = keyword or known or argument_name(first, path[0]) or "value"
        steps = put(steps, path, hole(name, [row[place][1] for row in cells]))
    results = [
        hole(_expectation(check.subject, len(steps)), [row[at] for row in expected])
        for at, check in enumerate(first.observation.checks)
    ]
    if len(columns) > _MOST_COLUMNS:
        return [table for test in tests for table in _tables([test])]
    rows = [list(row) for row in zip(*(values for _, values in columns), strict=True)]
    return [Table(tests, steps, results, [name for name, _ in columns], rows)]


def argument_name(test: TestCase, step: int) -> str:
    """The parameter that a step's value is passed for."""
    uses = (path for path, value in places(decode(test.candidate.case)) if value == ref(step))
    return next(filter(None, (test.candidate.names.get(".".join(map(str, p))) for p in uses)), "")


def _expectation(subject: str, steps: int) -> str:
    node = decode_value(subject, steps)
    return f"expected_{node.name}" if isinstance(node, Node) and node.kind == "get" else "expected"
