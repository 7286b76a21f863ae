"""Settles results that may be due to maest's order or parallelism. pytest's own order decides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ..ontology.suite import Counted, Instability, Order


class RunFresh(Protocol):
    """Runs tests in a new lane; with `revert`, on the code that those facts describe.

    If its results `may_count`, it stops at as many failures as pytest would.
    """

    async def __call__(
        self, tests: Sequence[int], revert: Sequence[str] = (), may_count: bool = False
    ) -> dict[int, Counted]: ...


class Suspect(NamedTuple):
    first: Counted
    # What its lane ran, how far along it came, and whether that was pytest's order, undisturbed.
    sequence: Sequence[int]
    position: int
    was_in_order: bool


@dataclass
class Recheck:
    order: Order
    run: RunFresh
    announce: Callable[[int], None]
    # The suspects that the run in pytest's order did not get to.
    unreached: set[int] = field(default_factory=set)

    async def settle(self, suspects: dict[int, Suspect]) -> dict[int, Counted]:
        """The result that counts for each suspect, and for any other that pytest would fail."""
        settled = {i: s.first for i, s in suspects.items() if self._is_known(s.first)}
        if not (doubted := sorted(suspects.keys() - settled)):
            return settled
        alone = await self.run(doubted)
        again = [i for i in doubted if _fails(suspects[i].first) and _fails(alone.get(i))]
        settled |= {i: suspects[i].first for i in again if suspects[i].was_in_order}

        # If only the edit stands between a pass and a failure, the order is not to blame.
        candidates = [i for i in again if i not in settled and i not in self.order.unstable]
        if candidates and self.order.earlier_code:
            before = await self.run(doubted, self.order.earlier_code)
            settled |= {i: suspects[i].first for i in candidates if _passes(before.get(i))}

        if rest := [i for i in doubted if i not in settled]:
            self.announce(len(rest))
            in_order = await self.run(range(max(rest) + 1), may_count=True)
            settled |= {i: r for i, r in in_order.items() if _fails(r) and i not in suspects}
            self.unreached = set(rest) - in_order.keys()
            rest = [i for i in rest if i in in_order]
            labels = await self._explain({i: suspects[i] for i in rest}, alone, in_order)
            for index in rest:
                settled[index] = in_order[index]._replace(instability=labels[index])
        return settled

    def _is_known(self, result: Counted) -> bool:
        test = result.attempt.test
        is_same = self.order.known_failures.get(test) == result.attempt.message
        return bool(result.attempt.message) and is_same and test not in self.order.unstable

    async def _explain(
        self, suspects: dict[int, Suspect], alone: dict[int, Counted], in_order: dict[int, Counted]
    ) -> dict[int, Instability]:
        """Order-dependent, unlike flaky, tests end the same way after the same other tests."""
        labels: dict[int, Instability] = {}
        varied = []
        for index, suspect in suspects.items():
            endings = {_fails(run) for run in (suspect.first, alone.get(index), in_order[index])}
            if len(endings) == 1:
                labels[index] = ""
            elif suspect.was_in_order and _fails(suspect.first) != _fails(in_order[index]):
                labels[index] = "flaky"
            else:
                varied.append(index)
        if not varied:
            return labels
        alone_again = await self.run(sorted(alone))
        by_lane: dict[int, list[int]] = {}
        for index in varied:
            labels[index] = "order-dependent"
            if _fails(alone.get(index)) != _fails(alone_again.get(index)):
                labels[index] = "flaky"
            elif _fails(alone.get(index)) == _fails(in_order[index]):
                by_lane.setdefault(suspects[index].sequence[0], []).append(index)
        # These differed only in maest's order; do they again?
        for indices in by_lane.values():
            length = max(suspects[index].position for index in indices)
            repeated = await self.run(suspects[indices[0]].sequence[:length])
            for index in indices:
                if _fails(repeated.get(index)) != _fails(suspects[index].first):
                    labels[index] = "flaky"
        return labels


def _fails(result: Counted | None) -> bool:
    return result is not None and result.attempt.is_failure


def _passes(result: Counted | None) -> bool:
    return result is not None and result.attempt.outcome == "passed"
