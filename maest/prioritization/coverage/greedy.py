"""The two greedy orders, by gain per second. Of equal tests, the earlier goes first."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats, Ints
from .bits import sum_of_rows, unpacked
from .problem import Problem

# Starting afresh does nothing for the score, so it is done only while it is cheap.
_MOST_RESET_CELLS, _MOST_RESET_TESTS = 200_000_000, 2000


def falling(values: Floats) -> Ints:
    return np.argsort(-values, axis=-1, kind="stable")


def total(problem: Problem) -> Ints:
    return falling(problem.totals / problem.seconds)


def additional(problem: Problem) -> Ints:
    """The tests that add nothing come last, in total greedy's order."""
    gains, final = problem.totals.copy(), problem.own.copy()
    is_open, steps = np.ones(len(problem.weights), bool), np.full(problem.tests, problem.tests)
    # Only a test with shared elements left bears on the others; the rest fall in by sorting.
    least = problem.own + problem.weights.min(initial=np.inf) / 2
    for step in range(problem.tests):
        test = int(np.argmax(gains * (gains > least) / problem.seconds))
        if gains[test] <= least[test]:
            break
        fresh = np.flatnonzero(unpacked(problem.rows[test], len(is_open)) & is_open)
        final[test] += problem.weights[fresh].sum()
        is_open[fresh], steps[test], least[test] = False, step, np.inf
        gains -= sum_of_rows(problem.columns[fresh], problem.tests, problem.weights[fresh])
    return np.lexsort((-problem.totals / problem.seconds, steps, -final / problem.seconds))


def with_resets(problem: Problem, order: Ints) -> Ints:
    """Whenever all is covered, the remaining tests cover it again as soon as they can.

    A test can run a faulty line and pass, so the next chance should come early too.
    """
    order, done, cells = order.copy(), 0, 0
    gains = problem.gains(order)
    while gains.any():
        done += int(np.flatnonzero(gains)[-1]) + 1
        cells += (len(order) - done) * len(problem.weights)
        if done >= min(len(order), _MOST_RESET_TESTS) or cells > _MOST_RESET_CELLS:
            break
        tests = np.sort(order[done:])
        rest = problem.among(tests)
        again = additional(rest)
        order[done:], gains = tests[again], rest.gains(again)
    return order
