"""Calls that the project itself makes, in its tests and its code, as cases to build on."""

from __future__ import annotations

import ast
import builtins
import contextlib
from collections.abc import Iterator
from typing import Any

from ...core.cases import Steps
from ...core.flow import Function
from .examples import Reader

_MOST_STEPS, _MOST_ROWS = 8, 40


def sighted_cases(tree: ast.Module, names: dict[str, Any]) -> Iterator[tuple[Steps, bool]]:
    """With each, whether it is expected to succeed."""
    module = Reader(names)
    for node in tree.body:
        is_plain = isinstance(node, ast.Assign) and not any(
            isinstance(n, ast.Call) for n in ast.walk(node)
        )
        if is_plain or isinstance(node, ast.Import | ast.ImportFrom):
            module.read(node)
    for function in ast.walk(tree):
        if isinstance(function, Function) and (not names or _has_plain_call(function)):
            for row in _rows(function):
                reader = module.within(
                    arg.arg for arg in ast.walk(function.args) if isinstance(arg, ast.arg)
                )
                yield from _cases(reader, [*row, *function.body], True)


def _has_plain_call(function: Function) -> bool:
    """Most calls in a program pass variables, of which nothing is known."""
    calls = (
        n for n in ast.walk(function) if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)
    )
    return any(
        call.args
        and not any(isinstance(a, ast.Name | ast.BinOp | ast.Attribute) for a in call.args)
        and not hasattr(builtins, ast.unparse(call.func))
        for call in calls
    )


def _rows(function: Function) -> list[list[ast.stmt]]:
    """The assignments that `pytest.mark.parametrize` amounts to."""
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(
                ast.Attribute(_, "parametrize"), [names, ast.List(rows) | ast.Tuple(rows)]
            ):
                with contextlib.suppress(ValueError):
                    listed = ast.literal_eval(names)
                    listed = listed.replace(",", " ").split() if isinstance(listed, str) else listed
                    cells = (
                        [row]
                        if len(listed) == 1
                        else getattr(row, "elts", getattr(row, "args", []))
                        for row in rows[:_MOST_ROWS]
                    )
                    return [
                        [
                            ast.Assign([ast.Name(n, ast.Store())], v)
                            for n, v in zip(listed, row, strict=False)
                        ]
                        for row in cells
                    ]
    return [[]]


def _cases(reader: Reader, body: list[ast.stmt], succeeds: bool) -> Iterator[tuple[Steps, bool]]:
    for node in body:
        if isinstance(node, ast.With | ast.If | ast.Try):
            is_refused = "raises" in "".join(map(ast.unparse, getattr(node, "items", ()))).lower()
            yield from _cases(reader, node.body, succeeds and not is_refused)
        elif not hasattr(node, "body"):
            yield from ((steps, succeeds) for steps in _within(reader, node))


def _within(reader: Reader, node: ast.AST) -> Iterator[Steps]:
    """The statement if it can be read whole, or else the calls in it that can."""
    statement = ast.Expr(node) if isinstance(node, ast.Call) else node
    before = len(reader.steps)
    if isinstance(statement, ast.stmt) and reader.read(statement):
        if len(reader.steps) > before and len(steps := reader.case()) <= _MOST_STEPS:
            yield steps
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr) and not isinstance(child, ast.Lambda):
            yield from _within(reader, child)
