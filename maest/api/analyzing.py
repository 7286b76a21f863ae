"""`maest.analyze`: static testing alone. And `maest.accept`, for the findings of any job."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from ..cluster.sites import Site
from ..core.errors import UsageError
from ..languages.choosing import bench_for
from ..ontology.messages import Message
from ..ontology.report import AnalysisReport, Report
from ..project import StrPath, project_root
from ..settings import analysis_job_for
from ..store import accepted
from ..store.jobs import Jobs
from .host import host

_JOBS_SEARCHED = 30


def analyze(
    *targets: StrPath,
    python: StrPath | None = None,
    cflags: str | Sequence[str] | None = None,
    paths: bool = False,
    cluster: StrPath | None = None,
    root: StrPath = ".",
    on_message: Callable[[Message], None] | None = None,
) -> AnalysisReport:
    """Analyses the targets as `maest analyze` would in the folder `root`. None of the code runs."""
    project = project_root(root)
    job = analysis_job_for(
        project,
        {
            "targets": [os.fspath(target) for target in targets] or None,
            "python": python,
            "cflags": cflags,
        },
    ).model_copy(update={"paths": paths})
    if cluster is not None:
        from .submitting import Listener, submit

        return cast("AnalysisReport", submit(job, project / cluster, Listener(None, on_message)))

    async def main(interrupted: asyncio.Event) -> AnalysisReport:
        bench = bench_for(job)
        try:
            from ..roles.team import assemble_for_analysis
            from ..society.society import Society

            async with Society(1, on_message, over_xmpp=False) as society:
                society.workshop.give(job.id, Site(bench))
                return await (await assemble_for_analysis(society)).analyse(job, interrupted)
        finally:
            await bench.close()

    return host(main, patience=0)


def accept(*ids: str, root: StrPath = ".") -> dict[str, str]:
    """Keeps these findings quiet from now on, and says what each was."""
    project, wanted = project_root(root), [id_.lower() for id_ in ids]
    known = _findings(project)
    if not known.keys() >= set(wanted):
        # `maest analyze` stores no job.
        known |= {a.id: f"{a.unit}: {a.message}" for a in analyze(root=project).anomalies}
    known |= dict.fromkeys(accepted.accepted_ids(project) - known.keys(), "accepted before")
    if unknown := [id_ for id_ in wanted if id_ not in known]:
        raise UsageError(f"no recent finding has the id {unknown[0]!r}; each is shown with its own")
    accepted.accept(project, found := {id_: known[id_] for id_ in wanted})
    return found


def _findings(root: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for record in Jobs(root).latest(_JOBS_SEARCHED, command="test"):
        if isinstance(report := record.report, Report):
            listed = (*report.faults, *report.worth_a_look, *report.contradictions)
            found |= {f.id: f"{f.unit} {f.headline}" for f in listed}
            found |= {a.id: f"{a.unit}: {a.message}" for a in report.anomalies}
    return found
