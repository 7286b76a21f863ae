"""Replays a suspect case, watching what the program's functions return."""

from __future__ import annotations

import ast
import inspect
import reprlib
import sys
from types import CodeType, FrameType
from typing import Any

from ...core.cases import decode
from ...core.text import printable
from ..confinement.guard import Guard
from ..program.catalog import Catalog
from ..program.shapes import Fit, fit, shape_of
from ..program.units import Function
from ..program.validity import Validity
from ..running import Run

_GENERATORS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


def broken_promise(case: str, catalog: Catalog, guard: Guard) -> dict[str, Any]:
    """The innermost function that returned the case's result against its own annotation."""
    returns: list[tuple[CodeType, int, Any]] = []

    def note(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and frame.f_code.co_filename in catalog.by_file:
            returns.append((frame.f_code, frame.f_lineno, value))

    validity = Validity(catalog)
    run, steps = Run(validity.check), decode(case)
    guard.watching = True
    try:
        run.steps(steps[:-1])
        sys.setprofile(note)
        run.step(steps[-1])
    except BaseException:
        return {}
    finally:
        sys.setprofile(None)
    breach: dict[str, Any] = {}
    # Outermost first, for as long as each function only handed on what it was given.
    for code, line, value in reversed(returns):
        node = _definition(catalog, code)
        if value is not run.returned:
            break
        if node is None or node.returns is None or code.co_flags & _GENERATORS:
            continue
        names = catalog.signatures.names(catalog.by_file[code.co_filename].module)
        promised = ast.unparse(node.returns)
        if fit(value, shape_of(promised, names)) is not Fit.NO:
            break
        from_input = _returns_computed_value(node, line)
        breach = {
            "stack": [(code.co_filename, line)],
            "promised": printable(promised),
            "returned": printable(reprlib.repr(value)),
            "returned_type": type(value).__name__,
            # A value worked out from an unannotated argument may be the caller's doing.
            "certain": validity.fit is Fit.YES or (validity.fit is Fit.MAYBE and not from_input),
        }
        if not from_input:
            break
    return {} if guard.attempts else breach


def _definition(catalog: Catalog, code: CodeType) -> Function | None:
    unit = catalog.unit_at(code.co_filename, code.co_firstlineno)
    spans = zip(unit.definitions, unit.spans, strict=True) if unit else ()
    return next((node for node, (first, _) in spans if first == code.co_firstlineno), None)


def _returns_computed_value(function: Function, line: int) -> bool:
    return any(
        isinstance(node, ast.Return)
        and node.lineno <= line <= (node.end_lineno or node.lineno)
        and not isinstance(node.value, ast.Constant | ast.JoinedStr | None)
        for node in ast.walk(function)
    )
