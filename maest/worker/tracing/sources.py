"""Which part of what a test ran can have gone into some state that it left behind."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .outline import Outline


class Sources:
    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self._outlines = outlines
        self._words: dict[str, frozenset[str]] = {}

    def words(self, key: str) -> frozenset[str]:
        """What a function mentions, its own name included. Empty for any other dependency."""
        if key not in self._words:
            prefix, _, function = key.rpartition(":")
            outline = self._outlines.get(f"{prefix}:")
            text = outline.words.get(function) if outline else None
            found = [] if text is None else [*text.decode(errors="replace").split(), _name(key)]
            self._words[key] = frozenset(found)
        return self._words[key]

    def of(self, name: str, seen: Sequence[str]) -> set[str]:
        """`seen` is in the order of first use.

        The functions that mention the state count, with their callers and all that those call by
        name. So does whatever came later that nothing calls by name: callbacks, operators, files.
        """
        users = [key for key in seen if name in self.words(key)]
        if not users:
            return set()
        by_name: dict[str, list[str]] = defaultdict(list)
        for key in filter(self.words, seen):
            by_name[_called_by(key)].append(key)
            if _called_by(key) != _name(key):
                by_name["super"].append(key)
        calls = {
            key: [
                callee
                for word in self.words(key) & by_name.keys()
                for callee in by_name[word]
                if callee != key
            ]
            for key in seen
        }
        later = set(seen[seen.index(users[0]) :])
        unnamed = later.difference(*calls.values())
        # As in `if not cache_has(key): cache_put(key, compute())`.
        users += [
            key
            for key in seen
            if not _name(key).startswith("test") and not set(calls[key]).isdisjoint(users)
        ]
        return _reached(users, calls) | (_reached(list(unnamed), calls) & later)


def _name(key: str) -> str:
    return re.split("[:.]", key)[-1]


def _called_by(key: str) -> str:
    """A constructor is called by its class's name."""
    *_, owner, name = re.split("[:.]", key)
    return owner if name in ("__init__", "__new__", "__post_init__") else name


def _reached(starts: list[str], calls: Mapping[str, list[str]]) -> set[str]:
    found = set(starts)
    while starts:
        new = set(calls[starts.pop()]) - found
        found |= new
        starts += new
    return found
