"""Which mutants wait, and what became of the others. No I/O."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from random import Random

from ..core.mutants import Mutant
from ..ontology.mutation import DETECTED, Fate, Fates, Lesson

_LARGEST_BATCH, _MOST_SLOW_AT_ONCE = 40, 16


class Docket:
    def __init__(self, mutants: Sequence[Mutant], earlier: Iterable[Fates]) -> None:
        self.mutants = {mutant.id: mutant for mutant in mutants}
        self.fates: dict[str, Fate] = {}
        self.flaky: set[str] = set()
        self.studies: list[Fate] = []
        self._waiting: deque[Mutant] = deque()
        self._slow: list[Fate] = []
        for found in earlier:
            self.settle((), (), found)
        self._slow = []
        self._waiting = deque(mutant for mutant in mutants if mutant.id not in self.fates)

    def take(self, lanes: int) -> tuple[tuple[Mutant, ...], tuple[Fate, ...]]:
        """Neighbours, since the test that kills one often kills the next. Slow ones are last."""
        size = min(-(-len(self._waiting) // (2 * lanes)), _LARGEST_BATCH)
        if batch := tuple(self._waiting.popleft() for _ in range(size)):
            return batch, ()
        size = min(max(-(-len(self._slow) // lanes), 4), _MOST_SLOW_AT_ONCE)
        slow, self._slow = tuple(self._slow[:size]), self._slow[size:]
        return tuple(self.mutants[fate.mutant] for fate in slow), slow

    def settle(self, batch: Sequence[Mutant], slow: Sequence[Fate], found: Fates) -> None:
        """A kill by a test that has since proved flaky is taken back."""
        fates = {fate.mutant: fate for fate in found.fates if fate.mutant in self.mutants}
        self.fates |= {name: fate for name, fate in fates.items() if not fate.is_slow}
        self._slow += [fate for fate in fates.values() if fate.is_slow]
        self._slow += [fate for fate in slow if fate.mutant not in fates]
        self._waiting.extendleft(m for m in reversed(batch) if m.id not in fates and not slow)
        is_news = not self.flaky.issuperset(found.flaky)
        self.flaky.update(found.flaky)
        for fate in list(self.fates.values()) if is_news else found.fates:
            if fate.mutant in self.fates and not self.flaky.isdisjoint(fate.killers):
                del self.fates[fate.mutant]
                self._waiting.append(self.mutants[fate.mutant])

    @property
    def detected(self) -> int:
        return sum(fate.status in DETECTED for fate in self.fates.values())

    def worth_studying(self, most: int, seed: int) -> tuple[Mutant, ...]:
        """One of each function before a second of any."""
        by_scope: dict[tuple[str, str], list[Mutant]] = {}
        killed = [f for f in self.fates.values() if f.status == "Killed" and not f.is_static]
        for fate in Random(seed).sample(sorted(killed), len(killed)):
            mutant = self.mutants[fate.mutant]
            by_scope.setdefault((mutant.file, mutant.scope), []).append(mutant)
        rounds = itertools.chain(*itertools.zip_longest(*by_scope.values()))
        return tuple(itertools.islice(filter(None, rounds), most))

    def lessons(self) -> tuple[Lesson, ...]:
        studied = {fate.mutant: fate for fate in self.studies if fate.killers}
        return tuple(
            Lesson(mutant.file, mutant.scope, fate.killers, fate.spared, name in studied)
            for name, fate in (self.fates | studied).items()
            if fate.killers and (mutant := self.mutants[name]).scope
        )
