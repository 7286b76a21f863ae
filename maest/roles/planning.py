"""Sorts the units into classes, has each tested before its callers, and attributes the faults."""

from __future__ import annotations

import asyncio
import time

from ..ontology.analysis import CONFIRMABLE, Analyse, Analysis
from ..ontology.corpus import Corpus
from ..ontology.evidence import Claim
from ..ontology.jobs import Progress
from ..ontology.program import Survey
from ..ontology.tasks import Brief, Conclusion, Exercise, Inspect, Plan, Result, Task, Verdicts
from ..planning.attribution import findings, without_faults
from ..planning.classes import classes_of
from ..planning.resuming import budget_for_the_rest, corpus_after, settled_units
from ..planning.schedule import default_budget, first_shares
from ..society.member import Member, NotUnderstood
from . import needs

# What z3 may use: in `maest analyze`; and of a search's budget, or at least.
_STATIC_SECONDS, _ROOM_FOR_STATIC_SECONDS = 120.0, 3.0
_STATIC_SHARE, _LEAST_STATIC_SECONDS = 0.05, 0.15


class Planning(Member):
    role = "planning"
    capabilities = (needs.PLANNING,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Plan):
            raise NotUnderstood
        # Only one task needs the corpus, which is large.
        corpus, job = task.brief.job.corpus, task.brief.job.model_copy(update={"corpus": Corpus()})
        brief = task.brief.model_copy(update={"job": job})
        self._announce(brief, "building" if job.language == "c" else "importing")
        survey = await self.delegate(
            needs.EXECUTION, brief, Inspect(), Survey, needs.PATIENCE_SECONDS
        )
        if job.static:
            return Conclusion(survey=survey, analysis=await self._analyse(brief, _STATIC_SECONDS))
        if not survey.chosen:
            return Conclusion(survey=survey)
        digest = await self.stored(survey.model_dump_json().encode())
        brief = Brief(job=job, client=brief.client, survey=digest)

        budget = job.budget or default_budget(survey)
        # Beside the search. Against another version, only differences are of interest.
        seconds = (
            0
            if job.against or job.fills or job.language == "executable"
            else max(budget * _STATIC_SHARE, _LEAST_STATIC_SECONDS)
        )
        searched = asyncio.Event()
        # A short search on one core cannot spare the time.
        is_tight = budget * job.jobs < _ROOM_FOR_STATIC_SECONDS
        analysing = asyncio.ensure_future(
            self._analyse(brief, seconds, searched if is_tight else None)
        )
        try:
            conclusion = await self._test(
                brief, survey, budget, corpus, None if is_tight else analysing
            )
            searched.set()
            await asyncio.wait([analysing], timeout=0 if self.cancelled[job.id].is_set() else None)
        finally:
            analysing.cancel()
        if not analysing.done():
            return conclusion
        if error := analysing.exception():
            undone = (*conclusion.tally.undone, f"static testing was lost: {error}")
            return conclusion.model_copy(
                update={"tally": conclusion.tally.model_copy(update={"undone": undone})}
            )
        return conclusion.model_copy(update={"analysis": analysing.result()})

    async def _analyse(
        self, brief: Brief, seconds: float, after: asyncio.Event | None = None
    ) -> Analysis:
        if not seconds:
            return Analysis()
        if after:
            await after.wait()
        work, within = Analyse(seconds=seconds), 2 * needs.PATIENCE_SECONDS
        return await self.delegate(needs.STATIC_TESTING, brief, work, Analysis, within)

    async def _test(
        self,
        brief: Brief,
        survey: Survey,
        budget: float,
        corpus: Corpus,
        analysing: asyncio.Future[Analysis] | None,
    ) -> Conclusion:
        job, settled = brief.job, settled_units(brief.job, survey, corpus, budget)
        given = corpus.budget if settled else budget
        if corpus.settings:
            self._announce(brief, "stored cases")
            await self._exercise(
                brief, Exercise(units=(), seconds=0, corpus=corpus, settled=tuple(settled))
            )
        budget = budget_for_the_rest(survey, settled, budget)
        deadline = time.monotonic() + budget
        classes = classes_of({unit.name: unit.calls for unit in survey.units})
        chosen = dict.fromkeys(unit.name for unit in survey.chosen)
        rounds = [
            [name for name in names if name in chosen and name not in settled] for names in classes
        ]
        failed: list[Claim] = []
        for level, seconds in enumerate(first_shares(rounds, survey, budget / (1 + job.fills))):
            if rounds[level] and not self.cancelled[job.id].is_set():
                self._announce(brief, f"class C{level} of C0-C{len(classes) - 1}")
                verdicts = await self._exercise(
                    brief, Exercise(units=tuple(rounds[level]), seconds=seconds)
                )
                failed += verdicts.failed

        self._announce(brief, "units that still gain")
        done = (
            (await asyncio.wait([analysing], timeout=budget * _STATIC_SHARE))[0]
            if analysing
            else ()
        )
        anomalies = [a for each in done if not each.exception() for a in each.result().anomalies]
        anomalous = tuple(anomaly.unit for anomaly in anomalies if anomaly.kind in CONFIRMABLE)
        seconds = deadline - time.monotonic()
        rest = Exercise(units=tuple(chosen), seconds=seconds, last=True, anomalous=anomalous)
        verdicts = await self._exercise(brief, rest)
        level_of = {name: level for level, names in enumerate(classes) for name in names}
        found = findings([*failed, *verdicts.failed], level_of)
        tests = without_faults(verdicts.tests, found)
        left = corpus_after(job, survey, given, verdicts.tally.corpus, tests)
        return Conclusion(
            survey=survey,
            classes=tuple(map(tuple, classes)),
            findings=found,
            tests=tests,
            tally=verdicts.tally.model_copy(update={"corpus": left}),
        )

    async def _exercise(self, brief: Brief, work: Exercise) -> Verdicts:
        within = work.seconds + 2 * needs.PATIENCE_SECONDS
        return await self.delegate(needs.DYNAMIC_TESTING, brief, work, Verdicts, within)

    def _announce(self, brief: Brief, stage: str) -> None:
        if not brief.job.fills:
            self.report_progress(brief, Progress(job=brief.job.id, stage=stage))
