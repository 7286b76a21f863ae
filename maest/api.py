"""`maest.test`: one job, on a society that lives as long as it does."""

from __future__ import annotations

import asyncio
import concurrent.futures
import importlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from .core.errors import UsageError
from .languages.python.workbench import Workbench
from .ontology.messages import Message, Progress
from .ontology.program import Job
from .ontology.report import Report
from .settings import job_for
from .store.jobs import Jobs

_POLL_SECONDS = 0.05

StrPath = str | os.PathLike[str]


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
    project = Path(root).resolve()
    if not project.is_dir():
        raise UsageError(f"root is {os.fspath(root)!r}, which is not a folder")
    if not all(isinstance(target, str | os.PathLike) for target in targets):
        raise UsageError("give each target as its own argument, a string or a path")
    given = {"budget": budget, "out": out, "python": python, "jobs": jobs, "seed": seed}
    named = {"targets": [os.fspath(target) for target in targets] or None, "env": env, "read": read}
    job = job_for(project, given | named, confined=not unconfined)

    store = Jobs(project)
    store.begin(job)
    job = job.model_copy(update={"earlier_faults": store.earlier_faults()})
    report = _Run(job, on_progress, on_message).wait()
    report = report.model_copy(update={"seconds": round(time.monotonic() - start, 2)})
    try:
        store.finish(report)
    except UsageError as error:
        return report.model_copy(update={"undone": (*report.undone, str(error))})
    return report


# Imported into a test module, it is not a test.
test.__test__ = False  # type: ignore[attr-defined]


class _Run:
    """On a thread of its own, so that the caller may have an event loop, and gets the Ctrl-C."""

    def __init__(
        self,
        job: Job,
        on_progress: Callable[[Progress], None] | None,
        on_message: Callable[[Message], None] | None,
    ) -> None:
        self._job = job
        self._on_progress = on_progress
        self._on_message = on_message
        self._interrupts = 0

    def wait(self) -> Report:
        with concurrent.futures.ThreadPoolExecutor(1, "maest") as thread:
            future = thread.submit(asyncio.run, self._supervised())
            while not future.done():
                try:
                    concurrent.futures.wait([future])
                except KeyboardInterrupt:
                    self._interrupts += 1
        if report := future.result():
            return report
        raise KeyboardInterrupt

    async def _supervised(self) -> Report | None:
        running = asyncio.ensure_future(self._run())
        while not running.done() and self._interrupts < 2:
            await asyncio.wait([running], timeout=_POLL_SECONDS)
        if running.cancel():
            await asyncio.gather(running, return_exceptions=True)
            return None
        return running.result()

    async def _run(self) -> Report:
        job = self._job
        bench = Workbench(job)
        try:
            # SPADE takes half a second to import; the worker imports the program meanwhile.
            await asyncio.to_thread(importlib.import_module, ".roles.team", __package__)
            from .roles.team import assemble
            from .society.society import Society

            async with Society(job.jobs, self._on_message) as society:
                society.benches[job.id] = bench
                interface = await assemble(society)
                interface.on_progress = self._on_progress
                watching = asyncio.ensure_future(self._when_interrupted(interface.cancel_job))
                try:
                    return await interface.submit_job(job)
                finally:
                    watching.cancel()
        finally:
            await bench.close()

    async def _when_interrupted(self, cancel: Callable[[Job], None]) -> None:
        while not self._interrupts:
            await asyncio.sleep(_POLL_SECONDS)
        cancel(self._job)
