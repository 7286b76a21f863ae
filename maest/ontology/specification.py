"""A job's specification: Python files, which a worker runs, and the rows of tables."""

from __future__ import annotations

from .model import Model


class Operand(Model):
    """A cell's text in each way that it can be read. A parameter's type chooses among them."""

    text: str
    # As a Python literal or a number, or else as text; encoded as in a case.
    plain: str
    # Quoted text, and any value in TOML, is what it is whatever the parameter.
    is_exact: bool = False
    truth: bool | None = None
    moment: str = ""
    # Why it cannot be taken as a number, though it looks like one.
    problem: str = ""


class Cell(Model):
    """`tests` are comparisons such as `>= 18`, where the text can be read so."""

    whole: Operand
    is_any: bool = False
    tests: tuple[tuple[str, Operand], ...] = ()


class Row(Model):
    file: str
    place: str
    unit: str = ""
    cells: dict[str, Cell]
    result: Operand | None = None
    raises: str = ""


class Specification(Model):
    files: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
