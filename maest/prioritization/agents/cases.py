"""Test-case agents: each predicts, by module, the chance that its test reveals a fault there."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.outcomes import FAILURES
from ...store.history import Standing
from ..arrays import Columns, Flags, Floats, Ints, pack, unpack
from .experience import RUN_ROWS
from .kind import Kind

# What each later run leaves of a figure.
_RATE_DECAY, _SHARE_DECAY, _BREAK_DECAY, _PEER_DECAY = 0.5, 0.97, 0.98, 0.98
_DURATION_RUNS = 5
# Which tests one fault breaks is largely chance, so a run counts as less than a whole lesson.
_RUN_IMPORTANCE = 0.4
# The faults that a test is credited with before it has run.
_PRIOR_FAULTS = 0.02
# Peers last failed 0, 1, 2 to 3, 4 to 7, ... runs ago; or they never have; or they are new.
_NEVER, _NEW = 14, 15
_LINKS_AT_ONCE = 1 << 16


class Links(NamedTuple):
    """Pairs of a test and a module, by their positions, and the inputs that tie them."""

    tests: Ints
    modules: Ints
    inputs: Columns


@dataclass
class Situation:
    """What is known of the tests before a run, beyond what their agents remember."""

    tests: Sequence[str]
    inputs: Columns = field(default_factory=dict)
    modules: Sequence[str] = ()
    is_edited: Flags = field(default_factory=lambda: np.zeros(0, bool))
    links: Links = field(default_factory=lambda: Links(np.zeros(0, int), np.zeros(0, int), {}))

    # The edited functions, as FILE:NAME.
    functions: Sequence[str] = ()

    def packed(self) -> bytes:
        return pack(vars(self))

    @classmethod
    def unpacked(cls, data: bytes) -> Situation:
        fields = unpack(data)
        return cls(links=Links(*fields.pop("links")), **fields)

    def by_test(
        self, rows: Sequence[str], failed: Floats, seconds: Floats
    ) -> tuple[Floats, Floats]:
        """The means over the rows of each test that ran, for a test may run twice in a build."""
        numbers = {test: number for number, test in enumerate(self.tests)}
        tests = np.fromiter(map(numbers.__getitem__, rows), np.intp, len(rows))

        def means(values: Floats) -> Floats:
            is_known = ~np.isnan(values) & ~np.isnan(failed)
            counts = np.bincount(tests, is_known)
            return np.bincount(tests, np.where(is_known, values, 0)) / np.where(
                counts, counts, np.nan
            )

        return means(failed), means(seconds)


class Forecast(NamedTuple):
    """A test's suspect is the edited module in which it is likeliest to reveal a fault, or -1.

    `inputs` include those of its link to that one.
    """

    agents: Ints
    inputs: Columns
    priorities: Floats
    seconds: Floats
    suspects: Ints


class TestCaseAgents(Kind):
    __test__ = False
    name = "test"
    newborn = {
        **dict.fromkeys(("runs", "failures", "rate", "share", "breaks", "chances"), 0.0),
        **dict.fromkeys(("last_result", "last_run", "since_failure", "ran_in", "seconds"), np.nan),
    }

    def adopt(self, standings: Mapping[str, Standing]) -> None:
        """Starts from a history that was kept without these agents."""
        agents, known = self.roster.enrol(list(standings)), standings.values()
        rates = np.array([standing.failure_rate for standing in known])
        state = {
            "runs": [standing.runs for standing in known],
            "seconds": [standing.seconds for standing in known],
            "last_result": [standing.outcome in FAILURES for standing in known],
            "failures": rates > 0,
            "rate": rates,
        }
        for name, values in state.items():
            self.roster.state[name][agents] = np.array(values)

    def keep_only(self, names: Container[str]) -> bool:
        if has_forgotten := super().keep_only(names):
            for records in (self.common.get(kind, {}) for kind in ("finds", "kills")):
                for subject, by_test in records.items():
                    records[subject] = {
                        t: v for t, v in by_test.items() if t in self.roster.numbers
                    }
        return has_forgotten

    def predict(self, situation: Situation, proneness: Floats) -> Forecast:
        """A priority is the mean of the test's chances in all modules, weighted by proneness."""
        agents = self.roster.enrol(situation.tests)
        inputs = self._inputs(agents) | self._kills(situation) | situation.inputs
        weights = self.swarm.weights(agents)
        activation = self.model.concludes @ (self.model.strengths(inputs, len(agents)) * weights.T)
        # Its chance in each of the many modules that it has no link to.
        unlinked = self.model.probability(activation)

        links = self._with_finds(situation, agents)
        linked = self._linked_chances(links, inputs, weights, activation)
        shares = proneness[links.modules] / proneness.sum()
        gains = np.bincount(links.tests, shares * (linked - unlinked[links.tests]), len(agents))

        candidates = np.flatnonzero(situation.is_edited[links.modules])
        rising = candidates[np.argsort((shares * linked)[candidates], kind="stable")]
        strongest = np.full(len(agents), -1)
        # Of several values for one place, numpy assigns the last.
        strongest[links.tests[rising]] = rising
        for name, values in links.inputs.items():
            inputs[name] = np.append(values, np.nan)[strongest]
        seconds = self.roster.state["seconds"][agents]
        suspects = np.append(links.modules, -1)[strongest]
        return Forecast(agents, inputs, unlinked + gains, seconds, suspects)

    def _linked_chances(
        self, links: Links, inputs: Columns, weights: Floats, activation: Floats
    ) -> Floats:
        """Only the rules about links are worked out again for each link."""
        rules = self.model.rules_about(links.inputs)
        needed = {c.input for i in rules for c in self.model.rules[i].conditions} & inputs.keys()
        weights, concludes = weights[:, rules], self.model.concludes[:, rules]
        chances = np.empty(len(links.tests))
        for start in range(0, len(chances), _LINKS_AT_ONCE):
            part = slice(start, start + _LINKS_AT_ONCE)
            tests = links.tests[part]
            given = {name: inputs[name][tests] for name in needed}
            given |= {name: values[part] for name, values in links.inputs.items()}
            firing = self.model.strengths(given, len(tests), rules) * weights[tests].T
            chances[part] = self.model.probability(activation[:, tests] + concludes @ firing)
        return chances

    def finds_in(self, module: str) -> dict[str, int]:
        """By test, how many faults it has revealed there."""
        finds: dict[str, int] = self.common.get("finds", {}).get(module, {})
        return finds

    def _kills(self, situation: Situation) -> Columns:
        """In the edited function where each did best, the share of the mutants that it killed."""
        shares: dict[str, float] = {}
        for function in situation.functions:
            for test, (killed, tried) in self.common.get("kills", {}).get(function, {}).items():
                shares[test] = max(shares.get(test, 0), killed / (tried + 0.5))
        if not shares:
            return {}
        return {"kills": np.array([shares.get(test, np.nan) for test in situation.tests])}

    def rehearse(self, before: Forecast, has_failed: Flags) -> None:
        """A mutant teaches the rules' weights, and is no part of any test's own record."""
        each = _RUN_IMPORTANCE / max(int(has_failed.sum()), 1)
        seen = before.agents, before.inputs, before.priorities
        self.experience.add(*seen, has_failed.astype(float), each, RUN_ROWS)

    def _with_finds(self, situation: Situation, agents: Ints) -> Links:
        links, numbers, stride = situation.links, self.roster.numbers, len(self.roster.names)
        counts = {
            place * stride + numbers[test]: count
            for place, module in enumerate(situation.modules)
            for test, count in self.finds_in(module).items()
        }
        if not counts:
            return links
        keys = links.modules.astype(np.int64) * stride + agents[links.tests]
        found = np.zeros(len(keys))
        known = np.isin(keys, list(counts))
        found[known] = [counts[key] for key in keys[known].tolist()]
        return links._replace(inputs=links.inputs | {"found": found})

    def _inputs(self, agents: Ints) -> Columns:
        own = {name: values[agents] for name, values in self.roster.state.items()}
        runs, seconds = own["runs"], own["seconds"]
        timed = seconds[seconds > 0]
        failed, ran = self._peers()[:, self._peer_groups(agents)]
        lasting_runs = (1 - _SHARE_DECAY**runs) / (1 - _SHARE_DECAY)
        return {
            **{name: own[name] for name in ("runs", "failures", "last_result", "last_run")},
            "absence": self.common.get("runs", 0) - own["ran_in"],
            "duration": seconds / (np.median(timed) if len(timed) else np.nan),
            "failure_rate": (own["rate"] + _PRIOR_FAULTS / 4) / (1.25 - _RATE_DECAY**runs),
            "fault_share": (own["share"] + _PRIOR_FAULTS) / (lasting_runs + 1),
            "break_share": (own["breaks"] + _PRIOR_FAULTS) / (own["chances"] + 1),
            "peer_rate": np.where(ran > 0, (failed + _PRIOR_FAULTS) / (ran + 1), np.nan),
        }

    def _peers(self) -> Floats:
        """For each group of peers, its failures and its runs."""
        peers: Floats = self.common.setdefault("peers", np.zeros((2, _NEW + 1)))
        return peers

    def _peer_groups(self, agents: Ints) -> Ints:
        state = self.roster.state
        groups = np.minimum(np.ceil(np.log2(state["since_failure"][agents] + 1)), _NEVER - 1)
        known = np.where(np.isnan(groups), _NEVER, groups)
        return np.where(state["runs"][agents] > 0, known, _NEW).astype(np.intp)

    def observe(
        self, before: Forecast, modules: Sequence[str], failed: Floats, seconds: Floats
    ) -> Flags:
        """`failed` is from 0 to 1, or NaN for a test that did not run. Says which have broken."""
        has_broken = (failed > 0) & ~(before.inputs["last_result"] > 0)
        for test in np.flatnonzero(has_broken & (before.suspects >= 0)):
            finds = self.common.setdefault("finds", {}).setdefault(
                modules[before.suspects[test]], {}
            )
            name = self.roster.names[before.agents[test]]
            finds[name] = finds.get(name, 0) + 1
        # The failures of one run mostly have one cause, so together they count as one fault.
        each = 1 / max(float(np.nansum(failed)), 1)
        seen = before.agents, before.inputs, before.priorities
        self.experience.add(*seen, failed, each * _RUN_IMPORTANCE, RUN_ROWS)
        if (ran := ~np.isnan(failed)).any():
            self._remember(before.agents[ran], failed[ran], seconds[ran], each)
        return has_broken

    def _remember(self, agents: Ints, failed: Floats, seconds: Floats, each: float) -> None:
        if 0 < failed.mean() < 1:
            groups = self._peer_groups(agents)
            news = [np.bincount(groups, counts, _NEW + 1) for counts in (failed, None)]
            self.common["peers"] = self._peers() * _PEER_DECAY + np.array(news) * each
        own = {name: values[agents] for name, values in self.roster.state.items()}
        could_break = ~(own["last_result"] > 0)
        step = (seconds - own["seconds"]) / np.minimum(own["runs"] + 1, _DURATION_RUNS)
        updates = {
            "runs": own["runs"] + 1,
            "failures": own["failures"] + failed,
            "rate": own["rate"] * _RATE_DECAY + failed * (1 - _RATE_DECAY),
            "share": own["share"] * _SHARE_DECAY + failed * each,
            "breaks": np.where(
                could_break, own["breaks"] * _BREAK_DECAY + failed * each, own["breaks"]
            ),
            "chances": np.where(could_break, own["chances"] * _BREAK_DECAY + 1, own["chances"]),
            "last_result": failed,
            "last_run": failed.mean(),
            "since_failure": np.where(failed > 0, 0, own["since_failure"] + 1),
            "ran_in": self.common.get("runs", 0),
            "seconds": np.where(
                np.isnan(step), np.fmax(seconds, own["seconds"]), own["seconds"] + step
            ),
        }
        for name, values in updates.items():
            self.roster.state[name][agents] = values
        self.common["runs"] = self.common.get("runs", 0) + 1
