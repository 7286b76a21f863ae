"""Paths that z3 allows, but that the code's own assumptions rule out. They raise no alarm."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..core.flow import Function, own_nodes, parameters_of
from .expressions import State
from .program import Program

_CHECKING = re.compile(r"_*(check|validate|verify|ensure|require|assert)(_.*)?")
_COUNTING = "len", "range", "enumerate"


class Likelihood:
    def __init__(self, function: Function, program: Program) -> None:
        self._program = program
        self._parameters = {arg.arg for arg in parameters_of(function)}
        self._nodes = list(own_nodes(*function.body))
        # For each `elif`, the choice before it.
        self._earlier = {
            node.orelse[0]: node
            for node in self._nodes
            if isinstance(node, ast.If) and [type(n) for n in node.orelse] == [ast.If]
        }

    def may_skip(self, loop: ast.stmt, test: ast.expr) -> bool:
        """What the function works out for itself, or has taken an item of, is seldom empty."""
        if any(isinstance(node, ast.Attribute) for node in ast.walk(test)):
            return False
        names = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)}
        indexed = {
            node.value.id
            for node in self._nodes
            if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
            if node.lineno < loop.lineno and ast.unparse(node.slice) in ("0", "-1")
        }
        return names <= (self._parameters - indexed).union(_COUNTING)

    def may_pass(self, statement: ast.stmt, state: State) -> bool:
        """A check is likely to refuse a variable that is still 0 or None."""
        match statement:
            case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(_, name), args)):
                values = (state.values.get(getattr(arg, "id", "")) for arg in args)
                is_blank = any(isinstance(v, ast.Constant) and not v.value for v in values)
                return not (is_blank and _CHECKING.fullmatch(name))
        return True

    def may_hold(self, test: ast.expr) -> bool:
        match test:
            case ast.Compare(ast.Call(ast.Name(name)), [ast.Is()], [ast.Constant(None)]):
                return not self._program.never_gives_none(name)
        return True

    def may_fall_through(self, choice: ast.stmt) -> bool:
        """Cases that list classes, or an enumeration's members, are taken to list them all.

        Unless the enumeration is the module's own, and is seen to have more.
        """
        options: list[ast.AST] = []
        if isinstance(choice, ast.Match) and choice.cases[1:]:
            options = [option for case in choice.cases for option in _alternatives(case)]
        elif isinstance(choice, ast.If) and not choice.orelse and choice in self._earlier:
            tests = [choice.test]
            while choice in self._earlier:
                tests.append((choice := self._earlier[choice]).test)
            if len({ast.dump(getattr(test, "left", test)) for test in tests}) == 1:
                options = [option for test in tests for option in _compared_with(test)]
        if options and all(isinstance(option, ast.MatchClass) for option in options):
            return False
        members = [option for option in options if isinstance(option, ast.Attribute)]
        owners = {ast.unparse(member.value) for member in members}
        if len(owners) != 1 or members != options:
            return True
        return bool(self._program.members.get(owners.pop(), set()) - {m.attr for m in members})


def _alternatives(case: ast.match_case) -> Iterator[ast.AST]:
    for pattern in (
        case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
    ):
        yield case.guard or (pattern.value if isinstance(pattern, ast.MatchValue) else pattern)


def _compared_with(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.Compare(_, [ast.Eq() | ast.Is()], [value]):
            return [value]
        case ast.Compare(_, [ast.In()], [ast.Tuple(values) | ast.List(values) | ast.Set(values)]):
            return values
    return [test]
