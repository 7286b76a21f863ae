"""Orders the builds of a history file, each from the earlier ones only."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.names import NameIndex, subject_of
from ..records.histories import Build
from .agents.blame import broken_shares
from .agents.cases import Forecast, Links, Situation, TestCaseAgents
from .agents.modules import ModuleAgents, Proneness

# Clocks round a short test down to nothing. This share of the mean duration is added to each.
_OVERHEAD = 0.003
# A change to more files than this is near to everything.
_MOST_CHANGED = 200


class Ranking(NamedTuple):
    order: list[str]
    priorities: list[float]


class Builds:
    def __init__(self, rules: Path, seed: int = 0, learns: bool = True) -> None:
        self.tests = TestCaseAgents(rules)
        self.modules = ModuleAgents(rules)
        self._seed = seed
        self._learns = learns
        self._rng = np.random.default_rng(seed)

    def rank_all(self) -> Ranking:
        return self._ranking(self._forecast(self.tests.roster.names, ())[2])

    def take_in(self, build: Build) -> Ranking:
        """Ranks its tests before looking at how they did."""
        situation, proneness, forecast = self._forecast(build.tests, build.changed)
        ranking = self._ranking(forecast)
        failed, seconds = situation.by_test(build.tests, build.failed, build.seconds)
        broken = self.tests.observe(forecast, situation.modules, failed, seconds)
        if proneness:
            self.modules.observe_run(proneness, broken_shares(situation, forecast, failed, broken))
        if self._learns:
            self.tests.learn(self._seed)
            self.modules.learn(self._seed)
        return ranking

    def _forecast(
        self, tests: Sequence[str], changed: Sequence[str]
    ) -> tuple[Situation, Proneness | None, Forecast]:
        # The order of the rows says nothing, so it must change nothing.
        situation = Situation(sorted(set(tests)))
        if not 0 < len(changed) <= _MOST_CHANGED:
            return situation, None, self.tests.predict(situation, np.ones(1))
        situation.modules = [*changed, *sorted(set(self.modules.roster.names).difference(changed))]
        situation.is_edited = np.arange(len(situation.modules)) < len(changed)
        situation.links = self._links(situation.tests, changed)
        proneness = self.modules.predict(situation.modules, {"edited": situation.is_edited * 1.0})
        return situation, proneness, self.tests.predict(situation, proneness.values)

    def _links(self, tests: Sequence[str], changed: Sequence[str]) -> Links:
        """Without coverage, a test is tied to a file by its name, or by having failed with it."""
        index = NameIndex(enumerate(tests))
        places = {test: place for place, test in enumerate(tests)}
        rows = []
        for module, path in enumerate(changed):
            finders = {places[test]: 0.0 for test in self.tests.finds_in(path) if test in places}
            nearness = finders | index.nearness(subject_of(path))
            rows += [(test, module, value) for test, value in nearness.items()]
        test, module_of, near = np.reshape(rows, (-1, 3)).T
        return Links(test.astype(np.intp), module_of.astype(np.intp), {"nearness": near})

    def _ranking(self, forecast: Forecast) -> Ranking:
        """By priority per second, which is the best order where tests share no coverage."""
        seconds, timed = forecast.seconds, forecast.seconds[~np.isnan(forecast.seconds)]
        cost = np.ones(len(seconds))
        if timed.any():
            cost = np.where(np.isnan(seconds), np.median(timed), seconds) + _OVERHEAD * timed.mean()
        order = np.lexsort((self._rng.random(len(cost)), -forecast.priorities / cost))
        names = self.tests.roster.names
        return Ranking(
            [names[agent] for agent in forecast.agents[order].tolist()],
            forecast.priorities[order].tolist(),
        )
