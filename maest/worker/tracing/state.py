"""Notices when a test changes something that outlives it, such as a cache or a lazy singleton.

A later test that reads it depends on code that it never ran.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import operator
import types
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

_MOST_OBJECTS, _DEPTH = 4000, 7
# Of a larger collection only the length is watched.
_MOST_ITEMS = 200
# State that changes in every test is not worth searching again each time.
_MOST_SEARCHES = 25
_COLLECTIONS = (dict, list, set, collections.deque)
_PLAIN = {str, bytes, int, float, bool, complex, type(None), types.ModuleType, types.CodeType}
_FOREIGN = {"logging", "typing", "re", "abc", "_abc", "_thread", "_pytest", "_io", "enum", "ctypes"}
_CONTAINER_MODULES = ("weakref", "_weakrefset", "queue")
_IMMUTABLE = (staticmethod, classmethod, property, types.MethodType, tuple, frozenset)
UNNAMED = {"__builtins__", "__spec__", "__loader__", "__annotations__", "__warningregistry__"}
_CACHE: Any = type(functools.cache(len))


class _Watched(NamedTuple):
    thing: Any
    # What code would call it. The names in a namespace speak for themselves, so it has none.
    names: frozenset[str]


class State:
    """What can be reached from one module's globals, or from one fixture's value."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._searches = 0
        self._search()

    def changes(self) -> set[str]:
        """The names of what has changed since the last call."""
        if self._is_as_it_was():
            return set()
        names = set[str]().union(*(names for _, names in self._differences()))
        self._search() if self._searches < _MOST_SEARCHES else self._remember()
        return names - UNNAMED

    def altered(self) -> list[Any]:
        """The things that `changes` would find changed."""
        found = () if self._is_as_it_was() else self._differences()
        return [thing for thing, names in found if names - UNNAMED]

    def _is_as_it_was(self) -> bool:
        sizes, parts = self._fingerprint()
        return sizes == self._last[0] and all(map(operator.is_, parts, self._last[1]))

    def _differences(self) -> Iterator[tuple[Any, frozenset[str]]]:
        for watched, before in zip(self._watched, self._looks, strict=True):
            if (now := _look(watched)) != before:
                yield watched.thing, watched.names or frozenset(str(n) for n, _ in now ^ before)

    def _fingerprint(self) -> tuple[list[int], list[Any]]:
        parts = gc.get_referents(*self._small)
        parts += map(self._namespace.get, self._data)
        # From Python 3.13 an instance's `__dict__` has no referents of its own.
        parts += chain.from_iterable(map(dict.values, self._namespaces))
        return [len(parts), *map(len, self._large)], parts

    def _remember(self) -> None:
        things = [watched.thing for watched in self._watched[1:]]
        self._large = [self._namespace, *(thing for thing in things if _is_large(thing))]
        small = [watched for watched in self._watched[1:] if not _is_large(watched.thing)]
        self._small = [watched.thing for watched in small if watched.names]
        self._namespaces = [watched.thing for watched in small if not watched.names]
        # A module of thousands of tests is not to cost more a test than a small one.
        self._data = [
            n for n, value in self._namespace.items() if type(value) is not types.FunctionType
        ]
        self._looks = list(map(_look, self._watched))
        self._last = self._fingerprint()

    def _search(self) -> None:
        self._searches += 1
        self._watched = [_Watched(self._namespace, frozenset())]
        self.caches: list[Any] = []
        self.modules = [v for v in self._namespace.values() if type(v) is types.ModuleType]
        seen = {id(self._namespace)}
        level = list(_named(self._namespace, frozenset()))
        for _ in range(_DEPTH):
            found, level = level, []
            for thing, names in found:
                if (
                    type(thing) not in _PLAIN
                    and id(thing) not in seen
                    and len(self._watched) < _MOST_OBJECTS
                ):
                    seen.add(id(thing))
                    with contextlib.suppress(RuntimeError):  # Another thread is changing it.
                        level += self._visit(thing, names)
        self._remember()

    def _visit(self, thing: Any, names: frozenset[str]) -> list[tuple[Any, frozenset[str]]]:
        """Watches the thing if it can change, and gives what it holds. Runs none of its code."""
        cls = type(thing)
        parts: Iterable[Any] = ()
        if cls is types.FunctionType:
            cells = zip(thing.__closure__ or (), thing.__code__.co_freevars, strict=True)
            held = [(cell, names | {name}) for cell, name in cells if name != "__class__"]
            parts = [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
            return [*held, *((part, names) for part in parts), *_named(vars(thing), names)]
        if issubclass(cls, type):
            if vars(thing).get("__module__") != self._namespace.get("__name__"):
                return []
            return self._namespace_of(gc.get_referents(vars(thing))[0], frozenset())
        if str(cls.__module__).partition(".")[0] in _FOREIGN or (
            not gc.is_tracked(thing) and cls not in _COLLECTIONS
        ):
            return []
        if cls is _CACHE:
            self.caches.append(thing)
            return [(thing.__wrapped__, names)]
        attributes = None
        with contextlib.suppress(AttributeError, TypeError):
            attributes = object.__getattribute__(thing, "__dict__")
        is_wrapper = cls in _IMMUTABLE
        # The attributes of the standard library's own classes are not what the project calls them.
        if type(attributes) is dict and cls.__module__ in _CONTAINER_MODULES:
            return [(part, names) for part in attributes.values()]
        held = (
            self._namespace_of(attributes, names)
            if type(attributes) is dict and not is_wrapper
            else []
        )
        if not is_wrapper and (attributes is None or issubclass(cls, _COLLECTIONS)):
            slots = [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
            self._watched.append(_Watched(thing, names.union(slots)))
        if not _is_large(thing):
            parts = (part for part in gc.get_referents(thing) if part is not attributes)
        return held + [(part, names) for part in islice(parts, _MOST_ITEMS)]

    def _namespace_of(
        self, attributes: dict[str, Any], names: frozenset[str]
    ) -> list[tuple[Any, frozenset[str]]]:
        self._watched.append(_Watched(attributes, frozenset()))
        return list(_named(attributes, names))


def _named(
    namespace: dict[str, Any], names: frozenset[str]
) -> Iterator[tuple[Any, frozenset[str]]]:
    for name, value in list(namespace.items()):
        if type(value) not in _PLAIN and name not in UNNAMED:
            yield value, names | {str(name)}


def _is_large(thing: Any) -> bool:
    return type(thing) in _COLLECTIONS and len(thing) > _MOST_ITEMS


def _look(watched: _Watched) -> Any:
    thing = watched.thing
    if not watched.names:
        return set(zip(list(thing), map(id, list(thing.values())), strict=False))
    return len(thing) if _is_large(thing) else list(map(id, gc.get_referents(thing)))
