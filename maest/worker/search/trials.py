"""Runs a case under the probes and a timer, and says what it is worth."""

from __future__ import annotations

import contextlib
import math
import signal
import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from ...core.cases import Node, Steps, encode
from ...core.goals import Rank
from ...core.operators import OPERATORS
from ..confinement.guard import Guard, is_importing
from ..forks import Channel
from ..program.catalog import Catalog
from ..program.literals import NotLiteral, literal
from ..program.operations import Operation
from ..program.probes import OUTCOMES, Probes
from ..program.returns import Returns
from ..program.shapes import ANY, Fit, fit
from ..program.validity import Validity
from ..running import Run, is_deliberate, is_within, origin

_TICK_SECONDS = 0.01
_IMPORT_TICKS = 500
_MOST_HELPER_CALLS = 6
# Signs of a wrong argument or of the worker's own limits, never behaviour to hold the code to.
_MISUSE = (TypeError, AttributeError, RecursionError, ImportError, SystemError, NameError)
_TRANSPARENT = {
    name for name, op in OPERATORS.items() if not op.is_statement and name != "__contains__"
}
_VALUE, _TRUE, _FALSE, _NONE, _RAISED = range(len(OUTCOMES))


class _Expired(BaseException):
    pass


@dataclass(slots=True)
class Trial:
    """`steps` ends at the one that raised, if any did. `stopped` is why the run does not count."""

    steps: Steps
    rank: Rank = Rank.UNFIT
    stopped: tuple[str, str] | None = None
    raised: bool = False
    suspicion: str = ""
    classes: list[type] = field(default_factory=list)
    # Only a careful trial has these; otherwise its goals are in `Probes.hits`.
    goals: frozenset[int] = frozenset()
    operations: list[Operation | None] = field(default_factory=list)
    operands: list[tuple[Any, Any]] = field(default_factory=list)


class Trials:
    def __init__(self, catalog: Catalog, probes: Probes, guard: Guard, channel: Channel) -> None:
        self.catalog = catalog
        self.probes = probes
        self.limit = 0.05
        self._guard = guard
        self._channel = channel
        self._packages = frozenset(name.partition(".")[0] for name in catalog.sources)
        self._ticks_left = math.inf
        self._expired = False
        self._posted, self._modules = "", 0
        # One steady timer costs less than setting one for each case.
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)

    def _tick(self, *_: object) -> None:
        self._ticks_left -= 1
        if self._ticks_left < 0 and self._ticks_left > -_IMPORT_TICKS and is_importing():
            # An import inside a function is slow only once, and must not be left half done.
            self._channel.post(self._posted, self.limit)
        elif self._ticks_left < 0 and self._modules != len(sys.modules):
            self._modules, self._ticks_left = len(sys.modules), self.limit / _TICK_SECONDS
        elif self._ticks_left < 0:
            self._expired = True
            raise _Expired

    def quick(self, steps: Steps, watch: bool = False) -> Trial:
        """Takes the arguments to be valid, so its rank may be too good."""
        return self._run(steps, Run(), watch)

    def careful(self, steps: Steps) -> Trial:
        validity = Validity(self.catalog)
        trial = self._run(steps, Run(validity.check), watch=True)
        if trial.stopped:
            return trial
        trial.goals = frozenset(self.probes.hits)
        trial.operands = self.probes.operands[1:]
        trial.operations = [self.operation(step, trial.classes) for step in trial.steps]
        if validity.fit is Fit.NO:
            is_handled = trial.rank is Rank.CLEAN and not trial.suspicion
            trial.rank, trial.suspicion = Rank.ILL_TYPED if is_handled else Rank.UNFIT, ""
        elif trial.suspicion.startswith("return"):
            # A decorator or an unannotated argument may be what changed the type.
            returns, run = Returns(self.catalog), Run()
            self._run(steps, run, watch=False, profile=returns.note)
            if not returns.breach(run.returned, validity.fit):
                trial.suspicion = ""
        if trial.suspicion:
            trial.rank = Rank.UNFIT
        return trial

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

        if self.catalog.helpers:
            self._run(steps, Run(), watch=False, profile=note)
        return list(calls.values())

    def operation(self, step: Node, classes: list[type]) -> Operation | None:
        operands = [
            classes[int(arg.name)] if isinstance(arg, Node) and arg.kind == "ref" else object
            for arg in step.args[:2]
        ]
        return self.catalog.operation(step, operands)

    def _run(self, steps: Steps, run: Run, watch: bool, profile: Any = None) -> Trial:
        guard, probes = self._guard, self.probes
        self._posted, self._modules = encode(steps), len(sys.modules)
        self._channel.post(self._posted, self.limit)
        probes.hits.clear()
        probes.operands[:] = [(None, None)] if watch else ()
        guard.output.size = 0
        guard.watching = True
        error: BaseException | None = None
        try:
            try:
                self._ticks_left = self.limit / _TICK_SECONDS
                if profile:
                    sys.setprofile(profile)
                run.steps(steps)
            finally:
                if profile:
                    sys.setprofile(None)
                self._ticks_left = math.inf
        except BaseException as caught:
            self._ticks_left = math.inf
            error = caught
        if guard.wrote:
            guard.watching = False
            guard.enter_empty_folder()

        trial = Trial(steps[: len(run.results) + 1], classes=list(map(type, run.results)))
        if guard.attempts:
            trial.stopped = "blocked", guard.attempts[0]
        elif self._expired:
            trial.stopped = "timed_out", f"run for over {self.limit:g} s"
        elif isinstance(error, MemoryError):
            trial.stopped = "out_of_memory", "use more memory than a case may"
        else:
            self._rate(trial, run, error)
        guard.attempts.clear()
        self._expired = False
        if error is not None:
            # Breaks the cycle through this frame, which only the collector could free.
            error.__traceback__ = None
        return trial

    def _rate(self, trial: Trial, run: Run, error: BaseException | None) -> None:
        operation = self.operation(trial.steps[-1], trial.classes)
        if error is None:
            trial.rank, result = Rank.CLEAN, run.returned
            outcome = (
                _NONE if result is None else _VALUE if type(result) is not bool else _FALSE - result
            )
            if operation and operation.unit and _breaks_promise(operation, result):
                trial.suspicion = f"return {operation.unit.name}"
        else:
            trial.raised, outcome = True, _RAISED
            if isinstance(error, Exception | SystemExit) and is_deliberate(error, self._packages):
                trial.rank = Rank.CLEAN
            elif isinstance(error, NameError):
                trace = origin(error)
                # A global that another function sets is a matter of calling that one first.
                is_unset = error.name in self.catalog.set_later
                if is_within(trace.tb_frame, self._packages) and not is_unset:
                    trial.suspicion = f"name {trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
            elif isinstance(error, Exception | SystemExit) and not isinstance(error, _MISUSE):
                trial.rank = Rank.INCIDENTAL
        if operation and operation.unit and trial.rank is Rank.CLEAN:
            self.probes.hits.add(operation.unit.first_outcome + outcome)


def _breaks_promise(operation: Operation, result: Any) -> bool:
    promised = operation.signature.returns
    # Syntax such as `a[k] = v`, `k in a` or `str(a)` does not hand back the method's own result.
    is_direct = operation.owner is None or operation.kind in ("method", "get", "invoke")
    is_direct = is_direct or (operation.kind == "operator" and operation.name in _TRANSPARENT)
    return promised is not ANY and is_direct and fit(result, promised) is Fit.NO
