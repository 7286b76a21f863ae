"""Passes dependencies on from a test that leaves something behind to the tests that use it."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .outline import Outline
from .sources import Sources
from .state import State

# State is inspected after each test while that takes no more than this, and this share of the
# time. Beyond it, a change is put down to all the tests since the last inspection.
_FREE_SECONDS, _SHARE_OF_TIME = 0.04, 0.08
# A private attribute is written `__name` and stored as `_Class__name`.
_MANGLING = r"^_[^_]\w*?(?=__\w)"


class Footprint(NamedTuple):
    # What the test itself ran and read, in order; and all that it depends on.
    seen: list[str]
    keys: set[str]
    # Code without probes, such as a doctest, may have used any state.
    is_probed: bool


class Inheritance:
    """A module is known by the prefix of its keys."""

    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self._outlines = outlines
        self._sources = Sources(outlines)
        self._states: dict[str, State] = {}
        self._prefix_of_module: dict[int, str] = {}
        self._caches: dict[int, Any] = {}
        self._cache_uses: dict[int, int] = {}
        # By the name of some state: what the tests that changed it depended on, and who reads it.
        self._carried: dict[str, set[str]] = defaultdict(set)
        self._readers: dict[str, set[str]] = {}
        self._waiting: list[Footprint] = []
        self._touched: set[str] = set()
        self._allowance = _FREE_SECONDS

    def watch(self, prefix: str, module: Any) -> None:
        self._states[prefix] = state = State(vars(module))
        self._prefix_of_module[id(module)] = prefix
        self._caches.update({id(cache): cache for cache in state.caches})
        self._readers.clear()

    def start_afresh(self) -> None:
        self.changes(self._states)
        self._used_caches()

    def add(self, test: Footprint, modules: set[str], seconds: float) -> None:
        """For a test that has just run. Its keys are complete after the next `settle`."""
        for cache in self._used_caches():
            carried = self._carried[f"cache {id(cache)}"]
            test.keys.update(carried)
            carried |= self._sources.of(getattr(cache, "__name__", ""), test.seen)
        self._waiting.append(test)
        self._touched |= modules
        self._allowance += _SHARE_OF_TIME * seconds
        if self._allowance > 0:
            self.settle()

    def settle(self) -> None:
        start = time.perf_counter()
        changed = {re.sub(_MANGLING, "", name) for name in self.changes(self._touched)}
        # Tests that ran the same code have the same to pass on.
        alike = {frozenset(test.seen): test for test in self._waiting} if changed else {}
        for name in changed:
            for test in alike.values():
                self._carried[name] |= self._sources.of(name, test.seen)
                if not test.is_probed:
                    self._carried[name] |= test.keys
        for test in self._waiting:
            for name, carried in self._carried.items():
                if not test.is_probed or not self._readers_of(name).isdisjoint(test.seen):
                    test.keys.update(carried)
        self._waiting, self._touched = [], set()
        self._allowance -= time.perf_counter() - start

    def changes(self, prefixes: Iterable[str]) -> set[str]:
        """In these modules, and in those that they can reach as `module.name`."""
        states = {prefix: self._states[prefix] for prefix in prefixes if prefix in self._states}
        for module in [module for state in states.values() for module in state.modules]:
            if prefix := self._prefix_of_module.get(id(module)):
                states[prefix] = self._states[prefix]
        return set().union(*(state.changes() for state in states.values()))

    def _used_caches(self) -> list[Any]:
        """A hit in a `functools.cache` runs no code at all, but it is counted."""
        used = []
        for key, cache in self._caches.items():
            uses = sum(cache.cache_info()[:2])
            if self._cache_uses.get(key, 0) != uses:
                self._cache_uses[key] = uses
                used.append(cache)
        return used

    def _readers_of(self, name: str) -> set[str]:
        if name not in self._readers:
            word = name.encode(errors="replace")
            self._readers[name] = {
                prefix + function
                for prefix, outline in self._outlines.items()
                for function, words in outline.words.items()
                if (word in words or name in function)
                and name in self._sources.words(prefix + function)
            }
        return self._readers[name]
