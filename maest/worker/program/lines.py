"""Which goals show that a line ran, read from a module that has its probes.

Every arm of a fork begins with a probe, so a line ran if a probe did from which it must follow.
"""

from __future__ import annotations

import ast
from collections import defaultdict

from ...core.flow import Function
from ...core.goals import ON_IMPORT

Goals = frozenset[int]
_NONE: Goals = frozenset()


def _goal_of(statement: ast.stmt) -> int | None:
    match statement:
        case ast.Expr(ast.Call(ast.Name("__maest_hit__"), [ast.Constant(int(goal))])):
            return goal
    return None


def _first_goals(body: list[ast.stmt]) -> Goals:
    return frozenset(goal for s in body[:1] if (goal := _goal_of(s)) is not None)


def _is_no_code(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant(str())) | ast.Global() | ast.Nonlocal():
            return True
    return False


class Lines:
    def __init__(self, tree: ast.Module) -> None:
        self._reached_by: dict[int, Goals] = defaultdict(frozenset)
        # By line, for each branch that leaves it, the goals that show it was taken.
        self.forks: dict[int, list[list[int]]] = {}
        self._breaks: list[Goals] = []
        self._walk(tree.body, frozenset([ON_IMPORT]))

    def blocks(self) -> list[tuple[list[int], list[int]]]:
        """Goals, and the lines that ran if any of those was reached."""
        lines: dict[Goals, list[int]] = defaultdict(list)
        for line, goals in self._reached_by.items():
            lines[goals].append(line)
        return [(sorted(goals), found) for goals, found in lines.items()]

    def _walk(self, body: list[ast.stmt], here: Goals) -> Goals:
        for statement in body:
            if (goal := _goal_of(statement)) is not None:
                here = frozenset([goal])
            elif not _is_no_code(statement):
                for node in (statement, *getattr(statement, "decorator_list", ())):
                    self._reached_by[node.lineno] |= here
                here = self._after(statement, here)
        return here

    def _after(self, node: ast.stmt, here: Goals) -> Goals:
        if isinstance(node, Function):
            self._walk(node.body, _NONE)
        elif isinstance(node, ast.ClassDef | ast.With | ast.AsyncWith):
            return self._walk(node.body, here)
        elif isinstance(node, ast.If | ast.While | ast.For | ast.AsyncFor):
            return self._fork(node, here)
        elif isinstance(node, ast.Match):
            return self._arms([(case.pattern, case.body) for case in node.cases])
        elif hasattr(node, "handlers"):
            return self._attempt(node, here)  # type: ignore[arg-type]
        elif isinstance(node, ast.Break):
            self._breaks[-1] |= here
        return (
            _NONE if isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue) else here
        )

    def _fork(self, node: ast.If | ast.While | ast.For | ast.AsyncFor, here: Goals) -> Goals:
        taken = skipped = here
        if goals := _first_goals(node.body):
            self.forks[node.lineno] = [list(goals), list(_first_goals(node.orelse))]
        elif getattr(getattr(node, "test", None), "value", None) in (True, 1):
            skipped = _NONE
        else:
            taken = _NONE
        if isinstance(node, ast.If):
            return self._walk(node.body, taken) | self._walk(node.orelse, skipped)
        self._breaks.append(_NONE)
        self._walk(node.body, taken)
        return self._breaks.pop() | self._walk(node.orelse, skipped)

    def _attempt(self, node: ast.Try, here: Goals) -> Goals:
        ends = self._walk(node.orelse, self._walk(node.body, here))
        ends |= self._arms([(handler, handler.body) for handler in node.handlers])
        if node.finalbody and (last := self._walk(node.finalbody, here)) != here:
            return last
        return ends

    def _arms(self, arms: list[tuple[ast.AST, list[ast.stmt]]]) -> Goals:
        """Each is tried if it or a later one is taken."""
        later = ends = _NONE
        for head, body in reversed(arms):
            if later and isinstance(head, ast.pattern):
                self.forks[head.lineno] = [list(_first_goals(body)), sorted(later)]
            later |= _first_goals(body)
            # The probes add a last case of their own, which has no statements.
            if body[1:]:
                self._reached_by[getattr(head, "lineno", 0)] |= later
            ends |= self._walk(body, _NONE)
        return ends
