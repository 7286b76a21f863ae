"""Code inspection: size, complexity and coupling. The module agents take the same figures."""

from __future__ import annotations

import ast

_DECISIONS = (
    ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.BoolOp,
    ast.comprehension, ast.match_case, ast.FunctionDef, ast.AsyncFunctionDef,
)  # fmt: skip


def figures_of(tree: ast.AST) -> dict[str, int]:
    """Lines of code; decisions and functions; and the different names called or imported."""
    nodes = list(ast.walk(tree))
    used = {
        getattr(node.func, "attr", "") or getattr(node.func, "id", "")
        for node in nodes
        if isinstance(node, ast.Call)
    }
    used.update(node.name for node in nodes if isinstance(node, ast.alias))
    return {
        "size": len({node.lineno for node in nodes if isinstance(node, ast.stmt | ast.expr)}),
        "complexity": sum(isinstance(node, _DECISIONS) for node in nodes),
        "coupling": len(used),
    }
