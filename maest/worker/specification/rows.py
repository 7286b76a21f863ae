"""Rows of example and decision tables. A cell's text is read by the type of its parameter."""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

from ...core.cases import Node, decode_value
from ..judging.comparing import Comparison
from ..program.operations import Parameter
from ..program.shapes import ANY, Shape
from ..running import Run
from .model import BadSpecification

_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}
_MOST_CASES = 16


def _options(shape: Shape) -> list[Shape]:
    return list(shape.parts) if shape.kind == "union" else [shape]


def read(operand: dict[str, Any], shapes: list[Shape], where: str) -> Any:
    """Of the ways in which the text can be read, the first that one of the shapes has."""
    text, plain = operand["text"], decode_value(operand["plain"])
    value = Run().evaluate(plain) if isinstance(plain, Node) else plain
    kinds = {shape.kind: shape for shape in shapes}
    classes = [shape.cls for shape in shapes if shape.kind == "class"]
    if value is None and (operand["is_exact"] or "none" in kinds or "str" not in kinds):
        return None
    for cls in classes:
        if issubclass(cls, enum.Enum):
            spelt = text.rpartition(".")[2].lower()
            if found := [m for m in cls if spelt in (m.name.lower(), str(m.value).lower())]:
                return found[0]
        elif issubclass(cls, datetime.date) and isinstance(value, str | int | float):
            if not operand["moment"]:
                raise BadSpecification(
                    f"{where}: {text!r} is no date, or could be two; write it like 2024-12-31"
                )
            moment = datetime.datetime.fromisoformat(operand["moment"])
            return moment if issubclass(cls, datetime.datetime) else moment.date()
        elif cls is decimal.Decimal and isinstance(value, int | float):
            return decimal.Decimal(str(value))
    needed = f"is not {' or '.join(kinds)}, as is needed"
    if isinstance(value, dict) and kinds and kinds.keys() <= {"int", "float", "bool", "none"}:
        raise BadSpecification(f"{where}: {text} {needed}; limits are from, to, above, below, not")
    if operand["is_exact"]:
        return value
    if "literal" in kinds and (
        named := [o for o in kinds["literal"].values if str(o).lower() == text.lower()]
    ):
        return named[0]
    if (
        "bool" in kinds
        and operand["truth"] is not None
        and (len(kinds.keys() - {"none"}) == 1 or isinstance(value, str))
    ):
        return operand["truth"]
    if "str" in kinds and not (isinstance(value, int | float) and kinds.keys() & {"int", "float"}):
        return text
    if operand["problem"] or (
        isinstance(value, str) and kinds.keys() - {"none"} <= {"int", "float", "bool"} and kinds
    ):
        raise BadSpecification(f"{where}: {text!r} {operand['problem'] or needed}")
    return (
        int(value) if "int" in kinds and isinstance(value, float) and value.is_integer() else value
    )


@functools.cache
def _exception_names() -> set[str]:
    classes: list[type] = [BaseException]
    for cls in classes:
        classes += type.__subclasses__(cls)
    return {cls.__name__.lower() for cls in classes}


class Row:
    """`tests` has, for each parameter that matters, the comparisons that its value must meet."""

    def __init__(
        self, row: dict[str, Any], parameters: dict[str, Parameter], returns: Shape
    ) -> None:
        self.where = f"{row['file'].rpartition('/')[2]}, {row['place']}"
        self.raises: str = row["raises"]
        if self.raises and self.raises.rpartition(".")[2].lower() not in _exception_names():
            raise BadSpecification(f"{self.where}: no exception is named {self.raises}")
        self._result: dict[str, Any] | None = row["result"]
        self._returns = [shape for shape in _options(returns) if shape is not ANY]
        if (
            self._result
            and not self._result["text"]
            and not self._result["is_exact"]
            and (self.raises or returns.kind != "str")
        ):
            self._result = None
        self.has_result = self._result is not None
        self.result = self._result and read(self._result, self._returns, self.where)
        self.tests: dict[str, list[tuple[str, Any]]] = {}
        for name, parameter in parameters.items():
            shapes = (
                _options(parameter.declared) if parameter.declared is not ANY else parameter.stated
            )
            if (tests := self._tests(row["cells"].get(name), parameter, shapes)) is not None:
                self.tests[name] = tests
        self.is_example = self.tests.keys() == parameters.keys() and all(
            t[0][0] == "==" for t in self.tests.values()
        )

    def _tests(
        self, cell: dict[str, Any] | None, parameter: Parameter, shapes: list[Shape]
    ) -> list[tuple[str, Any]] | None:
        is_text = {shape.kind for shape in shapes} - {"none"} == {"str"}
        if cell is None or not (cell["whole"]["text"] or cell["whole"]["is_exact"]):
            if cell and is_text and parameter.required:
                return [("==", "")]
            return None if parameter.required else [("==", parameter.default)]
        if cell["is_any"]:
            return None
        tests = (
            cell["tests"]
            if not is_text or not cell["whole"]["text"] or cell["whole"]["text"].startswith("!=")
            else ()
        )
        return [
            (sign, read(operand, shapes, f"{self.where}, {parameter.name}"))
            for sign, operand in tests or [("==", cell["whole"])]
        ]

    def admits(self, name: str, value: Any) -> bool:
        try:
            return all(
                value == limit and isinstance(value, bool) == isinstance(limit, bool)
                if sign == "=="
                else _TESTS[sign](value, limit)
                for sign, limit in self.tests.get(name, ())
            )
        except (TypeError, ValueError):
            return False

    def matches(self, given: dict[str, Any]) -> bool:
        return all(self.admits(name, given[name]) for name in self.tests)

    def is_given_by(self, result: Any) -> bool:
        """A number is met to the digits shown. With no annotation, the result's type counts."""
        assert self._result
        expected, text = self.result, self._result["text"]
        if not self._returns and not self._result["is_exact"]:
            if isinstance(result, bool):
                return result is self._result["truth"]
            if isinstance(result, str | enum.Enum):
                return (
                    text in (result, getattr(result, "name", None), str(result))
                    or expected == result
                )
        if (
            isinstance(result, float)
            and isinstance(expected, float)
            and (digits := len(repr(expected).partition(".")[2])) > 1
        ):
            return math.isclose(result, expected, rel_tol=1e-9, abs_tol=0.5 * 10**-digits)
        if isinstance(result, tuple) and isinstance(expected, list):
            result = list(result)
        return result == expected or not Comparison(by_type=False).difference(
            Node("ref", "0"), result, expected
        )

    def edges(self, name: str) -> list[Any]:
        """The values at its boundaries that the row admits."""
        found = []
        for sign, limit in self.tests.get(name, ()):
            step = (
                datetime.timedelta(days=1)
                if isinstance(limit, datetime.date)
                else 0.01
                if isinstance(limit, float)
                else 1
            )
            is_ordered = isinstance(
                limit, int | float | datetime.date | decimal.Decimal
            ) and not isinstance(limit, bool)
            found += [limit, limit + step, limit - step] if sign != "==" and is_ordered else [limit]
        return [value for value in found if self.admits(name, value)]


def inputs_for(rows: tuple[Row, ...], usual: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    """Arguments that meet all of these rows. `usual` has values for where they say nothing."""
    columns = []
    for name, fallback in usual.items():
        values = [value for row in rows for value in row.edges(name)] or fallback
        columns.append(
            [value for value in values if all(row.admits(name, value) for row in rows)][:4]
        )
    for values_ in itertools.islice(itertools.product(*columns), _MOST_CASES):
        yield dict(zip(usual, values_, strict=True))
