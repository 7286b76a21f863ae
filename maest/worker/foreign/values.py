"""Makes and varies values of any kind."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Any, TypeVar

from ...core.cases import Node, Value
from ...core.kinds import Kind

T = TypeVar("T")

_LONGEST_TEXT, _MOST_ITEMS, _SMALL = 4096, 300, 40
_WORDS = "abc", "hello world", "Hello", "123", "-45", "a,b", " a b ", "x=1", "3.5", "a/b.c", "aa"
_FLOATS = 0.0, 1.0, -1.0, 0.5, 2.5, -2.5, 10.0, 0.001, 1000.0
_LIMITS = tuple(str(n) for bits in (8, 16, 31, 32, 63, 64) for n in (1 << bits, -(1 << bits) - 1))
_LARGE_FLOATS = 2.0**31, 1e10, -1e10, 1e20
_LENGTHS = 0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 16
_ROOMS = 0, 1, 2, 3, 4, 8, 16, 32, 64
_BYTES = "\x00\x00\x01\x02\x03\x04\x08\x10\x20\x7f\x80\xff\xff"


class Values:
    """`numbers` and `texts` are the program's constants; `samples` are inputs that have served."""

    def __init__(self, rng: Random) -> None:
        self.random = rng.random
        self.numbers: Sequence[float] = ()
        self.texts: Sequence[str] = ()
        self.samples: list[str] = []

    def below(self, bound: int) -> int:
        return int(self.random() * bound)

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random() * len(options))]

    def make(self, kind: Kind, depth: int = 0) -> Value:
        form, roll = kind.form, self.random()
        if form in ("int", "within", "index"):
            return self.integer(kind, roll)
        if form == "float":
            if roll < 0.2 and self.numbers:
                return float(self.pick(self.numbers))
            if roll > 0.98:
                return self.pick(_LARGE_FLOATS)
            return self.pick(_FLOATS) if roll < 0.6 else round(self.random() * 200 - 100, 2)
        if form == "choice":
            option: Value = self.pick(kind.options)[1]
            return option
        if form == "callback":
            return (
                self.pick((0, 0, 1, -1))
                if kind.item and kind.item.form == "int" and kind.item.low
                else 0
            )
        if form == "struct":
            return Node("tuple", "", tuple(self.make(member, depth + 1) for member in kind.members))
        if kind.is_nullable and roll < (0.05 if not depth else 0.4):
            return None
        if form == "array" and kind.is_writable and not kind.count and self.random() < 0.5:
            return 0 if kind.is_guessed else self.pick(_ROOMS)
        if kind.is_bytes:
            return self.text(kind)
        if form == "array" and kind.item:
            length = min(kind.count, _SMALL) or self.pick(_LENGTHS[: 11 - 3 * min(depth, 2)])
            return Node("list", "", tuple(self.make(kind.item, depth + 1) for _ in range(length)))
        return None

    def integer(self, kind: Kind, roll: float) -> int:
        if kind.is_char and roll < 0.8:
            number = 32 + self.below(95)
        elif kind.is_small and roll < 0.3:
            number = 1 + self.below(4)
        elif roll < 0.45:
            number = self.below(12) if roll < 0.35 else -self.below(12)
        elif roll < 0.65 and self.numbers:
            number = int(self.pick(self.numbers)) + self.below(3) - 1
        elif roll < 0.85 or kind.is_small:
            number = self.below(_SMALL if kind.is_small else 200) * (1 if roll < 0.8 else -1)
        elif roll < 0.92:
            number = self.pick((kind.low, kind.high, kind.high - 1, kind.high // 2 + 1))
        else:
            number = self.below(1 << self.below(8 * kind.size + 1)) * self.pick((1, 1, -1))
        return fitted(number, kind)

    def text(self, kind: Kind) -> str:
        roll = self.random()
        if roll < 0.2 and self.samples:
            return self.pick(self.samples)
        if roll < 0.5 and self.texts:
            return "".join(self.pick(self.texts) for _ in range(1 + self.below(2)))
        if roll < 0.53:
            return self.pick(_LIMITS)
        if roll < 0.7:
            return self.pick(_WORDS) * self.pick((0, 1, 1, 1, 2, 12))
        return "".join(
            self._character(kind) for _ in range(self.pick(_LENGTHS) * self.pick((1, 1, 4)))
        )

    def _character(self, kind: Kind) -> str:
        roll = self.random()
        if roll < 0.3 and self.numbers:
            return chr(int(self.pick(self.numbers)) & 255)
        if roll < 0.65 or (kind.form == "text" and roll < 0.95):
            return chr(32 + self.below(95))
        return self.pick(_BYTES) if roll < 0.85 else chr(self.below(256))

    def varied(self, kind: Kind, value: Any) -> Value:
        roll = self.random()
        if value is None or roll < 0.04:
            return self.make(kind)
        if type(value) is str and kind.form != "choice":
            for _ in range(1 if roll < 0.55 else 2 if roll < 0.8 else 5):
                value = self._edited(kind, value)
            return str(value[:_LONGEST_TEXT])
        if type(value) is Node:
            return self._with_other_part(kind, value, roll)
        if type(value) is int and kind.form in ("int", "within", "index") and roll < 0.5:
            step = self.pick((1, -1, 1, -1, 2, -2, 8, value, -value // 2, -2 * value))
            return fitted(value + step, kind)
        if type(value) is float and roll < 0.5 and abs(value) < 1e5:
            return round(
                float(value) * self.pick((1, 1, 2, 0.5, -1)) + self.pick((0, 1, -1, 0.25)), 4
            )
        return self.make(kind)

    def _edited(self, kind: Kind, text: str) -> str:
        random, size = self.random, len(text)
        roll, at = random(), int(random() * (size + 1))
        if roll < 0.3:
            return text[:at] + self._character(kind) + text[at + 1 :]
        if roll < 0.45:
            return text[:at] + self._character(kind) + text[at:]
        if roll < 0.53:
            return text[:at] + text[at + 1 + int(random() ** 3 * 16) :]
        if roll < 0.63 and at < size:
            code = (
                ord(text[at]) ^ 1 << int(random() * 8)
                if roll < 0.58
                else ord(text[at]) + self.pick((1, -1))
            )
            return text[:at] + chr(code & 255) + text[at + 1 :]
        if roll < 0.72 and self.texts:
            word = self.pick(self.texts)
            return text[:at] + word + text[at + len(word) * (roll < 0.67) :]
        if roll < 0.78:
            return text + self._character(kind) * self.pick((1, 1, 2, 4, 8, 32))
        if roll < 0.84 and kind.form != "text":
            number = (
                int(self.pick(self.numbers)) if self.numbers and roll < 0.81 else self.below(20)
            )
            width = self.pick((2, 4))
            word = (number % (1 << 8 * width)).to_bytes(width, "big").decode("latin-1")
            return text[:at] + word[:: self.pick((1, -1))] + text[at + width :]
        if roll < 0.87:
            return text[:at]
        other = self.pick(self.samples) if self.samples and roll < 0.94 else text
        start = int(random() * len(other))
        piece = other[start : start + 1 + int(random() ** 2 * 64)]
        return text[:at] + piece + text[at + len(piece) * (random() < 0.4) :]

    def _with_other_part(self, kind: Kind, node: Node, roll: float) -> Node:
        parts = list(node.args)
        at = self.below(len(parts))
        if kind.form == "struct":
            if parts:
                parts[at] = self.varied(kind.members[at], parts[at])
        elif kind.item and len(parts) < (kind.count or _MOST_ITEMS) and (roll < 0.3 or not parts):
            parts.insert(
                at + (roll < 0.2), parts[at] if parts and roll < 0.1 else self.make(kind.item, 1)
            )
        elif roll < 0.4 and not kind.count:
            del parts[at]
        elif roll < 0.45 and all(type(part) is int for part in parts):
            parts.sort()
        elif kind.item:
            parts[at] = self.varied(kind.item, parts[at])
        return Node(node.kind, "", tuple(parts))

    def boundaries(self, kind: Kind) -> list[Value]:
        """An ordinary value first."""
        near = [n + step for n in self.numbers[:8] for step in (0, -1, 1)]
        found: list[Any]
        if kind.form in ("int", "within", "index"):
            ends = () if kind.is_small else (kind.high, kind.low)
            found = [
                fitted(int(n), kind)
                for n in (97 if kind.is_char else 3, 4, 0, 1, -1, 2, *near, *ends)
            ]
        elif kind.form == "float":
            found = [2.5, *_FLOATS, *map(float, near), *_LARGE_FLOATS]
        elif kind.form == "choice":
            found = [value for _, value in kind.options]
        elif kind.is_bytes:
            found = [
                "abc",
                "",
                "a",
                *self.texts[:8],
                *_WORDS[1:5],
                "a" * 70,
                "9" * 25,
                *_LIMITS[4:6],
            ]
            found += [4, 1, 0, 16] * (kind.form == "array" and kind.is_writable and not kind.count)
        elif kind.form == "array" and kind.item and not kind.count:
            items = self.boundaries(kind.item)
            found = [
                Node("list", "", tuple(p))
                for p in (items[:3], [], items[:1], items[:1] * 2, items[-2:], items)
            ]
        else:
            found = [self.make(kind) for _ in range(4)]
        return list(dict.fromkeys(found + [None] * kind.is_nullable))


def fitted(number: int, kind: Kind) -> int:
    if kind.is_small and not -_SMALL <= number <= (_SMALL if kind.is_guessed else 1100):
        number %= _SMALL
    if not kind.low <= number <= kind.high:
        number = (
            kind.low + (number - kind.low) % (kind.high - kind.low + 1)
            if kind.high < 1 << 16
            else min(max(abs(number) if kind.low >= 0 else number, kind.low), kind.high)
        )
    return number or int(kind.avoids_zero)
