"""Gives a tester its turn on some units, in children that are replaced when they die.

A turn keeps no state: what earlier turns found comes with the request, so any worker can take it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from random import Random
from typing import Any

from ...core.cases import Steps, decode, encode
from ...core.goals import Rank, unpack
from ...core.shrinking import shrink
from ..confinement.cell import Cell
from ..forks import Channel, Death, Forks
from ..judging.lab import examined
from ..program.loading import importing
from ..program.shapes import Fit
from ..program.units import Unit
from ..program.validity import Validity
from ..running import Run
from .campaign import Campaign, Effort
from .checks import CHECKS
from .given import given_cases
from .killing import Hunt
from .knowledge import Knowledge
from .tables import table_cases
from .testers import TESTERS
from .trials import Trials

_CRASH_SHRINK_TRIES = 60
# Slow cases of earlier turns must leave this one time for new ones.
_LEAST_SEED_SECONDS = 0.1
_MOST_DEATHS = _MOST_REFUSALS = 3


@dataclass
class Turn:
    knowledge: Knowledge
    cell: Cell
    forks: Forks
    request: dict[str, Any]
    candidates: list[dict[str, Any]] = field(default_factory=list)
    incidents: list[dict[str, str]] = field(default_factory=list)
    efforts: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._waiting: list[dict[str, Any]] = list(self.request["assignments"])
        self._seeds: list[str] = list(self.request["seeds"])
        self._ranks = unpack(self.request["ranks"])
        self._suspicions = set(self.request["suspicions"])
        self._deadline: float = time.monotonic() + self.request["seconds"]
        self._examples_taken: list[str] = []
        self._refusals: list[str] = []
        # Given cases that killed a child.
        self._fatal: set[str] = set()
        self._forked = 0
        self._recalled = {stored["case"]: stored for stored in self.request["recalled"]}

    def take(self) -> dict[str, Any]:
        deaths: dict[str, int] = {}
        # Here, so that no later turn need find them again.
        for module in self._hunted():
            self.knowledge.variants.of(module)
        while (self._waiting or self._recalled) and (
            not self._forked or time.monotonic() < self._deadline
        ):
            self._forked += 1
            start = time.monotonic()
            ending = self.forks.run(self._work)
            for message in ending.messages:
                self._receive(message)
            if ending.death and self._recalled.pop(ending.death.posted, None):
                continue
            if ending.death is None or not self._waiting:
                break
            if ending.death.posted in self._seeds:
                self._seeds.remove(ending.death.posted)
                continue
            self._fatal.add(ending.death.posted)
            unit = self._waiting[0]["unit"]
            deaths[unit] = deaths.get(unit, 0) + 1
            others = sum(m["effort"]["seconds"] for m in ending.messages if "effort" in m)
            self._mourn(ending.death, unit, time.monotonic() - start - others)
            if deaths[unit] >= _MOST_DEATHS or ending.death.kind == "timed_out":
                del self._waiting[0]
        return {
            "candidates": self.candidates,
            "incidents": self.incidents,
            "efforts": self.efforts,
            "examples_taken": self._examples_taken,
            "refusals": self._refusals[:_MOST_REFUSALS],
        }

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _hunted(self) -> set[str]:
        """The modules whose mutants are to be killed."""
        units = (self.knowledge.catalog.units[assignment["unit"]] for assignment in self._waiting)
        reached = (other for unit in units for other in self.knowledge.reach(unit))
        return {unit.module for unit in reached} if self.request["quarry"] else set()

    def _receive(self, message: dict[str, Any]) -> None:
        if candidate := message.get("candidate"):
            self.candidates.append(candidate)
            self._seeds.append(candidate["case"])
            self._recalled.pop(candidate["case"], None)
            self._suspicions.add(candidate["suspicion"])
            if kills := candidate.get("kills"):
                self.request["quarry"]["killed"] += kills
            for goal in candidate["goals"]:
                self._ranks[goal] = min(self._ranks[goal], candidate["rank"])
        elif suspect := message.get("suspect"):
            if self._is_repeatable(suspect):
                self.candidates.append(suspect)
                self._suspicions.add(suspect["suspicion"])
        elif incident := message.get("incident"):
            self.incidents.append(incident)
        elif "imported" in message:
            # So that later children need not import them again.
            with importing(self.cell.guard):
                for name in message["imported"]:
                    with contextlib.suppress(Exception):
                        importlib.import_module(name)
        elif "refusal" in message:
            self._refusals.append(message["refusal"])
        elif "examples" in message:
            self._examples_taken.append(message["examples"])
        else:
            self.efforts.append(message["effort"])
            del self._waiting[0]

    def _is_repeatable(self, suspect: dict[str, Any]) -> bool:
        """What only the search's earlier cases brought on must not stand in a real fault's way."""
        oracle = suspect["suspicion"].partition(" ")[0]
        if oracle in ("termination", "performance"):
            return True
        found = [
            examined(self.knowledge, self.cell, self.forks, suspect)
            for _ in range(1 + (oracle == "differential"))
        ]
        return bool(found[0]) and found[0] == found[-1]

    def _work(self, channel: Channel) -> None:
        knowledge = self.knowledge
        self.cell.tighten()
        imported = set(sys.modules)
        trials = Trials(knowledge, self.cell.guard, channel)
        rng = Random(f"{self.request['seed']}/{self._forked}")
        campaign = Campaign(knowledge, trials, channel, self._ranks, self._suspicions, rng)
        enough = time.monotonic() + max(self.request["seconds"] / 2, _LEAST_SEED_SECONDS)
        for seed in self._seeds:
            campaign.learn(decode(seed))
            if time.monotonic() > enough:
                break
        for stored in self._recalled.values():
            campaign.inquiry.unit = stored["entry"]
            campaign.recall(stored)

        if quarry := self.request["quarry"]:
            self._hunt = Hunt(campaign, self._hunted(), quarry, self._time_left)
        if self._forked == 1:
            # In a large program, getting this far may take longer than the turn.
            self._deadline = time.monotonic() + self.request["seconds"]
        values, offered = campaign.values, {*self.request["examples_taken"], *self._examples_taken}
        for position, assignment in enumerate(self._waiting):
            left = self._time_left()
            if left <= 0 and (position or self._forked > 1):
                return
            unit = knowledge.catalog.units[assignment["unit"]]
            trials.limit, values.cautious = assignment["limit"], assignment["cautious"]
            values.near, values.far = (
                knowledge.constants(unit),
                knowledge.module_constants[unit.module],
            )
            values.own_classes = knowledge.classes[unit.module]
            campaign.inquiry.unit = unit.name
            for owner, cases in self._examples(campaign, unit):
                if owner not in offered:
                    offered.add(owner)
                    # Said first, so that an example which kills the child does so only once.
                    channel.send({"examples": owner})
                    for steps, place in cases:
                        campaign.offer_example(steps, place)
            share = assignment["share"] / sum(a["share"] for a in self._waiting[position:])
            proposals = self._proposals(campaign, unit, assignment["given"], channel)
            channel.send({"effort": asdict(campaign.spend(unit, proposals, left * share))})
            if new := [name for name in sys.modules if name not in imported]:
                imported.update(new)
                channel.send({"imported": new})

    def _examples(
        self, campaign: Campaign, unit: Unit
    ) -> Iterator[tuple[str, Iterable[tuple[Steps, str]]]]:
        contracts = self.knowledge.contracts
        if contracts and unit in contracts.by_unit:
            yield f"table of {unit.name}", table_cases(contracts.by_unit[unit], campaign.values)
        if self.request["tester"] in ("search", "corpus"):
            yield from self.knowledge.examples_for(unit)

    def _proposals(
        self, campaign: Campaign, unit: Unit, solved: list[dict[str, str]], channel: Channel
    ) -> Iterator[Steps]:
        if self.request["quarry"]:
            return self._hunt.cases(unit)
        if tester := (TESTERS | CHECKS).get(self.request["tester"]):
            return tester(campaign, unit)
        given = solved or self.request["given"]
        cases = given_cases(campaign, unit, given, lambda why: channel.send({"refusal": why}))
        return (steps for steps in cases if encode(steps) not in self._fatal)

    def _mourn(self, death: Death, unit: str, seconds: float) -> None:
        self._waiting[0] = self._waiting[0] | {"cautious": True}
        self.efforts.append(asdict(Effort(unit, runs=1, seconds=seconds, stops={death.kind: 1})))
        if self.request["quarry"] and death.kind != "lost":  # Likely a mutant's doing.
            return
        suspicion = _crash_site(death)
        if death.kind == "crashed" and death.posted and suspicion in self._suspicions:
            return
        if (
            death.kind == "crashed"
            and death.posted
            and not self.knowledge.rivalry
            and self._crashes(decode(death.posted), suspicion)
        ):
            crashes = functools.partial(self._crashes, site=suspicion)
            steps = shrink(decode(death.posted), crashes, _CRASH_SHRINK_TRIES, minimal=True)
            self._suspicions.add(suspicion)
            found = {"case": encode(steps), "entry": unit, "rank": Rank.UNFIT, "goals": []}
            self.candidates.append(found | {"suspicion": suspicion})
        else:
            detail = f"crash with {death.detail}" if death.kind == "crashed" else death.detail
            self.incidents.append(
                {"unit": unit, "kind": death.kind, "detail": detail, "case": death.posted}
            )

    def _crashes(self, steps: Steps, site: str) -> bool:
        """Whether the case, alone and with valid arguments, crashes at the same place."""
        validity = Validity(self.knowledge.catalog)

        def stop_if_invalid(*call: Any) -> None:
            validity.check(*call)
            if validity.strict_fit is Fit.NO:
                raise TypeError

        def work(channel: Channel) -> None:
            self.cell.tighten()
            channel.post(encode(steps), 0.2)
            self.cell.guard.watching = True
            Run(stop_if_invalid).steps(steps)

        death = self.forks.run(work).death
        return death is not None and death.kind == "crashed" and _crash_site(death) == site


def _crash_site(death: Death) -> str:
    return f"crash {death.detail} {death.stack[:1]}"
