"""A file as the compiler has preprocessed it, parsed by libclang. No macro hides any code there."""

from __future__ import annotations

import bisect
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clang import cindex

_MARKER = re.compile(rb'^# (\d+) "((?:[^"\\]|\\.)*)"(.*)\n', re.MULTILINE)
# gcc's own types, which its headers use.
_FLOATS = {
    "32": "float",
    "64": "double",
    "32x": "double",
    "64x": "long double",
    "128": "long double",
}
_TRANSPARENT = ("UNEXPOSED_EXPR", "PAREN_EXPR")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class Node:
    """Asking libclang is slow, so each answer is kept."""

    def __init__(self, cursor: Any, parent: Node | None, text: bytes) -> None:
        self.cursor, self.parent, self._text = cursor, parent, text
        try:
            self.kind: str = cursor.kind.name
        except ValueError:  # One that the bindings do not know.
            self.kind = "UNKNOWN"
        self.children = [Node(child, self, text) for child in cursor.get_children()]

    @functools.cached_property
    def name(self) -> str:
        return str(self.cursor.spelling)

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        extent = self.cursor.extent
        return extent.start.offset, extent.end.offset

    @property
    def text(self) -> str:
        return " ".join(_MARKER.sub(b"", self._text[slice(*self.span)]).decode("latin-1").split())

    @functools.cached_property
    def operator(self) -> str:
        (start, end), inner = self.span, [child.span for child in self.children]
        if len(inner) == 2:
            around = self._text[inner[0][1] : inner[1][0]]
        else:
            around = (
                self._text[start : inner[0][0]] + self._text[inner[0][1] : end] if inner else b""
            )
        return _MARKER.sub(b"", around).decode("latin-1").strip()

    @property
    def bare(self) -> Node:
        """Without brackets and implicit casts."""
        return (
            self.children[0].bare if self.kind in _TRANSPARENT and len(self.children) == 1 else self
        )

    @property
    def outermost(self) -> Node:
        """With the brackets and casts around it."""
        is_wrapped = self.parent and self.parent.kind in (*_TRANSPARENT, "CSTYLE_CAST_EXPR")
        return self.parent.outermost if self.parent and is_wrapped else self

    @property
    def condition(self) -> Node | None:
        """The child that decides which way it goes."""
        if self.kind in ("IF_STMT", "WHILE_STMT", "CONDITIONAL_OPERATOR"):
            return self.children[0]
        if self.kind == "DO_STMT":
            return self.children[-1]
        return self.clauses[1] if self.kind == "FOR_STMT" else None

    @functools.cached_property
    def clauses(self) -> list[Node | None]:
        """Of a `for`. libclang leaves out those that are empty."""
        found: list[Node | None] = [None] * 3
        place, end = 0, self.span[0]
        for child in self.children[:-1]:
            place += self._text.count(b";", end, child.span[0])
            found[min(place, 2)], end = child, child.span[1]
            place += child.kind == "DECL_STMT"
        return found

    def walk(self) -> Iterator[Node]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children[::-1]

    @property
    def is_assertion(self) -> bool:
        arms = self.children[1:] if self.kind in ("IF_STMT", "CONDITIONAL_OPERATOR") else []
        return any(
            arm.bare.kind == "CALL_EXPR" and arm.bare.name == "__assert_fail" for arm in arms
        )


class Unit:
    """A translation unit."""

    def __init__(self, path: Path, flags: tuple[str, ...]) -> None:
        self.text = text = path.read_bytes()
        self._markers = [(m.end(), int(m[1]), m[2], b"3" in m[3]) for m in _MARKER.finditer(text)]
        self._starts = [marker[0] for marker in self._markers]
        self._newlines = [match.start() for match in re.finditer(b"\n", text)]
        arguments = [
            "-xc",
            "-w",
            "-ferror-limit=0",
            "-undef",
            "-Wno-everything",
            "-D__malloc__(...)=",
        ]
        if b"typedef float _Float32;" not in text:
            arguments += [f"-D_Float{bits}={name}" for bits, name in _FLOATS.items()]
        arguments += [flag for flag in flags if flag.startswith(("-std=", "-f"))]
        self._parsed = cindex.Index.create().parse(os.fsencode(path), arguments)
        self.declarations: list[Any] = list(self._parsed.cursor.get_children())

    def place(self, offset: int) -> tuple[str, int]:
        start, line, file, _ = self._markers[max(bisect.bisect(self._starts, offset) - 1, 0)]
        passed = bisect.bisect_left(self._newlines, offset) - bisect.bisect_left(
            self._newlines, start
        )
        return _path(file), line + passed

    def is_system(self, offset: int) -> bool:
        return self._markers[max(bisect.bisect(self._starts, offset) - 1, 0)][3]


@functools.cache
def _path(spelt: bytes) -> str:
    return os.path.normpath(os.fsdecode(spelt.decode("unicode_escape").encode("latin-1")))
