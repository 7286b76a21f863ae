"""Probes for def-use coverage: each variable gets a shadow that says which definition it holds."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...core.flow import Flow, Function, own_nodes, parameters_of

_ASSIGNMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign)


def probe_pairs(function: Function, new_goal: Callable[[], int]) -> None:
    """Variables that are also defined in other ways, as by `with` or `:=`, are left out."""
    flow, nodes = Flow(function), list(own_nodes(*function.body))
    marked: dict[ast.AST, list[ast.AST]] = {function: [*parameters_of(function)]}
    for node in nodes:
        if isinstance(node, (*_ASSIGNMENTS, ast.For)) and getattr(node, "value", True):
            targets = getattr(node, "targets", None) or [node.target]  # type: ignore[union-attr]
            marked[node] = [
                n
                for n in own_nodes(*targets)
                if isinstance(getattr(n, "ctx", None), ast.Store) and isinstance(n, ast.Name)
            ]
    numbers = {
        source: n for n, source in enumerate(s for listed in marked.values() for s in listed)
    }
    unmarked = {
        use.id for use, sources in flow.reaching.items() if sources - numbers.keys() - {None}
    }
    goals = {
        use: {
            numbers[source]: new_goal()
            for source in sorted(filter(None, sources), key=numbers.__getitem__)
        }
        for use, sources in flow.reaching.items()
        if use.id not in unmarked
    }

    def probe(use: ast.Name) -> ast.expr:
        text = f"__maest_pair__({goals[use]}, __maest_{use.id}_from__)"
        return _placed(ast.parse(text, mode="eval").body, use)  # type: ignore[return-value]

    def marks(node: ast.AST, number: int | None = None) -> list[ast.stmt]:
        named = [(getattr(s, "id", "") or s.arg, numbers[s]) for s in marked.get(node, ())]  # type: ignore[attr-defined]
        pairs = named if number is None else [(name, number) for name in sorted(flow.variables)]
        return [_placed(ast.parse(f"__maest_{n}_from__ = {k}").body[0], node) for n, k in pairs]  # type: ignore[misc]

    class Rewriter(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node in goals and isinstance(node.ctx, ast.Load):
                return ast.copy_location(ast.BoolOp(ast.Or(), [probe(node), node]), node)
            goals.pop(node, None)
            return node

        def visit_For(self, node: ast.For) -> ast.AST:
            self.generic_visit(node)
            node.body[:0] = marks(node)
            return node

        def _assignment(self, node: ast.stmt) -> list[ast.AST]:
            target = getattr(node, "target", None)
            reads = [ast.copy_location(ast.Expr(probe(target)), node)] if target in goals else []
            return [*reads, self.generic_visit(node), *marks(node)]

        visit_Assign = visit_AugAssign = visit_AnnAssign = _assignment

        def visit_pattern(self, node: ast.AST) -> ast.AST:
            return node

        visit_MatchValue = visit_MatchClass = visit_MatchMapping = visit_pattern

    start = int(ast.get_docstring(function, clean=False) is not None)
    Rewriter().generic_visit(function)
    function.body[start:start] = [*marks(function, -1), *marks(function)]


def _placed(made: ast.AST, place: ast.AST) -> ast.AST:
    for node in ast.walk(made):
        ast.copy_location(node, place)
    return made
