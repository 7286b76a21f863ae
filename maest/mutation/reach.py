"""What the unmutated suite reached, block by block. A test is known by its position."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ..ontology.mutation import Baseline

_MOST_AT_ONCE, _MEMORY_FOR_ALL = 8, 2 << 30


class Place(NamedTuple):
    """Of a mutant; see `Subject.place` in the worker."""

    blocks: list[int]
    probe: int | None
    near: list[int]


class Reach:
    def __init__(self, keys: list[str], ids: list[str], survey: Mapping[str, Any]) -> None:
        """`keys` name the tests to a rig, and `ids` to the user."""
        tests = survey["tests"]
        self.keys, self.ids = keys, ids
        self.files = [key.partition("::")[0] for key in keys]
        # Each test's own time; and what its shared fixtures add to that in a new process.
        self.seconds: list[float] = [test["seconds"] for test in tests]
        self.setups: list[float] = [test["setup"] for test in tests]
        self.failures = {at: test["failure"] for at, test in enumerate(tests) if test["failure"]}
        self.leaves_state = {at for at, test in enumerate(tests) if test["leaves_state"]}
        self.takes_port: bool = survey["takes_port"]
        self.setup_seconds: float = survey["setup"]
        self.collection_seconds: float = survey["collection"]
        self.memory: int = survey["memory"]
        self.is_forkable: bool = survey["is_forkable"]
        self.whole_seconds = self.collection_seconds + self.setup_seconds + sum(self.seconds)
        self._idle_seconds: float = survey["idle"]
        self.modules: list[str] = survey["modules"]
        self.sizes = [len(test["hit"]) + len(test["lent"]) for test in tests]
        self._functions: list[tuple[str, str]] = list(map(tuple, survey["functions"]))
        # By block: the tests that hit it; those for which a fixture has; those for which another
        # process may; and the test files that hit it as they are collected, or "" for all.
        self.hitting: dict[int, list[int]] = defaultdict(list)
        self._borrowing: dict[int, list[int]] = defaultdict(list)
        self._elsewhere: dict[int, list[int]] = defaultdict(list)
        self._loading: dict[int, list[str]] = defaultdict(list)
        tables = {"hit": self.hitting, "lent": self._borrowing, "elsewhere": self._elsewhere}
        for at, test in enumerate(tests):
            for kind, table in tables.items():
                for block in test[kind]:
                    table[block].append(at)
        for file, blocks in survey["loaded"].items():
            for block in blocks:
                self._loading[block].append(file)

    @functools.cached_property
    def overlap(self) -> int:
        """How many runs of the suite half a core can serve at once, since they mostly wait."""
        total = self.whole_seconds
        busy = max(total - self._idle_seconds, self.collection_seconds)
        fitting = min(int(total / (2 * busy)), _MEMORY_FOR_ALL // self.memory, _MOST_AT_ONCE)
        return 1 if self.takes_port else max(fitting, 1)

    def cost(self, tests: Collection[int]) -> float:
        """Of a run of these in a new process, in seconds."""
        setup = max((self.setups[test] for test in tests), default=0.0)
        return setup + sum(self.seconds[test] for test in tests)

    def affordable(self, tests: Iterable[int], seconds: float) -> list[int]:
        """Each in turn, if the cost of all stays within these seconds."""
        chosen, setup = [], 0.0
        for test in tests:
            if max(setup, self.setups[test]) + self.seconds[test] < seconds:
                setup, seconds = max(setup, self.setups[test]), seconds - self.seconds[test]
                chosen.append(test)
        return chosen

    def tests_of(self, blocks: Iterable[int], in_own_process: bool = False) -> set[int]:
        tables = [self.hitting, self._borrowing] + [self._elsewhere] * (not in_own_process)
        return {test for block in blocks for table in tables for test in table.get(block, ())}

    def loaded_by(self, blocks: Iterable[int]) -> set[str]:
        return {file for block in blocks for file in self._loading.get(block, ())}

    def baseline(self, digests: Mapping[str, Mapping[str, str]], flaky: list[str]) -> Baseline:
        """In the terms of `maest run`'s history. `digests` are by file and function."""

        def fact(file: str, function: str) -> str:
            return f"code:{file}:{function}\t{digests.get(file, {}).get(function, '?')}"

        bits: dict[tuple[str, str], int] = {}
        masks = [0] * len(self.keys)
        for block, function in enumerate(self._functions):
            for test in self.tests_of([block]) if function[1] else ():
                masks[test] |= 1 << bits.setdefault(function, len(bits))
        return Baseline(
            tests=tuple(self.ids),
            seconds=tuple(self.seconds),
            masks=tuple(f"{mask:x}" for mask in masks),
            facts=tuple(fact(*function) for function in bits),
            shared=tuple(fact(file, "") for file in digests),
            flaky=tuple(flaky),
        )
