"""A unit as an add-on tester sees it."""

from __future__ import annotations

import ast
from typing import Any

from .units import Unit

_LONGEST_TEXT = 15_000


def view_of(unit: Unit) -> dict[str, Any]:
    definition = unit.definitions[0]
    stated = definition.args
    positional = [*stated.posonlyargs, *stated.args]
    defaults = [*[None] * (len(positional) - len(stated.defaults)), *stated.defaults]
    pairs = list(zip(positional + stated.kwonlyargs, defaults + stated.kw_defaults, strict=True))
    is_static = any(getattr(d, "id", "") == "staticmethod" for d in definition.decorator_list)
    return {
        "name": unit.name,
        "module": unit.module,
        "qualname": unit.qualname,
        "parameters": [
            {"name": arg.arg, "annotation": _text(arg.annotation), "default": _text(default)}
            for arg, default in pairs["." in unit.qualname and not is_static :]
        ],
        "docstring": _sendable(ast.get_docstring(definition) or ""),
        "source": _text(definition),
    }


def _text(node: ast.AST | None) -> str:
    return _sendable(ast.unparse(node)) if node else ""


def _sendable(text: str) -> str:
    return text[:_LONGEST_TEXT].encode(errors="backslashreplace").decode()
