"""Data flow within one function: which definitions of a variable reach each of its uses."""

from __future__ import annotations

import ast
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, TypeAlias

COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
# By variable, the nodes that may have defined it; None where none has. No state: unreachable.
_State: TypeAlias = "dict[str, frozenset[ast.AST | None]] | None"

_UNBOUND: frozenset[ast.AST | None] = frozenset([None])
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_LEAVING = re.compile(r"(.*_)?(exit|abort|fail|error|raise|die|fatal|usage|panic|never)(_.*)?")
# Each loop is gone through twice, so deeper ones would take exponential time.
_DEEPEST_REPEAT = 6


def own_nodes(*nodes: ast.AST) -> Iterator[ast.AST]:
    """In the order of evaluation, roughly, and without what has a scope of its own."""
    for node in nodes:
        if isinstance(node, ast.NamedExpr):
            yield from (*own_nodes(node.value), node, node.target)
        elif isinstance(node, _COMPREHENSIONS):
            yield from (node, *own_nodes(node.generators[0].iter))
            yield from (n.target for n in ast.walk(node) if isinstance(n, ast.NamedExpr))
        elif isinstance(node, ast.Assign):
            yield from (node, *own_nodes(node.value, *node.targets))
        elif isinstance(node, ast.IfExp):
            yield from (node, *own_nodes(node.test, node.body, node.orelse))
        else:
            yield node
            if not isinstance(node, _SCOPES):
                yield from own_nodes(*ast.iter_child_nodes(node))


def bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return name
        case ast.alias(name, other):
            return other or name.partition(".")[0]
        case ast.MatchMapping(rest=rest):
            return rest
    return getattr(node, "name", None)


def names_bound(*nodes: ast.AST) -> set[str]:
    return set(filter(None, map(bound_by, own_nodes(*nodes))))


def parameters_of(function: Function) -> list[ast.arg]:
    given = function.args
    listed = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return list(filter(None, listed))


def may_not_return(statement: ast.stmt, known: Container[str] = ()) -> bool:
    """By its name, a call such as `parser.error(...)`."""
    match statement:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(_, name))):
            return name in known or bool(_LEAVING.fullmatch(name.strip("_").lower()))
    return False


def is_always(test: ast.expr, truth: bool) -> bool:
    return isinstance(test, ast.Constant) and bool(test.value) is truth


def matches_anything(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchOr):
        return matches_anything(pattern.patterns[-1])
    return isinstance(pattern, ast.MatchAs) and (
        pattern.pattern is None or matches_anything(pattern.pattern)
    )


class Flow:
    """`variables` leaves out those that an inner function or another scope may change."""

    def __init__(self, function: Function) -> None:
        shared = {
            name
            for node in ast.walk(function)
            if isinstance(node, ast.Global | ast.Nonlocal)
            for name in node.names
        }
        given = {arg.arg: frozenset[ast.AST | None]([arg]) for arg in parameters_of(function)}
        self.variables = (names_bound(*function.body) | given.keys()) - shared
        self.reaching: dict[ast.Name, set[ast.AST | None]] = defaultdict(set)
        # The first statement of each stretch that nothing leads to.
        self.unreachable: dict[ast.stmt, None] = {}
        self._jumps: list[dict[type, list[_State]]] = []
        self._block(function.body, dict.fromkeys(self.variables, _UNBOUND) | given)

    def _block(self, body: list[ast.stmt], state: _State) -> _State:
        for index, statement in enumerate(body):
            if state is None:
                self.unreachable.update({statement: None} if index else {})
                break
            state = self._statement(statement, state)
        return state

    def _through(self, state: _State, *nodes: ast.AST | None) -> _State:
        if state is None:
            return None
        state = dict(state)
        for node in own_nodes(*filter(None, nodes)):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                self._use(node, state)
            if (name := bound_by(node)) in self.variables:
                is_deleted = isinstance(getattr(node, "ctx", None), ast.Del)
                state[name] = _UNBOUND if is_deleted else frozenset([node])
        return state

    def _use(self, node: ast.Name, state: _State) -> None:
        if state and node.id in self.variables:
            self.reaching[node] |= state[node.id]

    def _doubtful(self) -> _State:
        """Counts as reached, and adds nothing to what is known of the variables."""
        return dict.fromkeys(self.variables, frozenset())

    def _partway(self, state: _State, body: Iterable[ast.AST]) -> _State:
        """When an exception may have ended the body anywhere."""
        found = dict(state or {})
        for node in own_nodes(*body):
            if (name := bound_by(node)) in found:
                found[name] |= {node}
        return found

    def _statement(self, node: ast.stmt, state: _State) -> _State:
        match node:
            case ast.If(test, body, otherwise):
                state = self._through(state, test)
                return _joined(self._block(body, state), self._block(otherwise, state))
            case ast.While() | ast.For() | ast.AsyncFor():
                return self._loop(node, state)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                # The manager may swallow an exception.
                return _joined(self._block(body, self._through(state, *items)), self._doubtful())
            case ast.Match(subject, cases):
                state = self._through(state, subject)
                ends = [
                    self._block(c.body, self._through(state, c.pattern, c.guard)) for c in cases
                ]
                is_total = not cases[-1].guard and matches_anything(cases[-1].pattern)
                return _joined(*ends, None if is_total else state)
            case ast.Break() | ast.Continue():
                self._jumps[-1][type(node)].append(state)
                return None
            case ast.AugAssign(ast.Name() as target):
                self._use(target, state)
                return self._through(state, node.value, target)
            case ast.AnnAssign(target, _, value):
                return self._through(state, value, target) if value else state
            case _ if hasattr(node, "handlers"):
                return self._attempt(node, state)  # type: ignore[arg-type]
        state = self._through(state, node)
        if isinstance(node, ast.Return | ast.Raise):
            return None
        is_refusal = isinstance(node, ast.Assert) and is_always(node.test, False)
        return self._doubtful() if is_refusal or may_not_return(node) else state

    def _loop(self, node: ast.While | ast.For | ast.AsyncFor, state: _State) -> _State:
        test, target = (node.test, None) if isinstance(node, ast.While) else (None, node.target)
        head = entry = self._through(state, getattr(node, "iter", None))
        jumps: dict[type, list[_State]] = defaultdict(list)
        self._jumps.append(jumps)
        for _ in range(1 + (len(self._jumps) <= _DEEPEST_REPEAT)):
            end = self._block(node.body, self._through(head, test, target))
            head = _joined(entry, end, *jumps[ast.Continue])
        self._jumps.pop()
        done = None if test and is_always(test, True) else self._through(head, test)
        return _joined(self._block(node.orelse, done), *jumps[ast.Break])

    def _attempt(self, node: ast.Try, state: _State) -> _State:
        ends = [self._block(node.orelse, self._block(node.body, state))]
        for handler in node.handlers:
            caught = self._through(self._partway(state, node.body), handler.type) or {}
            if handler.name in caught:
                caught[handler.name] = frozenset([handler])
            end = self._block(handler.body, caught)
            ends.append(end and end | {n: _UNBOUND for n in end if n == handler.name})
        # What a `finally` reads on the way out of an exception is used, and is rarely unbound.
        leaving = self._partway(self._doubtful(), [node])
        self._block(
            node.finalbody, _joined(leaving, state and {k: v - _UNBOUND for k, v in state.items()})
        )
        return self._block(node.finalbody, _joined(*ends))


def _joined(*states: _State) -> _State:
    live = [state for state in states if state is not None]
    if len(live) < 2:
        return live[0] if live else None
    return {name: frozenset().union(*(state[name] for state in live)) for name in live[0]}
