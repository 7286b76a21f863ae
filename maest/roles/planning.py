"""Sorts the units into classes, has each tested before its callers, and attributes the faults."""

from __future__ import annotations

import time

from ..ontology.evidence import Claim
from ..ontology.jobs import Progress
from ..ontology.program import Survey
from ..ontology.tasks import Brief, Conclusion, Exercise, Inspect, Plan, Result, Task, Verdicts
from ..planning.attribution import findings
from ..planning.classes import classes_of
from ..planning.schedule import default_budget, first_shares
from ..society.member import Member, NotUnderstood
from . import needs


class Planning(Member):
    role = "planning"
    capabilities = (needs.PLANNING,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Plan):
            raise NotUnderstood
        brief, job = task.brief, task.brief.job
        self._announce(brief, "importing")
        survey = await self.delegate(
            needs.EXECUTION, brief, Inspect(), Survey, needs.PATIENCE_SECONDS
        )
        if not survey.chosen:
            return Conclusion(survey=survey)
        digest = await self.stored(survey.model_dump_json().encode())
        brief = Brief(job=job, client=brief.client, survey=digest)

        classes = classes_of({unit.name: unit.calls for unit in survey.units})
        chosen = dict.fromkeys(unit.name for unit in survey.chosen)
        rounds = [[name for name in names if name in chosen] for names in classes]
        budget = job.budget or default_budget(survey)
        deadline = time.monotonic() + budget
        failed: list[Claim] = []
        for level, seconds in enumerate(first_shares(rounds, survey, budget)):
            if rounds[level] and not self.cancelled[job.id].is_set():
                self._announce(brief, f"class C{level} of C0-C{len(classes) - 1}")
                verdicts = await self._exercise(
                    brief, Exercise(units=tuple(rounds[level]), seconds=seconds)
                )
                failed += verdicts.failed

        self._announce(brief, "units that still gain")
        rest = Exercise(units=tuple(chosen), seconds=deadline - time.monotonic(), last=True)
        verdicts = await self._exercise(brief, rest)
        level_of = {name: level for level, names in enumerate(classes) for name in names}
        return Conclusion(
            survey=survey,
            classes=tuple(map(tuple, classes)),
            findings=findings([*failed, *verdicts.failed], level_of),
            tests=verdicts.tests,
            tally=verdicts.tally,
        )

    async def _exercise(self, brief: Brief, work: Exercise) -> Verdicts:
        within = work.seconds + 2 * needs.PATIENCE_SECONDS
        return await self.delegate(needs.DYNAMIC_TESTING, brief, work, Verdicts, within)

    def _announce(self, brief: Brief, stage: str) -> None:
        self.report_progress(brief, Progress(job=brief.job.id, stage=stage))
