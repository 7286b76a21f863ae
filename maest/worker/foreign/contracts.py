"""A specification of C functions: Python conditions and references, and the rows of tables."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import runpy
import signal
import types
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.cases import Node
from ...core.kinds import Function, Kind
from ...core.text import printable
from ..program.loading import explain
from ..program.operations import Parameter
from ..program.shapes import FLOAT, INT, STR
from ..specification.model import BadSpecification, Clause
from ..specification.rows import Row
from . import layout

_KEYS = ("requires", "ensures", "reference")
_CLAUSE_SECONDS = 0.05


class Verdict(NamedTuple):
    headline: str
    expected: str
    # The result that it should have given, if that is known.
    wanted: Any = None


@dataclass
class Contract:
    requires: list[Clause] = field(default_factory=list)
    ensures: list[Clause] = field(default_factory=list)
    reference: Any = None
    rows: list[Row] = field(default_factory=list)

    def admits(self, given: dict[str, Any]) -> bool:
        """Beyond ASCII, Python and C do not agree on what a letter or a space is."""
        if not all(value.isascii() for value in given.values() if isinstance(value, str)):
            return False
        if not self.requires:
            return True
        try:
            with within_time():
                return all(clause(given) for clause in self.requires)
        except Exception:
            return False

    def wanted(self, given: dict[str, Any]) -> Verdict | None:
        """Raises whatever the reference does."""
        for row in self.rows:
            if row.has_result and row.matches(given):
                return Verdict(f"does not match {row.where}", repr(row.result), row.result)
        if self.reference:
            names = inspect.signature(self.reference).parameters
            value = (
                self.reference(**{n: given[n] for n in names})
                if given.keys() >= names.keys()
                else self.reference(*given.values())
            )
            return Verdict("does not match its reference", repr(value), value)
        return None

    def broken(self, before: dict[str, Any], after: dict[str, Any], result: Any) -> Verdict | None:
        """Raises whatever a condition does."""
        if (verdict := self.wanted(before)) and not agrees(result, verdict.wanted):
            return verdict
        values = after | {"result": result, "old": types.SimpleNamespace(**before)}
        failed = next((clause for clause in self.ensures if not clause(values)), None)
        return Verdict("breaks a postcondition", f"{failed.label} to hold") if failed else None


@contextlib.contextmanager
def within_time() -> Iterator[None]:
    """A reference in Python may take for ever over a number that C makes light of."""
    signal.setitimer(signal.ITIMER_VIRTUAL, _CLAUSE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _out_of_time(*_: object) -> None:
    raise TimeoutError


def agrees(got: Any, wanted: Any) -> bool:
    if isinstance(got, types.SimpleNamespace | dict):
        own = got if isinstance(got, dict) else vars(got)
        other = (
            wanted
            if isinstance(wanted, dict)
            else dict(zip(own, wanted, strict=False))
            if isinstance(wanted, tuple)
            else getattr(wanted, "__dict__", {})
        )
        return bool(other) and all(agrees(own.get(name), value) for name, value in other.items())
    if isinstance(got, list) and isinstance(wanted, list | tuple):
        return len(got) == len(wanted) and all(map(agrees, got, wanted))
    if isinstance(got, float) and isinstance(wanted, int | float):
        return math.isclose(got, wanted, rel_tol=1e-5, abs_tol=1e-9) or (
            got != got and wanted != wanted
        )
    if isinstance(got, int) and isinstance(wanted, bool):
        return bool(got) == wanted
    return bool(got == (wanted.decode("latin-1") if isinstance(wanted, bytes) else wanted))


def seen(kind: Kind, value: Any) -> Any:
    """A case's value as a condition gets it. A pointer to one thing is that thing."""
    if kind.form == "struct":
        members = layout.resolved(kind.members, value.args if value else ())
        return types.SimpleNamespace(
            **{m.name: seen(m, v) for m, v in zip(kind.members, members, strict=True)}
        )
    if kind.form != "array" or not kind.item or (value is None and kind.is_nullable):
        return (
            0
            if value is None and kind.form in layout.NUMBERS
            else None
            if kind.form == "object"
            else value
        )
    if isinstance(value, str):
        return value if kind.item.is_char else value.encode("latin-1")
    given = value.args if isinstance(value, Node) else ()
    count = len(given) if kind.is_guessed else layout.items_of(kind, value)
    items = [seen(kind.item, item) for item in (*given, *[None] * count)[:count]]
    return items[0] if kind.count == 1 else items


def afterwards(kind: Kind, left: Any) -> Any:
    def objects(value: Any) -> Any:
        if isinstance(value, dict):
            return types.SimpleNamespace(**{name: objects(part) for name, part in value.items()})
        return list(map(objects, value)) if isinstance(value, list) else value

    if kind.is_bytes and isinstance(left, list) and kind.count != 1:
        return bytes(byte & 255 for byte in left)
    return objects(left[0] if kind.count == 1 and kind.form == "array" and left else left)


def load(file: str, name: str) -> dict[str, Any]:
    signal.signal(signal.SIGVTALRM, _out_of_time)
    try:
        stated = runpy.run_path(file).get(name)
    except BaseException as error:
        raise BadSpecification(f"{file}: {explain(error)}") from None
    if not isinstance(stated, dict) or not all(
        isinstance(entry, dict) for entry in stated.values()
    ):
        raise BadSpecification(f"{file} must define {name}, a dict of dicts")
    return stated


def clauses(stated: Any, address: tuple[str, str, str], known: set[str]) -> list[Clause]:
    found = []
    for function in stated if isinstance(stated, list | tuple) else [stated] * (stated is not None):
        if not callable(function):
            raise BadSpecification(
                f"{address[0]}: {address[2]} of {address[1]} should be a function"
            )
        found.append(clause := Clause(function, address))
        if unknown := set(clause.names) - known:
            raise BadSpecification(
                f"{clause.label} takes {min(unknown)}, which is none of: {', '.join(sorted(known))}"
            )
    return found


def contracts_of(spec: Mapping[str, Any], functions: Mapping[str, Function]) -> dict[str, Contract]:
    """By the name that a case calls."""
    found: dict[str, Contract] = defaultdict(Contract)

    def named(name: str) -> list[Function]:
        return [
            f
            for f in functions.values()
            if name in (f.bare, f.unit, f.name) and f.name[:5] != "stub:"
        ]

    for file in spec["files"]:
        stated = load(file, "SPEC")
        if stated and not any(map(named, stated)):
            raise BadSpecification(
                f"{file} names {next(iter(stated))}, which is no function that can be called here"
            )
        for name, entry in stated.items():
            if unknown := entry.keys() - _KEYS:
                raise BadSpecification(
                    f"{file}: {name} has {printable(str(min(unknown)))};"
                    f" for C the keys are {', '.join(_KEYS)}"
                )
            for function in named(name):
                contract, known = found[function.name], {kind.name for kind in function.parameters}
                contract.requires += clauses(entry.get("requires"), (file, name, "requires"), known)
                contract.ensures += clauses(
                    entry.get("ensures"), (file, name, "ensures"), known | {"result", "old"}
                )
                if reference := entry.get("reference"):
                    names = (
                        inspect.signature(reference).parameters.keys()
                        if callable(reference)
                        else {""}
                    )
                    if not known >= names and (len(names) != len(known) or "" in names):
                        raise BadSpecification(
                            f"{file}: the reference of {name} should take"
                            f" {', '.join(k.name for k in function.parameters)}"
                        )
                    contract.reference = reference
    for row in spec["rows"]:
        stem, columns = (
            os.path.basename(row["file"]).rpartition(".")[0],
            {name.lower() for name in row["cells"]},
        )
        fitting = [
            f
            for f in functions.values()
            if {k.name.lower() for k in f.parameters if k.form != "length"} == columns
        ]
        options = named(row["unit"]) if row["unit"] else named(stem) or fitting
        if len(options) != 1:
            raise BadSpecification(
                f"{row['file']}, {row['place']}: cannot tell which function it is about;"
                " add a column named function"
            )
        parameters = {
            kind.name: _parameter(kind) for kind in options[0].parameters if kind.form != "length"
        }
        spelt = {name.lower(): name for name in parameters}
        if strange := columns - spelt.keys():
            raise BadSpecification(
                f"{row['file']}: {options[0].bare} has no parameter {min(strange)}"
            )
        cells = {spelt[name.lower()]: cell for name, cell in row["cells"].items()}
        found[options[0].name].rows.append(
            Row(
                _with_numbers(row | {"cells": cells}, options[0]),
                parameters,
                _shape(options[0].result),
            )
        )
    return dict(found)


def _shape(kind: Kind) -> Any:
    return STR if kind.is_bytes else FLOAT if kind.form == "float" else INT


def _parameter(kind: Kind) -> Parameter:
    return Parameter(kind.name, declared=_shape(kind))


def _with_numbers(row: Any, function: Function) -> Any:
    """A table may name the constants of an enum."""
    options = {
        name.lower(): value
        for kind in (*function.parameters, function.result)
        for name, value in kind.options
    }
    if isinstance(row, dict) and str(row.get("text")).lower() in options:
        return row | {"plain": str(options[row["text"].lower()])}
    if isinstance(row, dict):
        return {key: _with_numbers(value, function) for key, value in row.items()}
    return [_with_numbers(value, function) for value in row] if isinstance(row, list) else row
