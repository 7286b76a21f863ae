"""What has changed for each test since it passed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..store.history import History, Pass

_NAMED = 3


class Impact(NamedTuple):
    # Passes that still hold, by their rows.
    holding: list[int]
    # The pass since which least has changed: facts of its own, and those that all tests share.
    nearest: Pass
    own: tuple[str, ...]
    shared: tuple[str, ...]


class Impacts:
    def __init__(self, history: History, stale: set[str], loaded: Sequence[str]) -> None:
        self.history = history
        self._stale = stale
        self._loaded = set(loaded)
        self._found: dict[str, Impact] = {}
        self._stale_masks: dict[str, int] = {}
        self._shared: dict[str, tuple[str, ...]] = {}
        self._picked: dict[tuple[str, int], tuple[str, ...]] = {}

    def of(self, test: str) -> Impact | None:
        """None for a test with no recorded pass."""
        if test not in self._found and (passes := self.history.passes.get(test)):
            self._found[test] = self._impact(passes)
        return self._found.get(test)

    def _impact(self, passes: list[Pass]) -> Impact:
        changes = [self._stale_part(p).bit_count() + len(self._stale_shared(p)) for p in passes]
        holding = [p.row for p, count in zip(passes, changes, strict=True) if not count]
        nearest = passes[changes.index(min(changes))]
        key = nearest.facts, self._stale_part(nearest)
        if key not in self._picked:
            facts = self.history.facts[nearest.facts]
            self._picked[key] = (
                tuple(f for i, f in enumerate(facts) if key[1] >> i & 1) if key[1] else ()
            )
        return Impact(holding, nearest, self._picked[key], self._stale_shared(nearest))

    def _stale_part(self, recorded: Pass) -> int:
        if recorded.facts not in self._stale_masks:
            facts = self.history.facts[recorded.facts]
            self._stale_masks[recorded.facts] = sum(
                1 << i for i, f in enumerate(facts) if f in self._stale
            )
        stale = self._stale_masks[recorded.facts]
        return stale and stale & int(recorded.mask, 16)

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


def code_of(fact: str) -> tuple[str, str] | None:
    """The file and function that a fact is about, if it is about code; "" is the top level."""
    kind, _, subject = key_of(fact).partition(":")
    file, _, function = subject.rpartition(":")
    return (file, function) if kind == "code" else None


def stale_code(impacts: Iterable[Impact | None]) -> list[str]:
    """The facts about code that have changed for any of these tests."""
    parts = {part for i in impacts if i and not i.holding for part in (i.own, i.shared)}
    return sorted(fact for fact in set[str]().union(*parts) if fact.startswith("code:"))


def describe(facts: Iterable[str]) -> str:
    names = list(dict.fromkeys(map(_name, facts)))
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return ", ".join(names[:_NAMED]) + more


def _name(fact: str) -> str:
    if code := code_of(fact):
        return f"{code[1]} in {code[0]}" if code[1] else f"the top level of {code[0]}"
    kind, _, subject = key_of(fact).partition(":")
    match kind:
        case "env":
            return "the environment" if subject == "*" else f"the variable {subject}"
        case "dir":
            return f"what is in {subject}"
        case "tree":
            return "a file that native code or another process may read"
        case "setup":
            return "the interpreter, its packages or pytest's options"
    return subject
