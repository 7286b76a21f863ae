"""The rule weights of all the agents of one kind.

An agent's weight is the file's, times what the project, its package and the agent itself have each
learned. A level learns only what the one above does not explain, and a new agent inherits both.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Columns, Floats, Ints
from ..fuzzy.genetic import Lessons, evolve, weighted
from ..fuzzy.inference import Mamdani
from .experience import Experience
from .roster import Roster

FEWEST_FAULTS = 3
_FEWEST_GENERATIONS, _MOST_GENERATIONS = 2, 80
_MOST_LEARNERS = 64
# An outlier weighs some rule this many times more, or less, than its package does; and strays
# this many times further than the usual agent.
_OUTLYING, _TIMES_USUAL = 1.25, 2.5


class Level(NamedTuple):
    name: str
    # What straying from the inherited weights costs. The fewer the rows, the more chance misleads.
    caution: float
    most_rows: int


_LEVELS = Level("project", 0.2, 1 << 30), Level("package", 1.0, 256), Level("agent", 2.0, 48)


class Outlier(NamedTuple):
    agent: str
    rule: str
    factor: float


class Swarm:
    def __init__(self, model: Mamdani, roster: Roster, saved: Mapping[str, Any]) -> None:
        self.model = model
        self.roster = roster
        self.learned_up_to: int = saved.get("learned_up_to", 0)
        self._texts = [rule.text for rule in model.rules]
        self._unchanged = np.zeros(len(self._texts), np.float32)
        # By level and learner. A rule is known by its text, so the file may have been edited.
        self._genes: dict[str, dict[int, Floats]] = {level.name: {} for level in _LEVELS}
        places = {text: place for place, text in enumerate(saved.get("rules", ()))}
        columns = [places.get(text, -1) for text in self._texts]
        for level, (learners, genes) in saved.get("genes", {}).items():
            padded = np.pad(genes, ((0, 0), (0, 1)))
            numbers = [roster.numbers.get(x) if isinstance(x, str) else x for x in learners]
            rows = zip(numbers, padded[:, columns], strict=True)
            self._genes[level] = {number: row for number, row in rows if number is not None}

    def saved(self) -> dict[str, Any]:
        """An agent goes by its name, since a run may renumber it while the GA is at work."""
        genes = {
            level: (
                [self.roster.names[n] if level == "agent" else n for n in found],
                np.array(list(found.values())),
            )
            for level, found in self._genes.items()
            if found
        }
        return {"learned_up_to": self.learned_up_to, "rules": self._texts, "genes": genes}

    def _learners(self, level: Level, agents: Ints) -> Ints:
        if level.name == "project":
            return np.zeros_like(agents)
        return self.roster.package[agents] if level.name == "package" else agents

    def _genes_of(self, level: Level, learners: Ints) -> Floats:
        known = self._genes[level.name]
        distinct, places = np.unique(learners, return_inverse=True)
        rows = [known.get(learner, self._unchanged) for learner in distinct.tolist()]
        return np.reshape(rows, (len(rows), len(self._texts)))[places]

    def weights(self, agents: Ints, levels: Sequence[Level] = _LEVELS) -> Floats:
        """By agent and rule."""
        weights = np.tile(self.model.weights, (len(agents), 1))
        for level in levels:
            if self._genes[level.name]:
                weights = weighted(weights, self._genes_of(level, self._learners(level, agents)))
        return weights

    def project_weights(self) -> dict[str, float]:
        """By rule."""
        weights = self.weights(np.zeros(1, np.intp), _LEVELS[:1])[0]
        return dict(zip(self._texts, weights.astype(float).round(5).tolist(), strict=True))

    def firing(self, agents: Ints, inputs: Columns) -> Floats:
        """Each rule's weighted strength, by rule and agent."""
        return self.model.strengths(inputs, len(agents)) * self.weights(agents).T

    def learn(self, experience: Experience, seed: int = 0) -> None:
        """Those that have new experience learn, if they have seen enough faults in all."""
        notes = experience.notes
        is_new = notes["run"] > self.learned_up_to
        if not is_new.any():
            return
        self.learned_up_to = experience.latest_run
        rng = np.random.default_rng([seed, self.learned_up_to])
        agents = notes["agent"].astype(np.intp)
        strengths = self.model.strengths(experience.inputs, len(experience))
        # The more of it is new, the further the best weights may have moved.
        generations = max(math.ceil(_MOST_GENERATIONS * is_new.mean()), _FEWEST_GENERATIONS)
        for depth, level in enumerate(_LEVELS):
            if level.name == "package" and len(self.roster.packages) == 1:
                continue
            owners = self._learners(level, agents)
            faults = np.bincount(owners, notes["outcome"] > 0)
            news = np.bincount(owners, is_new * notes["importance"]) * (faults >= FEWEST_FAULTS)
            learners = np.argsort(-news, kind="stable")[
                : min(np.count_nonzero(news), _MOST_LEARNERS)
            ]
            if not len(learners):
                continue
            rows, is_real = _latest_rows(owners, learners, level.most_rows)
            lessons = Lessons(
                strengths[:, rows].transpose(1, 0, 2),
                notes["outcome"][rows],
                notes["importance"][rows] * is_real,
            )
            inherited = self.weights(agents[rows[:, 0]], _LEVELS[:depth])
            genes = self._genes_of(level, learners)
            genes = evolve(self.model, inherited, genes, lessons, level.caution, generations, rng)
            self._genes[level.name].update(zip(learners.tolist(), genes, strict=True))

    def outliers(self) -> Iterator[Outlier]:
        """Agents whose own lesson is large, and far larger than is usual among the others."""
        own = self._genes["agent"]
        sizes = {agent: float(np.abs(genes).max()) for agent, genes in own.items()}
        usual = float(np.median([*sizes.values(), 0, 0]))
        for agent in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if sizes[agent] > max(math.log(_OUTLYING), _TIMES_USUAL * usual):
                rule = int(np.abs(own[agent]).argmax())
                yield Outlier(
                    self.roster.names[agent], self._texts[rule], math.exp(own[agent][rule])
                )


def _latest_rows(owners: Ints, learners: Ints, most: int) -> tuple[Ints, Floats]:
    """By learner, padded to one length with its latest row; and which are not padding."""
    by_owner = np.argsort(owners, kind="stable")
    counts = np.bincount(owners)
    back = np.arange(min(counts[learners].max(), most))
    is_real = back < counts[learners, None]
    return by_owner[counts.cumsum()[learners, None] - 1 - back * is_real], is_real.astype(
        np.float32
    )
