"""What a case's values stand for in C: lengths, positions, and the bytes of memory."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import Any

from ...core.cases import Node
from ...core.kinds import Kind

# What a buffer of no stated size gets.
ROOM = 1 << 16
_LARGEST = 1 << 18
NUMBERS = frozenset({"int", "choice", "float", "length", "within", "index"})


class Invalid(ValueError):
    """No caller would pass this."""


def items_of(kind: Kind, value: Any) -> int:
    """How many the buffer has room for."""
    if kind.is_guessed and kind.item:
        return ROOM // kind.item.size
    if kind.count or value is None:
        return kind.count
    return value if type(value) is int else len(value.args if type(value) is Node else value)


@functools.cache
def _dependent(kinds: tuple[Kind, ...]) -> tuple[list[tuple[int, Kind]], ...]:
    """The strings; and what follows from a sibling, with buffers before numbers."""
    ordered = sorted(enumerate(kinds), key=lambda pair: pair[1].form in NUMBERS)
    return [p for p in ordered if p[1].form == "text"], [p for p in ordered if p[1].of >= 0]


def resolved(kinds: Sequence[Kind], given: Sequence[Any]) -> list[Any]:
    """With each length, and each position, true to its buffer."""
    values = [*given, *[None] * (len(kinds) - len(given))]
    if len(values) > len(kinds):
        raise Invalid
    texts, tied = _dependent(tuple(kinds))
    for at, kind in texts:
        if type(value := values[at]) is str:
            values[at] = value.partition("\0")[0][: kind.count - 1 if kind.is_inline else None]
    for at, kind in tied:
        count, value = items_of(kinds[kind.of], values[kind.of]), values[at]
        if kind.form in ("length", "end"):
            if (kind.form == "length" and not kind.low <= count <= kind.high) or (
                kind.avoids_zero and not count
            ):
                raise Invalid
            values[at] = count
        elif kind.form in ("within", "index"):
            if type(value) is not int or not (bound := count + (kind.form == "within")):
                raise Invalid
            values[at] = value % bound
        elif type(value) is str:
            values[at] = value[:count].ljust(count, "a")
        elif type(value) is Node and kind.item:
            values[at] = Node("list", "", (*value.args, *[None] * count)[:count])
        elif value is not None:
            values[at] = count
    return values


def check(kind: Kind, value: Any) -> None:
    """Of a number."""
    if kind.form == "choice":
        is_valid = any(value == option for _, option in kind.options)
    elif kind.form == "float":
        is_valid = type(value) in (int, float) and abs(value) < 1e30
    else:
        is_valid = (
            type(value) is int
            and kind.low <= value <= kind.high
            and bool(value or not kind.avoids_zero)
        )
        is_valid &= not (is_valid and kind.is_small and abs(value) > 1100)
    if not is_valid:
        raise Invalid


def image(
    kind: Kind, value: Any, at: int, memory: bytearray, pointers: list[tuple[int, Kind, Any]]
) -> None:
    """Writes a value that lies in memory. What it points to is left to the caller."""
    form = kind.form
    if form in NUMBERS:
        if value is not None:
            check(kind, value)
            struct.pack_into(kind.code, memory, at, value)
    elif form == "struct":
        if value is not None and getattr(value, "kind", "") != "tuple":
            raise Invalid
        members = resolved(kind.members, value.args if value else ())
        for member, own in zip(kind.members, members, strict=True):
            image(member, own, at + member.offset, memory, pointers)
    elif form != "zero" and kind.is_inline:
        contents(kind, value, at, memory, pointers)
    elif form != "zero" and (value is not None or not kind.is_nullable):
        pointers.append((at, kind, ("" if form == "text" else 0) if value is None else value))


def given_items(kind: Kind, value: Any) -> tuple[Any, ...]:
    """The rest are zero. So an item with pointers is never left out, unless there is no telling."""
    if isinstance(value, str) and kind.item and not kind.is_bytes:
        raise Invalid
    given, count = value.args if type(value) is Node else (), items_of(kind, value)
    is_padded = kind.item and kind.item.has_pointers and not kind.is_guessed
    return (*given, *[None] * (count if is_padded else kind.count == 1))[:count]


def contents(
    kind: Kind, value: Any, at: int, memory: bytearray, pointers: list[tuple[int, Kind, Any]]
) -> None:
    """Writes the items of an array."""
    assert kind.item
    count, size = items_of(kind, value), kind.item.size
    if type(value) is str and kind.is_bytes:
        memory[at : at + min(len(value), count)] = value[:count].encode("latin-1")
    elif kind.form == "array" and (type(value) is int or getattr(value, "kind", "list") == "list"):
        for place, item in enumerate(given_items(kind, value)):
            image(kind.item, item, at + place * size, memory, pointers)
    elif value is not None:
        raise Invalid


def size_of(kind: Kind, value: Any) -> int:
    """Of the memory that a pointer leads to."""
    assert kind.item
    if type(value) not in (int, str, Node):
        raise Invalid
    size = (items_of(kind, value) + (kind.form == "text")) * kind.item.size
    if not 0 <= size <= _LARGEST:
        raise Invalid
    return size


def read(kind: Kind, memory: bytes, at: int = 0) -> Any:
    """As a specification sees it: a number, a string, a list, or a dict of members; else None."""
    if kind.form in NUMBERS:
        return struct.unpack_from(kind.code, memory, at)[0]
    if kind.form == "struct":
        return {member.name: read(member, memory, at + member.offset) for member in kind.members}
    return read_items(kind, memory[at : at + kind.size]) if kind.is_inline else None


def read_items(kind: Kind, memory: bytes) -> Any:
    assert kind.item
    if kind.item.is_char and (kind.form == "text" or b"\0" in memory):
        return memory.partition(b"\0")[0].decode("latin-1")
    if kind.item.is_char:
        return memory.decode("latin-1")
    return [
        read(kind.item, memory, at)
        for at in range(0, len(memory) - kind.item.size + 1, kind.item.size)
    ]
