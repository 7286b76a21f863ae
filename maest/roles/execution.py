"""Runs code: tries and replays generated cases, and runs batches of an existing suite."""

from __future__ import annotations

import asyncio
import hashlib

from ..cluster.sites import Site
from ..core.errors import UsageError
from ..languages.foreign import ForeignBench
from ..languages.python.replaying import execute
from ..languages.python.suite_running import SuiteWork, carry_out
from ..ontology.mutation import TakeBaseline, TryMutants
from ..ontology.program import Survey
from ..ontology.suggestions import ShowUnits, UnitViews
from ..ontology.suite import Attempts, CheckFacts, RunTests, Suite
from ..ontology.tasks import Execute, Inspect, Propose, Result, Task, Work
from ..society.member import NotUnderstood
from ..store.history import pack_facts, unpack_facts
from . import needs
from .working import Working, take_turn

_LONGEST_OUTPUT = 1 << 20


class Execution(Working):
    role = "execution"
    skills = (needs.EXECUTION, needs.SUITE_EXECUTION)
    languages = ("c", "executable")

    async def work(self, site: Site, task: Task, work: Work) -> Result:
        if isinstance(work, SuiteWork):
            return await self._run(site, task, work)
        if site.court and isinstance(work, TakeBaseline):
            return await site.court.baseline(work.files)
        if site.court and isinstance(work, TryMutants):
            return await site.court.try_mutants(work, self.cancelled[task.brief.job.id])
        if not (bench := site.bench):
            raise NotUnderstood
        match work:
            case Execute():
                return await (
                    bench.execute(work) if isinstance(bench, ForeignBench) else execute(bench, work)
                )
            case Propose():
                return await take_turn(site, "corpus" if work.recalled else "given", work)
            case ShowUnits(units=units):
                async with bench.worker(None) as worker:
                    return UnitViews(units=await worker.ask("show_units", 300, names=units))
            case Inspect():
                # An import may hang, and Ctrl-C should not wait for it.
                surveying = asyncio.ensure_future(bench.survey())
                cancelled = asyncio.ensure_future(self.cancelled[task.brief.job.id].wait())
                await asyncio.wait([surveying, cancelled], return_when=asyncio.FIRST_COMPLETED)
                cancelled.cancel()
                return Survey() if surveying.cancel() else surveying.result()
        raise NotUnderstood

    async def _run(self, site: Site, task: Task, work: SuiteWork) -> Result:
        assert site.collector
        if isinstance(work, CheckFacts):
            await self.fetch([work.facts])
        if isinstance(work, RunTests) and site.tests != task.brief.survey:
            await self._align(site, task.brief.survey)
        cancelled = self.cancelled[task.brief.job.id]
        result = await carry_out(work, site.collector, self.name, self.society.blobs, cancelled)
        if isinstance(result, Attempts):
            await self.share([result.facts, result.shared])
        if isinstance(result, Suite) and site.log:
            output = site.log.read_bytes()[-_LONGEST_OUTPUT:] if result.status is not None else b""
            details = {"agent": self.name, "output": output.decode(errors="replace")}
            return result.model_copy(update=details)
        return result

    async def _align(self, site: Site, digest: str) -> None:
        """A test is known by its position, so every agent must have them in one order."""
        assert site.collector
        async with site.aligning:
            if site.tests == digest:
                return
            own = site.outward(Suite(**await site.collector.described())).tests
            if hashlib.sha256(pack_facts(own)).hexdigest() != digest:
                wanted = unpack_facts(await self.content(digest))
                if sorted(own) != sorted(wanted):
                    odd = min(set(own) ^ set(wanted), default="one that is there twice")
                    raise UsageError(
                        f"{self.name} collected other tests than another agent did, such as {odd};"
                        " a test's id must be the same in every collection"
                    )
                places = {test: place for place, test in enumerate(own)}
                await site.collector.ask("arrange", order=[places[test] for test in wanted])
            site.tests = digest
