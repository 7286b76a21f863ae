"""Holds a C case to the sanitizers, to its specification, or to the other version."""

from __future__ import annotations

import contextlib
import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Node, Steps, encode, places
from ...core.kinds import Function, Kind
from ...core.text import printable
from . import layout
from .contracts import Contract, Verdict, afterwards, agrees, seen, within_time
from .deaths import Finding
from .layout import NUMBERS, Invalid
from .lowering import Outcome
from .running import Prepared, Run, Runner
from .search import INVALID, Result
from .stating import as_c, breach_of, outcome_text
from .writing import Writer, number

_HANG_SECONDS, _FIRST_HANG_SECONDS, _MOST_WAITS = 1.0, 0.25, 2
# On more than this, a call may be slow, or recurse deeply, without being wrong.
_SMALL_NUMBER, _SMALL_TEXT, _SMALL_MEMORY = 100, 64, 1 << 20
# What gcc, clang and malloc fill new memory with, as numbers of 4 and 8 bytes.
_UNSET = {
    int.from_bytes(bytes([fill] * size), "little", signed=is_signed)
    for fill in (0xFE, 0xAA, 0xBE)
    for size in (4, 8)
    for is_signed in (True, False)
}


class Judge:
    def __init__(
        self, runner: Runner, contracts: Mapping[str, Contract], other: Runner | None
    ) -> None:
        self._runner, self._functions, self._other = runner, runner.functions, other
        self.contracts, self.is_watching = contracts, bool(other)
        self._numbered = {function.number: function for function in self._functions.values()}
        self._suspicions: set[str] = set()
        self._asked: dict[str, None] = {}
        self._waits: Counter[str] = Counter()
        self._hanging: set[str] = set()
        runner.driver.answer = self._answer

    def begin(self, tested: Function, suspicions: set[str]) -> None:
        """A specification answers for each other function that is known to break it."""
        self._suspicions, self.is_watching = suspicions, bool(self._other or self.contracts)
        faulty = [
            f.unit for f in self._functions.values() if f"specification {f.unit} #0" in suspicions
        ]
        self.stub([unit for unit in faulty if unit != tested.unit])

    def stub(self, units: Sequence[str]) -> None:
        flags = bytearray(max(self._numbered) + 1)
        for function in self._functions.values() if units else ():
            flags[function.number] = function.unit in units
        self._runner.driver.stub(bytes(flags))

    def _answer(self, slots: bytes) -> bytes:
        function = self._numbered[int.from_bytes(slots[:8], "little")]
        codes = [
            "d" if kind.form == "float" else "q" for kind in (*function.parameters, function.result)
        ]
        values = struct.unpack_from("".join(codes[:-1]), slots, 8)
        given = {kind.name: value for kind, value in zip(function.parameters, values, strict=True)}
        with contextlib.suppress(Exception), within_time():
            if (contract := self.contracts[function.name]).admits(given) and (
                verdict := contract.wanted(given)
            ):
                answer = struct.pack("q" + codes[-1], 1, verdict.wanted)
                self._asked[function.unit] = None
                return answer
        return bytes(16)

    def _given(self, step: Node) -> dict[str, Any]:
        kinds = self._functions[step.name].parameters
        return {
            k.name: seen(k, v)
            for k, v in zip(kinds, layout.resolved(kinds, step.args), strict=True)
        }

    def admits(self, steps: Steps) -> bool:
        return all(
            contract.admits(self._given(step))
            for step in steps
            if (contract := self.contracts.get(step.name))
        )

    def suspects(self, cases: Sequence[Steps], shown: Mapping[int, bytes]) -> Iterator[int]:
        """Of a batch, the first that seems to show something new."""
        if self._other:
            codes = {}
            for at in shown:
                with contextlib.suppress(Invalid):
                    codes[at] = self._other.lowering.code(cases[at])
            order, records = list(codes), list(self._other.batch(list(codes.values()), True))
            found = [
                order[n] for letter, n, data in records if letter == "O" and data != shown[order[n]]
            ]
            yield from (at for at in found[:3] if self._is_new("differential", cases[at][-1]))
            return
        for at, data in shown.items():
            steps = cases[at]
            if any(s.name in self.contracts and self._is_new("specification", s) for s in steps):
                breach = self._unspecified(
                    Run(steps, outcomes=self._runner.lowering.outcomes(steps, data))
                )
                if breach and breach.is_news(self._suspicions):
                    yield at
                    return

    def _is_new(self, oracle: str, step: Node) -> bool:
        return f"{oracle} {self._functions[step.name].unit} #0" not in self._suspicions

    def judged(self, steps: Steps, is_confirming: bool) -> Result:
        """Raises `Invalid`."""
        case = self._runner.prepared(steps)
        if not self.admits(steps):
            return INVALID
        self._asked = {}
        if is_confirming:
            self._runner.driver.retire()
            run = self._runner.run(case, _HANG_SECONDS)
        else:
            run = self._patiently(steps, case)
        found = self._of_death(steps, run) if run.death else None
        if isinstance(found, tuple) and not isinstance(found, Breach):
            return Result(stop=found)
        if self._other:
            found = self._difference(steps, run, found)
            if run.death and not found:
                return INVALID
        elif not found:
            found = self._unspecified(run) or self._unset(run) or self._leak(run, case)
        if not found and len(run.outcomes) < len(steps):
            return INVALID
        stubs = tuple(self._asked)
        entry = self._functions[steps[-1].name].unit
        breach = found and found._replace(case=encode(steps), entry=entry, stubs=stubs)
        contract = self.contracts.get(steps[-1].name)
        is_vouched = bool(
            contract
            and (
                contract.reference or any(r.matches(self._given(steps[-1])) for r in contract.rows)
            )
        )
        return Result(
            frozenset() if run.death else run.goals, breach, None, run.hints, stubs, is_vouched, run
        )

    def _patiently(self, steps: Steps, case: Prepared) -> Run:
        run, name = self._runner.run(case), steps[-1].name
        if (
            run.death
            and run.death.kind == "timed_out"
            and _may_hang(steps, run)
            and name not in self._hanging
        ):
            self._waits[name] += 1
            if self._waits[name] > _MOST_WAITS:
                run.death = run.death._replace(allocated=_SMALL_MEMORY)
            elif (run := self._runner.run(case, _FIRST_HANG_SECONDS)).death:
                self._hanging.add(name)
        return run

    def _of_death(self, steps: Steps, run: Run) -> Breach | tuple[str, str]:
        death, coroner = run.death, self._runner.coroner
        assert death
        if death.kind == "timed_out" and not _may_hang(steps, run):
            return "timed_out", "run for longer than a case may"
        if death.kind == "stack-overflow" and not _is_small(steps):
            return "out_of_memory", "recurse more deeply than the stack allows"
        found = coroner.finding(death, [self._functions[step.name] for step in steps], steps)
        if not isinstance(found, Finding):
            return found
        if death.kind == "timed_out" and any(
            isinstance(v, str) and re.search(r"\d{4}|[^ -~\s]", v) for _, v in places(steps)
        ):
            found = found._replace(grade=DOUBTFUL, evidence="its input may ask for that much work")
        owners = [owner["unit"] for place in death.stack if (owner := coroner.definition_at(place))]
        is_endless = death.kind in ("timed_out", "stack-overflow")
        # Where it was stopped is chance; which function it was called by is not.
        unit = owners[-is_endless] if owners else self._functions[steps[-1].name].unit
        stack = () if is_endless else death.stack
        cause = f"{unit}:{stack[0][1]}" if stack else unit
        lines = tuple(Writer(self._functions, run.steps).write(()))
        return Breach(
            found.oracle,
            cause,
            found.headline,
            "",
            found.actual,
            found.grade,
            found.evidence,
            unit=unit,
            stack=stack,
            call=lines,
            source=lines,
        )

    def _unspecified(self, run: Run) -> Breach | None:
        for at, (step, outcome) in enumerate(zip(run.steps, run.outcomes, strict=False)):
            if not (contract := self.contracts.get(step.name)):
                continue
            function, before = self._functions[step.name], self._given(step)
            kinds = function.parameters
            after = before | {
                kinds[n].name: afterwards(kinds[n], left) for n, left in outcome.left.items()
            }
            try:
                with within_time():
                    verdict = contract.broken(
                        before, after, afterwards(function.result, outcome.result)
                    )
            except (TimeoutError, RecursionError, MemoryError, OverflowError):
                return None
            except Exception as error:
                said = Verdict("has a specification that raises", "a result from the specification")
                return breach_of(
                    self._functions,
                    "contradiction",
                    run,
                    at,
                    said,
                    printable(f"{type(error).__name__}: {error}"),
                )
            if (
                verdict
                and type(verdict.wanted) is int
                and not _fits(verdict.wanted, function.result)
            ):
                return None
            if verdict:
                wanted = (
                    None
                    if verdict.wanted is None
                    else Outcome(as_c(verdict.wanted, function.result), {})
                )
                if wanted and type(wanted.result) is int:
                    verdict = verdict._replace(expected=number(function.result, wanted.result))
                return breach_of(
                    self._functions,
                    "specification",
                    run,
                    at,
                    verdict,
                    outcome_text(function, outcome),
                    wanted,
                )
        return None

    def _unset(self, run: Run) -> Breach | None:
        for at, outcome in enumerate(run.outcomes):
            function = self._functions[run.steps[at].name]
            if (
                type(outcome.result) is int
                and outcome.result in _UNSET
                and not self._may_be_given(run.steps, outcome.result)
            ):
                verdict = Verdict("returns a value that was never set", "")
                found = breach_of(
                    self._functions,
                    "undefined_behaviour",
                    run,
                    at,
                    verdict,
                    "whatever was in memory",
                )
                return found._replace(cause=f"{function.unit}:unset", source=())
        return None

    def _may_be_given(self, steps: Steps, result: int) -> bool:
        known = [*(v for _, v in places(steps)), *self._functions[steps[-1].name].numbers]
        return any(
            not v.isascii()
            if isinstance(v, str)
            else (isinstance(v, int | float) and abs(v) > 1 << 16) or v == result & 255
            for v in known
        )

    def _leak(self, run: Run, case: Prepared) -> Breach | None:
        """Only where nothing can keep what was allocated, and each object has been freed."""
        called = [self._functions[step.name] for step in run.steps]
        is_balanced = sum(bool(f.makes) for f in called) == sum(bool(f.ends) for f in called)
        if not (
            run.leaks
            and is_balanced
            and len(run.outcomes) == len(called)
            and all(map(_keeps_nothing, called))
        ):
            return None
        # The C library keeps some things from their first use.
        if not all(self._runner.run(case).leaks for _ in range(2)):
            return None
        verdict, last = Verdict("leaks memory", ""), len(called) - 1
        found = breach_of(
            self._functions, "memory", run, last, verdict, "more is allocated than is freed"
        )
        return found._replace(cause=f"{called[-1].unit}:leak")

    def _difference(self, steps: Steps, run: Run, died: Breach | None) -> Breach | None:
        assert self._other
        try:
            old = self._other.run(case := self._other.prepared(steps))
        except Invalid:
            return None
        if old.death or len(old.outcomes) < len(steps):
            return None
        verdict = Verdict("differs from the other version", "")
        if died:
            actual = f"it {died.headline}"
            verdict = verdict._replace(
                expected=outcome_text(self._functions[steps[-1].name], old.outcomes[len(steps) - 1])
            )
            return breach_of(
                self._functions, "differential", run, len(steps) - 1, verdict, actual
            )._replace(grade=died.grade)
        for at, (new, wanted) in enumerate(zip(run.outcomes, old.outcomes, strict=False)):
            function = self._functions[run.steps[at].name]
            is_same = agrees(new.result, wanted.result) and repr(new.left) == repr(wanted.left)
            if not is_same and repr(self._other.run(case).outcomes) == repr(old.outcomes):
                verdict = verdict._replace(expected=outcome_text(function, wanted))
                return breach_of(
                    self._functions,
                    "differential",
                    run,
                    at,
                    verdict,
                    outcome_text(function, new),
                    wanted,
                )
        return None


def _is_small(steps: Steps) -> bool:
    return all(
        len(value) <= _SMALL_TEXT if isinstance(value, str) else abs(value) <= _SMALL_NUMBER
        for _, value in places(steps)
        if isinstance(value, str | int | float)
    )


def _may_hang(steps: Steps, run: Run) -> bool:
    """Recursion that is endless overflows the stack; any other is only slow."""
    death = run.death
    return bool(
        death and _is_small(steps) and death.allocated < _SMALL_MEMORY and not death.is_recursive
    )


def _keeps_nothing(function: Function) -> bool:
    def is_plain(kind: Kind) -> bool:
        is_buffer = kind.form in ("text", "array") and kind.item and kind.item.form in NUMBERS
        return bool(is_buffer) or kind.form in (*NUMBERS, "object", "fresh")

    result = function.result
    gives_none = (
        result.form in NUMBERS or not result.size or (function.makes and function.through < 0)
    )
    counts_users = re.search("ref|retain|acquire|keep", function.bare, re.IGNORECASE)
    return bool(
        gives_none
        and function.is_tidy
        and not counts_users
        and all(map(is_plain, function.parameters))
    )


def _fits(value: int, kind: Kind) -> bool:
    return kind.form != "int" or kind.low <= value <= kind.high
