"""What an order is worth: how soon, on average, each element is first covered."""

from __future__ import annotations

import functools

import numpy as np

from ..arrays import Floats, Ints
from .bits import Bits, counts, sum_of_rows, transposed, unpacked

_BYTE_BITS = unpacked(np.arange(256, dtype=np.uint8)[:, None], 8)


class Problem:
    """`covered` is tests by elements, in packed bits. `own` is a test's worth apart from those.

    An element counts as covered halfway through its first test. With equal weights and seconds
    the score is the paper's APSC, over the elements that some test covers.
    """

    def __init__(
        self,
        covered: Bits,
        elements: int,
        *,
        weights: Floats | None = None,
        seconds: Floats | None = None,
        own: Floats | None = None,
    ) -> None:
        self.tests = len(covered)
        self.seconds = np.ones(self.tests) if seconds is None else seconds
        # Elements that the same tests cover are one, and what only one test covers is its own.
        columns = transposed(covered, elements)
        kinds: dict[bytes, int] = {}
        kind = np.array([kinds.setdefault(c.tobytes(), len(kinds)) for c in columns], np.intp)
        merged = np.bincount(kind, weights).astype(float)
        columns = columns[np.unique(kind, return_index=True)[1]]
        coverers = counts(columns) * (merged > 0)
        self.own = sum_of_rows(columns[coverers == 1], self.tests, merged[coverers == 1])
        self.own += 0 if own is None else own
        self.columns, self.weights = columns[coverers > 1], merged[coverers > 1]
        self.rows = transposed(self.columns, self.tests)
        self.worth = float(self.own.sum() + self.weights.sum())
        self.worst = self.worth * float(self.seconds.sum()) or 1.0
        # Steps taken on it, each about a nanosecond's work. They bound a search as a clock would.
        self.steps = 0

    def among(self, tests: Ints) -> Problem:
        return Problem(
            self.rows[tests],
            len(self.weights),
            weights=self.weights,
            seconds=self.seconds[tests],
            own=self.own[tests],
        )

    @functools.cached_property
    def totals(self) -> Floats:
        """What each test would gain if it ran first."""
        return self.own + sum_of_rows(self.columns, self.tests, self.weights)

    @functools.cached_property
    def _byte_weights(self) -> Floats:
        """By a byte's place in a row and its value, the weight of the elements in it."""
        padded = np.pad(self.weights, (0, self.rows.shape[1] * 8 - len(self.weights)))
        return np.asarray(np.einsum("pb,vb->pv", padded.reshape(-1, 8), _BYTE_BITS))

    def gains(self, orders: Ints) -> Floats:
        """What each test adds to those before it, for orders along the last axis."""
        self.steps += 70_000 + orders.size * (60 + self.rows.shape[1] * 3 // 4)
        if not len(self.weights):
            return self.own[orders]
        seen = np.bitwise_or.accumulate(self.rows.view("<u8")[orders], axis=-2)
        fresh = seen.copy()
        fresh[..., 1:, :] ^= seen[..., :-1, :]
        flat = fresh.view(np.uint8).ravel()
        filled = np.flatnonzero(flat != 0)
        test, place = np.divmod(filled, self.rows.shape[1])
        shared = np.bincount(test, self._byte_weights[place, flat[filled]], orders.size)
        gains: Floats = shared.reshape(orders.shape) + self.own[orders]
        return gains

    def scores(self, orders: Ints, gains: Floats | None = None) -> Floats:
        """From 0 to 1. An order may leave out the tests after its last gain."""
        gains, seconds = self.gains(orders) if gains is None else gains, self.seconds[orders]
        waits: Floats = (gains * (seconds.cumsum(axis=-1) - seconds / 2)).sum(axis=-1)
        return 1 - waits / self.worst

    def score(self, order: Ints | list[int]) -> float:
        return float(self.scores(np.asarray(order, np.intp)))
