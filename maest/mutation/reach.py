"""What the unmutated suite reached, block by block. A test is known by its position."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..ontology.mutation import Baseline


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
        self.seconds: list[float] = [test["seconds"] for test in tests]
        self.failures = {at: test["failure"] for at, test in enumerate(tests) if test["failure"]}
        self.leaves_state = {at for at, test in enumerate(tests) if test["leaves_state"]}
        self.takes_port: bool = survey["takes_port"]
        self.setup_seconds: float = survey["setup"]
        self.collection_seconds: float = survey["collection"]
        self.memory: int = survey["memory"]
        self.is_forkable: bool = survey["is_forkable"]
        self.modules: list[str] = survey["modules"]
        self.sizes = [len(test["hit"]) + len(test["lent"]) for test in tests]
        self._functions: list[tuple[str, str]] = list(map(tuple, survey["functions"]))
        # By block: the tests that hit it; those for which a fixture or another process may; and
        # the test files that hit it as they are collected, where "" stands for all.
        self.hitting: dict[int, list[int]] = defaultdict(list)
        self._borrowing: dict[int, list[int]] = defaultdict(list)
        self._loading: dict[int, list[str]] = defaultdict(list)
        for at, test in enumerate(tests):
            for table, blocks in ((self.hitting, test["hit"]), (self._borrowing, test["lent"])):
                for block in blocks:
                    table[block].append(at)
        for file, blocks in survey["loaded"].items():
            for block in blocks:
                self._loading[block].append(file)

    def tests_of(self, blocks: Iterable[int]) -> set[int]:
        tables = self.hitting, self._borrowing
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
