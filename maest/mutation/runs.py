"""Has one rig run some tests, each within its time."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from ..core.errors import MaestError
from ..core.mutants import Mutant
from ..sandbox.collector import Collector
from .reach import Reach

# A test may take so many times as long as it did, and the job's timeout more.
SLOWDOWN = 10
# These instead, at first: another test may kill the mutant sooner than this one times out.
_HASTE = 0.03, 4
_SPARE_MEMORY = 2 << 30

# A test that has wavered failed, and then passed at once. A project is broken if it cannot be
# imported and collected, and a mutant is invalid if it cannot be compiled.
Outcome = Literal[
    "passed", "failed", "wavered", "crashed", "timeout", "broken", "invalid", "missing",
    "unswappable",
]  # fmt: skip


class Run(NamedTuple):
    """`done` tests passed. `missed` and `failed` are positions among those that were to run."""

    outcome: Outcome
    done: int = 0
    message: str = ""
    seconds: float = 0.0
    # The tests that did not meet the mutant, and whether any, or a fixture, did.
    missed: Sequence[int] = ()
    is_met: bool = False
    # Those that were excused.
    failed: Sequence[int] = ()
    residue: str = ""


async def ask(rig: Collector, request: str, /, **arguments: Any) -> dict[str, Any]:
    found = await rig.ask(request, **arguments)
    if "error" in found:
        raise MaestError(f"the rig failed at {request}:\n{found['error']}")
    return found


class Runs:
    def __init__(self, reach: Reach, timeout: float) -> None:
        self._reach, self._timeout = reach, timeout
        # What each test took, at most: in the suite, or alone.
        self.seconds = list(reach.seconds)
        self._ports = asyncio.Lock()

    async def warm(
        self,
        rig: Collector,
        mutant: Mutant | None,
        tests: Sequence[int],
        residue: bool = False,
        excused: Collection[int] = (),
        in_haste: bool = False,
    ) -> Run:
        if not self._reach.is_forkable:
            return await self.cold(rig, mutant, tests)
        return await self._run(rig, "warm", mutant, tests, excused, in_haste, wants_residue=residue)

    async def screen(
        self, rig: Collector, mutant: Mutant, tests: Sequence[int], repeats: Sequence[int]
    ) -> Run:
        return await self._run(rig, "screen", mutant, tests, (), True, repeats=repeats)

    async def cold(self, rig: Collector, mutant: Mutant | None, tests: Sequence[int]) -> Run:
        """Only their files are collected."""
        files = sorted({self._reach.files[test] for test in tests})
        return await self._run(rig, "cold", mutant, tests, (), files=files, seconds=self._loading)

    async def whole(self, rig: Collector, mutant: Mutant | None, excused: Collection[int]) -> Run:
        """As after applying the patch: every test, in pytest's order, with no probes."""
        tests = range(len(self.seconds))
        return await self._run(rig, "cold", mutant, tests, excused, files=[], seconds=self._loading)

    async def collection(self, rig: Collector) -> Run:
        """Of the whole suite, with no mutant. Only its first test runs."""
        return await self._run(rig, "cold", None, [0], [0], files=[], seconds=self._loading)

    @property
    def _loading(self) -> float:
        return self._timeout + SLOWDOWN * self._reach.collection_seconds

    async def together(self, rig: Collector, suspects: Sequence[tuple[Mutant, int]]) -> list[Run]:
        """A test that hangs mostly waits, so many can at once."""
        runs = [self._request(mutant, [test], (), False) for mutant, test in suspects]
        async with self._alone():
            return [Run(**found) for found in (await ask(rig, "together", runs=runs))["runs"]]

    def _alone(self) -> contextlib.AbstractAsyncContextManager[None]:
        return self._ports if self._reach.takes_port else contextlib.nullcontext()

    def _request(
        self, mutant: Mutant | None, tests: Sequence[int], excused: Collection[int], in_haste: bool
    ) -> dict[str, Any]:
        reach = self._reach
        spare, slowdown = _HASTE if in_haste else (self._timeout, SLOWDOWN)
        # Without a mutant, only a test that waits for another's work can fail to end.
        patience = 1 if mutant else SLOWDOWN
        return {
            "mutant": mutant,
            "tests": [reach.keys[test] for test in tests],
            "limits": [patience * spare + slowdown * self.seconds[test] for test in tests],
            "setup": patience * 2 * reach.setup_seconds,
            "excused": [reach.keys[test] for test in excused],
            "memory": 4 * reach.memory + _SPARE_MEMORY,
        }

    async def _run(
        self,
        rig: Collector,
        request: str,
        mutant: Mutant | None,
        tests: Sequence[int],
        excused: Collection[int],
        in_haste: bool = False,
        **more: Any,
    ) -> Run:
        async with self._alone():
            return Run(
                **await ask(rig, request, **self._request(mutant, tests, excused, in_haste), **more)
            )
