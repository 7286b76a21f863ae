"""How far tests are named for a piece of code."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# So that `parse`, `parser` and `parsing` are one word.
_STEM = 4


@functools.lru_cache(maxsize=1 << 14)
def _words(name: str) -> frozenset[str]:
    return frozenset(word[:_STEM].lower() for word in _WORD.findall(name))


def subject_of(path: str, function: str = "") -> str:
    """The part of a file's and function's names that a test of it is likely to repeat."""
    *folders, file = path.replace("\\", "/").split("/")
    stem = file.rpartition(".")[0] or file
    return f"{folders[-1] if folders and stem == '__init__' else stem} {function}"


class NameIndex:
    def __init__(self, tests: Iterable[tuple[int, str]]) -> None:
        self._tests: dict[str, list[int]] = defaultdict(list)
        self._count = 0
        for test, name in tests:
            self._count += 1
            # Parameters are data, and can be long.
            for word in _words(name.partition("[")[0]):
                self._tests[word].append(test)

    def nearness(self, subject: str) -> dict[int, float]:
        """By test, the share of the subject's words that it has; a rare word counts for more."""
        rarity = {
            word: math.log((self._count + 1) / (len(self._tests.get(word, ())) + 1))
            for word in sorted(_words(subject))
        }
        total = sum(rarity.values())
        shares: dict[int, float] = defaultdict(float)
        for word, value in rarity.items():
            for test in self._tests.get(word, ()) if value else ():
                shares[test] += value / total
        return shares
