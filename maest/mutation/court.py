"""A machine's part in a job: it takes one baseline, and tries mutants on any rig that is free."""

from __future__ import annotations

import asyncio
import math
import time
from collections import deque

from ..core.errors import UsageError
from ..languages.python.rigs import Rigs
from ..ontology.mutation import Baseline, Fate, Fates, TryMutants
from ..ontology.program import MutationRequest
from .judge import Judge
from .reach import Place, Reach
from .runs import ask
from .witnesses import red_suite

_NOTHING_COLLECTED = 5


class Court:
    def __init__(self, rigs: Rigs, request: MutationRequest) -> None:
        self.rigs = rigs
        self._request = request
        self._opening: asyncio.Future[Judge] | None = None

    async def close(self) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
        await self.rigs.close()

    async def _judge(self, files: tuple[str, ...]) -> Judge:
        self._opening = self._opening or asyncio.ensure_future(self._open(files))
        return await asyncio.shield(self._opening)

    async def _open(self, files: tuple[str, ...]) -> Judge:
        async with self.rigs.rig(files) as rig:
            suite = await rig.described()
            if suite.get("status") == _NOTHING_COLLECTED:
                raise UsageError("pytest finds no tests; name them after --, or see `maest test`")
            if "status" in suite:
                errors = [f"  {place}: {message}" for place, message in suite["errors"]]
                said = [f"  {line}" for line in rig.last_printed(4)]
                raise UsageError(red_suite("pytest cannot collect it", errors or said))
            if (survey := await ask(rig, "survey"))["outcome"] != "passed":
                detail = f"  {suite['ids'][survey['done']]}: {survey['message']}"
                raise UsageError(red_suite("a test ends its process", [detail]))
            judge = Judge(Reach(suite["tests"], suite["ids"], survey), self._request.timeout)
            if self._request.added:  # A new test that fails is only left out.
                judge.witnesses.known |= dict.fromkeys(judge.reach.failures, "flaky")
            else:
                await judge.witnesses.demand_green(rig)
            return judge

    async def baseline(self, files: tuple[str, ...]) -> Baseline:
        judge = await self._judge(files)
        async with self.rigs.rig(files) as rig:
            digests = (await ask(rig, "outlines", files=judge.reach.modules))["digests"]
        return judge.reach.baseline(digests, _flaky(judge))

    async def try_mutants(self, work: TryMutants, cancelled: asyncio.Event) -> Fates:
        judge, fates = await self._judge(work.files), list[Fate]()
        told = set(work.flaky)
        known = enumerate(judge.reach.ids) if told else ()
        judge.witnesses.known |= {at: "flaky" for at, test in known if test in told}
        async with self.rigs.rig(work.files) as rig:
            await rig.described()
            fates += await judge.hanging(rig, work.slow, work.mutants) if work.slow else ()
            places = (await ask(rig, "locate", mutants=work.mutants))["places"]
        hung = {fate.mutant for fate in fates}
        placed = zip(work.mutants, places, strict=True)
        waiting = deque((m, Place(**place)) for m, place in placed if m.id not in hung)
        width = judge.reach.overlap if work.slow else 1
        deadline = time.monotonic() + work.seconds if width == 1 else math.inf

        async def serve() -> None:
            async with self.rigs.rig(work.files) as rig:
                await rig.described()
                while waiting and not (
                    fates and (time.monotonic() > deadline or cancelled.is_set())
                ):
                    if work.study:
                        fates.append(await judge.study(rig, *waiting.popleft()))
                    else:
                        fates.append(await judge.fate(rig, *waiting.popleft(), not work.slow))

        serving = [asyncio.ensure_future(serve()) for _ in range(min(width, len(waiting)))]
        try:
            await asyncio.gather(*serving)
        finally:
            for task in serving:
                task.cancel()
        return Fates(fates=tuple(fates), flaky=tuple(_flaky(judge)))


def _flaky(judge: Judge) -> list[str]:
    return [judge.reach.ids[test] for test in sorted(judge.witnesses.flaky)]
