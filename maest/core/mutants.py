"""A mutant is one small patch to a file."""

from __future__ import annotations

from typing import NamedTuple

from .text import printable

# The first line and column, and the last line and the column after. As in `ast`, lines count
# from 1, and columns count UTF-8 bytes from 0.
Span = tuple[int, int, int, int]


def encloses(outer: Span, inner: Span) -> bool:
    return outer[:2] <= inner[:2] and inner[2:] <= outer[2:]


def lines_of(source: str) -> list[bytes]:
    return source.encode().splitlines(keepends=True)


class Mutant(NamedTuple):
    """`id` outlasts edits elsewhere. `scope` is the function or class that it is in, if any."""

    id: str
    file: str
    span: Span
    original: str
    replacement: str
    operator: str
    scope: str

    def patched(self, lines: list[bytes]) -> list[bytes]:
        first, start, last, end = self.span
        middle = lines[first - 1][:start] + self.replacement.encode() + lines[last - 1][end:]
        return [*lines[: first - 1], *middle.splitlines(keepends=True), *lines[last:]]

    @property
    def change(self) -> str:
        """In a few words."""
        before, after = (printable(" ".join(t.split()), 50) for t in self[3:5])
        is_dropped = self.replacement in ("", "pass")
        return f"`{before}` is dropped" if is_dropped else f"`{before}` becomes `{after}`"
