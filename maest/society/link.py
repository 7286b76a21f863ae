"""A SPADE agent that reaches others through a server, or within its process."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Mapping
from typing import Any

from spade.agent import Agent
from spade.behaviour import CyclicBehaviour

from ..cluster.addresses import DOMAIN, FACILITATOR, jid_of, name_of
from ..cluster.profiles import Profile
from .connection import Connection
from .wire import Envelope

# SPADE keeps one container, and one event loop, for the whole process.
_CONTAINER_LOCK = threading.Lock()


class LinkedAgent(Agent):  # type: ignore[misc]
    def __init__(
        self, name: str, profile: Profile | None, neighbours: Mapping[str, LinkedAgent]
    ) -> None:
        """It hands a message to one of its `neighbours` itself; any other needs the `profile`."""
        self._name = name
        self._neighbours = neighbours
        loop = asyncio.get_running_loop()
        with _CONTAINER_LOCK:
            # The container's first use would switch the whole process to uvloop.
            policy = asyncio.get_event_loop_policy()
            super().__init__(f"agent@{DOMAIN}", "", verify_security=True)
            asyncio.set_event_loop_policy(policy)
            # Agents in the container would bypass the server.
            self.container.unregister(self.jid)
        self.set_loop(loop)
        asyncio.set_event_loop(loop)
        self.traces.size = 0
        self._mailbox = _Mailbox()
        self.add_behaviour(self._mailbox)
        handlers = {
            "message": self._received,
            "message_error": self._gone,
            "presence_unavailable": self._gone,
        }
        self.connection = Connection(profile, name.partition("@")[0], handlers) if profile else None

    @property
    def name(self) -> str:
        return self._name

    def on_envelope(self, envelope: Envelope) -> None:
        raise NotImplementedError

    def on_gone(self, name: str) -> None:
        """That agent is not connected."""

    async def connect(self, patience: float = 0) -> None:
        if self.connection:
            await self.connection.open(patience)
        self._alive.set()
        self._mailbox.start()

    def be_watched(self) -> None:
        """The server then tells the facilitator when this agent's connection ends."""
        if self.connection and FACILITATOR not in self._neighbours:
            self.connection.send(f"<presence to='{jid_of(FACILITATOR)}'/>")

    def _received(self, stanza: Any) -> None:
        envelope = Envelope.read(stanza.xml)
        # A server may pass on what was meant for another agent of this account.
        if envelope.sender and envelope.receiver == self.name and stanza.xml.get("type") != "error":
            self._mailbox.queue.put_nowait(envelope)

    def _gone(self, stanza: Any) -> None:
        # Through the mailbox, so as to come after what that agent sent.
        self._mailbox.queue.put_nowait(name_of(stanza.xml.get("from", "")))

    def transmit(self, envelope: Envelope) -> None:
        if neighbour := self._neighbours.get(envelope.receiver):
            neighbour._mailbox.queue.put_nowait(envelope)
        elif self.connection:
            self.connection.send(envelope.xml())

    async def stop(self) -> None:
        self._alive.clear()
        self._mailbox.kill()
        self._mailbox.queue.put_nowait("")
        if self.connection:
            await self.connection.close()


class _Mailbox(CyclicBehaviour):  # type: ignore[misc]
    async def run(self) -> None:
        try:
            item = await self.queue.get()
        except asyncio.CancelledError:
            self.kill()  # SPADE would swallow it and go round again.
            raise
        if isinstance(item, Envelope):
            self.agent.on_envelope(item)
        elif item:
            self.agent.on_gone(item)
