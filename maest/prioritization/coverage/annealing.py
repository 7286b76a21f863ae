"""The improved annealing-genetic algorithm of Wang et al., the GA that it extends, and maest's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats, Ints
from .greedy import falling
from .moves import Promotions, settled
from .operators import pmx, reversed_between, roulette, swapped
from .problem import Problem

# The paper names these and gives no values.
_CROSSOVER_RATE, _MUTATION_RATE, _GENERATION_GAP = 0.9, 0.3, 0.75
# Temperatures, as shares of the usual loss of score in a step.
_HOTTEST, _FROZEN = 0.3, 0.003
# The paper's chain may refuse for ever.
_TRIES_EACH = 2


class Genetic:
    size = 24

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem = problem
        self.rng = rng
        # Loci are drawn from this many places.
        self.reach = problem.tests

    def run(self, steps: float) -> tuple[Ints, list[float]]:
        """The best order; and the best score at the start and after each generation."""
        start = self.problem.steps
        population, scores = self._ranked(self.founders())
        progress = [float(scores[0])]
        temperature = _HOTTEST
        while temperature > _FROZEN:
            candidates, fitness = self.candidates(population, scores, temperature)
            pairs = round(self.size * _GENERATION_GAP / 2)
            parents = candidates[roulette(self.wheel(fitness), 2 * pairs, self.rng)]
            children = self.improved(np.array(list(map(self._mutated, self._crossed(parents)))))
            population, scores = self.reinserted(population, children, candidates)
            progress.append(float(scores[0]))
            temperature = _HOTTEST * (_FROZEN / _HOTTEST) ** ((self.problem.steps - start) / steps)
        return population[0], progress

    def founders(self) -> Ints:
        return np.array([self.rng.permutation(self.problem.tests) for _ in range(self.size)])

    def candidates(self, population: Ints, scores: Floats, _: float) -> tuple[Ints, Floats]:
        return population, scores

    def wheel(self, scores: Floats) -> Floats:
        return scores

    def improved(self, children: Ints) -> Ints:
        return children

    def reinserted(self, population: Ints, children: Ints, _: Ints) -> tuple[Ints, Floats]:
        """The best of the old generation keep the places that the children leave."""
        return self._ranked(np.vstack([population[: self.size - len(children)], children]))

    def _ranked(self, population: Ints) -> tuple[Ints, Floats]:
        scores = self.problem.scores(population)
        return population[falling(scores)], scores[falling(scores)]

    def _segment(self) -> tuple[int, int]:
        first, last = sorted(self.rng.integers(self.reach, size=2).tolist())
        return first, last + 1

    def _swapped(self, order: Ints) -> Ints:
        return swapped(order, *self.rng.integers([self.reach, len(order)]).tolist())

    def _mutated(self, order: Ints) -> Ints:
        return self._swapped(order) if self.rng.random() < _MUTATION_RATE else order

    def _crossed(self, parents: Ints) -> Iterator[Ints]:
        for mother, father in zip(parents[::2], parents[1::2], strict=True):
            loci = self._segment() if self.rng.random() < _CROSSOVER_RATE else (0, 0)
            yield from (pmx(mother, father, *loci), pmx(father, mother, *loci))


class Annealing(Genetic):
    """The paper's Table 2: a Metropolis step before selection, and a reverse after mutation."""

    _losses, _loss = 0, 0.0

    def candidates(self, population: Ints, scores: Floats, heat: float) -> tuple[Ints, Floats]:
        current, score = population[0], scores[0]
        accepted: list[tuple[Ints, float]] = []
        for _ in range(_TRIES_EACH * self.size):
            point = self.neighbour(current)
            if self._accepts((found := self.problem.score(point)) - score, heat):
                accepted.append((point, found))
                current, score = point, found
                if len(accepted) == self.size:
                    break
            else:
                other = self.rng.integers(len(population))
                current, score = population[other], scores[other]
        orders, fitness = zip(*accepted or [(population[0], scores[0])], strict=True)
        return np.array(orders), np.array(fitness)

    def _accepts(self, difference: float, heat: float) -> bool:
        if difference >= 0:
            return True
        self._losses += 1
        self._loss += (-difference - self._loss) / self._losses
        return bool(np.exp(difference / (heat * self._loss)) > self.rng.random())

    def neighbour(self, order: Ints) -> Ints:
        return self._swapped(order)

    def improved(self, children: Ints) -> Ints:
        turned = np.array([reversed_between(child, *self._segment()) for child in children])
        is_better = self.problem.scores(turned) > self.problem.scores(children)
        return np.where(is_better[:, None], turned, children)


class Seeded(Annealing):
    """Starts from the tests as they are numbered, which should be additional greedy's order."""

    size = 6

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._moves = Promotions(problem, rng)
        # Past the last test that gains anything, no change counts.
        self.reach = int(np.flatnonzero(problem.gains(np.arange(problem.tests)))[-1]) + 1

    def founders(self) -> Ints:
        return np.tile(np.arange(self.problem.tests), (self.size, 1))

    def neighbour(self, order: Ints) -> Ints:
        return self._moves.climbed(self._moves.kicked(order))

    def wheel(self, scores: Floats) -> Floats:
        """By rank, since scores differ only in their later digits."""
        return np.searchsorted(np.sort(scores), scores) + 1.0

    def improved(self, children: Ints) -> Ints:
        return settled(self.problem, super().improved(children))[0]

    def reinserted(self, population: Ints, children: Ints, candidates: Ints) -> tuple[Ints, Floats]:
        """The best of all, no two of one score; the newer of equals, so as to cross plateaus."""
        everyone = np.vstack([children, candidates, population])
        scores, firsts = np.unique(-self.problem.scores(everyone), return_index=True)
        return everyone[firsts[: self.size]], -scores[: self.size]
