"""Small inputs terminate: no loop, pattern or generator goes on without end."""

from __future__ import annotations

import ast
import re
import time
from itertools import islice
from typing import TYPE_CHECKING

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import ITEMS_TAKEN, Node, Steps
from ..program.shapes import Fit
from ..running import Run, own_frames
from . import inputs

if TYPE_CHECKING:
    from ..search.trials import Trial
    from .lab import Lab

SMALL_NUMBER, SMALL_LENGTH = 16, 64
_ENDLESS = 100_000
_MATCHING = re.compile(r"\.(match|fullmatch|search|sub|subn|split|findall|finditer)\(")
_BOUNDED = re.compile(
    r"positive|non-?negative|non-?zero|non-?empty|must |greater than", re.IGNORECASE
)
_MEANT = re.compile(r"forever|serve|loop|run|wait|poll|listen|main|watch|spin|block", re.IGNORECASE)


def stuck(lab: Lab, steps: Steps) -> tuple[Trial, list[tuple[str, int]]] | None:
    """If the case computes for longer than the lab waits: its trial, and its stack, outside in."""
    start, computed = time.monotonic(), time.process_time()
    with lab.trials.allowing(lab.patience):
        trial = lab.trials.careful(steps)
    is_busy = time.process_time() - computed > (time.monotonic() - start) / 5
    error, validity = lab.trials.error, trial.validity
    if not (trial.stopped and error and validity and is_busy) or trial.stopped[0] == "blocked":
        return None
    stack = [(f.f_code.co_filename, line) for f, line in own_frames(error, lab.trials.packages)]
    is_fit = validity.likeness is not Fit.NO and validity.is_finite
    return (trial, stack) if stack and is_fit else None


def is_matching(lab: Lab, place: tuple[str, int]) -> bool:
    return any(
        isinstance(n, ast.Call) and _MATCHING.search(ast.unparse(n)) for n in lab.nodes_at(*place)
    )


def termination(lab: Lab, steps: Steps) -> Breach | None:
    if inputs.length(steps) > SMALL_LENGTH:
        return None
    is_plain = has_equal_arguments(steps[-1]) or inputs.magnitude(steps) <= SMALL_NUMBER
    if is_plain and (found := _endless_iterator(lab, steps)):
        return found
    if inputs.magnitude(steps) > SMALL_NUMBER or not (seen := stuck(lab, steps)):
        return None
    trial, stack = seen
    loops = [
        (f, n.lineno)
        for f, line in stack
        for n in lab.nodes_at(f, line)
        if isinstance(n, ast.While)
    ]
    in_pattern = (
        is_matching(lab, stack[-1])
        and not loops
        and trial.stopped
        and trial.stopped[0] == "timed_out"
    )
    if not (loops or in_pattern) or not (
        unit := lab.catalog.unit_at(*(place := [*loops, stack[-1]][0]))
    ):
        return None
    values = [value for _, value in inputs.leaves(trial.steps)]
    is_odd = any(inputs.oddity(value) in ("zero", "negative") for value in values)
    passes_code = inputs.passes_code(trial.steps)
    if (
        passes_code
        or _MEANT.search(unit.qualname.rpartition(".")[2])
        or (is_odd and _BOUNDED.search(lab.docs(unit)))
    ):
        return None
    assert trial.validity
    is_typed = trial.validity.fit is Fit.YES
    is_strained = any(map(_is_tiny, values)) or inputs.passes_objects(trial.steps)
    # An option such as an alphabet or a separator has rules that its type does not state.
    last = trial.steps[-1]
    is_strained |= any(isinstance(arg, str | Node) for arg in last.args[last.first_named :])
    is_sure = (
        not is_strained
        and (is_typed or not any(map(inputs.oddity, values)))
        and inputs.length(steps) <= (SMALL_LENGTH if in_pattern else 8)
    )
    return lab.breach(
        trial,
        "termination",
        cause=f"{place[0]}:{place[1]}",
        headline="does not finish on a small input",
        expected="a result or an exception",
        actual=f"still computing after {lab.patience:g} s"
        if trial.stopped and trial.stopped[0] == "timed_out"
        else "it used up its memory",
        grade=int(is_odd) if is_sure else DOUBTFUL,
        evidence="the arguments fit their annotations"
        if is_typed
        else "the arguments are of the types in use",
        stack=(place,),
        seconds=lab.patience,
    )


def _is_tiny(value: object) -> bool:
    """As a step, it makes any range long."""
    return type(value) is float and 0 < abs(value) < 0.01


def has_equal_arguments(step: Node) -> bool:
    args = [arg for arg in step.args if arg is not None and not isinstance(arg, bool)]
    return len(set(args)) < len(args)


def _count(lab: Lab, steps: Steps, most: int) -> int | None:
    """How many items the last step gives; None if it is no iterator, or fails."""
    counts = []

    def work() -> None:
        (run := Run()).steps(steps[:-1])
        if iter(items := run.evaluate(steps[-1])) is items:
            counts.append(sum(1 for _ in islice(items, most)))

    lab.trials.timed(work, 2 * lab.patience)
    return counts[0] if counts else None


def _endless_iterator(lab: Lab, steps: Steps) -> Breach | None:
    """Many iterators are meant to be endless, but not for one input among finite neighbours."""
    if (
        any(inputs.oddity(value) or _is_tiny(value) for _, value in inputs.leaves(steps))
        or _count(lab, steps, 500) != 500
    ):
        return None
    trial = lab.trials.careful(steps)
    unit = trial.last_unit
    if not unit or not trial.validity or trial.validity.likeness is Fit.NO:
        return None
    texts = [value for _, value in inputs.leaves(steps) if isinstance(value, str)]
    nearby = [
        s
        for group in inputs.neighbours(steps)
        for s in group[:2]
        if texts == [v for _, v in inputs.leaves(s) if isinstance(v, str)]
    ]
    if not any(0 < (_count(lab, other, ITEMS_TAKEN) or 0) < ITEMS_TAKEN for other in nearby):
        return None
    if lab.is_confirming and _count(lab, steps, _ENDLESS) != _ENDLESS:
        return None
    is_plain = all(not isinstance(arg, Node) or arg.kind == "ref" for arg in steps[-1].args)
    if not (is_plain or has_equal_arguments(steps[-1])):
        return None
    return lab.breach(
        trial,
        "termination",
        cause=f"items of {unit.name}",
        headline="gives items without end",
        expected="a few items",
        actual=f"over {_ENDLESS:,} items",
        grade=0 if has_equal_arguments(steps[-1]) else DOUBTFUL,
        evidence="with one number changed by 1, it ends after a few",
        unit=unit.name,
        repeats=_ENDLESS,
    )
