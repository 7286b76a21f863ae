"""A score that no order can exceed, for tests of equal duration.

Put any price on each element, up to its weight. Then k tests cover no more than the unpriced
weight, plus the k highest sums of prices by test. Subgradient steps find prices for which that is
nearly the bound of the linear programme.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Flags, Floats
from .bits import pieces
from .greedy import additional
from .problem import Problem

# Prices are tuned for this many values of k, and serve for those between.
_MOST_SIZES = 24
_MOST_STEPS, _WORK = 60, 3_000_000_000


def upper_bound(problem: Problem) -> float:
    best = _most_covered(problem) if len(problem.weights) else np.sort(problem.own)[::-1].cumsum()
    return float((best.sum() - problem.worth / 2) / problem.worst)


def _most_covered(problem: Problem) -> Floats:
    """For each number of tests from 1."""
    tests, weights = problem.tests, problem.weights
    order = additional(problem)
    needed = np.count_nonzero(problem.gains(order))
    sizes = np.unique((np.linspace(0, 1, _MOST_SIZES) ** 1.5 * (needed - 1)).astype(np.intp))
    steps = min(_WORK // (len(sizes) * tests * len(weights)), _MOST_STEPS) + 1

    # The first prices are lower for an element that the greedy order covers more often.
    chosen = np.argsort(order)[:, None] <= sizes
    prices = weights[:, None] / (1.0 + _times_covered(problem, chosen)) ** 2
    best, direction = np.full(tests, problem.worth), np.zeros_like(prices)
    for step in range(steps):
        parts = pieces(problem.rows, len(weights))
        sums = problem.own[:, None] + np.vstack(
            [flags.astype(float) @ prices for _, flags in parts]
        )
        ranked = np.sort(sums, axis=0)[::-1]
        bounds = ranked.cumsum(axis=0) + (weights.sum() - prices.sum(axis=0))
        best = np.minimum(best, bounds.min(axis=1))
        if step < steps - 1:
            chosen = sums >= ranked[sizes, np.arange(len(sizes))]
            direction = 0.7 * direction + np.clip(_times_covered(problem, chosen) - 1, -1, 3)
            prices = np.minimum(prices * np.exp(-0.3 * 0.95**step * direction), weights[:, None])
    # Counts are whole numbers.
    is_whole = not (weights % 1).any() and not (problem.own % 1).any()
    return np.floor(best + 1e-6) if is_whole else best


def _times_covered(problem: Problem, chosen: Flags) -> Floats:
    used = np.flatnonzero(chosen.any(axis=1))
    times = np.zeros((len(problem.weights), chosen.shape[1]), np.float32)
    for part, flags in pieces(problem.rows[used], len(times)):
        times += flags.T.astype(np.float32) @ chosen[used[part]].astype(np.float32)
    return times
