"""The three ways of proposing cases for a unit."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator

from ...core.cases import Steps, ref
from ...core.goals import Rank
from ..program.operations import Operation
from ..program.units import Unit
from .campaign import Campaign
from .constants import Constants
from .mutation import MOST_STEPS, Mutator
from .partitions import combinations, representatives
from .trials import Trial
from .values import Values


def _fresh(operation: Operation, values: Values) -> Steps | None:
    if operation.owner is None:
        return (values.step(operation),)
    receiver = values.receiver(operation.owner)
    return receiver and (receiver, values.step(operation, ref(0)))


def at_random(campaign: Campaign, unit: Unit, knows_source: bool = False) -> Iterator[Steps]:
    """Black-box: values come from the signature alone."""
    values, operations = campaign.values, campaign.catalog.entries[unit]
    if not knows_source:
        values.near = values.far = Constants()
    while steps := _fresh(values.pick(operations), values):
        yield steps


def by_partition(campaign: Campaign, unit: Unit) -> Iterator[Steps]:
    values = campaign.values
    campaign.watch = True
    for operation in campaign.catalog.entries[unit][:4]:
        parameters = [p for p in operation.signature.parameters if p.required or p.by_name]
        positional = [p for p in parameters if p.required and p.by_position]
        columns = [representatives(parameter, values) for parameter in parameters]
        for row in combinations(columns, values):
            # An optional argument at its ordinary value is better left to its default.
            given = [
                (parameter, value)
                for parameter, value, column in zip(parameters, row, columns, strict=True)
                if parameter.required or value is not column[0] or values.random() < 0.2
            ]
            names = [parameter.name for parameter, _ in given[len(positional) :]]
            step = operation.step(ref(0), [value for _, value in given], names)
            if operation.owner is None:
                yield (step,)
            elif receiver := values.receiver(operation.owner):
                yield receiver, step


class _Search:
    """Mutates the cases that came nearest to what is still unreached."""

    _REFRESH = 150

    def __init__(self, campaign: Campaign, unit: Unit) -> None:
        self._campaign = campaign
        self._unit = unit
        self._values = campaign.values
        self._mutator = Mutator(campaign.values, campaign.trials)
        self._operations = campaign.catalog.entries[unit]
        self._goals = [goal for other in campaign.knowledge.reach(unit) for goal in other.goals]
        # Recent cases that reached nothing new. State and structure grow through these.
        self._recent: deque[Trial] = deque(maxlen=24)
        self._frontier: list[list[Trial]] = []
        self._own: list[Trial] = []
        self._hosts: list[tuple[Trial, Operation, int]] = []
        self._seen = 0

    def __iter__(self) -> Iterator[Steps]:
        campaign, random = self._campaign, self._values.random
        while True:
            self._refresh()
            for _ in range(self._REFRESH):
                campaign.watch = False
                steps = self._propose()
                if steps is None:
                    continue
                yield steps
                latest = campaign.latest
                if latest.divergence:
                    # If its input is an odd one, a well-formed one is likely to be near.
                    self._recent.extend([latest] * 3)
                elif latest.rank <= Rank.BLAND and random() < 0.15:
                    self._recent.append(latest)
                    if random() < 0.1:
                        campaign.learn_arguments(latest)
                if len(campaign.corpus) != self._seen:
                    break
            else:
                if steps is None and not (self._own or self._hosts):
                    return

    def _refresh(self) -> None:
        campaign = self._campaign
        for trial in campaign.corpus[self._seen :]:
            if any(op and op.unit is self._unit for op in trial.operations):
                self._own.append(trial)
            self._hosts += [
                (trial, operation, index)
                for index, cls in enumerate(trial.classes)
                for operation in self._operations
                if operation.owner is cls and len(trial.classes) < MOST_STEPS
            ]
        self._seen = len(campaign.corpus)
        own, gates = set(map(id, self._own)), campaign.knowledge.probes.gates
        missing = [goal for goal in self._goals if campaign.ranks[goal] > Rank.ILL_TYPED]
        missing = missing * 3 + [
            g for g in self._goals if Rank.BLAND < campaign.ranks[g] <= Rank.ILL_TYPED
        ]
        nearby = (
            [t for g in (goal, gates[goal]) for t in campaign.by_goal.get(g, ()) if id(t) in own]
            for goal in missing
        )
        self._frontier = [trials for trials in nearby if trials]

    def _propose(self) -> Steps | None:
        values, roll = self._values, self._values.random()
        if roll < 0.12 and self._hosts:
            trial, operation, receiver = values.pick(self._hosts)
            return self._mutator.followed_by(trial.steps[: len(trial.classes)], operation, receiver)
        if roll < 0.25 or not self._own:
            steps = _fresh(operation := values.pick(self._operations), values)
            if steps and operation.owner and values.random() < 0.4:
                return self._mutator.prepared(steps[0], operation.owner, operation)
            return steps
        if roll < 0.45 and self._recent:
            return self._mutator.mutated(values.pick(self._recent))
        parent = values.pick(
            values.pick(self._frontier) if roll < 0.85 and self._frontier else self._own
        )
        if parent.operands and values.random() < 0.1:
            self._campaign.watch = True
            return self._mutator.toward(parent) or self._mutator.mutated(parent)
        return self._mutator.mutated(parent)


def by_search(campaign: Campaign, unit: Unit) -> Iterator[Steps]:
    return iter(_Search(campaign, unit))


TESTERS: dict[str, Callable[[Campaign, Unit], Iterator[Steps]]] = {
    "random": at_random,
    "partition": by_partition,
    "search": by_search,
}
