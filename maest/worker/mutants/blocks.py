"""Divides a module into blocks, each with a probe that says when it begins."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...core.flow import Function
from ...core.mutants import Span
from ..tracing.outline import first_line
from .operators import span_of

HIT = "__maest_hit__"
# It holds what it uses, out of reach of a test's mocks and of the interpreter's shutdown.
_REPORTER = """
import posix
def hit(block, seen=set(), open=posix.open, write=posix.write, close=posix.close, pid=posix.getpid):
    if block not in seen:
        seen.add(block)
        write(log := open({log!r}, {flags}), b"%d %d\\n" % (pid(), block))
        close(log)
posix.register_at_fork(after_in_child=hit.__defaults__[0].clear)
namespace[{name!r}] = hit
"""


class Block(NamedTuple):
    """`function` is the innermost one that it is in, if any."""

    span: Span
    function: str


def _hit(number: int, place: ast.AST) -> ast.expr:
    call = ast.Call(ast.Name(HIT, ast.Load()), [ast.Constant(number)], [])
    for part in ast.walk(call):
        ast.copy_location(part, place)
    return call


def log_of_hits() -> str:
    """Beside the rig's copy of the project."""
    return f"{os.getcwd()}.hits"


def reporter() -> str:
    """Source that puts in `namespace` a probe for other processes, which writes to the log."""
    return _REPORTER.format(log=log_of_hits(), flags=os.O_WRONLY | os.O_APPEND, name=HIT)


def add_reporter(module: ast.Module) -> None:
    """After `add_probes`, so that the module also works in an interpreter that has no rig."""
    source = f"try: {HIT}\nexcept NameError: exec({reporter()!r}, {{'namespace': globals()}})"
    first = next((at for at, node in enumerate(module.body) if not _is_preamble(node)), 0)
    for part in ast.walk(statement := ast.parse(source).body[0]):
        ast.copy_location(part, module.body[first])
    module.body.insert(first, statement)


def _is_preamble(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant(str())) | ast.ImportFrom("__future__"):
            return True
    return False


def _bodies(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for owner in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield from filter(None, (getattr(owner, f, None) for f in ("body", "orelse", "finalbody")))


def add_probes(
    body: list[ast.stmt], number: Callable[[Block], int | None], scope: str = "", function: str = ""
) -> None:
    """`number` gives each block, outer ones first, the number of its probe, or None for no probe.

    A block begins with a body, and after each statement in it that has a body of its own.
    """
    probed, is_due = list[ast.stmt](), True
    for statement in body:
        if is_due and not _is_preamble(statement):
            is_due = False
            start = first_line(statement), statement.col_offset
            if (own := number(Block((*start, *span_of(body[-1])[2:]), function))) is not None:
                probed.append(ast.copy_location(ast.Expr(_hit(own, statement)), statement))
        probed.append(statement)
        inner = f"{scope}.{getattr(statement, 'name', '')}".strip(".")
        for nested in _bodies(statement):
            add_probes(
                nested, number, inner, inner if isinstance(statement, Function) else function
            )
            is_due |= not isinstance(statement, Function | ast.ClassDef)
        if function:
            _probe_conditional_parts(statement, number, function)
    body[:] = probed


def _probe_conditional_parts(
    statement: ast.stmt, number: Callable[[Block], int | None], function: str
) -> None:
    def probed(part: ast.expr) -> ast.expr:
        if (own := number(Block(span_of(part), function))) is None:
            return part
        return ast.copy_location(ast.BoolOp(ast.Or(), [_hit(own, part), part]), part)

    heads: list[Any] = [getattr(statement, field, None) for field in ("value", "test")]
    for node in [node for head in filter(None, heads) for node in ast.walk(head)]:
        if isinstance(node, ast.IfExp):
            node.body, node.orelse = probed(node.body), probed(node.orelse)
        elif isinstance(node, ast.BoolOp):
            node.values[1:] = map(probed, node.values[1:])


def innermost(spans: dict[int, Span], span: Span) -> int:
    """The key of the one that begins last, and then ends first, of those around the span."""
    around = {k: s for k, s in spans.items() if s[:2] <= span[:2] and span[2:] <= s[2:]}
    return max(around, key=lambda k: (*around[k][:2], -around[k][2], -around[k][3], k))
