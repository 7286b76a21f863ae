"""A condition in a few words, for the name of the test that meets it."""

from __future__ import annotations

import ast
import re

_LONGEST = 36
# For each comparison: the words when it holds, and when it does not.
_WORDS: dict[type, tuple[str, str]] = {
    ast.Eq: ("is", "is_not"),
    ast.Is: ("is", "is_not"),
    ast.NotEq: ("is_not", "is"),
    ast.IsNot: ("is_not", "is"),
    ast.In: ("is_in", "is_not_in"),
    ast.NotIn: ("is_not_in", "is_in"),
    ast.Lt: ("is_below", "is_at_least"),
    ast.GtE: ("is_at_least", "is_below"),
    ast.Gt: ("is_above", "is_at_most"),
    ast.LtE: ("is_at_most", "is_above"),
}
_TYPE_TESTS = re.compile(r"isinstance|issubclass|type|hasattr|callable|_?is_?\w+")


def phrase(test: ast.expr, holds: bool) -> str:
    """Empty where no short one is true."""
    words = _phrase(test, holds).replace("is_below_0", "is_negative")
    return words if len(words) <= _LONGEST and not re.search("^_|__|_$", words) else ""


def _phrase(test: ast.expr, holds: bool) -> str:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _phrase(operand, not holds)
        case ast.BoolOp(joiner, values) if isinstance(joiner, ast.And) == holds:
            return next(filter(None, (phrase(value, holds) for value in reversed(values))), "")
        case ast.Compare(left, [kind], [right]):
            return f"{_noun(left)}_{_WORDS[type(kind)][not holds]}_{_noun(right)}"
        case ast.Call(ast.Name("isinstance"), [subject, cls]):
            return f"{_noun(subject)}_is_{'not_' * (not holds)}{_noun(cls)}"
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name.lstrip("_")[:2] == "is":
            return f"it_is_{'not_' * (not holds)}{_word(name.lstrip('_')[2:])}"
        case ast.Name() | ast.Attribute():
            return f"{_noun(test)}_is_{'set' if holds else 'unset'}"
    return ""


def _noun(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return _word(name)
        case ast.Constant(""):
            return "empty"
        case ast.Constant(value) if re.fullmatch(r"[\w ]+", str(value)):
            return _word(str(value))
        case ast.Call(ast.Name("len"), [subject]):
            return f"length_of_{_noun(subject)}"
    return ""


def _word(name: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def checks_type(test: ast.expr) -> bool:
    return any(
        isinstance(node, ast.Is | ast.IsNot)
        or (isinstance(node, ast.Call) and _TYPE_TESTS.fullmatch(getattr(node.func, "id", "")))
        for node in ast.walk(test)
    )
