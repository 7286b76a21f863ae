"""Works out from the opening lines of a coverage matrix where its header, names and cells are."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UsageError
from ..core.text import printable
from .columns import bad_line, heading, plain
from .numerals import MISSING, any_number, truth
from .tables import SEPARATORS, TEST_HEADINGS, Row, spellings, split_line

NAME_HEADINGS = [*TEST_HEADINGS, *spellings("tests test_cases test_no case name names id")]
ELEMENT_HEADINGS = spellings(
    "element element_id elements line lines statement statements stmt branch function method"
    " block file requirement entity covers"
)
_INDEX_HEADINGS = "", "unnamed_0", "index"
_OTHER_FIGURES = "total", "sum", "duration", "time", "seconds", "cost", "priority"
_REMARKS = "note", "notes", "remark", "remarks", "comment", "comments", "description"
_MARKS = dict.fromkeys("x*\N{CHECK MARK}\N{HEAVY CHECK MARK}", True)
_MARKS |= dict.fromkeys(["", ".", "-"], False)
# So many counts in a row are unlikely to be 1, 2, 3... by chance.
_UNLIKELY_RUN = 5
_ASK_FOR_HEADER = "start with a header like test,e1,e2, or e1,e2 if the tests have no names"


class Layout(NamedTuple):
    first_line: int
    header: list[str] | None
    name_at: int | None
    columns: Sequence[int]
    may_be_short: bool


@lru_cache(maxsize=1 << 16)
def mark(cell: str) -> bool | None:
    """Whether the cell says covered; None if it is no cell of a matrix."""
    if (known := _MARKS.get(plain(cell), truth(cell))) is not None:
        return known
    hits = any_number(cell)
    return True if hits is not None and hits > 0 else None


def find_separator(lines: Sequence[str]) -> str:
    def marks(separator: str) -> int:
        cells = (cell for line in lines for cell in split_line(line[:1000], separator))
        return sum(mark(cell) is not None for cell in cells if cell)

    used = [s for s in SEPARATORS if s in lines[-1] or 2 * sum(s in x for x in lines) > len(lines)]
    return max(used, key=marks, default=" ")


def find_layout(path: Path, rows: list[Row]) -> Layout:
    header, rows = _split_header(path, rows)
    body = [cells for _, cells in rows]
    values = {cell for cells in body for cell in cells[1:]}
    is_blank_style = "" in values and all(mark(value) is not False for value in values if value)
    lengths = Counter(len(c) if is_blank_style else _length(c) for c in body)
    width = max(lengths) if is_blank_style else _usual_width(body)
    if header and _length(header) == width - 1 and header[0] and _place_of_names(header) is None:
        # R leaves out the heading of the row names.
        header = ["", *header] if _has_names(body) or not is_blank_style else header
    name_at = _place_of_names(header) if header else None
    if name_at is None and (_has_names(body) or (header and _is_index(header[0]))):
        name_at = 0
    if header:
        _refuse_other_tables(path, header, rows)
        columns = [
            at for at in range(len(header)) if at != name_at and _is_element(header, body, at)
        ]
    else:
        columns = list(range(name_at is not None, width))
    if name_at is None and len(body) > 2 and width > 1:
        firsts, others = [cells[0] for cells in body], [cells[1:] for cells in body]
        if _ascends(firsts) and (_is_binary(others) or _is_run(firsts, _UNLIKELY_RUN)):
            problem = f"the first column ({', '.join(firsts[:3])}...) may be names or hit counts"
            raise bad_line(path, rows[0][0], f"{problem}; head it 'test' if it is names")
    return Layout(rows[0][0], header, name_at, columns, is_blank_style)


def _is_element(header: list[str], body: list[list[str]], at: int) -> bool:
    if at == 0 and _is_index(header[0]):
        return False
    if header[at] and header[at].lower() not in _REMARKS:
        return True
    return any(mark(cell) is not None for cells in body for cell in cells[at : at + 1] if cell)


def _length(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def _usual_width(body: list[list[str]]) -> int:
    [(width, _)] = Counter(map(len, body)).most_common(1)
    return max(_length(cells) for cells in body if len(cells) == width)


def _is_index(cell: str) -> bool:
    return heading(cell) in _INDEX_HEADINGS


def _place_of_names(header: list[str]) -> int | None:
    """Among the elements there may be one called 'name', so only the ends are searched."""
    last = _length(header) - 1
    if last > 0 and _is_index(header[0]) and heading(header[1]) in NAME_HEADINGS:
        return 1
    if heading(header[0]) in NAME_HEADINGS:
        return 0
    return last if heading(header[last]) in TEST_HEADINGS else None


def _has_names(body: list[list[str]]) -> bool:
    return 2 * sum(mark(cells[0]) is None for cells in body) >= len(body)


def _is_binary(body: Sequence[Sequence[str]]) -> bool:
    return not any((any_number(cell) or 0) > 1 for cell in {c for cells in body for c in cells})


def _ascends(cells: Sequence[str]) -> bool:
    values = (any_number(cell) if cell else math.nan for cell in cells)
    is_rising = all(a is not None and b is not None and a < b for a, b in pairwise(values))
    return len(cells) > 1 and is_rising and not _is_binary([cells])


def _is_run(cells: Sequence[str], shortest: int) -> bool:
    first, last = any_number(cells[0]), any_number(cells[-1])
    return len(cells) >= shortest and (first, last) in ((0, len(cells) - 1), (1, len(cells)))


def _is_wording(cells: list[str]) -> bool:
    """A header or a title, as against a test with a mistyped cell."""
    filled = [cell for cell in cells[1:] or cells if cell]
    if _place_of_names(cells) is not None and len(set(filled)) == len(filled):
        return True
    words = [cell for cell in filled if mark(cell) is None and plain(cell) not in MISSING]
    # Elements may be called x, y and z.
    marks = [cell for cell in cells if cell and mark(cell) is not None]
    is_lettered = len(set(marks)) == len(marks) and all(cell in "xynXYN" for cell in marks)
    return bool(words) and (is_lettered or (len(words) > len(marks) and not {"0", "1"} & {*marks}))


def _split_header(path: Path, rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    """The header, if there is one, and the rows of tests."""
    width = _usual_width([cells for _, cells in rows[len(rows) // 2 :]])
    header, unsure = None, []
    for at, (number, cells) in enumerate(rows):
        is_wording = _is_wording(cells)
        has_gaps = len(cells) < width - 1 or "" in cells[1:width] or _length(cells) == 1 < width
        is_title = has_gaps and mark(cells[0]) is None and (is_wording or _length(cells) == 1)
        is_title &= _length(cells) == 1 or _place_of_names(cells) is None
        if cells[0].startswith("# ") and _length(cells) < width - 1 and not header:
            continue
        if is_title and not (header and _length(header) >= width - 1):
            unsure.append(rows[at])
        elif not is_title and is_wording:
            if header and _length(header) >= width and _place_of_names(header) is not None:
                break
            header, unsure = cells, []
        elif not header and _is_numbering(path, number, cells, [c for _, c in rows[at + 1 :]]):
            header, unsure = cells, []
        else:
            break
    else:
        at = len(rows) if len(rows) == 1 or not header else at
    rows = rows[at:]
    if not rows:
        raise UsageError(f"{path} has no rows of 0 and 1; give each test one")
    if header and _length(header) < width - 1 and _place_of_names(header) is None:
        header = None
    body = [cells for _, cells in rows]
    if unsure and _has_names(body) and any("" in cells[:width] for cells in body):
        number, cells = unsure[-1]
        problem = f"'{printable(','.join(cells), 60)}' may be a title or a test"
        raise bad_line(path, number, f"{problem}; {_ASK_FOR_HEADER}")
    return header, rows


def _is_numbering(path: Path, number: int, cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row of numbers is the header."""
    if not below:
        return False
    has_corner = not cells[0] or mark(cells[0]) is None
    labels = cells[has_corner : _length(cells)]
    if not cells[0] and (_has_names(below) or _is_run(labels, 2)):
        return len(set(labels)) == len(labels)
    if not _ascends(labels):
        return False
    is_above_binary = _is_binary([row[has_corner:] for row in below])
    is_named = has_corner and bool(cells[0])
    if _is_run(labels, _UNLIKELY_RUN) or (_is_run(labels, 2) and is_above_binary and not is_named):
        return True
    if is_above_binary or _is_run(labels, 3) or len(labels) > _UNLIKELY_RUN + 2:
        problem = f"'{printable(','.join(cells), 40)}' may be a header or hit counts"
        raise bad_line(path, number, f"{problem}; {_ASK_FOR_HEADER}")
    return False


def _refuse_other_tables(path: Path, header: list[str], rows: list[Row]) -> None:
    if heading(header[0]) in ELEMENT_HEADINGS and not _is_binary_column(rows, 0):
        raise UsageError(
            f"{path} has a row for each '{printable(header[0])}'; transpose it: rows are tests"
        )
    for at, cell in enumerate(header):
        if cell.lower() in _OTHER_FIGURES and not _is_binary_column(rows, at):
            raise UsageError(f"{path}: '{cell}' is not an element; remove or rename the column")


def _is_binary_column(rows: list[Row], at: int) -> bool:
    cells = [cell for _, cells in rows for cell in cells[at : at + 1]]
    return _is_binary([cells]) and None not in map(mark, cells)
