"""How well a goal (a branch, a boundary, a kind of result) has been reached."""

from __future__ import annotations

from enum import IntEnum

# Stands for a goal that importing a module reaches.
ON_IMPORT = -1


class Rank(IntEnum):
    """What a case is worth as a test; lower is better."""

    RICH = 0  # valid input; returned
    BLAND = 1  # the same, with a zero or an empty value, behind which a wrong sum can hide
    REFUSED = 2  # valid input; raised on purpose, so it says little of the lines before
    UNLIKELY = 3  # input that nothing rules out, of a type that the code does not seem to expect
    INCIDENTAL = 4  # valid input; an exception that the code did not raise itself
    ILL_TYPED = 5  # input against the annotations, which the code checks for
    UNFIT = 6  # misuse or a fault: guides the search, and is never in the suite
    UNREACHED = 7

    @property
    def is_sound(self) -> bool:
        return self <= Rank.REFUSED


_DIGITS = b"01234567"


def pack(ranks: bytes | bytearray) -> str:
    """One digit a goal, so that a whole program's progress fits a message."""
    return ranks.translate(bytes.maketrans(bytes(Rank), _DIGITS)).decode()


def unpack(digits: str) -> bytearray:
    return bytearray(digits.encode().translate(bytes.maketrans(_DIGITS, bytes(Rank))))
