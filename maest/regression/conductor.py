"""Takes an ordered suite to one counted result a test, through whatever executes it."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from ..core.errors import Lost
from ..core.text import counted
from ..ontology.suite import Attempt, Attempts, CloseLanes, Counted, Order, Publish, RunTests, Suite
from .queue import Group, Queue
from .recheck import Recheck, Suspect

_MOST_LOSSES = 3

Execute = Callable[[RunTests | CloseLanes | Publish], Awaitable[Attempts]]


@dataclass
class Conductor:
    suite: Suite
    order: Order
    execute: Execute
    is_cancelled: Callable[[], bool]
    announce: Callable[[str], None]
    results: dict[int, Counted] = field(default_factory=dict)
    # When each test first started, and what each lane ran.
    started: dict[int, float] = field(default_factory=dict)
    sequences: list[list[int]] = field(default_factory=list)
    # Why the run ended before its last test, if it did.
    stop: str = ""
    # The hash of the facts behind the teardown of the session's fixtures.
    closing: str = ""
    # By test, how many agents were lost with it; and those that are given up for that.
    losses: Counter[int] = field(default_factory=Counter)
    fatal: dict[int, str] = field(default_factory=dict)
    on_counted: Callable[[Sequence[Counted]], None] = lambda _: None

    def __post_init__(self) -> None:
        self._open: dict[str, list[int]] = {}
        self._suspects: dict[int, Suspect] = {}
        self._last_chances: list[int] = []
        self._serials = itertools.count(1)
        self._busy = 0
        self._is_in_order = True
        self._changed = asyncio.Event()
        # These fail in pytest's order, so a pass in another proves nothing.
        order = self.order
        self._held = {i for i in order.known_failures if order.unstable.get(i) == "order-dependent"}

    def resume(self, results: Iterable[Counted]) -> None:
        """These were counted before a restart, when the tests may have been in another order."""
        places = {test: place for place, test in enumerate(self.suite.tests)}
        for result in results:
            if (place := places.get(result.id)) is not None:
                self.results[place] = result._replace(attempt=result.attempt._replace(test=place))
                self.started[place] = result.attempt.started

    async def conduct(self, lanes: Callable[[], int], budget: float | None) -> None:
        """There may be more or fewer lanes as it goes."""
        lanes = (lambda: 1) if self.suite.serial_because else lanes
        queue = Queue(self.suite.tests, self.order, lanes, done=self.results)
        deadline = time.monotonic() + (budget or float("inf"))
        while (queue or self._last_chances) and self._may_go_on(deadline):
            await self._feed_all(queue, lanes, deadline)
            await self._give_last_chances(deadline)
            await self._close()
            await self._settle()

    async def _feed_all(self, queue: Queue, lanes: Callable[[], int], deadline: float) -> None:
        feeds: set[asyncio.Task[None]] = set()
        try:
            while feeds or (queue and self._may_go_on(deadline)):
                for _ in range(lanes() - len(feeds) if queue else 0):
                    feeds.add(asyncio.ensure_future(self._feed(queue, deadline)))
                done, feeds = await asyncio.wait(
                    feeds, timeout=0.25, return_when=asyncio.FIRST_EXCEPTION
                )
                await asyncio.gather(*done)
        finally:
            for feed in feeds:
                feed.cancel()

    async def replay(self, sequences: Sequence[Sequence[int]]) -> None:
        """Each in a lane of its own. What fails stays failed, as that is what a replay is for."""

        async def repeat(tests: Sequence[int]) -> None:
            lane = f"replay-{next(self._serials)}"
            while tests and not self.stop and not self.is_cancelled():
                found = await self._run(RunTests(groups=(tuple(tests),), lane=lane, held=()))
                self._take(found)
                tests = tests[len(found.results) :]

        self._held = set()
        await asyncio.gather(*map(repeat, sequences))
        await self._close()
        await self._count({index: suspect.first for index, suspect in self._suspects.items()})

    @property
    def _failures_left(self) -> int | None:
        if not self.suite.most_failures:
            return None
        failed = sum(result.attempt.is_failure for result in self.results.values())
        return (
            self.suite.most_failures
            - failed
            - sum(s.first.attempt.is_failure for s in self._suspects.values())
        )

    def _may_go_on(self, deadline: float) -> bool:
        left = self._failures_left
        if self.is_cancelled():
            self.stop = "interrupted"
        elif time.monotonic() > deadline:
            self.stop = self.stop or "budget"
        return not self.stop and (left is None or left > 0)

    async def _feed(self, queue: Queue, deadline: float) -> None:
        while (queue or self._busy) and self._may_go_on(deadline):
            if not queue:  # Another lane may yet hand some back.
                self._changed.clear()
                await self._changed.wait()
                continue
            taken, seconds = queue.take()
            # A recheck may have settled some of them meanwhile.
            batch = [rest for g in taken if (rest := tuple(i for i in g if i not in self.results))]
            work = RunTests(
                groups=tuple(batch),
                seconds=min(seconds, deadline - time.monotonic()),
                most_failures=self._failures_left or 0,
                held=tuple(i for group in batch for i in group if i in self._held),
            )
            self._busy += 1
            try:
                found = await self._run(work)
                self._take(found)
                queue.settle(batch, found.results)
            except Lost:
                self._retry(queue, batch)
            finally:
                self._busy -= 1
                self._changed.set()

    def _retry(self, queue: Queue, batch: list[Group]) -> None:
        """In smaller batches, so that a test which takes its agent down comes to be known."""
        tests = [test for group in batch for test in group]
        self.losses.update(tests)
        if len(tests) == 1 and self.losses[tests[0]] >= _MOST_LOSSES - 1:
            self._last_chances.append(tests[0])
        else:
            queue.take_singly(batch if len(batch) > 1 else [(test,) for test in tests])

    async def _give_last_chances(self, deadline: float) -> None:
        """With nothing else running, which could be what takes the agents down."""
        while self._last_chances and self._may_go_on(deadline):
            test = self._last_chances.pop(0)
            try:
                self._take(await self._run(RunTests(groups=((test,),))))
            except Lost as error:
                self.losses[test] += 1
                self.fatal[test] = str(error)

    async def _run(self, work: RunTests) -> Attempts:
        found = await self.execute(work)
        self.stop = self.stop or found.stop
        return found

    def _take(self, found: Attempts) -> None:
        passed = []
        for attempt in found.results:
            if attempt.lane not in self._open:
                self.sequences.append(self._open.setdefault(attempt.lane, []))
            sequence = self._open[attempt.lane]
            sequence.append(attempt.test)
            self.started[attempt.test] = attempt.started
            result = self._counted(attempt, found)
            is_alone = len(self.sequences) == 1 and self._busy <= 1
            self._is_in_order &= is_alone and attempt.test == len(sequence) - 1
            if attempt.is_failure or attempt.test in self._held:
                self._suspects[attempt.test] = Suspect(
                    result, sequence, len(sequence), self._is_in_order
                )
            else:
                self.results[attempt.test] = result
                passed.append(result)
        self.on_counted(passed)
        if found.ended and found.results:
            del self._open[found.results[0].lane]

    def _counted(self, attempt: Attempt, found: Attempts, number: int = 1) -> Counted:
        return Counted(
            id=self.suite.tests[attempt.test],
            attempt=attempt,
            agent=found.agent,
            number=number + self.losses[attempt.test],
            instability=self.order.unstable.get(attempt.test, ""),
            facts=found.facts,
            shared=found.shared,
        )

    async def _close(self) -> None:
        """Fixtures that hold a port or a file must let go before anything is rechecked."""
        self._open.clear()
        found = await self.execute(CloseLanes())
        self.closing = found.facts
        if late := {attempt.test: self._counted(attempt, found) for attempt in found.results}:
            await self.execute(
                Publish(attempts=tuple((r.attempt.lane, i) for i, r in late.items()))
            )
            late = {i: result for i, result in late.items() if i not in self._suspects}
            self.results |= late
            self.on_counted(list(late.values()))

    async def _settle(self) -> None:
        settled = {
            i: suspect.first._replace(is_settled=False) for i, suspect in self._suspects.items()
        }
        if settled and not self.suite.serial_because and self._may_recheck:
            recheck = Recheck(self.order, self._run_fresh, self._announce_recheck)
            settled |= await recheck.settle(self._suspects)
            if self._may_recheck:
                # pytest would have stopped at an earlier failure, and never run these.
                settled = {i: r for i, r in settled.items() if i not in recheck.unreached}
        await self._count(settled)

    @property
    def _may_recheck(self) -> bool:
        return self.stop in ("", "budget") and not self.is_cancelled()

    def _announce_recheck(self, count: int) -> None:
        self.announce(f"rechecking {counted(count, 'test')} in pytest's own order")

    async def _count(self, settled: dict[int, Counted]) -> None:
        news = {
            index: result
            for index, result in sorted(settled.items())
            if index not in self.results or not self.results[index].attempt.is_failure
        }
        for index, result in news.items():
            self.started.setdefault(index, result.attempt.started)
            if index in self.results:  # It passed in maest's order, and fails in pytest's.
                news[index] = result._replace(instability="order-dependent")
        self.results |= news
        self.on_counted(list(news.values()))
        self._suspects = {}
        if news:
            await self.execute(
                Publish(attempts=tuple((r.attempt.lane, i) for i, r in news.items()))
            )

    async def _run_fresh(
        self, tests: Sequence[int], revert: Sequence[str] = (), may_count: bool = False
    ) -> dict[int, Counted]:
        results: dict[int, Counted] = {}
        lane = f"recheck-{next(self._serials)}"
        most_failures = self.suite.most_failures if may_count else 0
        while tests and self._may_recheck:
            failures = sum(result.attempt.is_failure for result in results.values())
            if 0 < most_failures <= failures:
                break
            work = RunTests(
                groups=(tuple(tests),),
                lane=lane,
                most_failures=most_failures and most_failures - failures,
                held=None,
                revert=tuple(revert),
                brief=not may_count,
            )
            found = await self._run(work)
            results |= {attempt.test: self._counted(attempt, found, 2) for attempt in found.results}
            tests = tests[len(found.results) :]
        self.closing = (await self.execute(CloseLanes())).facts
        return results
