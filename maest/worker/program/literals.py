"""Turns a plain Python value back into the expression that builds it."""

from __future__ import annotations

import decimal
import enum
import fractions
import math
from collections.abc import Iterable
from datetime import date as Date
from datetime import datetime as DateTime
from datetime import time as Time
from datetime import timedelta, timezone
from typing import Any

from ...core.cases import Node, Value, call, encode, is_name
from .naming import name_of

_MOST_ITEMS = 60
_MOST_CHARACTERS = 600
_MOST_BITS = 400
_DEPTH = 5


class NotLiteral(Exception):
    """The value is too large, or no expression would build an equal one."""


def literal(value: Any, depth: int = 0) -> Value:
    cls = type(value)
    if value is None or cls is bool:
        return value  # type: ignore[no-any-return]
    if cls is int and value.bit_length() <= _MOST_BITS:
        return int(value)
    if cls is float and not math.isnan(value):
        return float(value)
    if cls in (str, bytes) and len(value) <= _MOST_CHARACTERS:
        return str(value) if cls is str else Node("bytes", value.decode("latin-1"))
    if cls in (list, tuple, set, frozenset, dict) and len(value) <= _MOST_ITEMS and depth < _DEPTH:
        return _collection(value, depth)
    if isinstance(value, enum.Enum) and is_name(value.name) and (name := name_of(cls)):
        return Node("name", f"{name}.{value.name}")
    if isinstance(value, type) and (name := name_of(value)):
        return Node("name", name)
    return _standard(value)


def _collection(value: Any, depth: int) -> Node:
    def each(items: Iterable[Any]) -> tuple[Value, ...]:
        return tuple(literal(item, depth + 1) for item in items)

    if isinstance(value, dict):
        return Node("dict", "", each(part for pair in value.items() for part in pair))
    if isinstance(value, set | frozenset):
        return Node("set", "", tuple(sorted(each(value), key=encode)))
    return Node(type(value).__name__, "", each(value))


def _standard(value: Any) -> Node:
    cls = type(value)
    if cls is Date:
        return call("datetime:date", value.year, value.month, value.day)
    if cls is timedelta:
        parts = {unit: getattr(value, unit) for unit in ("days", "seconds", "microseconds")}
        return call("datetime:timedelta", **{unit: n for unit, n in parts.items() if n})
    if cls is DateTime and value.tzinfo in (None, timezone.utc):
        fields = [*value.timetuple()[:6], value.microsecond]
        while len(fields) > 3 and not fields[-1]:
            fields.pop()
        zone = {"tzinfo": Node("name", "datetime:timezone.utc")} if value.tzinfo else {}
        return call("datetime:datetime", *fields, **zone)
    if cls is Time and value.tzinfo is None:
        return call(
            "datetime:time",
            value.hour,
            value.minute,
            value.second,
            *[value.microsecond] * bool(value.microsecond),
        )
    if cls is range:
        return call("builtins:range", *map(literal, (value.start, value.stop, value.step)))
    if cls is decimal.Decimal and not value.is_nan():
        return call("decimal:Decimal", literal(str(value)))
    if cls is fractions.Fraction:
        return call("fractions:Fraction", literal(value.numerator), literal(value.denominator))
    raise NotLiteral
