"""Annotations as shapes, which values can be made from and checked against."""

from __future__ import annotations

import collections.abc as abc
import datetime
import inspect
import numbers
import types
import typing
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple


class Shape(NamedTuple):
    """`kind` says how to make a value, `cls` what it must be an instance of."""

    kind: str
    parts: tuple[Shape, ...] = ()
    cls: Any = object
    values: tuple[Any, ...] = ()


class Fit(IntEnum):
    NO = 0
    MAYBE = 1  # The annotations do not say enough.
    YES = 2


ANY = Shape("any")
NONE = Shape("none", cls=type(None))
BOOL = Shape("bool", cls=bool)
INT = Shape("int", cls=numbers.Integral)
FLOAT = Shape("float", cls=numbers.Real)
STR = Shape("str", cls=str)
BYTES = Shape("bytes", cls=(bytes, bytearray, memoryview))
CALLABLE = Shape("callable", (ANY,), abc.Callable)
LIST = Shape("list", (ANY,), list)
DICT = Shape("dict", (ANY, ANY), dict)

_SIMPLE: dict[Any, Shape] = {
    None: NONE,
    type(None): NONE,
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: STR,
    bytes: BYTES,
    complex: Shape("class", cls=numbers.Complex),
    numbers.Integral: INT,
    numbers.Real: FLOAT,
    numbers.Number: Shape("float", cls=numbers.Number),
}
_KINDS: dict[Any, str] = {
    **dict.fromkeys([list, abc.MutableSequence, abc.Sequence, abc.Collection], "list"),
    **dict.fromkeys([abc.Iterable, abc.Reversible, abc.Container, abc.Sized], "list"),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], "set"),
    **dict.fromkeys([dict, abc.Mapping, abc.MutableMapping], "dict"),
    frozenset: "frozenset",
    abc.Iterator: "iterator",
}
_DEPTH = 5
_ITEMS_CHECKED = 30


def union(*shapes: Shape) -> Shape:
    return Shape("union", shapes)


def shape_of(annotation: Any, names: dict[str, Any], depth: int = 0) -> Shape:
    """`names` resolves annotations written as text. Whatever is unclear becomes ANY."""
    if depth > _DEPTH or annotation is inspect.Parameter.empty:
        return ANY
    try:
        return _convert(annotation, names, depth)
    except Exception:
        return ANY


def _convert(annotation: Any, names: dict[str, Any], depth: int) -> Shape:
    def part(inner: Any) -> Shape:
        return shape_of(inner, names, depth + 1)

    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        code = compile(annotation.strip(), "<annotation>", "eval")
        # A name that only type checkers need is often given None to hold its place.
        blanks = {name: Any for name in code.co_names if names.get(name, Any) is None}
        return part(eval(code, names, blanks))
    if type(annotation).__name__ == "TypeAliasType":
        return part(annotation.__value__)
    if hasattr(annotation, "__supertype__"):
        return part(annotation.__supertype__)
    if isinstance(annotation, typing.TypeVar):
        options = annotation.__constraints__ or [annotation.__bound__ or Any]
        return union(*map(part, options))

    origin: Any = typing.get_origin(annotation) or annotation
    args = typing.get_args(annotation)
    if args and (origin is typing.Union or origin is types.UnionType):
        return union(*map(part, args))
    if origin is typing.Literal:
        return Shape("literal", values=args)
    if origin is typing.Annotated or str(origin).endswith(("Required", ".Final", ".ClassVar")):
        return part(args[0])
    if type(origin).__name__ == "TypeAliasType":
        return part(origin.__value__)
    if origin in _SIMPLE:
        return _SIMPLE[origin]
    if (
        origin is Any
        or origin is object
        or not inspect.isclass(origin)
        or type(origin.__module__) is not str
    ):
        return ANY
    if origin is tuple:
        if args and args[-1] is not ...:
            return Shape("tuple", tuple(map(part, args)), tuple)
        return Shape("tuples", (part(args[0]) if args else ANY,), tuple)
    if origin is abc.Callable:
        count = (len(args[0]),) if args and isinstance(args[0], list) else ()
        return Shape("callable", (part(args[-1]) if args else ANY,), origin, count)
    if origin is type:
        return Shape("type", (part(args[0]) if args else ANY,), type)
    if origin in _KINDS:
        blank = (ANY, ANY) if _KINDS[origin] == "dict" else (ANY,)
        return Shape(_KINDS[origin], tuple(map(part, args)) or blank, origin)
    if issubclass(origin, dict) and hasattr(origin, "__total__"):
        fields = origin.__annotations__
        return Shape("record", tuple(map(part, fields.values())), dict, tuple(fields))
    check = getattr(type(origin).__instancecheck__, "__module__", None)
    if check == origin.__module__ and origin.__init__ is object.__init__:
        return ANY  # It only names a test of values, which its own objects need not pass.
    return Shape("class", tuple(map(part, args)), origin)


def fit(value: Any, shape: Shape) -> Fit:
    """Looks inside built-in collections only, so that it runs none of the code under test."""
    kind = shape.kind
    if kind == "any":
        return Fit.MAYBE
    if kind == "union":
        return max(fit(value, part) for part in shape.parts)
    if kind == "literal":
        same = any(type(value) is type(option) and value == option for option in shape.values)
        return Fit.YES if same else Fit.NO
    if kind == "class" and _is_structural(shape.cls):
        return Fit.NO if value is None else Fit.MAYBE
    if not isinstance(value, shape.cls):
        return Fit.NO
    # A subclass, but one that cannot be mixed with dates.
    if shape.cls is datetime.date and isinstance(value, datetime.datetime):
        return Fit.MAYBE
    if type(value) is slice and not {*map(type, (value.start, value.stop, value.step))} <= {
        int,
        type(None),
    }:
        return Fit.MAYBE  # Few classes are sliced by anything but integers.
    if kind == "class" and shape.cls.__module__.partition(".")[0] in ("numpy", "pandas"):
        return Fit.MAYBE  # Nothing says which dimensions, or which columns.
    if not shape.parts:
        return Fit.YES
    if kind == "tuple":
        same_length = len(value) == len(shape.parts)
        return min(map(fit, value, shape.parts), default=Fit.YES) if same_length else Fit.NO
    if kind == "record":
        fields = zip(shape.values, shape.parts, strict=True)
        return min(
            (fit(value[k], s) if k in value else Fit.MAYBE for k, s in fields), default=Fit.YES
        )
    if kind == "dict" and type(value) is dict:
        keys, values = shape.parts
        return min(_fit_all(value, keys), _fit_all(value.values(), values))
    if kind != "class" and type(value) in (list, tuple, set, frozenset, str, dict):
        # A dict is a collection of its keys, which is seldom what is meant.
        return min(_fit_all(value, shape.parts[0]), Fit.MAYBE if type(value) is dict else Fit.YES)
    return Fit.MAYBE


def _fit_all(items: Any, shape: Shape) -> Fit:
    return min((fit(item, shape) for item in islice(items, _ITEMS_CHECKED)), default=Fit.YES)


def _is_structural(cls: type) -> bool:
    """Protocols and `typing.IO`, whose instances do not inherit from them."""
    return getattr(cls, "_is_protocol", False) or cls.__module__ == "typing"
