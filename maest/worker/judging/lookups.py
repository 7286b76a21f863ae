"""Whether an IndexError or a KeyError is the code's own doing."""

from __future__ import annotations

import ast
from typing import Any

from ...core.cases import Node, places, put
from ..program.naming import public_name
from ..program.units import Unit
from . import inputs
from .failures import Failure, Verdict


def on_index(failure: Failure) -> Verdict:
    indexes = [n.slice for n in failure.nodes() if isinstance(n, ast.Subscript)]
    names = {
        getattr(n, "id", "") or getattr(n, "attr", "") for index in indexes for n in ast.walk(index)
    }
    numbers = [arg for step in failure.steps for arg in step.args if type(arg) in (int, float)]
    is_looked_up = not any(isinstance(n, ast.BinOp) for index in indexes for n in ast.walk(index))
    numbers += [
        value
        for value in failure.given
        if isinstance(value, int) and is_looked_up and not failure.is_typed
    ]
    is_computed = bool(names - {""})
    if failure.success == 0 and _is_past_its_own_end(failure):
        return 0, "the code's own loop takes the index past the end"
    if not indexes or (is_computed and numbers):
        return (
            None
            if not indexes or names & failure.parameters
            else failure.doubt("a number given may be out of range")
        )
    if is_computed and _gives_a_helper_indexes(failure):
        return failure.doubt("an index given may not fit the container given beside it")
    if not is_computed and _is_an_inner_helper(failure):
        return failure.doubt("the package's own calls may never pass one so short")
    if failure.culprits:
        return failure.on_oddity() if not failure.steps[1:] else None
    lengths = {
        len(v if isinstance(v, str) else v.args) for v in failure.given if isinstance(v, str | Node)
    }
    if is_computed and len(lengths) == 1 and not failure.steps[1:]:
        # A text may have a format, of which its annotation says nothing.
        return failure.grounds(0.7, None if any(isinstance(v, str) for v in failure.given) else 0)
    # Text that is nearly always accepted has no format that this one breaks.
    is_derived = not is_computed and not _indexes_an_argument(failure)
    if is_derived and _takes_any_text(failure) and failure.success_with(str) >= 0.7:
        return failure.grounds(0.7)
    return failure.doubt("an argument may be too short")


def _indexes_an_argument(failure: Failure) -> bool:
    """A text passes for a pair, or for a list, until it is too short."""
    names = {getattr(n.value, "id", "") for n in failure.nodes() if isinstance(n, ast.Subscript)}
    return any(
        isinstance(value, str) and value and value in failure.given
        for name, value in failure.variables.items()
        if name in names
    )


def _is_past_its_own_end(failure: Failure) -> bool:
    """As in `xs[i + 1]` for each `i in range(len(xs))`."""
    code = "".join(map(ast.unparse, failure.holder.definitions if failure.holder else ()))
    return any(
        f"for {index.left.id} in range(len({ast.unparse(node.value)}))" in code
        for node in failure.nodes()
        if isinstance(node, ast.Subscript) and isinstance(index := node.slice, ast.BinOp)
        if isinstance(index.left, ast.Name) and isinstance(index.right, ast.Constant)
    )


def _is_an_inner_helper(failure: Failure) -> bool:
    """A method with no docstring, of a class that is not exported, and which the package calls."""
    unit = failure.entry
    return bool(
        unit
        and _is_unexported_method(unit)
        and not any(map(ast.get_docstring, unit.definitions))
        and any(unit in callees for callees in failure.lab.knowledge.graph.values())
    )


def _is_unexported_method(unit: Unit) -> bool:
    is_at_home = public_name(unit.module, unit.qualname).startswith(f"{unit.module}:")
    return "." in unit.module and "." in unit.qualname and is_at_home


def _gives_a_helper_indexes(failure: Failure) -> bool:
    """The package's own calls of a class that it does not export keep the two in step."""
    unit = failure.holder
    return (
        unit is not None
        and _is_unexported_method(unit)
        and any(
            len(node.args) > 1 and any(type(v) is int for _, v in inputs.leaves(node.args))
            for _, node in places(failure.steps)
            if isinstance(node, Node) and node.kind in ("call", "method")
        )
    )


def _takes_any_text(failure: Failure) -> bool:
    *before, last = failure.steps
    if inputs.passes_code(failure.steps) or any(
        isinstance(v, str) for _, v in inputs.leaves(tuple(before))
    ):
        return False
    emptied = (
        (*before, put((last,), (0, at), "")[0])
        for at, arg in enumerate(last.args)
        if isinstance(arg, str)
    )
    return any(not failure.fails_alike(steps) for steps in emptied)


def on_key(failure: Failure) -> Verdict:
    key: Any = failure.error.args[0] if failure.error.args else None
    nodes = [value for _, value in places(failure.steps)]
    if any(isinstance(v, Node) and v.kind == "dict" for v in nodes) or failure.steps[1:]:
        return None
    operation = failure.trial.operations[-1]
    options = (
        [o for p in operation.signature.parameters for o in p.declared.values] if operation else []
    )
    if failure.is_typed and (key in options or type(key) in failure.lab.catalog.classes):
        return 0, "the annotation names this very value"
    texts = [str(v).lower() for v in failure.given]
    is_given = isinstance(key, int | float | tuple) or any(
        str(key).lower() in t or t in str(key).lower() for t in texts
    )
    return None if is_given else failure.doubt("the key is none that was given")
