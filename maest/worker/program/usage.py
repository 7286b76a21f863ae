"""Guesses the type of an unannotated parameter from its default, its use and its name."""

from __future__ import annotations

import ast
import datetime
import decimal
import functools
import inspect
import io
import pathlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from ...core.cases import Node, Value, is_name
from .loading import resolve
from .proxies import plain
from .shapes import (
    ANY,
    BOOL,
    BYTES,
    CALLABLE,
    DICT,
    FLOAT,
    INT,
    LIST,
    NONE,
    STR,
    Shape,
    shape_of,
    union,
)

NUMBERS = Shape("list", (FLOAT,), list)
TEXTS = Shape("list", (STR,), list)
PAIRS = Shape("list", (Shape("tuple", (ANY, ANY), tuple),), list)
ROWS = Shape("list", (LIST,), list)
FILE, FOLDER = Shape("file", cls=str), Shape("folder", cls=str)
_FILE_NAME = re.compile(r"(^|_)(path|file|file_?name|file_?path|fname)$")
_FOLDER_NAME = re.compile(r"(^|_)(dir|directory|folder|root)(_?(name|path))?$")

# Tried in this order for a parameter whose attributes the code reads.
_COMMON_CLASSES = (
    *(str, list, dict, set, bytes, int, float),
    *(datetime.date, datetime.datetime, datetime.timedelta, decimal.Decimal),
    *(pathlib.Path, io.StringIO, io.BytesIO, re.Pattern),
)
_SCIENTIFIC = (("numpy", "ndarray"), ("pandas", "DataFrame"), ("pandas", "Series"))
_BY_BUILTIN = {
    **dict.fromkeys(["len", "iter", "list", "tuple", "set", "enumerate", "zip"], (LIST, STR)),
    **dict.fromkeys(["sum", "sorted", "min", "max", "reversed"], (NUMBERS, LIST)),
    **dict.fromkeys(["abs", "round", "divmod"], (FLOAT, INT)),
    **dict.fromkeys(["int", "float"], (FLOAT, STR)),
    **dict.fromkeys(["range", "chr"], (INT,)),
    "ord": (STR,),
    "open": (FILE, FILE),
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
        (r"f|fn|\w*func(tion)?|method|wrapped|callback|pred(icate)?|factory", (CALLABLE,)),
        (r"seq|iterable|items|values|data|coll|lst|xs", (LIST, NUMBERS)),
        (r"(is|has|can|use|allow|should)_\w+|enabled?|active|strict|verbose|secure", (BOOL,)),
        (r"regexp?|pattern", (Shape("pattern", cls=str),)),
        (r"seqs|iterables|rows|matrix", (ROWS,)),
        (r"d|\w*dict|mapping|options|config", (DICT,)),
    ]
]


class Use(NamedTuple):
    shapes: tuple[Shape, ...] = ()
    attribute: str = ""
    # A key that is looked up in it; or the name under which it, or each of its items, goes on.
    key: str = ""
    alias: str = ""
    item: str = ""


Uses = dict[str, list[Use]]


def uses_in(tree: ast.AST, names: dict[str, Any]) -> Uses:
    """How each variable is used. `self.size` counts as `size`, which is usually what set it."""
    found: Uses = defaultdict(list)
    for node in ast.walk(tree):
        for subject, use in (*_uses_at(node, names), *_passed_on(node, names)):
            name = _name_of(subject)
            if name and use not in found[name.lstrip("_")]:
                found[name.lstrip("_")].append(use)
    return found


def _name_of(subject: ast.expr) -> str:
    match subject:
        case (
            ast.Name(name)
            | ast.Attribute(_, name)
            | ast.Subscript(_, ast.Constant(str(name)))
            | ast.Call(ast.Attribute(_, "get" | "pop"), [ast.Constant(str(name)), *_])
        ):
            return name
    return ""


def _passed_on(node: ast.AST, names: dict[str, Any]) -> Iterator[tuple[ast.expr, Use]]:
    match node:
        case ast.Assign([ast.Tuple(parts)], value):
            yield (
                value,
                Use(
                    (
                        Shape("tuple", (INT,) * len(parts), tuple),
                        Shape("tuple", (ANY,) * len(parts), tuple),
                    )
                ),
            )
        case ast.Assign([target], value) if _name_of(target).lstrip("_") != _name_of(value):
            yield value, Use(alias=_name_of(target).lstrip("_"))
        case ast.For(ast.Name(name), subject) | ast.comprehension(ast.Name(name), subject):
            yield subject, Use(item=name)
        case (
            ast.Subscript(subject, ast.Constant(str(key)))
            | ast.Call(
                ast.Attribute(subject, "get" | "pop" | "setdefault"), [ast.Constant(str(key)), *_]
            )
            | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [subject])
        ) if is_name(key):
            yield subject, Use(key=key)
        case ast.Compare(subject, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            yield subject, Use((NONE,))
        case ast.Compare(
            subject, [ast.In() | ast.NotIn()], [ast.Tuple(items) | ast.List(items) | ast.Set(items)]
        ):
            yield (
                subject,
                Use(
                    tuple(
                        {
                            s
                            for item in items
                            if isinstance(item, ast.Constant)
                            for s in like(item.value)
                        }
                    )
                ),
            )
        case ast.Call(ast.Name(name), args) if inspect.isfunction(callee := names.get(name)):
            for arg, parameter in zip(
                args, callee.__code__.co_varnames[: callee.__code__.co_argcount], strict=False
            ):
                stated = shape_of(callee.__annotations__.get(parameter, object), callee.__globals__)
                yield arg, Use(alias=parameter) if stated is ANY else Use((stated,))
        case ast.Call(ast.Attribute(ast.Name("self" | "cls"), name), args):
            classes = [cls for cls in names.values() if isinstance(cls, type) and name in vars(cls)]
            method = plain(vars(classes[0])[name]) if classes else None
            if code := getattr(getattr(method, "__func__", method), "__code__", None):
                parameters = code.co_varnames[
                    not isinstance(method, staticmethod) : code.co_argcount
                ]
                yield from ((arg, Use(alias=p)) for arg, p in zip(args, parameters, strict=False))
        case ast.Call(ast.Attribute(owner, name), [subject, *_]):
            library = getattr(names.get(getattr(owner, "id", "")), "__name__", "")
            if library == "numpy" and "numpy" in sys.modules:
                yield subject, Use((shape_of(sys.modules["numpy"].ndarray, {}),))
            elif library == "math":
                yield subject, Use((FLOAT,))
            elif name in (
                "match",
                "search",
                "fullmatch",
                "findall",
                "finditer",
                "startswith",
                "endswith",
            ):
                yield node.args[-1], Use((STR,))
            elif name == "join":
                yield subject, Use((TEXTS,))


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
        case ast.Call(function, args, keywords):
            is_known = not keywords and not any(isinstance(arg, ast.Starred) for arg in args)
            yield function, Use((CALLABLE._replace(values=(len(args),) * is_known),))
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


class Guesser:
    """`classes` are the program's own, each with the names of its attributes."""

    def __init__(self, classes: list[tuple[type, set[str]]]) -> None:
        libraries = [getattr(sys.modules.get(m), name, None) for m, name in _SCIENTIFIC]
        self._classes = [(cls, set(dir(cls))) for cls in _COMMON_CLASSES] + classes
        self._classes += [(cls, set(dir(cls))) for cls in libraries if cls]

    def guesses(self, name: str, here: Uses, around: Uses, depth: int = 0) -> list[Shape]:
        """Each as often as there is evidence for it. `around` has the whole module's uses."""
        uses = here.get(name.lstrip("_"), [])
        shapes = [shape for use in uses for shape in use.shapes]
        if depth > 2:
            return shapes

        part = functools.partial(self._part, here=here, around=around, depth=depth)

        if keys := [use.key for use in uses if use.key][:12]:
            shapes += [Shape("record", tuple(map(part, keys)), dict, tuple(keys))] * 4
        for use in uses[:20]:
            if use.item and (item := part(use.item)) is not ANY:
                shapes += [Shape("list", (item,), list)] * 4
            elif use.alias and use.alias != name and depth < 2:
                shapes += self.guesses(use.alias, here if use.alias in here else around, around, 2)[
                    :8
                ]
        if wanted := {use.attribute for use in uses if use.attribute}:
            scored = sorted(self._classes, key=lambda entry: -len(wanted & entry[1]))[:3]
            best = len(wanted & scored[0][1])
            for cls, has in scored:
                matched = len(wanted & has)
                shapes += [shape_of(cls, {})] * (0 if not matched else 3 if matched == best else 1)
            if best < len(wanted) <= 8 and here is not around:
                shapes += [self.look_alike(name, here, around, depth)] * (1 if best else 4)
        return shapes

    def _part(self, name: str, here: Uses, around: Uses, depth: int) -> Shape:
        found = self.guesses(name, here if name in here else around, around, depth + 1)
        found += guesses_by_name(name)
        known = [shape for shape in found if shape != NONE]
        return union(*found[:12], *[ANY] * (1 if known else 3)) if found else ANY

    def look_alike(self, name: str, here: Uses, around: Uses, depth: int = 0) -> Shape:
        """An object with just the attributes that the code reads of this one."""
        wanted = sorted(
            {
                u.attribute
                for u in here.get(name, ())
                if is_name(u.attribute) and u.attribute[0] != "_"
            }
        )
        members = [
            Shape("returning", (ANY,))
            if any(shape.kind == "callable" for use in here.get(member, ()) for shape in use.shapes)
            else self._part(member, here, around, depth)
            for member in wanted
        ]
        return Shape("look-alike", tuple(members), SimpleNamespace, tuple(wanted))


def place_by_name(name: str) -> Shape | None:
    return FOLDER if _FOLDER_NAME.search(name) else FILE if _FILE_NAME.search(name) else None


def guesses_by_name(name: str) -> list[Shape]:
    return [shape for pattern, shapes in _BY_NAME if pattern.search(name) for shape in shapes]
