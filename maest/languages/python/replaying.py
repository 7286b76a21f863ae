"""Replays cases uninstrumented, in fresh processes whose surroundings differ.

Variant 0 is the plain one. Each other has its own hash seed, clock and time zone.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Any

from ...ontology.evidence import SLOW, Candidate, DocstringRun, Observation, Replay
from ...ontology.tasks import Evidence, Execute
from ...sandbox.process import Worker
from .examples import example_failed
from .rehearsing import failing_cases
from .workbench import Workbench

_VARIANTS = 3
# Two strings come out of a set in the same order under half of all hash seeds, so code that
# uses sets needs many more to show that a result depends on one.
_VARIANTS_WITH_SETS = 12
# Whatever the time, they go on until so many in a row have shown nothing new, up to the most.
_QUIET_VARIANTS, _MOST_VARIANTS = 5, 30
_EXTRA_VARIANT_SECONDS, _EXTRA_SECONDS_A_CASE = 0.8, 0.002
_VARIANTS_FOR_EXAMPLES = 5
_MOST_SETTLING_RUNS = 3
_CASES_WORTH_A_WORKER = 60
_SECONDS_A_CASE = 5
_FORKS_TO_SPARE, _MOST_IN_A_FORK = 300, 8


async def execute(bench: Workbench, work: Execute) -> Evidence:
    if work.drafts:
        await bench.dismiss(0)
        return Evidence(failing=await failing_cases(bench, work.drafts))
    if work.settle:
        await bench.dismiss(None)
    owners = list(work.docstrings)
    lanes = min(bench.job.jobs, 1 + len(owners) // _CASES_WORTH_A_WORKER)
    suspects = await _confirm(bench, work.suspects)
    runs = await asyncio.gather(
        *(_run_docstrings(bench, owners[n::lanes], work) for n in range(lanes))
    )
    suite = await _Suite(bench, work.suite).replay() if work.suite else ()
    return Evidence(
        suspects=suspects, docstrings=tuple(r for part in runs for r in part), suite=suite
    )


async def _ask(worker: Worker, request: str, count: int, **arguments: Any) -> Any:
    return await worker.ask(request, 60 + _SECONDS_A_CASE * count, **arguments)


async def _observe(worker: Worker, cases: list[str], **how: Any) -> list[Observation]:
    how = {"together": None, "monitored": True} | how
    return [
        Observation(**seen) for seen in await _ask(worker, "replay", len(cases), cases=cases, **how)
    ]


async def _confirm(bench: Workbench, suspects: Sequence[Candidate]) -> tuple[Replay, ...]:
    if not suspects:
        return ()
    replays: list[Replay] = []
    waiting = iter([suspect for suspect in suspects if suspect.oracle])

    async def lane() -> None:
        for suspect in waiting:
            replays.append(await _examine(bench, suspect))

    # Each of these computes for a second.
    slow = sum(suspect.oracle in SLOW for suspect in suspects)
    await asyncio.gather(*(lane() for _ in range(min(max(slow, 1), bench.job.jobs))))
    async with bench.worker(0) as worker:
        for suspect in (suspect for suspect in suspects if not suspect.oracle):
            twice = [suspect.case] * 2
            observations = await _observe(worker, twice, together=1)
            if suspect.suspicion.startswith("return") and observations[0].outcome == "returned":
                breaches = await _ask(worker, "check_returns", 2, cases=twice)
                observations = [
                    Observation(**dict(seen) | breach)
                    for seen, breach in zip(observations, breaches, strict=True)
                ]
            replays.append(
                Replay(candidate=suspect, observations=tuple(dict.fromkeys(observations)))
            )
    return tuple(replays)


async def _examine(bench: Workbench, suspect: Candidate) -> Replay:
    seen = []
    request = suspect.model_dump(include={"case", "suspicion", "stubs"})
    variants = (
        [0] if suspect.oracle in SLOW else [0, 0, 1] if suspect.oracle == "differential" else [0, 0]
    )
    for variant in variants:
        async with bench.worker(variant) as worker:
            breach = await _ask(worker, "examine", 10, suspect=request)
        # Under another hash seed and time zone the values may be others, but must still differ.
        if not breach or not variant:
            seen.append(Observation(outcome="returned", breach=breach))
        if not breach:
            break
    return Replay(candidate=suspect, observations=tuple(dict.fromkeys(seen)))


async def _run_docstrings(
    bench: Workbench, owners: list[tuple[str, str]], work: Execute
) -> tuple[DocstringRun, ...]:
    """Those with a failing example run again in other surroundings, or else are left for later."""
    runs: list[DocstringRun] = []
    for variant in range(_VARIANTS_FOR_EXAMPLES):
        if not owners:
            break
        async with bench.worker(variant, keep=variant < _VARIANTS) as worker:
            found = await _ask(
                worker, "run_examples", 20 * len(owners), owners=owners, faulty=work.faulty
            )
        latest = [DocstringRun(**run) for run in found]
        if not work.settle:
            return tuple(run for run in latest if not _is_in_doubt(run))
        runs += latest
        owners = [(run.module, run.qualname) for run in latest if _is_in_doubt(run)]
    return tuple(runs)


def _is_in_doubt(run: DocstringRun) -> bool:
    return any(example_failed(result) for result in run.results)


class _Suite:
    def __init__(self, bench: Workbench, candidates: Sequence[Candidate]) -> None:
        self._bench = bench
        self._candidates = {candidate.case: candidate for candidate in candidates}
        self._seen: dict[str, dict[Observation, None]] = {case: {} for case in self._candidates}

    async def replay(self) -> tuple[Replay, ...]:
        bench = self._bench

        async def run_alone(cases: list[str]) -> None:
            async with bench.worker(0) as worker:
                # The monitor slows a fork, and sees each case in the runs that follow.
                await self._run(worker, cases, together=together, monitored=False)

        survey = await bench.survey()
        # A fork is slow, and cases of different modules seldom meet. Those come in turn.
        modules = Counter(survey.unit[case.entry].module for case in self._candidates.values())
        forks = max(*modules.values(), _FORKS_TO_SPARE, len(self._candidates) // _MOST_IN_A_FORK)
        together, listed = -(-len(self._candidates) // forks), list(self._candidates)
        cases = [case for start in range(forks) for case in listed[start::forks]]
        lanes = min(bench.job.jobs, 1 + len(cases) // _CASES_WORTH_A_WORKER)
        size = -(-len(cases) // lanes)
        await asyncio.gather(
            *(run_alone(cases[at : at + size]) for at in range(0, len(cases), size))
        )

        near_sets = {
            goal for u in survey.units if survey.module[u.module].uses_sets for goal in u.goals
        }
        doubtful = {
            case for case, c in self._candidates.items() if not near_sets.isdisjoint(c.goals)
        }
        variants, needed = iter(range(_MOST_VARIANTS if doubtful else _VARIANTS)), _VARIANTS
        deadline = time.monotonic() + _EXTRA_VARIANT_SECONDS + len(cases) * _EXTRA_SECONDS_A_CASE

        async def lane() -> None:
            nonlocal needed
            for variant in variants:
                is_welcome = variant < _VARIANTS_WITH_SETS and time.monotonic() < deadline
                if variant >= needed and not is_welcome:
                    return
                cases = [case for case in self._stable() if variant < _VARIANTS or case in doubtful]
                if variant:
                    Random(variant).shuffle(cases)
                else:
                    cases += cases[::-1]
                async with bench.worker(variant, keep=not variant) as worker:
                    upset = await self._run(worker, cases)
                # The first to differ upsets whatever depends on anything, so it tells nothing.
                if variant > 1 and upset & doubtful:
                    needed = max(needed, variant + 1 + _QUIET_VARIANTS)

        await asyncio.gather(*(lane() for _ in range(min(bench.job.jobs, 4))))

        # Last, what is left runs as pytest will run it: leaving a case out can change the next.
        async with bench.worker(0) as worker:
            for _ in range(_MOST_SETTLING_RUNS):
                await self._run(worker, cases := self._stable())
                if cases == self._stable():
                    break
        return tuple(map(self._replay_of, self._candidates))

    async def _run(self, worker: Worker, cases: list[str], **how: Any) -> set[str]:
        """Gives the cases that had only ever done one thing, and now did another."""
        upset = set()
        for case, seen in zip(cases, await _observe(worker, cases, **how), strict=True):
            if len(self._seen[case]) == 1 and seen not in self._seen[case]:
                upset.add(case)
            self._seen[case][seen] = None
        return upset

    def _replay_of(self, case: str) -> Replay:
        return Replay(candidate=self._candidates[case], observations=tuple(self._seen[case]))

    def _stable(self) -> list[str]:
        return [case for case in self._candidates if self._replay_of(case).is_stable]
