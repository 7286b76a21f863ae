"""Testers that build on the cases found so far, for faults that coverage does not lead to.

Each runs its cases itself, and yields an empty one so that they are counted.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from itertools import islice

from ...core.cases import Node, Steps, call, encode, put
from ..judging import inputs
from ..judging.growth import grown
from ..judging.inverses import inverse_of
from ..judging.robustness import malformed
from ..program.units import Unit
from .campaign import Campaign
from .partitions import representatives
from .testers import at_random
from .trials import Trial

_MOST_OBJECTS, _MOST_STATES, _ROUND_TRIPS = 140, 12, 400
_GROWTH_SECONDS = 0.02


def _is_sound(trial: Trial) -> bool:
    return trial.rank.is_sound and not trial.raised


def _sound(campaign: Campaign, unit: Unit) -> list[Trial]:
    """The unit's own cases that succeed, shortest first."""
    found = [t for t in campaign.corpus if t.entry == unit.name and _is_sound(t)]
    return sorted(found, key=lambda trial: len(encode(trial.steps)))


def by_laws(campaign: Campaign, unit: Unit) -> Iterator[Steps]:
    inquiry, catalog, own = campaign.inquiry, campaign.catalog, _sound(campaign, unit)
    for trial in own[-2:]:
        if any(cls in catalog.classes for cls in trial.classes):
            inquiry.examine("law", trial.steps)
            yield ()
    # A class's turn comes with that of its first method.
    owner = unit.qualname.rpartition(".")[0]
    units = catalog.sources[unit.module].units.values()
    methods = (
        u for u in units if u.qualname.rpartition(".")[0] == owner and catalog.entries.get(u)
    )
    if owner and next(methods, None) is unit:
        for cls in campaign.knowledge.classes[unit.module]:
            if catalog.classes.get(cls) == (catalog.sources[unit.module], owner):
                yield from _on_class(campaign, cls)
    if inverse_of(unit, catalog):
        fresh = islice(at_random(campaign, unit, knows_source=True), _ROUND_TRIPS)
        for steps in [*(trial.steps for trial in own), *fresh]:
            inquiry.examine("law", steps)
            yield ()


def _on_class(campaign: Campaign, cls: type) -> Iterator[Steps]:
    """Equal objects are likeliest among those that differ from a plain one in a single argument."""
    values, constructor = campaign.values, campaign.catalog.constructor(cls)
    values.near = campaign.knowledge.class_constants(cls)
    made: list[Node] = []
    if constructor:
        columns = {
            p: representatives(p, values) for p in constructor.signature.parameters if p.by_name
        }
        plain = {p.name: column[0] for p, column in columns.items() if p.required}
        rows = [
            (place, p, value) for p, column in columns.items() for place, value in enumerate(column)
        ]
        rows.sort(key=lambda row: row[2] not in (1, *values.near.numbers))
        rows[:0] = [
            (0, p, spelling)
            for p, (first, *_) in columns.items()
            if isinstance(first, str)
            for spelling in (first, first.swapcase(), f" {first} ")
        ]
        made += [call(constructor.name, **plain | {p.name: value}) for _, p, value in rows]
    drawn = filter(None, (values.receiver(cls) for _ in range(40)))
    sound: list[Node] = []
    for step in dict.fromkeys([*drawn, *made]):
        trial = campaign.trials.careful((step,))
        if (
            _is_sound(trial)
            and not inputs.passes_code((step,))
            and trial.validity
            and trial.validity.is_finite
            and trial.classes == [cls]
        ):
            sound.append(step)
        if len(sound) == _MOST_OBJECTS:
            break
    for step in sound[:_MOST_STATES]:
        campaign.inquiry.examine("law", (step,))
    # A law is reported for its first breach, and one among plain values counts for more.
    plainest = [step for step in sound if not any(isinstance(arg, Node) for arg in step.args)]
    for group in dict.fromkeys([tuple(plainest), tuple(sound)]):
        if group[1:]:
            campaign.inquiry.examine("law", group)
    yield from [()] * len(sound)


def by_growth(campaign: Campaign, unit: Unit) -> Iterator[Steps]:
    trials, own = campaign.trials, _sound(campaign, unit)
    contracts = campaign.knowledge.contracts
    contract = contracts.by_unit.get(unit) if contracts else None
    for trial in own[:3] if contract and contract.seconds else ():
        for steps in _large(trial.steps):
            campaign.inquiry.examine("specification", steps)
            yield ()
    for trial in {id(t): t for t in own[:1] + own[-2:]}.values():
        for steps in grown(trial.steps):
            with trials.allowing(_GROWTH_SECONDS):
                stopped = trials.quick(steps).stopped
            if stopped:
                return campaign.inquiry.examine("performance", steps)
            yield ()
    return None


def _large(steps: Steps) -> Iterator[Steps]:
    for size in (30, 300, 3000, 30_000):
        for path, value in inputs.leaves(steps):
            if type(value) is int and len(path) == 2:
                yield put(steps, path, size)
            elif isinstance(value, str) or getattr(value, "kind", "") == "list":
                yield put(steps, path, Node("operator", "__mul__", (value or "a", size)))
                if isinstance(value, Node) and all(type(item) is int for item in value.args):
                    yield put(
                        steps, path, call("builtins:list", call("builtins:range", size, 0, -1))
                    )


def by_soaking(campaign: Campaign, unit: Unit) -> Iterator[Steps]:
    # What is there already would only slow each collection of garbage.
    gc.freeze()
    own = sorted(_sound(campaign, unit), key=lambda trial: trial.rank)
    for trial in own[:1]:
        campaign.inquiry.examine("reliability", trial.steps)
        yield ()


def by_malforming(campaign: Campaign, unit: Unit) -> Iterator[Steps]:
    for trial in _sound(campaign, unit)[::-1][:6]:
        for steps in malformed(trial.steps):
            if site := campaign.trials.quick(steps).site:
                campaign.inquiry.follow(("robustness", site), steps)
            yield ()


CHECKS: dict[str, Callable[[Campaign, Unit], Iterator[Steps]]] = {
    "laws": by_laws,
    "performance": by_growth,
    "reliability": by_soaking,
    "robustness": by_malforming,
}
