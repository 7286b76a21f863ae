"""Shares out the search budget, then has what was found executed, judged and validated."""

from __future__ import annotations

import asyncio
import functools
import time
from collections import Counter
from dataclasses import dataclass, field

from ..core.breaches import DOUBTFUL
from ..core.errors import MaestError
from ..core.goals import Rank
from ..ontology.capabilities import Capability
from ..ontology.corpus import Corpus
from ..ontology.evidence import SLOW, Assignment, Candidate, Incident, Replay
from ..ontology.jobs import Progress
from ..ontology.messages import Provider
from ..ontology.program import Survey
from ..ontology.report import TesterResult
from ..ontology.tasks import (
    Brief,
    Evidence,
    Execute,
    Exercise,
    Expectations,
    Gain,
    Generate,
    Result,
    Select,
    Selection,
    Tally,
    Task,
    Verdicts,
)
from ..planning.budget import Ledger, Turn
from ..planning.schedule import default_budget, time_to_replay
from ..society.member import Member, NotUnderstood
from . import needs
from .consulting import Consultations
from .staffing import Staff, staff_for

_MOST_FAILED_TURNS = 5
# Of the time after the first pass: when the checking testers begin, and what they may take.
_CHECKS_BEGIN, _CHECKS_SHARE = 0.5, 0.3
# The solver takes a unit that has not gained for so long, in turns at least so far apart.
_STALL_SECONDS, _BETWEEN_SOLVER_TURNS = 0.25, 2.0
_SOLVER_START_SECONDS, _SOLVER_SECONDS_A_UNIT = 0.15, 0.1
_MOST_UNITS_A_SWEEP = 40
_RECALL_SECONDS = 600


@dataclass
class _Campaign:
    brief: Brief
    survey: Survey
    ledger: Ledger
    staff: Staff
    consultations: Consultations = field(init=False)
    suspects: list[Candidate] = field(default_factory=list)
    earlier: list[Candidate] = field(default_factory=list)
    suspected: int = 0
    cases: int = 0
    judged_docstrings: set[tuple[str, str]] = field(default_factory=set)
    examples: dict[str, bool] = field(default_factory=dict)
    incidents: dict[tuple[str, str], Incident] = field(default_factory=dict)
    runs: Counter[str] = field(default_factory=Counter)
    duplicates: Counter[str] = field(default_factory=Counter)
    faulty: set[str] = field(default_factory=set)
    stubbed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    solver_due: float = 0.0
    settled: set[str] = field(default_factory=set)
    found: list[Candidate] = field(default_factory=list)
    confirmed: list[Candidate] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


class DynamicTesting(Member):
    role = "dynamic"
    capabilities = (needs.DYNAMIC_TESTING,)

    async def join(self) -> None:
        self._campaigns: dict[str, _Campaign] = {}
        self._providers: tuple[Provider, ...] = ()
        await super().join()
        await self.subscribe(needs.CASE_GENERATION, self._testers_changed)

    def _testers_changed(self, providers: tuple[Provider, ...]) -> None:
        if providers != self._providers:
            self._providers = providers
            for campaign in self._campaigns.values():
                campaign.staff = staff_for(providers, campaign.brief.job, self.society.is_cluster)

    def forget(self, job: str) -> None:
        if campaign := self._campaigns.pop(job, None):
            campaign.consultations.stop()

    async def perform(self, task: Task) -> Result:
        if not isinstance(work := task.work, Exercise):
            raise NotUnderstood
        job, survey = task.brief.job, await self.survey(task.brief)
        campaign = self._campaigns.get(job.id) or self._begin(task.brief, survey)
        if work.corpus:
            await self._resume(campaign, work.corpus, set(work.settled))
            return Verdicts()
        entries = [n for n in work.units if survey.unit[n].is_entry and n not in campaign.settled]
        end = time.monotonic() + work.seconds
        if work.last:
            if work.anomalous:
                campaign.ledger.want(work.anomalous)
            await self._in_lanes(campaign, entries, end - work.seconds * (1 - _CHECKS_BEGIN), False)
            await self._check(campaign, entries, end, work.seconds)
        await self._in_lanes(campaign, entries, end, work.last)
        if work.last:
            await campaign.consultations.finish(self.cancelled[job.id].is_set)
        elif not (job.spec.files or job.spec.rows):
            # Only a specification can give a stub; without one, the next class needs no verdicts.
            return Verdicts()
        verdicts = await self._judge(campaign, work)
        if work.last:
            self.forget(job.id)
            return verdicts.model_copy(update={"tally": _tally(campaign)})
        return verdicts

    def _begin(self, brief: Brief, survey: Survey) -> _Campaign:
        job, staff = brief.job, staff_for(self._providers, brief.job, self.society.is_cluster)
        campaign = self._campaigns[job.id] = _Campaign(
            brief, survey, Ledger(survey, bool(job.against)), staff
        )
        chosen = {unit.name for unit in survey.chosen}
        campaign.earlier = [
            c
            for c in job.earlier_faults
            if c.entry in chosen
            and (c.oracle == "differential") == bool(job.against)
            and (c.oracle != "robustness" or c.oracle in job.methods)
        ]
        campaign.consultations = Consultations(
            self,
            brief,
            [unit.name for unit in survey.chosen if unit.is_entry],
            time.monotonic() + (job.budget or default_budget(survey)),
            lambda: campaign.staff.add_ons,
            functools.partial(self._generate, campaign, Turn("", (), 0)),
        )
        return campaign

    async def _resume(self, campaign: _Campaign, corpus: Corpus, settled: set[str]) -> None:
        """The last job's cases run again, since the goals that they reach may be others now."""
        survey, job = campaign.survey, campaign.brief.job
        cases = tuple(case for case in corpus.cases if case.entry in survey.unit)
        units = tuple(
            Assignment(unit=name) for name in sorted(settled) if survey.unit[name].is_entry
        )
        work = Generate(
            tester="corpus",
            method=needs.EXECUTION,
            assignments=units,
            seconds=_RECALL_SECONDS,
            recalled=cases,
        )
        if cases:
            await self._generate(campaign, Turn("", (), 0), work)
            del campaign.seconds["corpus"]
        campaign.settled = settled
        campaign.incidents |= {(i.unit, i.kind): i for i in corpus.incidents if i.unit in settled}
        if not job.against:
            kept = [
                s
                for s in corpus.suspects
                if s.entry in survey.unit and (s.oracle != "robustness" or s.oracle in job.methods)
            ]
            known = {(suspect.oracle, suspect.case) for suspect in kept}
            campaign.earlier = kept + [
                c for c in campaign.earlier if (c.oracle, c.case) not in known
            ]

    def _goes_on(self, campaign: _Campaign) -> bool:
        is_cancelled = self.cancelled[campaign.brief.job.id].is_set()
        return not is_cancelled and len(campaign.failures) < _MOST_FAILED_TURNS

    async def _in_lanes(
        self, campaign: _Campaign, units: list[str], end: float, is_final: bool
    ) -> None:
        seconds = end - time.monotonic()

        async def search() -> None:
            ledger = campaign.ledger
            while self._goes_on(campaign):
                left, staff = end - time.monotonic(), campaign.staff
                if is_final:
                    slow = {
                        s.entry for s in campaign.suspects + campaign.earlier if s.oracle in SLOW
                    }
                    left -= time_to_replay(
                        campaign.survey, campaign.cases, len(slow), staff.lanes, 2 * seconds
                    )
                ledger.testers = staff.claims
                is_due = time.monotonic() > campaign.solver_due
                turn = _solver_turn(campaign, units, _STALL_SECONDS, left / 2) if is_due else None
                if turn := turn or ledger.next_turn(units, left, staff.lanes):
                    await self._give(campaign, turn)
                elif ledger.is_idle or left <= 0:
                    return
                else:
                    await asyncio.sleep(0.01)

        await asyncio.gather(*(search() for _ in range(campaign.staff.lanes)))

    async def _check(
        self, campaign: _Campaign, units: list[str], end: float, seconds: float
    ) -> None:
        """The solver has what the search has left; then each checking tester has every unit once."""
        staff = campaign.staff
        share = seconds * (_CHECKS_SHARE if staff.claims else 1)
        if self._goes_on(campaign) and (turn := _solver_turn(campaign, units, 0, share / 2)):
            await self._give(campaign, turn)
        # They may have all the time that the search has no use for.
        end = min(
            end, max(time.monotonic() + share, end - seconds * (1 - _CHECKS_BEGIN - _CHECKS_SHARE))
        )
        size = min(_MOST_UNITS_A_SWEEP, -(-len(units) // staff.lanes)) or 1
        waiting = [
            (t, units[at : at + size])
            for t in staff.checkers[::-1]
            for at in range(0, len(units), size)
        ]

        async def lane() -> None:
            while waiting and self._goes_on(campaign) and (left := end - time.monotonic()) > 0:
                fair = left * min(1, 1.5 * staff.lanes / len(waiting))
                await self._give(campaign, campaign.ledger.sweep(*waiting.pop(), fair))

        await asyncio.gather(*(lane() for _ in range(staff.lanes)))

    async def _give(self, campaign: _Campaign, turn: Turn) -> None:
        work = Generate(
            tester=turn.tester,
            method=campaign.staff.offers.get(turn.tester, needs.SEARCHING),
            assignments=turn.assignments,
            seconds=turn.seconds,
            lanes=campaign.staff.lanes,
        )
        try:
            await self._generate(campaign, turn, work)
        except MaestError as error:
            campaign.failures.append(f"a turn of {turn.tester} was lost: {error}")
            campaign.ledger.settle(turn, (), None)

    async def _generate(self, campaign: _Campaign, turn: Turn, work: Generate) -> Gain:
        gain = await self.delegate(
            needs.SUITE_SELECTION, campaign.brief, work, Gain, needs.PATIENCE_SECONDS
        )
        is_search = work.tester in campaign.staff.claims and not work.given
        campaign.ledger.settle(turn, gain.efforts if is_search else (), gain.ranks)
        campaign.suspects += gain.suspects
        if work.given and gain.cases > campaign.cases:
            # An add-on tester may be new, or know more than it did.
            campaign.settled.discard(work.assignments[0].unit)
        for suspect in gain.suspects:
            cause, _, grade = suspect.suspicion.partition(" #")
            campaign.suspected += int(grade[-1:] or 0) < DOUBTFUL
            if grade == "0" and suspect.oracle == "differential":
                campaign.ledger.note_found(cause.rpartition(" ")[2])
        campaign.cases = gain.cases
        campaign.runs[work.tester] += sum(effort.runs for effort in gain.efforts)
        campaign.duplicates[work.tester] += sum(effort.duplicates for effort in gain.efforts)
        spent = sum(effort.seconds for effort in gain.efforts)
        campaign.seconds[work.tester] = campaign.seconds.get(work.tester, 0.0) + spent
        for incident in gain.incidents:
            campaign.incidents.setdefault((incident.unit, incident.kind), incident)
        self._report(campaign)
        return gain

    def _report(self, campaign: _Campaign, stage: str = "") -> None:
        survey, brief, ranks = campaign.survey, campaign.brief, campaign.ledger.ranks
        on_import = set(survey.reached_on_import)
        progress = Progress(
            job=brief.job.id,
            stage=stage,
            covered=sum(ranks[goal] < Rank.UNFIT or goal in on_import for goal in survey.branches),
            branches=len(survey.branches),
            cases=campaign.runs.total(),
            suspects=campaign.suspected,
        )
        self.report_progress(brief, progress)

    async def _judge(self, campaign: _Campaign, work: Exercise) -> Verdicts:
        brief, patience = campaign.brief, needs.PATIENCE_SECONDS
        suite: tuple[Candidate, ...] = ()
        if work.last:
            self._report(campaign, "replaying")
            # A short search may miss a fault that is still there.
            campaign.suspects += campaign.earlier
            select = Select(settled=tuple(campaign.settled))
            selection = await self.delegate(
                needs.SUITE_SELECTION, brief, select, Selection, patience
            )
            suite, campaign.found = selection.cases, [*selection.cases, *selection.others]
            campaign.stubbed = {c.entry: c.stubs for c in suite if c.stubs}
        # What is slow to confirm, or of no use to the next class, waits until the search is over.
        now = [s for s in campaign.suspects if work.last or s.oracle in ("", "specification")]
        execute = Execute(
            suspects=_best_of_each(now),
            docstrings=() if brief.job.against else _docstrings(campaign, work),
            faulty=tuple(campaign.faulty),
            suite=suite,
            settle=work.last,
        )
        campaign.suspects = [suspect for suspect in campaign.suspects if suspect not in now]
        if not (execute.suspects or execute.docstrings or suite):
            return Verdicts()
        try:
            evidence = await self.delegate(needs.EXECUTION, brief, execute, Evidence, patience)
            expected = await self._expect(brief, evidence)
            expected = expected.model_copy(update={"examples": campaign.examples})
            verdicts = await self.delegate(needs.VALIDATION, brief, expected, Verdicts, patience)
        except MaestError as error:
            campaign.failures.append(f"cases could not be judged: {error}")
            return Verdicts()
        campaign.examples = verdicts.examples
        standing = {(claim.oracle if claim.breach else "", claim.case) for claim in verdicts.failed}
        campaign.confirmed += [s for s in execute.suspects if (s.oracle, s.case) in standing]
        campaign.faulty.update(claim.holder for claim in verdicts.failed if claim.is_fault)
        campaign.judged_docstrings.update((run.module, run.qualname) for run in evidence.docstrings)
        for replay in evidence.suite:
            for seen in replay.observations:
                if seen.outcome == "blocked":
                    case, unit = replay.candidate.case, replay.candidate.entry
                    incident = Incident(unit=unit, kind="blocked", detail=seen.detail, case=case)
                    campaign.incidents.setdefault((unit, "blocked"), incident)
        return verdicts

    async def _expect(self, brief: Brief, evidence: Evidence) -> Expectations:
        """Each oracle has the suspects of its own kind."""
        kinds: dict[Capability, list[Replay]] = {needs.ORACLE: []}
        for replay in evidence.suspects:
            kinds.setdefault(needs.ORACLES.get(replay.candidate.oracle, needs.ORACLE), []).append(
                replay
            )
        parts = {
            need: (evidence if need is needs.ORACLE else Evidence()).model_copy(
                update={"suspects": tuple(own)}
            )
            for need, own in kinds.items()
        }
        found = await asyncio.gather(
            *(
                self.delegate(need, brief, part, Expectations, needs.PATIENCE_SECONDS)
                for need, part in parts.items()
            )
        )
        return found[0].model_copy(
            update={"claims": tuple(c for each in found for c in each.claims)}
        )


def _solver_turn(campaign: _Campaign, units: list[str], idle: float, most: float) -> Turn | None:
    solver = campaign.staff.solver
    stalled = (
        campaign.ledger.stalled(units, idle) if solver and most > _SOLVER_START_SECONDS else []
    )
    if not stalled:
        return None
    seconds = min(most, _SOLVER_SECONDS_A_UNIT * (2 + len(stalled)))
    campaign.solver_due = time.monotonic() + _BETWEEN_SOLVER_TURNS
    return campaign.ledger.sweep(solver, stalled, seconds, solves=True)


def _best_of_each(suspects: list[Candidate]) -> tuple[Candidate, ...]:
    """One second is enough to spend on a slow case: an earlier job's, if it still stands, is the same."""
    slow = {
        (s.oracle, s.entry): s
        for s in sorted(suspects, key=lambda s: (s.suspicion[-1], not s.tester), reverse=True)
        if s.oracle in SLOW
    }
    return tuple(s for s in suspects if s.oracle not in SLOW or slow[s.oracle, s.entry] is s)


def _docstrings(campaign: _Campaign, work: Exercise) -> tuple[tuple[str, str], ...]:
    """A unit's own with its class; those of classes and modules at the end."""
    units = set(work.units)
    due = [
        (module.name, qualname)
        for module in campaign.survey.modules
        for qualname in module.documented
        if (module.includes(qualname) if work.last else f"{module.name}.{qualname}" in units)
        and (module.name, qualname) not in campaign.judged_docstrings
    ]
    return tuple(due)


def _tally(campaign: _Campaign) -> Tally:
    problems = {name: one.problem for name, one in campaign.consultations.consultants.items()}
    return Tally(
        testers=tuple(
            TesterResult(
                name=name,
                cases=campaign.runs[name],
                kept=0,
                seconds=round(campaign.seconds.get(name, 0), 3),
                problem=problems.get(name, ""),
                duplicates=campaign.duplicates[name],
            )
            for name in campaign.seconds | problems
        ),
        incidents=tuple(campaign.incidents.values()),
        undone=tuple(dict.fromkeys(campaign.failures)),
        stubbed=campaign.stubbed,
        corpus=Corpus(
            cases=tuple(campaign.found),
            suspects=tuple(
                {
                    (s.case, s.suspicion): s.model_copy(update={"goals": ()})
                    for s in campaign.confirmed
                }.values()
            ),
            incidents=tuple(campaign.incidents.values()),
        ),
    )
