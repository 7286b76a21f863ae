"""Functions whose names say that one undoes the other."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Node, Steps, Value, encode, ref
from ..program.catalog import Catalog
from ..program.operations import Operation
from ..program.shapes import Fit
from ..program.units import Unit
from ..running import Run, message_of
from . import inputs
from .comparing import Comparison, encoded, shown

if TYPE_CHECKING:
    from .lab import Lab

_LOSSLESS = [
    *(("encode", "decode"), ("dumps", "loads"), ("serialize", "deserialize"), ("pack", "unpack")),
    *(("compress", "decompress"), ("escape", "unescape"), ("quote", "unquote"), ("b2a", "a2b")),
    *(("encrypt", "decrypt"), ("marshal", "unmarshal"), ("serialise", "deserialise")),
]
# These often lose something by design.
_LOSSY = [(r"^(\w+)_to_(\w+)$", r"\2_to_\1"), (r"(^|_)to_", r"\1from_"), ("^format", "parse")]


def inverse_of(unit: Unit, catalog: Catalog) -> tuple[Operation, bool] | None:
    """And whether the names promise that nothing is lost."""
    owner, dot, name = unit.qualname.rpartition(".")
    for position, (pattern, other) in enumerate([*_LOSSLESS, *_LOSSY]):
        found = catalog.units.get(f"{unit.module}.{owner}{dot}{re.sub(pattern, other, name)}")
        if found and found is not unit and (operations := catalog.entries.get(found)):
            return operations[0], position < len(_LOSSLESS)
    return None


def round_trip(lab: Lab, steps: Steps) -> Breach | None:
    trial = lab.trials.careful(steps)
    operation = trial.operations[-1] if trial.operations else None
    validity = trial.validity
    if (
        trial.raised
        or not (operation and operation.unit and validity)
        or validity.likeness is Fit.NO
        or not validity.is_finite
    ):
        return None
    pair, args = inverse_of(operation.unit, lab.catalog), steps[-1].args
    if not pair or len(args) != 1 + bool(operation.owner and pair[0].owner) or steps[-1].keywords:
        return None
    inverse, is_lossless = pair

    def there_and_back(case: Steps) -> Steps:
        return (*case, inverse.step(case[-1].args[0], [ref(len(case) - 1)], []))

    def outcome(case: Steps) -> tuple[str, str] | None:
        """What went in and what came back, both empty if alike; None if that says nothing."""
        run, found = Run(), []

        def work() -> None:
            run.steps(case)
            given = (
                run.evaluate(case[-1].args[-1])
                if isinstance(case[-1].args[-1], Node)
                else case[-1].args[-1]
            )
            found.append((shown(given), ""))
            run.step(there_and_back(case)[-1])
            back = run.results[-1]
            if (
                type(back) is not type(given)
                or not encoded(given)
                or (given and not run.results[-2])
            ):
                found.clear()
            elif Comparison(by_type=False).difference(ref(0), back, given):
                found[0] = shown(given), shown(back)
            else:
                found[0] = "", ""

        error = lab.trials.timed(work, lab.trials.limit)
        if lab.trials.stop or not found or isinstance(error, TypeError | AttributeError):
            return None
        return (found[0][0], message_of(error)) if error else found[0]

    if not (seen := outcome(steps)) or not seen[0] or not _is_plain(args[-1]):
        return None
    others = [
        result for group in inputs.neighbours(steps) for case in group if (result := outcome(case))
    ]
    if not (held := sum(not result[0] for result in others)):
        return None
    is_odd = any(inputs.oddity(v) or type(v) is bool for _, v in inputs.leaves(steps))
    # A pair of methods holds only for an object that is set up well, or within one class.
    is_odd = is_odd or "." in operation.unit.qualname
    # Many an encoding is meant to give text back in a normal form.
    is_odd = (
        is_odd
        or not "".join(seen).isascii()
        or "".join(seen[0].lower().split()) == "".join(seen[1].lower().split())
    )
    assert inverse.unit
    return lab.breach(
        trial,
        "law",
        cause=f"inverse {operation.unit.name}",
        headline=f"is not undone by {inverse.unit.qualname}",
        expected=seen[0],
        actual=seen[1],
        grade=0 if is_lossless and not is_odd else DOUBTFUL + (held < len(others) / 2),
        evidence="the round trip holds for close neighbours",
        unit=operation.unit.name,
        subject=encode(there_and_back(steps)[-1]),
        value=encode(args[-1]),
    )


def _is_plain(value: Value) -> bool:
    """Formats such as JSON are known to have no tuples, and only text for keys."""
    if not isinstance(value, Node):
        return True
    keys = value.args[::2] if value.kind == "dict" else ()
    return (
        value.kind in ("list", "dict", "bytes")
        and all(isinstance(k, str) for k in keys)
        and all(map(_is_plain, value.args))
    )
