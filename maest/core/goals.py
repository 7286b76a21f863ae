"""How well a goal (a branch, a boundary, a kind of result) has been reached."""

from __future__ import annotations

from enum import IntEnum


class Rank(IntEnum):
    """What a case is worth as a test; lower is better."""

    CLEAN = 0  # valid input; returned, or raised on purpose
    INCIDENTAL = 1  # valid input; an exception that the code did not raise itself
    ILL_TYPED = 2  # input against the annotations, which the code handled
    UNFIT = 3  # misuse or a fault: guides the search, and is never in the suite
    UNREACHED = 4


def pack(ranks: bytes | bytearray) -> str:
    """One digit a goal, so that a whole program's progress fits a message."""
    return ranks.translate(bytes.maketrans(bytes(Rank), b"01234")).decode()


def unpack(digits: str) -> bytearray:
    return bytearray(digits.encode().translate(bytes.maketrans(b"01234", bytes(Rank))))
