"""Which units each unit calls, or hands on to be called."""

from __future__ import annotations

import ast
import types
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .catalog import Catalog
from .proxies import member, plain
from .units import Unit

# `x.get(...)` is far more often a dict's method than that of a class in the program.
_COMMON_METHODS = {name for cls in (str, list, dict, set) for name in dir(cls)}


def call_graph(catalog: Catalog) -> dict[Unit, list[Unit]]:
    classes = {(source.module, name): cls for cls, (source, name) in catalog.classes.items()}
    methods: dict[tuple[str, str], list[Unit]] = defaultdict(list)
    for unit in catalog.units.values():
        owner, _, name = unit.qualname.rpartition(".")
        if owner and name not in _COMMON_METHODS:
            methods[unit.module, name].append(unit)

    graph: dict[Unit, list[Unit]] = {unit: [] for unit in catalog.units.values()}
    for unit, callees in graph.items():
        cls = classes.get((unit.module, unit.qualname.rpartition(".")[0]))
        with catalog.reading(unit.module):
            callees += filter(None, dict.fromkeys(_callees(unit, cls, catalog, methods)))
    return graph


def _callees(
    unit: Unit, cls: type | None, catalog: Catalog, methods: dict[tuple[str, str], list[Unit]]
) -> Iterator[Unit | None]:
    names = catalog.signatures.names(unit.module)
    for definition in unit.definitions:
        nodes = [node for statement in definition.body for node in ast.walk(statement)]
        local = {n.arg for n in ast.walk(definition.args) if isinstance(n, ast.arg)}
        local |= {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            found = plain(_meaning(node, names, local, cls))
            if found is None and isinstance(node, ast.Attribute):
                candidates = methods.get((unit.module, node.attr), [])
                if len(candidates) == 1 and id(node) in called:
                    yield candidates[0]
            # Naming a class, as in `isinstance`, does not construct it.
            elif not isinstance(found, type) or id(node) in called:
                yield catalog.unit_of(found)


def _meaning(node: ast.AST, names: dict[str, Any], local: set[str], cls: type | None) -> Any:
    match node:
        case ast.Name("cls") if cls:
            return cls
        case ast.Name(name) if name not in local:
            return names.get(name)
        case ast.Attribute(ast.Name("self"), name) if cls:
            is_mangled = name.startswith("__") and not name.endswith("__")
            return member(cls, f"_{cls.__name__.lstrip('_')}" * is_mangled + name)
        case ast.Attribute(ast.Call(ast.Name("super")), name) if cls:
            return next((vars(base)[name] for base in cls.__mro__[1:] if name in vars(base)), None)
        case ast.Attribute(value, name):
            owner = plain(_meaning(value, names, local, cls))
            if isinstance(owner, type):
                return member(owner, name)
            if isinstance(owner, types.ModuleType):
                return vars(owner).get(name)
    return None


def reachable(graph: dict[Unit, list[Unit]], start: Unit, most: int = 40) -> list[Unit]:
    """The unit and those nearest below it."""
    found = [start]
    for unit in found:
        found += [callee for callee in graph[unit] if callee not in found][: most - len(found)]
    return found
