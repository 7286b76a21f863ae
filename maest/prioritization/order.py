"""Orders a run for the most priority and coverage per second.

Tests that have no reason to fail keep pytest's order, since a departure from it may need a recheck.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..core.errors import UsageError
from ..ontology.learning import Priorities, Risks
from ..ontology.program import Job
from ..ontology.suite import Clues, Order, Suite
from ..store.history import History
from .coverage import Problem, search
from .project.situation import Survey, Trace
from .selection import Selection

Group = tuple[int, ...]

_MOST_URGENT = 60
# pytest's own cost for a test, beyond the time that it reports.
_OVERHEAD_SECONDS = 0.0003
# What covering all the code is worth, beside the sum of the tests' own priorities.
_COVERAGE_WORTH = 0.2
# The search gets about this share of the time that the tests are expected to take.
_SEARCH_SHARE, _LEAST_EFFORT, _MOST_EFFORT = 0.002, 0.003, 0.2


def survey_run(
    suite: Suite, selection: Selection, history: History, job: Job, clues: Clues
) -> Survey:
    """A test with no pass of its own is known by the coverage that another runner recorded."""
    tests = [suite.tests[index] for index in selection.chosen]
    impacts = [selection.impacts[index] for index in selection.chosen]
    traces, tables = {}, dict(history.facts)
    for place, (index, impact) in enumerate(zip(selection.chosen, impacts, strict=True)):
        if impact and (job.budget or selection.assessments[index].may_fail):
            traces[place] = Trace(impact.nearest.facts, int(impact.nearest.mask, 16))
        elif not impact and (lines := history.recorded_lines.get(tests[place])):
            tables[tests[place]] = [f"code:{file}:{line}\t" for file, line in lines]
            traces[place] = Trace(tests[place], (1 << len(lines)) - 1)
    test_files = {test.partition("::")[0] for test in suite.tests}
    return Survey(tests, test_files, impacts, traces, tables, clues)


class Ordering:
    def __init__(
        self, suite: Suite, selection: Selection, survey: Survey, risks: Risks, found: Priorities
    ) -> None:
        self._suite = suite
        self._selection = selection
        self._coverage = survey.coverage
        self._risks = np.array(risks.values)
        self._priorities = np.zeros(len(suite.tests))
        self._priorities[selection.chosen] = found.values
        seconds = np.array(found.seconds)
        self._is_timed = any(selection.standings)
        usual = np.median(seconds[seconds >= 0]) if (seconds >= 0).any() else 0
        costs = np.where(seconds < 0, usual, seconds) + _OVERHEAD_SECONDS
        by_test = dict(zip(selection.chosen, costs.tolist(), strict=True))
        self._cost = {group: sum(map(by_test.__getitem__, group)) for group in self._groups()}

    def order(self, job: Job) -> Order:
        order, groups, moved = self._selection.unordered(), list(self._cost), []
        reasons, assessments = list(order.reasons), self._selection.assessments
        if self._is_timed:
            likely = [g for g in groups if job.budget or any(assessments[i].may_fail for i in g)]
            moved = self._searched(likely, job.seed)
        if self._is_timed and job.budget:
            moved = self._within(moved, job.budget, job.jobs)
            for index in set(self._selection.chosen).difference(*moved):
                reasons[index] = "did not fit the budget"
            groups = sorted(moved)
        if self._suite.serial_because:
            moved = []
        elif self._selection.dependent:  # Where some tests share state, more do.
            moved = moved[:_MOST_URGENT]
        groups = list(dict.fromkeys([*moved, *groups]))
        if self._is_timed and job.jobs > 1 and not self._suite.serial_because:
            groups = self._with_long_in_time(groups, job.jobs)
        return order.model_copy(
            update={
                "groups": tuple(groups),
                "urgent": min(len(moved), _MOST_URGENT),
                "reasons": tuple(reasons),
                "priorities": tuple(self._priorities.round(7).tolist()),
            }
        )

    def _groups(self) -> list[Group]:
        """The file of an order-dependent test runs whole, which is usually all that it needs."""
        suite = self._suite
        files = {suite.tests[index].partition("::")[0] for index in self._selection.dependent}
        members: dict[int | str, list[int]] = defaultdict(list)
        for index in self._selection.chosen:
            file = suite.tests[index].partition("::")[0] if files else ""
            members[
                file if file in files else index if suite.serial_because else suite.groups[index]
            ].append(index)
        return list(map(tuple, members.values()))

    def _searched(self, groups: list[Group], seed: int) -> list[Group]:
        if len(groups) < 2:
            return groups
        tests = np.fromiter(itertools.chain(*groups), np.intp)
        starts = np.cumsum([0, *map(len, groups[:-1])])
        rows = np.searchsorted(self._selection.chosen, tests)
        own = np.add.reduceat(self._priorities[tests], starts)
        weights = self._coverage.column_weights(self._risks)
        seconds = np.array([self._cost[group] for group in groups])
        problem = Problem(
            np.bitwise_or.reduceat(self._coverage.bits[rows], starts),
            len(weights),
            weights=weights / (weights.sum() or 1) * own.sum() * _COVERAGE_WORTH,
            seconds=seconds,
            own=own,
        )
        effort = min(max(seconds.sum() * _SEARCH_SHARE, _LEAST_EFFORT), _MOST_EFFORT)
        return [groups[index] for index in search(problem, seed=abs(seed), effort=effort).order]

    def _within(self, groups: list[Group], budget: float, lanes: int) -> list[Group]:
        left, fitting = budget * lanes, []
        for group in groups:
            if self._cost[group] <= min(left, budget):
                left -= self._cost[group]
                fitting.append(group)
        return fitting

    def _with_long_in_time(self, groups: list[Group], lanes: int) -> list[Group]:
        """Started last, a long test would leave the other lanes idle at the end."""
        cost = self._cost
        least = max(sum(map(cost.__getitem__, groups)) / lanes / 10, 0.1)
        long = sorted((g for g in groups if cost[g] > least), key=cost.__getitem__, reverse=True)
        if not long:
            return groups
        place, left = len(groups), cost[long[0]] * (lanes - 1)
        while place > 1 and left > 0:
            place -= 1
            left -= cost[groups[place]] * (cost[groups[place]] <= least)
        return list(dict.fromkeys([*groups[:place], *long, *groups[place:]]))


def replayed_order(suite: Suite, lanes: Sequence[Sequence[str]]) -> Order:
    """A group for each lane of the earlier run, of the tests that still exist."""
    positions = {test: index for index, test in enumerate(suite.tests)}
    groups = [tuple(positions.pop(test) for test in lane if test in positions) for lane in lanes]
    reasons = [
        "not in the run that is replayed" if test in positions else "replayed"
        for test in suite.tests
    ]
    if not any(groups):
        raise UsageError("none of the tests of that run exists any more")
    return Order(
        groups=tuple(filter(None, groups)), seconds=(-1.0,) * len(reasons), reasons=tuple(reasons)
    )
