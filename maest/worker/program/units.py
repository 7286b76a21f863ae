"""The units of a module: its functions and methods, as its source defines them."""

from __future__ import annotations

import ast
import functools
import linecache
from dataclasses import dataclass, field

from ...core.definitions import definitions, parse
from ...core.flow import Function


@dataclass(eq=False)
class Unit:
    """Definitions with one name, such as a property's getter and setter, are one unit."""

    module: str
    qualname: str
    definitions: list[Function] = field(default_factory=list)
    goals: list[int] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    first_outcome: int = 0
    labels: dict[int, str] = field(default_factory=dict)
    # Goals that pair a variable's definition with a use that it reaches.
    pairs: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.module}.{self.qualname}"

    @functools.cached_property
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

    @staticmethod
    def text_of(file: str) -> str:
        return "".join(linecache.getlines(file))

    @functools.cached_property
    def text(self) -> str:
        return self.text_of(self.file)

    def code_of(self, unit: Unit) -> str:
        lines = linecache.getlines(self.file)
        return "".join(line for first, last in unit.spans for line in lines[first - 1 : last])

    def docs_of(self, unit: Unit) -> str:
        """A constructor's parameters are often described by its class."""
        owner, _, name = unit.qualname.rpartition(".")
        nodes: list[Function | ast.ClassDef] = [*unit.definitions]
        nodes += [self.classes[owner]] if name in ("__init__", "__new__") and owner else []
        return "\n".join(ast.get_docstring(node) or "" for node in nodes)


def _is_placeholder(node: Function) -> bool:
    """An overload, or a method of a protocol or abstract class, with nothing to run."""
    return all(
        isinstance(statement, ast.Pass)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in node.body
    )
