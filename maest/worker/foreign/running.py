"""Runs cases in one build of a C program."""

from __future__ import annotations

import json
import struct
import time
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...core.cases import Steps
from ...core.kinds import Function
from .deaths import Coroner, Death
from .driver import CAREFUL, FORGET, HASTY, SHOW, Driver, Record
from .layout import Invalid
from .lowering import Lowering, Outcome
from .sequences import Sequences

CASE_SECONDS = 0.02
# What is left of a batch is dropped once its deaths have taken so long.
_BATCH_SECONDS = 0.1
_PATIENT_EVERY = 12
_COMPARED = struct.Struct("BB16s16s")

# The steps, with those that free their objects; and the same for the driver.
Prepared = tuple[Steps, bytes]


@dataclass
class Run:
    """`steps` end by freeing the case's objects."""

    steps: Steps
    goals: frozenset[int] = frozenset()
    outcomes: Sequence[Outcome] = ()
    hints: list[tuple[Any, Any]] = field(default_factory=list)
    death: Death | None = None
    leaks: bool = False


class Runner:
    def __init__(self, model_file: str, seccomp: bytes) -> None:
        with open(model_file, "rb") as file:
            self.model = model = json.load(file)
        self.functions = {f.name: f for f in map(Function.read, model["functions"])}
        self.sequences = Sequences(self.functions, model["declared"])
        self._batches = 0
        self.lowering = Lowering(self.functions)
        self.driver = Driver(model["driver"], seccomp)
        self.coroner = Coroner(model["driver"], model["definitions"])

    def prepared(self, steps: Steps) -> Prepared:
        """Raises `Invalid`."""
        try:
            whole = self.sequences.finished(steps)
        except (LookupError, ValueError):
            raise Invalid from None
        return whole, self.lowering.code(whole)

    def batch(self, codes: Sequence[bytes], shows: bool) -> Iterator[Record]:
        """Most are hasty, since a short case may show what a long one does."""
        self._batches += 1
        flags = SHOW * shows | HASTY * bool(self._batches % _PATIENT_EVERY)
        start, deadline = 0, time.monotonic() + _BATCH_SECONDS
        while start < len(codes) and (not start or time.monotonic() < deadline):
            first, start = start, len(codes)
            for letter, case, data in self.driver.run(codes[first:], flags, CASE_SECONDS):
                yield letter, first + case, data
                start = first + case + 1 if letter in "DK" else start

    def run(self, case: Prepared, seconds: float = CASE_SECONDS, forgets: bool = False) -> Run:
        """One that `forgets` makes its goals count as new again."""
        whole, code = case
        found = Run(whole)
        records = list(self.driver.run([code], SHOW | CAREFUL | FORGET * forgets, seconds))
        for letter, _, data in records:
            if letter == "G":
                found.goals = frozenset(array("I", data))
            elif letter == "O":
                found.outcomes = self.lowering.outcomes(whole, data)
            elif letter == "W":
                found.hints += _hints(*_COMPARED.unpack(data))
            elif letter == "L":
                found.leaks = True
            else:
                found.death = self.coroner.death(letter, data)
        return found


def _hints(size: int, is_text: int, *sides: bytes) -> set[tuple[Any, Any]]:
    """`is_text` is 2 if a zero ends it."""
    if is_text:
        left, right = (s[:size].partition(b"\0")[0] if is_text > 1 else s[:size] for s in sides)
        return {(left.decode("latin-1"), right.decode("latin-1"))}
    one, other = (side[:size] for side in sides)
    return {
        (int.from_bytes(one, "little", signed=sign), int.from_bytes(other, "little", signed=sign))
        for sign in (True, False)
    }
