"""Loops that nothing can end."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..core.flow import Function, is_always, may_not_return, names_bound, own_nodes
from .expressions import PURE

_LEAVES = (ast.Return, ast.Raise, ast.Yield, ast.YieldFrom, ast.Await, ast.Assert)
_RISING: dict[type, bool] = {ast.Lt: True, ast.LtE: True, ast.Gt: False, ast.GtE: False}


def endless_loops(function: Function, variables: set[str]) -> Iterator[tuple[ast.While, str]]:
    nodes = list(own_nodes(*function.body))
    # A loop may be meant to end by an exception.
    tried = {inner for node in nodes if getattr(node, "handlers", None) for inner in ast.walk(node)}
    for loop in (node for node in nodes if isinstance(node, ast.While) and node not in tried):
        if not _has_exit(loop.body) and (why := _why_endless(loop, variables)):
            yield loop, why


def _has_exit(body: list[ast.stmt]) -> bool:
    nodes = list(own_nodes(*body))
    inner = {
        n for loop in nodes if isinstance(loop, ast.While | ast.For) for n in own_nodes(*loop.body)
    }
    return any(
        isinstance(node, _LEAVES)
        or (isinstance(node, ast.Break) and node not in inner)
        or (isinstance(node, ast.stmt) and may_not_return(node))
        for node in nodes
    )


def _why_endless(loop: ast.While, variables: set[str]) -> str:
    body, test = list(own_nodes(*loop.body)), list(ast.walk(loop.test))
    calls = [
        n
        for n in body
        if isinstance(n, ast.Call) and getattr(n.func, "id", "") not in (*PURE, "print")
    ]
    if is_always(loop.test, True):
        # One that calls out is a server's, or ends by an exception.
        is_busy = all(getattr(call.func, "attr", "") in ("append", "add") for call in calls)
        return "it has no break, return or raise" * is_busy
    names = {node.id for node in test if isinstance(node, ast.Name)} - PURE
    if (
        not names
        or not names <= variables
        or any(isinstance(n, ast.Attribute | ast.NamedExpr) for n in test)
        or any(getattr(n.func, "id", "") not in PURE for n in test if isinstance(n, ast.Call))
    ):
        return ""
    match loop.test:
        case ast.Compare(ast.Name(name), [kind], [bound]) if type(kind) in _RISING:
            is_fixed = names_bound(*loop.body).isdisjoint(names - {name})
            if is_fixed and isinstance(bound, ast.Name | ast.Constant):
                return _why_never_reached(name, _RISING[type(kind)], body, bound)
    reached = {
        part.id
        for node in body
        if node in calls or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        for part in ast.walk(node)
        if isinstance(part, ast.Name)
    }
    # An alias, or a function, may change a container without naming it.
    is_indirect = any(not isinstance(call.func, ast.Attribute) for call in calls)
    is_unchanged = names.isdisjoint(reached) and not is_indirect
    return f"nothing in it changes {' or '.join(sorted(names))}" * is_unchanged


def _why_never_reached(name: str, must_rise: bool, body: list[ast.AST], bound: ast.expr) -> str:
    changes = [
        n for n in body if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store)
    ]
    away = [
        node
        for node in body
        if isinstance(node, ast.AugAssign)
        and node.target in changes
        and isinstance(node.op, ast.Sub if must_rise else ast.Add)
        and isinstance(node.value, ast.Constant)
    ]
    if not changes:
        return f"nothing in it changes {name}"
    return f"{name} only moves away from {ast.unparse(bound)}" * (len(away) == len(changes))
