"""`--fill`: a search for tests that kill the survivors, then a trial of them on those survivors."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from ..cluster.addresses import FACILITATOR
from ..core.errors import MaestError, UsageError
from ..core.text import counted
from ..mutation.filling import drafts, proven
from ..ontology.bundles import PROJECT
from ..ontology.jobs import Progress
from ..ontology.messages import Cancel, Release
from ..ontology.mutation_report import MutationReport
from ..ontology.program import MutationRequest
from ..ontology.tasks import Brief, Conclusion, MutationResult, Plan
from ..planning.schedule import LONGEST_DEFAULT_BUDGET
from ..society.member import Member
from . import needs

FILLING_METHODS = ("partition", "random", "search", "mutation")
_LEAST_SECONDS, _SECONDS_A_SURVIVOR = 5, 0.4


async def fill(planner: Member, brief: Brief, report: MutationReport) -> MutationResult:
    job, survivors = brief.job, report.survivors
    assert job.mutation
    ids, files = tuple(m.id for _, m in survivors), tuple(dict.fromkeys(f for f, _ in survivors))
    budget = min(_LEAST_SECONDS + _SECONDS_A_SURVIVOR * len(ids), LONGEST_DEFAULT_BUDGET)
    search: dict[str, Any] = {"mutation": None, "survivors": ids, "fills": True}
    search |= {"methods": FILLING_METHODS, "ignores_suite": True, "budget": job.budget or budget}
    root, check = Path(PROJECT if planner.society.is_cluster else job.root), MutationReport(job="")

    def announce(stage: str) -> None:
        planner.report_progress(brief, Progress(job=job.id, stage=stage))

    try:
        announce(f"looking for tests that kill {counted(len(ids), 'survivor')}")
        async with _part(planner, brief, "fill", search) as part:
            found = await planner.delegate(needs.PLANNING, part, Plan(), Conclusion, needs.NO_LIMIT)
        if planner.cancelled[job.id].is_set():
            return MutationResult(report=report)
        if added := drafts(found, job, root):
            announce("trying the new tests on the survivors")
            arguments = ("-o", "addopts=", *added)
            trial = MutationRequest(
                arguments=arguments, only=ids, timeout=job.mutation.timeout, added=added
            )
            async with _part(
                planner, brief, "check", {"mutation": trial, "targets": files}
            ) as part:
                need = needs.MUTATION_PLANNING
                check = (
                    await planner.delegate(need, part, Plan(), MutationResult, needs.NO_LIMIT)
                ).report
    except (MaestError, UsageError) as error:
        undone = (*report.undone, f"no tests could be found for the survivors: {error}")
        return MutationResult(report=report.model_copy(update={"undone": undone}))
    unsearched = (
        f"no tests could be found for {problem.target}: {problem.message}"
        for problem in found.survey.problems
        if not problem.message.startswith("nothing to test")
    )
    report = report.model_copy(update={"undone": (*report.undone, *unsearched)})
    return proven(report, found, check, root)


@contextlib.asynccontextmanager
async def _part(
    planner: Member, brief: Brief, name: str, changes: dict[str, Any]
) -> AsyncIterator[Brief]:
    """A job of its own, which ends and is cancelled with this one."""
    job = brief.job.model_copy(update=changes | {"id": f"{brief.job.id}.{name}"})

    async def cancel() -> None:
        await planner.cancelled[brief.job.id].wait()
        planner.tell(FACILITATOR, "cancel", Cancel(job=job.id), conversation_id=job.id)

    cancelling = asyncio.ensure_future(cancel())
    try:
        yield Brief(job=job, client=brief.client)
    finally:
        cancelling.cancel()
        planner.tell(FACILITATOR, "request", Release(job=job.id))
