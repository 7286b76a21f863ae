"""An exception that the code did not raise itself is a fault only if the input is legitimate.

Most are Python refusing a wrong argument on the code's behalf. So each kind of exception is asked
for its own evidence: which values bring it on, and whether cases next to this one succeed.
"""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from ...core.breaches import Breach
from ...core.cases import Node, Steps, call, places, put
from ..program.loading import resolve
from ..program.naming import name_of
from ..program.shapes import Fit
from ..replay.checks import exception_name
from . import hangs, inheritance, inputs
from .divisions import on_division
from .failures import Failure, Verdict
from .lookups import on_index, on_key
from .wrong_types import on_type

if TYPE_CHECKING:
    from .lab import Lab

_LARGEST, _LONGEST, _MOST_HEIRS_TRIED = 100_000, 100, 4
_HANDLES_INFINITY = re.compile(r"isinf|isfinite|OverflowError|\binf\b")
# A case makes its plain calls outside any event loop, and awaits each other one in a new loop.
_NEEDS_LOOP = re.compile(r"no (running|current) event loop|loop is closed|different (event )?loop")
_NARROWING = re.compile(r"assert [\w.]+( is not None)?")
_PROTOCOLS = {
    LookupError: re.compile(
        r"__(get|set|del)item__|__missing__|(pop|peek|remove|index|get|move).*"
    ),
    ZeroDivisionError: re.compile(r"__r?i?(\w*div\w*|mod|pow)__"),
}


def unintended(lab: Lab, steps: Steps) -> Breach | None:
    trial = lab.trials.careful(steps)
    error = lab.trials.error
    if not (error and trial.site and trial.validity) or trial.validity.likeness is Fit.NO:
        return None
    if inputs.magnitude(trial.steps) > _LARGEST or inputs.length(trial.steps) > _LONGEST:
        return None
    failure = Failure(lab, trial, error)
    if not (verdict := _verdict(failure)):
        return None
    return lab.breach(
        trial,
        "unintended_exception",
        cause=trial.site,
        headline=f"raises {type(error).__name__}, and not on purpose",
        expected="a result, or an exception raised on purpose",
        actual=failure.message,
        grade=verdict[0],
        evidence=verdict[1],
        stack=(failure.place,),
        avoids=exception_name(error),
    )


def _verdict(failure: Failure) -> Verdict:
    error = failure.error
    if (
        failure.entry is None
        or _is_documented(failure)
        or isinstance(error, OSError | ImportError | NameError)
    ):
        return None
    if failure.is_specified and failure.validity.is_finite:
        return 0, "the input meets the specified preconditions"
    if not failure.validity.is_finite and "infinite" in failure.culprits:
        return _on_infinity(failure)
    if not failure.is_own or "infinite" in failure.culprits:
        return None
    for kinds, judge in (
        (TypeError | AttributeError, on_type),
        (ZeroDivisionError, on_division),
        (IndexError, on_index),
        (KeyError, on_key),
        (RuntimeError | AssertionError, _on_inner_error),
        (ValueError, _on_value),
    ):
        if isinstance(error, kinds):
            verdict = judge(failure)
            is_excused = verdict and (_is_as_its_base_does(failure) or _needs_a_subclass(failure))
            return None if is_excused else verdict
    return None


def _is_as_its_base_does(failure: Failure) -> bool:
    trials = failure.lab.trials
    return any(
        inheritance.is_alike(failure.error, trials.timed(call_, trials.limit), trials.packages)
        for call_ in failure.base_calls
    )


def _needs_a_subclass(failure: Failure) -> bool:
    """A base class or a mixin that fails as it stands, whatever it is given, is incomplete."""
    classes = failure.lab.catalog.classes
    for path, node in places(failure.steps):
        if isinstance(node, Node) and node.kind == "call":
            made = resolve(node.name)
            if isinstance(made, type) and made in classes and _holds(failure, made):
                return not failure.success and (
                    inheritance.is_named_as_a_base(made)
                    or any(
                        not failure.fails_alike(put(failure.steps, path, node._replace(name=heir)))
                        for heir in _some_heirs(failure, made)
                    )
                )
    return False


def _some_heirs(failure: Failure, base: type) -> list[str]:
    heirs = (cls for cls in inheritance.heirs_of(base) if cls in failure.lab.catalog.classes)
    return list(filter(None, map(name_of, heirs)))[:_MOST_HEIRS_TRIED]


def _holds(failure: Failure, cls: type) -> bool:
    """Whether it failed in a method that the class has."""
    owner = failure.holder.qualname.rpartition(".")[0] if failure.holder else ""
    return any(base.__qualname__ == owner for base in cls.__mro__)


def _is_documented(failure: Failure) -> bool:
    assert failure.entry
    name = failure.entry.qualname.rpartition(".")[2]
    is_protocol = any(
        isinstance(failure.error, kind) and names.fullmatch(name)
        for kind, names in _PROTOCOLS.items()
    )
    is_mute = name.startswith("__get") or name == "__next__"
    return type(failure.error).__name__ in failure.docs() or (
        (is_protocol or is_mute) and "." in failure.entry.qualname
    )


def _on_infinity(failure: Failure) -> Verdict:
    """Legitimate only where a public unit that this one calls provides for it."""
    assert failure.entry
    endless = [v for v in failure.steps[-1].args[:1] if inputs.oddity(v) == "infinite" and v == v]
    for callee in failure.lab.knowledge.graph[failure.entry] if endless else ():
        operation = next(iter(failure.lab.catalog.entries.get(callee, ())), None)
        is_ready = any(_HANDLES_INFINITY.search(ast.unparse(d)) for d in callee.definitions)
        if (
            operation
            and operation.owner is None
            and is_ready
            and failure.succeeds((call(operation.name, *endless),))
        ):
            return 1, f"{callee.name}, which it calls, provides for this value"
    return None


def _on_inner_error(failure: Failure) -> Verdict:
    if isinstance(failure.error, NotImplementedError) or _NEEDS_LOOP.search(failure.message):
        return None
    if "changed size" in failure.message or "mutated during" in failure.message:
        # An object may well be upset by being passed to its own method.
        return None if hangs.has_equal_arguments(failure.steps[-1]) else failure.grounds(0)
    if isinstance(failure.error, AssertionError) and not _is_inner_check(failure):
        return None
    if failure.culprits or inputs.magnitude(failure.steps) > 20:
        return failure.on_oddity() if failure.culprits else None
    return (
        failure.grounds(0.7, 0.25 * bool(failure.given))
        if failure.is_typed
        else failure.doubt("nothing says which inputs it is for")
    )


def _is_inner_check(failure: Failure) -> bool:
    """An `assert` on a result is a claim about the code; one on an argument is a refusal."""
    checks = [n for n in failure.lab.nodes_at(*failure.place) if isinstance(n, ast.Assert)]
    names = {n.id for check in checks for n in ast.walk(check.test) if isinstance(n, ast.Name)}
    # With no input that could be wrong, its message tells the caller what to set up.
    is_advice = not failure.given and any(check.msg for check in checks)
    # One that only tells a type checker that there is a value claims nothing of wrong input.
    is_advice |= any(_NARROWING.fullmatch(ast.unparse(check)) for check in checks)
    return bool(checks) and not is_advice and names.isdisjoint({*failure.parameters, "isinstance"})


def _on_value(failure: Failure) -> Verdict:
    is_day = re.match(r"ValueError: day (is out of|\d+ must be in) range", failure.message)
    if (
        is_day
        and failure.is_typed
        and any(getattr(v, "name", "") in inputs.DATES for v in failure.given)
    ):
        is_numbered = any(type(value) is int and value > 12 for value in failure.given)
        return None if is_numbered else failure.grounds(0.5)
    is_known = failure.is_typed or "unpack" not in failure.message
    if not (is_known and re.search("empty (seq|iter)|is empty|unpack|domain", failure.message)):
        return None
    return (
        failure.on_oddity()
        if failure.culprits
        else failure.doubt("it may be a way of refusing the input")
    )
