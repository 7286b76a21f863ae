"""Orders a suite by what the module and test-case agents predict, and tells them how it did."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..core.errors import MaestError, UsageError
from ..ontology.capabilities import Capability
from ..ontology.learning import (
    Assess,
    Blame,
    PredictPriorities,
    PredictProneness,
    Priorities,
    Risks,
)
from ..ontology.messages import Search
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
from ..store.history import forget_replaced, pack_facts, read_history
from . import needs

# More edits than this are near to everything, so their clues would tell nothing.
_MOST_EDITS = 30
_PRIVATE_SECONDS = 15

T = TypeVar("T")


class _Run(NamedTuple):
    tests: tuple[str, ...]
    impacts: Impacts
    chosen: list[int]
    # Whether the modules' figures are out of date.
    is_edited: bool
    # To the module agents that made the prediction, if not the coordinator's.
    routing: dict[str, Any]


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

    def forget(self, job: str) -> None:
        self._runs.pop(job, None)

    async def _have(
        self, need: Capability, brief: Brief, work: Work, expected: type[T], **routing: Any
    ) -> T:
        if need is needs.FAULT_PRONENESS:
            routing = routing or {"role": "modules"}
        return await self.delegate(need, brief, work, expected, needs.PATIENCE_SECONDS, **routing)

    async def _risks(self, brief: Brief, work: PredictProneness) -> tuple[Risks, dict[str, Any]]:
        """From an agent beside the project's code if one answers, and the routing to it."""
        if self.society.is_cluster:
            found = await self.insist("request", Search(need=needs.proneness_of(brief.job.project)))
            for agent in found.agents[:1]:
                routing = {"agent": agent.name, "attempts": 1}
                with contextlib.suppress(MaestError, UsageError):
                    need = needs.FAULT_PRONENESS
                    risks = await self.delegate(
                        need, brief, work, Risks, _PRIVATE_SECONDS, **routing
                    )
                    if len(risks.values) == len(work.modules) and all(
                        0 < v <= 1 for v in risks.values
                    ):
                        return risks, routing
        return await self._have(needs.FAULT_PRONENESS, brief, work, Risks), {}

    async def _prioritize(self, brief: Brief, suite: Suite) -> Order:
        job, request = brief.job, brief.job.suite
        if request is None:
            raise NotUnderstood
        if request.replay is not None:
            return replayed_order(suite, request.replay)
        with transaction(Path(job.root), writing=False) as database:
            history = read_history(database)
        facts = tuple({fact for table in history.facts.values() for fact in table})
        check = CheckFacts(facts=await self.stored(pack_facts(facts)))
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
        risks, routing = await self._risks(brief, modules)
        tests = PredictPriorities(situation=await self.stored(situation.packed()), proneness=risks)
        priorities = await self._have(needs.FAULT_REVEALING, brief, tests, Priorities)
        self._runs[job.id] = _Run(
            suite.tests, impacts, selection.chosen, bool(edited) or not facts, routing
        )
        return Ordering(suite, selection, survey, risks, priorities).order(job)

    async def _learn(self, brief: Brief, work: Learn, run: _Run) -> Learned:
        root, modules = Path(brief.job.root), Learned()
        try:
            seen = observation(work, run.chosen)
            blame = await self._have(needs.FAULT_REVEALING, brief, seen, Blame)
            with contextlib.suppress(*[MaestError, UsageError] * bool(run.routing)):
                need, within = (
                    needs.FAULT_PRONENESS,
                    _PRIVATE_SECONDS if run.routing else needs.PATIENCE_SECONDS,
                )
                modules = await self.delegate(
                    need, brief, blame, Learned, within, **run.routing or {"role": "modules"}
                )
        finally:
            tables = {name for r in work.results for name in (r.facts, r.shared)}
            await self.fetch([*tables, *work.closing.split()])
            with transaction(root) as database:
                forget_replaced(database, run.impacts.history.standings, run.tests)
                learn(database, work, run.impacts, self.society.blobs.get)
        if blame.has_lessons or run.is_edited:
            start_learner(root)
        learning = modules.learning + blame.learning
        return Learned(warnings=blame.warnings, risks=modules.risks, learning=learning)
