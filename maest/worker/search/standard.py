"""Makes instances of the standard library's value classes."""

from __future__ import annotations

import calendar
import collections
import datetime
import decimal
import fractions
import io
import numbers
import os
import pathlib
import re
import typing
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...core.cases import Node, Value, call
from ..program.shapes import BYTES, DICT, LIST
from .settings import USUAL_MOMENT
from .stand_ins import a_file

if TYPE_CHECKING:
    from .values import Values

_NOW = datetime.datetime.fromisoformat(USUAL_MOMENT)
_UTC = Node("name", "datetime:timezone.utc")
_TIME_UNITS = ("days", "days", "days", "seconds", "seconds", "minutes", "hours", "microseconds")


def _timedelta(values: Values) -> Node:
    units = {values.pick(_TIME_UNITS): values.integer() for _ in range(values.pick((1, 1, 2)))}
    return call("datetime:timedelta", **units)


def _calendar_day(values: Values) -> tuple[int, int, int]:
    year = values.pick((2024, 2023, 2000, 1999, 1900, 1970))
    last = calendar.monthrange(year, month := 1 + values.below(12))[1]
    return year, month, values.pick((1, 15, 28, last, 1 + values.below(28)))


def _around_now(values: Values) -> datetime.datetime:
    """Near the moment at which the clock usually stands."""
    unit, count = (
        values.pick(_TIME_UNITS),
        values.pick((1, -1)) * max(min(values.integer(), 100_000), -100_000),
    )
    return _NOW + datetime.timedelta(**{unit: count})


def _date(values: Values) -> Node:
    near = _around_now(values).timetuple()[:3] if values.random() < 0.35 else _calendar_day(values)
    return call("datetime:date", *near)


def _datetime(values: Values) -> Node:
    zone = {"tzinfo": _UTC} if values.random() < 0.25 else {}
    moment: tuple[int, ...] = (*_calendar_day(values), values.below(24), values.pick((0, 30, 59)))
    return call(
        "datetime:datetime",
        *(_around_now(values).timetuple()[:6] if values.random() < 0.3 else moment),
        **zone,
    )


def _decimal(values: Values) -> Node:
    return call("decimal:Decimal", str(values.pick((values.integer(), values.real()))))


def _path(values: Values) -> Node:
    return call("pathlib:Path", values.pick((a_file(values), "folder/data.txt", values.token())))


def _lines(values: Values) -> str:
    return "".join(values.text() + "\n" for _ in range(1 + values.below(4)))


def _text_stream(values: Values) -> Node:
    return call("io:StringIO", _lines(values) if values.below(2) else values.text())


def _byte_stream(values: Values) -> Node:
    return call(
        "io:BytesIO",
        Node("bytes", _lines(values).encode(errors="replace").decode("latin-1"))
        if values.below(2)
        else values.make(BYTES),
    )


MAKERS: dict[Any, Callable[[Values], Value]] = {
    datetime.timedelta: _timedelta,
    datetime.date: _date,
    datetime.datetime: _datetime,
    datetime.time: lambda v: call("datetime:time", v.below(24), v.below(60)),
    **dict.fromkeys([datetime.tzinfo, datetime.timezone], lambda v: _UTC),
    decimal.Decimal: _decimal,
    fractions.Fraction: lambda v: call("fractions:Fraction", v.integer(), 1 + v.below(9)),
    numbers.Complex: lambda v: call("builtins:complex", v.integer(), v.integer()),
    **dict.fromkeys([pathlib.Path, pathlib.PurePath, os.PathLike], _path),
    **dict.fromkeys(
        [io.StringIO, io.TextIOBase, io.IOBase, typing.IO, typing.TextIO], _text_stream
    ),
    **dict.fromkeys([io.BytesIO, io.BufferedIOBase, typing.BinaryIO], _byte_stream),
    re.Pattern: lambda v: call("re:compile", v.pick(("a", r"\d+", r"(\w+)", r"\s"))),
    uuid.UUID: lambda v: call("uuid:UUID", int=abs(v.integer())),
    range: lambda v: call("builtins:range", v.below(12)),
    slice: lambda v: call(
        "builtins:slice",
        v.pick((None, v.integer(), v.integer(), v.token())),
        v.pick((None, v.integer())),
    ),
    bytearray: lambda v: call("builtins:bytearray", v.make(BYTES)),
    collections.deque: lambda v: call("collections:deque", v.make(LIST, 1)),
    collections.Counter: lambda v: call("collections:Counter", v.make(LIST, 1)),
    collections.OrderedDict: lambda v: call("collections:OrderedDict", v.make(DICT, 1)),
    collections.defaultdict: lambda v: call(
        "collections:defaultdict", Node("name", "builtins:list")
    ),
    collections.abc.Hashable: lambda v: v.pick((v.integer(), v.token())),
}
