"""`maest.mutate`: mutation testing of the project's own suite."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, cast

from ..core.errors import UsageError
from ..core.text import printable
from ..languages.python.versions import changed_lines
from ..ontology.jobs import Progress
from ..ontology.messages import Message
from ..ontology.mutation_report import MutationReport
from ..project import StrPath, project_root
from ..settings import MOST_JOBS, mutation_job_for
from ..store.jobs import Jobs
from .host import host


def mutate(
    *targets: StrPath,
    pytest_arguments: Sequence[str] = (),
    changed: bool = False,
    since: str | None = None,
    survivors: bool = False,
    only: Sequence[str] | None = None,
    fill: bool = False,
    fail_under: float | None = None,
    timeout: float | None = None,
    budget: float | None = None,
    out: StrPath | None = None,
    python: StrPath | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    env: Sequence[str] | None = None,
    read: Sequence[StrPath] | None = None,
    unconfined: bool = False,
    cluster: StrPath | None = None,
    root: StrPath = ".",
    on_progress: Callable[[Progress], None] | None = None,
    on_message: Callable[[Message], None] | None = None,
) -> MutationReport:
    """Tries mutants as `maest mutate` would in the folder `root`, and returns the report.

    `only` are mutants' ids. Errors, Ctrl-C and the callbacks are as for `maest.test`.
    """
    start, project = time.monotonic(), project_root(root)
    if not all(isinstance(target, str | os.PathLike) for target in targets):
        raise UsageError("give each target as its own argument, a string or a path")
    if isinstance(pytest_arguments, str) or isinstance(only, str):
        raise UsageError("give pytest_arguments and only as lists of strings")
    store, named = Jobs(project), [os.fspath(target) for target in targets]
    request = {"arguments": tuple(pytest_arguments), "fill": fill}
    if survivors:
        if not (earlier := store.latest_mutation()):
            raise UsageError("--survivors are those of the last `maest mutate`, and there is none")
        only = [mutant.id for _, mutant in earlier.survivors if not only or mutant.id in only]
        named = named or list(earlier.targets)
        request["arguments"] = request["arguments"] or earlier.arguments
    if only is not None:
        request["only"] = tuple(name.strip().lower() for name in only)
    if changed or since is not None:
        request["lines"] = changed_lines(project, since)
    if cluster is not None and jobs is None:
        jobs = MOST_JOBS
    given: dict[str, Any] = {
        "budget": budget,
        "out": out,
        "python": python,
        "jobs": jobs,
        "seed": seed,
        "env": env,
    }
    given |= {"targets": named or None, "read": read, "fail_under": fail_under, "timeout": timeout}
    job = mutation_job_for(project, given, request, not unconfined)
    if cluster is not None:
        from .submitting import Listener, submit

        report = submit(job, project / cluster, Listener(on_progress, on_message))
        return _checked(cast("MutationReport", report), None if survivors else only)
    store.begin(job.id, "mutate", job.targets)

    async def main(interrupted: asyncio.Event) -> MutationReport:
        from ..roles.team import assemble_for_mutation
        from ..society.society import Society

        async with Society(job.jobs, on_message, over_xmpp=False) as society:
            interface = await assemble_for_mutation(society, job)
            interface.on_progress = on_progress
            return await interface.mutate(job, interrupted)

    report = _checked(host(main), None if survivors else only)
    return store.finish(report, time.monotonic() - start)


def _checked(report: MutationReport, only: Sequence[str] | None) -> MutationReport:
    known = {mutant.id for _, mutant in report.mutants}
    for name in only or ():
        if name.strip().lower() not in known and not report.problems:
            raise UsageError(
                f"the targets have no mutant {printable(name)}; its line may have changed"
            )
    return report
