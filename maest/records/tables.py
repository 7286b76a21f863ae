"""Reads CSV, gzipped or not, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from ..core.errors import UsageError
from ..core.text import counted, printable
from .columns import Column, Indices, Table, bad_line, heading

SEPARATORS = "\t;,|"
LARGEST_TABLE = 512 << 20
LONGEST_LINE = 16 << 20
MOST_LINES = 5_000_000
MOST_CELLS = 50_000_000
MOST_COLUMNS = 1_000
OPENING_LINES = 50
DIFFERENT_HEADER = "this header differs from the first; give all parts the same columns"

Row = tuple[int, list[str]]
# For each column, the headings that it may have, best first.
Headings = Mapping[str, Sequence[str]]

_DECORATION = re.compile(r"\s*(```\w*|sep=.|[|: ]*---[-|:+ ]*)[\s,;]*", re.IGNORECASE)


def spellings(headings: str) -> list[str]:
    """Each heading with and without its underscores, so that TestName is test_name."""
    return [form for name in headings.split() for form in (name, name.replace("_", ""))]


TEST_HEADINGS = spellings("test test_name test_id test_case test_case_name test_case_id node_id tc")


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{path} is damaged or cut short; compress it again") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None


def too_large(path: Path, limit: str) -> UsageError:
    return UsageError(f"{path} is past the limit of {limit}; give a part of it")


def text_blocks(path: Path, file: io.BufferedReader, largest: int) -> Iterator[str]:
    """The text in runs of whole lines."""
    is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
    stated, limit = path.stat().st_size, f"{largest >> 20:,} MB of text"
    if is_gzipped and stated > 4:
        file.seek(-4, io.SEEK_END)
        # These bytes are the size unless the file is cut short; deflate packs 1,032 to 1 at most.
        if largest < int.from_bytes(file.read(4), "little") <= stated * 1032:
            raise too_large(path, f"{limit}, or is cut short")
        file.seek(0)
    size = lines = 0
    with io.TextIOWrapper(gzip.open(file) if is_gzipped else file, encoding="utf-8-sig") as text:
        while block := text.read(1 << 20):
            block += (ending := text.readline(LONGEST_LINE))
            size, lines = size + len(block), lines + block.count("\n")
            if max(size, stated) > largest:
                raise too_large(path, limit)
            if len(ending) == LONGEST_LINE:
                raise too_large(path, f"{LONGEST_LINE >> 20} MB a line")
            if lines > MOST_LINES:
                raise too_large(path, counted(MOST_LINES, "line"))
            if "\0" in block:
                raise UnicodeError
            # Each of the files that were joined into this one may have begun with a mark.
            yield block.replace("\N{BYTE ORDER MARK}", "")


def is_decoration(line: str) -> bool:
    """Markdown's fences and rules, and Excel's note of the separator."""
    return len(line) < LONGEST_LINE >> 4 and bool(_DECORATION.fullmatch(line))


def split_line(line: str, separator: str) -> list[str]:
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        csv.field_size_limit(2 * LONGEST_LINE)
        line = line.strip() if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def read_table(path: Path, headings: Headings, needed: Sequence[str], optional_end: str) -> Table:
    with opened(path) as file:
        # Held whole, so that a file past a limit is refused before any of it is parsed.
        blocks = list(text_blocks(path, file, LARGEST_TABLE))
    return parse_table(path, blocks, headings, needed, optional_end)


def parse_table(
    path: Path, blocks: Iterable[str], headings: Headings, needed: Sequence[str], optional_end: str
) -> Table:
    """A row may stop before the column `optional_end`, if that is the last."""
    blocks = iter(blocks)
    first = next(blocks, "")
    start, separator, header = _find_header(path, first, headings, needed)
    while not header[-1]:
        header.pop()
    if len(header) > MOST_COLUMNS:
        raise too_large(path, counted(MOST_COLUMNS, "column"))
    names = _name_columns(header, headings)
    rows = _rows(path, chain([first], blocks), separator, start)
    table = Table(path, separator, *_gather(path, rows, names, header, names[-1] == optional_end))
    table = _without_repeated_headers(table, headings, needed)
    if not len(table.lines):
        raise UsageError(f"{path} has a header but no rows")
    return table


def _name_columns(header: Sequence[str], headings: Headings) -> list[str]:
    names = [heading(cell) for cell in header]
    for name, synonyms in headings.items():
        best = next((synonym for synonym in synonyms if synonym in names), None)
        names = [name if other == best else other for other in names]
    return names


def _find_header(
    path: Path, text: str, headings: Headings, needed: Sequence[str]
) -> tuple[int, str, list[str]]:
    if not text.strip():
        raise UsageError(f"{path} is empty")
    found = []
    for number, line in enumerate(text.split("\n", OPENING_LINES)[:OPENING_LINES], 1):
        for separator in SEPARATORS + " ":
            cells = split_line(line[: 100 * MOST_COLUMNS], separator)
            names = _name_columns(cells, headings)
            missing = [name for name in needed if name not in names]
            known = len(headings.keys() & names)
            # A title may hold the same words as a header, so the fullest match wins.
            rank = len(missing), separator == " ", -known, -sum(map(bool, cells))
            found.append((rank, number, separator, cells, missing, line))
    _, number, separator, cells, missing, line = min(found)
    if missing:
        problem = f"'{printable(line, 80)}' has no column {' or '.join(map(repr, missing))}"
        raise bad_line(path, number, f"{problem}; the header should be like {','.join(headings)}")
    return number, separator, cells


def _rows(path: Path, blocks: Iterable[str], separator: str, start: int) -> Iterator[Row]:
    csv.field_size_limit(2 * LONGEST_LINE)
    # A strict reader finds an unclosed quote, but takes no spaces after a closed one.
    padding = re.compile(rf'"(?<!"") +(?=[{separator.strip()}\n])')
    lines = chain.from_iterable(io.StringIO(padding.sub('"', block)) for block in blocks)
    reader = csv.reader(
        islice(lines, start, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = start + 1
    try:
        for cells in reader:
            if (text := "".join(cells).strip()) and not (text[0] in "`-:" and is_decoration(text)):
                yield number, cells
            number = start + reader.line_num + 1
    except csv.Error:
        problem = 'a quote is not closed; write a quote inside a quoted cell as ""'
        raise bad_line(path, number, problem) from None


def _gather(
    path: Path, rows: Iterator[Row], names: list[str], header: list[str], may_be_short: bool
) -> tuple[Indices, list[Column], set[int]]:
    width, lines = len(names), array("i")
    codes, short = [array("i") for _ in names], set()
    texts: list[dict[str, int]] = [defaultdict(count().__next__) for _ in names]
    while batch := list(islice(rows, 256)):
        for number, cells in batch:
            if len(cells) == width:
                continue
            if len(cells) < width - may_be_short or "".join(cells[width:]).strip():
                if cells[0].startswith("# "):
                    cells.clear()
                    continue
                raise wrong_width(path, number, cells, width)
            if len(cells) < width:
                short.add(number)
            cells[:] = [*cells, ""][:width]
        lines.extend([number for number, cells in batch if cells])
        by_column = zip(*[cells for _, cells in batch if cells], strict=True)
        for column, code_of, column_cells in zip(codes, texts, by_column, strict=False):
            column.fromlist(list(map(code_of.__getitem__, column_cells)))
        if len(lines) * width > MOST_CELLS:
            raise too_large(path, counted(MOST_CELLS, "cell"))
    columns = [Column.of(*parts) for parts in zip(names, header, texts, codes, strict=True)]
    return np.asarray(lines), columns, short


def wrong_width(path: Path, number: int, cells: Sequence[str], width: int) -> UsageError:
    found = f"'{printable(','.join(cells), 60)}' has {counted(len(cells), 'cell')}, not {width:,}"
    fix = "quote cells that hold the separator" if len(cells) > width else "fill in or remove it"
    return bad_line(path, number, f"{found}; {fix}")


def _without_repeated_headers(table: Table, headings: Headings, needed: Sequence[str]) -> Table:
    words = {*chain(*headings.values()), *(column.name for column in table.columns)} - {""}
    is_header = np.ones(len(table.lines), bool)
    for column in map(table.column, needed):
        is_header &= column.where(lambda text: heading(text) in words)
    expected = [column.name for column in table.columns]
    for row in np.flatnonzero(is_header).tolist():
        names = _name_columns([column.text(row) for column in table.columns], headings)
        if not set(needed) <= set(names):
            is_header[row] = False
        elif names != expected:
            raise bad_line(table.path, table.lines[row], DIFFERENT_HEADER)
    return table.only(~is_header) if is_header.any() else table
