"""Anomalies in a function's control and data flow. Data flow proposes; z3 has the last word."""

from __future__ import annotations

import ast
import time
from collections import Counter
from collections.abc import Iterator

from ..core.flow import Flow, Function, own_nodes
from ..core.text import printable
from .expressions import conjunction
from .loops import endless_loops
from .program import Program

# Its line, its kind and a message.
Found = tuple[int, str, str]

_LONGEST_CONDITION = 100


def in_flow(function: Function, flow: Flow) -> Iterator[Found]:
    for statement in flow.unreachable:
        # A `yield` there makes a generator; the others guard against a later edit.
        is_meant = isinstance(
            getattr(statement, "value", None), ast.Yield | ast.Constant
        ) and isinstance(statement, ast.Expr)
        if not is_meant and not isinstance(statement, ast.Raise | ast.Assert | ast.Pass):
            yield statement.lineno, "unreachable_code", "nothing leads to this statement"
    for loop, why in endless_loops(function, flow.variables):
        yield loop.lineno, "endless_loop", f"once entered, the loop cannot end: {why}"
    yield from _overwritten(function, flow)


def _overwritten(function: Function, flow: Flow) -> Iterator[Found]:
    own = set(own_nodes(*function.body))
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    # An inner function reads a variable whenever it is called.
    captured = {node.id for node in names if node not in own}
    if any(node.id in ("locals", "vars", "eval", "exec") for node in names):
        return
    used = set().union(*flow.reaching.values())
    read = {node.id for node in flow.reaching}
    dead = {inner for statement in flow.unreachable for inner in ast.walk(statement)}
    for block in (getattr(n, part, None) for n in (function, *own) for part in ("body", "orelse")):
        for index, statement in enumerate(block if isinstance(block, list) else ()):
            match statement:
                case ast.Assign([ast.Name(name) as target], value) if name in read - captured:
                    is_replaced = any(
                        isinstance(later, ast.Assign)
                        and getattr(later.targets[0], "id", "") == name
                        for later in block[index + 1 :]  # type: ignore[index]
                    )
                    is_blank = isinstance(value, ast.Constant) and value.value is None
                    if (
                        is_replaced
                        and not is_blank
                        and target not in used | dead
                        and name[0] != "_"
                    ):
                        message = f"the value given to {name} is replaced before it is read"
                        yield statement.lineno, "unused_value", message


def on_paths(function: Function, flow: Flow, program: Program, seconds: float) -> Iterator[Found]:
    from .symbolic import Evaluation  # Imports z3.

    doubtful = {use for use, sources in flow.reaching.items() if None in sources}
    if doubtful:
        named = set()
        paths = Evaluation(function, program, time.process_time() + seconds).paths
        paths = [path for path in paths if path.state.is_likely and not path.state.limits]
        for path in sorted(paths, key=lambda path: len(path.state.conditions)):
            use = path.value
            if (
                path.end == "unbound"
                and isinstance(use, ast.Name)
                and use in doubtful
                and use.id not in named
            ):
                named.add(use.id)
                when = _when(path.state.conditions, flow.reaching[use])
                yield use.lineno, "possibly_unbound", f"{use.id} has no value here{when}"

    choices = [n for n in own_nodes(*function.body) if isinstance(n, ast.If | ast.While)]
    # A switch, and the guard of a `raise`, may well never hold.
    tests = {
        node.test: node.lineno
        for node in choices
        if not isinstance(node.test, ast.Constant | ast.Name)
        and not isinstance(node.body[0], ast.Raise | ast.Assert)
    }
    if tests and _are_related(choices, flow):
        deadline = time.process_time() + seconds
        found = Evaluation(function, program, deadline, for_proof=True, doubted=tests)
        for test, line in tests.items() if not found.cut_short else ():
            if not found.possible.get(test, True):
                yield (
                    line,
                    "impossible_condition",
                    f"{printable(ast.unparse(test), _LONGEST_CONDITION)} cannot hold here",
                )


def _when(conditions: tuple[ast.expr, ...], sources: set[ast.AST | None]) -> str:
    """A long condition says less than which assignments the path goes past."""
    text = ast.unparse(conjunction(conditions))
    if len(text) <= _LONGEST_CONDITION:
        return f" when {text}" * bool(conditions)
    lines = sorted({source.lineno for source in sources if source and hasattr(source, "lineno")})
    return f" on a path that skips line {' and '.join(map(str, lines))}" * bool(lines)


def _are_related(choices: list[ast.If | ast.While], flow: Flow) -> bool:
    """Spares z3 the functions in which no condition bears on another, or on a known value."""
    uses = [
        n
        for choice in choices
        for n in ast.walk(choice.test)
        if isinstance(n, ast.Name) and n.id in flow.variables
    ]
    is_compared = any(
        isinstance(n, ast.Compare) for choice in choices for n in ast.walk(choice.test)
    )
    is_local = any(
        not isinstance(source, ast.arg) for use in uses for source in flow.reaching.get(use, ())
    )
    is_computed = any(
        isinstance(n, ast.BinOp | ast.Call) for choice in choices for n in ast.walk(choice.test)
    )
    return max(Counter(use.id for use in uses).values(), default=0) > 1 or (
        is_compared and (is_local or is_computed)
    )
