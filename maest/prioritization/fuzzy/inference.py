"""Mamdani inference on many rows at once.

`and` is the minimum, a rule clips its output term, the rules of one term add up to at most 1, and
the result is the centroid. The output's terms are like triangles that do not overlap, on the scale
of log-odds, so that the centroid has a closed form.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from ..arrays import Floats
from .rules import Condition, RuleBase, Terms

# Where no rule fires, the result is the mean of the output's terms.
_NO_EVIDENCE = 1e-12


@functools.cache
def _trapezoid() -> Callable[[Floats, Sequence[float]], Floats]:
    """scikit-fuzzy's, from its one file: the package would import scipy, for a quarter second."""
    package: Any = importlib.util.find_spec("skfuzzy")
    folder = os.path.join(package.submodule_search_locations[0], "membership")
    spec: Any = importlib.machinery.PathFinder.find_spec("generatemf", [folder])
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return cast("Callable[[Floats, Sequence[float]], Floats]", module.trapmf)


class Variable:
    """An input's membership functions, sampled wherever one of them bends or jumps."""

    def __init__(self, terms: Terms) -> None:
        self._least = min((corners[0] for corners in terms.values()), default=0)
        corners = {term: self.scaled(np.array(shape, float)) for term, shape in terms.items()}
        bends = np.array(sorted({float(x) for shape in corners.values() for x in shape}))
        self.universe = np.sort(np.concatenate([bends, bends[1:] - 1e-9, bends[:-1] + 1e-9]))
        self.grades = {
            term: _trapezoid()(self.universe, shape.tolist()) for term, shape in corners.items()
        }

    def scaled(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, self._least)) if self._least > 0 else values


class Mamdani:
    def __init__(self, base: RuleBase) -> None:
        self.rules = base.rules
        used = dict.fromkeys(c.input for rule in base.rules for c in rule.conditions)
        self.variables = {name: Variable(base.inputs[name]) for name in used}
        self.weights = np.array([rule.weight for rule in base.rules], np.float32)
        chances = np.array(list(base.outcomes.values()))
        self.centres = np.log(chances / (1 - chances)).astype(np.float32)
        # By output term and rule, whether the rule concludes it.
        self.concludes = np.array(
            [[rule.outcome == term for rule in base.rules] for term in base.outcomes], np.float32
        )

    def rules_about(self, inputs: Iterable[str]) -> list[int]:
        names = set(inputs)
        return [i for i, r in enumerate(self.rules) if any(c.input in names for c in r.conditions)]

    def strengths(
        self, inputs: Mapping[str, Floats], rows: int, rules: Sequence[int] | None = None
    ) -> Floats:
        """How far each rule's conditions hold, by rule and row."""
        scaled = functools.cache(lambda name: self.variables[name].scaled(inputs[name]))

        def grade(condition: Condition) -> Floats:
            variable = self.variables[condition.input]
            grades = variable.grades[condition.term]
            grades = 1 - grades if condition.is_negated else grades
            return np.asarray(np.interp(scaled(condition.input), variable.universe, grades))

        chosen = self.rules if rules is None else [self.rules[index] for index in rules]
        found = np.zeros((len(chosen), rows), np.float32)
        for index, rule in enumerate(chosen):
            if all(condition.input in inputs for condition in rule.conditions):
                found[index] = functools.reduce(np.minimum, map(grade, rule.conditions))
        # What is not known has given NaN.
        return np.fmax(found, 0, out=found)

    def log_odds(self, activation: Floats) -> Floats:
        """From the summed weighted strengths, whose last two axes are output term and row."""
        height = np.minimum(activation, 1)
        area = height * (2 - height)
        moment = self.centres @ area + _NO_EVIDENCE * self.centres.mean()
        centroid: Floats = moment / (area.sum(axis=-2) + _NO_EVIDENCE)
        return centroid

    def probability(self, activation: Floats) -> Floats:
        chances: Floats = 1 / (1 + np.exp(-self.log_odds(activation).astype(float)))
        return chances
