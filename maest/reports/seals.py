"""A report carries its own checksum, by which maest knows that it may replace the file."""

from __future__ import annotations

import hashlib

_MARK, _DIGITS = b"maest-checksum:", 16
BLANK = _MARK.decode() + "0" * _DIGITS


def _with_checksum(data: bytes) -> bytes:
    """The last mark counts, as a user's text before it may hold one too."""
    before, mark, rest = data.rpartition(_MARK)
    digest = hashlib.sha256(before + rest[_DIGITS:]).hexdigest()[:_DIGITS]
    return before + mark + digest.encode() + rest[_DIGITS:]


def sealed(text: str) -> bytes:
    return _with_checksum(text.encode(errors="backslashreplace"))


def is_intact(data: bytes) -> bool:
    return _MARK in data and _with_checksum(data) == data
