"""The paper's genetic operators. Loci count from 0, and `stop` is the one after the last."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats, Ints


def roulette(fitness: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions, each drawn in proportion to its fitness."""
    return rng.choice(len(fitness), count, p=fitness / fitness.sum() if fitness.any() else None)


def pmx(parent: Ints, donor: Ints, start: int, stop: int) -> Ints:
    """The parent with the donor's segment. A test that would then repeat gives way to the one
    that it displaced."""
    displaced = np.arange(parent.max() + 1)
    displaced[donor[start:stop]] = parent[start:stop]
    # Each squaring follows the mapping twice as far, and no chain is longer than the segment.
    for _ in range(int(stop - start).bit_length()):
        displaced = displaced[displaced]
    child = displaced[parent]
    child[start:stop] = donor[start:stop]
    return child


def swapped(order: Ints, first: int, second: int) -> Ints:
    result = order.copy()
    result[first], result[second] = order[second], order[first]
    return result


def reversed_between(order: Ints, start: int, stop: int) -> Ints:
    result = order.copy()
    result[start:stop] = order[start:stop][::-1]
    return result
