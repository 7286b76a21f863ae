"""Which tests a run needs, and why."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..core.outcomes import FAILURES
from ..core.text import printable
from ..ontology.suite import Instability, Order, Suite
from ..store.history import Standing
from .impact import Impact, Impacts, describe

# A failure rate above this is a failure in the last five runs or so.
_LATELY = 0.04


class Assessment(NamedTuple):
    reason: str
    is_needed: bool = True
    may_fail: bool = True


class Selection:
    def __init__(self, suite: Suite, impacts: Impacts, changed: bool) -> None:
        self.standings = [impacts.history.standings.get(test) for test in suite.tests]
        self.impacts = list(map(impacts.of, suite.tests))
        self.assessments = list(map(_assess, self.standings, self.impacts))
        self.unstable: dict[int, Instability] = {
            i: s.instability for i, s in enumerate(self.standings) if s and s.instability
        }
        self.dependent = {i for i, kind in self.unstable.items() if kind == "order-dependent"}
        chosen = {i for i, found in enumerate(self.assessments) if found.is_needed or not changed}
        for index in self.dependent - chosen if chosen else ():
            chosen.add(index)
            self.assessments[index] = Assessment("order-dependent, so any other test may affect it")
        self.chosen = sorted(chosen)

    def unordered(self) -> Order:
        """All that is said of the tests, with none of them yet to run."""
        earlier = {fact for i in self.impacts if i and not i.holding for fact in i.own}
        return Order(
            groups=(),
            seconds=tuple(standing.seconds if standing else -1.0 for standing in self.standings),
            reasons=tuple(assessment.reason for assessment in self.assessments),
            known_failures={
                i: s.message for i, s in enumerate(self.standings) if s and s.outcome in FAILURES
            },
            unstable=self.unstable,
            earlier_code=tuple(fact for fact in earlier if fact.startswith("code:")),
        )


def _assess(standing: Standing | None, impact: Impact | None) -> Assessment:
    if standing is None:
        return Assessment("new")
    if standing.outcome in FAILURES:
        return Assessment("failed last time")
    has_failed = standing.failure_rate > _LATELY
    note = "; it has failed lately" * has_failed
    if impact is None:
        return Assessment(f"nothing is known of what it depends on{note}")
    if impact.holding:
        return Assessment(f"nothing that it depends on has changed{note}", False, has_failed)
    if impact.nearest.is_provisional and not impact.own:
        return Assessment(f"only `maest mutate` has run it{note}")
    return Assessment(_because(impact.own or impact.shared) + note)


@functools.lru_cache(maxsize=256)
def _because(facts: tuple[str, ...]) -> str:
    return printable(f"changed: {describe(facts)}")
