"""Asks z3 whether the conditions on a path through one function can hold together."""

from __future__ import annotations

import ast
from typing import Any

import z3

from ..core.flow import Function, own_nodes, parameters_of
from .expressions import instantiated, stamped
from .terms import Terms

# z3's own count of work, which unlike a timeout gives the same answer on every machine.
_WORK = 300_000
_TYPES = {"int": "int", "float": "float", "bool": "bool", "str": "str"}
_TYPES |= dict.fromkeys(["list", "List", "Sequence"], "list")
_OF_NO_CONTENTS = ast.Is, ast.IsNot, ast.Lt, ast.LtE, ast.Gt, ast.GtE


class Solver:
    def __init__(self, function: Function, for_proof: bool) -> None:
        self.types = {
            arg.arg: kind
            for arg in parameters_of(function)
            if arg.annotation and arg not in (function.args.vararg, function.args.kwarg)
            if (kind := _TYPES.get(ast.unparse(arg.annotation).strip("'").partition("[")[0]))
            if kind != "list" or not for_proof
        }
        self.terms = Terms(self.types, for_proof)
        self._truths: dict[ast.expr, Any] = {}
        self._z3 = z3.SimpleSolver()
        self._z3.set(rlimit=_WORK, timeout=1000)

    def solve(self, conditions: tuple[ast.expr, ...], *wishes: Any) -> Any:
        """A model; None if there is none; or False if z3 cannot say."""
        for test in conditions:
            if test not in self._truths:
                self._truths[test] = self.terms.truth(test)
        self._z3.push()
        try:
            self._z3.add(*map(self._truths.get, conditions), *self.terms.facts, *wishes)
            answer = self._z3.check()
            return self._z3.model() if answer == z3.sat else None if answer == z3.unsat else False
        finally:
            self._z3.pop()

    def dated(self, test: ast.expr, moment: int) -> ast.expr:
        """Whether a container is empty, or holds an item, changes with time."""
        match test:
            case ast.BoolOp(kind, values):
                return ast.BoolOp(kind, [self.dated(value, moment) for value in values])
            case ast.UnaryOp(ast.Not(), operand):
                return ast.UnaryOp(test.op, self.dated(operand, moment))
            case ast.Compare(_, [kind, *_], rights) if isinstance(kind, _OF_NO_CONTENTS) or all(
                isinstance(right, ast.Constant | ast.Tuple) for right in rights
            ):
                return test

        def now(name: str) -> ast.expr:
            uses = (node for node in ast.walk(test) if getattr(node, "id", "") == name)
            earlier = "".join(f"@{use.moment}" for use in uses if hasattr(use, "moment"))
            return stamped(ast.Name(name + earlier), moment)

        names = {node.id for node in own_nodes(test) if isinstance(node, ast.Name)}
        return instantiated(test, {name: now(name) for name in names - self.types.keys()})
