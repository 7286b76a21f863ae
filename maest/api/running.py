"""`maest.run`: the project's own suite. Imports little, so that pytest starts first."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..core.errors import UsageError
from ..project import StrPath, project_python, project_root
from ..sandbox.collector import Collector
from ..store.database import state_path

if TYPE_CHECKING:
    from ..ontology.jobs import Progress
    from ..ontology.messages import Message
    from ..ontology.report import RunReport


def run(
    *pytest_arguments: str,
    changed: bool = False,
    coverage: bool = False,
    budget: float | None = None,
    replay: str | None = None,
    python: StrPath | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    cluster: StrPath | None = None,
    env: Sequence[str] | None = None,
    read: Sequence[StrPath] | None = None,
    root: StrPath = ".",
    watch: Callable[[RunReport], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_message: Callable[[Message], None] | None = None,
) -> RunReport:
    """Runs the suite as `maest run` would in the folder `root`, and returns the report.

    pytest writes to this process's standard output; on a `cluster`, what it says is the report's
    `output`, and `env` and `read` name variables and files to send along.
    With `coverage`, pytest-cov measures the lines that run, for the report's `coverage`.
    `replay` is a job's id, or "" for the latest.
    With `watch`, runs again after each change until Ctrl-C, and gives `watch` each report.
    Errors, Ctrl-C and the callbacks are as for `maest.test`.
    """
    start, project = time.monotonic(), project_root(root)
    if not all(isinstance(argument, str) for argument in pytest_arguments):
        raise UsageError("give each of pytest's arguments on its own, as a string")
    if replay is not None and (changed or budget or watch):
        raise UsageError(
            "--replay repeats a run as it was; leave out --changed, --budget and --watch"
        )
    given = {
        "python": python,
        "jobs": jobs,
        "budget": budget,
        "seed": seed,
        "env": env,
        "read": read,
    }
    if cluster is not None:
        from .suite_jobs import SuiteJobs

        if watch:
            raise UsageError("--watch is for this machine; leave out --cluster")
        if coverage:
            raise UsageError("a cluster measures no coverage of a suite; leave out --cobertura")
        suite_jobs = SuiteJobs(project, given, pytest_arguments, on_progress, on_message)
        return suite_jobs.submit(project / cluster, changed, replay)
    with Collector(
        project_python(project, python), project, state=state_path(project)
    ) as collector:
        from .suite_jobs import SuiteJobs

        suite_jobs = SuiteJobs(project, given, pytest_arguments, on_progress, on_message)
        with suite_jobs.measuring_coverage() if coverage else contextlib.nullcontext():
            return suite_jobs.run(collector, start, changed, replay, watch)
