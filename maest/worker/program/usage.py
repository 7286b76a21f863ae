"""Guesses the type of an unannotated parameter from its default, its use and its name."""

from __future__ import annotations

import ast
import datetime
import decimal
import io
import pathlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.cases import Node, Value
from .loading import resolve
from .shapes import ANY, BOOL, BYTES, CALLABLE, DICT, FLOAT, INT, LIST, NONE, STR, Shape, shape_of

NUMBERS = Shape("list", (FLOAT,), list)
TEXTS = Shape("list", (STR,), list)
PAIRS = Shape("list", (Shape("tuple", (ANY, ANY), tuple),), list)
ROWS = Shape("list", (LIST,), list)

# Tried in this order for a parameter whose attributes the code reads.
_COMMON_CLASSES = (
    *(str, list, dict, set, bytes, int, float),
    *(datetime.date, datetime.datetime, datetime.timedelta, decimal.Decimal),
    *(pathlib.Path, io.StringIO, re.Pattern),
)
_BY_BUILTIN = {
    **dict.fromkeys(["len", "iter", "list", "tuple", "set", "enumerate", "zip"], (LIST, STR)),
    **dict.fromkeys(["sum", "sorted", "min", "max", "reversed"], (NUMBERS, LIST)),
    **dict.fromkeys(["abs", "round", "divmod"], (FLOAT, INT)),
    **dict.fromkeys(["int", "float"], (FLOAT, STR)),
    **dict.fromkeys(["range", "chr"], (INT,)),
    **dict.fromkeys(["open", "ord"], (STR,)),
    "dict": (DICT, PAIRS),
    "callable": (CALLABLE,),
}
_BY_NAME = [
    (re.compile(rf"(^|_)({words})\d*$"), shapes)
    for words, shapes in [
        (r"[ijkmn]|\w*(size|count|len|length|index|width)|num|limit|depth|step|base", (INT,)),
        (
            r"[xyz]|number|amount|rate|price|ratio|(second|minute|hour|day|month|year)s?",
            (INT, FLOAT),
        ),
        (r"s|text|\w*str(ing)?|name|word|line|sep|prefix|suffix|path|url|fmt|format", (STR,)),
        (r"f|fn|\w*func(tion)?|callback|pred(icate)?|factory", (CALLABLE,)),
        (r"seq|iterable|items|values|data|coll|lst|xs", (LIST, NUMBERS)),
        (r"seqs|iterables|rows|matrix", (ROWS,)),
        (r"d|\w*dict|mapping|options|config", (DICT,)),
    ]
]


class Use(NamedTuple):
    shapes: tuple[Shape, ...] = ()
    attribute: str = ""


Uses = dict[str, list[Use]]


def uses_in(tree: ast.AST, names: dict[str, Any]) -> Uses:
    """How each variable is used. `self.size` counts as `size`, which is usually what set it."""
    found: Uses = defaultdict(list)
    for node in ast.walk(tree):
        for subject, use in _uses_at(node, names):
            name = (
                subject.attr if isinstance(subject, ast.Attribute) else getattr(subject, "id", "")
            )
            if name and use not in found[name.lstrip("_")]:
                found[name.lstrip("_")].append(use)
    return found


def _uses_at(node: ast.AST, names: dict[str, Any]) -> Iterator[tuple[ast.expr, Use]]:
    match node:
        case ast.Call(ast.Name("isinstance"), [subject, classes]):
            options = classes.elts if isinstance(classes, ast.Tuple) else [classes]
            named = [ast.unparse(o) for o in options if isinstance(o, ast.Name | ast.Attribute)]
            yield subject, Use(tuple(shape_of(name, names) for name in named))
        case ast.Call(ast.Name("hasattr" | "getattr"), [subject, ast.Constant(str(name)), *_]):
            yield subject, Use(attribute=name)
        case ast.Call(ast.Name(builtin), [subject, *_]) if builtin in _BY_BUILTIN:
            yield subject, Use(_BY_BUILTIN[builtin])
        case ast.Call(function):
            yield function, Use((CALLABLE,))
        case ast.Attribute(subject, name):
            yield subject, Use(attribute=name)
        case ast.For(target, subject) | ast.comprehension(target, subject):
            yield (
                subject,
                Use((PAIRS,) if isinstance(target, ast.Tuple) else (LIST, NUMBERS, TEXTS)),
            )
        case ast.Starred(subject) | ast.YieldFrom(subject):
            yield subject, Use((LIST,))
        case ast.Subscript(subject, ast.Constant(str())):
            yield subject, Use((DICT,))
        case ast.Subscript(subject):
            yield subject, Use((LIST, STR, DICT))
        case ast.Compare(_, [ast.In() | ast.NotIn()], [subject]):
            yield subject, Use((LIST, STR, DICT))
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right, *_]):
            for subject, other in ((left, right), (right, left)):
                if isinstance(other, ast.Constant):
                    yield subject, Use(like(other.value))
                elif not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.Is):
                    yield subject, Use((INT,))


def like(value: Any) -> tuple[Shape, ...]:
    if callable(value):
        return (CALLABLE,)
    plain = {bool: BOOL, int: INT, float: FLOAT, str: STR, bytes: BYTES, tuple: LIST}
    if value is None or type(value) is object:
        return ()
    return (plain.get(type(value)) or shape_of(type(value), {}),)


def written_like(value: Value) -> Shape | None:
    """The shape of a value in a case, where that is evident."""
    if not isinstance(value, Node):
        return NONE if value is None else like(value)[0]
    items = {
        written_like(item)
        for item in value.args[value.kind == "dict" :: 1 + (value.kind == "dict")]
    }
    item = (items.pop() if len(items) == 1 else None) or ANY
    match value.kind:
        case "list" | "set":
            return Shape(value.kind, (item,), list if value.kind == "list" else set)
        case "tuple" if 1 < len(value.args) < 5 and item is ANY:
            return Shape("tuple", tuple(written_like(part) or ANY for part in value.args), tuple)
        case "tuple":
            return Shape("tuples", (item,), tuple)
        case "dict":
            return Shape("dict", (ANY, item), dict)
        case "bytes":
            return BYTES
        case "lambda" | "name":
            return CALLABLE
        case "call" if isinstance(cls := resolve(value.name), type):
            return shape_of(cls, {})
    return None


def guesses(uses: list[Use], classes: list[tuple[type, set[str]]]) -> list[Shape]:
    """`classes` are the program's own, each with the names of its attributes."""
    shapes = [shape for use in uses for shape in use.shapes]
    if wanted := {use.attribute for use in uses if use.attribute}:
        offered = [(cls, set(dir(cls))) for cls in _COMMON_CLASSES] + classes
        scored = sorted(offered, key=lambda entry: -len(wanted & entry[1]))[:3]
        best = len(wanted & scored[0][1])
        for cls, has in scored:
            matched = len(wanted & has)
            shapes += [shape_of(cls, {})] * (0 if not matched else 2 if matched == best else 1)
    return shapes


def guesses_by_name(name: str) -> list[Shape]:
    return [shape for pattern, shapes in _BY_NAME if pattern.search(name) for shape in shapes]
