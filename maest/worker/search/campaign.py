"""Tries what a tester proposes, and reports each case that reaches a goal better than before."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any

from ...core.cases import Node, Steps, decode, encode, hoisted, places, refs_in
from ...core.goals import Rank
from ...core.shrinking import shrink
from ..forks import Channel
from ..judging import inputs
from ..judging.comparing import fingerprint
from ..judging.hangs import SMALL_NUMBER
from ..judging.lab import Lab
from ..program.units import Unit
from ..running import Run
from .blocking import outward_call
from .inquiry import Inquiry
from .knowledge import Knowledge
from .settings import with_clock, with_seed
from .trials import Trial, Trials
from .values import Values

_SHRINK_TRIES, _SHRINK_SECONDS = 150, 0.05
_FAULT_SHRINK_TRIES, _FAULT_SHRINK_SECONDS = 600, 0.3
# A unit that keeps running out of time gives up the rest of its turn.
_MOST_STALLS = 3
_EAGER_LOOKS = 6
# A stored case may be slow, or the first to fill a cache; a test is not to be lost for that.
_RECALL_SECONDS = 2.0
_MUTABLE = ("list", "dict", "set", "call")


@dataclass
class Effort:
    unit: str
    runs: int = 0
    duplicates: int = 0
    completed: int = 0
    gained: int = 0
    seconds: float = 0.0
    exhausted: bool = False
    stops: dict[str, int] = field(default_factory=dict)


class Campaign:
    def __init__(
        self,
        knowledge: Knowledge,
        trials: Trials,
        channel: Channel,
        ranks: bytearray,
        suspicions: set[str],
        rng: Random,
    ) -> None:
        self.knowledge = knowledge
        self.catalog = knowledge.catalog
        self.trials = trials
        self.values = Values(knowledge.catalog, rng)
        self.ranks = ranks
        self.corpus: list[Trial] = []
        self.by_goal: dict[int, list[Trial]] = defaultdict(list)
        # The latest trial, for a tester that builds on more than what was kept.
        self.latest = Trial(())
        self.watch = False
        self._channel = channel
        self._suspicions = suspicions
        self.inquiry = Inquiry(Lab(knowledge, trials), channel, suspicions)
        self._incidents: set[tuple[str, str]] = set()
        # For each rank, the goals that a case of that rank has nothing to add to.
        self._settled = [{g for g, best in enumerate(ranks) if best <= rank} for rank in Rank]

    def learn(self, steps: Steps) -> None:
        """Takes in a case that was reported earlier."""
        if not (trial := self.trials.careful(steps)).stopped:
            self._absorb(trial)

    def spend(self, unit: Unit, proposals: Iterator[Steps], seconds: float) -> Effort:
        effort = Effort(unit.name)
        start, known = time.monotonic(), len(self.corpus)
        hits, settled, quick = self.trials.probes.hits, self._settled, self.trials.quick
        self.inquiry.unit, stalls = unit.name, 0
        tried: set[str] = set()
        looks: Counter[frozenset[int]] = Counter()
        if modules := self.knowledge.clock_modules(unit):
            proposals = with_clock(proposals, modules, self.values)
        elif not self.knowledge.drawing.isdisjoint(self.knowledge.reach(unit)):
            proposals = with_seed(proposals, self.values)
        for steps in proposals:
            effort.runs += 1
            if (text := encode(steps)) in tried:
                effort.duplicates += 1
            elif steps:
                tried.add(text)
                trial = self.latest = quick(steps, self.watch, text)
                if trial.stopped:
                    stalls += self._note_stop(trial, effort)
                else:
                    effort.completed += trial.rank is not Rank.UNFIT
                    if self._is_new_suspect(trial):
                        self._consider(trial.steps)
                    elif not hits <= settled[trial.rank]:
                        # A closer look is slow, and some goals only ever come with odd arguments.
                        looks[gap := frozenset(hits - settled[trial.rank])] += 1
                        if looks[gap] < _EAGER_LOOKS or looks[gap] % _EAGER_LOOKS == 0:
                            self._consider(trial.steps)
                if trial.lead:
                    self.inquiry.follow(trial.lead, trial.steps)
            if time.monotonic() - start >= seconds or stalls >= _MOST_STALLS:
                break
        else:
            effort.exhausted = True
        effort.seconds = time.monotonic() - start
        effort.gained = len(self.corpus) - known
        return effort

    def offer_example(self, steps: Steps, place: str) -> None:
        """One whose result is stated at a `place` is kept as it is, whatever it reaches."""
        trial = self.trials.careful(steps)
        place = place if trial.steps == steps and trial.rank is not Rank.UNFIT else ""
        if trial.lead:
            self.inquiry.examine(trial.lead[0], trial.steps)
        if trial.stopped:
            return
        if trial.suspicion:
            self._consider(steps)
        elif trial.entry and (place or self._gains(trial)):
            self.keep(trial, place)
        elif trial.rank.is_sound:
            self.learn_arguments(trial)

    def _note_stop(self, trial: Trial, effort: Effort) -> bool:
        assert trial.stopped
        kind, detail = trial.stopped
        effort.stops[kind] = effort.stops.get(kind, 0) + 1
        operation = self.trials.operation(trial.steps[-1], trial.classes)
        unit = operation.unit.name if operation and operation.unit else effort.unit
        if (unit, kind) not in self._incidents:
            self._incidents.add((unit, kind))
            incident = {"unit": unit, "kind": kind, "detail": detail}
            if kind == "blocked" and self.trials.error:
                incident["through"] = outward_call(self.inquiry.lab, self.trials.error)
            self._channel.send({"incident": incident | {"case": encode(trial.steps)}})
        if kind != "blocked" and not self.knowledge.rivalry:
            contracts = self.knowledge.contracts
            contract = (
                contracts.by_unit.get(operation.unit)
                if contracts and operation and operation.unit
                else None
            )
            if contract and contract.seconds:
                trial.lead = "specification", f"{unit} time"
            elif inputs.magnitude(trial.steps) <= SMALL_NUMBER:
                trial.lead = "termination", unit
        self.values.cautious |= kind != "blocked"
        return kind != "blocked"

    def _is_new_suspect(self, trial: Trial) -> bool:
        return bool(trial.suspicion) and trial.suspicion not in self._suspicions

    def _gains(self, trial: Trial) -> frozenset[int]:
        return trial.goals - self._settled[trial.rank]

    def _consider(self, steps: Steps) -> None:
        found = self.trials.careful(steps)
        if self._is_new_suspect(found):
            self.keep(self._shrunk(found, frozenset(), minimal=True))
        elif gains := self._gains(found):
            self.keep(kept := self._showing_changes(self._shrunk(found, gains, minimal=False)))
            # Not shrunk: smaller arguments may be ones that no caller would pass.
            for call in self.trials.helper_calls(kept.steps) if kept.rank.is_sound else ():
                if self._is_new_suspect(inner := self.trials.careful(call)):
                    self.keep(inner)

    def _shrunk(self, found: Trial, goals: frozenset[int], minimal: bool) -> Trial:
        best = found
        deadline = time.monotonic() + (_FAULT_SHRINK_SECONDS if minimal else _SHRINK_SECONDS)

        def holds(steps: Steps) -> bool:
            nonlocal best
            if time.monotonic() > deadline:
                return False
            trial = self.trials.careful(steps)
            same = trial.suspicion == found.suspicion and len(trial.steps) == len(steps)
            if same and not trial.stopped and trial.rank <= best.rank and goals <= trial.goals:
                best = trial
            return best is trial

        shrink(found.steps, holds, _FAULT_SHRINK_TRIES if minimal else _SHRINK_TRIES, minimal)
        return best

    def _showing_changes(self, trial: Trial) -> Trial:
        """With each argument that the last step changes as a step of its own, for a test to see."""
        last = trial.steps[-1]
        mutable = [
            i for i, arg in enumerate(last.args) if isinstance(arg, Node) and arg.kind in _MUTABLE
        ]
        if trial.raised or not mutable:
            return trial
        steps, changed = hoisted(trial.steps, *mutable), list[int]()

        def work() -> None:
            (run := Run()).steps(steps[:-1])
            before = list(map(fingerprint, given := run.results[-len(mutable) :]))
            run.step(steps[-1])
            changed.extend(
                p
                for p, old, value in zip(mutable, before, given, strict=True)
                if fingerprint(value) != old
            )

        self.trials.timed(work, self.trials.limit)
        shown = self.trials.careful(hoisted(trial.steps, *changed)) if changed else trial
        return shown if shown.rank <= trial.rank and shown.goals >= trial.goals else trial

    def recall(self, stored: dict[str, Any]) -> None:
        """Takes in a case of the last job's, if it still runs."""
        with self.trials.allowing(_RECALL_SECONDS):
            trial = self.trials.careful(steps := decode(stored["case"]))
        if trial.lead:
            self.inquiry.follow(trial.lead, trial.steps)
        if not trial.stopped and trial.entry and trial.steps == steps:
            self.keep(
                trial,
                tester=stored["tester"],
                was_written=stored["was_written"],
                asserts=stored["asserts"],
            )

    def keep(self, trial: Trial, example: str = "", **more: Any) -> None:
        for goal in self._gains(trial):
            self.ranks[goal] = trial.rank
            for settled in self._settled[trial.rank :]:
                settled.add(goal)
        suspicion = trial.suspicion if self._is_new_suspect(trial) else ""
        self._suspicions.add(suspicion)
        self._absorb(trial)
        candidate: dict[str, Any] = {
            "case": encode(trial.steps),
            "entry": trial.entry,
            "stubs": trial.stubs,
            "rank": trial.rank,
            "goals": sorted(trial.goals),
            "suspicion": suspicion,
            "example": example,
            "makes_object": not trial.raised
            and (trial.classes[-1].__module__ != "builtins" or bool(trial.text)),
        }
        candidate["names"] = dict(self._names(trial))
        self._channel.send({"candidate": candidate | more})

    def _names(self, trial: Trial) -> Iterator[tuple[str, str]]:
        for path, node in places(trial.steps):
            if isinstance(node, Node):
                operation = (
                    self.catalog.operation(node, ()) if path[1:] else trial.operations[path[0]]
                )
                for at in range(len(node.args)):
                    if parameter := operation and operation.parameter_at(node, at):
                        yield ".".join(map(str, (*path, at))), parameter.name

    def _absorb(self, trial: Trial) -> None:
        self.corpus.append(trial)
        for goal in trial.goals:
            self.by_goal[goal].append(trial)
        if trial.rank.is_sound:
            self.learn_arguments(trial)
        if trial.text:
            self.values.remember(self.values.produced, trial.text)

    def learn_arguments(self, trial: Trial) -> None:
        values = self.values
        for step, cls in zip(trial.steps, trial.classes, strict=False):
            operation = self.trials.operation(step, trial.classes)
            if operation is None:
                continue
            if step.kind == "call" and not refs_in(step) and cls.__module__ != "builtins":
                values.remember(values.instances[cls], step)
            for index, arg in enumerate(step.args):
                parameter = operation.parameter_at(step, index)
                if parameter and not (isinstance(arg, Node) and refs_in(arg)):
                    values.remember(values.accepted[parameter], arg)
