"""Reads a history of builds: which tests ran, for how long, and which failed."""

from __future__ import annotations

import math
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .chronology import in_order
from .columns import Column, Indices, Table, heading, plain
from .numerals import MISSING, number, read_amounts, truth
from .tables import TEST_HEADINGS, read_table, spellings

_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 0.001),
    **dict.fromkeys(["m", "min", "mins", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
    "us": 1e-6,
    "ns": 1e-9,
}
_DURATIONS = "duration test_duration elapsed elapsed_time runtime run_time execution_time exec_time"
_FAILED = spellings("failed fail fails failure failures is_failed has_failed failing")
_PASSED = spellings("passed pass success is_passed ok")
_HEADINGS = {
    "build": spellings(
        "build build_id build_number build_no build_num cycle cycle_id run run_id run_number"
        " pipeline pipeline_id commit commit_id sha revision timestamp datetime date build_date"
    ),
    "test": [*TEST_HEADINGS, "name"],
    "duration": [
        f"{name}{link}{unit}"
        for name in spellings(f"{_DURATIONS} time")
        for link, unit in [("", ""), *((link, u) for link in ("_", "", "_in_") for u in _UNITS)]
    ]
    + ["seconds", "secs", "ms", "milliseconds"],
    "failed": [
        *_FAILED,
        *spellings("outcome test_outcome verdict result test_result test_status status"),
        *_PASSED,
    ],
    "changed": spellings("changed changed_files files_changed changed_paths"),
}
_OWNERS = spellings("class class_name test_class suite test_suite test_file")
_OUTCOMES = {
    **dict.fromkeys(spellings("failed fail failure failing error errored broken timeout"), 1.0),
    **dict.fromkeys(spellings("timed_out crashed not_ok"), 1.0),
    **dict.fromkeys(spellings("passed pass passing ok success successful succeeded"), 0.0),
    **dict.fromkeys(spellings("xfail xfailed xpass xpassed"), 0.0),
    **dict.fromkeys(spellings("skipped skip ignored disabled pending not_run"), math.nan),
    **dict.fromkeys(spellings("not_executed cancelled canceled blocked"), math.nan),
}


class Build(NamedTuple):
    id: int | str
    tests: list[str]
    seconds: NDArray[np.float64]  # NaN if unknown
    failed: NDArray[np.float64]  # 1, 0, or NaN if the test did not run
    changed: tuple[str, ...]
    spellings: dict[str, str]  # by a test's name, how this build spelled it, if otherwise


def read_history_file(path: Path) -> list[Build]:
    """The builds, oldest first."""
    table = read_table(path, _HEADINGS, ["build", "test", "failed"], optional_end="changed")
    tests, changed = table.filled("test"), table.find("changed")
    _refuse_namesakes(table)
    seconds, failed = _seconds(table), _failures(table)
    periods = in_order(table, table.filled("build"))
    latest, builds = tests.latest_spellings(rows for _, rows in periods), []
    for build, rows in periods:
        names = tests.cells(rows)
        own = {latest[name]: name for name in latest.keys() & names}
        names = [latest.get(name, name) for name in names] if own else names
        builds.append(Build(build, names, seconds[rows], failed[rows], _paths(changed, rows), own))
    return builds


def _refuse_namesakes(table: Table) -> None:
    """Tests of one name in two classes would be taken for runs of one test."""
    builds, tests = table.column("build"), table.column("test")
    for owners in (column for column in table.columns if column.name in _OWNERS):
        runs = builds.codes.astype(np.int64) * len(tests.texts) + tests.codes
        _, firsts, same_run = np.unique(runs, return_index=True, return_inverse=True)
        if (differs := owners.codes != owners.codes[firsts][same_run]).any():
            problem = f"is in more than one {owners.name}; put that in the name of each test"
            raise table.bad_cell(tests, tests.text(int(differs.argmax())), problem)


def _paths(column: Column | None, rows: Indices) -> tuple[str, ...]:
    cells = set(column.cells(rows)) if column else set()
    paths = {path.strip() for cell in cells for path in re.split(r"[|\n]", cell)}
    return tuple(sorted(path for path in paths if path.lower() not in MISSING))


def _seconds(table: Table) -> NDArray[np.float64]:
    column = table.find("duration")
    if column is None:
        return np.full(len(table.lines), np.nan)
    title = heading(column.title)
    unit = max((unit for unit in _UNITS if title.endswith(unit)), key=len, default="s")
    return read_amounts(table, column, partial(_duration, _UNITS[unit]))


def _duration(scale: float, text: str, point: str) -> float | None:
    """The seconds in 1.5, 1500 ms or 0:00:01.5."""
    if (value := number(text, point)) is not None:
        return value * scale
    if clock := re.fullmatch(r"(\d{1,4}):(\d\d):(\d\d([.,]\d+)?)", text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    measure = re.fullmatch(r"(.*\d) ?([a-z]+)", plain(text))
    if measure and measure[2] in _UNITS and (value := number(measure[1], point)) is not None:
        return value * _UNITS[measure[2]]
    return None


def _failures(table: Table) -> NDArray[np.float64]:
    column = table.column("failed")
    title, values = heading(column.title), []
    for text in column.texts:
        value = math.nan if plain(text) in MISSING else _OUTCOMES.get(heading(text))
        if value is None:
            if (is_true := truth(text)) is None:
                raise table.bad_cell(column, text, "is no outcome; write passed, failed or skipped")
            if title not in _FAILED + _PASSED:
                problem = "may mean passed or failed; name the column 'failed' or 'passed'"
                raise table.bad_cell(column, text, problem)
            value = float(is_true == (title in _FAILED))
        values.append(value)
    return np.array(values)[column.codes]
