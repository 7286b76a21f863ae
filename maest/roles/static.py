"""The static testing agent, and the three that it directs."""

from __future__ import annotations

import asyncio
from typing import ClassVar

from ..analysis.process import analysed
from ..cluster.sites import Site
from ..ontology.analysis import Analyse, Analysis
from ..ontology.capabilities import Capability
from ..ontology.tasks import Result, Task, Work
from ..society.member import Member, NotUnderstood
from . import needs
from .working import Working


class StaticTesting(Member):
    role = "static"
    capabilities = (needs.STATIC_TESTING,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Analyse):
            raise NotUnderstood
        job, work = task.brief.job, task.work

        async def by(need: Capability) -> Analysis:
            return await self.delegate(
                need.within(job.environment), task.brief, work, Analysis, needs.PATIENCE_SECONDS
            )

        # In a job with dynamic testing, symbolic evaluation is the path tester's part.
        kinds = [needs.ANOMALIES, needs.INSPECTION, *[needs.SYMBOLIC] * job.paths]
        anomalies, figures, *evaluated = await asyncio.gather(*map(by, kinds))
        # The paths of a lone function are shown unasked.
        if job.static and not evaluated and sum(bool(row.line) for row in figures.metrics) == 1:
            evaluated = [await by(needs.SYMBOLIC)]
        evaluations = evaluated[0].evaluations if evaluated else ()
        return anomalies.model_copy(update={"metrics": figures.metrics, "evaluations": evaluations})


class _Analyst(Working):
    role: ClassVar[str]
    languages = ("c",)

    async def work(self, site: Site, task: Task, work: Work) -> Result:
        if not isinstance(work, Analyse) or not site.bench:
            raise NotUnderstood
        return Analysis(
            **await analysed(
                site.bench, self.role, (await site.bench.survey()).modules, work.seconds
            )
        )


class AnomalyAnalysis(_Analyst):
    role = "anomalies"
    skills = (needs.ANOMALIES,)


class CodeInspection(_Analyst):
    role = "inspection"
    skills = (needs.INSPECTION,)


class SymbolicEvaluation(_Analyst):
    role = "symbolic"
    skills = (needs.SYMBOLIC,)
