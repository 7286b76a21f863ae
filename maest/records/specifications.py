"""Reads example and decision tables, in CSV or TOML."""

from __future__ import annotations

import ast
import datetime
import difflib
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..core.cases import Node, Value, call, encode
from ..core.errors import UsageError
from ..core.text import printable
from ..ontology.specification import Cell, Operand, Row
from .columns import plain
from .dates import moment
from .numerals import number, truth
from .tables import read_table, spellings

MOST_ROWS, _LONGEST_CELL = 20_000, 600
_HEADINGS = {
    "function": spellings("function function_name"),
    "result": spellings("result expected expected_result returns expected_output output"),
    "raises": spellings("raises exception expected_exception"),
}
_ANY = ("-", "*", "any", "\N{EN DASH}", "\N{EM DASH}")
_SIGNS = {
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "<>": "!=",
    "\N{NOT EQUAL TO}": "!=",
}
_TOML_SIGNS = {"from": ">=", "to": "<=", "above": ">", "below": "<", "not": "!="}
_COMPARISON = re.compile(r"(<=|>=|!=|<|>)\s*(\S.*)")
_RANGE = re.compile(r"(\S.*?)\s*(?:\.\.|\N{HORIZONTAL ELLIPSIS}| to )\s*(\S.*)")


def read_csv(path: Path) -> list[Row]:
    table = read_table(path, _HEADINGS, ["result"], "raises")
    if len(table.lines) > MOST_ROWS:
        raise UsageError(f"{path} is past the limit of {MOST_ROWS:,} rows; give a part of it")
    for column in table.columns:
        if column.name:
            table.find(column.name)
    reader = _Cells([text for column in table.columns for text in column.texts], table.separator)
    rows = []
    for index, line in enumerate(table.lines.tolist()):
        texts = {c.name if c.name in _HEADINGS else c.title: c.text(index) for c in table.columns}
        if max(map(len, texts.values())) > _LONGEST_CELL:
            raise UsageError(
                f"{path}, line {line}: a cell is past the limit of {_LONGEST_CELL} characters"
            )
        unit, result, raises = (texts.pop(name, "") for name in _HEADINGS)
        cells = {name: reader.cell(text) for name, text in texts.items()}
        place = {"file": str(path), "place": f"line {line}", "unit": unit}
        raises = "" if raises in _ANY else _exception(raises, f"{path}, line {line}")
        expected = None if raises and result in _ANY else reader.operand(result)
        rows.append(Row(**place, cells=cells, result=expected, raises=raises))
    return rows


def _exception(name: Any, where: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"([^\W\d][\w.]*)?", name):
        raise UsageError(f"{where}: raises should name an exception, such as ValueError")
    return name


class _Cells:
    """Where a text fits both decimal marks, or two orders of a date, the file's others decide."""

    def __init__(self, texts: list[str], separator: str) -> None:
        parts = [plain(part) for text in texts for part in _limits(text)]
        points = {
            p
            for t in parts
            for p in ".,"
            if number(t, p) is not None and number(t, ".,".replace(p, "")) is None
        }
        self._points = points if len(points) == 1 else {".", ","} if separator == ";" else {"."}
        self._is_usual = not points
        orders = {
            o
            for t in parts
            for o in ("dmy", "mdy")
            if moment(t, o) and not moment(t, "dmymdy".replace(o, "", 1))
        }
        self._orders = orders if len(orders) == 1 else {"dmy", "mdy"}

    def cell(self, text: str) -> Cell:
        tests = [(sign, self.operand(limit)) for sign, limit in _tests(text)]
        is_ordered = all(
            sign == "!=" or limit.moment or limit.plain[0] != '"' for sign, limit in tests
        )
        return Cell(
            whole=self.operand(text), is_any=text.lower() in _ANY, tests=tuple(tests) * is_ordered
        )

    def operand(self, text: str) -> Operand:
        moments = {moment(plain(text), order) for order in self._orders} - {None}
        when = moments.pop() if len(moments) == 1 else None
        known: dict[str, Any] = {
            "text": text,
            "truth": truth(text),
            "moment": when.isoformat() if when else "",
        }
        numbers = {
            n for p in self._points if (n := number(text, p)) is not None and not math.isnan(n)
        }
        if len(numbers) > 1 or (numbers and "," in text and self._is_usual):
            known["problem"] = (
                "may have a decimal mark or a thousands mark; write it like 1234 or 1.2340"
            )
        if re.fullmatch(r"[-+]?\d+", text):
            return Operand(plain=encode(int(text)), **known)
        if numbers:
            is_whole = not re.search(rf"[e{''.join(self._points)}]", text.lower())
            return Operand(plain=encode(int(min(numbers)) if is_whole else min(numbers)), **known)
        spelt = {"true": "True", "false": "False", "none": "None", "null": "None"}.get(
            text.lower(), text
        )
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                value = ast.literal_eval(spelt)
            return Operand(plain=encode(_value(value)), is_exact=isinstance(value, str), **known)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return Operand(plain=encode(text), **known)


def _tests(text: str) -> list[tuple[str, str]]:
    for other, sign in _SIGNS.items():
        text = text.replace(other, sign)
    comparisons = [_COMPARISON.fullmatch(part) for part in re.split(r" and | & ", text)]
    if all(comparisons):
        return [(found[1], found[2]) for found in comparisons if found]
    return [(">=", found[1]), ("<=", found[2])] if (found := _RANGE.fullmatch(text)) else []


def _limits(text: str) -> list[str]:
    return [limit for _, limit in _tests(text[:_LONGEST_CELL])] or [text[:_LONGEST_CELL]]


def _value(value: Any) -> Value:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case bytes():
            return Node("bytes", value.decode("latin-1"))
        case list() | tuple() | set():
            return Node(type(value).__name__, "", tuple(map(_value, value)))
        case dict():
            return Node("dict", "", tuple(_value(part) for pair in value.items() for part in pair))
        case datetime.date() | datetime.time():
            return call(f"datetime:{type(value).__name__}.fromisoformat", value.isoformat())
    raise ValueError(value)


def toml_rows(path: Path, document: Mapping[str, Any]) -> list[Row]:
    rows = [
        _toml_row(path, unit, f"row {position} of {unit}", row)
        for unit, listed in _toml_tables(path, document, "")
        for position, row in enumerate(listed, 1)
    ]
    if not 0 < len(rows) <= MOST_ROWS:
        raise UsageError(
            f"{path} should have from 1 to {MOST_ROWS:,} rows, each under [[function]]"
        )
    return rows


def _toml_tables(
    path: Path, table: Mapping[str, Any], prefix: str
) -> Iterator[tuple[str, list[Any]]]:
    for name, entry in table.items():
        if isinstance(entry, list) and all(isinstance(row, dict) for row in entry):
            yield prefix + name, entry
        elif isinstance(entry, dict) and any(key.lower() in ("result", "raises") for key in entry):
            yield prefix + name, [entry]
        elif isinstance(entry, dict):
            yield from _toml_tables(path, entry, f"{prefix}{name}.")
        elif prefix or name.lower() != "title":
            raise UsageError(
                f"{path}: {printable(prefix + name)} is no row; put each under [[function]]"
            )


def _toml_row(path: Path, unit: str, place: str, row: dict[str, Any]) -> Row:
    def operand(value: Any) -> Operand:
        text = value if isinstance(value, str) else repr(value)
        is_iso = isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)
        when = moment(plain(text), "ymd") if is_iso else None
        return Operand(
            text=text,
            plain=encode(_value(value)),
            is_exact=True,
            moment=when.isoformat() if when else "",
        )

    def cell(value: Any) -> Cell:
        words = list(value) if isinstance(value, dict) else []
        meant = {w: difflib.get_close_matches(w.lower(), _TOML_SIGNS, 1, 0.7) for w in words}
        is_condition = bool(words) and all(meant.values())
        for word in (w for w in words if is_condition and w.lower() not in _TOML_SIGNS):
            raise UsageError(
                f"{path}, {printable(place)}: is {word!r} meant to be {meant[word][0]}?"
            )
        tests = (
            [(_TOML_SIGNS[word.lower()], operand(limit)) for word, limit in value.items()]
            if is_condition
            else []
        )
        return Cell(whole=operand(value), tests=tuple(tests))

    names = {spelling: name for name in ("result", "raises") for spelling in _HEADINGS[name]}
    given = {names.get(key.lower(), key): value for key, value in row.items()}
    if given.keys().isdisjoint(("result", "raises")):
        raise UsageError(f"{path}, {printable(place)}: it has no result, and no raises")
    result, raises = (
        given.pop("result", None),
        _exception(given.pop("raises", ""), f"{path}, {place}"),
    )
    cells = {name: cell(value) for name, value in given.items()}
    expected = None if result is None else operand(result)
    return Row(file=str(path), place=place, unit=unit, cells=cells, result=expected, raises=raises)
