"""The columns of a table, each held as its distinct texts so that a text is parsed once."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UsageError
from ..core.text import printable

Indices = NDArray[np.integer]

TOTALS = "total", "totals", "grand total"


def heading(text: str) -> str:
    """'Max CC ', 'max-cc' and 'MAX_CC' are one heading."""
    return "_".join(re.findall(r"[^\W_]+", plain(text)))


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def bad_line(path: Path, number: int, problem: str) -> UsageError:
    return UsageError(f"{path}, line {number}: {problem}")


class Column(NamedTuple):
    name: str
    title: str  # as the file has it
    texts: list[str]  # distinct, in order of first appearance
    codes: Indices  # for each row, its place in `texts`

    @classmethod
    def of(cls, name: str, title: str, texts: Iterable[str], codes: Sequence[int]) -> Column:
        places: dict[str, int] = {}
        merged = [places.setdefault(text.strip(), len(places)) for text in texts]
        return cls(name, title, list(places), np.array(merged, np.int32)[np.asarray(codes)])

    def text(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def cells(self, rows: Indices) -> list[str]:
        return list(map(self.texts.__getitem__, self.codes[rows].tolist()))

    def where(self, holds: Callable[[str], bool]) -> NDArray[np.bool_]:
        return np.array([holds(text) for text in self.texts], bool)[self.codes]

    def only(self, rows: NDArray[np.bool_]) -> Column:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return self._replace(texts=[self.texts[code] for code in used], codes=codes)

    def latest_spellings(self, periods: Iterable[Indices]) -> dict[str, str]:
        """Names that differ only as case does are one name, unless some period has both."""
        sizes = Counter(forms := list(map(plain, self.texts)))
        form_of = {t: form for t, form in zip(self.texts, forms, strict=True) if sizes[form] > 1}
        latest: dict[str, str] = {}
        distinct = set()
        for rows in periods if form_of else ():
            names = form_of.keys() & self.cells(rows)
            latest |= {form_of[name]: name for name in names}
            distinct |= {form for form, n in Counter(map(form_of.get, names)).items() if n > 1}
        same = {name: latest[form] for name, form in form_of.items() if form not in distinct}
        return {name: now for name, now in same.items() if name != now}

    def blanked(self, rows: Indices) -> Column:
        """As if those rows had been left empty."""
        codes = self.codes.copy()
        codes[rows] = len(self.texts)
        blanked = Column.of(self.name, self.title, [*self.texts, ""], codes.tolist())
        return blanked.only(np.ones(len(codes), bool))


class Table(NamedTuple):
    path: Path
    separator: str
    lines: Indices
    columns: list[Column]
    short_lines: set[int]  # those that stop before the last column

    def find(self, name: str) -> Column | None:
        found = [column for column in self.columns if column.name == name]
        if len(found) > 1:
            problem = f"has {len(found)} columns named '{printable(found[0].title, 60)}'"
            raise UsageError(f"{self.path} {problem}; rename or remove all but one")
        return found[0] if found else None

    def column(self, name: str) -> Column:
        column = self.find(name)
        assert column is not None
        return column

    def filled(self, name: str) -> Column:
        column = self.column(name)
        if "" in column.texts:
            raise self.bad_cell(column, "", "is empty; fill it in or remove the row")
        return column

    def only(self, rows: NDArray[np.bool_]) -> Table:
        columns = [column.only(rows) for column in self.columns]
        return self._replace(lines=self.lines[rows], columns=columns)

    def bad_cell(self, column: Column, text: str, problem: str) -> UsageError:
        line = self.lines[np.argmax(column.codes == column.texts.index(text))]
        value = f" '{printable(text, 60)}'" if text else ""
        return bad_line(self.path, line, f"{printable(column.title, 60)}{value} {problem}")
