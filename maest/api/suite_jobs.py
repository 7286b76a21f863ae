"""Runs of one suite on one society: a single run, or one after each change."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ..cluster.sites import Site
from ..core.errors import UsageError
from ..ontology.jobs import Progress
from ..ontology.messages import Message
from ..ontology.program import Job, SuiteRequest
from ..ontology.report import RunReport
from ..sandbox.collector import Collector
from ..settings import MOST_JOBS, suite_job_for
from ..store.database import state_folder, state_path
from ..store.jobs import Jobs
from .host import host

if TYPE_CHECKING:
    from ..roles.interface import Interface


class SuiteJobs:
    def __init__(
        self,
        root: Path,
        given: Mapping[str, Any],
        arguments: Sequence[str],
        on_progress: Callable[[Progress], None] | None,
        on_message: Callable[[Message], None] | None,
    ) -> None:
        self._root = root
        self._given = given
        self._arguments = tuple(arguments)
        self._on_progress = on_progress
        self._on_message = on_message
        self._store = Jobs(root)
        self._coverage: Path | None = None

    @contextlib.contextmanager
    def measuring_coverage(self) -> Iterator[None]:
        """One run at a time: two would share this file, and pytest-cov's own."""
        self._coverage = state_path(self._root) / "coverage.xml"
        is_asked = any(word.partition("=")[0] == "--cov" for word in self._arguments)
        self._arguments += (*["--cov"] * (not is_asked), f"--cov-report=xml:{self._coverage}")
        with contextlib.ExitStack() as stack:
            try:
                lock = stack.enter_context((state_folder(self._root) / "coverage.lock").open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError("another run is measuring coverage here; wait for it") from None
            except OSError as error:
                raise UsageError(f"cannot keep {self._coverage}: {error.strerror}") from None
            yield

    def run(
        self,
        collector: Collector,
        start: float,
        changed: bool,
        replay: str | None,
        watch: Callable[[RunReport], None] | None,
    ) -> RunReport:
        job = self._begin(request := self._request(changed, replay))
        collector.collect(request.arguments)

        async def main(interrupted: asyncio.Event) -> RunReport:
            # pytest collects while SPADE is imported.
            from ..roles.team import assemble_for_suites
            from ..society.society import Society

            async with Society(job.jobs, self._on_message, over_xmpp=False) as society:
                interface = await assemble_for_suites(society)
                interface.on_progress = self._on_progress
                if watch:
                    return await self._watch(interface, job, collector, interrupted, watch)
                return await self._carry_out(interface, job, collector, interrupted, start)

        return host(main)

    def submit(self, cluster: Path, changed: bool, replay: str | None) -> RunReport:
        from .submitting import Listener, submit

        given = {"jobs": MOST_JOBS} | {k: v for k, v in self._given.items() if v is not None}
        job = suite_job_for(self._root, given, self._request(changed, replay), is_remote=True)
        return cast(
            "RunReport", submit(job, cluster, Listener(self._on_progress, self._on_message))
        )

    def _request(self, changed: bool, job: str | None) -> SuiteRequest:
        """`job` is the one to replay."""
        if job is None:
            return SuiteRequest(arguments=self._arguments, changed=changed)
        found = self._store.latest(1, job, finished=True, command="run")
        if not found or not isinstance(report := found[0].report, RunReport):
            raise UsageError(
                f"no finished run {job} to replay; `maest jobs` lists them".replace("  ", " ")
            )
        lanes = tuple(
            tuple(report.tests[position].id for position in lane) for lane in report.lanes
        )
        return SuiteRequest(arguments=self._arguments or report.arguments, replay=lanes)

    def _collector(self, job: Job) -> Collector:
        return Collector(job.python, self._root, state=state_path(self._root))

    def _begin(self, request: SuiteRequest) -> Job:
        job = suite_job_for(self._root, self._given, request)
        self._store.begin(job.id, "run", request.arguments)
        return job

    async def _carry_out(
        self,
        interface: Interface,
        job: Job,
        collector: Collector,
        interrupted: asyncio.Event,
        start: float,
    ) -> RunReport:
        if self._coverage:
            self._coverage.unlink(missing_ok=True)
        async with collector.connected():
            interface.society.workshop.give(job.id, Site(collector=collector))
            try:
                report = await interface.run_suite(job, interrupted)
            finally:
                interface.society.workshop.release(job.id)
        if self._coverage and self._coverage.exists():
            from ..records.reading import read_record

            found = read_record(self._coverage.read_bytes(), str(self._coverage), self._root)
            own = (file for file in found.coverage if not file.file.startswith(("/", "../")))
            report = report.model_copy(update={"coverage": tuple(own)})
        return self._store.finish(report, time.monotonic() - start)

    async def _watch(
        self,
        interface: Interface,
        job: Job,
        collector: Collector,
        interrupted: asyncio.Event,
        show: Callable[[RunReport], None],
    ) -> RunReport:
        from ..regression.watching import Watcher

        async with Watcher(self._root, interrupted) as watcher:
            report = await self._carry_out(interface, job, collector, interrupted, time.monotonic())
            while True:
                show(report)
                with contextlib.ExitStack() as collectors:
                    # The next run is collected while there is nothing else to do.
                    collector = collectors.enter_context(self._collector(job))
                    collector.collect(self._arguments, ahead=True)
                    if not (files := await watcher.next_changes()):
                        return report.model_copy(update={"interrupted": True})
                    start = time.monotonic()
                    if not await asyncio.to_thread(collector.catch_up, files):
                        collector = collectors.enter_context(self._collector(job))
                        collector.collect(self._arguments)
                    job = self._begin(SuiteRequest(arguments=self._arguments, changed=True))
                    report = await self._carry_out(interface, job, collector, interrupted, start)
