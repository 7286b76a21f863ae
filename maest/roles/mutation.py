"""Mutation testing: the tester that makes the mutants, and the planning of their trial."""

from __future__ import annotations

import asyncio
import hashlib
import time
from pathlib import Path

from ..core.errors import MaestError, UsageError
from ..mutation.docket import Docket
from ..mutation.summary import mutation_report
from ..ontology.jobs import Progress
from ..ontology.mutation import (
    Baseline,
    Fates,
    MakeMutants,
    Mutants,
    TakeBaseline,
    Train,
    TryMutants,
)
from ..ontology.suite import Learned
from ..ontology.tasks import Brief, MutationResult, Plan, Result, Task
from ..society.member import NotUnderstood
from ..store.verdicts import Verdicts
from . import needs
from .filling import fill
from .regression import SuitePlanning

# A batch gives back what it has not begun by then, so that little is lost with it.
_BATCH_SECONDS = 1.0
_MOST_LOST_BATCHES = 3
# Of the time that the mutants took, what studying some may add.
_STUDY_SHARE, _LEAST_STUDY_SECONDS, _MOST_STUDIES = 0.03, 0.2, 60


class MutationPlanning(SuitePlanning):
    capabilities = (needs.MUTATION_PLANNING,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Plan) or not (request := task.brief.job.mutation):
            raise NotUnderstood
        run, cancelled = MutationRun(self, task.brief), self.cancelled[task.brief.job.id]
        result = await run.result()
        if (
            request.fill
            and result.report.survivors
            and not (result.report.undone or cancelled.is_set())
        ):
            result = await fill(self, task.brief, result.report)
        if not cancelled.is_set():
            run.finish()
        return result


class MutationRun:
    def __init__(self, planner: SuitePlanning, brief: Brief) -> None:
        assert brief.job.mutation
        self._planner, self._job, self._request = planner, brief.job, brief.job.mutation
        self._brief = brief
        self._cancelled = planner.cancelled[brief.job.id]
        self._undone: list[str] = []
        self._is_at_slow_ones = False

    def _announce(self, stage: str = "") -> None:
        docket = self._docket
        mutants, tried = len(docket.mutants), len(docket.fates)
        progress = Progress(
            job=self._job.id, stage=stage, mutants=mutants, tried=tried, detected=docket.detected
        )
        if not self._request.added:
            self._planner.report_progress(self._brief, progress)

    async def result(self) -> MutationResult:
        job, delegate = self._job, self._planner.delegate
        need = needs.MUTATION.within(job.environment)
        made = await delegate(need, self._brief, MakeMutants(), Mutants, needs.PATIENCE_SECONDS)
        self._files = tuple(made.sources)
        stated = self._request.model_dump_json(include={"arguments", "timeout", "added"})
        key = hashlib.sha256(f"{made.fingerprint} {stated} {job.env}".encode()).hexdigest()[:16]
        self._kept = Verdicts(Path(job.root), key)
        self._docket = docket = Docket(made.mutants, self._kept.earlier())
        resumed = len(docket.fates)
        if resumed < len(made.mutants):
            trying = asyncio.ensure_future(self._try_all(resumed))
            stopping = asyncio.ensure_future(self._cancelled.wait())
            try:
                await asyncio.wait([trying, stopping], return_when=asyncio.FIRST_COMPLETED)
                # A batch in hand ends with its current mutant, unless that is a slow one.
                if (await asyncio.wait([trying], timeout=_BATCH_SECONDS))[0]:
                    trying.result()
            finally:
                trying.cancel()
                stopping.cancel()
        return MutationResult(report=mutation_report(job, made, docket, resumed, self._undone))

    def finish(self) -> None:
        """Until now the same job would take over the verdicts, even after it began to fill."""
        if len(self._docket.fates) == len(self._docket.mutants):
            self._kept.forget()

    async def _try_all(self, resumed: int) -> None:
        docket, lanes = self._docket, self._planner.lanes(self._job)
        self._announce("running the suite as it is")
        baseline = await self._planner.delegate(
            needs.SUITE_EXECUTION,
            self._brief,
            TakeBaseline(files=self._files),
            Baseline,
            needs.NO_LIMIT,
            spread=lanes,
        )
        docket.settle((), (), Fates(flaky=baseline.flaky))
        self._announce(f"going on after {resumed:,} verdicts" if resumed else "trying mutants")
        start = time.monotonic()
        lanes = self._planner.lanes(self._job)
        await asyncio.gather(*(self._lane(lanes) for _ in range(lanes)))
        if not (self._cancelled.is_set() or self._undone or self._request.added):
            seconds = max((time.monotonic() - start) * _STUDY_SHARE, _LEAST_STUDY_SECONDS)
            await self._teach(baseline, seconds)

    async def _try(self, work: TryMutants) -> Fates:
        need = needs.SUITE_EXECUTION
        return await self._planner.delegate(need, self._brief, work, Fates, needs.NO_LIMIT)

    async def _lane(self, lanes: int) -> None:
        docket, losses = self._docket, 0
        while not self._cancelled.is_set() and (taken := docket.take(lanes))[0]:
            batch, slow = taken
            if slow and not self._is_at_slow_ones:
                self._is_at_slow_ones = True
                self._announce("trying the mutants whose tests take long")
            flaky = tuple(sorted(docket.flaky))
            work = TryMutants(
                files=self._files, mutants=batch, seconds=_BATCH_SECONDS, flaky=flaky, slow=slow
            )
            try:
                found = await self._try(work)
            except MaestError as error:
                docket.settle(batch, slow, Fates())
                if (losses := losses + 1) == _MOST_LOST_BATCHES:
                    return self._undone.append(f"mutants could not be tried: {error}")
                continue
            self._kept.add(found)
            docket.settle(batch, slow, found)
            self._announce()
        return None

    async def _teach(self, baseline: Baseline, seconds: float) -> None:
        docket = self._docket
        try:
            if sample := docket.worth_studying(_MOST_STUDIES, self._job.seed):
                work = TryMutants(files=self._files, mutants=sample, seconds=seconds, study=True)
                docket.studies += (await self._try(work)).fates
            lessons = Train(baseline=baseline, lessons=docket.lessons())
            await self._planner.delegate(
                needs.FAULT_REVEALING, self._brief, lessons, Learned, needs.PATIENCE_SECONDS
            )
        except (MaestError, UsageError) as error:
            self._undone.append(f"the test-case agents could not be trained: {error}")
