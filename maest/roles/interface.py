"""Takes the user's job, follows it, and gives back the report and the written tests."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ..cluster.addresses import FACILITATOR, INTERFACE
from ..core.errors import MaestError
from ..mutation.filling import mutation_report_of
from ..ontology.capabilities import Capability
from ..ontology.jobs import Progress
from ..ontology.learning import Assess, Describe
from ..ontology.messages import Cancel, Message
from ..ontology.mutation_report import MutationReport
from ..ontology.program import Job
from ..ontology.rankings import Profile, RiskReport
from ..ontology.report import AnalysisReport, Report, RunReport
from ..ontology.tasks import Brief, Conclusion, MutationResult, Plan
from ..oracles.summary import analysis_of, report_of
from ..society.member import Member, NotUnderstood
from ..society.transcript import Transcript
from . import needs

T = TypeVar("T")
R = TypeVar("R", Report, RunReport, AnalysisReport, MutationReport)


class Interface(Member):
    role = INTERFACE
    capabilities = (needs.REPORTING,)
    on_progress: Callable[[Progress], None] | None = None

    async def _plan(self, need: Capability, job: Job, expected: type[T], stop: asyncio.Event) -> T:
        """Once `stop` is set, the job winds up, and still reports what it has."""

        async def cancel() -> None:
            await stop.wait()
            self.cancelled[job.id].set()
            self.tell(FACILITATOR, "cancel", Cancel(job=job.id), conversation_id=job.id)

        cancelling = asyncio.ensure_future(cancel())
        self.society.transcripts[job.id] = Transcript()
        try:
            brief = Brief(job=job, client=self.name)
            return await self.delegate(need, brief, Plan(), expected, needs.NO_LIMIT)
        finally:
            cancelling.cancel()

    def _with_transcript(self, report: R, job: Job) -> R:
        exchanges = self.society.transcripts.pop(job.id).exchanges()
        return report.model_copy(update={"transcript": exchanges})

    async def run_suite(self, job: Job, stop: asyncio.Event) -> RunReport:
        sent = self.society.sent.copy()
        report = await self._plan(needs.REGRESSION_PLANNING, job, RunReport, stop)
        details = {
            "arguments": job.suite.arguments if job.suite else (),
            "interrupted": report.interrupted or stop.is_set(),
            "undone": (*report.undone, *self.society.failures),
            "messages": dict(self.society.sent - sent),
        }
        return self._with_transcript(report.model_copy(update=details), job)

    async def assess(self, job: Job) -> RiskReport:
        brief = Brief(job=job, client=self.name)
        return await self.delegate(
            needs.PRIORITIZATION, brief, Assess(), RiskReport, needs.NO_LIMIT
        )

    async def describe(self, job: Job, address: str) -> Profile:
        answer = await self.ask("request", Describe(job=job), address, needs.PATIENCE_SECONDS)
        if not isinstance(answer, Profile):
            raise MaestError(f"{address} answered with {answer.kind}")
        return answer

    async def test(self, job: Job, stop: asyncio.Event) -> Report:
        conclusion = await self._plan(needs.PLANNING, job, Conclusion, stop)
        interrupted = self.cancelled[job.id].is_set()
        report = report_of(job, conclusion, interrupted, self.society.failures, self.society.sent)
        return self._with_transcript(report, job)

    async def mutate(self, job: Job, stop: asyncio.Event) -> MutationReport:
        result = await self._plan(needs.MUTATION_PLANNING, job, MutationResult, stop)
        report = mutation_report_of(
            job, result, stop.is_set(), self.society.failures, self.society.sent
        )
        return self._with_transcript(report, job)

    async def analyse(self, job: Job, stop: asyncio.Event) -> AnalysisReport:
        conclusion = await self._plan(needs.PLANNING, job, Conclusion, stop)
        report = analysis_of(job, conclusion, self.society.failures, self.society.sent)
        return self._with_transcript(report, job)

    def hear(self, message: Message) -> None:
        if not isinstance(message.content, Progress):
            raise NotUnderstood
        if self.on_progress:
            self.on_progress(message.content)
