"""Has a job's suspects, examples and suite executed, judged by the oracles, and validated."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from ..ontology.capabilities import Capability
from ..ontology.evidence import SLOW, Candidate, Incident, Replay
from ..ontology.program import Survey
from ..ontology.tasks import Brief, Evidence, Execute, Exercise, Expectations, Verdicts
from ..society.member import Member
from . import needs


class Judging:
    def __init__(self, member: Member, brief: Brief, survey: Survey) -> None:
        self.suspects: list[Candidate] = []
        self.confirmed: list[Candidate] = []
        self.blocked: list[Incident] = []
        self._member, self._brief, self._survey = member, brief, survey
        # A short search may miss a fault that is still there.
        self._earlier: dict[tuple[str, str, str], Candidate] = {}
        self._examples: dict[str, bool] = {}
        self._judged_docstrings: set[tuple[str, str]] = set()
        self._faulty: set[str] = set()
        self.try_again(brief.job.earlier_faults)

    def try_again(self, suspects: Iterable[Candidate]) -> None:
        job, chosen = self._brief.job, {unit.name for unit in self._survey.chosen}
        for suspect in suspects:
            is_asked = suspect.oracle != "robustness" or suspect.oracle in job.methods
            is_asked &= (suspect.oracle == "differential") == bool(job.against)
            if is_asked and suspect.entry in chosen:
                # A report gives no cause; the corpus, which comes later, does.
                self._earlier.pop((suspect.case, suspect.oracle, f"{suspect.oracle} #0"), None)
                self._earlier[suspect.case, suspect.oracle, suspect.suspicion] = suspect

    @property
    def slow(self) -> list[Candidate]:
        """Each takes a second, so there is one for each unit and oracle: the best and newest."""
        found = [s for s in (*self._earlier.values(), *self.suspects) if s.oracle in SLOW]
        found.sort(key=lambda suspect: -int(suspect.suspicion[-1]))
        return list({(suspect.oracle, suspect.entry): suspect for suspect in found}.values())

    async def verdicts(self, work: Exercise, suite: tuple[Candidate, ...]) -> Verdicts:
        """Before the last, only those that the next class of units may need a stub for."""
        due = [s for s in self.suspects if s.oracle in ("", "specification")]
        if work.last:
            quick = (s for s in (*self.suspects, *self._earlier.values()) if s.oracle not in SLOW)
            due = [*quick, *self.slow]
        self.suspects = [suspect for suspect in self.suspects if suspect not in due]
        execute = Execute(
            suspects=tuple(due),
            docstrings=()
            if self._brief.job.against or self._brief.job.fills
            else self._docstrings(work),
            faulty=tuple(self._faulty),
            suite=suite,
            settle=work.last,
        )
        if not (due or execute.docstrings or suite):
            return Verdicts()
        delegate, brief, patience = self._member.delegate, self._brief, needs.PATIENCE_SECONDS
        evidence = await delegate(needs.EXECUTION, brief, execute, Evidence, patience)
        verdicts = await delegate(
            needs.VALIDATION, brief, await self._expect(evidence), Verdicts, patience
        )
        self._note(due, evidence, verdicts)
        return await self._rehearsed(verdicts)

    async def _rehearsed(self, verdicts: Verdicts) -> Verdicts:
        """Less the tests that fail under pytest, where only the kernel can guard them."""
        job = self._brief.job
        if not (verdicts.tests and job.language == "python" and job.confined):
            return verdicts
        work = Execute(drafts=verdicts.tests)
        evidence = await self._member.delegate(
            needs.EXECUTION, self._brief, work, Evidence, needs.PATIENCE_SECONDS
        )
        failing = set(evidence.failing)
        tests = tuple(test for test in verdicts.tests if test.candidate.case not in failing)
        return verdicts.model_copy(update={"tests": tests})

    def _docstrings(self, work: Exercise) -> tuple[tuple[str, str], ...]:
        """A unit's own with its class; those of classes and modules at the end."""
        units = set(work.units)
        return tuple(
            (module.name, qualname)
            for module in self._survey.modules
            for qualname in module.documented
            if (module.includes(qualname) if work.last else f"{module.name}.{qualname}" in units)
            and (module.name, qualname) not in self._judged_docstrings
        )

    async def _expect(self, evidence: Evidence) -> Expectations:
        """Each oracle has the suspects of its own kind."""
        kinds: dict[Capability, list[Replay]] = defaultdict(list)
        for replay in evidence.suspects:
            kinds[needs.ORACLES.get(replay.candidate.oracle, needs.ORACLE)].append(replay)
        plain = evidence.model_copy(update={"suspects": tuple(kinds.pop(needs.ORACLE, ()))})
        parts = {needs.ORACLE: plain} | {
            n: Evidence(suspects=tuple(own)) for n, own in kinds.items()
        }
        found = await asyncio.gather(
            *(
                self._member.delegate(need, self._brief, part, Expectations, needs.PATIENCE_SECONDS)
                for need, part in parts.items()
            )
        )
        claims = tuple(claim for each in found for claim in each.claims)
        return Expectations(claims=claims, tests=found[0].tests, examples=self._examples)

    def _note(self, suspects: list[Candidate], evidence: Evidence, verdicts: Verdicts) -> None:
        self._examples = verdicts.examples
        standing = {(claim.oracle if claim.breach else "", claim.case) for claim in verdicts.failed}
        self.confirmed += [s for s in suspects if (s.oracle, s.case) in standing]
        self._faulty.update(claim.holder for claim in verdicts.failed if claim.is_fault)
        self._judged_docstrings.update((run.module, run.qualname) for run in evidence.docstrings)
        self.blocked += [
            Incident(unit=tried.entry, kind="blocked", detail=seen.detail, case=tried.case)
            for replay in evidence.suite
            for tried in [replay.candidate]
            for seen in replay.observations
            if seen.outcome == "blocked"
        ]
