"""Orders a suite from its history and from what has changed, and learns from each run."""

from __future__ import annotations

from pathlib import Path

from ..ontology.suite import Changes, CheckFacts, Learn, Learned, Order, Prioritize, Suite
from ..ontology.tasks import Brief, Result, Task
from ..prioritization.impact import Impacts
from ..prioritization.learning import learn
from ..prioritization.order import order_tests, replayed_order
from ..society.member import Member, NotUnderstood
from ..store.database import transaction
from ..store.history import pack_facts, read_history
from . import needs


class Prioritization(Member):
    role = "prioritization"
    capabilities = (needs.PRIORITIZATION,)

    async def join(self) -> None:
        self._impacts: dict[str, Impacts] = {}
        await super().join()

    async def perform(self, task: Task) -> Result:
        job = task.brief.job
        match task.work:
            case Prioritize(suite=suite):
                return await self._prioritize(task.brief, suite)
            case Learn() as work:
                if impacts := self._impacts.pop(job.id, None):
                    with transaction(Path(job.root)) as database:
                        learn(database, work, impacts, self.society.blobs.get)
                return Learned()
        raise NotUnderstood

    async def _prioritize(self, brief: Brief, suite: Suite) -> Order:
        job, request = brief.job, brief.job.suite
        if request is None:
            raise NotUnderstood
        if request.replay is not None:
            return replayed_order(suite, request.replay)
        with transaction(Path(job.root), writing=False) as database:
            history = read_history(database)
        facts = tuple({fact for table in history.facts.values() for fact in table})
        work = CheckFacts(facts=self.society.blobs.put(pack_facts(facts)))
        changes = await self.delegate(
            needs.SUITE_EXECUTION, brief, work, Changes, needs.PATIENCE_SECONDS
        )
        impacts = self._impacts[job.id] = Impacts(
            history, {facts[i] for i in changes.stale}, changes.loaded
        )
        return order_tests(suite, history, impacts, request.changed, job.budget, job.jobs)
