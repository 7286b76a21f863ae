"""Where edits are likely to show, going by their words. This orders tests, and never omits one."""

from __future__ import annotations

import ast
import difflib
import keyword
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ...core.flow import Function
from .outline import WORD, Outline, first_line, statements

_MOST_LINES = 500
_LEAST_ECHO = 0.05
_KEYWORDS = {word.encode() for word in keyword.kwlist}


class Edit(NamedTuple):
    """Of the function `name`, or of the top level if that is empty."""

    prefix: str
    name: str
    before: bytes
    after: bytes


class _Part(NamedTuple):
    """A statement outside any function; of a function or class, only the header."""

    lines: range
    name: str
    is_function: bool


def find_clues(edits: Iterable[Edit], outlines: Mapping[str, Outline]) -> dict[str, Any]:
    """The fields of `Clues`."""
    subjects: set[str] = set()
    users: set[str] = set()
    defined: set[bytes] = set()
    typed: set[bytes] = set()
    for prefix, name, before, after in edits:
        lines = after.splitlines()
        numbers, text = _difference(before.splitlines(), lines)
        typed.update(WORD.findall(text + b" " + name.rpartition(".")[2].encode()))
        if name:
            # What a function makes may be all that a test runs of it.
            inner = outlines[prefix].digests if prefix in outlines else ()
            users.update(prefix + other for other in inner if other.startswith(f"{name}."))
            continue
        for part in _affected(list(_parts(ast.parse(after))), numbers, lines):
            subjects.add(prefix + part.name)
            if part.is_function:
                users.add(prefix + part.name)
            else:
                defined.add(_last_word(part))

    typed = (typed | defined) - _KEYWORDS
    mentions = {
        prefix + name: found
        for prefix, outline in outlines.items()
        for name, words in outline.words.items()
        if (found := typed.intersection(words.split()))
    }
    users.update(key for key, found in mentions.items() if not defined.isdisjoint(found))
    echoes = _echoes(mentions, sum(len(outline.words) for outline in outlines.values()))
    return {"subjects": sorted(subjects), "users": sorted(users), "echoes": echoes}


def _difference(old: list[bytes], new: list[bytes]) -> tuple[set[int], bytes]:
    """The changed lines' numbers now, and their text then and now."""
    shortest = min(len(old), len(new))
    start = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    end = next((i for i in range(shortest - start) if old[~i] != new[~i]), shortest - start)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    numbers: set[int] = set()
    text: list[bytes] = []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            numbers.update(range(start + c + 1, start + max(d, c + 1) + 1))
            text += old[a:b] + new[c:d]
    return numbers, b" ".join(text[:_MOST_LINES])


def _parts(node: ast.AST, scope: str = "") -> Iterator[_Part]:
    for child in statements(node):
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                end = max(first_line(child.body[0]), child.lineno + 1)
                is_function = isinstance(child, Function)
                yield _Part(range(first_line(child), end), scope + child.name, is_function)
                if not is_function:
                    yield from _parts(child, f"{scope}{child.name}.")
            case ast.Assign([ast.Name(name), *_]) | ast.AnnAssign(ast.Name(name)):
                yield _Part(range(child.lineno, (child.end_lineno or 0) + 1), scope + name, False)
            case _:
                yield from _parts(child, scope)


def _affected(parts: list[_Part], numbers: set[int], lines: list[bytes]) -> list[_Part]:
    """The changed parts, and the later ones that are built on them."""
    found: list[_Part] = []
    names: set[bytes] = set()
    for part in parts:
        text = b" ".join(lines[part.lines.start - 1 : part.lines.stop - 1])
        if not numbers.isdisjoint(part.lines) or not names.isdisjoint(WORD.findall(text)):
            found.append(part)
            names.update([] if "." in part.name else [_last_word(part)])
    return found


def _last_word(part: _Part) -> bytes:
    return part.name.rpartition(".")[2].encode()


def _echoes(mentions: Mapping[str, set[bytes]], functions: int) -> dict[str, float]:
    """A rare word counts for more."""
    counts = Counter(word for found in mentions.values() for word in found)
    rarity = {word: math.log((functions + 1) / count) ** 2 for word, count in counts.items()}
    total = math.fsum(rarity.values())
    shares = {key: math.fsum(map(rarity.__getitem__, ws)) / total for key, ws in mentions.items()}
    return {key: round(share, 2) for key, share in shares.items() if share >= _LEAST_ECHO}
