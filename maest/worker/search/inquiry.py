"""Has the oracles look at suspect cases during a search, and reports what is new, shrunk."""

from __future__ import annotations

import time
from collections import Counter

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Steps, decode
from ...core.goals import Rank
from ...core.shrinking import shrink
from ..forks import Channel
from ..judging.lab import Lab
from .settings import unset

_SHRINK_TRIES, _SHRINK_SECONDS, _DOUBT_SHRINK_SECONDS = 600, 0.3, 0.02
# Of a turn, once a lead has been followed twice.
_MOST_SHARE = 0.15


class Inquiry:
    def __init__(self, lab: Lab, channel: Channel, suspicions: set[str]) -> None:
        self.lab = lab
        self.unit = ""
        self._channel = channel
        self._suspicions = suspicions
        self._leads: Counter[tuple[str, str]] = Counter()
        self._start, self._spent = time.monotonic(), 0.0
        self._note_faulty()

    def _note_faulty(self) -> None:
        if contracts := self.lab.knowledge.contracts:
            held = (
                text.split()[1] for text in self._suspicions if text.startswith("specification ")
            )
            contracts.faulty = set(held)

    def follow(self, lead: tuple[str, str], steps: Steps) -> None:
        """Less and less often, as most leads come up again and again and come to nothing."""
        count = self._leads[lead] = self._leads[lead] + 1
        if (
            count > 4 and count & (count - 1) and count % 64
        ) or f"{' '.join(lead)} #0" in self._suspicions:
            return
        start = time.monotonic()
        if count <= 2 or self._spent < _MOST_SHARE * (start - self._start):
            self.examine(lead[0], steps)
            self._spent += time.monotonic() - start

    def examine(self, oracle: str, steps: Steps) -> None:
        if oracle not in ("specification", "differential", "contradiction"):
            steps = unset(steps)
        for breach in list(self.lab.examine(oracle, steps)):
            if breach.is_news(self._suspicions):
                breach = self._shrunk(breach)
                self._suspicions.add(breach.suspicion)
                found = {
                    "case": breach.case,
                    "entry": breach.entry or self.unit,
                    "rank": Rank.UNFIT,
                }
                self._channel.send(
                    {
                        "suspect": found
                        | {"goals": [], "suspicion": breach.suspicion, "stubs": breach.stubs}
                    }
                )
                self._note_faulty()

    def _shrunk(self, found: Breach) -> Breach:
        best = found
        seconds = _SHRINK_SECONDS if found.grade < DOUBTFUL else _DOUBT_SHRINK_SECONDS
        deadline = time.monotonic() + seconds

        def holds(steps: Steps) -> bool:
            nonlocal best
            if time.monotonic() > deadline:
                return False
            for other in self.lab.examine(found.oracle, steps):
                if other.cause == found.cause and other.grade <= best.grade:
                    best = other
                    return True
            return False

        # The size is what shows a cost; and a result that varies by itself would not stay put.
        if (
            found.oracle != "performance"
            and holds(steps := decode(found.case))
            and best.actual == found.actual
        ):
            shrink(steps, holds, _SHRINK_TRIES, minimal=True)
        return best
