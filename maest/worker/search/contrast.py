"""Runs a case with and without a mutant, and says whether its test would tell them apart."""

from __future__ import annotations

import contextlib
import gc
import inspect
import warnings
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

from ...core.cases import Node, Steps, call, encode, is_name, ref
from ..judging.comparing import Comparison, fingerprint
from ..mutants.variants import Variant
from ..replay.checks import Checks, observe
from ..running import Run, is_deliberate
from .mutation import MOST_STEPS
from .trials import Trials

_MOST_READINGS = 40


class _Seen(NamedTuple):
    results: list[Any]
    error: BaseException | None
    asides: list[tuple[str, str]]


class Contrast:
    def __init__(self, trials: Trials, is_checked_later: bool) -> None:
        """What is printed or warned of may be other under pytest, so it counts only if checked."""
        self._trials, self._checks = trials, Checks([])
        self._usual: tuple[Steps, tuple[set[Any], set[tuple[str, str]]], bool] = (
            (),
            (set(), set()),
            True,
        )
        self._kinds = ("message", "warning", "output") if is_checked_later else ("message",)

    def _run(self, work: Callable[[Run], object], variant: Variant | None) -> _Seen:
        run, trials, output = Run(), self._trials, self._trials.guard.output
        trials.refresh()
        with (
            variant.active(run, trials) if variant else contextlib.nullcontext(),
            warnings.catch_warnings(record=True) as warned,
        ):
            warnings.simplefilter("always")
            output.captured = []
            error = trials.timed(work, trials.limit, run)
        printed, output.captured, asides = "".join(output.captured), None, []
        with contextlib.suppress(Exception):
            meant = error if error and (variant or is_deliberate(error, trials.packages)) else None
            asides = [a for a in self._checks.asides(meant, warned, printed) if a[0] in self._kinds]
        return _Seen(run.results, error, asides)

    def state(self, steps: Steps, variant: Variant | None) -> list[Any]:
        """All that the case leaves, whether or not a test could see it."""
        seen = self._run(lambda run: run.steps(steps), variant)
        return [type(seen.error).__name__, *seen.asides, *map(_state, seen.results)]

    def _facts(
        self, steps: Steps, variant: Variant | None
    ) -> tuple[set[Any], set[tuple[str, str]]]:
        """Without a mutant, what a test asserts; with one, all that would hold. Then the asides."""
        found: list[Any] = []
        seen = self._run(lambda run: observe(run, steps, self._checks, found), variant)
        if seen.error:
            classes = type(seen.error).__mro__[: None if variant else 1]
            return {(len(seen.results), cls.__name__) for cls in classes}, set(seen.asides)
        sharp = (encode(c) for c in found if c[1].relation in ("equals", "nan"))
        return {"returned", *sharp}, set(seen.asides)

    def kills(self, steps: Steps, variant: Variant) -> tuple[str, ...] | None:
        """The kinds of aside that its test would have to assert as well; None if none would do."""
        if self._usual[0] is not steps:
            self._usual = steps, self._facts(steps, None), bool(self._trials.stop)
        _, usual, is_stopped = self._usual
        if is_stopped:
            return None
        mutated = self._facts(steps, variant)
        # A test matches the start of a message.
        asides = [
            kind
            for kind, text in sorted(usual[1])
            if not dict(mutated[1]).get(kind, "").startswith(text)
        ]
        is_blocked = self._trials.stop and self._trials.stop[0] == "blocked"
        if (
            is_blocked
            or (usual[0] <= mutated[0] and not asides)
            or usual != self._facts(steps, None)
        ):
            return None
        return tuple(asides[:1]) if usual[0] <= mutated[0] else ()

    def readings(self, steps: Steps, variant: Variant) -> Iterator[Steps]:
        """The case with each further step that might show what the mutant has changed."""
        usual, mutated = (self._run(lambda r: r.steps(steps), v).results for v in (None, variant))
        found: list[Node] = []

        def list_views(_: Run) -> None:
            for at, one, _other in differing:
                found.extend(call(f"builtins:{view}", ref(at)) for view in ("repr", "list"))
                is_own = type(one).__module__ != "builtins" or inspect.isfunction(one)
                names = (name for name in dir(one) if is_own and name[0] != "_" and is_name(name))
                found.extend(Node("method", n, (ref(at),)) for n in names if _takes_nothing(one, n))

        def compare(_: Run) -> None:
            differences = (Comparison().difference(ref(at), *pair) for at, *pair in differing)
            found[:0] = [seen.subject for seen in differences if seen]

        pairs = zip(range(len(steps)), usual, mutated, strict=False)
        differing = [(at, one, other) for at, one, other in pairs if _state(one) != _state(other)][
            ::-1
        ]
        for look in (list_views, compare) if len(usual) == len(steps) < MOST_STEPS else ():
            self._run(look, None)
        yield from ((*steps, step) for step in found[:_MOST_READINGS] if step.kind != "ref")


def _state(value: Any) -> Any:
    """Of one run's value, to compare with another's. A wrapper keeps its own in its closure."""
    cells = (value.__closure__ or ()) if type(value) is FunctionType else ()
    held = [value, *(part for cell in cells for part in gc.get_referents(cell))]
    return [fingerprint(part, identify=type) for part in held]


def _takes_nothing(owner: Any, name: str) -> bool:
    try:
        return inspect.signature(getattr(owner, name)).bind() is not None
    except Exception:
        return False
