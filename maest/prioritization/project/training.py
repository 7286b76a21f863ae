"""Mutants stand in for the faults that a project has not had yet."""

from __future__ import annotations

import hashlib
import sqlite3
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ...ontology.mutation import Baseline, Lesson, Train
from ...ontology.suite import Clues
from ...store.database import transaction
from ...store.history import (
    PROVISIONAL,
    Pass,
    Result,
    add_passes,
    add_results,
    pack_facts,
    read_history,
)
from ..agents.cases import Situation, TestCaseAgents
from ..impact import Impact, key_of
from .memory import store_memory, wake
from .situation import Survey, Trace


def train(root: Path, work: Train) -> bool:
    """Whether that leaves the agents' weights something to learn."""
    baseline, known = work.baseline, set(work.baseline.tests)
    lessons = [
        lesson for lesson in work.lessons if known.issuperset(lesson.killers + lesson.spared)
    ]
    with transaction(root) as database:
        agents = wake(TestCaseAgents, root, database)
        _introduce(database, agents, baseline)
        records: dict[str, dict[str, list[int]]] = {_key(lesson): {} for lesson in lessons}
        agents.common["kills"] = agents.common.get("kills", {}) | records
        # A studied mutant is predicted before it is counted, as a real fault would be.
        for lesson in sorted(lessons, key=lambda lesson: lesson.is_studied):
            if lesson.is_studied:
                _rehearse(agents, baseline, lesson)
            for test in (*lesson.killers, *lesson.spared):
                record = records[_key(lesson)].setdefault(test, [0, 0])
                record[:] = record[0] + (test in lesson.killers), record[1] + 1
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for lesson in lessons:
            found[lesson.file].update(lesson.killers[:1])
        for file, counts in found.items():
            finds = agents.common.setdefault("finds", {}).setdefault(file, {})
            finds |= counts | Counter(finds)
        store_memory(database, agents)
    return agents.has_lessons


def _key(lesson: Lesson) -> str:
    return f"{lesson.file}:{lesson.function}"


def _introduce(database: sqlite3.Connection, agents: TestCaseAgents, baseline: Baseline) -> None:
    """A test that has never run here gets its time, and a pass that lets no run leave it out."""
    history = read_history(database)
    timed = dict(zip(baseline.tests, baseline.seconds, strict=True))
    new = {test: timed[test] for test in timed.keys() - history.standings - set(baseline.flaky)}
    add_results(
        database, (Result(test, "passed", seconds, "", "") for test, seconds in new.items())
    )
    if new:
        before = agents.predict(Situation(list(new)), np.ones(1))
        agents.observe(before, (), np.zeros(len(new)), np.array(list(new.values())))
    tables = pack_facts(baseline.facts), pack_facts([*baseline.shared, f"{PROVISIONAL}:\t?"])
    facts, shared = (f"{PROVISIONAL} {hashlib.sha256(table).hexdigest()}" for table in tables)
    masks = dict(zip(baseline.tests, baseline.masks, strict=True))
    earlier = {test: history.passes.get(test, []) for test in masks}
    untraced = [test for test, passes in earlier.items() if all(p.is_provisional for p in passes)]
    add_passes(
        database,
        {test: Pass(facts, shared, masks[test]) for test in untraced},
        dict(zip((facts, shared), tables, strict=True)),
        [old.row for test in untraced for old in earlier[test]],
    )


def _rehearse(agents: TestCaseAgents, baseline: Baseline, lesson: Lesson) -> None:
    """As if the function had been edited, and these tests had run."""
    tests, masks = (
        lesson.killers + lesson.spared,
        dict(zip(baseline.tests, baseline.masks, strict=True)),
    )
    edited = tuple(fact for fact in baseline.facts if key_of(fact) == f"code:{_key(lesson)}")
    impacts = [Impact([], Pass("", "", masks[test]), edited, ()) for test in tests]
    traces = {at: Trace("", int(masks[test], 16)) for at, test in enumerate(tests)}
    situation = Survey(tests, set(), impacts, traces, {"": baseline.facts}, Clues()).situation
    if edited:
        forecast = agents.predict(situation, np.where(situation.is_edited, 1, 1e-3))
        agents.rehearse(forecast, np.arange(len(tests)) < len(lesson.killers))
