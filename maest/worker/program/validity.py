"""Whether the arguments that a case passes are what the code is meant for."""

from __future__ import annotations

import math
from typing import Any

from ...core.cases import Node, walk
from .catalog import Catalog
from .operations import Parameter
from .shapes import ANY, BOOL, CALLABLE, FLOAT, INT, NONE, Fit, Shape, fit
from .usage import guesses_by_name

_COLLECTIONS = (list, tuple, set, frozenset, dict)
# Their own parameters say nothing true of what they take.
_MADE_BY_MAEST = ("pandas:DataFrame", "pandas:Series")


class Validity:
    """Give `check` to a `Run`; the attributes are then those of the worst argument so far.

    `fit` goes by annotations alone. `likeness` also takes in what else is known of a parameter.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.fit = self.likeness = Fit.YES
        self.is_finite = True
        # Each int that is passed for a float: the call's name, the position and the value.
        self.promoted: set[tuple[str, int, int]] = set()
        # The classes for which the case calls a factory, whose result need not be an instance.
        self._stood_in: set[type] = set()

    @property
    def strict_fit(self) -> Fit:
        """Code that handles all real numbers is not at fault for overlooking NaN."""
        return self.fit if self.is_finite else Fit.NO

    def check(self, node: Node, values: list[Any]) -> None:
        if any(isinstance(part, float) and not math.isfinite(part) for part in walk(node)):
            self.is_finite = False
        if node.name in _MADE_BY_MAEST:
            return
        if node.kind == "call":
            self._catalog.adopt(node.name)
            self._stood_in.update(
                c for c, f in self._catalog.factories.items() if f.name == node.name
            )
        if (
            node.kind == "invoke"
            and values[1:]
            and _decorates(values[0])
            and not callable(values[1])
        ):
            self.likeness = Fit.NO
        operation = self._catalog.operation(node, [type(value) for value in values[:2]])
        if operation is None:
            if node.kind in ("method", "assign") or node.name == "__setitem__":
                self.fit = min(self.fit, Fit.MAYBE)
                self.likeness = min(self.likeness, Fit.MAYBE)
            return
        for index, value in enumerate(values):
            parameter = operation.parameter_at(node, index)
            if not parameter and (place := index - len(values) + len(node.keywords)) >= 0:
                is_private = node.keywords[place].startswith("_")
                self.fit = min(self.fit, Fit.NO if is_private else Fit.MAYBE)
            if parameter and not self._stands_in(value, parameter.declared):
                self.fit = min(self.fit, found := fit(value, parameter.declared))
                self.likeness = min(self.likeness, _likeness(value, parameter, found))
                if type(node.args[index]) is int and _wants_float(parameter.declared):
                    self.promoted.add((node.name, index, value))

    def _stands_in(self, value: Any, shape: Shape) -> bool:
        if not self._stood_in or type(value).__module__ == "builtins":
            return False
        options = shape.parts if shape.kind == "union" else (shape,)
        return any(option.cls in self._stood_in for option in options)


def _wants_float(shape: Shape) -> bool:
    options = shape.parts if shape.kind == "union" else (shape,)
    return FLOAT in options and INT not in options


def _decorates(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return (
        code is not None
        and code.co_argcount > 0
        and CALLABLE in guesses_by_name(code.co_varnames[0])
    )


def _likeness(value: Any, parameter: Parameter, declared: Fit) -> Fit:
    if declared is Fit.NO or (declared is Fit.MAYBE and _is_mixed(value)):
        return Fit.NO
    # `AnyStr` is one or the other throughout.
    if type(value) is list and {str, bytes} <= set(map(type, value)):
        return Fit.NO
    if parameter.declared is not ANY:
        options = parameter.declared.parts if parameter.declared.kind == "union" else ()
        return declared if _is_like(value, [*options, parameter.declared]) else Fit.NO
    if value is None and not parameter.required and parameter.default is None:
        return Fit.YES
    if _is_like(value, parameter.stated):
        return Fit.YES
    likely = parameter.likely
    if value is None or isinstance(value, bool):
        return Fit.MAYBE if _is_like(value, likely) else Fit.NO
    is_free = type(value) in (int, float, str) and not (parameter.is_evident or parameter.stated)
    return Fit.MAYBE if is_free or not likely or _is_like(value, likely) else Fit.NO


def _is_like(value: Any, shapes: list[Shape]) -> bool:
    """True is an int to Python, but not to a reader."""
    if isinstance(value, bool):
        return any(shape in (BOOL, ANY) or shape.kind == "literal" for shape in shapes)
    return any(
        fit(value, s) is not Fit.NO
        for s in shapes
        if value is not None or s in (NONE, ANY) or s.kind == "literal"
    )


def _is_mixed(value: Any, depth: int = 0) -> bool:
    """A tuple is a record, and a dict's values may be; other collections hold one kind of thing."""
    if type(value) not in _COLLECTIONS or depth > 3:
        return False
    kinds = {int if type(item) is float else type(item) for item in value}
    inner = value.values() if type(value) is dict else value
    is_odd = type(value) is not tuple and (len(kinds) > 1 or type(None) in kinds)
    return is_odd or any(_is_mixed(item, depth + 1) for item in inner)
