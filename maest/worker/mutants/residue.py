"""What some tests leave behind, through which a mutant could affect a test that never runs it."""

from __future__ import annotations

import contextlib
import contextvars
import gc
import os
import re
import sys
import types
from collections.abc import Iterable
from typing import Any

from ..tracing.state import UNNAMED, State

_ATOMS = {str, bytes, int, float, bool, complex, type(None)}
_OPAQUE = (types.ModuleType, types.CodeType, types.FrameType, types.TracebackType)
_MACHINERY = {"_pytest", "pluggy", "logging", "_thread", "_io"}
_MOST_OBJECTS, _DEPTH = 50_000, 12
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


def own_modules(root: str) -> dict[str, types.ModuleType]:
    """By file, from the root."""
    # Others only claim to be modules, as cffi's libraries and lazy proxies do.
    modules = (m for m in list(sys.modules.values()) if issubclass(type(m), types.ModuleType))
    files = ((object.__getattribute__(m, "__dict__").get("__file__"), m) for m in modules)
    return {f[len(root) + 1 :]: m for f, m in files if str(f).startswith(f"{root}/")}


class Residue:
    """Made before the fork, so that an object that was there then is known by its address."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._known = own_modules(root)
        self._states = [State(vars(module)) for module in self._known.values()]
        self._caches = list({id(c): c for state in self._states for c in state.caches}.values())
        self._misses = self._counted()
        self._modules, self._world = len(sys.modules), _world()

    def _counted(self) -> list[Any]:
        return [cache.cache_info()[1:] for cache in self._caches]

    def has_changed(self) -> bool:
        """Since the last call."""
        before = self._misses, self._modules, self._world
        now = self._misses, self._modules, self._world = self._counted(), len(sys.modules), _world()
        return any([before != now, *(state.changes() for state in self._states)])

    def digest(self) -> int:
        """The same in any fork that has come to the same state."""
        counts = zip(self._caches, self._counted(), self._misses, strict=True)
        changed = [cache for cache, now, before in counts if now != before]
        changed += [thing for state in self._states for thing in state.altered()]
        fresh = own_modules(self._root).items() if len(sys.modules) != self._modules else ()
        loaded = [vars(module) for file, module in fresh if file not in self._known]
        variables = {var.name: value for var, value in contextvars.copy_context().items()}
        return digest_of([*changed, *loaded, variables, _world()])


def _world() -> list[Any]:
    variables = dict(vars(os.environ)["_data"])
    variables.pop(b"PYTEST_CURRENT_TEST", None)
    with contextlib.suppress(OSError):
        variables[b""] = os.getcwd()
    return [variables, list(sys.path), sys.getrecursionlimit()]


def digest_of(things: Iterable[Any]) -> int:
    """Runs none of the project's code. All that was there before the fork must be frozen."""
    things = list(things)
    young, known = {*map(id, gc.get_objects()), *map(id, things)}, dict[int, int]()

    def shape(thing: Any, depth: int) -> int:
        cls, key = type(thing), id(thing)
        if cls in _ATOMS:
            return hash(thing if cls is str else repr(thing))
        if key not in young and (gc.is_tracked(thing) or cls is type):
            return key
        if key not in known:
            known[key] = hash(cls.__qualname__)
            is_foreign = str(cls.__module__).partition(".")[0] in _MACHINERY or cls in _OPAQUE
            if not is_foreign and depth < _DEPTH and len(known) < _MOST_OBJECTS:
                known[key] += contents(thing, cls, depth + 1)
        return known[key]

    def contents(thing: Any, cls: type, depth: int) -> int:
        if cls is dict:
            items = [(k, v) for k, v in thing.items() if type(k) is not str or k not in UNNAMED]
            return sum(hash((shape(k, depth), shape(v, depth))) for k, v in items)
        if cls is types.FunctionType:
            parts = [thing.__qualname__, thing.__closure__, thing.__defaults__, vars(thing)]
        elif not (parts := gc.get_referents(thing)) and not gc.is_tracked(thing):
            with contextlib.suppress(Exception):
                parts = [_ADDRESS.sub("", repr(thing))]
        shapes = [shape(part, depth) for part in parts]
        return hash(tuple(sorted(shapes) if cls in (set, frozenset) else shapes))

    # What is too large to compare is like no other.
    return sum(shape(thing, 0) for thing in things) + os.getpid() * (len(known) >= _MOST_OBJECTS)
