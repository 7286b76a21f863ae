"""A report carries its own checksum, by which maest knows that it may replace the file."""

from __future__ import annotations

import hashlib
import os
from typing import BinaryIO

_MARK, _DIGITS = b"maest-checksum:", 16
BLANK = _MARK.decode() + "0" * _DIGITS
# Every format has its mark so near its end.
_TAIL, _CHUNK = 4096, 1 << 20
_BITS, _SPACES = 4 * _DIGITS, bytes.maketrans(b"01", b" \t")


def sealed(text: str) -> bytes:
    """The last mark counts, as a user's text before it may hold one too."""
    before, mark, rest = text.encode(errors="backslashreplace").rpartition(_MARK)
    digest = hashlib.sha256(before + rest[_DIGITS:]).hexdigest()[:_DIGITS]
    return before + mark + digest.encode() + rest[_DIGITS:]


def sealed_json(data: bytes) -> bytes:
    """A last line of spaces and tabs, since a strict reader would refuse another field."""
    return data + _spelt(hashlib.sha256(data).hexdigest())


def _spelt(digest: str) -> bytes:
    return f"{int(digest[:_DIGITS], 16):0{_BITS}b}\n".encode().translate(_SPACES)


def is_intact(file: BinaryIO) -> bool:
    start, tail = _tail(file, _TAIL)
    before, mark, rest = tail.rpartition(_MARK)
    if not mark:
        return False
    return _digest(file, start, before + rest[_DIGITS:])[:_DIGITS].encode() == rest[:_DIGITS]


def is_intact_json(file: BinaryIO) -> bool:
    start, tail = _tail(file, _BITS + 1)
    return tail.isspace() and _spelt(_digest(file, start, b"")) == tail


def _tail(file: BinaryIO, length: int) -> tuple[int, bytes]:
    return file.seek(max(0, file.seek(0, os.SEEK_END) - length)), file.read(length)


def _digest(file: BinaryIO, length: int, ending: bytes) -> str:
    """Of the file's first bytes and the `ending`, without holding them all."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, length, _CHUNK):
        digest.update(file.read(min(_CHUNK, length - start)))
    digest.update(ending)
    return digest.hexdigest()
