"""Asks add-on testers for cases, beside the search, so that no slow one holds the search up."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from ..core.errors import MaestError, UsageError
from ..core.text import printable
from ..ontology.capabilities import Capability
from ..ontology.evidence import Assignment
from ..ontology.suggestions import ShowUnits, Suggest, Suggestions, UnitView, UnitViews
from ..ontology.tasks import Brief, Gain, Generate
from ..society.member import Member
from . import needs

# What a tester gets for one unit.
_LEAST_SECONDS, _MOST_SECONDS = 0.5, 20.0
# For starting its process; and, past the budget, for a last answer.
_SLACK_SECONDS, _OVERTIME_SECONDS = 60, 1.0
_TRIAL_SECONDS, _CASE_SECONDS = 2.0, 0.25
_MOST_FAILURES = 3
_LOOK_SECONDS = 0.05


@dataclass
class Consultant:
    units: deque[str]
    problem: str = ""
    failures: int = 0
    asking: asyncio.Task[None] | None = None


class Consultations:
    """`testers` gives those that are there now; `try_out` has their cases run."""

    def __init__(
        self,
        member: Member,
        brief: Brief,
        units: list[str],
        deadline: float,
        testers: Callable[[], Mapping[str, Capability]],
        try_out: Callable[[Generate], Awaitable[Gain]],
    ) -> None:
        self.consultants: dict[str, Consultant] = {}
        self._member = member
        job = brief.job.model_copy(update={"earlier_faults": ()})
        self._brief = brief.model_copy(update={"job": job})
        self._units = units
        self._deadline = deadline
        self._testers = testers
        self._try_out = try_out
        self._views: asyncio.Task[UnitViews] | None = None
        self._trials: set[asyncio.Future[Gain]] = set()
        self._watching = member.in_background(self._watch())

    async def _watch(self) -> None:
        while True:
            self._follow_arrivals()
            await asyncio.sleep(_LOOK_SECONDS)

    def _follow_arrivals(self) -> bool:
        """Whether any tester is at work."""
        present = self._testers()
        for name in present.keys() - self.consultants.keys():
            self.consultants[name] = Consultant(deque(self._units))
        for name, one in self.consultants.items():
            if one.asking and (one.asking.done() or name not in present):
                one.asking.cancel()
                one.asking = None
            elif name in present and not one.asking and one.units and one.failures < _MOST_FAILURES:
                one.asking = self._member.in_background(self._consult(name, present[name], one))
        return any(one.asking for one in self.consultants.values())

    async def finish(self, is_cancelled: Callable[[], bool]) -> None:
        """Waits for the testers for as long as the budget lasts."""
        end = self._deadline + _OVERTIME_SECONDS
        while self._follow_arrivals() and time.monotonic() < end and not is_cancelled():
            await asyncio.sleep(_LOOK_SECONDS / 5)
        self.stop()
        await asyncio.gather(*self._trials, return_exceptions=True)
        for one in self.consultants.values():
            if one.units and not one.problem:
                one.problem = f"it did not get to {len(one.units)} of {len(self._units)} units"

    def stop(self) -> None:
        for task in (self._watching, self._views, *(c.asking for c in self.consultants.values())):
            if task:
                task.cancel()

    async def _view(self, unit: str) -> UnitView:
        work, within = ShowUnits(units=tuple(self._units)), needs.PATIENCE_SECONDS
        self._views = self._views or asyncio.ensure_future(
            self._member.delegate(needs.EXECUTION, self._brief, work, UnitViews, within)
        )
        return (await asyncio.shield(self._views)).units[self._units.index(unit)]

    async def _consult(self, name: str, need: Capability, one: Consultant) -> None:
        while one.units and one.failures < _MOST_FAILURES:
            try:
                view = await self._view(one.units[0])
                fair = (self._deadline - time.monotonic()) / len(one.units)
                seconds = min(max(fair, _LEAST_SECONDS), _MOST_SECONDS)
                work = Suggest(unit=view, seconds=seconds, seed=self._brief.job.seed)
                answer = await self._member.delegate(
                    need,
                    self._brief,
                    work,
                    Suggestions,
                    seconds + _SLACK_SECONDS,
                    role=name,
                    attempts=1,
                )
                one.problem = one.problem or printable(answer.problem)
                one.units.popleft()
                if answer.cases:
                    await self._try(name, view.name, answer, one)
            except (MaestError, UsageError) as error:
                one.failures += 1
                one.problem = printable(str(error).strip().rpartition("\n")[2])

    async def _try(self, name: str, unit: str, answer: Suggestions, one: Consultant) -> None:
        work = Generate(
            tester=name,
            method=needs.EXECUTION,
            assignments=(Assignment(unit=unit, limit=_CASE_SECONDS),),
            seconds=_TRIAL_SECONDS,
            given=answer.cases,
        )
        # Cases that have been given count, even if their tester leaves.
        self._trials.add(trial := asyncio.ensure_future(self._try_out(work)))
        with contextlib.suppress(IndexError):
            refusal = (await asyncio.shield(trial)).refusals[0]
            one.problem = one.problem or f"a case was refused: {refusal}"
        self._trials.discard(trial)
