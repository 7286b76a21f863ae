"""The two agents that host all module agents and all test-case agents.

A hosted agent's address is its host's name, a slash, and its module's path or its test's id.
"""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from ..core.errors import UsageError
from ..ontology.learning import (
    Assess,
    Blame,
    Describe,
    ObserveTests,
    PredictPriorities,
    PredictProneness,
)
from ..ontology.messages import Message, Reason
from ..ontology.mutation import Train
from ..ontology.program import Job
from ..ontology.rankings import RiskReport
from ..ontology.suite import Learned
from ..ontology.tasks import Brief, Result, Task
from ..prioritization.agents.cases import Situation
from ..prioritization.project.cases import ProjectTests
from ..prioritization.project.learner import start_learner
from ..prioritization.project.modules import ProjectModules
from ..prioritization.project.training import train
from ..society.member import Member, NotUnderstood
from . import needs

Guests = TypeVar("Guests", ProjectModules, ProjectTests)


class _Host(Member, Generic[Guests]):
    guests: type[Guests]
    noun: ClassVar[str]

    async def join(self) -> None:
        # By job, the agents that have made a prediction and await its outcome.
        self._waiting: dict[str, Guests] = {}
        await super().join()

    def forget(self, job: str) -> None:
        self._waiting.pop(job, None)

    def hear(self, message: Message) -> None:
        name = message.receiver.partition("/")[2]
        if not isinstance(message.content, Describe) or not name:
            raise NotUnderstood
        try:
            if not (profile := self.guests(message.content.job).describe(name)):
                raise UsageError(f"{name} is no {self.noun}")
        except UsageError as error:
            self.reply(message, "failure", Reason(text=str(error), usage=True))
        else:
            self.reply(message, "inform", profile.model_copy(update={"address": message.receiver}))


class ModuleHost(_Host[ProjectModules]):
    role = "modules"
    capabilities = (needs.FAULT_PRONENESS,)
    guests = ProjectModules
    noun = "module of this project"

    async def perform(self, task: Task) -> Result:
        job = task.brief.job
        match task.work:
            case PredictProneness() as work:
                modules = self._waiting[job.id] = ProjectModules(job)
                return modules.predict(work)
            case Blame() as blame:
                return self._waiting.pop(job.id).observe(blame)
            case Assess():
                return ProjectModules(job).assess()
        raise NotUnderstood


class PrivateModuleHost(ModuleHost):
    """Runs where a project's code lives, and sends nothing of it but names and figures."""

    role = needs.PRIVATE_MODULES
    # Says where that is, and what its developers state.
    home: ClassVar[Job]

    async def join(self) -> None:
        self.capabilities = (needs.proneness_of(self.home.project),)
        start_learner(Path(self.home.root))
        await super().join()

    def hear(self, message: Message) -> None:
        raise NotUnderstood

    async def perform(self, task: Task) -> Result:
        brief = Brief(job=self.home.model_copy(update={"id": task.brief.job.id}), client="")
        result = await super().perform(task.model_copy(update={"brief": brief}))
        if isinstance(result, Learned):
            start_learner(Path(self.home.root))
        if isinstance(result, RiskReport):
            named = (
                m.model_copy(update={"module": f"{self.home.project}/{m.module}"})
                for m in result.modules
            )
            return result.model_copy(update={"modules": tuple(named)})
        return result


class TestCaseHost(_Host[ProjectTests]):
    __test__ = False
    role = "test-cases"
    capabilities = (needs.FAULT_REVEALING,)
    guests = ProjectTests
    noun = "file, and no test that has run here; `maest report --explain` shows the tests' ids"

    async def perform(self, task: Task) -> Result:
        job = task.brief.job
        match task.work:
            case PredictPriorities(situation=digest, proneness=proneness):
                tests = self._waiting[job.id] = ProjectTests(job)
                return tests.predict(Situation.unpacked(await self.content(digest)), proneness)
            case ObserveTests() as work:
                return self._waiting.pop(job.id).observe(work)
            case Assess():
                return ProjectTests(job).assess()
            case Train() as lessons:
                if await asyncio.to_thread(train, Path(job.root), lessons):
                    start_learner(Path(job.root))
                return Learned()
        raise NotUnderstood
