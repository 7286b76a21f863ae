"""The moves that maest adds to the paper's: settling an order, and promoting a test."""

from __future__ import annotations

import numpy as np

from ..arrays import Flags, Floats, Ints
from .bits import unpacked
from .greedy import falling
from .problem import Problem

_MOST_SORTS = 6
# A climb tries this many promotions at each step, and a kick draws from this many.
_TRIED, _PLAUSIBLE = 10, 2500
# A kick makes up to this many, or more in a long order.
_KICKED, _KICKED_SHARE = 6, 0.04
_MOST_STEPS = 20
_ROUNDING = 1e-13


def settled(problem: Problem, orders: Ints) -> tuple[Ints, Floats]:
    """Sorts in place by what each test gains per second where it stands, which never does harm."""
    gains = problem.gains(orders)
    for _ in range(_MOST_SORTS):
        rates = gains / problem.seconds[orders]
        if not len(moving := np.flatnonzero((rates[:, 1:] > rates[:, :-1]).any(axis=1))):
            break
        orders[moving] = orders[moving[:, None], falling(rates[moving])]
        gains[moving] = problem.gains(orders[moving])
    return orders, gains


class Promotions:
    """A promoted test takes elements from those that it passes, and the order then settles."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._problem = problem
        self._rng = rng
        self._elements, self._tests = np.nonzero(unpacked(problem.columns, problem.tests))
        self._starts = np.flatnonzero(np.diff(self._elements, prepend=-1))
        self._weights = problem.weights[self._elements]
        self._noise = 0.3 * problem.weights.min() * problem.seconds.min()

    def kicked(self, order: Ints) -> Ints:
        """After a few plausible promotions, good or not."""
        gains = self._problem.gains(order)
        sources, targets, _ = self._likeliest(order, gains, _PLAUSIBLE)
        most = max(_KICKED, np.count_nonzero(gains) * _KICKED_SHARE)
        picked = self._rng.permutation(len(sources))[: self._rng.integers(int(most)) + 1]
        together = np.ones((1, len(picked)), bool)
        return self._best(order, gains, sources[picked], targets[picked], together)[0]

    def climbed(self, order: Ints) -> Ints:
        """Takes the best of the likeliest promotions, for as long as that gains."""
        [order], [gains] = settled(self._problem, order[None].copy())
        score = float(self._problem.scores(order, gains))
        for _ in range(_MOST_STEPS):
            sources, targets, costs = self._likeliest(order, gains, 4 * _TRIED)
            rising = np.argsort(costs, kind="stable")
            picked = rising[np.sort(np.unique(sources[rising], return_index=True)[1])[:_TRIED]]
            if not len(picked):
                break
            # Each alone, and the first three together: far apart, they do not interfere.
            trials = np.vstack([np.eye(len(picked), dtype=bool), np.arange(len(picked)) < 3])
            before = score
            found = self._best(order, gains, sources[picked], targets[picked], trials)
            if found[2] > before - _ROUNDING:
                order, gains, score = found
            if score < before + _ROUNDING:
                break
        return order

    def _best(
        self, order: Ints, gains: Floats, sources: Ints, targets: Ints, trials: Flags
    ) -> tuple[Ints, Floats, float]:
        """Of the trials, each of which says which of the promotions it makes."""
        keys = np.tile(np.arange(len(order), dtype=float), (len(trials), 1))
        keys[:, sources] = np.where(trials, targets - 0.5, sources)
        orders = order[np.argsort(keys, kind="stable")]
        useful = np.flatnonzero(gains)[-1] + 1 + trials.sum(axis=1).max()
        heads, found = settled(self._problem, orders[:, :useful])
        scores = self._problem.scores(heads, found)
        best = int(scores.argmax())
        gains = np.zeros(len(order))
        gains[:useful] = found[best]
        return orders[best], gains, scores[best]

    def _likeliest(self, order: Ints, gains: Floats, count: int) -> tuple[Ints, Ints, Floats]:
        sources, targets, costs = self._estimated(order, gains)
        # Noise breaks the many ties.
        costs += self._rng.random(len(costs)) * self._noise
        limit = np.partition(costs, count)[count] if len(costs) > count else np.inf
        least = np.flatnonzero(costs < limit)
        return sources[least], targets[least], costs[least]

    def _estimated(self, order: Ints, gains: Floats) -> tuple[Ints, Ints, Floats]:
        """Each place that a test may move up from, its new place, and about what that costs.

        A settled order's cost is half the integral, over all rates, of the squared time of the
        tests that gain faster. Of the change in that, only the losers' effect on each other is
        left out.
        """
        seconds, count = self._problem.seconds[order], len(order)
        rates, useful = gains / seconds, int(np.flatnonzero(gains)[-1]) + 1
        places = np.argsort(order)[self._tests]
        firsts = np.minimum.reduceat(places, self._starts)
        shared = np.bincount(
            places * useful + firsts[self._elements], self._weights, count * useful
        )
        shared[: useful * useful : useful + 1] = 0
        pairs = np.flatnonzero(shared != 0)[::-1]
        self._problem.steps += 150_000 + 5 * len(places) + len(shared) + 70 * len(pairs)
        taken, (mover, loser) = shared[pairs].astype(float), np.divmod(pairs, useful)

        levels = np.append(0, np.sort(rates[:useful]))
        faster = np.append(seconds[:useful].cumsum()[::-1], 0)
        areas = np.append(0, (np.diff(levels) * faster[:-1]).cumsum())
        now = np.interp(rates, levels, areas)
        left = (gains[loser] - taken) / seconds[loser]
        losses = seconds[loser] * (np.interp(left, levels, areas) - now[loser] + taken / 2)
        losses -= seconds[loser] * seconds[mover] * (rates[loser] - np.maximum(left, rates[mover]))
        starts = np.flatnonzero(np.diff(mover, prepend=-1))
        lengths = np.diff(starts, append=len(mover))

        def so_far(values: Floats) -> Floats:
            sums = values.cumsum()
            return np.asarray(sums - (sums - values)[starts].repeat(lengths))

        won = so_far(taken)
        rise = np.interp(rates[mover] + won / seconds[mover], levels, areas) - now[mover]
        return mover, loser, seconds[mover] * (rise + won / 2) + so_far(losses)
