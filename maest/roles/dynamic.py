"""Shares out the search budget, then has what was found executed, judged and validated."""

from __future__ import annotations

import asyncio
import functools
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.errors import MaestError
from ..core.goals import Rank
from ..ontology.capabilities import Capability, subsumes
from ..ontology.evidence import Candidate, Incident
from ..ontology.jobs import Progress
from ..ontology.messages import Provider
from ..ontology.program import Job, Survey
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

# By method, a tester's claim on the time, in the order of first turns. Partitions go first because
# the first case to reach a goal is the one that is kept, and theirs are the plainest.
_CLAIMS = {
    "equivalence_partitioning": 0.2,
    "random_testing": 0.04,
    "structural": 1.0,
    "method": 0.3,
}
_MOST_FAILED_TURNS = 5


class _Staff(NamedTuple):
    """By role, what to ask of each tester that can work on a job; and how many turns at once."""

    testers: dict[str, Capability]
    add_ons: dict[str, Capability]
    lanes: int


@dataclass
class _Campaign:
    brief: Brief
    survey: Survey
    ledger: Ledger
    staff: _Staff
    consultations: Consultations = field(init=False)
    suspects: list[Candidate] = field(default_factory=list)
    earlier: list[Candidate] = field(default_factory=list)
    suspected: int = 0
    cases: int = 0
    judged_docstrings: set[tuple[str, str]] = field(default_factory=set)
    examples: dict[str, bool] = field(default_factory=dict)
    incidents: dict[tuple[str, str], Incident] = field(default_factory=dict)
    runs: Counter[str] = field(default_factory=Counter)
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
                campaign.staff = _staff(providers, campaign.brief.job, self.society.is_cluster)

    def forget(self, job: str) -> None:
        if campaign := self._campaigns.pop(job, None):
            campaign.consultations.stop()

    async def perform(self, task: Task) -> Result:
        if not isinstance(work := task.work, Exercise):
            raise NotUnderstood
        job, survey = task.brief.job, await self.survey(task.brief)
        campaign = self._campaigns.get(job.id) or self._begin(task.brief, survey)
        entries = [name for name in work.units if survey.unit[name].is_entry]
        start = time.monotonic()
        await asyncio.gather(
            *(self._search(campaign, entries, work, start) for _ in range(campaign.staff.lanes))
        )
        if work.last:
            await campaign.consultations.finish(self.cancelled[job.id].is_set)
        verdicts = await self._judge(campaign, work)
        if work.last:
            self.forget(job.id)
            return verdicts.model_copy(update={"tally": _tally(campaign)})
        return verdicts

    def _begin(self, brief: Brief, survey: Survey) -> _Campaign:
        job, staff = brief.job, _staff(self._providers, brief.job, self.society.is_cluster)
        campaign = self._campaigns[job.id] = _Campaign(brief, survey, Ledger(survey), staff)
        chosen = {unit.name for unit in survey.chosen}
        campaign.earlier = [c for c in job.earlier_faults if c.entry in chosen]
        campaign.consultations = Consultations(
            self,
            brief,
            [unit.name for unit in survey.chosen if unit.is_entry],
            time.monotonic() + (job.budget or default_budget(survey)),
            lambda: campaign.staff.add_ons,
            functools.partial(self._generate, campaign, Turn("", (), 0)),
        )
        return campaign

    async def _search(
        self, campaign: _Campaign, units: list[str], work: Exercise, start: float
    ) -> None:
        job, ledger = campaign.brief.job, campaign.ledger
        while not self.cancelled[job.id].is_set() and len(campaign.failures) < _MOST_FAILED_TURNS:
            left, staff = start + work.seconds - time.monotonic(), campaign.staff
            if work.last:
                left -= time_to_replay(campaign.survey, campaign.cases, staff.lanes, work.seconds)
            ledger.testers = {name: _CLAIMS[_kind(offer)] for name, offer in staff.testers.items()}
            if turn := ledger.next_turn(units, left, staff.lanes):
                await self._give(campaign, turn)
            elif ledger.is_idle or left <= 0:
                return
            else:
                await asyncio.sleep(0.01)

    async def _give(self, campaign: _Campaign, turn: Turn) -> None:
        work = Generate(
            tester=turn.tester,
            method=campaign.staff.testers[turn.tester],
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
        campaign.ledger.settle(turn, () if work.given else gain.efforts, gain.ranks)
        campaign.suspects += gain.suspects
        campaign.suspected += len(gain.suspects)
        campaign.cases = gain.cases
        campaign.runs[work.tester] += sum(effort.runs for effort in gain.efforts)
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
            suite = (
                await self.delegate(needs.SUITE_SELECTION, brief, Select(), Selection, patience)
            ).cases
        execute = Execute(
            suspects=tuple(campaign.suspects),
            docstrings=_docstrings(campaign, work),
            suite=suite,
            settle=work.last,
        )
        campaign.suspects = []
        if not (execute.suspects or execute.docstrings or suite):
            return Verdicts()
        try:
            evidence = await self.delegate(needs.EXECUTION, brief, execute, Evidence, patience)
            expected = await self.delegate(needs.ORACLE, brief, evidence, Expectations, patience)
            expected = expected.model_copy(update={"examples": campaign.examples})
            verdicts = await self.delegate(needs.VALIDATION, brief, expected, Verdicts, patience)
        except MaestError as error:
            campaign.failures.append(f"cases could not be judged: {error}")
            return Verdicts()
        campaign.examples = verdicts.examples
        campaign.judged_docstrings.update((run.module, run.qualname) for run in evidence.docstrings)
        for replay in evidence.suite:
            for seen in replay.observations:
                if seen.outcome == "blocked":
                    case, unit = replay.candidate.case, replay.candidate.entry
                    incident = Incident(unit=unit, kind="blocked", detail=seen.detail, case=case)
                    campaign.incidents.setdefault((unit, "blocked"), incident)
        return verdicts


def _staff(providers: tuple[Provider, ...], job: Job, is_cluster: bool) -> _Staff:
    testers, add_ons, agents = {}, {}, Counter[str]()
    anywhere = needs.CASE_GENERATION
    for provider in providers:
        for offer in provider.capabilities:
            # An agent that names no environment runs none of the code.
            need = anywhere.within(job.environment) if offer.environment.software else anywhere
            if offer.satisfies(needs.SEARCHING.within(job.environment)):
                testers[provider.role] = needs.searching_by(offer.method).within(job.environment)
                agents[provider.role] += 1
                break
            if offer.satisfies(need) and not offer.satisfies(needs.SEARCHING):
                add_ons[provider.role] = need
    # With no tester there, the facilitator is left to say what is missing.
    testers = testers or {"search": needs.SEARCHING.within(job.environment)}
    return _Staff(
        dict(sorted(testers.items(), key=lambda item: list(_CLAIMS).index(_kind(item[1])))),
        {role: need for role, need in add_ons.items() if role not in testers},
        min(job.jobs, max(agents.values(), default=1)) if is_cluster else job.jobs,
    )


def _kind(offer: Capability) -> str:
    return next(method for method in _CLAIMS if subsumes(method, offer.method))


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
            )
            for name in campaign.seconds | problems
        ),
        incidents=tuple(campaign.incidents.values()),
        undone=tuple(dict.fromkeys(campaign.failures)),
    )
