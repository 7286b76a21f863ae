"""Plans a run of an existing suite: has it collected, ordered, executed and learned from."""

from __future__ import annotations

import asyncio
import functools
import time
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from ..core.errors import Lost, MaestError, UsageError
from ..core.text import counted
from ..ontology.jobs import Progress
from ..ontology.messages import Provider
from ..ontology.program import Job
from ..ontology.report import RunReport
from ..ontology.statements import Statements
from ..ontology.suite import (
    Attempts,
    Collect,
    Counted,
    EndRun,
    Learn,
    Learned,
    LeaveOut,
    Order,
    Prioritize,
    Suite,
)
from ..ontology.tasks import Brief, Plan, Result, Task, Work
from ..regression.conductor import Conductor
from ..regression.dispersal import Dispersal, HomeLost
from ..regression.summary import collection_errors, failure_output, status_of, summarise_run
from ..society.member import Member, NotUnderstood
from ..store.history import pack_facts
from . import needs

_MOST_HOMES = 3
_PROGRESS_SECONDS = 5
_NEVER_HOLDS = "setup:\t?"


@functools.cache
def _notes() -> TypeAdapter[Sequence[Counted]]:
    return TypeAdapter(Sequence[Counted])


class SuitePlanning(Member):
    """Knows how many agents can run a job's suite."""

    role = "planning"

    async def join(self) -> None:
        self._executors: tuple[Provider, ...] = ()
        await super().join()
        if self.society.is_cluster:
            await self.subscribe(
                needs.SUITE_EXECUTION, functools.partial(setattr, self, "_executors")
            )

    def lanes(self, job: Job) -> int:
        if not self.society.is_cluster:
            return job.jobs
        need = needs.SUITE_EXECUTION.within(job.environment)
        able = sum(any(c.satisfies(need) for c in agent.capabilities) for agent in self._executors)
        return min(max(able, 1), job.jobs)


class RegressionPlanning(SuitePlanning):
    capabilities = (needs.REGRESSION_PLANNING,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Plan) or task.brief.job.suite is None:
            raise NotUnderstood
        for _ in range(_MOST_HOMES):
            try:
                return await _Run(self, task.brief).report()
            except HomeLost as error:
                cause = error
        raise MaestError(f"the suite needs one agent throughout, and lost {_MOST_HOMES}: {cause}")


class _Run:
    def __init__(self, planner: RegressionPlanning, brief: Brief) -> None:
        assert brief.job.suite
        self._planner = planner
        self._brief = brief
        self._job = job = brief.job
        self._replay = brief.job.suite.replay
        self._journal = planner.society.journal
        # It goes with every batch.
        slim = {
            "suite": brief.job.suite.model_copy(update={"replay": None}),
            "statements": Statements(),
        }
        self._execution = Brief(job=job.model_copy(update=slim), client=brief.client)
        self._dispersal: Dispersal | None = None
        self._lanes, self._counted, self._reported = (
            planner.lanes(job),
            time.monotonic(),
            time.monotonic(),
        )

    def lanes(self) -> int:
        if self._dispersal and self._dispersal.home:
            return 1
        if time.monotonic() - self._counted > 0.5:
            self._lanes, self._counted = self._planner.lanes(self._job), time.monotonic()
        return self._lanes

    async def _have(self, work: Work, expected: type[Any] = Attempts, **routing: Any) -> Any:
        need, brief = needs.SUITE_EXECUTION, self._execution
        return await self._planner.delegate(need, brief, work, expected, needs.NO_LIMIT, **routing)

    async def report(self) -> RunReport:
        planner, job = self._planner, self._job
        suite: Suite = await self._have(Collect(), Suite, spread=self.lanes())
        if suite.status is not None:
            errors = tuple(collection_errors(suite))
            return RunReport(
                job=job.id, tests=errors, pytest_status=suite.status, output=suite.output
            )
        if planner.society.is_cluster:
            tests = await planner.stored(pack_facts(suite.tests))
            self._execution = self._execution.model_copy(update={"survey": tests})
            unknown = await planner.stored(pack_facts([_NEVER_HOLDS]))
            self._dispersal = Dispersal(suite, self._have, self.lanes, unknown)

        self._brief = self._brief.model_copy(
            update={"job": job.model_copy(update={"jobs": self.lanes()})}
        )
        order = await planner.delegate(
            needs.PRIORITIZATION,
            self._brief,
            Prioritize(suite=suite),
            Order,
            needs.PATIENCE_SECONDS,
        )
        execute = self._dispersal.execute if self._dispersal else self._have
        is_cancelled = planner.cancelled[job.id].is_set
        conductor = self._conductor = Conductor(suite, order, execute, is_cancelled, self._announce)
        planned = order.planned()
        if self._dispersal:
            self._resume(len(planned))
        ending: dict[str, Any] = {}
        try:
            await execute(
                LeaveOut(tests=tuple(i for i in range(len(suite.tests)) if i not in planned))
            )
            if self._replay is None:
                await conductor.conduct(self.lanes, job.budget)
            else:
                await conductor.replay(order.groups)
        except MaestError as error:
            conductor.stop = "lost"
            ending["undone"] = (str(error),)

        # pytest writes its summary while the results are stored.
        for found in await asyncio.gather(self._learn(), self._end(has_failed=bool(ending))):
            ending |= found
        report = summarise_run(job.id, conductor)
        return report.model_copy(
            update=ending | {"undone": report.undone + ending.get("undone", ())}
        )

    def _resume(self, planned: int) -> None:
        """Takes up what an earlier start of the job counted, and notes what this one does."""
        assert self._journal and self._dispersal
        journal, job, conductor = self._journal, self._job.id, self._conductor
        is_noted = not self._dispersal.home and self._replay is None
        if is_noted:
            conductor.resume(r for note in journal.notes(job) for r in _notes().validate_json(note))
        left = planned - len(conductor.results)
        self._announce(f"running {counted(left, 'test')} on {counted(self.lanes(), 'agent')}")

        def note(results: Sequence[Counted]) -> None:
            if is_noted:
                journal.note(job, _notes().dump_json(results).decode())
            for result in results:
                if result.attempt.is_failure:
                    self._announce(f"{result.attempt.outcome.upper()} {result.id}")
            if time.monotonic() - self._reported > _PROGRESS_SECONDS:
                self._reported = time.monotonic()
                self._announce(f"{len(conductor.results):,} of {counted(planned, 'test')} done")

        conductor.on_counted = note

    async def _learn(self) -> dict[str, Any]:
        # A replay's failures are not rechecked, so they are nothing to go by.
        results = tuple(self._conductor.results.values()) if self._replay is None else ()
        work = Learn(results=results, closing=self._conductor.closing)
        try:
            learned = await self._planner.delegate(
                needs.PRIORITIZATION, self._brief, work, Learned, needs.PATIENCE_SECONDS
            )
        except (MaestError, UsageError) as error:
            return {"undone": (f"the results could not be stored: {error}",)}
        return {"warnings": learned.warnings, "risks": learned.risks, "learning": learned.learning}

    async def _end(self, has_failed: bool) -> dict[str, Any]:
        conductor, home = self._conductor, self._dispersal.home if self._dispersal else ""
        if self._dispersal and (has_failed or not home):
            return {"pytest_status": status_of(conductor), "output": failure_output(conductor)}
        if has_failed:
            return {}
        try:
            ended: Suite = await self._have(EndRun(), Suite, agent=home, attempts=1)
        except Lost as error:
            raise (HomeLost(str(error)) if home else error) from None
        return {"pytest_status": ended.status, "output": ended.output}

    def _announce(self, stage: str) -> None:
        self._planner.report_progress(self._brief, Progress(job=self._job.id, stage=stage))
