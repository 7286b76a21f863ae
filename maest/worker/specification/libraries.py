"""Contracts written with icontract or deal, which check them themselves."""

from __future__ import annotations

import traceback
from types import FrameType
from typing import Any

from ..running import is_within, origin

_LIBRARIES = ("icontract", "deal")


def _is_theirs(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


def is_violation(error: BaseException) -> bool:
    frame = origin(error).tb_frame
    is_named = any(
        cls.__name__ in ("ViolationError", "ContractError") for cls in type(error).__mro__
    )
    return _is_theirs(frame) and (
        is_named or frame.f_code.co_name in ("wrapper", "_assert_invariant")
    )


def violation(error: BaseException, packages: frozenset[str]) -> tuple[str, Any] | None:
    """The kind of condition, and the function at fault; None where the case itself is."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    functions = [
        function
        for frame in filter(_is_theirs, frames)
        if (
            function := frame.f_locals.get("func")
            or frame.f_locals.get("method")
            or getattr(frame.f_locals.get("self"), "func", None)
        )
    ]
    name, last = type(error).__name__, frames[-1]
    if name == "InvContractError" or last.f_code.co_name == "_assert_invariant":
        own = [frame for frame in frames if is_within(frame, packages)]
        culprit = own[0].f_code if own else functions[0] if functions else None
        is_making = getattr(culprit, "co_name", getattr(culprit, "__name__", "")) == "__init__"
        return None if is_making or culprit is None else ("its class's invariant", culprit)
    if name == "PreContractError" or (
        last.f_code.co_name == "wrapper" and "result" not in last.f_locals
    ):
        callers = [f for f in functions if f is not functions[-1]]
        return ("the precondition of a function that it calls", callers[-1]) if callers else None
    return ("a postcondition", functions[-1]) if functions else None
