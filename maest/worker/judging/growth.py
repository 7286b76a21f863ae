"""Performance: cost that explodes with the size of an input that is still small."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Node, Steps, Value, put, with_args
from . import hangs, inputs

if TYPE_CHECKING:
    from .lab import Lab

SIZE = 40
_FILLERS = ("a", "1", " ", "A", "-", ".", "a ", "a.", "a,", "/", "\\", "\n")
_MOST_CUTS = 12


def grown(steps: Steps, size: int = SIZE) -> Iterator[Steps]:
    """With one value drawn out. A pattern is slowest on a repeat that then fails to match."""
    for path, value in inputs.leaves(steps):
        others: list[Value] = []
        if isinstance(value, str):
            cuts = range(min(len(value), _MOST_CUTS))
            starts = [("", filler) for filler in _FILLERS]
            starts += [(value[:cut], value[cut : cut + width]) for cut in cuts for width in (1, 2)]
            others += [
                (head + piece * size)[: size + len(head) + 10 * len(piece[1:])] + "!"
                for head, piece in starts
            ]
        elif isinstance(value, Node) and value.kind == "list" and value.args:
            others.append(with_args(value, (value.args * size)[:size]))
            others += [with_args(value, tuple(range(1, size + 1)))] * (type(value.args[0]) is int)
        elif type(value) is int and len(path) == 2:
            others.append(size)
        yield from (put(steps, path, other) for other in dict.fromkeys(others))


def _cut_down(steps: Steps) -> Steps:
    """At a quarter of the size."""
    for path, value in reversed(list(inputs.leaves(steps))):
        if isinstance(value, str) and len(value) >= SIZE:
            steps = put(steps, path, value[: len(value) - SIZE * 3 // 4] + value[-1])
        elif isinstance(value, Node) and len(value.args) >= SIZE:
            steps = put(steps, path, with_args(value, value.args[: SIZE // 4]))
        elif value == SIZE:
            steps = put(steps, path, SIZE // 4)
    return steps


def explosion(lab: Lab, steps: Steps) -> Breach | None:
    if inputs.magnitude(steps) > 100 or inputs.length(steps) > hangs.SMALL_LENGTH:
        return None
    with lab.trials.allowing(0.01):
        small = lab.trials.careful(smaller := _cut_down(steps))
    result = lab.trials.results[-1:]
    if smaller == steps or small.stopped or not (seen := hangs.stuck(lab, steps)):
        return None
    trial, stack = seen
    in_pattern = hangs.is_matching(lab, stack[-1])
    unit = lab.catalog.unit_at(*stack[-1]) if in_pattern else small.last_unit
    # All the subsets of a list take as long as they must.
    is_large = trial.stopped and trial.stopped[0] != "timed_out"
    if not unit or (
        not in_pattern
        and (is_large or any(isinstance(r, list | set | dict) and len(r) > SIZE for r in result))
    ):
        return None
    return lab.breach(
        trial,
        "performance",
        cause=unit.name,
        headline="backtracks without end in a pattern"
        if in_pattern
        else "takes time that explodes with the size of its input",
        expected=f"a result within {lab.patience:g} s",
        actual=f"still computing after {lab.patience:g} s",
        grade=0 if in_pattern else 1 if inputs.length(steps) >= SIZE else DOUBTFUL,
        evidence="at a quarter of the size it takes under 0.01 s",
        unit=unit.name,
        stack=(stack[-1],) if in_pattern else (),
        seconds=lab.patience,
    )
