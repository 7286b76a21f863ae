"""Rewrites a module so that running it records the goals that it reaches.

Branches are those that coverage.py counts. The other goals (handlers, halves of a condition,
boundaries, kinds of result) lead the search on and earn a case its place in the suite.
No probe tests a value's truth, so conditions behave exactly as written.
"""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from ...core.definitions import definitions, parse
from ...core.flow import COMPARISONS, Function, matches_anything
from .lines import Lines
from .pairs import probe_pairs
from .phrases import checks_type, phrase
from .units import Source, Unit

OUTCOMES = ("value", "true", "false", "none", "raised")

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    **COMPARISONS,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_KINDS = list(_COMPARISONS)
_APPLY = list(_COMPARISONS.values())
_OPERANDS_KEPT = 200


class Probes:
    def __init__(self, pairs: bool = False) -> None:
        """With `pairs`, each definition of a variable and a use that it reaches are a goal too."""
        self._pairs = pairs
        self.hits: set[int] = set()
        # For each goal, another that a case must be near to reach it; -1 if there is none.
        self.gates: list[int] = []
        # The goals that follow a check of a value's type, or lie in a handler.
        self.type_checks: set[int] = set()
        self.module_branches: dict[str, list[int]] = {}
        self.lines: dict[str, Lines] = {}
        self.codes: dict[str, CodeType] = {}
        # Comparisons are watched, at a price, only while this list is not empty.
        self.operands: list[tuple[Any, Any]] = []
        vars(builtins).update(
            __maest_hit__=self.hits.add,
            __maest_operands__=self.operands,
            __maest_compare__=self._compare,
            __maest_pair__=self._pair,
        )

    def instrument(self, source: Source) -> CodeType:
        tree = parse(source.file)
        outside = Unit(source.module, "")
        by_line = {node.lineno: unit for unit in source.units.values() for node in unit.definitions}
        owners = {node: by_line.get(node.lineno) for _, node in definitions(tree)}
        for unit in source.units.values():
            unit.first_outcome = len(self.gates)
            self.gates += [-1] * len(OUTCOMES)
        for node, owner in owners.items() if self._pairs else ():
            if owner and isinstance(node, Function):
                probe_pairs(node, functools.partial(self._new_pair, owner))
        _Rewriter(self, owners, outside).visit(tree)
        self.module_branches.setdefault(source.module, outside.branches)
        code = compile(ast.fix_missing_locations(tree), source.file, "exec", dont_inherit=True)
        self.lines.setdefault(source.module, Lines(tree))
        self.codes.setdefault(source.module, code)
        return code

    def _new_pair(self, unit: Unit) -> int:
        unit.pairs.append(goal := len(self.gates))
        unit.goals.append(goal)
        self.gates.append(-1)
        return goal

    def _pair(self, goals: dict[int, int], definition: int) -> None:
        if definition in goals:
            self.hits.add(goals[definition])

    def _compare(self, kind: int, boundary: int, left: Any, right: Any) -> Any:
        if len(self.operands) < _OPERANDS_KEPT:
            self.operands.append((left, right))
        numbers = type(left) in (int, float) and type(right) in (int, float)
        if boundary >= 0 and numbers and left == right:
            self.hits.add(boundary)
        return _APPLY[kind](left, right)


def _load(name: str) -> ast.Name:
    return ast.Name(f"__maest_{name}__", ast.Load())


def _hit(goal: int) -> ast.expr:
    return ast.Call(_load("hit"), [ast.Constant(goal)], [])


def _is_fixed(test: ast.expr) -> bool:
    name = test.attr if isinstance(test, ast.Attribute) else getattr(test, "id", "")
    return isinstance(test, ast.Constant) or name == "TYPE_CHECKING"


def _is_between_numbers(node: ast.Compare) -> bool:
    ends = node.left, node.comparators[-1]
    return all(isinstance(getattr(end, "operand", end), ast.Constant) for end in ends)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, probes: Probes, owners: dict[Any, Unit | None], outside: Unit) -> None:
        self._gates, self._type_checks = probes.gates, probes.type_checks
        self._owners = owners
        self._unit = outside
        self._block = -1

    def _goal(self, gate: int, is_branch: bool = False) -> int:
        goal = len(self._gates)
        self._gates.append(gate)
        self._unit.goals.append(goal)
        if is_branch:
            self._unit.branches.append(goal)
        return goal

    def _pair(self, is_branch: bool) -> tuple[int, int]:
        first = len(self._gates)
        return self._goal(first + 1, is_branch), self._goal(first, is_branch)

    def _probed(self, body: list[ast.stmt], goal: int, place: ast.AST) -> list[ast.stmt]:
        outer, self._block = self._block, goal
        body = [self.visit(statement) for statement in body]
        self._block = outer
        return [ast.copy_location(ast.Expr(_hit(goal)), place), *body]

    def _after(self, goal: int, value: ast.expr) -> ast.expr:
        return ast.copy_location(ast.BoolOp(ast.Or(), [_hit(goal), self.visit(value)]), value)

    def _function(self, node: Function) -> ast.AST:
        outer, self._unit = self._unit, self._owners.get(node) or self._unit
        start = int(ast.get_docstring(node, clean=False) is not None)
        if node not in self._owners or self._owners[node]:
            node.body[start:] = self._probed(node.body[start:], self._goal(self._block), node)
        self._unit = outer
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = _function

    def _fork(self, node: ast.If | ast.While | ast.For | ast.AsyncFor) -> ast.AST:
        if not isinstance(node, ast.For | ast.AsyncFor) and _is_fixed(node.test):
            return self.generic_visit(node)
        taken, skipped = self._pair(is_branch=True)
        if isinstance(node, ast.For | ast.AsyncFor):
            node.iter = self.visit(node.iter)
        else:
            phrases = {taken: phrase(node.test, True), skipped: phrase(node.test, False)}
            self._unit.labels |= {goal: words for goal, words in phrases.items() if words}
            if checks_type(node.test) or isinstance(node.body[0], ast.Raise):
                self._type_checks |= {taken, skipped}
            node.test = self.visit(node.test)
        node.body = self._probed(node.body, taken, node)
        node.orelse = self._probed(node.orelse, skipped, node)
        return node

    visit_If = visit_While = visit_For = visit_AsyncFor = _fork

    def visit_Match(self, node: ast.Match) -> ast.AST:
        last = node.cases[-1]
        if last.guard or not matches_anything(last.pattern):
            node.cases.append(ast.match_case(ast.MatchAs(), None, []))
        for case in node.cases:
            case.body = self._probed(case.body, self._goal(self._block, is_branch=True), node)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self._type_checks.add(goal := self._goal(self._block))
        node.body = self._probed(node.body, goal, node)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        taken, skipped = self._pair(is_branch=False)
        node.test = self.visit(node.test)
        node.body, node.orelse = self._after(taken, node.body), self._after(skipped, node.orelse)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        first, *rest = node.values
        if getattr(getattr(first, "func", None), "id", "") == "__maest_pair__":
            return node
        node.values = [self.visit(first), *(self._after(self._goal(self._block), v) for v in rest)]
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        # The operands are compiled twice, which would compound if comparisons were nested.
        nested = sum(isinstance(part, ast.Compare) for part in ast.walk(node)) > 1
        self.generic_visit(node)
        if (
            not nested
            and len(node.ops) == 2
            and isinstance(middle := node.comparators[0], ast.Name)
            and _is_between_numbers(node)
        ):
            # A plain name may be read twice, so `a < x < b` can be watched as two comparisons.
            halves = (
                ast.Compare(node.left, node.ops[:1], [middle]),
                ast.Compare(middle, node.ops[1:], node.comparators[1:]),
            )
            both = ast.BoolOp(
                ast.And(), [self._watched(ast.copy_location(half, node)) for half in halves]
            )
            return ast.copy_location(both, node)
        return node if nested or len(node.ops) > 1 else self._watched(node)

    def _watched(self, node: ast.Compare) -> ast.expr:
        kind = type(node.ops[0])
        if kind not in _COMPARISONS:
            return node
        boundary = self._goal(self._block) if kind in _ORDERINGS else -1
        codes: list[ast.expr] = [ast.Constant(_KINDS.index(kind)), ast.Constant(boundary)]
        watched = ast.Call(_load("compare"), [*codes, node.left, *node.comparators], [])
        return ast.copy_location(ast.IfExp(_load("operands"), watched, node), node)
