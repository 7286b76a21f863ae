"""The units of a module: its functions and methods, as its source defines them."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(eq=False)
class Unit:
    """Definitions with one name, such as a property's getter and setter, are one unit."""

    module: str
    qualname: str
    definitions: list[Function] = field(default_factory=list)
    goals: list[int] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    first_outcome: int = 0

    @property
    def name(self) -> str:
        return f"{self.module}.{self.qualname}"

    @property
    def spans(self) -> list[tuple[int, int]]:
        return [
            (min(n.lineno for n in [node, *node.decorator_list]), node.end_lineno or node.lineno)
            for node in self.definitions
        ]


@dataclass(eq=False)
class Source:
    module: str
    file: str
    tree: ast.Module
    units: dict[str, Unit] = field(default_factory=dict)
    classes: dict[str, ast.ClassDef] = field(default_factory=dict)

    @classmethod
    def read(cls, module: str, file: str) -> Source:
        source = cls(module, file, parse(file))
        for qualname, node in definitions(source.tree):
            if isinstance(node, ast.ClassDef):
                source.classes[qualname] = node
            elif not _is_placeholder(node):
                source.units.setdefault(qualname, Unit(module, qualname)).definitions.append(node)
        return source


def parse(file: str) -> ast.Module:
    with open(file, "rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(stream.read(), file)


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function | ast.ClassDef]]:
    """Functions and classes that are not inside a function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function | ast.ClassDef):
            yield prefix + child.name, child
            if isinstance(child, ast.ClassDef):
                yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


def _is_placeholder(node: Function) -> bool:
    """An overload, or a method of a protocol or abstract class, with nothing to run."""
    return all(
        isinstance(statement, ast.Pass)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in node.body
    )
