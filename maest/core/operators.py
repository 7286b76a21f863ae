"""Python's operator syntax, by the special method that it calls."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple


class Operator(NamedTuple):
    template: str
    operands: int
    apply: Callable[..., Any]
    is_statement: bool = False
    rebinds: bool = False


def _enter(manager: Any) -> None:
    with manager:
        pass


def _fail_within(manager: Any) -> None:
    with manager:
        raise ValueError


ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "matmul": "@",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "lshift": "<<",
    "rshift": ">>",
    "and": "&",
    "or": "|",
    "xor": "^",
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

OPERATORS = {
    "__neg__": Operator("-{0}", 1, operator.neg),
    "__pos__": Operator("+{0}", 1, operator.pos),
    "__invert__": Operator("~{0}", 1, operator.invert),
    "__contains__": Operator("{1} in {0}", 2, operator.contains),
    "__getitem__": Operator("{0}[{1}]", 2, operator.getitem),
    "__setitem__": Operator("{0}[{1}] = {2}", 3, operator.setitem, is_statement=True),
    "__delitem__": Operator("del {0}[{1}]", 2, operator.delitem, is_statement=True),
    "__exit__": Operator("with {0}:\n    raise ValueError", 1, _fail_within, is_statement=True),
    "__enter__": Operator("with {0}:\n    pass", 1, _enter, is_statement=True),
    **{
        f"__{name}__": Operator(f"{{0}} {sign} {{1}}", 2, getattr(operator, f"__{name}__"))
        for name, sign in (ARITHMETIC | COMPARISONS).items()
    },
    **{
        f"__i{name}__": Operator(
            f"{{0}} {sign}= {{1}}", 2, getattr(operator, f"i{name}"), True, rebinds=True
        )
        for name, sign in ARITHMETIC.items()
    },
}
