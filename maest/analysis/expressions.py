"""Rewrites an expression in terms of a function's inputs, so that it stays readable Python."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ..core.flow import Function, names_bound, own_nodes

PURE = frozenset([
    "abs", "bool", "callable", "chr", "divmod", "float", "hasattr", "int", "isinstance",
    "issubclass", "len", "max", "min", "ord", "range", "repr", "round", "str", "type",
])  # fmt: skip
_PURE_METHODS = ("startswith", "endswith", "lower", "upper", "strip", "isdigit", "isalpha")
_CHANGING_METHODS = frozenset([
    "add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem",
    "popleft", "remove", "reverse", "setdefault", "sort", "update",
])  # fmt: skip
_MUTABLE = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_OPPOSITES: dict[type, type] = {
    ast.Lt: ast.GtE,
    ast.Gt: ast.LtE,
    ast.Eq: ast.NotEq,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
_serials = itertools.count(1)


@dataclass
class State:
    """`moment` changes whenever an object may have. `limits` are where the evaluation gave up."""

    values: dict[str, ast.expr]
    conditions: tuple[ast.expr, ...] = ()
    changes: dict[str, ast.expr] = field(default_factory=dict)
    limits: tuple[str, ...] = ()
    moment: int = 0
    is_likely: bool = True

    def fork(self) -> State:
        return replace(self, values=dict(self.values), changes=dict(self.changes))

    def give_up(self, node: ast.stmt | ast.expr, why: str) -> None:
        self.limits = tuple(dict.fromkeys([*self.limits, f"line {node.lineno}: {why}"]))

    def pass_time(self) -> None:
        self.moment = next(_serials)

    def forget(self, name: str) -> None:
        self.values[name] = stamped(ast.Name(f"<{name}>"), next(_serials))

    def without(self, *nodes: ast.AST) -> State:
        """A fork, with nothing known of what these may have assigned."""
        state = self.fork()
        state.pass_time()
        for name in names_bound(*nodes):
            state.forget(name)
        return state

    def lose_contents(self, container: ast.expr) -> None:
        """What a parameter or an attribute holds is not followed through a change."""
        if isinstance(container, ast.Attribute):
            text = ast.unparse(container)
            self.changes[text] = stamped(ast.Name(f"<{text}>"), next(_serials))
        elif isinstance(container, ast.Name):
            for name in [name for name, value in self.values.items() if value is container]:
                self.forget(name)


def stamped(node: ast.expr, moment: int) -> ast.expr:
    vars(node)["moment"] = moment
    return node


def negated(test: ast.expr) -> ast.expr:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Compare(left, [kind], rights):
            return ast.Compare(left, [_OPPOSITES[type(kind)]()], rights)
    return ast.UnaryOp(ast.Not(), test)


def conjunction(tests: tuple[ast.expr, ...]) -> ast.expr:
    parts = [
        part
        for test in tests
        for part in (test.values if isinstance(getattr(test, "op", None), ast.And) else [test])  # type: ignore[attr-defined]
    ]
    return ast.BoolOp(ast.And(), parts) if parts[1:] else parts[0] if parts else ast.Constant(True)


def unsteady_names(function: Function) -> set[str]:
    """Those that are used in some way that could change what they hold, or give it an alias."""
    looks: set[ast.AST] = set()
    for node in ast.walk(function):
        match node:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
                looks.update(getattr(test, "values", ()) or [test])
            case ast.Call(ast.Name(name), args) if name in PURE:
                looks.update(args)
            case ast.Assign([ast.Name() as target]) | ast.NamedExpr(target):
                looks.add(target)
    # The name that a walrus gives is an alias only as far as it is used as one.
    aliases = {n.value: n.target.id for n in looks if isinstance(n, ast.NamedExpr)}
    others = [n for n in ast.walk(function) if isinstance(n, ast.Name) and n not in looks]
    used = {node.id for node in others}
    return {node.id for node in others if node not in aliases or aliases[node] in used}


class Substitution(ast.NodeTransformer):
    """Builds a new tree. `explain` may give a call's or a global's meaning.

    Unless `is_wary`, an attribute is taken to keep its value across calls. A container in one of
    the `unsteady` variables is not followed through a call.
    """

    def __init__(
        self,
        state: State,
        variables: set[str],
        unsteady: set[str],
        explain: Callable[[ast.expr], ast.expr | None],
        is_wary: bool,
    ) -> None:
        self._state = state
        self._variables, self._unsteady = variables, unsteady
        self._explain = explain
        self._is_wary = is_wary
        self._guards: tuple[ast.expr, ...] = ()
        # Each variable that has no value, with what must hold for it to be read.
        self.unbound: list[tuple[ast.Name, tuple[ast.expr, ...]]] = []

    def generic_visit(self, node: ast.AST) -> ast.AST:
        made = copy.copy(node)
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(made, name, [self.visit(v) if isinstance(v, ast.AST) else v for v in value])
            elif isinstance(value, ast.AST):
                setattr(made, name, self.visit(value))
        if isinstance(made, ast.Await | ast.Yield | ast.YieldFrom):
            self._state.pass_time()
        return self._now(made) if isinstance(made, ast.Await | ast.Yield | ast.YieldFrom) else made

    def _now(self, node: ast.expr) -> ast.expr:
        return stamped(node, self._state.moment) if self._is_wary else node

    def _meaning(self, node: ast.expr) -> bool:
        if meaning := self._explain(node):
            vars(node)["meaning"] = meaning
        return bool(meaning)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._variables:
            made = ast.Name(node.id)
            return made if node.id in PURE or self._meaning(made) else self._now(made)
        if node.id not in self._state.values:
            self.unbound.append((node, self._guards))
        value = self._state.values.get(node.id, node)
        # What a list holds is not followed, so after a change it is only a name.
        may_change = isinstance(value, _MUTABLE) and node.id in self._unsteady
        if may_change and vars(value).get("made_at") != self._state.moment:
            return stamped(ast.Name(f"<{node.id}>"), self._state.moment)
        return value

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        made: ast.expr = self.generic_visit(node)  # type: ignore[assignment]
        changed = (
            self._state.changes and not self._is_wary and self._state.changes.get(ast.unparse(made))
        )
        return changed or self._now(made)

    visit_Subscript = visit_Attribute

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        made = self.generic_visit(node)
        try:
            ast.unparse(made)
        except ValueError:  # Before Python 3.12, not every expression can stand in an f-string.
            return stamped(ast.Name(f"<text at line {node.lineno}>"), next(_serials))
        return made

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        value: ast.expr = self.visit(node.value)
        self._state.values[node.target.id] = value
        if self._guards:
            self._state.forget(node.target.id)
        return value

    def _under(self, guards: tuple[ast.expr, ...], node: ast.expr) -> ast.expr:
        outer, self._guards = self._guards, self._guards + guards
        made: ast.expr = self.visit(node)
        self._guards = outer
        return made

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        values: list[ast.expr] = []
        for value in node.values:
            guards = values if isinstance(node.op, ast.And) else map(negated, values)
            values.append(self._under(tuple(guards), value))
        return ast.BoolOp(node.op, values)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        test = self.visit(node.test)
        body, otherwise = (
            self._under((test,), node.body),
            self._under((negated(test),), node.orelse),
        )
        return ast.IfExp(test, body, otherwise)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        made = ast.BinOp(self.visit(node.left), node.op, self.visit(node.right))
        match made:
            case ast.BinOp(ast.Constant(int(a)), ast.Add() | ast.Sub(), ast.Constant(int(b))):
                return ast.Constant(a + b if isinstance(made.op, ast.Add) else a - b)
        return made

    def visit_Call(self, node: ast.Call) -> ast.expr:
        made: ast.Call = self.generic_visit(node)  # type: ignore[assignment]
        name = getattr(made.func, "id", "")
        if name in PURE or getattr(made.func, "attr", "") in _PURE_METHODS:
            return self._now(made) if name == "len" else made
        if self._meaning(made):
            return made
        self._state.pass_time()
        if isinstance(made.func, ast.Attribute) and made.func.attr in _CHANGING_METHODS:
            self._state.lose_contents(made.func.value)
        return self._now(made)

    def _own_scope(self, node: ast.expr) -> ast.expr:
        for target in own_nodes(node):
            if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
                self._state.forget(target.id)
        self._state.pass_time()
        inner = {getattr(n, "arg", "") or n.id for n in ast.walk(node) if _binds(n)}  # type: ignore[attr-defined]
        return stamped(
            instantiated(node, {n: v for n, v in self._state.values.items() if n not in inner}),
            self._state.moment,
        )

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _own_scope
    visit_Lambda = _own_scope


def _binds(node: ast.AST) -> bool:
    return isinstance(node, ast.arg) or (
        isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )


def instantiated(tree: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr:
    def rebuilt(node: object) -> object:
        if isinstance(node, list):
            return list(map(rebuilt, node))
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Name) and node.id in values and not hasattr(node, "meaning"):
            return values[node.id]
        made = copy.copy(node)
        vars(made).update({name: rebuilt(part) for name, part in vars(node).items()})
        return made

    return rebuilt(tree)  # type: ignore[return-value]
