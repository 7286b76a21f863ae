"""Finds a module's mutants. Each replaces as little text as it can."""

from __future__ import annotations

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...core.flow import Function, parameters_of
from ...core.mutants import Mutant, Span, lines_of
from .exempt import exempt_within, is_exempt

_ARITHMETIC = {"+": "-", "-": "+", "*": "/", "/": "*", "//": "/", "%": "//", "**": "*"}
_ARITHMETIC |= {"<<": ">>", ">>": "<<", "&": "|", "|": "&", "^": "&"}
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"<": ">=", "<=": ">", "==": "!=", "is": "is not", "in": "not in"}
_OPPOSITES |= {other: sign for sign, other in _OPPOSITES.items()}
# What lies between two operands: brackets, comments and blanks, around the operator.
_BETWEEN = re.compile(rb"(?:[\s()\\]|#.*)*(is\s+not\b|not\s+in\b|[a-z]+|[^\s()\\#]+)")
_PRAGMA = re.compile(rb"#\s*pragma:.*no mutate", re.IGNORECASE)

_Change = tuple[Span, str, str]


def span_of(node: Any) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def mutants_of(file: str, source: str, tree: ast.Module) -> list[Mutant]:
    """In the order of the source."""
    finder = _Finder(file, lines_of(source))
    finder.visit(tree, "", None)
    return sorted(finder.found, key=lambda mutant: mutant.span)


class _Finder:
    def __init__(self, file: str, lines: list[bytes]) -> None:
        self.found: list[Mutant] = []
        self._file, self._lines = file, lines
        self._exempt: set[ast.AST | None] = set()
        self._alike: Counter[str] = Counter()

    def visit(self, node: ast.AST, scope: str, bound: set[str] | None) -> None:
        """`bound` has the variables that the function has set so far; outside one it is None."""
        if node in self._exempt or is_exempt(node):
            return
        if isinstance(node, ast.stmt) and _PRAGMA.search(self._lines[node.lineno - 1]):
            return
        self._exempt.update(exempt_within(node, bound is not None))
        if isinstance(node, Function | ast.ClassDef):
            scope = f"{scope}.{node.name}".lstrip(".")
        for span, replacement, operator in self._changes(node, bound):
            self._add(span, replacement, operator, scope)
        if isinstance(node, Function):
            bound = {parameter.arg for parameter in parameters_of(node)}
        elif bound is not None and isinstance(node, ast.Nonlocal | ast.Global):
            bound.update(node.names)
        elif bound is not None and isinstance(node, ast.Name) and type(node.ctx) is ast.Store:
            bound.add(node.id)
        for child in ast.iter_child_nodes(node):
            self.visit(child, scope, bound)

    def _add(self, span: Span, replacement: str, operator: str, scope: str) -> None:
        original, line = self._text(span).decode(), self._lines[span[0] - 1]
        if original == replacement or _PRAGMA.search(line):
            return
        key = ascii((self._file, scope, line.split(), original, replacement))
        self._alike[key] += 1
        name = hashlib.sha256(f"{key}{self._alike[key]}".encode()).hexdigest()[:12]
        self.found.append(Mutant(name, self._file, span, original, replacement, operator, scope))

    def _text(self, span: Span) -> bytes:
        first, start, last, end = span
        return b"".join([*self._lines[first - 1 : last - 1], self._lines[last - 1][:end]])[start:]

    def _operator(self, left: ast.AST, right: ast.AST) -> tuple[Span, str]:
        gap: Span = (*span_of(left)[2:], *span_of(right)[:2])
        match = _BETWEEN.match(text := self._text(gap))
        assert match

        def position(offset: int) -> tuple[int, int]:
            *before, last = text[:offset].split(b"\n")
            return gap[0] + len(before), len(last) + (0 if before else gap[1])

        span = (*position(match.start(1)), *position(match.end(1)))
        return span, " ".join(match[1].decode().split())

    def _changes(self, node: ast.AST, bound: set[str] | None) -> Iterator[_Change]:
        match node:
            case ast.BinOp(ast.Constant(str() | bytes()), ast.Mod()):
                pass
            case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
                span, sign = self._operator(left, right)
                if other := _ARITHMETIC.get(sign.rstrip("=")):
                    yield span, other + "=" * sign.endswith("="), "operator"
            case ast.BoolOp(_, values):
                for span, word in map(self._operator, values, values[1:]):
                    yield span, "or" if word == "and" else "and", "operator"
            case ast.Compare(left, _, others):
                for span, sign in map(self._operator, [left, *others], others):
                    if sign in _BOUNDARIES:
                        yield span, _BOUNDARIES[sign], "boundary"
                    if sign in _OPPOSITES:
                        yield span, _OPPOSITES[sign], "comparison"
            case ast.UnaryOp(ast.Not() | ast.USub() | ast.Invert() as sign):
                line, start, _, _ = span_of(node)
                yield (
                    (line, start, line, start + (3 if type(sign) is ast.Not else 1)),
                    "",
                    "operator",
                )
            case ast.Constant(value):
                if other := _other_constant(value):
                    yield span_of(node), other, "constant"
            case ast.Return(ast.expr() as value) if not isinstance(value, ast.Constant):
                yield span_of(node), "return None", "return"
            case ast.If(test) | ast.While(test) | ast.IfExp(test):
                yield from self._negated(test)
            case ast.comprehension(_, _, tests):
                yield from (change for test in tests for change in self._negated(test))
            case ast.Continue():
                yield span_of(node), "break", "statement"
        if _can_be_dropped(node, bound or set()):
            yield span_of(node), "pass", "statement"

    def _negated(self, test: ast.expr) -> Iterator[_Change]:
        """Comparisons and logic have changes of their own."""
        has_own = isinstance(test, ast.Compare | ast.UnaryOp | ast.BoolOp | ast.Constant)
        if not has_own and test not in self._exempt:
            yield span_of(test), f"(not ({self._text(span_of(test)).decode()}))", "comparison"


def _other_constant(value: object) -> str:
    match value:
        case bool():
            return repr(not value)
        case int() | float() if abs(value) < 1e15:
            return repr(value + 1)
        case str() | bytes() if len(value) < 200:
            return ascii(f"XX{value}" if isinstance(value, str) else b"XX" + value)
    return ""


def _can_be_dropped(node: ast.AST, bound: set[str]) -> bool:
    """Not a variable's first assignment, without which any test would fail."""
    match node:
        case ast.Assign([ast.Name(name)]):
            return name in bound
        case ast.Assign([target]) | ast.AnnAssign(target, _, ast.expr()):
            return isinstance(target, ast.Attribute | ast.Subscript)
        case ast.Expr(ast.Call() | ast.Await()):
            return True
    return isinstance(node, ast.AugAssign | ast.Delete | ast.Raise | ast.Break)
