"""Lines of a report, and how they reach the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

from ..core.text import printable

if TYPE_CHECKING:
    from ..ontology.reasoning import Doubt

RED, YELLOW, GREEN, BOLD = "1;31", "33", "1;32", "1"
_MOST_WARNINGS = 10

Line = tuple[str, str]


def show(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    encoding = stream.encoding or "utf-8"
    for text, style in lines:
        text = printable(text, limit=2000).encode(encoding, "backslashreplace").decode(encoding)
        print(f"\x1b[{style}m{text}\x1b[0m" if colour and style else text, file=stream)
    stream.flush()


def warning_lines(warnings: Sequence[Doubt]) -> Iterator[Line]:
    yield from ((f"WARNING {doubt.message}", YELLOW) for doubt in warnings[:_MOST_WARNINGS])
    if rest := len(warnings[_MOST_WARNINGS:]):
        yield f"and {rest:,} more, which --json gives", YELLOW


def undone_lines(failures: Iterable[str]) -> Iterator[Line]:
    for failure in failures:
        first, *rest = failure.splitlines()
        yield f"maest left work undone: {first}", YELLOW
        yield from ((f"  {line}", "") for line in rest)
