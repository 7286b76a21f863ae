"""Puts builds or releases in order of time, from what they are called."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from ..core.text import counted
from .columns import Column, Indices, Table, plain
from .dates import moment, resembles_date
from .numerals import number

MOST_GROUPS = 500_000
_LONGEST_LABEL = 200
_HASH = re.compile(r"[0-9a-f]{6,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LABEL = re.compile(r"(\D*)(\d.*)", re.DOTALL)
_COMING = {"next", "coming", "upcoming", "current", "latest", "head", "unreleased"}
_PRERELEASE = {"dev": -5, "snapshot": -5, "a": -4, "alpha": -4, "b": -3, "beta": -3, "m": -2}
_PRERELEASE |= {"pre": -2, "preview": -2, "rc": -1, "cr": -1}


def in_order(
    table: Table, column: Column, as_versions: bool = False
) -> list[tuple[int | str, Indices]]:
    """Each id with its rows, oldest first."""
    if len(column.texts) > MOST_GROUPS:
        problem = f"is past the limit of {counted(MOST_GROUPS, 'value')}; give a part of the file"
        raise table.bad_cell(column, column.texts[MOST_GROUPS], problem)
    for text in column.texts:
        if len(text) > _LONGEST_LABEL:
            raise table.bad_cell(column, text, f"is over {_LONGEST_LABEL} characters; shorten it")
    labels = [plain(text) for text in column.texts]
    is_past = np.array([label not in _COMING for label in labels])
    places = np.full(len(labels), -1)
    if is_past.any():
        is_past_row = is_past[column.codes]
        past = table._replace(lines=table.lines[is_past_row]), column.only(is_past_row)
        places[is_past] = _place_in_time(*past, as_versions)
    places[~is_past] = places.max() + 1 + np.arange((~is_past).sum())
    ids: Sequence[int | str] = (not as_versions and _whole_numbers(labels)) or column.texts
    row_places = places[column.codes]
    groups = np.split(np.argsort(row_places, kind="stable"), np.bincount(row_places).cumsum()[:-1])
    return [(ids[int(column.codes[rows[0]])], rows) for rows in groups]


def _place_in_time(table: Table, column: Column, as_versions: bool) -> Indices:
    labels = [plain(text) for text in column.texts]
    if _are_hashes(labels):
        return np.arange(len(labels))
    if not as_versions and (wholes := _whole_numbers(labels)):
        return _places(wholes)
    if not (readings := _readings(labels, as_versions)):
        _refuse_strays(table, column, labels)
        return np.arange(len(labels))
    places, *others = map(_places, readings)
    for other in others:
        if (differs := places != other).any():
            problem = (
                "can be put in order in two ways (day or month first, decimal or version);"
                " write dates as 2024-12-31, or use whole numbers"
            )
            raise table.bad_cell(column, column.texts[int(differs.argmax())], problem)
    return places


def _places(keys: Sequence[Any]) -> Indices:
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([places[key] for key in keys])


def _whole_numbers(labels: list[str]) -> list[int] | None:
    if _are_hashes(labels):
        return None
    for point in ".,":
        # Digits alone are not read as a float, which would merge long ids.
        values = [int(label) if label.isdecimal() else number(label, point) for label in labels]
        wholes = [int(value) for value in values if value is not None and value % 1 == 0]
        if len(wholes) == len(labels):
            return wholes
    return None


def _readings(labels: list[str], as_versions: bool) -> list[Sequence[Any]]:
    """The sort keys under each way to read the labels; none if they tell nothing of time."""
    parts = [match for label in labels if (match := _LABEL.fullmatch(label))]
    if len(parts) < len(labels):
        return []
    stems = {re.sub(r"[\W_]|\bv\b", "", part[1]) for part in parts}
    endings = [part[2] for part in parts]
    if dates := _as_dates(labels):
        return dates
    if len(stems) > 1 or _are_hashes(endings):
        return []
    if dates := _as_dates(endings):
        return dates
    dated = sum(_is_date(label) or resembles_date(label) for label in labels)
    if 2 * dated >= len(labels) and not _are_dotted(labels):
        return []
    readings: list[Sequence[Any]] = [[_version(ending) for ending in endings]]
    decimals = [number(label.replace(",", "."), ".") for label in labels]
    return readings if as_versions or None in decimals else [*readings, decimals]


def _are_hashes(labels: list[str]) -> bool:
    """b000009 and b000010 are hexadecimal too, but differ only in a number."""
    stems = {label.rstrip("0123456789") for label in labels}
    is_numbered = len(stems) == 1 and re.fullmatch(r"[a-f]*", min(stems))
    return not is_numbered and all(map(_HASH.fullmatch, labels))


def _are_dotted(labels: list[str]) -> bool:
    return all(re.fullmatch(r"\d\d?(\.\d\d?)+|\d{4}(\.\d+)+", label) for label in labels)


def _is_date(label: str) -> bool:
    return bool(moment(label, "dmy") or moment(label, "mdy"))


def _as_dates(labels: list[str]) -> list[Sequence[Any]]:
    readings = (
        list(takewhile(bool, (moment(label, order) for label in labels)))
        for order in ("dmy", "mdy", "ymd")
    )
    return [moments for moments in readings if len(moments) == len(labels)]


def _version(label: str) -> tuple[tuple[int, int, str], ...]:
    """1.9 comes before 1.10-rc1, and that before 1.10 and 1.10.1."""
    parts = re.findall(r"\d+|[^\W\d_]+", label)
    key = [(2, int(p), p) if p.isdecimal() else (_PRERELEASE.get(p, 1), 0, p) for p in parts]
    return (*key, (0, 0, ""))


def _refuse_strays(table: Table, column: Column, labels: list[str]) -> None:
    """One odd id among numbers or dates must not turn the order into that of the rows."""
    fits = [_is_date(label) for label in labels]
    if len(labels) > 1 and not all(fits) and all(map(resembles_date, labels)):
        problem = "is not a whole date that can be read; write it as 2024-12-31"
        raise table.bad_cell(column, column.texts[fits.index(False)], problem)
    if not any(fits):
        fits = [bool(re.fullmatch(r"v?\d+([.,]\d+)*", label)) for label in labels]
    if all(fits) and len(labels) > 1:
        problem = "and the other dates do not agree on day and month; write them as 2024-12-31"
        raise table.bad_cell(column, column.texts[0], problem)
    if len(labels) > sum(fits) >= len(labels) / 2:
        problem = "is not a number or a date like the others, so has no place in time; rename it"
        raise table.bad_cell(column, column.texts[fits.index(False)], problem)
