"""Reads the code metrics and the counts of bugs of a project's modules, release by release."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UsageError
from ..core.text import printable
from .chronology import in_order
from .columns import TOTALS, Column, Indices, Table, bad_line, plain
from .numerals import MISSING, number, read_amounts, read_numbers, truth
from .tables import read_table, spellings

_HEADINGS = {
    "release_index": spellings("release_index release_order version_index"),
    "release": spellings("release release_name version release_id release_date date"),
    "module": spellings(
        "module module_name class class_name file file_name file_path path component unit name_1"
        " name"
    ),
    "bugs": spellings(
        "bugs bug bug_count num_bugs defects defect defect_count faults fault_count buggy"
        " defective faulty"
    ),
}


class Release(NamedTuple):
    name: str
    modules: list[str]
    metrics: dict[str, NDArray[np.float64]]  # NaN if unknown
    bugs: NDArray[np.float64] | None


def read_metrics(path: Path) -> list[Release]:
    """The releases, oldest first. The last is the one to predict, so its bugs are not read."""
    table = read_table(path, _HEADINGS, ["module"], optional_end="bugs")
    modules, releases = table.filled("module"), _releases(table)
    latest = modules.latest_spellings(rows for _, rows in releases)
    columns = [table.column(column.name) for column in table.columns if _is_metric(column)]
    if not columns:
        raise UsageError(f"{path} has no column of numbers; add metrics such as loc")
    if bugs := table.find("bugs"):
        bugs = bugs.blanked(releases[-1][1])
    values = read_numbers(table, columns, _metric)
    counts = read_amounts(table, bugs, _count) if bugs else None
    return [
        Release(
            name,
            [latest.get(module, module) for module in _modules(table, rows)],
            {column.name: metric[rows] for column, metric in zip(columns, values, strict=True)},
            None if counts is None or rows is releases[-1][1] else counts[rows],
        )
        for name, rows in releases
    ]


def _releases(table: Table) -> list[tuple[str, Indices]]:
    names = table.find("release")
    if table.find("release_index"):
        groups = in_order(table, table.filled("release_index"))
    elif names:
        groups = in_order(table, table.filled("release"), as_versions=True)
    else:
        return [("", np.arange(len(table.lines)))]
    releases = []
    for index, rows in groups:
        given = list(dict.fromkeys(filter(None, names.cells(rows)))) if names else []
        if names and table.find("release_index") and len(set(map(plain, given))) > 1:
            problem = f"shares its index with '{printable(given[0], 60)}'; give each its own"
            raise table.bad_cell(names, given[1], problem)
        releases.append((given[0] if given else str(index), rows))
    return releases


def _modules(table: Table, rows: Indices) -> list[str]:
    modules = table.column("module").cells(rows)
    lines: dict[str, int] = {}
    for module, line in zip(modules, table.lines[rows].tolist(), strict=True):
        if lines.setdefault(module, line) != line:
            problem = f"'{printable(module, 100)}' is in this release on line {lines[module]} too"
            raise bad_line(table.path, line, f"{problem}; keep one row, or use full names")
    # A row that is shorter than its neighbours may have lost any of its cells.
    if 0 < len(short := table.short_lines & set(lines.values())) < len(rows):
        raise bad_line(table.path, min(short), "a cell is missing; add it, even if it is empty")
    if modules[-1].lower() in TOTALS:
        raise bad_line(table.path, lines[modules[-1]], "a total is not a module; remove the row")
    return modules


def _metric(text: str, point: str) -> float | None:
    return number(text.removesuffix("%").rstrip(), point)


def _is_metric(column: Column) -> bool:
    # Another column of bugs would give away those of the last release.
    reserved = (name for synonyms in _HEADINGS.values() for name in synonyms)
    if column.name in ("", "unnamed_0", "index", "id", *reserved):
        return False
    known = column.where(lambda text: plain(text) not in MISSING).sum()
    return bool(known and 2 * column.where(_is_text).sum() <= known)


def _is_text(cell: str) -> bool:
    """A spreadsheet's error, such as #DIV/0!, stands where a number should."""
    is_error = cell.startswith("#") and cell.endswith(("!", "?"))
    return not is_error and _metric(cell, ".") is None and _metric(cell, ",") is None


def _count(text: str, point: str) -> float | None:
    value = number(text, point)
    return truth(text) if value is None else value
