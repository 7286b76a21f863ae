"""First steps that fix the clock, or the seed, for a unit that reads one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...core.cases import Node, Steps, call, shifted
from .scalars import Scalars

READS_CLOCK = re.compile(r"\.(utc)?now\b|\.today\b|\btime\.time\(|(?<![\w.])time\(\)")
DRAWS = re.compile(
    r"\brandom\.[a-z]|(?<![\w.])(random|randint|randrange|choices?|shuffle|uniform|sample)\("
)
USUAL_MOMENT = "2024-06-12T12:00"
_SEED = "random:seed"


def is_setting(step: Node) -> bool:
    return step.kind == "clock" or step.name == _SEED


def unset(steps: Steps) -> Steps:
    while steps[1:] and is_setting(steps[0]):
        steps = tuple(shifted(step, 1, -1) for step in steps[1:])
    return steps


def _before(setting: Node, steps: Steps) -> Steps:
    return (setting, *(shifted(step, 0, 1) for step in steps))


def with_clock(proposals: Iterator[Steps], modules: list[str], values: Scalars) -> Iterator[Steps]:
    def part(least: int, most: int) -> int:
        mentioned = int(values.constant("numbers", (least,)))
        is_taken = least <= mentioned <= most and values.random() < 0.6
        return mentioned if is_taken else least + values.below(most - least + 1)

    for steps in proposals:
        moment, roll = USUAL_MOMENT, values.random()
        if roll < 0.15:
            month, day = part(1, 12), part(1, 31)
            day = min(day, 28 if month == 2 else 30 if month in (4, 6, 9, 11) else 31)
            moment = f"{values.pick((2023, 2024, 2025))}-{month:02}-{day:02}T{part(0, 23):02}:00"
        setting = Node("clock", " ".join([moment, *modules]))
        if steps and steps[0].kind == "clock":
            yield (setting, *steps[1:]) if roll < 0.15 else steps
        else:
            yield steps and _before(setting, steps)


def with_seed(proposals: Iterator[Steps], values: Scalars) -> Iterator[Steps]:
    """With no such step, the seed is 0."""
    for steps in proposals:
        is_wanted = steps and not is_setting(steps[0]) and values.random() < 0.5
        yield _before(call(_SEED, 1 + values.below(500)), steps) if is_wanted else steps
