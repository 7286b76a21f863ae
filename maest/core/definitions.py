"""The functions and classes that a module's source defines."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator

from .flow import Function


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


def is_chosen(qualname: str, only: tuple[str, ...] | list[str]) -> bool:
    return not only or any(f"{qualname}.".startswith(f"{name}.") for name in only)
