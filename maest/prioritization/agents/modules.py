"""Module agents: each predicts how prone its module is to faults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Columns, Floats, Ints, mean_of_known, ranks
from .experience import RUN_ROWS
from .kind import Kind

_RANKED = "size", "complexity", "coupling", "change", "fault_history"
# What is left of a module's past after each run or release that found a fault anywhere.
_RUN_DECAY, _RELEASE_DECAY = 0.97, 0.5
# A package of one module says little more than the module does.
_PACKAGE_PRIOR = 3
# The modules of a release share its luck, so each counts as a fraction of a lesson; but all of them
# together count as a few.
_RELEASE_IMPORTANCE, _FEWEST_LESSONS, _RELEASE_ROWS = 0.1, 5, 900


class Proneness(NamedTuple):
    agents: Ints
    inputs: Columns
    values: Floats


class ModuleAgents(Kind):
    name = "module"
    newborn = {"faults": 0, "recent_faults": np.nan, "severity": np.nan, "edits": np.nan}

    def predict(self, modules: Sequence[str], figures: Columns) -> Proneness:
        """`figures` are named as the rules' inputs, and are not ranked yet."""
        agents = self.roster.enrol(modules)
        state = {name: values[agents] for name, values in self.roster.state.items()}
        unknown = np.full(len(agents), np.nan)
        inputs = figures | {name: ranks(figures.get(name, unknown)) for name in _RANKED}
        for name, own in (("fault_history", "recent_faults"), ("change", "edits")):
            inputs[name] = mean_of_known([inputs[name], ranks(state[own])], len(agents))
        inputs["severity"] = np.fmax(figures.get("severity", unknown), state["severity"])
        inputs["package_history"] = self._by_package(agents, inputs["fault_history"])
        activation = self.model.concludes @ self.swarm.firing(agents, inputs)
        return Proneness(agents, inputs, self.model.probability(activation))

    def _by_package(self, agents: Ints, history: Floats) -> Floats:
        package, is_known = self.roster.package[agents], ~np.isnan(history)
        sums = np.bincount(package, np.where(is_known, history - 0.5, 0))[package]
        counts = np.bincount(package, is_known)[package]
        return ranks(np.where(counts, sums / (counts + _PACKAGE_PRIOR), np.nan))

    def observe_run(self, before: Proneness, broken: Floats) -> None:
        """`broken` is the share of the tests that each broke, or NaN if none of its tests ran."""
        state, agents, faults = self.roster.state, before.agents, np.sign(broken)
        if (edited := before.inputs.get("edited")) is not None and edited.any():
            state["edits"][agents] = np.nan_to_num(state["edits"][agents]) * _RUN_DECAY + edited
        if (faults > 0).any():
            self.experience.add(*before, faults, 1, RUN_ROWS)
            self._remember(agents, faults, faults, _RUN_DECAY)
            worst = state["severity"][agents] * _RUN_DECAY
            state["severity"][agents] = np.fmax(worst, np.where(faults > 0, broken, np.nan))

    def observe_release(self, before: Proneness, faults: Floats) -> None:
        """`faults` are counts, or NaN. Releases differ widely in how many are found at all."""
        if (faults > 0).any():
            outcomes = faults / (faults + 1)
            importance = min(max(_RELEASE_IMPORTANCE, _FEWEST_LESSONS / len(faults)), 1)
            self.experience.add(*before, outcomes, importance, _RELEASE_ROWS)
            self._remember(before.agents, faults, faults / np.nanmean(faults), _RELEASE_DECAY)

    def _remember(self, agents: Ints, faults: Floats, recent: Floats, decay: float) -> None:
        state, is_tested = self.roster.state, ~np.isnan(faults)
        agents = agents[is_tested]
        state["faults"][agents] += faults[is_tested]
        earlier = np.nan_to_num(state["recent_faults"][agents])
        state["recent_faults"][agents] = earlier * decay + recent[is_tested]
