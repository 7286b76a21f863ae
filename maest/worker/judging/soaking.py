"""Reliability: repeats a case, with new objects each time, and watches for drift and leaks."""

from __future__ import annotations

import gc
import itertools
import os
import random
import sys
import time
from collections import Counter, OrderedDict, defaultdict
from typing import TYPE_CHECKING, Any

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Steps, encode, ref
from ..program.loading import resolve
from ..program.proxies import plain
from ..program.shapes import Fit
from ..running import Run, is_deliberate, message_of
from . import inputs
from .comparing import Comparison, encoded, shown

if TYPE_CHECKING:
    from .lab import Lab

_MUTABLE = (list, dict, set, defaultdict, OrderedDict, Counter)
_REPEATS, _FEWEST, _SECONDS = 1200, 40, 0.002


def _in_use() -> tuple[int, int]:
    """Blocks of memory, and the lowest free file descriptor."""
    gc.collect()
    os.close(lowest := os.dup(0))
    return sys.getallocatedblocks(), lowest


def _has_mutable_default(steps: Steps) -> bool:
    called = [resolve(step.name) for step in steps if step.kind == "call"]
    functions = [
        f for one in called for f in (vars(one).values() if isinstance(one, type) else [one])
    ]
    return any(
        type(d) in _MUTABLE and d
        for f in functions
        for d in getattr(plain(f), "__defaults__", None) or ()
    )


def soak(lab: Lab, steps: Steps) -> Breach | None:
    if inputs.passes_code(steps):
        return None
    random.seed(0)
    trial = lab.trials.careful(steps)
    unit = trial.last_unit
    if trial.raised or not unit or not trial.validity or trial.validity.likeness is Fit.NO:
        return None
    last = ref(len(steps) - 1)
    first, text = encoded(lab.trials.results[-1]), shown(lab.trials.results[-1])
    results: list[Any] = []
    done = 0

    def repeat(count: int, seconds: float) -> None:
        nonlocal done
        deadline = time.process_time() + seconds
        for _ in range(count):
            (run := Run()).steps(steps)
            results[:], done = run.results[-1:], done + 1
            if time.process_time() > deadline:
                break

    def found(
        cause: str, headline: str, expected: str, actual: str, grade: int, **more: Any
    ) -> Breach:
        details = {"unit": unit.name, "grade": grade, "expected": expected, "actual": actual}
        return lab.breach(
            trial, "reliability", cause=f"{cause} {unit.name}", headline=headline, **details, **more
        )

    error = lab.trials.timed(lambda: repeat(1, 1), lab.patience)
    if not error and first and _has_mutable_default(steps) and encoded(results[0]) != first:
        headline = "remembers earlier calls in a default argument"
        return found(
            "drift",
            headline,
            f"{text} again",
            shown(results[0]),
            0,
            repeats=2,
            subject=encode(last),
            value=first,
        )

    marks = [(done, *_in_use())]
    seconds = lab.patience / 2 if lab.is_confirming else _SECONDS
    while not error and len(marks) < 3:
        error = lab.trials.timed(lambda: repeat(_REPEATS // 2, seconds), seconds + lab.patience)
        if not isinstance(error, OSError):
            marks.append((done, *_in_use()))
    if isinstance(error, Exception) and not lab.trials.stop:
        is_meant = (
            is_deliberate(error, lab.trials.packages)
            or isinstance(error, OSError)
            or _draws(lab, steps)
        )
        if is_meant or done < 2:
            return None
        return found(
            "wear",
            "fails once it has been called often",
            "the same outcome each time",
            message_of(error),
            1,
            repeats=_REPEATS,
        )
    if error or done < _FEWEST:
        return None
    growth = [
        [(b - a) / (after[0] - before[0]) for a, b in zip(before[1:], after[1:], strict=True)]
        for before, after in itertools.pairwise(marks)
    ]
    if all(descriptors >= 1 for _, descriptors in growth):
        return found(
            "descriptors",
            "leaves a file open on every call",
            "no more open files",
            "one more with each call",
            0,
        )
    if all(blocks >= 0.95 for blocks, _ in growth):
        return found(
            "leak",
            "keeps more memory after every call",
            "steady memory",
            "memory that grows with each call",
            DOUBTFUL,
        )
    if first and encoded(results[0]) != first and not _draws(lab, steps):
        run = Run()
        lab.trials.timed(lambda: run.steps(steps), lab.patience)
        # What differs every time is a counter or a clock.
        if run.results and not Comparison().difference(last, run.results[-1], results[0]):
            return found(
                "drift",
                "gives another result once it has been called often",
                text,
                shown(results[0]),
                DOUBTFUL,
                repeats=_REPEATS,
                subject=encode(last),
                value=first,
            )
    return None


def _draws(lab: Lab, steps: Steps) -> bool:
    state = random.getstate()
    lab.trials.quick(steps)
    return random.getstate() != state
