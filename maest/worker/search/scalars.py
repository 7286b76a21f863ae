"""Makes and varies numbers and text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random
from typing import TypeVar

from .constants import Constants
from .patterns import matching_text

T = TypeVar("T")

_SMALL = (0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 10, -1, -1, -2, -5)
_FRACTIONS = (0.0, 0.5, 1.0, 1.5, 2.5, -1.5, 0.1, 0.25, 0.75, 0.001, 3.14, 99.9)
_NOT_FINITE = (math.inf, -math.inf, math.nan)
_WORDS = (
    *("", "a", "b", "c", "abc", "key", "Hello", "hello world", "ABC", "snake_case", "camelCase"),
    *("1", "42", "-7", "1.5", "1.2.3", "a,b", "a b c", " ", "2024-02-29", "caf\u00e9"),
)
_CHARACTERS = "aabzAZ0019  \n\t.,:;-_/\\'\"()[]{}<>=+*#%&@!?$|~\u00e9\u4e2d"
# Right to left, an Arabic digit, a combining mark, a joiner, upper case, astral, and control.
_RARE_CHARACTERS = "\u05d0\u0627\u0661\u0301\u200d\u0391\u00df\U0001f600\x00\r\x1b\u00a0"
_SEPARATORS = ("", "", " ", " ", ", ", ": ", "\n", ":\n    ", "\n    ", "\n\n", ".", "-", "_", "=")
_BRACKETS = tuple(zip("([{<\"'", ")]}>\"'", strict=True))
_LONGEST_TEXT = 400
_LARGEST = 10**110
# Once a unit has run out of time or memory, larger numbers would only do so again.
_LARGEST_WHEN_CAUTIOUS = 2000


class Scalars:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.random = rng.random
        self.near = Constants()
        self.far = Constants()
        self.cautious = False
        # Texts that the program itself has returned, which its other functions may take.
        self.produced: list[str] = []

    def pick(self, options: Sequence[T]) -> T:
        """Three times as fast as `Random.choice`."""
        return options[int(self.random() * len(options))]

    def below(self, count: int) -> int:
        return int(self.random() * count)

    def constant(self, kind: str, otherwise: Sequence[T]) -> T:
        near, far = getattr(self.near, kind), getattr(self.far, kind)
        return self.pick(near if near and self.random() < 0.75 else far or near or otherwise)

    def bounded(self, number: int | float) -> int | float:
        largest = _LARGEST_WHEN_CAUTIOUS if self.cautious else _LARGEST
        if abs(number) > largest and (self.cautious or isinstance(number, int)):
            return type(number)(self.below(100))
        return number

    def integer(self) -> int:
        roll = self.random()
        if roll < 0.5:
            return self.pick(_SMALL)
        if roll < 0.75:
            number = int(self.constant("numbers", _SMALL)) + self.pick((0, 0, 1, -1))
        elif roll < 0.88:
            number = self.below(130)
        elif roll < 0.94:
            number = int(self.constant("numbers", _SMALL)) * self.pick((-1, 2, 4, 10, 60, 100, 400))
        elif roll < 0.99:
            number = self.below(10 ** (2 + self.below(5)))
        else:
            number = self.pick((1, 1, -1)) * 10 ** self.below(20)
        return int(self.bounded(number))

    def real(self) -> float:
        roll = self.random()
        if roll < 0.45:
            return self.pick(_FRACTIONS)
        if roll < 0.6:
            return float(self.bounded(self.constant("numbers", _FRACTIONS)))
        if roll < 0.97:
            return round(self.integer() * self.pick((1.0, 1.0, 0.5, 0.1, 0.001, 0.000001)), 9)
        return self.bounded(self.pick(_NOT_FINITE))

    def varied_number(self, number: int | float) -> int | float:
        roll = self.random()
        if roll < 0.3 or not math.isfinite(number):
            return self.integer() if isinstance(number, int) else self.real()
        if roll < 0.55:
            varied = number + self.pick((1, -1, 1, -1, 2, -2, 5, -5))
        elif roll < 0.7:
            varied = number + self.pick((1, -1)) * self.integer()
        elif roll < 0.87:
            varied = number * self.pick((-1, 2, 3, 10, 1000))
        else:
            divisor = self.pick((2, 3, 10, 1000))
            varied = number // divisor if isinstance(number, int) else number / divisor
        return self.bounded(round(varied, 9))

    def token(self) -> str:
        roll = self.random()
        if roll < 0.5:
            return self.constant("texts", _WORDS)
        if roll < 0.62 and (pattern := self.constant("patterns", ("",))):
            return matching_text(pattern, self.rng)
        if roll < 0.68 and self.produced:
            return self.pick(self.produced)
        return self.pick(_WORDS) if roll < 0.85 else self.character()

    def character(self) -> str:
        roll = self.random()
        if roll < 0.3 and self.near.code_points:
            return chr(self.pick(self.near.code_points))
        return self.pick(_CHARACTERS if roll < 0.9 else _RARE_CHARACTERS)

    def text(self) -> str:
        roll = self.random()
        if roll < 0.62:
            return self.token()
        if roll < 0.9:
            pieces = [self.token() + self.pick(_SEPARATORS) for _ in range(1 + self.below(3))]
            return ("".join(pieces) + self.token())[:_LONGEST_TEXT]
        if roll < 0.95:
            return str(self.integer() if roll < 0.93 else self.real())
        if roll < 0.985:
            return self.pick("a1A ") * min(abs(self.integer()), _LONGEST_TEXT)
        return self.constant("prose", _WORDS)

    def varied_text(self, text: str) -> str:
        roll = self.random()
        start = self.pick((0, len(text), self.below(len(text) + 1), self.below(len(text) + 1)))
        before, after = text[:start], text[start:]
        if roll < 0.2:
            varied = before + self.token() + after
        elif roll < 0.4:
            piece = self.pick(_SEPARATORS) + self.token() + self.pick(_SEPARATORS[:8])
            varied = before + piece + after
        elif roll < 0.52:
            varied = before + self.pick((self.character(), self.pick(_SEPARATORS))) + after
        elif roll < 0.64:
            varied = before + self.pick((self.character(), self.token())) + after[1:]
        elif roll < 0.78:
            varied = before + after[self.pick((1, 1 + self.below(len(after)))) :]
        elif roll < 0.86:
            varied = before + after[: 1 + self.below(len(after))] + after
        elif roll < 0.9:
            varied = self.pick((str.upper, str.lower, str.title, str.swapcase))(text)
        elif roll < 0.93:
            opening, closing = self.pick(_BRACKETS)
            varied = before + opening + self.pick((after + closing, self.token() + closing + after))
        else:
            varied = self.text()
        return varied[:_LONGEST_TEXT]
