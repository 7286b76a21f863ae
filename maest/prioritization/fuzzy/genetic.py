"""The GA on rule weights, for many learners at once.

A chromosome has a gene for each rule: the logarithm of the factor on the weight that the learner
inherits. Its fitness falls with the error of its predictions, and with how far it strays.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .inference import Mamdani

_POPULATION, _PARENTS = 16, 4
_MUTATION_RATE = 0.3
# Each child has one of these step sizes, since which one pays changes as a search goes on.
_STEPS = np.geomspace(0.05, 0.8, _POPULATION, dtype=np.float32)[:, None]


class Lessons(NamedTuple):
    """By learner first, and by row last. Rows that only pad have no importance."""

    strengths: Floats
    outcomes: Floats
    importance: Floats


def weighted(inherited: Floats, genes: Floats) -> Floats:
    return np.minimum(inherited * np.exp(genes), 1)


def errors(model: Mamdani, weights: Floats, lessons: Lessons) -> Floats:
    """Cross-entropy by learner and candidate, for weights by learner, candidate and rule."""
    learners, candidates, rules = weights.shape
    by_term = (weights[:, :, None] * model.concludes).reshape(learners, -1, rules)
    activation = (by_term @ lessons.strengths).reshape(learners, candidates, len(model.centres), -1)
    odds = model.log_odds(activation)
    losses = np.log1p(np.exp(odds)) - lessons.outcomes[:, None] * odds
    total: Floats = (losses @ lessons.importance[:, :, None])[:, :, 0]
    return total


def evolve(
    model: Mamdani,
    inherited: Floats,
    genes: Floats,
    lessons: Lessons,
    caution: float,
    generations: int,
    rng: np.random.Generator,
) -> Floats:
    """Each learner's best chromosome, which is never less fit than the one that it had."""
    # A rule that did not fire has no bearing on the error, so its weight is locked.
    is_free = ((lessons.strengths @ lessons.importance[:, :, None]) > 0).transpose(0, 2, 1)
    shape = len(genes), _POPULATION, genes.shape[1]
    everyone = np.arange(len(genes))[:, None]
    parents = genes[:, None].repeat(_PARENTS, axis=1)
    for _ in range(generations):
        mothers, fathers = (parents[:, rng.integers(_PARENTS, size=_POPULATION)] for _ in "mf")
        blend = rng.random(shape, np.float32) * 1.5 - 0.25
        mutations = rng.standard_normal(shape, np.float32) * _STEPS
        children = mothers + blend * (fathers - mothers)
        children += mutations * (rng.random(shape) < _MUTATION_RATE)
        # The fittest lives on, and one child has all the parents.
        children[:, 0], children[:, 1] = parents[:, 0], parents.mean(axis=1)
        children = np.where(is_free, children, genes[:, None])
        cost = errors(model, weighted(inherited[:, None], children), lessons)
        cost += caution * np.square(children).sum(axis=2)
        parents = children[everyone, np.argsort(cost, axis=1, kind="stable")[:, :_PARENTS]]
    return parents[:, 0]
