"""What the agents that run a project's code have in common."""

from __future__ import annotations

from typing import ClassVar

from ..cluster.addresses import INTERFACE
from ..cluster.sites import Site
from ..core.errors import Lost
from ..languages.c.sources import has_compiler
from ..ontology.capabilities import Capability
from ..ontology.jobs import Progress
from ..ontology.program import Job, Language
from ..ontology.tasks import Brief, Proposals, Propose, Result, Task, Work
from ..society.member import Member

# A worker's first turn also reads the program.
_SLACK_SECONDS = 300


class Working(Member):
    computes = True
    # Its capabilities are these, in each of this machine's environments.
    skills: ClassVar[tuple[Capability, ...]]
    # Beside Python, those in which it has the first of them.
    languages: ClassVar[tuple[Language, ...]] = ()

    async def join(self) -> None:
        environments = self.society.workshop.environments
        # On a laptop, the job itself says that a compiler is missing.
        can_compile = has_compiler() or not self.society.is_cluster
        others = [
            self.skills[0].for_languages(n) for n in self.languages if n != "c" or can_compile
        ]
        self.capabilities = tuple(
            s.within(e) for s in (*self.skills, *others) for e in environments
        )
        await super().join()

    async def work(self, site: Site, task: Task, work: Work) -> Result:
        raise NotImplementedError

    async def prepare(self, job: Job) -> None:
        if bench := (await self._site(Brief(job=job, client=INTERFACE))).bench:
            await bench.survey()

    async def _site(self, brief: Brief) -> Site:
        def say(stage: str) -> None:
            self.report_progress(brief, Progress(job=brief.job.id, stage=stage))

        return await self.society.workshop.site(brief.job, self.fetch, say)

    def is_ready(self, job: str) -> bool:
        return self.society.workshop.has(job)

    async def perform(self, task: Task) -> Result:
        workshop, job = self.society.workshop, task.brief.job
        site = await self._site(task.brief)
        try:
            return site.outward(await self.work(site, task, site.inward(task.work)))
        except Lost:
            if site.folders and workshop.has(job.id) and site is await self._site(task.brief):
                workshop.release(job.id)
            raise


async def take_turn(site: Site, tester: str, work: Propose) -> Proposals:
    assert site.bench
    async with site.bench.worker(None) as worker:
        request = work.model_dump(exclude={"kind"})
        found = await worker.ask("search", work.seconds + _SLACK_SECONDS, tester=tester, **request)
    return Proposals(**found)
