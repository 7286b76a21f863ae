"""Which units differ from the other version's, or use something that does."""

from __future__ import annotations

import ast
import filecmp
import sys
from collections import defaultdict
from collections.abc import Iterator

from ...core.definitions import parse
from ...core.flow import Function, names_bound, parameters_of
from .catalog import Catalog
from .naming import is_private
from .other_version import OtherVersion
from .units import Unit


def changed_units(catalog: Catalog, other: OtherVersion) -> dict[Unit, bool]:
    """With each, whether its own code differs."""
    names: set[str] = set()
    mentions: dict[str, set[str]] = defaultdict(set)
    for files in other.files():
        if not filecmp.cmp(*files, shallow=False):
            now, before = (list(_bindings(parse(file))) for file in files)
            shapes = [{(name, _shape(node)) for name, node in listed} for listed in (now, before)]
            differing = {name for name, _ in shapes[0] ^ shapes[1]}
            # A unit's callers are known from the call graph.
            inner = {u.qualname.rpartition(".")[2] for u in _units_in(catalog, files[0])}
            names |= differing - inner
            for name, node in now:
                mentions[name] |= _mentioned(node) if name not in inner else set()
    while more := {name for name, used in mentions.items() if used & names} - names:
        names |= more
    changed = {}
    for unit in catalog.units.values():
        if unit.module in other.sources:
            earlier = other.sources[unit.module].units.get(unit.qualname)
            differs = not earlier or _shapes(unit) != _shapes(earlier)
            if differs or any(_mentioned(node) & names for node in unit.definitions):
                changed[unit] = differs
    return changed


def broken_interfaces(catalog: Catalog, other: OtherVersion) -> Iterator[tuple[str, str, str]]:
    """Calls that only the other version takes cannot be generated from this one."""
    for module, source in other.sources.items():
        for qualname, earlier in source.units.items():
            unit = catalog.sources[module].units.get(qualname)
            if is_private(qualname) or not _has(other.modules[module], qualname):
                continue
            if unit is None and not _has(sys.modules[module], qualname):
                yield module, qualname, "is gone"
            elif unit and (what := _narrowed(earlier.definitions[0], unit.definitions[0])):
                yield module, qualname, what


def _has(owner: object, qualname: str) -> bool:
    for part in qualname.split("."):
        owner = getattr(owner, part, None)
    return owner is not None


def _narrowed(before: Function, now: Function) -> str:
    def names(function: Function) -> list[str]:
        stated = function.args
        return [a.arg for a in parameters_of(function) if a not in (stated.vararg, stated.kwarg)]

    def required(function: Function) -> int:
        stated = function.args
        optional = len(stated.defaults) + sum(map(bool, stated.kw_defaults))
        return len(names(function)) - optional

    if required(now) > required(before):
        return "needs more arguments than it did"
    lost = [name for name in names(before) if name not in names(now) and name[0] != "_"]
    return f"no longer takes {', '.join(lost)}" if lost and not now.args.kwarg else ""


def _units_in(catalog: Catalog, file: str) -> list[Unit]:
    return list(catalog.by_file[file].units.values()) if file in catalog.by_file else []


def _bindings(tree: ast.Module | ast.ClassDef) -> Iterator[tuple[str, ast.AST]]:
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield node.name, ast.Tuple([*node.bases, *node.decorator_list])
            yield from _bindings(node)
        else:
            # A statement such as `TABLE["key"] = 1` binds no name, and changes what it mentions.
            yield from ((name, node) for name in names_bound(node) or _mentioned(node))


def _mentioned(tree: ast.AST) -> set[str]:
    return {getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(tree)} - {""}


def _shapes(unit: Unit) -> list[str]:
    return list(map(_shape, unit.definitions))


def _shape(node: ast.AST) -> str:
    if isinstance(node, Function) and ast.get_docstring(node) is not None:
        return "".join(map(ast.dump, [node.args, *node.decorator_list, *node.body[1:]]))
    return ast.dump(node)
