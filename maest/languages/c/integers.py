"""Functions of integers as plain trees, for symbolic evaluation. Every conversion is explicit.

An expression is `[operator, bits, is_signed, line, text, *operands]`; a statement `[kind, ...]`.
"""

from __future__ import annotations

from typing import Any

from . import kinds
from .program import Definition
from .syntax import Node
from .usage import literal

_LONGEST = 6000


class _Beyond(Exception):
    """It does more than compute with integers."""


def integer_code(found: Definition) -> dict[str, Any] | None:
    """None unless it takes integers only. Other statements are `["beyond", line, text]`."""
    declared = [kinds.scalar(parameter.cursor.type) for parameter in found.usage.parameters]
    start, end = found.node.span
    if end - start > _LONGEST or not declared or not all(k and k.form != "float" for k in declared):
        return None
    parameters = [[p.name, *_type(p)] for p in found.usage.parameters]
    return {"parameters": parameters, "body": _Reader(found).statement(found.usage.body)}


def _type(node: Node) -> tuple[int, bool]:
    """A `_Bool` has one bit."""
    kind = kinds.scalar(node.cursor.type)
    if not kind or kind.form == "float":
        raise _Beyond
    return 1 if kind.high == 1 else 8 * kind.size, kind.code.islower()


class _Reader:
    def __init__(self, found: Definition) -> None:
        self._unit, self._globals = found.part.unit, found.usage.globals

    def _line(self, node: Node) -> int:
        return self._unit.place(node.span[0])[1]

    def statement(self, node: Node | None) -> list[Any]:
        try:
            return self._statement(node) if node else ["block"]
        except (_Beyond, kinds.Unsupported):
            assert node
            return ["beyond", self._line(node), node.text[:60]]

    def _statement(self, node: Node) -> list[Any]:
        parts, own = node.children, self.statement
        if checks := [n for n in node.walk() if n.is_assertion and not node.kind.endswith("_STMT")]:
            return ["assert", self._expression(checks[0].children[0])]
        match node.kind:
            case "COMPOUND_STMT" | "DECL_STMT" | "NULL_STMT":
                return ["block", *map(own, parts)]
            case "VAR_DECL" if node.cursor.storage_class.name != "STATIC":
                values = [part for part in parts if part.kind != "TYPE_REF"]
                if not kinds.scalar(node.cursor.type):
                    return (
                        ["block"]
                        if not values or values[0].bare.kind == "STRING_LITERAL"
                        else ["beyond", self._line(node), node.text[:60]]
                    )
                return ["let", node.name, self._expression(values[-1]) if values else None]
            case "IF_STMT":
                return ["if", self._expression(parts[0]), own(parts[1]), own([*parts, None][2])]
            case "WHILE_STMT" | "DO_STMT":
                test, body = parts if node.kind == "WHILE_STMT" else parts[::-1]
                return [
                    "loop",
                    self._expression(test),
                    own(body),
                    ["block"],
                    node.kind == "DO_STMT",
                ]
            case "FOR_STMT":
                first, condition, step = node.clauses
                return [
                    "block",
                    own(first),
                    [
                        "loop",
                        condition and self._expression(condition),
                        own(parts[-1]),
                        own(step),
                        False,
                    ],
                ]
            case "SWITCH_STMT":
                return [
                    "switch",
                    self._expression(parts[0]),
                    *(arm for part in parts[-1].children for arm in self._arms(part)),
                ]
            case "BREAK_STMT" | "CONTINUE_STMT":
                return [node.kind[:-5].lower()]
            case "RETURN_STMT":
                is_number = parts and kinds.scalar(parts[0].cursor.type)
                return [
                    "return",
                    self._expression(parts[0]) if is_number else None,
                    self._line(node),
                    parts[0].text if parts else "",
                ]
            case "BINARY_OPERATOR" if (
                node.operator == "=" and parts[1].bare.kind == "STRING_LITERAL"
            ):
                return ["note", parts[0].text, parts[1].text]
        return ["do", self._expression(node)]

    def _arms(self, node: Node) -> list[Any]:
        if node.kind == "CASE_STMT" and len(node.children) == 2:
            return [["case", self._expression(node.children[0])], *self._arms(node.children[1])]
        return (
            [["default"], *self._arms(node.children[0])]
            if node.kind == "DEFAULT_STMT"
            else [self.statement(node)]
        )

    def _expression(self, node: Node) -> list[Any]:
        parts = [part for part in node.children if part.kind != "TYPE_REF"]

        def made(operator: str, *operands: Any) -> list[Any]:
            return [operator, *_type(node), self._line(node), node.text[:80], *operands]

        match node.kind:
            case "INTEGER_LITERAL" | "CHARACTER_LITERAL" if (
                value := literal(node.text)
            ) is not None:
                return made("constant", value)
            case "DECL_REF_EXPR" if node.cursor.referenced.kind.name == "ENUM_CONSTANT_DECL":
                return made("constant", node.cursor.referenced.enum_value)
            case "DECL_REF_EXPR" if node.name not in self._globals:
                return made("variable", node.name)
            case "UNEXPOSED_EXPR" | "PAREN_EXPR" | "CSTYLE_CAST_EXPR" if len(parts) == 1:
                return made("cast", self._expression(parts[0]))
            case "UNARY_OPERATOR" if node.operator in ("++", "--"):
                is_prefix = node.span[0] < parts[0].span[0]
                return made(
                    "step", self._variable(parts[0]), 1 if node.operator == "++" else -1, is_prefix
                )
            case "UNARY_OPERATOR" if node.operator in ("-", "+", "~", "!"):
                return made(f"unary{node.operator}", self._expression(parts[0]))
            case "BINARY_OPERATOR" | "COMPOUND_ASSIGNMENT_OPERATOR":
                is_assignment = node.operator == "=" or node.kind[0] == "C"
                if is_assignment:
                    return made(
                        "assign",
                        self._variable(parts[0]),
                        node.operator[:-1],
                        self._expression(parts[1]),
                    )
                return made(node.operator, *map(self._expression, parts))
            case "CONDITIONAL_OPERATOR":
                return made("?", *map(self._expression, parts))
            case "CALL_EXPR":
                return made("call", node.name, *map(self._expression, parts[1:]))
        raise _Beyond

    def _variable(self, node: Node) -> str:
        if node.bare.kind != "DECL_REF_EXPR" or node.bare.name in self._globals:
            raise _Beyond
        return node.bare.name
