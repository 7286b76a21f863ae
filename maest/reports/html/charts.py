"""Line charts, as the coordinates that a template draws."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...core.outcomes import FAILURES
from ...ontology.reasoning import Course
from ...ontology.report import RanTest, RunReport

LEFT, RIGHT, TOP, BOTTOM = 46, 404, 12, 186
_MOST_STEPS = 400

Points = Sequence[tuple[float, float]]


class Chart(NamedTuple):
    # By its label, a polyline's points.
    lines: dict[str, str]
    # Where each stands, and what it says.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _ticks(most: float, least_step: float) -> list[float]:
    rough = max((most or 1) / 5, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * n for n in range(max(math.ceil(most / step), 1) + 1)]


def _chart(series: Mapping[str, Points], x_step: float = 0, y_step: float = 0) -> Chart:
    xs, ys = zip(*itertools.chain(*series.values()), strict=True)
    x_ticks, y_ticks = _ticks(max(xs), x_step), _ticks(max(ys), y_step)

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * x / x_ticks[-1], 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * y / y_ticks[-1], 1)

    return Chart(
        {name: " ".join(f"{across(x)},{up(y)}" for x, y in line) for name, line in series.items()},
        [(across(x), f"{x:g}") for x in x_ticks],
        [(up(y), f"{y:g}") for y in y_ticks],
    )


def _failures_by_time(tests: Sequence[RanTest]) -> Points:
    ends = list(itertools.accumulate(test.seconds for test in tests))
    times = [end for end, test in zip(ends, tests, strict=True) if test.outcome in FAILURES]
    every, points = len(times) // _MOST_STEPS + 1, [(0.0, 0.0)]
    for count, time in enumerate(times, 1):
        if count in (1, len(times)) or not count % every:
            points += [(time, points[-1][1]), (time, count)]
    return [*points, (ends[-1], len(times))]


def failures(report: RunReport) -> Chart | None:
    """Of the tests that ran, as if on one core."""
    tests = [test for test in report.tests if test.position is not None]
    if not any(test.outcome in FAILURES for test in tests):
        return None
    orders = {
        "maest's order": tests,
        "pytest's order": sorted(tests, key=lambda t: t.position or 0),
    }
    return _chart({name: _failures_by_time(order) for name, order in orders.items()}, y_step=1)


def _by_run(values: Sequence[float], last: int = 0) -> Points:
    return list(enumerate(values, max(last - len(values), 0) + 1))


def errors(courses: Sequence[Course]) -> Chart:
    last = max(len(course.errors) for course in courses)
    return _chart({f"{c.agents} agents": _by_run(c.errors, last) for c in courses}, 1)


def weights(course: Course) -> Chart:
    """As multiples of the first, since rules differ in weight by far more than each moves."""
    return _chart(
        {rule: _by_run([w / (own[0] or 1) for w in own]) for rule, own in course.weights.items()}, 1
    )
