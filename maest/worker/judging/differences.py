"""Runs a case on both versions, and says how they differ."""

from __future__ import annotations

import random
import re
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Node, Steps, encode, hoisted, ref
from ..program.other_version import Absent, OtherVersion
from ..program.shapes import Fit
from ..program.units import Unit
from ..replay.checks import exception_name
from ..running import Run, is_deliberate, message_of, origin
from . import hangs, inputs
from .comparing import Comparison, Difference, encoded, shown

if TYPE_CHECKING:
    from ..search.trials import Trials
    from .lab import Lab

_UNKNOWN_CALL = re.compile(
    r"got an unexpected keyword|takes (\d|no|from)|object has no attribute"
    r"|has no (setter|deleter)|can't set attribute"
)


class Outcome(NamedTuple):
    """`arguments` are those of the last step that began, as they were left."""

    results: list[Any]
    error: BaseException | None
    stop: str
    arguments: list[Any]
    printed: str


class Divergence(NamedTuple):
    kind: str
    step: int
    values: Difference | None = None
    argument: int = -1


class Recording(Run):
    __slots__ = ("arguments",)

    def __init__(self, run: Run) -> None:
        def keep(node: Node, values: list[Any]) -> None:
            if run.before:
                run.before(node, values)
            self.arguments[:] = values

        super().__init__(keep)
        self.arguments: list[Any] = []
        self.finishes = run.finishes


class Rivalry:
    def __init__(self, other: OtherVersion, aliases: dict[str, str], is_random: bool) -> None:
        self._other = other
        self.comparison = Comparison(aliases)
        self._is_random = is_random

    def prepare(self, trials: Trials) -> None:
        trials.guard.output.captured = []
        if self._is_random:
            random.seed(0)

    def outcome(self, trials: Trials, run: Recording, error: BaseException | None) -> Outcome:
        printed = "".join(trials.guard.output.captured or ())
        return Outcome(
            run.results, error, trials.stop[0] if trials.stop else "", run.arguments, printed
        )

    def on_other(self, trials: Trials, steps: Steps) -> Outcome:
        run = Recording(Run())
        run.resolve = self._other.resolve
        self.prepare(trials)
        with self._other.active():
            error = trials.timed(lambda: run.steps(steps), trials.limit)
        return self.outcome(trials, run, error)

    def divergence(self, trials: Trials, now: Outcome, before: Outcome) -> Divergence | None:
        found: list[Divergence | None] = []
        if "blocked" not in (now.stop, before.stop) and not _is_new(before.error):
            trials.timed(
                lambda: found.append(self._compared(now, before, trials.packages)), trials.limit
            )
        return found[0] if found else None

    def _compared(
        self, now: Outcome, before: Outcome, packages: frozenset[str]
    ) -> Divergence | None:
        step, compare = min(len(now.results), len(before.results)), self.comparison
        if now.stop or before.stop:
            return None if now.stop and before.stop else Divergence("termination", step)
        for index in reversed(range(step)):
            if found := compare.difference(ref(index), now.results[index], before.results[index]):
                return Divergence("result", step - 1 + bool(now.error or before.error), found)
        if len(now.results) != len(before.results):
            return Divergence("exception", step)
        if now.error and before.error:
            if type(now.error).__name__ != type(before.error).__name__:
                return Divergence("exception", step)
            are_meant = is_deliberate(now.error, packages) and is_deliberate(before.error, packages)
            if are_meant and not compare.same_text(message_of(now.error), message_of(before.error)):
                return Divergence("message", step)
            return None
        for index, pair in enumerate(zip(now.arguments, before.arguments, strict=False)):
            if found := compare.difference(ref(0), *pair):
                return Divergence("argument", step - 1, found, index)
        return (
            None
            if compare.same_text(now.printed, before.printed)
            else Divergence("output", step - 1)
        )


def _is_new(error: BaseException | None) -> bool:
    """The other version lacks the function, method or parameter, which nobody can have used."""
    if isinstance(error, TypeError | AttributeError):
        is_at_the_call = origin(error).tb_frame.f_code.co_filename == Run.step.__code__.co_filename
        return is_at_the_call and bool(_UNKNOWN_CALL.search(str(error)))
    return isinstance(error, Absent)


def difference(lab: Lab, steps: Steps) -> Breach | None:
    trials, changed = lab.trials, lab.knowledge.changed
    entered: list[Unit] = []

    def note(frame: FrameType, event: str, _: Any) -> None:
        if (
            event == "return"
            and len(entered) < 50
            and frame.f_code.co_filename in lab.catalog.by_file
        ) and (
            unit := lab.catalog.unit_at(frame.f_code.co_filename, frame.f_code.co_firstlineno)
        ) in changed:
            entered.append(unit)

    is_small = inputs.magnitude(steps) <= 1000 and inputs.length(steps) <= hangs.SMALL_LENGTH
    with trials.allowing(lab.patience):
        trial = trials.careful(steps)
    if not (trial.divergence and trial.validity and trials.outcomes):
        return None
    (kind, step, values, position), (now, before) = trial.divergence, trials.outcomes
    if kind == "termination" and not is_small:
        return None
    if kind == "argument" and getattr(steps[-1].args[position], "kind", "ref") != "ref":
        return difference(lab, hoisted(steps, position))
    details = _account(kind, values, now, before, lab.patience)
    grade = _grade(
        lab, trial.validity, [e for e in (now.error, before.error) if e and kind != "result"]
    )
    if grade is None:
        return None
    if kind == "exception" and not now.error and _was_misuse(lab, trial.validity, before.error):
        grade = max(grade, DOUBTFUL + 1)
    # A message may be worked out from a function's address, which differs between the versions.
    if kind == "message" and inputs.passes_code(steps):
        grade = max(grade, DOUBTFUL)
    steps = steps[: step + 1]
    trials.profiled(steps, note)
    entry = next((op.unit for op in reversed(trial.operations[: step + 1]) if op and op.unit), None)
    if kind == "exception":
        # The constructors of its arguments return first.
        entered.sort(key=lambda unit: unit.qualname.endswith(".__init__"))
    holder = next((unit for unit in entered if changed[unit]), None) or next(iter(entered), entry)
    if holder is None:
        return None
    return lab.breach(
        trial,
        "differential",
        cause=f"{kind} {holder.name}",
        grade=grade,
        unit=holder.name,
        evidence=""
        if grade < DOUBTFUL
        else "the input may be one that neither version is meant for",
        **details,
    )._replace(case=encode(steps))


def _was_misuse(lab: Lab, validity: Any, error: BaseException | None) -> bool:
    """Nobody depends on how Python refuses an argument of a type that nothing asks for."""
    return (
        isinstance(error, TypeError | AttributeError)
        and validity.likeness is not Fit.YES
        and not is_deliberate(error, lab.trials.packages)
    )


def _grade(lab: Lab, validity: Any, errors: list[BaseException]) -> int | None:
    accidents = [
        e for e in errors if isinstance(e, Exception) and not is_deliberate(e, lab.trials.packages)
    ]
    is_misuse = any(isinstance(e, TypeError | AttributeError) for e in accidents)
    is_checked = len(accidents) < sum(isinstance(e, Exception) for e in errors)
    if len(accidents) == 2 and (validity.likeness is not Fit.YES or not validity.is_finite):
        return None
    if not validity.is_finite and not lab.knowledge.minds_infinity:
        return DOUBTFUL + 1
    if validity.likeness is Fit.NO:
        # The code's own check of a wrong argument is behaviour too.
        if is_checked:
            return 1
        return DOUBTFUL + 1 if validity.fit is not Fit.NO or not accidents else None
    if len(accidents) == 2 or any(isinstance(e, RecursionError) for e in accidents):
        return DOUBTFUL
    return int(is_misuse or not validity.is_finite)


def _account(
    kind: str, values: Difference | None, now: Outcome, before: Outcome, patience: float
) -> dict[str, Any]:
    def ending(outcome: Outcome) -> str:
        if outcome.stop:
            return (
                f"no result within {patience:g} s"
                if outcome.stop == "timed_out"
                else "no memory left"
            )
        return message_of(outcome.error) if outcome.error else shown(outcome.results[-1])

    if values:
        is_result = values.subject == ref(len(now.results) - 1) and not now.error
        verb = "returns" if is_result else "leaves behind"
        details: dict[str, Any] = {
            "headline": f"{verb} another value than the other version",
            "expected": shown(values.other),
            "actual": shown(values.one),
            "subject": encode(values.subject),
        }
        expected = encoded(values.other)
        return details | ({"value": expected} if expected else {"wrong": encode(shown(values.one))})
    if kind == "output":
        return {
            "headline": "prints another text than the other version",
            "expected": shown(before.printed),
            "actual": shown(now.printed),
            "value": encoded(before.printed),
        }
    details = {
        "headline": "ends in another way than the other version",
        "expected": ending(before),
        "actual": ending(now),
    }
    if now.stop:
        return details | {"seconds": patience}
    if before.error and not before.stop:
        return details | {
            "raises": exception_name(before.error),
            "value": encoded(str(before.error)) * (kind == "message"),
        }
    return details | {"avoids": "builtins:Exception"} if not before.stop else details
