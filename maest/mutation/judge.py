"""What a machine has learned of the suite while trying mutants, and what it can be asked."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from ..core.mutants import Mutant
from ..ontology.mutation import Fate
from ..sandbox.collector import Collector
from .ranking import Ranking
from .reach import Place, Reach
from .runs import Runs
from .trial import Trial
from .witnesses import UNFIT, Witnesses

_MOST_STUDIED, _STUDY_SECONDS = 30, 1.0


class Judge:
    """One for all the rigs of a machine."""

    def __init__(self, reach: Reach, timeout: float) -> None:
        self.reach = reach
        self.runs = Runs(reach, timeout)
        self.witnesses = Witnesses(reach, self.runs)
        self.ranking = Ranking(reach)
        # Tests that fail after some others, with no mutant; each runs in a process of its own.
        self.fragile: set[int] = set()
        # Tests that have passed again and again.
        self.repeated: set[int] = set()
        # By rig and tests, what those leave behind with no mutant.
        self.residues: dict[tuple[Collector, tuple[int, ...]], str] = {}
        # Files whose tests pass when no other file is collected.
        self.standalone: dict[str, bool] = {}
        # Mutants that were thought to hang, and did not. A batch may give them back untried.
        self._cleared: set[str] = set()

    async def fate(self, rig: Collector, mutant: Mutant, place: Place, in_haste: bool) -> Fate:
        """`in_haste`, one on which some test is slow is left pending, with that as its killer."""
        return await Trial(self, rig, mutant, place, in_haste).fate()

    async def hanging(
        self, rig: Collector, suspects: Sequence[Fate], mutants: Sequence[Mutant]
    ) -> list[Fate]:
        """Of the mutants that were left pending, those on which that test does not end in time."""
        numbers, fit = {test: at for at, test in enumerate(self.reach.ids)}, []
        for fate, mutant in zip(suspects, mutants, strict=True):
            test = numbers.get("".join(fate.killers))
            if test is None or mutant.id in self._cleared:
                continue
            if await self.witnesses.character(rig, test) not in UNFIT:
                fit.append((fate, (mutant, test)))
        runs = await self.runs.together(rig, [suspect for _, suspect in fit])
        ended = (f for (f, _), run in zip(fit, runs, strict=True) if run.outcome != "timeout")
        self._cleared.update(fate.mutant for fate in ended)
        return [
            fate._replace(status="Timeout", reason=run.message)
            for (fate, _), run in zip(fit, runs, strict=True)
            if run.outcome == "timeout"
        ]

    async def study(self, rig: Collector, mutant: Mutant, place: Place) -> Fate:
        """Which of a sample of the tests that reach it kill it."""
        unfit = {test for test, kind in self.witnesses.known.items() if kind != "steady"}
        tests = sorted(self.reach.tests_of(place.blocks) - unfit - self.fragile)
        sample = Random(mutant.id).sample(tests, min(len(tests), _MOST_STUDIED))
        tests = sorted(self.reach.affordable(sample, _STUDY_SECONDS))
        run = await self.runs.warm(rig, mutant, tests, excused=tests) if tests[1:] else None
        if not run or run.outcome != "passed":
            return Fate(mutant.id, "Pending")
        ids = [self.reach.ids[test] for test in tests]
        spared = (test for at, test in enumerate(ids) if at not in run.failed)
        return Fate(
            mutant.id, "Killed", len(ids), tuple(ids[at] for at in run.failed), tuple(spared)
        )
