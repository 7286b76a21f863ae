"""The agents of one process, and how they reach each other and the rest of a cluster."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..cluster.addresses import COORDINATOR, FACILITATOR, name_at
from ..cluster.journal import Journal
from ..cluster.profiles import Profile
from ..cluster.workshop import Workshop, prune
from ..core.errors import UsageError
from ..ontology.messages import Message
from ..ontology.program import Survey
from ..store.blobs import Blobs
from .messenger import Messenger
from .transcript import Transcript

if TYPE_CHECKING:
    from .server import EmbeddedServer

M = TypeVar("M", bound=Messenger)

_PRUNE_SECONDS = 3600


class Membership(NamedTuple):
    """Makes a society part of a cluster: as its `server`, or else by a `profile`.

    `state` is a folder that lasts. It tries for `patience` seconds to reach the cluster, tells
    `log` what happens, and touches `health_file` while it is in touch with the facilitator.
    """

    profile: Profile | None = None
    server: EmbeddedServer | None = None
    state: Path | None = None
    patience: float = 0
    log: Callable[[str], None] = lambda _: None
    health_file: Path | None = None


class Society:
    def __init__(
        self,
        most_clones: int = 1,
        trace: Callable[[Message], None] | None = None,
        over_xmpp: bool = True,
        membership: Membership | None = None,
    ) -> None:
        """Alone and without XMPP, the same serialised messages are handed over in the process."""
        self.most_clones = most_clones
        self.is_cluster = membership is not None
        self.membership = membership or Membership()
        self.patience = self.membership.patience
        self.server = self.membership.server
        self.members: dict[str, Messenger] = {}
        self.neighbours = self.members
        if over_xmpp and not membership:
            from . import server

            self.server, self.neighbours = server.EmbeddedServer(), {}
        self.workshop = Workshop()
        self.journal: Journal | None = None
        self.sent: Counter[str] = Counter()
        # By job.
        self.sent_for: dict[str, Counter[str]] = {}
        self.transcripts: dict[str, Transcript] = {}
        self.surveys: dict[str, Survey] = {}
        # Contents that the store is known to have.
        self.shared: set[str] = set()
        # Errors outside any task, which no answer would carry.
        self.failures: list[str] = []
        self._trace = trace

    async def __aenter__(self) -> Society:
        # Set to the reason why this society cannot go on.
        self.refusal: asyncio.Future[UsageError] = asyncio.get_running_loop().create_future()
        self._stack = contextlib.AsyncExitStack()
        if state := self.membership.state:
            self.blobs = Blobs(state / "contents")
        else:
            folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="maest-"))
            self.blobs = Blobs(Path(folder))
        if self.server:
            await self.server.start()
            self._stack.push_async_callback(self.server.stop)
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(member.stop() for member in self.members.values()))
        await self.workshop.close()
        await self._stack.aclose()

    async def keep_tidy(self) -> None:
        """For a society that stays. It begins at once, as it may never last an hour."""
        while True:
            equipment = self.workshop.equipment
            try:
                await asyncio.to_thread(self.blobs.prune)
                for state in filter(None, {self.membership.state, equipment and equipment.state}):
                    await asyncio.to_thread(prune, state)
            except OSError as error:
                self.membership.log(f"cannot remove what is long unused: {error}")
            await asyncio.sleep(_PRUNE_SECONDS)

    @property
    def has_store(self) -> bool:
        return FACILITATOR in self.members

    def profile_for(self, name: str, is_public: bool) -> Profile | None:
        """None for an agent that only ever talks within this process."""
        if self.server and (is_public or not self.is_cluster):
            return self.server.admit(FACILITATOR if name == FACILITATOR else COORDINATOR)
        return self.membership.profile

    async def add(self, role: type[M]) -> M:
        number = 1 + sum(member.role == role.role for member in self.members.values())
        name = role.role if number == 1 else f"{role.role}-{number}"
        if (profile := self.membership.profile) and profile.account != COORDINATOR:
            name = name_at(profile.account, f"{role.role}-{secrets.token_hex(3)}")
        member = self.members[name] = role(self, name)
        await member.join()
        return member

    def note(self, role: str, message: Message) -> None:
        self.sent[role] += 1
        if message.conversation_id in self.sent_for:
            self.sent_for[message.conversation_id][role] += 1
        self.transcribe(message)
        if self._trace:
            self._trace(message)

    def transcribe(self, message: Message) -> None:
        if transcript := self.transcripts.get(message.conversation_id):
            transcript.add(message)

    def note_pulse(self) -> None:
        if self.membership.health_file:
            self.membership.health_file.touch()

    def fail(self, name: str, error: BaseException) -> None:
        if not self.is_cluster:
            self.failures.append(f"{name}: {error!r}")
        elif not isinstance(error, UsageError):
            self.membership.log(f"{name} failed: {''.join(traceback.format_exception(error))}")
        elif not self.refusal.done():
            self.refusal.set_result(error)

    def forget(self, job: str) -> None:
        self.surveys.pop(job, None)
        self.shared.clear()
        self.workshop.release(job)
