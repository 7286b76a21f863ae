"""The mutation tester: finds cases whose written test would fail on a mutant."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...core.cases import Steps
from ...core.goals import Rank
from ...core.shrinking import shrink
from ..mutants.variants import Variant
from ..program.units import Unit
from .campaign import Campaign
from .contrast import Contrast
from .mutation import Mutator
from .testers import by_search
from .trials import Trial

_SHRINK_TRIES = 80
# After so many cases, a mutant is likely to be equivalent, and gets fewer and fewer; and an odd
# input will do, where only survivors are wanted.
_EAGER_TRIES = 150
# Of a unit's turn, when the mutants are not known to matter.
_MOST_CASES = 1500
# One slow case may meet dozens of mutants, and be shrunk for each, long after the turn is over.
_SECONDS_OF_GRACE = 0.5


@dataclass(eq=False)
class _Prey:
    variant: Variant
    tries: int = 0
    infections: int = 0
    # Cases that run it; and those in which it changes something that no test could assert yet.
    reaching: deque[Trial] = field(default_factory=lambda: deque(maxlen=12))
    infected: deque[Trial] = field(default_factory=lambda: deque(maxlen=12))


class Hunt:
    """One for each child. `quarry` is as in the ontology."""

    def __init__(
        self,
        campaign: Campaign,
        modules: set[str],
        quarry: dict[str, Any],
        time_left: Callable[[], float],
    ) -> None:
        self._is_late: Callable[[], bool] = lambda: time_left() < -_SECONDS_OF_GRACE
        self._campaign, self._trials, self._values = campaign, campaign.trials, campaign.values
        self._mutator = Mutator(campaign.values, campaign.trials)
        self._contrast = Contrast(campaign.trials, quarry["fills"])
        self._fills = quarry["fills"]
        self._alive: dict[_Prey, None] = {}
        self._by_goal: dict[int, list[_Prey]] = defaultdict(list)
        killed, survivors, covered = (
            set(quarry[key]) for key in ("killed", "survivors", "covered")
        )
        for variant in (
            v for module in sorted(modules) for v in campaign.knowledge.variants.of(module)
        ):
            is_open = not self._fills and variant.unit and covered.isdisjoint(variant.goals)
            if variant.id not in killed and (is_open or variant.id in survivors):
                self._alive[prey := _Prey(variant)] = None
                for goal in variant.goals:
                    self._by_goal[goal].append(prey)
        self._replayed, self._revisited = 0, set(quarry["revisited"])

    def cases(self, unit: Unit) -> Iterator[Steps]:
        campaign, values = self._campaign, self._values
        # What the suite has already comes first, so that a new case is kept only for what is left.
        while self._replayed < len(campaign.corpus) and self._alive:
            known, self._replayed = campaign.corpus[self._replayed], self._replayed + 1
            self._attack(known, known.goals, is_known=True)
            yield ()
        knowledge, entries = campaign.knowledge, campaign.catalog.entries
        below = {u for u in knowledge.reach(unit) if u is unit or not entries.get(u)}
        others = iter(by_search(campaign, unit))
        for _ in range(1 << 60 if self._fills else _MOST_CASES):
            own = [p for p in self._alive if p.variant.unit in below or self._is_stray(p, unit)]
            if not own:
                return
            for _ in range(20):
                latest = campaign.latest
                if not (steps := self._near(values.pick(own)) or next(others, None)):
                    return
                yield steps
                if (trial := campaign.latest) is not latest and not trial.stopped:
                    self._attack(trial, frozenset(self._trials.probes.hits), is_known=False)
            if not self._fills and min(prey.tries for prey in own) > _EAGER_TRIES:
                return

    def _is_stray(self, prey: _Prey, unit: Unit) -> bool:
        """Only some other unit leads to it, and this one has been seen to."""
        home = prey.variant.unit
        if home and self._campaign.catalog.entries.get(home):
            return False
        # What nothing but an import leads to has been tried on all the known cases.
        return bool(home) and any(trial.entry == unit.name for trial in prey.reaching)

    def _near(self, prey: _Prey) -> Steps | None:
        roll = self._values.random()
        parents = prey.infected if prey.infected and roll < 0.5 else prey.reaching
        return (
            self._mutator.mutated(self._values.pick(list(parents)))
            if parents and roll < 0.7
            else None
        )

    def _attack(self, trial: Trial, hits: frozenset[int], is_known: bool) -> None:
        met = {prey: None for goal in hits & self._by_goal.keys() for prey in self._by_goal[goal]}
        random, before = self._values.random, None
        for prey in met if trial.rank < Rank.UNFIT else ():
            if self._is_late():
                return
            if prey not in self._alive or random() * prey.tries > _EAGER_TRIES:
                continue
            prey.tries += 1
            if trial.rank.is_sound and (is_known or random() < 0.2):
                prey.reaching.append(trial)
            if is_known and trial.entry in self._revisited:
                continue
            if not trial.rank.is_sound and not (self._fills and prey.tries > _EAGER_TRIES):
                continue
            before = before or self._contrast.state(trial.steps, None)
            if self._contrast.state(trial.steps, prey.variant) != before:
                self._close_in(prey, trial, is_known)

    def _close_in(self, prey: _Prey, trial: Trial, is_known: bool) -> None:
        variant, trials, contrast = prey.variant, self._trials, self._contrast
        hangs, steps = bool(trials.stop), trial.steps
        if not hangs and contrast.kills(steps, variant) is None:
            prey.infected.append(trial)
            prey.infections += 1
            is_due = prey.infections & (prey.infections - 1) == 0
            longer = contrast.readings(steps, variant) if is_due else ()
            if not (
                steps := next((s for s in longer if contrast.kills(s, variant) is not None), ())
            ):
                return
            is_known = False
        best = trials.careful(steps)
        worst = Rank.ILL_TYPED if self._fills and prey.tries > _EAGER_TRIES else Rank.REFUSED
        asserts = () if hangs else contrast.kills(best.steps, variant)
        if best.stopped or not best.entry or best.rank > worst or asserts is None:
            return

        def holds(smaller: Steps) -> bool:
            nonlocal best
            if self._is_late():
                return False
            found = trials.careful(smaller)
            is_fit = found.steps == smaller and found.entry and found.rank <= best.rank
            if is_fit and not found.stopped and contrast.kills(smaller, variant) == asserts:
                best = found
            return best is found

        if not hangs and (self._fills or not is_known):
            shrink(best.steps, holds, _SHRINK_TRIES, minimal=False)
        del self._alive[prey]
        self._campaign.keep(best, kills=[variant.id], asserts=asserts)
