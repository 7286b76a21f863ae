"""Lines of a report, and how they reach the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator

from ..core.text import printable

RED, YELLOW, GREEN, BOLD = "1;31", "33", "1;32", "1"

Line = tuple[str, str]


def show(lines: Iterable[Line]) -> None:
    colour = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    encoding = sys.stdout.encoding or "utf-8"
    for text, style in lines:
        text = printable(text, limit=2000).encode(encoding, "backslashreplace").decode(encoding)
        print(f"\x1b[{style}m{text}\x1b[0m" if colour and style else text)
    sys.stdout.flush()


def undone_lines(failures: Iterable[str]) -> Iterator[Line]:
    for failure in failures:
        first, *rest = failure.splitlines()
        yield f"maest left work undone: {first}", YELLOW
        yield from ((f"  {line}", "") for line in rest)
