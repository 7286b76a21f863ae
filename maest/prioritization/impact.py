"""What has changed for each test since it passed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..store.history import History, Pass

_NAMED = 3


class Impact(NamedTuple):
    # Passes that still hold, by their rows.
    holding: list[int]
    # Since the latest pass: facts of its own that went stale, and those that all tests share.
    own: tuple[str, ...]
    shared: tuple[str, ...]
    breadth: int


class Impacts:
    def __init__(self, history: History, stale: set[str], loaded: Sequence[str]) -> None:
        self.history = history
        self._stale = stale
        self._loaded = set(loaded)
        self._stale_masks: dict[str, int] = {}
        self._shared: dict[str, tuple[str, ...]] = {}
        self._picked: dict[tuple[str, int], tuple[str, ...]] = {}

    def of(self, test: str) -> Impact | None:
        """None for a test with no recorded pass."""
        if not (passes := self.history.passes.get(test)):
            return None
        holding = [p.row for p in passes if not self._stale_part(p) and not self._stale_shared(p)]
        latest = passes[0]
        key = latest.facts, self._stale_part(latest)
        if key not in self._picked:
            facts = self.history.facts[latest.facts]
            self._picked[key] = (
                tuple(f for i, f in enumerate(facts) if key[1] >> i & 1) if key[1] else ()
            )
        return Impact(
            holding, self._picked[key], self._stale_shared(latest), int(latest.mask, 16).bit_count()
        )

    def _stale_part(self, recorded: Pass) -> int:
        if recorded.facts not in self._stale_masks:
            facts = self.history.facts[recorded.facts]
            self._stale_masks[recorded.facts] = sum(
                1 << i for i, f in enumerate(facts) if f in self._stale
            )
        return int(recorded.mask, 16) & self._stale_masks[recorded.facts]

    def _stale_shared(self, recorded: Pass) -> tuple[str, ...]:
        """A module that was not imported then, and is now, may do anything on import."""
        if recorded.shared not in self._shared:
            facts = self.history.facts[recorded.shared]
            added = self._loaded.difference(map(key_of, facts))
            stale = [fact for fact in facts if fact in self._stale]
            self._shared[recorded.shared] = (*stale, *(f"{key}\tabsent" for key in sorted(added)))
        return self._shared[recorded.shared]


def key_of(fact: str) -> str:
    return fact.rpartition("\t")[0]


def describe(facts: Iterable[str]) -> str:
    names = list(dict.fromkeys(map(_name, facts)))
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return ", ".join(names[:_NAMED]) + more


def _name(fact: str) -> str:
    kind, _, subject = key_of(fact).partition(":")
    match kind:
        case "code":
            file, _, function = subject.rpartition(":")
            return f"{function} in {file}" if function else f"the top level of {file}"
        case "env":
            return "the environment" if subject == "*" else f"the variable {subject}"
        case "dir":
            return f"what is in {subject}"
        case "tree":
            return "a file that native code or another process may read"
        case "setup":
            return "the interpreter, its packages or pytest's options"
    return subject
