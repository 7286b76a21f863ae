"""Cuts the ordered tests into batches. No I/O."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Container, Iterable, Sequence

from ..ontology.suite import Attempt, Order

Group = tuple[int, ...]

# Long enough that its messages cost little, short enough that no lane is left with much at the end.
_SHORTEST, _LONGEST = 0.02, 0.4
_MOST_TESTS = 500
# With more lanes, batches are longer, to bound the messages; and none takes more than its share.
_FEW_LANES = 8


class Queue:
    def __init__(
        self,
        tests: Sequence[str],
        order: Order,
        lanes: Callable[[], int],
        done: Container[int] = (),
    ) -> None:
        self._files = [test.partition("::")[0] for test in tests]
        self._seconds = order.seconds
        self._lanes = lanes
        rests = (tuple(i for i in group if i not in done) for group in order.groups)
        self._waiting = deque(filter(None, rests))
        self._urgent = set(order.groups[: order.urgent])
        self._single: set[Group] = set()
        # For a test that has never run, going by the latest that have.
        self._guess = 0.005
        self._known_left = sum(max(self._seconds[i], 0) for group in self._waiting for i in group)
        self._unknown_left = sum(self._seconds[i] < 0 for group in self._waiting for i in group)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def take(self) -> tuple[list[Group], float]:
        """Some groups, and the seconds after which a lane hands back those it has not begun."""
        left = self._known_left + self._unknown_left * self._guess
        lanes = self._lanes()
        crowding = max(lanes / _FEW_LANES, 1)
        target = min(max(left / (3 * lanes), _SHORTEST), _LONGEST * crowding)
        most = _MOST_TESTS if crowding == 1 else min(_MOST_TESTS, len(self._waiting) / lanes)
        if self._waiting[0] in self._urgent:
            target = _SHORTEST
        batch: list[Group] = []
        seconds, count = 0.0, 0
        while self._waiting and count < most:
            group = self._waiting[0]
            if batch and (group in self._single or batch[0] in self._single):
                break
            cost = sum(self._guess if self._seconds[i] < 0 else self._seconds[i] for i in group)
            # Tests of one file are the likeliest to affect each other, so a short file stays whole.
            continues = (
                batch
                and group not in self._urgent
                and self._files[group[0]] == self._files[batch[-1][-1]]
            )
            if batch and seconds + cost > (max(target, _LONGEST / 2) if continues else target):
                break
            batch.append(self._waiting.popleft())
            self._account(group, -1)
            seconds, count = seconds + cost, count + len(group)
        return batch, _LONGEST / 4 + 1.5 * seconds

    def take_singly(self, groups: Sequence[Group]) -> None:
        """Takes them back, each to be a batch of its own."""
        self._single.update(groups)
        self.settle(groups, ())

    def settle(self, batch: Iterable[Group], results: Sequence[Attempt]) -> None:
        """Takes back what did not run."""
        ran = {result.test for result in results}
        rests = [rest for group in batch if (rest := tuple(i for i in group if i not in ran))]
        for rest in reversed(rests):
            self._waiting.appendleft(rest)
            self._account(rest, 1)
        if first_times := [result.seconds for result in results if self._seconds[result.test] < 0]:
            self._guess = sum(first_times) / len(first_times)

    def _account(self, group: Group, sign: int) -> None:
        self._known_left += sign * sum(max(self._seconds[i], 0) for i in group)
        self._unknown_left += sign * sum(self._seconds[i] < 0 for i in group)
