"""`maest.test`: one job, on a society that lives as long as it does."""

from __future__ import annotations

import asyncio
import importlib
import os
import time
from collections.abc import Callable, Sequence

from ..core.errors import UsageError
from ..languages.python.workbench import Workbench
from ..ontology.messages import Message, Progress
from ..ontology.report import Report
from ..project import StrPath, project_root
from ..settings import job_for
from ..store.jobs import Jobs
from .host import host


def test(
    *targets: StrPath,
    budget: float | None = None,
    out: StrPath | None = None,
    python: StrPath | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    env: Sequence[str] | None = None,
    read: Sequence[StrPath] | None = None,
    unconfined: bool = False,
    root: StrPath = ".",
    on_progress: Callable[[Progress], None] | None = None,
    on_message: Callable[[Message], None] | None = None,
) -> Report:
    """Tests the targets as `maest test` would in the folder `root`, and returns the report.

    Raises `UsageError` for a request that cannot be carried out, and `MaestError` if maest fails.
    Ctrl-C returns the results so far, with `interrupted` set; a second one raises as usual.
    The callbacks run on another thread.
    """
    start = time.monotonic()
    project = project_root(root)
    if not all(isinstance(target, str | os.PathLike) for target in targets):
        raise UsageError("give each target as its own argument, a string or a path")
    given = {"budget": budget, "out": out, "python": python, "jobs": jobs, "seed": seed}
    named = {"targets": [os.fspath(target) for target in targets] or None, "env": env, "read": read}
    job = job_for(project, given | named, confined=not unconfined)

    store = Jobs(project)
    store.begin(job.id, "test", job.targets)
    job = job.model_copy(update={"earlier_faults": store.earlier_faults()})

    async def main(interrupted: asyncio.Event) -> Report:
        bench = Workbench(job)
        try:
            # These take half a second to import; the worker imports the program meanwhile.
            for slow in ("..roles.team", "..society.server"):
                await asyncio.to_thread(importlib.import_module, slow, __package__)
            from ..roles.team import assemble_for_testing
            from ..society.society import Society

            async with Society(job.jobs, on_message) as society:
                society.benches[job.id] = bench
                interface = await assemble_for_testing(society)
                interface.on_progress = on_progress
                return await interface.test(job, interrupted)
        finally:
            await bench.close()

    report = host(main)
    return store.finish(report, time.monotonic() - start)


# Imported into a test module, it is not a test.
test.__test__ = False  # type: ignore[attr-defined]
