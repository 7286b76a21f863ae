"""The agent of an add-on tester."""

from __future__ import annotations

import contextlib
from typing import ClassVar, cast

from ..languages.python.addons import AddOn, suggestions
from ..languages.python.workbench import Workbench
from ..ontology.suggestions import Suggest
from ..ontology.tasks import Result, Task
from ..sandbox.process import Worker
from ..society.member import Member, NotUnderstood


class _AddOnTester(Member):
    add_on: ClassVar[AddOn]

    async def join(self) -> None:
        offer, workshop = self.add_on.capability, self.society.workshop
        assert offer
        self.capabilities = (offer,)
        if self.add_on.imports_code:
            self.capabilities = tuple(map(offer.within, workshop.environments))
        # A process for each job, so that nothing of one job's reaches another.
        self._processes: dict[str, tuple[Worker, contextlib.AsyncExitStack]] = {}
        await super().join()

    async def perform(self, task: Task) -> Result:
        if not isinstance(work := task.work, Suggest):
            raise NotUnderstood
        job = task.brief.job
        if job.id not in self._processes or not self._processes[job.id][0].is_alive:
            self.forget(job.id)
            bench, stack = None, contextlib.AsyncExitStack()
            if self.add_on.imports_code:
                bench = (await self.society.workshop.site(job, self.fetch)).bench
            self._processes[job.id] = (
                await stack.enter_async_context(
                    self.add_on.started(cast("Workbench | None", bench))
                ),
                stack,
            )
        return await suggestions(self._processes[job.id][0], work)

    def forget(self, job: str) -> None:
        if job in self._processes:
            self.in_background(self._processes.pop(job)[1].aclose())

    async def stop(self) -> None:
        await super().stop()
        for _, stack in self._processes.values():
            await stack.aclose()


def role_for(add_on: AddOn) -> type[Member]:
    return type(add_on.name, (_AddOnTester,), {"role": add_on.name, "add_on": add_on})
