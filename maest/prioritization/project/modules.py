"""A project's module agents, over one job."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.text import printable
from ...ontology.learning import Blame, PredictProneness, Risks
from ...ontology.program import Job
from ...ontology.rankings import Profile, RiskReport
from ...ontology.reasoning import Doubt
from ...ontology.statements import names
from ...ontology.suite import Learned
from ...store.database import transaction
from ...store.history import covered_files
from ..agents import plausibility
from ..agents.modules import ModuleAgents, Proneness
from ..arrays import Columns
from ..explaining import module_risks, profile
from .commits import gap_in_history
from .course import note_run
from .memory import FIGURES, load, reading, store_memory, wake

_MOST_REPORTED = 60
_MEASURED = "size", "complexity", "coupling", "change", "fault_history", "severity"


class ProjectModules:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._root = Path(job.root)
        with reading(self._root) as database:
            self._agents = wake(ModuleAgents, self._root, database)
            self._figures = load(database, FIGURES)

    def predict(self, work: PredictProneness) -> Risks:
        """Goes by the figures that the learner last took, since taking them is slow."""
        edited = np.zeros(len(work.modules))
        edited[list(work.edited)] = 1
        self._modules = work.modules
        self._before = self._predict(work.modules, {"edited": edited})
        return Risks(values=tuple(self._before.values.tolist()))

    def observe(self, blame: Blame) -> Learned:
        with transaction(self._root) as database:
            # Another run may have ended since the prediction.
            agents = wake(ModuleAgents, self._root, database)
            before = self._before._replace(agents=agents.roster.enrol(self._modules))
            course = note_run(agents, before.values, broken := np.array(blame.broken, float))
            agents.observe_run(before, broken)
            store_memory(database, agents)
        return Learned(risks=module_risks(agents, before, _MOST_REPORTED), learning=course)

    def assess(self) -> RiskReport:
        with reading(self._root) as database:
            covered = covered_files(database) if database else []
        proneness = self._measure(covered)
        gap = gap_in_history(self._root)
        warnings = (
            *[Doubt(kind="learning", subject="", message=gap)] * bool(gap),
            *plausibility.missing_modules(
                self._job.statements, list(self._figures), self._root, covered
            ),
            *plausibility.contradicted_complexity(self._agents, proneness),
            *plausibility.outliers(self._agents),
        )
        modules = module_risks(self._agents, proneness)
        return RiskReport(job=self._job.id, modules=modules, warnings=warnings)

    def describe(self, name: str) -> Profile | None:
        if not (self._root / name).is_file():
            return None
        with reading(self._root) as database:
            proneness = self._measure([*(covered_files(database) if database else ()), name])
        [row] = np.flatnonzero(
            proneness.agents == self._agents.roster.numbers[printable(name, 4096)]
        )
        return profile(self._job.id, self._agents, *proneness, int(row))

    def _measure(self, others: Sequence[str]) -> Proneness:
        from .figures import measure_project

        self._figures = measure_project(self._root, self._figures, others)
        return self._predict(list(self._figures), {})

    def _predict(self, modules: Sequence[str], given: Columns) -> Proneness:
        rows = [self._figures.get(module, {}) for module in modules]
        figures = {name: np.array([row.get(name) for row in rows], float) for name in _MEASURED}
        for field, name in (("criticality", "criticality"), ("complexity", "stated_complexity")):
            figures[name] = np.full(len(modules), np.nan)
            # A later statement overrides an earlier one.
            for pattern, ratings in self._job.statements.modules.items():
                if (rating := getattr(ratings, field)) is not None:
                    figures[name][[i for i, m in enumerate(modules) if names(pattern, m)]] = rating
        return self._agents.predict([printable(m, 4096) for m in modules], figures | given)
