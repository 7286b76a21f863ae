"""Whether a division by zero is the code's own doing."""

from __future__ import annotations

import ast
import re

from ...core.cases import ref
from ..program.shapes import ANY
from . import inputs
from .failures import Failure, Verdict

_LIMITED = re.compile(
    r"non-?empty|not be empty|at least one|must not|must be|non-?zero|undefined", re.IGNORECASE
)


def on_division(failure: Failure) -> Verdict:
    if any(
        isinstance(n, ast.BinOp) and isinstance(n.right, ast.Constant) and not n.right.value
        for n in failure.nodes()
    ):
        return None
    if failure.culprits & {"zero", "negative", "none"}:
        return failure.doubt(
            "it needs an argument that is zero or less, which may be out of bounds"
        )
    if not failure.culprits and _is_bare_maths(failure):
        return failure.doubt("nothing says which numbers it is defined for")
    if not failure.culprits:
        return (
            failure.grounds(0.5, 0.25 * bool(failure.given))
            if failure.given or not failure.steps[1:]
            else _on_empty_object(failure)
        )
    if _LIMITED.search(failure.docs()):
        return None
    if failure.steps[1:]:
        return _on_empty_object(failure)
    last = failure.steps[-1]
    is_option = any(map(inputs.oddity, last.args[last.first_named :]))
    return failure.grounds(0.3) if failure.is_typed and not is_option else failure.on_oddity()


def _is_bare_maths(failure: Failure) -> bool:
    """A formula has poles. Code with types, or that refuses some numbers, claims the rest."""
    operation = failure.trial.operations[-1]
    parameters = operation.signature.parameters if operation else []
    units = filter(None, (failure.entry, failure.holder))
    nodes = (node for unit in units for d in unit.definitions for node in ast.walk(d))
    return (
        bool(failure.given)
        and all(
            type(v) in (int, float) or "Decimal" in getattr(v, "name", "") for v in failure.given
        )
        and not failure.is_typed
        and all(parameter.declared is ANY for parameter in parameters)
        and not any(isinstance(node, ast.Raise | ast.Assert) for node in nodes)
    )


def _on_empty_object(failure: Failure) -> Verdict:
    made = failure.steps[:1]
    others = failure.lab.catalog.operations_on(failure.trial.classes[0])
    plain = [
        op for op in others if op.unit and not any(p.required for p in op.signature.parameters)
    ]
    working = sum(failure.succeeds((*made, op.step(ref(0), [], []))) for op in plain)
    if working >= max(2, 0.75 * len(plain)) and not any(
        inputs.oddity(v) for v in failure.steps[-1].args
    ):
        return 1, "the object's other methods work on it as it is"
    return failure.doubt("it needs an empty object, which may be out of bounds")
