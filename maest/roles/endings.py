"""What is made of a job that has ended on a cluster: its report, or a line for a list."""

from __future__ import annotations

import asyncio
import linecache
import tempfile
from pathlib import Path

from ..cluster.copies import read_bundle, synchronise
from ..cluster.sites import translated
from ..core.errors import MaestError, UsageError
from ..mutation.filling import mutation_report_of
from ..ontology.bundles import PROJECT, Bundle
from ..ontology.jobs import Ending
from ..ontology.mutation_report import AnyReport, MutationReport
from ..ontology.program import Job, Survey
from ..ontology.report import RunReport
from ..ontology.tasks import Conclusion, MutationResult
from ..oracles.findings import id_of
from ..oracles.summary import analysis_of, report_of, summarise
from ..reports.notes import outcome
from ..society.messenger import Messenger
from ..store import accepted


def report_from(ending: Ending, folders: dict[str, str], root: Path, out: Path) -> AnyReport:
    """Writes the job's tests to `out`. Raises the job's own failure, if it has no report."""
    if ending.has_failed:
        raise (UsageError if ending.usage else MaestError)(ending.failure)
    report = _report(translated(ending, folders), root, out)
    return report.model_copy(update={"transcript": ending.transcript})


def _report(ending: Ending, root: Path, out: Path) -> AnyReport:
    job, result = ending.job.model_copy(update={"root": str(root), "out": str(out)}), ending.result
    if job.suite:
        run = result if isinstance(result, RunReport) else RunReport(job=job.id)
        details = {"job": job.id, "arguments": job.suite.arguments, "messages": ending.messages}
        return run.model_copy(
            update=details | {"interrupted": run.interrupted or ending.interrupted}
        )
    if job.mutation:
        if not isinstance(result, MutationResult):
            result = MutationResult(report=MutationReport(job=job.id))
        return mutation_report_of(job, result, ending.interrupted, (), ending.messages)
    conclusion = result if isinstance(result, Conclusion) else Conclusion(survey=Survey())
    if job.static:
        return analysis_of(job, conclusion, (), ending.messages)
    return report_of(job, conclusion, ending.interrupted, (), ending.messages)


async def copy_sources(agent: Messenger, bundle: Bundle, root: Path) -> None:
    """What a report reads: it quotes the code, and knows a finding by its line's text."""
    files = {
        name: file
        for name, file in bundle.files.items()
        if name.endswith((".py", ".c", ".h")) or name == accepted.FILE
    }
    # Or it would keep the lines of every copy that has gone.
    linecache.checkcache()
    await agent.fetch(file.digest for file in files.values())
    await asyncio.to_thread(synchronise, root, files, {}, agent.society.blobs)


async def outcome_of(agent: Messenger, ending: Ending) -> str:
    """The heading that its report will have, without the cost of writing its tests."""
    if not isinstance(result := ending.result, Conclusion):
        report = result.report if isinstance(result, MutationResult) else result
        return outcome(report) if report else ""
    bundle = read_bundle(await agent.content(ending.job.bundle))
    with tempfile.TemporaryDirectory(prefix="maest-") as root:
        if accepted.FILE in bundle.files:
            await copy_sources(agent, bundle, Path(root))
            result = translated(result, {PROJECT: root})
        job = ending.job.model_copy(update={"root": root})
        return await asyncio.to_thread(_heading, job, result)


def _heading(job: Job, conclusion: Conclusion) -> str:
    if job.static:
        return outcome(analysis_of(job, conclusion, (), {}))
    quiet, survey = accepted.accepted_ids(Path(job.root)), conclusion.survey
    standing = tuple(f for f in conclusion.findings if id_of(f.claim, survey) not in quiet)
    return outcome(summarise(job.id, conclusion.model_copy(update={"findings": standing}), {}))
