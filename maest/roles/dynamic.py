"""Shares out the search budget among the testers, and has what they found judged."""

from __future__ import annotations

import asyncio
import functools
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ..core.breaches import DOUBTFUL
from ..core.errors import MaestError
from ..core.goals import Rank
from ..ontology.corpus import Corpus
from ..ontology.evidence import Assignment, Candidate, Incident
from ..ontology.jobs import Progress
from ..ontology.messages import Provider
from ..ontology.program import Survey
from ..ontology.report import TesterResult
from ..ontology.tasks import (
    Brief,
    Exercise,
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
from .judging import Judging
from .staffing import Staff, staff_for

_MOST_FAILED_TURNS = 5
# Of the time after the first pass: what is left when the checkers begin, and what they may take.
_CHECKS_BEGIN, _CHECKS_SHARE = 0.4, 0.25
# The solver takes a unit that has not gained for so long, in turns at least so far apart.
_STALL_SECONDS, _BETWEEN_SOLVER_TURNS = 0.25, 2.0
_SOLVER_START_SECONDS, _SOLVER_SECONDS_A_UNIT = 0.15, 0.1
_MOST_UNITS_A_SWEEP = 40
_RECALL_SECONDS = 600
_FILLING_SHARE, _SHORTEST_ROUND = 0.8, 1.0


@dataclass
class _Campaign:
    brief: Brief
    survey: Survey
    ledger: Ledger
    staff: Staff
    judging: Judging
    consultations: Consultations = field(init=False)
    suspected: int = 0
    cases: int = 0
    incidents: dict[tuple[str, str], Incident] = field(default_factory=dict)
    runs: Counter[str] = field(default_factory=Counter)
    duplicates: Counter[str] = field(default_factory=Counter)
    stubbed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    solver_due: float = 0.0
    settled: set[str] = field(default_factory=set)
    starved: list[str] = field(default_factory=list)
    hunted_out: set[str] = field(default_factory=set)
    found: list[Candidate] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


class DynamicTesting(Member):
    role = "dynamic"
    capabilities = (needs.DYNAMIC_TESTING,)

    async def join(self) -> None:
        self._campaigns: dict[str, _Campaign] = {}
        self._providers: tuple[Provider, ...] = ()
        await super().join()
        await self.subscribe(needs.ANY_CASE_GENERATION, self._testers_changed)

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
            left = functools.partial(_time_left, campaign, end, work.seconds)
            later = work.seconds * (_FILLING_SHARE if job.fills else _CHECKS_BEGIN)
            await self._in_lanes(campaign, entries, lambda: left() - later)
            if job.fills:
                await self._fill(campaign, entries, left)
            else:
                await self._check(campaign, entries, left, work.seconds)
                await self._in_lanes(campaign, entries, left)
        else:
            await self._in_lanes(campaign, entries, lambda: end - time.monotonic())
        if work.last:
            await campaign.consultations.finish(self.cancelled[job.id].is_set)
        elif not (job.spec.files or job.spec.rows):
            # Only a specification can give a stub; without one, the next class needs no verdicts.
            return Verdicts()
        verdicts = await self._judge(campaign, work)
        if work.last:
            self.forget(job.id)
            return verdicts.model_copy(update={"tally": _tally(campaign, entries)})
        return verdicts

    def _begin(self, brief: Brief, survey: Survey) -> _Campaign:
        job, staff = brief.job, staff_for(self._providers, brief.job, self.society.is_cluster)
        campaign = self._campaigns[job.id] = _Campaign(
            brief, survey, Ledger(survey, bool(job.against)), staff, Judging(self, brief, survey)
        )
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
        survey = campaign.survey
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
        campaign.starved = [unit for unit in corpus.starved if unit in settled]
        campaign.incidents |= {(i.unit, i.kind): i for i in corpus.incidents if i.unit in settled}
        campaign.judging.try_again(corpus.suspects)

    def _goes_on(self, campaign: _Campaign) -> bool:
        is_cancelled = self.cancelled[campaign.brief.job.id].is_set()
        return not is_cancelled and len(campaign.failures) < _MOST_FAILED_TURNS

    async def _in_lanes(
        self, campaign: _Campaign, units: list[str], time_left: Callable[[], float]
    ) -> None:
        async def search() -> None:
            ledger = campaign.ledger
            while self._goes_on(campaign):
                left, staff = time_left(), campaign.staff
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
        self, campaign: _Campaign, units: list[str], time_left: Callable[[], float], seconds: float
    ) -> None:
        """The solver has what the search has left; then each checker has every unit once."""
        staff = campaign.staff
        # They may have all the time that the search has had no use for.
        kept = seconds * (_CHECKS_BEGIN - _CHECKS_SHARE) * bool(staff.claims)
        end = time.monotonic() + time_left() - kept
        idle = _STALL_SECONDS / 10 * bool(staff.claims)
        turn = _solver_turn(campaign, units, idle, (end - time.monotonic()) / 3)
        if turn and self._goes_on(campaign):
            await self._give(campaign, turn)
        # They build on the search's cases, and in a large program it may not have got far.
        await self._sweep(campaign, campaign.ledger.tried(units) if staff.claims else units, end)

    async def _fill(
        self, campaign: _Campaign, units: list[str], time_left: Callable[[], float]
    ) -> None:
        """In rounds, each of the units that still lead to a survivor."""
        while units and self._goes_on(campaign) and (left := time_left()) > _SHORTEST_ROUND / 4:
            seconds = min(left, max(left / 3, _SHORTEST_ROUND))
            await self._sweep(campaign, units, time.monotonic() + seconds)
            units = [unit for unit in units if unit not in campaign.hunted_out]

    async def _sweep(self, campaign: _Campaign, units: list[str], end: float) -> None:
        staff = campaign.staff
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
        start = time.monotonic()
        try:
            gain = await self._generate(campaign, turn, work)
        except MaestError as error:
            campaign.failures.append(f"a turn of {turn.tester} was lost: {error}")
            campaign.ledger.settle(turn, (), None)
        else:
            spent = sum(effort.seconds for effort in gain.efforts)
            campaign.ledger.note_overhead(time.monotonic() - start - spent)

    async def _generate(self, campaign: _Campaign, turn: Turn, work: Generate) -> Gain:
        gain = await self.delegate(
            needs.SUITE_SELECTION, campaign.brief, work, Gain, needs.PATIENCE_SECONDS
        )
        is_search = work.tester in campaign.staff.claims and not work.given
        campaign.ledger.settle(turn, gain.efforts if is_search else (), gain.ranks)
        campaign.judging.suspects += () if campaign.brief.job.fills else gain.suspects
        if work.method.method == needs.KILLING:
            campaign.hunted_out.update(effort.unit for effort in gain.efforts if effort.exhausted)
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
        suite: tuple[Candidate, ...] = ()
        if work.last:
            self._report(campaign, "replaying")
            select, patience = Select(settled=tuple(campaign.settled)), needs.PATIENCE_SECONDS
            selection = await self.delegate(
                needs.SUITE_SELECTION, campaign.brief, select, Selection, patience
            )
            suite, campaign.found = selection.cases, [*selection.cases, *selection.others]
            campaign.stubbed = {case.entry: case.stubs for case in suite if case.stubs}
        try:
            return await campaign.judging.verdicts(work, suite)
        except MaestError as error:
            campaign.failures.append(f"cases could not be judged: {error}")
            return Verdicts()


def _time_left(campaign: _Campaign, end: float, seconds: float) -> float:
    slow, lanes = len(campaign.judging.slow), campaign.staff.lanes
    return (
        end
        - time.monotonic()
        - time_to_replay(campaign.survey, campaign.cases, slow, lanes, seconds)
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


def _tally(campaign: _Campaign, searched: list[str]) -> Tally:
    for incident in campaign.judging.blocked:
        campaign.incidents.setdefault((incident.unit, incident.kind), incident)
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
        starved=(starved := (*campaign.starved, *campaign.ledger.starved(searched))),
        corpus=Corpus(
            starved=starved,
            cases=tuple(campaign.found),
            suspects=tuple(
                {
                    (s.case, s.suspicion): s.model_copy(update={"goals": ()})
                    for s in campaign.judging.confirmed
                }.values()
            ),
            incidents=tuple(campaign.incidents.values()),
        ),
    )
