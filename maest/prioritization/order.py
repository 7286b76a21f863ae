"""Chooses the tests that run, and puts the likeliest failures per second first.

The rest keep pytest's order, since every departure from it may need a recheck.
"""

from __future__ import annotations

import functools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import UsageError
from ..core.outcomes import FAILURES
from ..core.text import printable
from ..ontology.suite import Instability, Order, Suite
from ..store.history import History, Standing
from .impact import Impact, Impacts, describe, key_of

# The chance that a test fails, roughly, by why it runs.
_FAILED, _NEW, _AFFECTED, _SHARED, _UNAFFECTED = 0.7, 0.3, 0.2, 0.01, 0.0005
_MOST_URGENT = 60
# pytest's own cost for a test.
_OVERHEAD_SECONDS = 0.002


class _Assessment(NamedTuple):
    chance: float
    reason: str
    is_needed: bool = True


def order_tests(
    suite: Suite,
    history: History,
    impacts: Impacts,
    changed: bool,
    budget: float | None,
    lanes: int,
) -> Order:
    standings = [history.standings.get(test) for test in suite.tests]
    found = [impacts.of(test) for test in suite.tests]
    assessments = list(map(_assess, suite.tests, standings, found))
    reasons = [assessment.reason for assessment in assessments]
    unstable: dict[int, Instability] = {
        i: s.instability for i, s in enumerate(standings) if s and s.instability
    }

    chosen = [i for i, assessment in enumerate(assessments) if assessment.is_needed or not changed]
    if chosen and (
        dependent := {i for i in unstable if unstable[i] == "order-dependent"} - set(chosen)
    ):
        chosen = sorted({*chosen, *dependent})
        for index in dependent:
            reasons[index] = "order-dependent, so any other test may affect it"

    known = [standing.seconds for standing in standings if standing]
    usual = statistics.median(known) if known else 0.0
    costs = [(s.seconds if s else usual) + _OVERHEAD_SECONDS for s in standings]
    groups = _groups(suite, chosen, [i for i in unstable if unstable[i] == "order-dependent"])
    cost = {group: sum(costs[i] for i in group) for group in groups}
    worth = _worth(suite, groups, assessments, cost)

    if budget is not None and known:
        groups = _within(groups, worth, cost, budget, lanes)
        for index in set(chosen).difference(*groups):
            reasons[index] = "did not fit the budget"
    urgent = []
    if known and not suite.serial_because:
        likely = [g for g in groups if budget or max(assessments[i].chance for i in g) > _SHARED]
        urgent = sorted(likely, key=worth.__getitem__, reverse=True)[:_MOST_URGENT]
        # Started last, a long test would leave the other lanes idle at the end.
        long = sum(cost.values()) / lanes / 10 if lanes > 1 else float("inf")
        urgent += sorted(
            (g for g in set(groups) - set(urgent) if cost[g] > max(long, 0.1)),
            key=cost.__getitem__,
            reverse=True,
        )
    earlier_code = {
        fact for impact in found if impact and not impact.holding for fact in impact.own
    }
    return Order(
        groups=tuple(dict.fromkeys([*urgent, *groups])),
        urgent=len(urgent),
        seconds=tuple(standing.seconds if standing else -1.0 for standing in standings),
        reasons=tuple(reasons),
        known_failures={
            i: s.message for i, s in enumerate(standings) if s and s.outcome in FAILURES
        },
        unstable=unstable,
        earlier_code=tuple(fact for fact in earlier_code if fact.startswith("code:")),
    )


def _assess(test: str, standing: Standing | None, impact: Impact | None) -> _Assessment:
    if standing is None:
        return _Assessment(_NEW, "new")
    if standing.outcome in FAILURES:
        return _Assessment(_FAILED, "failed last time")
    habit = standing.failure_rate / 4
    note = "; it has failed lately" if habit > _SHARED else ""
    if impact is None:
        return _Assessment(_SHARED + habit, f"nothing is known of what it depends on{note}")
    if impact.holding:
        return _Assessment(
            _UNAFFECTED + habit, f"nothing that it depends on has changed{note}", False
        )
    if not impact.own:
        return _Assessment(_SHARED + habit, _because(impact.shared) + note)
    # A test that is named for what changed, and does little else, is a test of it.
    is_named = any(word in test.lower() for word in _words(impact.own))
    chance = _AFFECTED * (3 if is_named else 1) * (0.3 + 0.7 / max(impact.breadth, 1) ** 0.5)
    return _Assessment(chance + habit, _because(impact.own) + note)


@functools.lru_cache(maxsize=256)
def _because(facts: tuple[str, ...]) -> str:
    return printable(f"changed: {describe(facts)}")


@functools.lru_cache(maxsize=256)
def _words(facts: tuple[str, ...]) -> list[str]:
    names = (re.split("[:./]", key_of(fact))[-1].strip("_").lower() for fact in facts)
    return [name for name in names if len(name) > 2]


def _groups(suite: Suite, chosen: list[int], dependent: list[int]) -> list[tuple[int, ...]]:
    """The file of an order-dependent test runs whole, which is usually all that it needs."""
    files = {suite.tests[index].partition("::")[0] for index in dependent}
    members: dict[int | str, list[int]] = defaultdict(list)
    for index in chosen:
        file = suite.tests[index].partition("::")[0] if files else ""
        members[
            file if file in files else index if suite.serial_because else suite.groups[index]
        ].append(index)
    return list(map(tuple, members.values()))


def _worth(
    suite: Suite,
    groups: list[tuple[int, ...]],
    assessments: list[_Assessment],
    cost: dict[tuple[int, ...], float],
) -> dict[tuple[int, ...], float]:
    """Cases of one parametrized test tend to fail together, so each is worth less than the last."""
    cases: Counter[str] = Counter()
    worth = {}
    for group in groups:
        chance = 0.0
        for index in group:
            cases[family := suite.tests[index].partition("[")[0]] += 1
            chance += assessments[index].chance / cases[family] ** 0.5
        worth[group] = min(chance, 1.0) / cost[group]
    return worth


def _within(
    groups: list[tuple[int, ...]],
    worth: dict[tuple[int, ...], float],
    cost: dict[tuple[int, ...], float],
    budget: float,
    lanes: int,
) -> list[tuple[int, ...]]:
    left, fitting = budget * lanes, set()
    for group in sorted(groups, key=worth.__getitem__, reverse=True):
        if cost[group] <= min(left, budget):
            left -= cost[group]
            fitting.add(group)
    return [group for group in groups if group in fitting]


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
