"""Turns specification files, and the rows of tables, into the contracts of units."""

from __future__ import annotations

import builtins
import contextlib
import difflib
import dis
import inspect
import os
import re
import runpy
import types
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...core.flow import parameters_of
from ...core.text import printable
from ..program.catalog import Catalog
from ..program.loading import explain
from ..program.naming import is_private, public_name
from ..program.operations import Signature
from ..program.units import Unit
from .model import BadSpecification, Clause, Contract
from .rows import Row

_KEYS = ("requires", "ensures", "raises", "reference", "invariant", "seconds")


class Reader:
    def __init__(self, catalog: Catalog) -> None:
        self.contracts: dict[Unit, Contract] = {}
        self._catalog = catalog
        self._by_name: dict[str, dict[Unit | type, None]] = defaultdict(dict)
        things: list[tuple[Unit | type, str, str]] = [
            (u, u.module, u.qualname) for u in catalog.units.values()
        ]
        things += [(cls, source.module, name) for cls, (source, name) in catalog.classes.items()]
        for thing, module, qualname in things:
            for whole in (f"{module}.{qualname}", public_name(module, qualname).replace(":", ".")):
                parts = whole.split(".")
                for start in range(len(parts)):
                    self._by_name[".".join(parts[start:])][thing] = None

    def _find(self, name: str, where: str) -> Unit | type | None:
        """None for what belongs to a module that is not being tested."""
        name = name.replace(":", ".")
        spellings = (
            [name]
            if name in self._by_name
            else [n for n in self._by_name if n.lower() == name.lower()]
        )
        found = [thing for spelling in spellings for thing in self._by_name[spelling]]
        if len(found) > 1:
            raise BadSpecification(
                f"{where}: {name} could be several things; give its module or class too"
            )
        owner = name.rpartition(".")[0]
        is_ours = (
            not owner
            or owner in self._by_name
            or any(f".{m}".endswith(f".{owner}") for m in self._catalog.sources)
        )
        if not found and is_ours:
            near = difflib.get_close_matches(name, self._by_name, 1)
            raise BadSpecification(
                f"{where}: the targets have no {printable(name)}"
                + "".join(f"; is it {n}?" for n in near)
            )
        return found[0] if found else None

    def _contract(self, unit: Unit) -> Contract:
        return self.contracts.setdefault(unit, Contract(unit))

    def add_file(self, file: str) -> None:
        name = os.path.basename(file)
        try:
            entries = runpy.run_path(file).get("SPEC")
        except BaseException as error:
            raise BadSpecification(f"{name}: {explain(error)}") from None
        if not isinstance(entries, dict) or not all(
            isinstance(k, str) and isinstance(v, dict) for k, v in entries.items()
        ):
            raise BadSpecification(
                f'{name} should define SPEC = {{"module.function": {{"requires": ...}}}}'
            )
        found = {key: self._find(key, name) for key in entries}
        if not any(found.values()):
            raise BadSpecification(f"{name} speaks of nothing in the targets")
        for key, thing in found.items():
            if unknown := [word for word in entries[key] if word not in _KEYS]:
                raise BadSpecification(
                    f"{name}: {key} has {unknown[0]!r}, which is none of: {', '.join(_KEYS)}"
                )
            if thing:
                self._add_entry(thing, entries[key], (file, key))

    def _add_entry(
        self, thing: Unit | type, entry: dict[str, Any], address: tuple[str, str]
    ) -> None:
        where = f"{os.path.basename(address[0])}: {address[1]}"

        def clause(function: Any, allowed: set[str], *keys: str | int) -> Clause:
            try:
                made = Clause(function, (*address, *keys))
            except (TypeError, ValueError):
                raise BadSpecification(f"{where}: {keys[0]} should be a function") from None
            if unknown := [name for name in made.names if name not in allowed]:
                raise BadSpecification(
                    f"{where}: {keys[0]} takes {unknown[0]},"
                    f" which is none of: {', '.join(sorted(allowed))}"
                )
            for name in _undefined(function):
                raise BadSpecification(f"{where}: {keys[0]} uses {name}, which is not defined")
            return made

        def clauses(key: str, allowed: set[str]) -> list[Clause]:
            if isinstance(stated := entry.get(key, []), list | tuple):
                return [
                    clause(function, allowed, key, index) for index, function in enumerate(stated)
                ]
            return [clause(stated, allowed, key)]

        if "invariant" in entry:
            if not isinstance(thing, type):
                raise BadSpecification(f"{where}: only a class has an invariant")
            source, qualname = self._catalog.classes[thing]
            for unit in source.units.values():
                owner, _, name = unit.qualname.rpartition(".")
                if (
                    owner == qualname
                    and not is_private(name)
                    and not re.fullmatch("__(new|del|.etattr.*)__", name)
                ):
                    self._contract(unit).invariants += clauses("invariant", {"self"})
        if not entry.keys() - {"invariant"}:
            return
        if not (target := self._catalog.unit_of(thing) if isinstance(thing, type) else thing):
            raise BadSpecification(f"{where}: the class has no __init__ of its own to check")
        contract, names = (
            self._contract(target),
            {arg.arg for arg in parameters_of(target.definitions[0])},
        )
        contract.requires += clauses("requires", names)
        contract.ensures += clauses("ensures", names | {"result", "old"})
        raises = entry.get("raises", {})
        raises = (
            raises
            if isinstance(raises, dict)
            else dict.fromkeys(raises if isinstance(raises, list | tuple) else [raises])
        )
        for cls, when in raises.items():
            if not (isinstance(cls, type) and issubclass(cls, BaseException)):
                raise BadSpecification(
                    f"{where}: raises should be like {{ValueError: lambda x: x < 0}}"
                )
            contract.raises.append((cls, when and clause(when, names, "raises")))
        contract.reference = entry.get("reference", contract.reference)
        contract.seconds = entry.get("seconds", contract.seconds)
        if contract.reference is not None and not _takes_as_many(contract.reference, target):
            raise BadSpecification(
                f"{where}: reference should be a function with the same parameters"
            )
        for name in _undefined(contract.reference):
            raise BadSpecification(f"{where}: reference uses {name}, which is not defined")
        if not isinstance(contract.seconds, int | float) or not 0 <= contract.seconds <= 10:
            raise BadSpecification(f"{where}: seconds should be a number, up to 10")

    def add_rows(self, rows: list[dict[str, Any]]) -> None:
        used = set()
        for row in rows:
            where = f"{os.path.basename(row['file'])}, {row['place']}"
            thing = self._find(row["unit"], where) if row["unit"] else self._by_columns(row, where)
            if isinstance(thing, type):
                raise BadSpecification(
                    f"{where}: a table is for a function or a method, not a class"
                )
            if thing:
                signature = self._signature(thing)
                parameters = {p.name: p for p in signature.parameters}
                spelt = {_plain(name): name for name in parameters}
                cells = {
                    name if name in parameters else spelt.get(_plain(name), name): c
                    for name, c in row["cells"].items()
                }
                stray = [
                    name
                    for name, cell in cells.items()
                    if name not in parameters
                    and cell["whole"]["text"]
                    and not cell["is_any"]
                    and not _is_remark(name)
                ]
                if stray:
                    raise BadSpecification(
                        f"{where}: {thing.qualname} has no parameter {printable(stray[0])};"
                        f" it has {', '.join(parameters)}"
                    )
                self._contract(thing).rows.append(
                    Row(row | {"cells": cells}, parameters, signature.returns)
                )
                used.add(row["file"])
        if unused := {row["file"] for row in rows} - used:
            raise BadSpecification(
                f"{os.path.basename(min(unused))} speaks of nothing in the targets"
            )

    def _signature(self, unit: Unit) -> Signature:
        operations = self._catalog.entries.get(unit)
        if not operations:
            raise BadSpecification(
                f"{unit.name} is private; to give it a table, name it as a target"
            )
        return operations[0].signature

    def _by_columns(self, row: dict[str, Any], where: str) -> Unit | type | None:
        """The unit that the file is named after, or else the only one with these parameters."""
        stem = os.path.basename(row["file"]).partition(".")[0]
        columns = {_plain(name) for name in row["cells"] if not _is_remark(name)}
        fitting = [
            u
            for u, ops in self._catalog.entries.items()
            if ops and columns <= {_plain(p.name) for p in ops[0].signature.parameters}
        ]
        named = [u for u in fitting if _plain(u.qualname.rpartition(".")[2]) in _plain(stem)]
        chosen = [u for u in fitting if u.name in self._catalog.named]
        if len(found := named or chosen or fitting) != 1:
            which = (
                f"both {found[0].qualname} and {found[1].qualname} have"
                if found
                else "no function has"
            )
            raise BadSpecification(
                f"{where}: {which} the parameters {', '.join(row['cells'])};"
                " name the file after the function, or add a column `function`"
            )
        return found[0]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _is_remark(column: str) -> bool:
    return _plain(column) in (
        "",
        "note",
        "notes",
        "comment",
        "comments",
        "description",
        "case",
        "rule",
        "id",
        "no",
    )


def _undefined(function: Any) -> Iterator[str]:
    """A condition that raises rules an input out, so a slip in one would pass unseen."""
    if not isinstance(function, types.FunctionType):
        return
    codes, known = [function.__code__], function.__globals__.keys() | vars(builtins).keys()
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
        for op in dis.get_instructions(code):
            if op.opname == "LOAD_GLOBAL" and op.argval not in known:
                yield op.argval


def _takes_as_many(reference: Any, unit: Unit) -> bool:
    stated = unit.definitions[0].args
    with contextlib.suppress(ValueError):  # Many built-ins have no signature.
        try:
            inspect.signature(reference).bind_partial(*(stated.posonlyargs + stated.args))
        except TypeError:
            return False
    return True
