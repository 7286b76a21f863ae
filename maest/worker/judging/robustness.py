"""On request: malformed input is to be refused on purpose, not by an accident deep in the code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...core.breaches import Breach
from ...core.cases import Node, Steps, Value, put, with_args
from ..replay.checks import exception_name
from ..running import message_of, own_frames
from . import inputs

if TYPE_CHECKING:
    from .lab import Lab

_TEXTS = ("", " ", "\x00", "\ud800", "\u202e\U0001f600", "%s{0}", "-", "9" * 30)


def malformed(steps: Steps) -> Iterator[Steps]:
    for path, value in inputs.leaves(steps):
        others: list[Value] = [None]
        if isinstance(value, str):
            cuts = range(1, min(len(value), 12))
            others += [
                *_TEXTS,
                *(value[:cut] for cut in cuts),
                *(value[cut:] for cut in cuts),
                value * 2,
                0,
            ]
        elif isinstance(value, int | float):
            others += [0, -1, 2**63, float("nan"), float("inf"), "1"]
        elif isinstance(value, Node):
            width = 1 + (value.kind == "dict")
            others += (
                [Node(value.kind), with_args(value, value.args[width:]), 0]
                if value.kind != "call"
                else []
            )
        yield from (put(steps, path, other) for other in others if len(path) > 1)


def fragility(lab: Lab, steps: Steps) -> Breach | None:
    trial = lab.trials.careful(steps)
    error = lab.trials.error
    # These two are Python's own words for a wrong argument.
    if not (error and trial.site) or isinstance(error, TypeError | ValueError | OSError):
        return None
    frame, line = own_frames(error, lab.trials.packages)[-1]
    unit = lab.catalog.unit_at(frame.f_code.co_filename, line)
    if unit and (type(error).__name__ in lab.docs(unit) or unit.qualname.endswith("item__")):
        return None
    return lab.breach(
        trial,
        "robustness",
        cause=trial.site,
        headline="does not check for a malformed input",
        expected="a result, a TypeError or ValueError, or an exception raised on purpose",
        actual=message_of(error),
        stack=((frame.f_code.co_filename, line),),
        avoids=exception_name(error),
    )
