"""Numbers as they are typed: 1,234.5 or 1.234,5 or 1 234,5."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .columns import Column, Table, plain

MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "nan", "null"}
MISSING |= {"none", "<na>"}

_TRUTHS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}
_SPELLINGS = {
    point: re.compile(
        # Digits are grouped in threes, or in India in twos before the last three.
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(({gap}\d{{3}})*|({gap}\d\d)+){gap}\d{{3}})([{point}]\d*)?"
        rf"|[{point}]\d+)(e[-+]?\d+)?",
        re.ASCII,
    )
    for point, gap in {".": "[, ']", ",": "[. ']"}.items()
}

Parser = Callable[[str, str], float | None]


def number(text: str, point: str) -> float | None:
    """The value with `point` as the decimal mark: NaN if missing, None if not a number."""
    text = (
        plain(text).replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    )
    if text in MISSING:
        return math.nan
    if not _SPELLINGS[point].fullmatch(text):
        return None
    value = float(re.sub(rf"[^-+\de{point}]", "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def any_number(text: str) -> float | None:
    value = number(text, ".")
    return number(text, ",") if value is None else value


def truth(text: str) -> bool | None:
    """The meaning of yes, FALSE, 1.0 and the like."""
    value = _TRUTHS.get(plain(text), any_number(text))
    return bool(value) if value in (0, 1) else None


def read_numbers(
    table: Table, columns: Sequence[Column], parse: Parser
) -> list[NDArray[np.float64]]:
    """Where a column fits both decimal marks, as 1,234 does, the other columns decide."""
    readings = [_readings(table, column, parse) for column in columns]
    proven = {point for reading in readings if len(reading) == 1 for point in reading}
    values = []
    for column, reading in zip(columns, readings, strict=True):
        if len(reading) > 1:
            differs = np.abs(reading["."] - reading[","]) > 0
            text = column.texts[int(differs.argmax())]
            # Semicolons are the sign of a country that may write a thousand as 1.000.
            is_usual = "," not in text and table.separator != ";" and "," not in proven
            if differs.any() and len(proven) != 1 and not is_usual:
                problem = (
                    "may have a decimal mark or a thousands mark; write it like 1234 or 1.2340"
                )
                raise table.bad_cell(column, text, problem)
            reading = {point: reading[point] for point in proven or "."}
        values.append(reading[max(reading)][column.codes])
    return values


def read_amounts(table: Table, column: Column, parse: Parser) -> NDArray[np.float64]:
    [amounts] = read_numbers(table, [column], parse)
    if (negative := amounts < 0).any():
        text = column.text(int(negative.argmax()))
        raise table.bad_cell(column, text, "is negative; correct it or leave it empty")
    return amounts


def _readings(table: Table, column: Column, parse: Parser) -> dict[str, NDArray[np.float64]]:
    readings, misfits = {}, []
    for point in ".,":
        values = []
        for text in column.texts:
            if (value := parse(text, point)) is None:
                misfits.append(text)
                break
            values.append(value)
        else:
            readings[point] = np.array(values, np.float64)
    if readings:
        return readings
    for text in column.texts:
        if parse(text, ".") is None and parse(text, ",") is None:
            raise table.bad_cell(column, text, "is not a number; correct it or leave it empty")
    problem = f"has another decimal mark than '{misfits[1][:60]}'; use the same throughout"
    raise table.bad_cell(column, misfits[0], problem)
