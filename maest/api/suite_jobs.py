"""Runs of one suite on one society: a single run, or one after each change."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import UsageError
from ..ontology.messages import Message, Progress
from ..ontology.program import Job, SuiteRequest
from ..ontology.report import RunReport
from ..sandbox.collector import Collector
from ..settings import suite_job_for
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

    def run(
        self,
        collector: Collector,
        start: float,
        changed: bool,
        replay: str | None,
        watch: Callable[[RunReport], None] | None,
    ) -> RunReport:
        request = SuiteRequest(arguments=self._arguments, changed=changed)
        request = request if replay is None else self._replaying(replay)
        job = self._begin(request)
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

    def _replaying(self, job: str) -> SuiteRequest:
        found = self._store.latest(1, job, finished=True, command="run")
        if not found or not isinstance(report := found[0].report, RunReport):
            raise UsageError(
                f"no finished run {job} to replay; `maest jobs` lists them".replace("  ", " ")
            )
        lanes = tuple(
            tuple(report.tests[position].id for position in lane) for lane in report.lanes
        )
        return SuiteRequest(arguments=self._arguments or report.arguments, replay=lanes)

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
        async with collector.connected():
            interface.society.collectors[job.id] = collector
            try:
                report = await interface.run_suite(job, interrupted)
            finally:
                del interface.society.collectors[job.id]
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
                    collector = collectors.enter_context(Collector(job.python, self._root))
                    collector.collect(self._arguments, ahead=True)
                    if not (files := await watcher.next_changes()):
                        return report.model_copy(update={"interrupted": True})
                    start = time.monotonic()
                    if not await asyncio.to_thread(collector.catch_up, files):
                        collector = collectors.enter_context(Collector(job.python, self._root))
                        collector.collect(self._arguments)
                    job = self._begin(SuiteRequest(arguments=self._arguments, changed=True))
                    report = await self._carry_out(interface, job, collector, interrupted, start)
