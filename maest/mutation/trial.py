"""Gives one mutant the verdict that patching the file and running the suite would, in less time.

A few tests decide where that is known to be as good. Wherever it is in doubt, the whole suite does.
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TYPE_CHECKING

from ..core.mutants import Mutant
from ..ontology.mutation import Fate, Status
from ..sandbox.collector import Collector
from .reach import Place
from .runs import Run
from .witnesses import UNFIT

if TYPE_CHECKING:
    from .judge import Judge

_MOST_SPARED = 10
# Before the whole suite, some tests are worth trying while they cost no more than this share.
_SHARE_TO_TRY, _FILES_TO_TRY = 0.2, 2
_MOST_WHOLE_RUNS, _MOST_SKIPPED, _MOST_SCREENED = 4, 3, 8
# A slower test gains less by sparing a fork than it loses by being repeated.
_SCREENED_SECONDS = 0.05
# In a suite that mostly waits, a longer run is put off.
_PROMPT_SECONDS = 0.5
# Once a test seems to hang, others are worth trying for about as long as it takes to be sure.
_SECONDS_PAST_A_HANG = 1.0

_Runner = Callable[[Sequence[int]], Awaitable[Run]]


class Trial:
    def __init__(
        self, judge: Judge, rig: Collector, mutant: Mutant, place: Place, in_haste: bool
    ) -> None:
        self._in_haste = in_haste and judge.reach.is_forkable
        self._judge, self._rig, self._mutant, self._place = judge, rig, mutant, place
        self._reach, self._runs, self._witnesses = judge.reach, judge.runs, judge.witnesses
        self._loaded_by = judge.reach.loaded_by(place.blocks)
        self._passed: list[int] = []
        self._slow: list[int] = []
        self._is_in_doubt = False

    async def fate(self) -> Fate:
        reach, witnesses, loaded_by = self._reach, self._witnesses, self._loaded_by
        reaching = reach.tests_of(self._place.blocks) - witnesses.flaky
        if not (reaching or loaded_by or witnesses.unprobed):
            return Fate(self._mutant.id, "NoCoverage")
        unfit = {test for test, kind in witnesses.known.items() if kind in UNFIT}
        self._is_in_doubt = bool(loaded_by or reaching & unfit or witnesses.unprobed)
        # What a file made as it was collected is the work of the original code.
        warm = {t for t in reaching - unfit if loaded_by.isdisjoint(("", reach.files[t]))}
        if fate := await self._warm(warm):
            return fate
        if not self._is_in_doubt:
            return self._fate("Survived")
        if loaded_by or not self._passed:
            affected = (
                t for t, file in enumerate(reach.files) if not loaded_by.isdisjoint(("", file))
            )
            if fate := await self._cold(reaching.union(affected) - unfit - set(self._passed)):
                return fate
        return await self._whole()

    def _fate(self, status: Status, killer: int | None = None, reason: str = "") -> Fate:
        ids, passed = self._reach.ids, dict.fromkeys(self._passed)
        if killer is not None:
            self._judge.ranking.note(self._mutant, killer, self._passed[:_MOST_SPARED])
        return Fate(
            self._mutant.id,
            status,
            len(passed) + (killer is not None and killer not in passed),
            () if killer is None else (ids[killer],),
            ()
            if killer is None
            else tuple(ids[t] for t in self._passed[:_MOST_SPARED] if t != killer),
            reason,
            bool(self._loaded_by),
        )

    def _put_off(self, seconds: float) -> Fate | None:
        if self._in_haste and self._reach.overlap > 1 and seconds > _PROMPT_SECONDS:
            return self._fate("Pending")._replace(killers=self._suspect(), is_put_off=True)
        return None

    def _suspect(self) -> tuple[str, ...]:
        """The quickest of the tests that ran out of time in haste."""
        quickest = sorted(self._slow, key=self._reach.seconds.__getitem__)[:1]
        return tuple(self._reach.ids[test] for test in quickest)

    def _detected(self, run: Run, killer: int | None) -> Fate:
        return self._fate("Timeout" if run.outcome == "timeout" else "Killed", killer, run.message)

    async def _warm(self, tests: Collection[int]) -> Fate | None:
        judge, reach = self._judge, self._reach
        ranked = judge.ranking.order(self._mutant, self._place, tests)
        if fate := await self._screen(ranked):
            return fate
        together = [test for test in ranked if test not in judge.fragile and test not in self._slow]
        together.sort(key=self._passed.__contains__)
        # What they leave behind is compared with a second run, so the whole suite may be quicker.
        leaving = reach.leaves_state.intersection(together)
        self._is_in_doubt |= reach.cost(together) + reach.cost(leaving) > reach.whole_seconds
        if self._slow:
            together = reach.affordable(together, _SECONDS_PAST_A_HANG)
        elif self._is_in_doubt:
            together = reach.affordable(together, _SHARE_TO_TRY * reach.whole_seconds)

        async def run(tests: Sequence[int]) -> Run:
            wants = not (self._is_in_doubt or self._slow)
            found = await self._runs.warm(
                self._rig, self._mutant, tests, wants, in_haste=self._in_haste
            )
            if found.outcome == "passed" and wants:
                self._is_in_doubt = not await self._is_as_in_the_suite(tests, found)
            return found

        for group in [together, *([test] for test in ranked if test in judge.fragile)]:
            if fate := await self._search(group, run, may_skip=self._in_haste):
                return fate
        if self._slow:
            return self._fate("Pending")._replace(
                killers=self._suspect(), tests=len(self._passed) + 1
            )
        return None

    async def _screen(self, ranked: list[int]) -> Fate | None:
        """Most mutants are killed by the likeliest tests, and need no process of their own."""
        judge, reach, witnesses = self._judge, self._reach, self._witnesses
        # The file is not patched, so another process would not meet the mutant.
        meeting = reach.tests_of(self._place.blocks, in_own_process=True)
        tests = [
            test
            for test in ranked[:_MOST_SCREENED]
            if test in meeting
            and witnesses.known.get(test, "steady") == "steady"
            and reach.seconds[test] < _SCREENED_SECONDS + reach.setups[test]
        ]
        if not (tests and self._in_haste) or reach.takes_port:
            return None
        repeats = [1 if test in judge.repeated else witnesses.repeats(test) for test in tests]
        found = await self._runs.screen(self._rig, self._mutant, tests, repeats)
        if found.outcome not in ("passed", "failed", "wavered", "timeout"):
            return None
        self._passed += tests[: found.done]
        if found.outcome == "failed":
            judge.repeated.add(tests[found.done])
            return self._detected(found, tests[found.done])
        if found.outcome == "wavered":
            await witnesses.character(self._rig, tests[found.done], again=True)
        elif found.outcome == "timeout":
            self._slow.append(tests[found.done])
        return None

    async def _cold(self, tests: Collection[int]) -> Fate | None:
        """Tries the likeliest files, which spares collecting the others."""
        reach, ranked = self._reach, self._judge.ranking.order(self._mutant, self._place, tests)
        files = list(dict.fromkeys(reach.files[test] for test in ranked))[:_FILES_TO_TRY]
        likeliest = (test for test in ranked if reach.files[test] in files)
        chosen = reach.affordable(likeliest, _SHARE_TO_TRY * reach.whole_seconds)
        # With no other file to leave out, most of the suite takes as long as all of it.
        if len(chosen) > len(reach.keys) / 2 and set(files) == set(reach.files):
            return None
        for file in files:
            own = [test for test in chosen if reach.files[test] == file]
            run = functools.partial(self._runs.cold, self._rig, self._mutant)
            if fate := await self._search(own, run, is_cold=True):
                return fate
        return None

    async def _search(
        self, tests: list[int], run: _Runner, is_cold: bool = False, may_skip: bool = False
    ) -> Fate | None:
        """If it `may_skip`, a test that runs out of time is only noted as slow."""
        if fate := self._put_off(self._reach.cost(tests)):
            return fate
        while tests:
            found = await run(tests)
            if found.outcome == "invalid":
                return self._fate("CompileError", reason=found.message)
            if found.outcome in ("unswappable", "missing"):
                self._is_in_doubt = True
                return None
            self._passed += tests[: found.done]
            if found.outcome == "passed":
                return None
            culprit = tests[found.done]
            if may_skip and found.outcome == "timeout":
                self._slow.append(culprit)
                # Its neighbours are likely to be slow too.
                files, rest = self._reach.files, tests[found.done + 1 :]
                rest.sort(key=lambda test: files[test] == files[culprit])
                tests = self._reach.affordable(rest, _SECONDS_PAST_A_HANG)
                tests *= len(self._slow) < _MOST_SKIPPED
                continue
            if is_cold and not await self._stands_alone(culprit):
                return None
            if found.outcome == "broken":
                return self._detected(found, None)
            if kill := await self._confirmed(found, tests[: found.done + 1], run):
                if may_skip and kill.outcome == "timeout":
                    self._slow.append(culprit)
                    return None
                return self._detected(kill, culprit)
            # What ran before it is not known to have left all as it should be.
            self._is_in_doubt, tests = True, tests[found.done + 1 :]
        return None

    async def _stands_alone(self, test: int) -> bool:
        known, file = self._judge.standalone, self._reach.files[test]
        if file not in known:
            own = [t for t, home in enumerate(self._reach.files) if home == file]
            if sum(self._reach.seconds[t] for t in own) > self._reach.collection_seconds:
                return (await self._runs.cold(self._rig, None, [test])).outcome == "passed"
            known[file] = (await self._runs.cold(self._rig, None, own)).outcome == "passed"
        return known[file]

    async def _confirmed(self, found: Run, tests: list[int], run: _Runner) -> Run | None:
        """The last test has not passed. It kills if it fails alone, and only on the mutant."""
        rig, witnesses, culprit = self._rig, self._witnesses, tests[-1]
        allowed = self._runs.seconds[culprit]
        character = await witnesses.character(rig, culprit, again=found.outcome == "wavered")
        if character in UNFIT:
            return None
        is_sure = character == "steady" and found.outcome != "wavered" and not found.done
        is_sure &= found.outcome != "timeout" or self._runs.seconds[culprit] < 2 * allowed
        if found.outcome == "timeout" and found.done and self._runs.seconds[culprit] < 2 * allowed:
            is_sure = (await self._runs.warm(rig, None, tests)).outcome == "passed"
        # A test that cannot be repeated in one process is repeated in others.
        for attempt in range(0 if is_sure else 3):
            found = await run([culprit])
            if found.outcome not in ("failed", "wavered", "crashed", "timeout"):
                if tests[1:] and (await self._runs.warm(rig, None, tests)).outcome != "passed":
                    self._judge.fragile.add(culprit)
                return None
            if character == "steady" and found.outcome != "wavered" and not attempt:
                break
        return found

    async def _is_as_in_the_suite(self, tests: Sequence[int], run: Run) -> bool:
        """Whether these met the mutant as they would there, and left no trace of it for others."""
        reach, probe = self._reach, self._place.probe
        hitting = set(reach.hitting.get(probe, ())) if probe is not None else set()
        if not reach.is_forkable or any(tests[at] in hitting for at in run.missed):
            return False
        meeting = reach.tests_of([] if probe is None else [probe], in_own_process=True)
        if not run.is_met and not meeting.isdisjoint(tests):
            return False
        leaving = tuple(test for test in tests if test in reach.leaves_state)
        residues = self._judge.residues
        if not leaving and run.residue in (v for (r, _), v in residues.items() if r is self._rig):
            return True
        for control in dict.fromkeys([leaving or (tests[0],), tuple(tests)]):
            key = self._rig, tuple(sorted(control))
            if residues.get(key) != run.residue:
                residues[key] = (await self._runs.warm(self._rig, None, control, True)).residue
            if residues[key] == run.residue:
                return True
        return False

    async def _whole(self) -> Fate:
        rig, witnesses, earlier = self._rig, self._witnesses, None
        if fate := self._put_off(self._reach.whole_seconds):
            return fate
        for _ in range(_MOST_WHOLE_RUNS):
            run = await self._runs.whole(rig, self._mutant, witnesses.flaky)
            if run.outcome == "invalid":
                return self._fate("CompileError", reason=run.message)
            self._passed += range(run.done)
            if run.outcome == "passed":
                return self._fate("Survived")
            if run.outcome == "broken":
                await witnesses.check_collection(rig)
                return self._detected(run, None)
            await witnesses.check_whole(rig)
            is_proven = run.done in self._judge.repeated and run.done not in witnesses.flaky
            if is_proven and run.outcome == "failed":
                return self._detected(run, run.done)
            character = await witnesses.character(rig, run.done, again=run.outcome == "wavered")
            is_sure = character == "steady" and run.outcome != "wavered"
            if character != "flaky" and (is_sure or run.done == earlier):
                return self._detected(run, run.done)
            earlier = run.done
        return self._fate("Pending", reason="other tests fail on it in each run")
