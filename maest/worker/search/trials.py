"""Runs a case under the probes and a timer, and says what it is worth."""

from __future__ import annotations

import contextlib
import random
import re
import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Any

from ...core.cases import COLLECTIONS, Node, Steps, encode
from ...core.goals import Rank
from ...core.operators import OPERATORS
from ..confinement.guard import Guard
from ..forks import Channel
from ..judging.differences import Divergence, Outcome, Recording
from ..judging.inputs import passes_objects
from ..program.literals import NotLiteral, literal
from ..program.operations import Operation
from ..program.probes import OUTCOMES
from ..program.returns import Returns
from ..program.shapes import ANY, Fit, fit
from ..program.units import Unit
from ..program.validity import Validity
from ..running import Run, is_deliberate, is_within, origin, own_frames
from ..specification.libraries import is_violation
from ..specification.model import Broken
from .timer import Timer

if TYPE_CHECKING:
    from .knowledge import Knowledge

_MOST_HELPER_CALLS = 6
# Signs of a wrong argument or of the worker's own limits, never behaviour to hold the code to.
_MISUSE = (TypeError, AttributeError, RecursionError, ImportError, SystemError, NameError)
# What Python says when a method has returned NotImplemented.
_DECLINED = re.compile("not supported between|unsupported operand")
_FOR_PYTHON_2 = re.compile(r"__([ri]?div|unicode|nonzero|cmp|long|[a-z]{3}slice)__")
_TRANSPARENT = {
    name for name, op in OPERATORS.items() if not op.is_statement and name != "__contains__"
}
_VALUE, _TRUE, _FALSE, _NONE, _RAISED = range(len(OUTCOMES))


@dataclass(slots=True)
class Trial:
    """`steps` ends at the one that raised, if any did. `stopped` is why the run does not count."""

    steps: Steps
    rank: Rank = Rank.UNFIT
    stopped: tuple[str, str] | None = None
    raised: bool = False
    suspicion: str = ""
    classes: list[type] = field(default_factory=list)
    # The kind and place of an exception that the code may not have meant.
    site: str = ""
    # An oracle that should look at the case, and what the cases like it have in common.
    lead: tuple[str, str] | None = None
    divergence: Divergence | None = None
    # Only a careful trial has these; otherwise its goals are in `Probes.hits`.
    goals: frozenset[int] = frozenset()
    operations: list[Operation | None] = field(default_factory=list)
    operands: list[tuple[Any, Any]] = field(default_factory=list)
    validity: Validity | None = None
    finishes: tuple[str, ...] = ()
    stubs: tuple[str, ...] = ()
    # Its result, if that is a text that is worth passing on.
    text: str = ""

    @property
    def last_unit(self) -> Unit | None:
        operation = self.operations[-1] if self.operations else None
        return operation.unit if operation else None

    @property
    def entry(self) -> str:
        """The unit that the case is a test of: the last one that it calls."""
        return next((op.unit.name for op in reversed(self.operations) if op and op.unit), "")


class Trials(Timer):
    """`error`, `results` and `outcomes` are those of the latest case."""

    def __init__(self, knowledge: Knowledge, guard: Guard, channel: Channel) -> None:
        super().__init__(guard, channel)
        self.catalog = knowledge.catalog
        self.probes = knowledge.probes
        self.packages = frozenset(name.partition(".")[0] for name in self.catalog.sources)
        self.error: BaseException | None = None
        self.results: list[Any] = []
        self.outcomes: tuple[Outcome, Outcome] | None = None
        self._contracts = knowledge.contracts
        self._rivalry = knowledge.rivalry
        self._knowledge = knowledge

    @property
    def is_within_domain(self) -> bool:
        return bool(self._contracts and self._contracts.admitted)

    def quick(self, steps: Steps, watch: bool = False, text: str = "") -> Trial:
        """Takes the arguments to be valid, so its rank may be too good."""
        return self._run(steps, Run(), watch, text=text)

    def careful(self, steps: Steps) -> Trial:
        validity = Validity(self.catalog)
        trial = self._run(steps, run := Run(validity.check), watch=True)
        trial.validity = validity
        trial.operations = [self.operation(step, trial.classes) for step in trial.steps]
        trial.finishes = tuple(run.finishes.get(index, "") for index in range(len(trial.steps)))
        trial.stubs = tuple(self._contracts.stubbed) if self._contracts else ()
        if trial.stopped:
            return trial
        trial.goals = frozenset(self.probes.hits)
        if (
            not trial.raised
            and type(result := self.results[-1]) in (str, bytes)
            and 3 < len(result) < 100
        ):
            trial.text = result if isinstance(result, str) else result.decode("latin-1")
        trial.operands = self.probes.operands[1:]
        if validity.strict_fit is Fit.NO:
            is_handled = (
                trial.rank.is_sound or trial.rank is Rank.ILL_TYPED
            ) and not trial.suspicion
            is_checked = not self.probes.type_checks.isdisjoint(trial.goals)
            rank = Rank.UNLIKELY if validity.fit else Rank.ILL_TYPED if is_checked else Rank.UNFIT
            trial.rank, trial.suspicion = rank if is_handled else Rank.UNFIT, ""
        elif trial.suspicion.startswith("return"):
            # A decorator or an unannotated argument may be what changed the type.
            returns, run = Returns(self.catalog), Run()
            self._run(steps, run, watch=False, profile=returns.note)
            if not returns.breach(run.returned, validity.fit):
                trial.suspicion = ""
        if validity.likeness is Fit.NO:
            trial.rank = max(trial.rank, Rank.UNLIKELY)
        unit = self.catalog.units.get(trial.entry)
        if unit and steps[0].kind != "clock" and self._knowledge.clock_modules(unit):
            trial.rank = max(trial.rank, Rank.REFUSED)
        if trial.suspicion:
            trial.rank = Rank.UNFIT
        return trial

    def profiled(self, steps: Steps, note: Any) -> None:
        self._run(steps, Run(), watch=False, profile=note)

    def helper_calls(self, steps: Steps) -> list[Steps]:
        """The calls that a case makes to private functions with a return annotation, as cases."""
        calls: dict[str, Steps] = {}

        def note(frame: FrameType, event: str, _: Any) -> None:
            operation = self.catalog.helpers.get(frame.f_code) if event == "call" else None
            if operation and len(calls) < _MOST_HELPER_CALLS:
                parameters, given = operation.signature.parameters, frame.f_locals
                with contextlib.suppress(NotLiteral):
                    args = [literal(given[parameter.name]) for parameter in parameters]
                    step = operation.step(
                        None, args, [p.name for p in parameters if not p.by_position]
                    )
                    calls[encode(step)] = (step,)

        if self.catalog.helpers and not self._rivalry:
            self.profiled(steps, note)
        return list(calls.values())

    def operation(self, step: Node, classes: list[type]) -> Operation | None:
        operands = [
            classes[int(arg.name)] if isinstance(arg, Node) and arg.kind == "ref" else object
            for arg in step.args[:2]
        ]
        return self.catalog.operation(step, operands)

    def refresh(self) -> None:
        """Before each run, so that it does not depend on the last."""
        if self._contracts:
            self._contracts.reset()
        for forget in self._knowledge.cache_clearers:
            forget()
        if self._knowledge.drawing:
            random.seed(0)

    def _run(
        self, steps: Steps, run: Run, watch: bool, profile: Any = None, text: str = ""
    ) -> Trial:
        probes, rivalry = self.probes, self._rivalry
        if self.error is not None:
            # Breaks the cycle through the frames, which only the collector could free.
            self.error.__traceback__ = None
        self.posted = text or encode(steps)
        probes.hits.clear()
        probes.operands[:] = [(None, None)] if watch else ()
        self.refresh()
        if rivalry:
            rivalry.prepare(self)
            run = Recording(run)
        if profile:
            error = self.timed(lambda: _profiled(run, steps, profile), self.limit)
        else:
            error = self.timed(run.steps, self.limit, steps)
        self.error, self.results = error, run.results
        trial = Trial(steps[: len(run.results) + 1], classes=list(map(type, run.results)))
        trial.stopped = self.stop
        if isinstance(error, Broken) and not self.guard.attempts:
            trial.raised, trial.lead = True, (error.details["oracle"], error.details["cause"])
        elif not trial.stopped:
            self._rate(trial, run, error)
        if rivalry and isinstance(run, Recording):
            self.outcomes = rivalry.outcome(self, run, error), rivalry.on_other(self, trial.steps)
            trial.divergence = found = rivalry.divergence(self, *self.outcomes)
            trial.suspicion, trial.lead = "", None
            if found:
                step = trial.steps[min(found.step, len(trial.steps) - 1)]
                trial.rank, trial.lead = Rank.UNFIT, ("differential", f"{found.kind} {step.name}")
        return trial

    def _rate(self, trial: Trial, run: Run, error: BaseException | None) -> None:
        operation = self.operation(trial.steps[-1], trial.classes)
        if error is None:
            trial.rank, result = Rank.BLAND if _is_bland(trial.steps) else Rank.RICH, run.returned
            outcome = (
                _NONE if result is None else _VALUE if type(result) is not bool else _FALSE - result
            )
            if operation and operation.unit and _breaks_promise(operation, result):
                trial.suspicion = f"return {operation.unit.name}"
            if run.finishes and run.finishes.get(len(trial.steps) - 1) == "take":
                last = trial.steps[-1]
                trial.lead = "termination", f"{last.name} {last.keywords} {len(set(last.args))}"
        else:
            trial.raised, outcome = True, _RAISED
            self._rate_error(trial, error)
        if operation and operation.unit and trial.rank.is_sound:
            self.probes.hits.add(operation.unit.first_outcome + outcome)

    def _rate_error(self, trial: Trial, error: BaseException) -> None:
        if not isinstance(error, Exception | SystemExit):
            return
        if is_deliberate(error, self.packages):
            trial.rank = Rank.REFUSED
            if type(error) is not AssertionError:
                return
        elif isinstance(error, NameError):
            trace = origin(error)
            # It may be a matter of calling another function first, or of installing a library.
            if (
                is_within(trace.tb_frame, self.packages)
                and error.name not in self.catalog.set_later
                and not _FOR_PYTHON_2.fullmatch(trial.steps[-1].name)
                # A choice among kinds of object need not provide for others.
                and not (type(error) is UnboundLocalError and passes_objects(trial.steps))
            ):
                trial.suspicion = f"name {trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
            return
        elif is_violation(error):
            trial.lead = (
                "specification",
                f"{trial.steps[-1].name} {origin(error).tb_lineno} {type(error)}",
            )
            return
        elif not isinstance(error, _MISUSE):
            trial.rank = Rank.INCIDENTAL
        elif (
            trial.steps[-1].kind == "operator"
            and _DECLINED.search(str(error))
            and not own_frames(error, self.packages)
        ):
            trial.rank = Rank.ILL_TYPED
        if frames := own_frames(error, self.packages):
            frame, line = frames[0 if isinstance(error, RecursionError) else -1]
            trial.site = f"{type(error).__name__} {frame.f_code.co_filename}:{line}"
            trial.lead = "unintended_exception", trial.site


def _is_bland(steps: Steps) -> bool:
    for step in steps:
        for arg in step.args if step.kind not in COLLECTIONS else ():
            if (
                (arg.kind in COLLECTIONS and not arg.args)
                if type(arg) is Node
                else not (arg or arg is False)
            ):
                return True
    return False


def _profiled(run: Run, steps: Steps, profile: Any) -> None:
    sys.setprofile(profile)
    try:
        run.steps(steps)
    finally:
        sys.setprofile(None)


def _breaks_promise(operation: Operation, result: Any) -> bool:
    promised = operation.signature.returns
    # Syntax such as `a[k] = v`, `k in a` or `str(a)` does not hand back the method's own result.
    is_direct = operation.owner is None or operation.kind in ("method", "get", "invoke")
    is_direct = is_direct or (operation.kind == "operator" and operation.name in _TRANSPARENT)
    return promised is not ANY and is_direct and fit(result, promised) is Fit.NO
