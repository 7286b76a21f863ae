"""A project's test-case agents, over one job."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.outcomes import has_failed
from ...ontology.learning import Blame, ObserveTests, Priorities, Risks
from ...ontology.program import Job
from ...ontology.rankings import Profile, RiskReport
from ...ontology.reasoning import Doubt
from ...ontology.report import RanTest
from ...store.database import transaction
from ...store.history import known_tests
from ..agents import plausibility
from ..agents.blame import broken_shares
from ..agents.cases import Situation, TestCaseAgents
from ..explaining import profile
from .course import note_run
from .memory import LEARNER, load, reading, store_memory, store_weights, wake

_DOUBTS_KEPT = 20


class ProjectTests:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._root = Path(job.root)
        with reading(self._root) as database:
            self._agents = wake(TestCaseAgents, self._root, database)
            failure = load(database, LEARNER).get("failure")
        message = f"the last attempt to learn failed: {failure}"
        self._trouble = [Doubt(kind="learning", subject="", message=message)] * bool(failure)

    def predict(self, situation: Situation, proneness: Risks) -> Priorities:
        self._situation = situation
        self._before = self._agents.predict(situation, np.array(proneness.values))
        seconds = np.nan_to_num(self._before.seconds, nan=-1)
        return Priorities(values=self._before.priorities.tolist(), seconds=seconds.tolist())

    def observe(self, work: ObserveTests) -> Blame:
        situation, failed = self._situation, np.array(work.failed, float)
        is_stable = np.ones(len(failed), bool)
        is_stable[list(work.unstable)] = False
        with transaction(self._root) as database:
            # Another run may have ended since the prediction.
            agents = wake(TestCaseAgents, self._root, database)
            before = self._before._replace(
                agents=agents.roster.enrol(situation.tests),
                suspects=np.where(is_stable, self._before.suspects, -1),
            )
            seconds = np.array(work.seconds, float)
            course = note_run(agents, before.priorities, failed)
            has_broken = agents.observe(before, situation.modules, failed, seconds) & is_stable
            doubts = list(
                plausibility.misplaced_faults(situation, before, has_broken, self._job.statements)
            )
            kept = [*(doubt.model_dump() for doubt in doubts), *agents.common.get("doubts", ())]
            agents.common["doubts"] = list({str(d): d for d in kept}.values())[:_DOUBTS_KEPT]
            _store(database, agents, situation.tests)
        shares = broken_shares(situation, before, failed, has_broken)
        return Blame(
            broken=tuple(None if np.isnan(share) else share for share in shares.tolist()),
            warnings=(*doubts, *self._trouble),
            has_lessons=agents.has_lessons,
            learning=course,
        )

    def assess(self) -> RiskReport:
        warnings = (
            *plausibility.missing_tests(self._job.statements, self._agents.roster.names),
            *map(Doubt.model_validate, self._agents.common.get("doubts", ())),
            *plausibility.outliers(self._agents),
            *self._trouble,
        )
        return RiskReport(job=self._job.id, warnings=warnings)

    def describe(self, name: str) -> Profile | None:
        if (number := self._agents.roster.numbers.get(name)) is None:
            return None
        found = self._agents.predict(Situation(self._agents.roster.names), np.ones(1))
        return profile(
            self._job.id, self._agents, found.agents, found.inputs, found.priorities, number
        )


def observe_record(root: Path, database: sqlite3.Connection, tests: Sequence[RanTest]) -> None:
    """Another runner's results, as one run of which no change is known."""
    agents = wake(TestCaseAgents, root, database)
    ids = [test.id for test in tests]
    situation = Situation(sorted(set(ids)))
    failed = np.array([has_failed(test.outcome) for test in tests], float)
    results = situation.by_test(ids, failed, np.array([test.seconds for test in tests], float))
    agents.observe(agents.predict(situation, np.ones(1)), (), *results)
    _store(database, agents, ids)


def _store(database: sqlite3.Connection, agents: TestCaseAgents, present: Sequence[str]) -> None:
    """A test that the history has forgotten loses its agent too."""
    if agents.keep_only(known_tests(database).union(present)):
        store_weights(database, agents)
    store_memory(database, agents)
