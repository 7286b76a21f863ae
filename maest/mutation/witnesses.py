"""Whether a test's failure says anything about a mutant: that is, how it does without one."""

from __future__ import annotations

import asyncio
from typing import Literal

from ..core.errors import UsageError
from ..core.text import counted
from ..sandbox.collector import Collector
from .reach import Reach
from .runs import Run, Runs

# A steady test passes alone, again and again; a fresh one only once in a process; a dependent one
# only after other tests.
Character = Literal["steady", "fresh", "dependent", "flaky"]
# A failure of one of these, when it runs apart from the suite, shows nothing.
UNFIT = "dependent", "flaky"

_MOST_REPEATS, _SECONDS_TO_REPEAT = 10, 0.02
_FRESH_RUNS, _MOST_NAMED = 8, 5


class Witnesses:
    def __init__(self, reach: Reach, runs: Runs) -> None:
        self._reach, self._runs = reach, runs
        self.known: dict[int, Character] = {}
        # Those that notice the probes, and so run only without.
        self.unprobed: set[int] = set()
        self._is_collection_checked = self._is_whole_checked = False
        self._checking = asyncio.Lock()

    @property
    def flaky(self) -> set[int]:
        return {test for test, character in self.known.items() if character == "flaky"}

    def repeats(self, test: int) -> int:
        """How often it must pass to be taken for steady."""
        return min(2 + int(_SECONDS_TO_REPEAT / self._reach.seconds[test]), _MOST_REPEATS)

    async def character(self, rig: Collector, test: int, again: bool = False) -> Character:
        if test not in self.known or (again and self.known[test] != "flaky"):
            self.known[test] = await self._examine(rig, test, again)
        return self.known[test]

    async def _examine(self, rig: Collector, test: int, is_suspect: bool) -> Character:
        runs = self._runs
        repeats = [test] * self.repeats(test) * (3 if is_suspect else 1)
        first = await runs.warm(rig, None, repeats)
        own = first.seconds - self._reach.setups[test]
        runs.seconds[test] = max(runs.seconds[test], own / len(repeats))
        if first.outcome == "passed":
            return "steady"
        # One that only a process can pass once fails at the same repeat in every process.
        tries = range(1 if first.outcome == "timeout" else _FRESH_RUNS)
        if {(await runs.warm(rig, None, repeats)).done for _ in tries} != {first.done}:
            return "flaky"
        return "fresh" if first.done else "dependent"

    async def demand_green(self, rig: Collector) -> None:
        """Raises `UsageError` unless each test that failed under the probes is excusable."""
        failures = dict(self._reach.failures)
        for test in list(failures)[: 4 * _MOST_NAMED]:
            if await self.character(rig, test) == "flaky":
                del failures[test]
        if failures:
            red = set(failures)
            for _ in range(2):
                if red:
                    run = await self._runs.whole(rig, None, range(len(self._reach.keys)))
                    red &= set(run.failed) if run.outcome == "passed" else red
            for test in failures.keys() - red:
                if self.known.get(test) == "dependent":
                    self.unprobed.add(test)
                else:
                    self.known[test] = "flaky"
            if red:
                listed = [f"  {self._reach.ids[t]}: {failures[t]}" for t in sorted(red)]
                what = f"{counted(len(red), 'test')} {'fails' if len(red) == 1 else 'fail'}"
                raise UsageError(red_suite(what, listed))

    async def check_collection(self, rig: Collector) -> None:
        """Once, before a failure to collect the whole suite counts."""
        if not self._is_collection_checked:
            _demand_passed(await self._runs.collection(rig))
            self._is_collection_checked = True

    async def check_whole(self, rig: Collector) -> None:
        """Once, before a failure in a run of the whole suite counts."""
        async with self._checking:
            if not self._is_whole_checked:
                _demand_passed(
                    run := await self._runs.whole(rig, None, range(len(self._reach.keys)))
                )
                self.known |= dict.fromkeys(run.failed, "flaky")
                self._is_collection_checked = self._is_whole_checked = True


def _demand_passed(run: Run) -> None:
    if run.outcome != "passed":
        cause = run.message or "its tests are others in each collection"
        raise UsageError(red_suite("it fails when run again", [f"  {cause}"]))


def red_suite(what: str, details: list[str]) -> str:
    more = [f"  and {len(details) - _MOST_NAMED:,} more"] * (len(details) > _MOST_NAMED)
    return "\n".join(
        [
            f"the suite must pass before any mutant is tried, and {what}:",
            *details[:_MOST_NAMED],
            *more,
            "It ran in a confined copy of the project. If it passes under pytest, give it what it"
            " needs with --env NAME or --read PATH, or leave tests out with -- --deselect ID",
        ]
    )
