"""Compares two values as a caller sees them, even where their classes are of two versions."""

from __future__ import annotations

import collections
import collections.abc as abc
import contextlib
import copy
import enum
import inspect
import math
import os
import re
import reprlib
import types
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from ...core.cases import Node, Value, call, encode
from ...core.text import printable
from ..program.literals import NotLiteral, literal
from ..program.naming import is_private

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|\b\d{14,15}\b")
_PLAIN = (int, bool, bytes, type(None), range)
_COPYABLE_ITERATORS = {type(iter(items)) for items in ([0], (0,), "a", "\u00e9", b"a", range(1))}
_CONTAINERS: tuple[Any, ...] = (dict, list, tuple, set, collections.deque, bytearray)
_MOST_PARTS = 1000
_WITHOUT_STATE = (
    *(type, types.ModuleType, os.PathLike, types.FunctionType, types.MethodType),
    *(types.BuiltinFunctionType, types.MethodWrapperType, types.MethodDescriptorType),
    types.WrapperDescriptorType,
)
_DEPTH, _MOST_ITEMS = 6, 300
_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = _SHOWN.maxlong = 200
_SHOWN.maxlist = _SHOWN.maxtuple = _SHOWN.maxdict = _SHOWN.maxset = 20


class Difference(NamedTuple):
    """`subject` is the expression in whose values it lies."""

    subject: Node
    one: Any
    other: Any


def shown(value: Any) -> str:
    return printable(_ADDRESS.sub("0x...", _SHOWN.repr(value)))


def encoded(value: Any) -> str:
    """Empty for a value that cannot be written as a literal."""
    try:
        return encode(literal(value))
    except NotLiteral:
        return ""


class Comparison:
    """Texts that differ only by `aliases` are equal. Unless `by_type`, so are 1 and 1.0."""

    def __init__(self, aliases: dict[str, str] | None = None, by_type: bool = True) -> None:
        self._aliases = aliases or {}
        self._by_type = by_type

    def same_text(self, one: str, other: str) -> bool:
        def plain(text: str) -> str:
            for alias, name in self._aliases.items():
                text = text.replace(alias, name)
            return _ADDRESS.sub("", text) if " at 0x" in text or "id=" in text else text

        return one == other or plain(one) == plain(other)

    def difference(self, subject: Node, one: Any, other: Any, depth: int = 0) -> Difference | None:
        cls, whole = type(one), Difference(subject, one, other)
        if one is other or depth > _DEPTH:
            return None
        if cls is not type(other) and not self._are_akin(one, other):
            return whole
        if float in (cls, type(other)) and isinstance(one, int | float):
            return None if _is_close(one, other) else whole
        if cls is str:
            return None if self.same_text(one, other) else whole
        if cls in _PLAIN:
            return None if one == other else whole
        if cls in (list, tuple):
            pairs = zip(range(_MOST_ITEMS), one, other, strict=False)
            return whole if len(one) != len(other) else self._among(whole, pairs, depth)
        if cls in _COPYABLE_ITERATORS and type(other) in _COPYABLE_ITERATORS:
            items = (list(islice(copy.copy(each), _MOST_ITEMS)) for each in (one, other))
            return self.difference(call("builtins:list", subject), next(items), next(items), depth)
        if cls in (dict, set, frozenset):
            return self._unordered(whole, depth)
        if isinstance(one, enum.Enum | type):
            names = [
                getattr(each, "_name_", "") or getattr(each, "__name__", "")
                for each in (one, other)
            ]
            return whole if names[0] != names[1] and not is_private(names[0]) else None
        if inspect.isroutine(one) or inspect.ismodule(one) or isinstance(one, abc.Generator):
            return None
        return self._objects(subject, one, other, depth + 1)

    def _are_akin(self, one: Any, other: Any) -> bool:
        names = type(one).__name__, type(other).__name__
        if not self._by_type and isinstance(one, int | float) and isinstance(other, int | float):
            return True
        if type(one).__module__ == "builtins" or type(other).__module__ == "builtins":
            return all(map(callable, (one, other))) or all(
                isinstance(o, abc.Iterator) for o in (one, other)
            )
        return names[0] == names[1] or all(map(is_private, names))

    def _among(self, whole: Difference, pairs: Any, depth: int) -> Difference | None:
        for key, one, other in pairs:
            if one is not other:
                place = key if type(key) in (int, str) else None
                item = Node("operator", "__getitem__", (whole.subject, place))
                if found := self.difference(item, one, other, depth + 1):
                    return whole if place is None or encoded(whole.other) else found
        return None

    def _unordered(self, whole: Difference, depth: int) -> Difference | None:
        one, other = whole.one, whole.other
        if len(one) != len(other):
            return whole
        if set(one) == set(other):
            keys = islice(one, _MOST_ITEMS) if isinstance(one, dict) else ()
            return self._among(whole, ((key, one[key], other[key]) for key in keys), depth)
        # Keys of the program's own classes, or NaN, are never equal across versions.
        return whole if sorted(map(shown, one)) != sorted(map(shown, other)) else None

    def _objects(self, subject: Node, one: Any, other: Any, depth: int) -> Difference | None:
        mine, theirs = state_of(one), state_of(other)
        is_alike = bool(mine) and mine.keys() == theirs.keys()
        for name in [name for name in mine if name in theirs]:
            if found := self.difference(
                Node("get", name, (subject,)), mine[name], theirs[name], depth + 1
            ):
                if not name.startswith("_"):
                    return found
                is_alike = False
        # Private state is free to differ, so long as nothing that can be read of it does.
        for view, read in _views(subject, type(one), type(other), is_alike):
            with contextlib.suppress(Exception):
                if found := self.difference(view, read(one), read(other), depth + 1):
                    return found
        return None


def _is_close(one: float, other: float) -> bool:
    """Sums in another order differ in their last digits."""
    with contextlib.suppress(OverflowError):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12) or (
            one != one and other != other
        )
    return False


def state_of(thing: Any) -> dict[str, Any]:
    cls, found = type(thing), dict[str, Any]()
    slots = [
        n
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for n, d in vars(base).items()
        if inspect.ismemberdescriptor(d)
    ]
    for name in ["__dict__", *slots]:
        # A class that is copied from another may hold descriptors that refuse its objects.
        with contextlib.suppress(AttributeError, TypeError):
            value = object.__getattribute__(thing, name)
            found.update(value if name == "__dict__" else {name: value})
    return {name: value for name, value in found.items() if isinstance(name, str)}


def fingerprint(value: Any, identify: Callable[[Any], Any] = id) -> list[Any]:
    """Equal before and after unless something in it changed. Runs none of the code under test."""
    marks: list[Any] = []
    # The nearest parts first, and each once: objects often refer to one another.
    parts, places = [value], dict[int, int]()
    for part in parts:
        cls = type(part)
        if cls in (*_PLAIN, str, float):
            marks.append(repr(part) if cls is float else part)
        # Not `isinstance`, which would ask a proxy what it stands for.
        elif len(parts) > _MOST_PARTS or issubclass(cls, _WITHOUT_STATE):
            marks.append(identify(part))
        elif (place := places.setdefault(id(part), len(marks))) < len(marks):
            marks.append(("as at", place))
        elif cls.__module__ in ("numpy", "_io"):
            is_open = hasattr(part, "getvalue") and not part.closed
            marks.append(repr(part.getvalue() if is_open else part))
        else:
            marks.append([len(held := _parts_of(part))])
            parts += held
    return marks


def _parts_of(value: Any) -> list[Any]:
    base = next((base for base in _CONTAINERS if issubclass(type(value), base)), None)
    items: Any = base.__iter__(value) if base else ()
    if base is dict:
        items = chain.from_iterable(dict.items(value))
    return [*islice(items, 100), *state_of(value).values()]


def _views(
    subject: Node, cls: type, other: type, is_alike: bool
) -> Iterator[tuple[Node, Callable[[Any], Any]]]:
    def of(name: str, inner: Value = subject) -> Node:
        return call(f"builtins:{name}", inner)

    is_builtin = issubclass(
        cls, dict | list | tuple | set | frozenset | str | int | float | BaseException
    )
    if cls is not other and "__bool__" in vars(cls):
        yield of("bool"), bool
    if is_alike and not is_builtin:
        return
    if issubclass(cls, abc.Mapping):
        yield (
            of("list", Node("method", "items", (subject,))),
            lambda it: list(islice(it.items(), _MOST_ITEMS)),
        )
    elif issubclass(cls, abc.Set):
        yield of("set"), set
    elif issubclass(cls, abc.Collection):
        yield of("list"), lambda it: list(islice(it, _MOST_ITEMS))
    elif hasattr(cls, "getvalue"):
        yield Node("method", "getvalue", (subject,)), lambda it: it.getvalue()
    if cls is other or issubclass(cls, int | float | BaseException):
        yield of("repr"), repr
    for name in dir(cls) if cls is not other and not is_alike else ():
        if name[0] != "_" and isinstance(getattr(cls, name, None), property):
            yield Node("get", name, (subject,)), lambda it, name=name: getattr(it, name)  # type: ignore[misc]
