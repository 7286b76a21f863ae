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
        # What each test took, at most: in the suite, or alone with all that it needs set up.
        self.seconds = list(reach.seconds)
        self._ports = asyncio.Lock()

    async def warm(
        self,
        rig: Collector,
        mutant: Mutant | None,
        tests: Sequence[int],
        residue: bool = False,
        excused: Collection[int] = (),
    ) -> Run:
        if not self._reach.is_forkable:
            return await self.cold(rig, mutant, tests)
        return await self._run(rig, "warm", mutant, tests, excused, wants_residue=residue)

    async def cold(self, rig: Collector, mutant: Mutant | None, tests: Sequence[int]) -> Run:
        """Only their files are collected."""
        files = sorted({self._reach.files[test] for test in tests})
        return await self._run(rig, "cold", mutant, tests, (), files=files, seconds=self._loading)

    async def whole(self, rig: Collector, mutant: Mutant | None, excused: Collection[int]) -> Run:
        """As after applying the patch: every test, in pytest's order, with no probes."""
        tests = range(len(self.seconds))
        return await self._run(rig, "cold", mutant, tests, excused, files=[], seconds=self._loading)

    @property
    def _loading(self) -> float:
        return self._timeout + SLOWDOWN * self._reach.collection_seconds

    async def _run(
        self,
        rig: Collector,
        request: str,
        mutant: Mutant | None,
        tests: Sequence[int],
        excused: Collection[int],
        **more: Any,
    ) -> Run:
        reach = self._reach
        # Without a mutant, only a test that waits for another's work can fail to end.
        spare = (self._timeout + 2 * reach.setup_seconds) * (1 if mutant else SLOWDOWN)
        is_alone = reach.takes_port and not reach.takes_port.isdisjoint(tests)
        async with self._ports if is_alone else contextlib.nullcontext():
            found = await ask(
                rig,
                request,
                mutant=mutant,
                tests=[reach.keys[test] for test in tests],
                limits=[spare + SLOWDOWN * self.seconds[test] for test in tests],
                excused=[reach.keys[test] for test in excused],
                memory=4 * reach.memory + _SPARE_MEMORY,
                **more,
            )
        return Run(**found)
