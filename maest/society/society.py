"""The agents of one process, and the server through which they talk."""

from __future__ import annotations

import asyncio
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..languages.python.workbench import Workbench
from ..ontology.messages import Message
from ..ontology.program import Survey
from ..store.blobs import Blobs
from .member import Member

if TYPE_CHECKING:
    from ..sandbox.collector import Collector
    from .server import EmbeddedServer

M = TypeVar("M", bound=Member)


class Society:
    def __init__(
        self,
        most_clones: int,
        trace: Callable[[Message], None] | None = None,
        over_xmpp: bool = True,
    ) -> None:
        """Without XMPP, the same serialised messages are handed over within the process."""
        self.most_clones = most_clones
        self.server: EmbeddedServer | None = None
        if over_xmpp:
            from . import server  # Takes a quarter of a second to import.

            self.server = server.EmbeddedServer()
        self.members: dict[str, Member] = {}
        self.sent: Counter[str] = Counter()
        # Errors outside any task, which no answer would carry.
        self.failures: list[str] = []
        # By job, the workers that this machine's agents share.
        self.benches: dict[str, Workbench] = {}
        self.collectors: dict[str, Collector] = {}
        self._trace = trace
        self._surveys: dict[str, Survey] = {}

    async def __aenter__(self) -> Society:
        self._folder = tempfile.TemporaryDirectory(prefix="maest-")
        self.blobs = Blobs(Path(self._folder.name))
        if self.server:
            await self.server.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(member.stop() for member in self.members.values()))
        if self.server:
            await self.server.stop()
        self._folder.cleanup()

    async def add(self, role: type[M]) -> M:
        number = 1 + sum(member.role == role.role for member in self.members.values())
        member = role(self, role.role if number == 1 else f"{role.role}-{number}")
        self.members[member.name] = member
        await member.join()
        return member

    def note(self, role: str, message: Message) -> None:
        self.sent[role] += 1
        if self._trace:
            self._trace(message)

    def survey(self, digest: str) -> Survey:
        if digest not in self._surveys:
            self._surveys[digest] = Survey.model_validate_json(self.blobs.get(digest))
        return self._surveys[digest]
