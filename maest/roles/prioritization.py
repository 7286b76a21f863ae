"""Orders a suite by what the module and test-case agents predict, and tells them how it did."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, TypeVar

from ..ontology.capabilities import Capability
from ..ontology.learning import (
    Assess,
    Blame,
    PredictPriorities,
    PredictProneness,
    Priorities,
    Risks,
)
from ..ontology.rankings import RiskReport
from ..ontology.suite import (
    Changes,
    CheckFacts,
    Clues,
    FindClues,
    Learn,
    Learned,
    Order,
    Prioritize,
    Suite,
)
from ..ontology.tasks import Brief, Result, Task, Work
from ..prioritization.impact import Impacts, stale_code
from ..prioritization.learning import learn, observation
from ..prioritization.order import Ordering, replayed_order, survey_run
from ..prioritization.project.learner import start_learner
from ..prioritization.selection import Selection
from ..society.member import Member, NotUnderstood
from ..store.database import transaction
from ..store.history import pack_facts, read_history
from . import needs

# More edits than this are near to everything, so their clues would tell nothing.
_MOST_EDITS = 30

T = TypeVar("T")


class _Run(NamedTuple):
    impacts: Impacts
    chosen: list[int]
    # Whether the modules' figures are out of date.
    is_edited: bool


class Prioritization(Member):
    role = "prioritization"
    capabilities = (needs.PRIORITIZATION,)

    async def join(self) -> None:
        self._runs: dict[str, _Run] = {}
        await super().join()

    async def perform(self, task: Task) -> Result:
        brief = task.brief
        match task.work:
            case Prioritize(suite=suite):
                return await self._prioritize(brief, suite)
            case Learn() as work:
                run = self._runs.pop(brief.job.id, None)
                return await self._learn(brief, work, run) if run else Learned()
            case Assess() as work:
                report = await self._have(needs.FAULT_PRONENESS, brief, work, RiskReport)
                of_tests = await self._have(needs.FAULT_REVEALING, brief, work, RiskReport)
                return report.model_copy(update={"warnings": report.warnings + of_tests.warnings})
        raise NotUnderstood

    async def _have(self, need: Capability, brief: Brief, work: Work, expected: type[T]) -> T:
        return await self.delegate(need, brief, work, expected, needs.PATIENCE_SECONDS)

    async def _prioritize(self, brief: Brief, suite: Suite) -> Order:
        job, request, blobs = brief.job, brief.job.suite, self.society.blobs
        if request is None:
            raise NotUnderstood
        if request.replay is not None:
            return replayed_order(suite, request.replay)
        with transaction(Path(job.root), writing=False) as database:
            history = read_history(database)
        facts = tuple({fact for table in history.facts.values() for fact in table})
        check = CheckFacts(facts=blobs.put(pack_facts(facts)))
        changes = await self._have(needs.SUITE_EXECUTION, brief, check, Changes)
        impacts = Impacts(history, {facts[i] for i in changes.stale}, changes.loaded)
        selection = Selection(suite, impacts, request.changed)
        if not selection.chosen:
            return selection.unordered()

        clues, stale = Clues(), tuple(stale_code(selection.impacts))
        if 0 < len(stale) <= _MOST_EDITS:
            clues = await self._have(needs.SUITE_EXECUTION, brief, FindClues(facts=stale), Clues)
        survey = survey_run(suite, selection, history, job, clues)
        situation = survey.situation
        edited = tuple(situation.is_edited.nonzero()[0].tolist())
        modules = PredictProneness(modules=tuple(situation.modules), edited=edited)
        risks = await self._have(needs.FAULT_PRONENESS, brief, modules, Risks)
        tests = PredictPriorities(situation=blobs.put(situation.packed()), proneness=risks)
        priorities = await self._have(needs.FAULT_REVEALING, brief, tests, Priorities)
        self._runs[job.id] = _Run(impacts, selection.chosen, bool(edited) or not facts)
        return Ordering(suite, selection, survey, risks, priorities).order(job)

    async def _learn(self, brief: Brief, work: Learn, run: _Run) -> Learned:
        root = Path(brief.job.root)
        try:
            seen = observation(work, run.chosen)
            blame = await self._have(needs.FAULT_REVEALING, brief, seen, Blame)
            await self._have(needs.FAULT_PRONENESS, brief, blame, Learned)
        finally:
            with transaction(root) as database:
                learn(database, work, run.impacts, self.society.blobs.get)
        if blame.has_lessons or run.is_edited:
            start_learner(root)
        return Learned(warnings=blame.warnings)
