"""Arguments that take each path of a function, from z3's models."""

from __future__ import annotations

import ast
import re
import time
from collections.abc import Iterator
from typing import Any

import z3

from .symbolic import Evaluation

_LONGEST_LIST, _SMALL = 200, 100
_ORDINARY = {"int": 1, "float": 1.0, "bool": True, "str": "a", "list": []}


def witnesses(evaluation: Evaluation, is_method: bool, deadline: float) -> Iterator[str]:
    """Each as what goes between the brackets of a call."""
    for conditions in [*(path.state.conditions for path in evaluation.paths), *evaluation.inner]:
        if time.process_time() > deadline:
            return
        if (model := evaluation.solver.solve(conditions)) not in (None, False):
            numbers = [d() for d in model.decls() if d.arity() == 0 and z3.is_arith(d())]
            if any(abs(_plain(model[n]) or 0) > _SMALL for n in numbers):
                small = evaluation.solver.solve(conditions, *(z3.Abs(n) <= _SMALL for n in numbers))
                model = model if small in (None, False) else small
            yield arguments(evaluation, model, is_method)


def arguments(evaluation: Evaluation, model: Any, is_method: bool) -> str:
    known = {
        text: value
        for text, terms in evaluation.solver.terms.unknowns.items()
        # Whether it is true says less than what it is.
        for _, term in sorted(terms.items(), key=lambda item: not item[0].startswith("bool"))
        if model[term] is not None and (value := _plain(z3.simplify(model[term]))) is not None
    }
    stated = evaluation.function.args
    positional = [*stated.posonlyargs, *stated.args]
    required = positional[: len(positional) - len(stated.defaults)]
    required += [
        a for a, default in zip(stated.kwonlyargs, stated.kw_defaults, strict=True) if not default
    ]
    parts = []
    for arg in [*positional[is_method:], *stated.kwonlyargs]:
        found = _argument(arg.arg, known)
        if found or arg in required:
            value = (
                found[0] if found else _ORDINARY.get(evaluation.solver.types.get(arg.arg, ""), 1)
            )
            parts.append(
                f"{arg.arg}=" * (arg not in required or arg in stated.kwonlyargs) + repr(value)
            )
    return ", ".join(parts)


def _argument(name: str, known: dict[str, Any]) -> tuple[Any, ...]:
    """Empty if the path says nothing of it."""
    if known.get(f"{name} is None"):
        return (None,)
    items = {
        ast.literal_eval(found[1]): value
        for text, value in known.items()
        if (found := re.fullmatch(rf"{re.escape(name)}\[(\d+|'\w*')\]", text))
    }
    if any(isinstance(key, str) for key in items):
        return (items,)
    if items or f"len({name})" in known:
        length = known.get(f"len({name})", max(items, default=0) + 1)
        filler = next(iter(items.values()), 1)
        return ([items.get(index, filler) for index in range(min(length, _LONGEST_LIST))],)
    return (known[name],) if name in known else ()


def _plain(value: Any) -> Any:
    if z3.is_bool(value):
        return z3.is_true(value)
    if z3.is_int_value(value):
        return value.as_long()
    if z3.is_string_value(value):
        return re.sub(r"\\u\{([0-9a-f]+)\}", lambda code: chr(int(code[1], 16)), value.as_string())
    value = value.approx(12) if z3.is_algebraic_value(value) else value
    return float(value.as_fraction()) if z3.is_rational_value(value) else None
