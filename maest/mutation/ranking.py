"""Puts first the tests that are likeliest to kill a mutant in the least time."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from ..core.mutants import Mutant
from ..core.names import NameIndex, subject_of
from .reach import Place, Reach

# What a test costs beyond its own time; most of that is the risk of a second fork.
_OVERHEAD_SECONDS = 0.003
# After so many, tests come file by file, so that a file's fixtures are set up once.
_LEADERS = 8


class Ranking:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._nearness = functools.lru_cache(64)(NameIndex(enumerate(reach.ids)).nearness)
        # By a mutant's line, or its function: how often each test has killed there, or not.
        self._kills: dict[object, Counter[int]] = defaultdict(Counter)
        self._misses: dict[object, Counter[int]] = defaultdict(Counter)
        self._proven: set[int] = set()

    def note(self, mutant: Mutant, killer: int, spared: Iterable[int]) -> None:
        self._proven.add(killer)
        for key in _keys(mutant):
            self._kills[key][killer] += 1
            self._misses[key].update(spared)

    def order(self, mutant: Mutant, place: Place, tests: Collection[int]) -> list[int]:
        reach, named = self._reach, self._nearness(subject_of(mutant.file, mutant.scope))
        near = reach.tests_of(place.near) or reach.tests_of(place.blocks)
        on_line, in_scope = (self._kills[key] for key in _keys(mutant))
        misses = self._misses[_keys(mutant)[1]]

        def cost_of_a_kill(test: int) -> float:
            chance = 0.3 + named.get(test, 0) + (test in self._proven) + 3 / (3 + reach.sizes[test])
            chance += 8 * on_line.get(test, 0) + 3 * in_scope.get(test, 0) ** 0.5
            chance *= (1 if test in near else 0.1) / (1 + misses.get(test, 0))
            return float((reach.seconds[test] + _OVERHEAD_SECONDS) / chance)

        ranked = sorted(tests, key=cost_of_a_kill)
        files = {file: at for at, file in enumerate(dict.fromkeys(reach.files[t] for t in ranked))}
        rest = ranked[_LEADERS:]
        if reach.setup_seconds > _OVERHEAD_SECONDS * len(set(reach.files)):
            rest.sort(key=lambda test: files[reach.files[test]])
        return ranked[:_LEADERS] + rest


def _keys(mutant: Mutant) -> tuple[object, object]:
    return (mutant.file, mutant.span[0]), (mutant.file, mutant.scope)
