"""Asks the testers for cases, merges them, and drops the redundant and the inconsistent."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..core.goals import pack
from ..generation.pool import Pool
from ..ontology.evidence import Candidate
from ..ontology.tasks import (
    Brief,
    Gain,
    Generate,
    Proposals,
    Propose,
    Quarry,
    Result,
    Select,
    Selection,
    Task,
)
from ..society.member import Member, NotUnderstood
from . import needs


@dataclass
class _Collection:
    pool: Pool
    turns: int = 0
    # The docstrings whose examples a tester has been through.
    examples_taken: set[str] = field(default_factory=set)
    hunted: set[str] = field(default_factory=set)
    # Those that have yet to be passed on.
    suspects: list[Candidate] = field(default_factory=list)


class TestGeneration(Member):
    role = "generation"
    capabilities = (needs.SUITE_SELECTION,)

    async def join(self) -> None:
        self._collections: dict[str, _Collection] = {}
        await super().join()

    def forget(self, job: str) -> None:
        self._collections.pop(job, None)

    async def perform(self, task: Task) -> Result:
        job, survey = task.brief.job.id, await self.survey(task.brief)
        if job not in self._collections:
            collection = self._collections[job] = _Collection(Pool(survey, task.brief.job.fills))
            # What was found before a restart of the coordinator.
            for note in self.society.journal.notes(job) if self.society.journal else ():
                collection.suspects += collection.pool.merge(
                    Selection.model_validate_json(note).cases
                )
        match task.work:
            case Generate() as work:
                return await self._generate(self._collections[job], task.brief, work)
            case Select(settled=settled):
                pool = self._collections.pop(job).pool
                suite = {case.case: case for case in pool.suite(set(settled))}
                others = (
                    c.model_copy(update={"goals": ()}) for c in pool.cases if c.case not in suite
                )
                return Selection(cases=tuple(suite.values()), others=tuple(others))
        raise NotUnderstood

    async def _generate(self, collection: _Collection, brief: Brief, work: Generate) -> Gain:
        pool = collection.pool
        collection.turns += 1
        units, job = [assignment.unit for assignment in work.assignments], brief.job
        seeds, quarry = pool.seeds(units, collection.turns), None
        if work.method.method == needs.KILLING:
            seeds = tuple(dict.fromkeys([*pool.written(units), *seeds]))
            covered = (await self.survey(brief)).reached_by_suite
            quarry = Quarry(
                killed=tuple(pool.killers),
                survivors=job.survivors,
                covered=covered,
                fills=job.fills,
                revisited=tuple(collection.hunted.intersection(units)),
            )
        request = Propose(
            assignments=work.assignments,
            seconds=work.seconds,
            seed=f"{brief.job.seed}/{collection.turns}",
            seeds=seeds,
            quarry=quarry,
            ranks=pack(pool.ranks),
            suspicions=tuple(pool.suspicions),
            examples_taken=tuple(collection.examples_taken),
            given=work.given,
            recalled=work.recalled,
        )
        routing: dict[str, Any] = (
            {} if work.given or work.recalled else {"role": work.tester, "spread": work.lanes}
        )
        proposals = await self.delegate(
            work.method, brief, request, Proposals, needs.PATIENCE_SECONDS / 2, **routing
        )
        collection.hunted.update(effort.unit for effort in proposals.efforts if quarry)
        collection.examples_taken.update(proposals.examples_taken)
        credited = tuple(
            c.model_copy(update={"tester": c.tester or work.tester}) for c in proposals.candidates
        )
        if credited and self.society.journal:
            self.society.journal.note(brief.job.id, Selection(cases=credited).model_dump_json())
        suspects, collection.suspects = collection.suspects + pool.merge(credited), []
        return Gain(
            suspects=tuple(suspects),
            efforts=proposals.efforts,
            incidents=proposals.incidents,
            ranks=pack(pool.ranks),
            cases=len(pool),
            refusals=proposals.refusals,
        )
