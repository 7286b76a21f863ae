"""A SPADE agent that loses no message, and reconnects."""

from __future__ import annotations

import asyncio
import contextlib
import ssl
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import slixmpp
from spade.agent import Agent
from spade.behaviour import CyclicBehaviour
from spade.message import Message as Stanza

from ..core.errors import MaestError

DOMAIN = "localhost"
_CONNECT_SECONDS = 30
_RECONNECT_SECONDS = 0.2
# SPADE keeps one container, and one event loop, for the whole process.
_CONTAINER_LOCK = threading.Lock()


class Account(NamedTuple):
    password: str
    host: str
    port: int
    trust: ssl.SSLContext


class LinkedAgent(Agent):  # type: ignore[misc]
    def __init__(
        self, name: str, account: Account | None, neighbours: Mapping[str, LinkedAgent]
    ) -> None:
        """With an account it talks only through that server; without, only to its neighbours."""
        self._account = account
        self._neighbours = neighbours
        password = account.password if account else ""
        loop = asyncio.get_running_loop()
        with _CONTAINER_LOCK:
            # The container's first use would switch the whole process to uvloop.
            policy = asyncio.get_event_loop_policy()
            super().__init__(f"{name}@{DOMAIN}", password, verify_security=True)
            asyncio.set_event_loop_policy(policy)
            # Agents in the container would bypass the server.
            self.container.unregister(self.jid)
        self.set_loop(loop)
        asyncio.set_event_loop(loop)
        self.traces.size = 0
        self._mailbox = _Mailbox()
        self.add_behaviour(self._mailbox)
        self._unsent: list[Stanza] | None = []

    def on_stanza(self, sender: str, stanza: Stanza) -> None:
        raise NotImplementedError

    def on_bounce(self, receiver: str) -> None:
        """A message could not be delivered."""

    def on_reconnect(self) -> None:
        """Messages sent to this agent meanwhile were not delivered."""

    async def start(self, auto_register: bool = False) -> None:
        if self._account:
            await self._connect(self._account)
        self._alive.set()
        self._mailbox.start()

    async def _connect(self, account: Account) -> None:
        # SPADE's own client would load the system's CA store and plugins that maest does not use.
        client = self.client = slixmpp.ClientXMPP(
            self.jid, self.password, escape_quotes=False, ssl_context=account.trust
        )
        client.enable_direct_tls = False
        connect: Callable[..., Any] = client.connect
        client.connect = lambda **_: connect(host=account.host, port=account.port)
        client.add_event_handler("session_start", self._session_started)
        client.add_event_handler("disconnected", self._disconnected)
        client.add_event_handler(
            "message_error", lambda stanza: self.on_bounce(stanza["from"].user)
        )
        try:
            await asyncio.wait_for(self._async_connect(), _CONNECT_SECONDS)
        except Exception as error:
            await self.stop()
            raise MaestError(f"{self.name} could not join the XMPP server: {error!r}") from error

    def _session_started(self, _: object) -> None:
        unsent, self._unsent = self._unsent or [], None
        self.client.send_presence()
        for stanza in unsent:
            self.transmit(stanza)
        if self.is_alive():
            self.on_reconnect()

    def _disconnected(self, _: object) -> None:
        self._unsent = self._unsent or []
        if self.is_alive():
            self.loop.call_later(
                _RECONNECT_SECONDS, lambda: self.is_alive() and self.client.connect()
            )

    def _message_received(self, stanza: Any) -> None:
        # SPADE's dispatch formats every message for a debug log, and reorders them.
        if stanza["type"] != "error":
            self._mailbox.queue.put_nowait(Stanza.from_node(stanza))

    def transmit(self, stanza: Stanza) -> None:
        if self._account is None:
            stanza.sender = self.jid
            self._neighbours[stanza.to.user]._mailbox.queue.put_nowait(stanza)
        elif self._unsent is None:
            stanza.prepare(self.client).send()
        else:
            self._unsent.append(stanza)

    async def stop(self) -> None:
        self._alive.clear()
        self._mailbox.kill()
        self._mailbox.queue.put_nowait(None)
        if self.client:
            self.client.cancel_connection_attempt()
            with contextlib.suppress(Exception):
                await self.client.disconnect(wait=0.5)
            self.client.abort()


class _Mailbox(CyclicBehaviour):  # type: ignore[misc]
    async def run(self) -> None:
        try:
            stanza = await self.queue.get()
        except asyncio.CancelledError:
            self.kill()  # SPADE would swallow it and go round again.
            raise
        if stanza is not None:
            self.agent.on_stanza(stanza.sender.user, stanza)
