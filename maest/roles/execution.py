"""Runs code: replays generated cases in fresh processes, and runs batches of an existing suite."""

from __future__ import annotations

import asyncio

from ..languages.python.replaying import execute
from ..languages.python.suite_running import SuiteWork, carry_out
from ..ontology.program import Survey
from ..ontology.tasks import Execute, Inspect, Result, Task
from ..society.member import Member, NotUnderstood
from . import needs


class Execution(Member):
    role = "execution"
    capabilities = (needs.EXECUTION, needs.SUITE_EXECUTION)
    clonable = True

    async def perform(self, task: Task) -> Result:
        job = task.brief.job.id
        if isinstance(task.work, SuiteWork):
            collector, blobs = self.society.collectors[job], self.society.blobs
            return await carry_out(task.work, collector, self.name, blobs, self.cancelled[job])
        bench = self.society.benches[job]
        match task.work:
            case Execute() as work:
                return await execute(bench, work)
            case Inspect():
                # An import may hang, and Ctrl-C should not wait for it.
                surveying = asyncio.ensure_future(bench.survey())
                cancelled = asyncio.ensure_future(self.cancelled[job].wait())
                await asyncio.wait([surveying, cancelled], return_when=asyncio.FIRST_COMPLETED)
                cancelled.cancel()
                return Survey() if surveying.cancel() else surveying.result()
        raise NotUnderstood
