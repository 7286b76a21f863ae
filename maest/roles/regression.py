"""Plans a run of an existing suite: has it collected, ordered, executed and learned from."""

from __future__ import annotations

import asyncio
import functools
from typing import Any

from ..core.errors import MaestError, UsageError
from ..ontology.messages import Progress
from ..ontology.report import RunReport
from ..ontology.suite import (
    Attempts,
    CloseLanes,
    Collect,
    EndRun,
    Learn,
    Learned,
    LeaveOut,
    Order,
    Prioritize,
    Publish,
    RunTests,
    Suite,
)
from ..ontology.tasks import Brief, Plan, Result, Task
from ..regression.conductor import Conductor
from ..regression.summary import collection_errors, summarise_run
from ..society.member import Member, NotUnderstood
from . import needs


class RegressionPlanning(Member):
    role = "planning"
    capabilities = (needs.REGRESSION_PLANNING,)

    async def perform(self, task: Task) -> Result:
        brief, job = task.brief, task.brief.job
        if not isinstance(task.work, Plan) or job.suite is None:
            raise NotUnderstood
        suite = await self.delegate(needs.SUITE_EXECUTION, brief, Collect(), Suite, needs.NO_LIMIT)
        if suite.status is not None:
            return RunReport(
                job=job.id, tests=tuple(collection_errors(suite)), pytest_status=suite.status
            )

        order = await self.delegate(
            needs.PRIORITIZATION, brief, Prioritize(suite=suite), Order, needs.PATIENCE_SECONDS
        )
        execute = functools.partial(self._execute, brief)
        conductor = Conductor(
            suite,
            order,
            execute,
            self.cancelled[job.id].is_set,
            functools.partial(self._announce, brief),
        )
        ending: dict[str, Any] = {}
        try:
            planned = order.planned()
            await execute(
                LeaveOut(tests=tuple(i for i in range(len(suite.tests)) if i not in planned))
            )
            if job.suite.replay is None:
                await conductor.conduct(job.jobs, job.budget)
            else:
                await conductor.replay(order.groups)
        except MaestError as error:
            conductor.stop = "lost"
            ending["undone"] = (str(error),)

        # pytest writes its summary while the results are stored.
        steps = [self._learn(brief, conductor)]
        if not ending:
            steps.append(self._end(brief))
        for found in await asyncio.gather(*steps):
            ending |= found
        return summarise_run(job.id, conductor).model_copy(update=ending)

    async def _execute(
        self, brief: Brief, work: RunTests | CloseLanes | Publish | LeaveOut
    ) -> Attempts:
        return await self.delegate(needs.SUITE_EXECUTION, brief, work, Attempts, needs.NO_LIMIT)

    async def _learn(self, brief: Brief, conductor: Conductor) -> dict[str, Any]:
        # A replay's failures are not rechecked, so they are nothing to go by.
        is_replay = brief.job.suite and brief.job.suite.replay is not None
        work = Learn(
            results=() if is_replay else tuple(conductor.results.values()),
            closing=conductor.closing,
        )
        try:
            learned = await self.delegate(
                needs.PRIORITIZATION, brief, work, Learned, needs.PATIENCE_SECONDS
            )
        except (MaestError, UsageError) as error:
            return {"undone": (f"the results could not be stored: {error}",)}
        return {"warnings": learned.warnings}

    async def _end(self, brief: Brief) -> dict[str, Any]:
        ended = await self.delegate(needs.SUITE_EXECUTION, brief, EndRun(), Suite, needs.NO_LIMIT)
        return {"pytest_status": ended.status}

    def _announce(self, brief: Brief, stage: str) -> None:
        self.report_progress(brief, Progress(job=brief.job.id, stage=stage))
