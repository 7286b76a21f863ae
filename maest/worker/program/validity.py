"""Whether the arguments that a case passes are what the annotations ask for."""

from __future__ import annotations

import math
from typing import Any

from ...core.cases import Node, walk
from .catalog import Catalog
from .shapes import Fit, fit


class Validity:
    """Give `check` to a `Run`; `fit` is then that of the worst argument so far."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.fit = Fit.YES

    def check(self, node: Node, values: list[Any]) -> None:
        # Code that handles all real numbers is not at fault for overlooking NaN.
        if any(isinstance(part, float) and not math.isfinite(part) for part in walk(node)):
            self.fit = Fit.NO
        if node.kind == "call":
            self._catalog.adopt(node.name)
        operation = self._catalog.operation(node, [type(value) for value in values[:2]])
        if operation is None:
            if node.kind in ("method", "assign"):
                self.fit = min(self.fit, Fit.MAYBE)
            return
        for index, value in enumerate(values):
            if parameter := operation.parameter_at(node, index):
                self.fit = min(self.fit, fit(value, parameter.declared))
