"""Equivalence partitions of each parameter, with the values at their boundaries."""

from __future__ import annotations

import enum
import itertools
import math
import typing
from collections.abc import Iterator

from ...core.cases import Node, Value, encode
from ..program.operations import Parameter
from ..program.shapes import ANY, FLOAT, INT, LIST, NONE, STR, Shape
from .values import Values, as_value

_MOST_COMBINATIONS = 1500
_MOST_CONSTANTS = 12
_NUMBER_LIKE = {typing.SupportsInt: INT, typing.SupportsIndex: INT, typing.SupportsFloat: FLOAT}


def representatives(parameter: Parameter, values: Values) -> list[Value]:
    """The first is an ordinary value, to hold while other parameters vary."""
    shapes = [parameter.declared]
    if parameter.declared is ANY:
        likeliest = sorted(parameter.guesses, key=parameter.guesses.count, reverse=True)
        shapes = list(dict.fromkeys(likeliest))[:3] or [INT, STR, LIST]
        shapes.append(NONE)
    found = [value for shape in shapes for value in _partitions(shape, values)]
    return list({encode(value): value for value in found}.values())


def _partitions(shape: Shape, values: Values) -> list[Value]:
    limits = [values.bounded(number) for number in values.near.numbers[:_MOST_CONSTANTS]]
    match shape.kind:
        case "int":
            return [3, 0, 1, -1, 2, 10, *(int(n) + step for n in limits for step in (-1, 0, 1))]
        case "float":
            edges = (round(n + step, 6) for n in limits for step in (-0.01, 0.0, 0.01))
            return [2.5, 0.0, 1.0, -1.0, 0.5, 100.0, *edges]
        case "str":
            lengths = (int(n) + step for n in limits if 1 < n <= 256 for step in (-1, 0, 1))
            usual = ["abc", "", " ", "a", "Hello World", "123", "\u00e9"]
            return [*usual, *values.near.texts[: 2 * _MOST_CONSTANTS], *("a" * n for n in lengths)]
        case "bool":
            return [True, False]
        case "none":
            return [None]
        case "literal":
            return list(map(as_value, shape.values))
        case "union":
            return [value for part in shape.parts for value in _partitions(part, values)]
        case "class" if issubclass(shape.cls, enum.Enum):
            return list(map(as_value, shape.cls)) or [None]
        case "class" if shape.cls in _NUMBER_LIKE:
            return _partitions(_NUMBER_LIKE[shape.cls], values)
        case "list" | "tuples":
            item = shape.parts[0] if shape.parts[0] is not ANY else INT
            items = tuple(_partitions(item, values))
            sizes = [int(n) + step for n in limits if 1 < n <= 16 for step in (0, 1)]
            contents = [items[:3], (), items[:1], items[:1] * 2, items[:3][::-1]]
            contents += [(item,) for item in items[1:8]] + [(items * n)[:n] for n in sizes]
            return [Node("list" if shape.kind == "list" else "tuple", "", c) for c in contents]
        case "dict":
            return [*(values.make(shape) for _ in range(4)), Node("dict")]
    return [values.make(shape) for _ in range(4)]


def combinations(columns: list[list[Value]], values: Values) -> Iterator[tuple[Value, ...]]:
    """Each value once among ordinary ones, then all combinations, or a sample if too many."""
    ordinary = [column[0] for column in columns]
    yield tuple(ordinary)
    for index, column in enumerate(columns):
        for value in column[1:]:
            yield (*ordinary[:index], value, *ordinary[index + 1 :])
    if len(columns) < 2:
        return
    if math.prod(map(len, columns)) <= _MOST_COMBINATIONS:
        yield from itertools.product(*columns)
    else:
        for _ in range(_MOST_COMBINATIONS):
            yield tuple(map(values.pick, columns))
