"""Loads the program, and replays cases on it uninstrumented, in fresh processes."""

from __future__ import annotations

import asyncio

from ..languages.python.replaying import execute
from ..ontology.program import Survey
from ..ontology.tasks import Execute, Inspect, Result, Task
from ..society.member import Member, NotUnderstood
from . import needs


class Execution(Member):
    role = "execution"
    capabilities = (needs.EXECUTION,)
    clonable = True

    async def perform(self, task: Task) -> Result:
        job = task.brief.job.id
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
