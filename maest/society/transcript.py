"""What agents said to each other about one job, in outline."""

from __future__ import annotations

import time
from collections import deque

from ..ontology.jobs import Progress
from ..ontology.messages import Message
from ..ontology.report import Exchange
from ..ontology.tasks import Task

_FIRST_KEPT, _LAST_KEPT = 120, 60


class Transcript:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._first: list[Exchange] = []
        self._last: deque[Exchange] = deque(maxlen=_LAST_KEPT)
        self._count = 0

    def add(self, message: Message) -> None:
        if isinstance(content := message.content, Progress):
            return
        self._count += 1
        (self._first if self._count <= _FIRST_KEPT else self._last).append(
            Exchange(
                number=self._count,
                seconds=round(time.monotonic() - self._start, 3),
                sender=message.sender,
                receiver=message.receiver,
                performative=message.performative,
                content=(content.work if isinstance(content, Task) else content).kind,
            )
        )

    def exchanges(self) -> tuple[Exchange, ...]:
        return (*self._first, *self._last)
