"""The algorithms by name. A search is bounded by steps, so a seed always gives the same order."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from . import greedy
from .annealing import Annealing, Genetic, Seeded
from .bits import counts
from .problem import Problem

ALGORITHMS = "ag", "literal", "ga", "additional", "total", "random"

# At an effort of 1, the AG reorders this many of the first tests, or as many as have these bits.
_MOST_TESTS, _MOST_BITS, _FEWEST_TESTS = 1500, 1_000_000, 16
_STEPS = 650_000_000
# A matrix of this size halves the effort, since merely going over it takes some of the time.
_LARGE_BYTES = 15_000_000


class Found(NamedTuple):
    """`progress` is the best score at the start, and after each generation."""

    order: list[int]
    progress: list[float]

    @property
    def score(self) -> float:
        return self.progress[-1]


def search(problem: Problem, algorithm: str = "ag", seed: int = 0, effort: float = 1.0) -> Found:
    """An effort of 1 takes up to about a second, beyond what one greedy order does."""
    rng = np.random.default_rng(seed)
    match algorithm:
        case "ag":
            return _from_greedy(problem, rng, effort)
        case "literal" | "ga":
            kind = Genetic if algorithm == "ga" else Annealing
            return _evolved(kind(problem, rng), effort)
        case "additional":
            order = greedy.with_resets(problem, greedy.additional(problem))
        case "total":
            order = greedy.total(problem)
        case "random":
            order = rng.permutation(problem.tests)
        case _:
            raise ValueError(algorithm)
    return Found(order.tolist(), [problem.score(order)])


def _evolved(algorithm: Genetic, effort: float) -> Found:
    best, progress = algorithm.run(effort * _STEPS)
    return Found(best.tolist(), progress)


def _from_greedy(problem: Problem, rng: np.random.Generator, effort: float) -> Found:
    """The order of the first tests has no bearing on what the later ones gain."""
    order = greedy.additional(problem)
    effort /= 1 + problem.rows.size / _LARGE_BYTES
    progress, head = [problem.score(order)], _head(problem, order, effort)
    # Where no two tests share an element, the greedy order is the best.
    if len((part := problem.among(head)).weights):
        found = _evolved(Seeded(part, rng), effort)
        order[: len(head)] = head[found.order]
        start, share = found.progress[0], part.worst / problem.worst
        progress = [progress[0] + (score - start) * share for score in found.progress]
    return Found(greedy.with_resets(problem, order).tolist(), progress)


def _head(problem: Problem, order: Ints, effort: float) -> Ints:
    order = order[: max(int(_MOST_TESTS * math.sqrt(effort)), _FEWEST_TESTS)]
    fitting = np.searchsorted(counts(problem.rows[order]).cumsum(), _MOST_BITS * effort)
    return order[: max(fitting, _FEWEST_TESTS)]
