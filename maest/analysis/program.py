"""What a module's source says of its own functions, constants and enumerations."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from ..core.flow import names_bound, own_nodes

if TYPE_CHECKING:
    from .symbolic import Path


class Program:
    def __init__(self, tree: ast.Module) -> None:
        self.functions = {
            n.name: n for n in tree.body if isinstance(n, ast.FunctionDef) and not n.decorator_list
        }
        self.constants: dict[str, ast.expr] = {}
        self.members: dict[str, set[str]] = {}
        for node in tree.body:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, value
                ) if value and name.isupper() and _is_literal(value):
                    self.constants[name] = value
                case ast.ClassDef(name, [*_, base]) if ast.unparse(base).endswith("Enum"):
                    assigned = names_bound(*(n for n in node.body if isinstance(n, ast.Assign)))
                    self.members[name] = {member for member in assigned if member[0] != "_"}
        self.refusing = {
            node.name
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef)
            and isinstance(node.body[-1], ast.Raise)
            and "NotImplemented" not in ast.unparse(node.body[-1])
            and not any(isinstance(inner, ast.Return) for inner in ast.walk(node))
        }
        # Of each function that has been evaluated as a callee; none unless it is a plain one.
        self.paths: dict[str, list[Path]] = {}

    def never_gives_none(self, name: str) -> bool:
        """It ends by returning, and neither mentions None nor calls a method, which may give it."""
        function = self.functions.get(name)
        if not function or not isinstance(function.body[-1], ast.Return):
            return False
        return not any(
            (isinstance(node, ast.Constant) and node.value is None)
            or (isinstance(node, ast.Return) and not node.value)
            or (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute))
            for node in own_nodes(*function.body)
        )


def _is_literal(value: ast.expr) -> bool:
    return all(
        isinstance(node, ast.Constant | ast.Tuple | ast.BinOp | ast.UnaryOp)
        for node in ast.walk(value)
        if isinstance(node, ast.expr)
    )
