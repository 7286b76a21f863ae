"""Reads a coverage matrix, with a row for each test and a column for each element of the code."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UsageError
from ..core.text import printable
from .arrays import Matrix, check_size, from_pairs, read_arrays
from .columns import TOTALS, bad_line, heading
from .layouts import ELEMENT_HEADINGS, NAME_HEADINGS, Layout, find_layout, find_separator, mark
from .tables import (
    DIFFERENT_HEADER,
    OPENING_LINES,
    is_decoration,
    opened,
    parse_table,
    split_line,
    text_blocks,
    wrong_width,
)

__all__ = ["Matrix", "read_matrix"]

LARGEST_TEXT = 2000 << 20
_OPENING_SIZE = 2 << 20
_CONTENT = re.compile(r'[^\s,;|"]')
_QUOTED_NAME = re.compile(r' *"((?:[^"]|"")*)" *')

_Line = tuple[int, str]
_Test = tuple[int, str | None, NDArray[np.bool_]]


def read_matrix(path: Path) -> Matrix:
    with opened(path) as file:
        if file.peek(6).startswith((b"PK\3\4", b"PK\5\6", b"\x93NUMPY")):
            return read_arrays(path, file)
        return _read_text(path, text_blocks(path, file, LARGEST_TEXT))


def _read_text(path: Path, blocks: Iterator[str]) -> Matrix:
    head: list[str] = []
    for block in blocks:
        head.append(block)
        if sum(map(len, head)) > _OPENING_SIZE and sum(text.count("\n") for text in head) > 3:
            break
    opening = list(islice(_lines(head), OPENING_LINES))
    if not opening:
        raise UsageError(f"{path} is empty")
    blocks = chain(head, blocks)
    separator = find_separator([line for _, line in opening])
    if separator == " " and _is_picture(opening):
        return _collect(path, _drawn_tests(path, _lines(blocks)))
    rows = [(number, split_line(line, separator)) for number, line in opening]
    if any(_heads_pairs(cells) for _, cells in rows):
        return _read_pairs(path, blocks)
    layout = find_layout(path, rows)
    return _collect(path, _tests(path, _lines(blocks), separator, layout))


def _lines(blocks: Iterable[str]) -> Iterator[_Line]:
    for number, line in enumerate(chain.from_iterable(map(io.StringIO, blocks)), 1):
        if _CONTENT.search(line) and not is_decoration(line):
            yield number, line.rstrip("\n")


def _collect(path: Path, tests: Iterable[_Test]) -> Matrix:
    packed, count, elements = bytearray(), 0, 0
    lines: dict[str, int] = {}
    for count, (number, name, row) in enumerate(tests, 1):
        elements = elements or len(row)
        check_size(path, count, elements)
        if len(row) != elements:
            problem = f"{len(row):,} marks, where the first test has {elements:,}"
            raise bad_line(path, number, f"{problem}; give each test one for every element")
        if name == "" or (count > 1 and bool(name) != bool(lines)):
            raise bad_line(path, number, "some tests have no name; name all of them or none")
        if name and lines.setdefault(name, number) != number:
            problem = f"'{printable(name, 100)}' is on line {lines[name]} too"
            raise bad_line(path, number, f"{problem}; give each test one row and its own name")
        packed += np.packbits(row, bitorder="little").tobytes()
    check_size(path, count, elements)
    if name and name.lower() in TOTALS:
        raise bad_line(path, number, "a total is not a test; remove the row")
    covered = np.frombuffer(packed, np.uint8).reshape(count, -1)
    return Matrix(covered, elements, list(lines) or None)


def _heads_pairs(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    names = set(map(heading, filled)) if len(filled) == 2 else set()
    return not names.isdisjoint(NAME_HEADINGS) and not names.isdisjoint(ELEMENT_HEADINGS)


def _read_pairs(path: Path, blocks: Iterable[str]) -> Matrix:
    """A row for each test and element that it covers; a test with no element covers nothing."""
    headings = {"test": NAME_HEADINGS, "element": ELEMENT_HEADINGS}
    table = parse_table(path, blocks, headings, list(headings), optional_end="element")
    tests, elements = table.filled("test"), table.column("element")
    if len(tests.texts) == len(table.lines) and set(elements.texts) <= {"0", "1"}:
        problem = "may name an element or say if one is covered; rename the elements or the column"
        raise table.bad_cell(elements, elements.texts[0], problem)
    is_pair = elements.where(bool)
    elements = elements.only(is_pair)
    shape = len(tests.texts), len(elements.texts)
    covered = from_pairs(path, shape, tests.codes[is_pair], elements.codes)
    return Matrix(covered, shape[1], tests.texts)


def _drawn(line: str) -> tuple[str | None, str] | None:
    """The name and the marks in `login ..XX.` or `00110`."""
    *names, marks = line.strip().rsplit(None, 1)
    last_word = names[0].split()[-1] if names else "name"
    if re.fullmatch(r"[.xX]{2,}", marks) or (
        re.fullmatch(r"[01]{2,}", marks) and mark(last_word) is None
    ):
        return names[0] if names else None, marks
    return None


def _is_picture(opening: list[_Line]) -> bool:
    drawn = [found[1] for _, line in opening if (found := _drawn(line))]
    return 2 * len(drawn) > len(opening) or bool(drawn and set(drawn[-1]) <= set(".xX"))


def _drawn_tests(path: Path, lines: Iterable[_Line]) -> Iterator[_Test]:
    has_begun = False
    for number, line in lines:
        if found := _drawn(line):
            has_begun = True
            marks = np.frombuffer(found[1].encode(), np.uint8)
            yield number, found[0], marks > ord("0")
        elif has_begun or re.search(r"[.xX]{2}|\.[xX]|[xX]\.|(^|\s)[01]{2}\S*\s*$", line):
            raise bad_line(path, number, f"'{printable(line, 60)}' is not like ..XX.; correct it")


def _tests(path: Path, lines: Iterable[_Line], separator: str, layout: Layout) -> Iterator[_Test]:
    check_size(path, 1, len(layout.columns))
    names = layout.name_at is not None
    is_plain = not layout.name_at and layout.columns[-1] == len(layout.columns) - 1 + names
    corner = [cell.lower() for cell in (layout.header or [])[: 1 if names else 2]]
    for number, line in lines:
        if number < layout.first_line:
            continue
        name, marks = _split_name(line, separator) if names else (None, line)
        # A header of numbers would pass for hit counts where joined files repeat it.
        is_header = corner and split_line(line[:200].lower(), separator)[: len(corner)] == corner
        row = _quick_row(marks, separator, len(layout.columns)) if is_plain else None
        if row is not None and not is_header:
            yield number, name, row
        elif test := _careful_test(path, number, split_line(line, separator), layout):
            yield test


def _split_name(line: str, separator: str) -> tuple[str, str]:
    if quoted := _QUOTED_NAME.match(line):
        return quoted[1].replace('""', '"').strip(), line[quoted.end() :].removeprefix(separator)
    name, _, marks = line.lstrip(" ").partition(separator)
    return name.strip(), marks


def _quick_row(text: str, separator: str, elements: int) -> NDArray[np.bool_] | None:
    """Reads the usual marks with no step of Python for each cell; None if it cannot."""
    gap, data = separator.encode(), text.encode()
    if len(data) == 2 * elements - 1:
        codes = np.frombuffer(data, np.uint8)
        if (codes[1::2] == gap[0]).all() and ((digits := codes[::2] - ord("0")) < 10).all():
            return digits.astype(bool)
    if b'"' in data:
        if data.count(b'"' + gap + b'"') != data.count(gap):
            return None
        data = data.replace(b'"', b"")
    if b" " in data:
        data = b" ".join(data.split()) if gap == b" " else data.replace(gap + b" ", gap)
    if others := data.translate(None, b"0123456789." + gap):
        if others.strip(b"xX"):
            data = data.lower().replace(b"false", b"0").replace(b"true", b"1")
        if data.translate(None, b"0123456789.xX" + gap):
            return None
    # Without its zeros, a cell is empty unless it says covered.
    codes = np.frombuffer(gap + data.translate(None, b"0.") + gap, np.uint8)
    row = np.diff(np.flatnonzero(codes == gap[0])) > 1
    extra = len(row) - elements
    return row[:elements] if extra >= 0 and data.endswith(gap * extra) else None


def _careful_test(path: Path, number: int, cells: list[str], layout: Layout) -> _Test | None:
    width = max(layout.columns[-1], layout.name_at or 0) + 1
    if layout.header and [c.lower() for c in cells if c] == [c.lower() for c in layout.header if c]:
        return None
    headed = (at + 1 for at, cell in enumerate(layout.header or ()) if cell)
    if (len(cells) < width and not layout.may_be_short) or any(cells[max([width, *headed]) :]):
        if cells[0].startswith("# "):
            return None
        raise wrong_width(path, number, cells, width)
    cells += [""] * (width - len(cells))
    if layout.header and sorted(filter(None, cells)) == sorted(filter(None, layout.header)):
        raise bad_line(path, number, DIFFERENT_HEADER)
    row = [mark(cells[at]) for at in layout.columns]
    if None in row:
        at = layout.columns[row.index(None)]
        problem = f"'{printable(cells[at], 60)}' in column {at + 1} is not 0, 1, X or a hit count"
        raise bad_line(path, number, f"{problem}; correct it or remove the column")
    return number, None if layout.name_at is None else cells[layout.name_at], np.array(row)
