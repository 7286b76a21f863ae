"""Puts a wrong result of a C call into words, and into a test."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ...core.breaches import Breach
from ...core.kinds import Function, Kind
from ...core.text import printable
from .contracts import Verdict
from .layout import NUMBERS
from .lowering import Outcome
from .running import Run
from .writing import Writer, number, string


def breach_of(
    functions: Mapping[str, Function],
    oracle: str,
    run: Run,
    at: int,
    verdict: Verdict,
    actual: str,
    wanted: Outcome | None = None,
) -> Breach:
    """Its test asserts what is `wanted` of that step; or else that its result is another."""
    steps, function = run.steps[: at + 1], functions[run.steps[at].name]
    call = source = Writer(functions, steps).write(())
    if wanted:
        with contextlib.suppress(TypeError, ValueError):
            source = Writer(functions, steps).write([*[Outcome(None, {})] * at, wanted], at)
    elif oracle == "specification":
        lines = Writer(functions, steps).write([*[Outcome(None, {})] * at, run.outcomes[at]], at)
        checks = " && ".join(line[6:-2] for line in lines if line.startswith("CHECK("))
        source = [
            *(line for line in lines if not line.startswith("CHECK(")),
            f"CHECK(!({checks or 1}));",
        ]
    unit = function.unit
    return Breach(
        oracle,
        unit,
        verdict.headline,
        verdict.expected,
        actual,
        unit=unit,
        call=tuple(call),
        source=tuple(source),
    )


def as_c(value: Any, kind: Kind) -> Any:
    if kind.form == "struct" and isinstance(value, tuple):
        return {member.name: part for member, part in zip(kind.members, value, strict=False)}
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return int(value) if isinstance(value, bool) else getattr(value, "__dict__", value)


def outcome_text(function: Function, outcome: Outcome) -> str:
    def shown(kind: Kind, value: Any) -> str:
        if isinstance(value, str):
            return string(value[:70])
        return (
            number(kind, value)
            if kind.form in NUMBERS
            else "NULL"
            if value in (None, False)
            else repr(value)
        )

    kinds = function.parameters
    parts = [shown(function.result, outcome.result)] * bool(function.result.size)
    parts += (f"{kinds[at].name} = {shown(kinds[at], left)}" for at, left in outcome.left.items())
    return printable(", ".join(parts))
