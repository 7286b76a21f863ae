"""Finds which function returned a case's result against its own annotation."""

from __future__ import annotations

import ast
import inspect
import reprlib
from types import CodeType, FrameType
from typing import Any

from ...core.flow import Function
from ...core.text import printable
from .catalog import Catalog
from .shapes import Fit, fit, shape_of

_GENERATORS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


class Returns:
    """Give `note` to `sys.setprofile` while the case runs."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._returns: list[tuple[CodeType, int, Any]] = []

    def note(self, frame: FrameType, event: str, value: Any) -> None:
        code = frame.f_code
        if (
            event == "return"
            and code.co_filename in self._catalog.by_file
            and not code.co_flags & _GENERATORS
        ):
            self._returns.append((code, frame.f_lineno, value))

    def breach(self, result: Any, arguments: Fit) -> dict[str, Any]:
        """Empty unless it is the function's doing. `arguments` is how well the case's own fit."""
        catalog = self._catalog
        breach: dict[str, Any] = {}
        # From the outermost in, for as long as each function only handed on what it was given.
        for code, line, value in reversed(self._returns):
            node = _definition(catalog, code)
            if value is not result:
                break
            if node and _is_stub(node):
                return {}  # A subclass is to fill it in.
            if node is None or node.returns is None:
                continue
            names = catalog.signatures.names(catalog.by_file[code.co_filename].module)
            promised = ast.unparse(node.returns)
            if fit(value, shape_of(promised, names)) is not Fit.NO:
                break
            # A cast says that the author knows more of the arguments than their types do.
            if any(map(_is_cast, returned := _returned_at(node, line))):
                break
            is_computed = any(
                not isinstance(v, ast.Constant | ast.JoinedStr | None) for v in returned
            )
            # A value worked out from an unannotated argument may be the caller's doing.
            if arguments is Fit.YES or (arguments is Fit.MAYBE and not is_computed):
                breach = {
                    "stack": [(code.co_filename, line)],
                    "promised": printable(promised),
                    "returned": printable(reprlib.repr(value)),
                    "returned_type": type(value).__name__,
                }
            if not is_computed:
                break
        return breach


def _definition(catalog: Catalog, code: CodeType) -> Function | None:
    unit = catalog.unit_at(code.co_filename, code.co_firstlineno)
    spans = zip(unit.definitions, unit.spans, strict=True) if unit else ()
    return next((node for node, (first, _) in spans if first == code.co_firstlineno), None)


def _returned_at(function: Function, line: int) -> list[ast.expr | None]:
    return [
        node.value
        for node in ast.walk(function)
        if isinstance(node, ast.Return) and node.lineno <= line <= (node.end_lineno or node.lineno)
    ]


def _is_stub(function: Function) -> bool:
    is_method = any(arg.arg in ("self", "cls") for arg in function.args.args[:1])
    parts = (node.value if isinstance(node, ast.Expr) else node for node in function.body)
    return is_method and all(isinstance(part, ast.Pass | ast.Constant) for part in parts)


def _is_cast(value: ast.expr | None) -> bool:
    return isinstance(value, ast.Call) and ast.unparse(value.func).rpartition(".")[2] == "cast"
