"""The embedded XMPP server: pyjabber's streams, TLS and binding, with maest's own door and routing.

pyjabber's `Server` is never started. It would listen on the LAN, open an admin port, register
anyone, dial other servers, and pass on whatever sender a message claims.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import functools
import os
import secrets
import types
from typing import Any
from xml.etree import ElementTree
from xml.sax.expatreader import ExpatParser

from loguru import logger
from pyjabber import AppConfig
from pyjabber.features.SASL.utils import success_response
from pyjabber.network.ConnectionManager import ConnectionManager
from pyjabber.network.parsers.XMLParser import XMLParser
from pyjabber.plugins.xep_0363 import upload_server
from pyjabber.stanzas.error.StanzaError import not_authorized_sasl
from pyjabber.stream.JID import JID
from pyjabber.stream.negotiators.StreamNegotiator import StreamNegotiator
from pyjabber.stream.utils.Enums import Stage

from .link import DOMAIN, Account
from .tls import CONTEXTS

LOOPBACK = "127.0.0.1"
LARGEST_STANZA = 256 << 10
_LOGIN_SECONDS = 30

logger.disable("pyjabber")
# Importing pyjabber makes this folder, and nothing ever removes it.
with contextlib.suppress(OSError):
    os.rmdir(upload_server.TEMP_DIR)


class EmbeddedServer:
    def __init__(self) -> None:
        self.passwords: dict[str, str] = {}
        self.online: dict[str, _Connection] = {}
        self.connections: set[_Connection] = set()

    async def start(self) -> None:
        # All that pyjabber's negotiation reads of it. With no plugins, it offers no registration.
        AppConfig.app_config = types.SimpleNamespace(
            host=DOMAIN, ssl_context=CONTEXTS.server, plugins=()
        )
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_server(lambda: _Connection(self), LOOPBACK, 0)
        self.port: int = self._listener.sockets[0].getsockname()[1]

    def admit(self, name: str) -> Account:
        self.passwords[name] = secrets.token_urlsafe(24)
        return Account(self.passwords[name], LOOPBACK, self.port, CONTEXTS.client)

    async def stop(self) -> None:
        self._listener.close()
        for connection in list(self.connections):
            connection.transport.abort()
        await asyncio.sleep(0)


class _Connection(asyncio.Protocol):
    def __init__(self, server: EmbeddedServer) -> None:
        self.server = server
        self.name = ""
        self.pending_bytes = 0

    def connection_made(self, transport: Any) -> None:
        self.transport = transport  # pyjabber replaces it with the encrypted one.
        self._peer = transport.get_extra_info("peername")
        self.server.connections.add(self)
        asyncio.get_running_loop().call_later(
            _LOGIN_SECONDS, lambda: self.name or transport.abort()
        )
        ConnectionManager().connection(self._peer, transport)
        self._stream = _Stream(transport, self, _Login, functools.partial(_Router, self))
        self._parser = ExpatParser(namespaceHandling=1)
        self._parser.setContentHandler(self._stream)
        self._parser.feed(b"")
        # pyjabber would otherwise join a body one escaped character at a time.
        expat = vars(self._parser)["_parser"]
        expat.buffer_text = True
        expat.StartDoctypeDeclHandler = _refuse_doctype
        # Newer expats hold back a short stanza until more arrives.
        if hasattr(expat, "SetReparseDeferralEnabled"):
            expat.SetReparseDeferralEnabled(False)

    def data_received(self, data: bytes) -> None:
        self.pending_bytes += len(data)
        try:
            self._parser.feed(data)
        except Exception:  # pyjabber raises the bare class for a malformed stream.
            self.transport.abort()
        if self.pending_bytes > LARGEST_STANZA:
            self.transport.abort()

    def connection_lost(self, _: Exception | None) -> None:
        self._stream.cancel_queue_bridge()
        self.server.connections.discard(self)
        ConnectionManager()._peerList.pop(self._peer, None)
        if self.server.online.get(self.name) is self:
            del self.server.online[self.name]


def _refuse_doctype(*_: object) -> None:
    raise ValueError("XMPP allows no DTD")


class _Stream(XMLParser):  # type: ignore[misc]
    """Restarts when the new header arrives; pyjabber's own restart can come after it."""

    def startElementNS(self, name: tuple[str, str], qname: str, attrs: Any) -> None:
        if name == ("http://etherx.jabber.org/streams", "stream"):
            self._stack.clear()
        super().startElementNS(name, qname, attrs)

    def endElementNS(self, name: tuple[str, str], qname: str) -> None:
        super().endElementNS(name, qname)
        if len(self._stack) == 1:
            self._protocol.pending_bytes = 0

    def reset_stack(self) -> None:
        pass


class _Login(StreamNegotiator):  # type: ignore[misc]
    async def _handle_ssl(self, element: ElementTree.Element) -> None:
        """SASL PLAIN, against this run's random passwords, which need no stretching."""
        name, password = "", b""
        if element.tag.endswith("}auth") and element.get("mechanism") == "PLAIN":
            with contextlib.suppress(ValueError):
                _, user, password = base64.b64decode(element.text or "").split(b"\0")
                name = user.decode()
        known = self._protocol.server.passwords.get(name)
        if known is None or not secrets.compare_digest(known.encode(), password):
            self._transport.write(not_authorized_sasl())
            self._transport.close()
            return
        self._protocol.name = name
        self._connection_manager.set_jid(self._peer, JID(user=name, domain=DOMAIN))
        self._transport.write(success_response())
        self._stage = Stage.AUTH


class _Router:
    def __init__(self, connection: _Connection, _: Any) -> None:
        self._connection = connection
        connection.server.online[connection.name] = connection

    async def feed(self, stanza: ElementTree.Element) -> None:
        connection = self._connection
        address = stanza.get("to", DOMAIN)
        name, _, domain = address.partition("/")[0].partition("@")
        receiver = connection.server.online.get(name) if domain == DOMAIN else None
        stanza.set("from", f"{connection.name}@{DOMAIN}")
        if stanza.tag == "{jabber:client}message" and receiver:
            receiver.transport.write(ElementTree.tostring(stanza))
        elif stanza.tag != "{jabber:client}presence" and stanza.get("type") not in (
            "error",
            "result",
        ):
            attributes = {"type": "error", "from": address, "id": stanza.get("id", "")}
            bounce = ElementTree.Element(stanza.tag, attributes)
            error = ElementTree.SubElement(bounce, "{jabber:client}error", type="cancel")
            ElementTree.SubElement(
                error, "{urn:ietf:params:xml:ns:xmpp-stanzas}service-unavailable"
            )
            connection.transport.write(ElementTree.tostring(bounce))
