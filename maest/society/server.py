"""The embedded XMPP server: STARTTLS, SASL PLAIN, binding, and delivery within one domain.

It stamps each stanza with its sender, registers nobody and dials nobody. Of presence it knows only
the directed kind, by which the facilitator hears that an agent has gone. See RFC 6120.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import os
import secrets
import ssl
import tempfile
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from ..cluster.addresses import DOMAIN, jid_of, name_of
from ..cluster.certificates import new_identity
from ..cluster.home import Home, hashed
from ..cluster.profiles import Profile
from ..core.errors import UsageError

LOOPBACK = "127.0.0.1"
LARGEST_STANZA = 256 << 10
# What may wait for a client that does not read.
_LARGEST_BACKLOG = 32 << 20
_LOGIN_SECONDS, _REVOCATION_SECONDS = 30, 1
_XMPP = "urn:ietf:params:xml:ns:xmpp-"


class EmbeddedServer:
    def __init__(self, home: Home | None = None, host: str = LOOPBACK, port: int = 0) -> None:
        """Without a `home` that has accounts and a certificate, it makes its own for the run."""
        self.host, self.port = host, port
        # By the JID that messages to each go to.
        self.online: dict[str, _Connection] = {}
        self.connections: set[_Connection] = set()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._home = home
        self._admitted: dict[str, Profile] = {}

    async def start(self) -> None:
        if self._home:
            self.tls.load_cert_chain(self._home.certificate, self._home.key)
            self._authority = self._home.settings().ca
        else:
            self._authority, certificate, key = new_identity()
            with tempfile.NamedTemporaryFile("w") as file:
                print(key, certificate, sep="", file=file, flush=True)
                self.tls.load_cert_chain(file.name)
        loop = asyncio.get_running_loop()
        try:
            self._listener = await loop.create_server(
                lambda: _Connection(self), self.host, self.port, backlog=1024
            )
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UsageError(f"cannot listen on {self.host}:{self.port}: {cause}") from None
        self._address, self.port = self._listener.sockets[0].getsockname()[:2]
        self._revoking = asyncio.ensure_future(self._end_revoked())

    def admit(self, account: str) -> Profile:
        """For as long as the server runs."""
        if account not in self._admitted:
            self._admitted[account] = Profile(
                host={"0.0.0.0": LOOPBACK, "::": "::1"}.get(self._address, self._address),
                port=self.port,
                account=account,
                password=secrets.token_urlsafe(24),
                ca=self._authority,
            )
        return self._admitted[account]

    def password_hash(self, account: str) -> str:
        if account in self._admitted:
            return hashed(self._admitted[account].password)
        return self._home.password_hash(account) if self._home else ""

    async def _end_revoked(self) -> None:
        while self._home:
            await asyncio.sleep(_REVOCATION_SECONDS)
            hashes = {a: self.password_hash(a) for a in {c.account for c in self.connections}}
            for connection in list(self.connections):
                if connection.proof != hashes[connection.account]:
                    connection.end("not-authorized")

    async def stop(self) -> None:
        self._revoking.cancel()
        self._listener.close()
        for connection in list(self.connections):
            connection.transport.abort()
        await asyncio.sleep(0)


class _Connection(asyncio.Protocol):
    def __init__(self, server: EmbeddedServer) -> None:
        self.account = self.proof = self.jid = ""
        self._server = server
        self._is_secure = False
        # What has arrived while the transport is being replaced by the encrypted one.
        self._early: list[bytes] | None = None
        self._watchers: set[str] = set()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._server.connections.add(self)
        asyncio.get_running_loop().call_later(_LOGIN_SECONDS, lambda: self.jid or transport.abort())
        self._restart()

    def connection_lost(self, _: Exception | None) -> None:
        self._server.connections.discard(self)
        self._go_offline()

    def _go_offline(self) -> None:
        online = self._server.online
        if online.get(self.jid) is self:
            del online[self.jid]
            for watcher in filter(None, map(online.get, self._watchers)):
                watcher.write(f"<presence type='unavailable' from={quoteattr(self.jid)}/>")

    def write(self, text: str) -> None:
        if self.transport.is_closing():
            return
        if self.transport.get_write_buffer_size() > _LARGEST_BACKLOG:
            self.transport.abort()
        else:
            self.transport.write(text.encode())

    def end(self, condition: str = "") -> None:
        error = f"<stream:error><{condition} xmlns='{_XMPP}streams'/></stream:error>"
        self.write(error * bool(condition) + "</stream:stream>")
        self._go_offline()
        if not self.transport.is_closing():
            self.transport.close()

    def _restart(self) -> None:
        self._depth = self._pending = 0
        parser = self._parser = expat.ParserCreate(namespace_separator="}")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._opened, self._closed
        parser.CharacterDataHandler = lambda t: self._tree.data(t) if self._depth > 1 else None
        parser.StartDoctypeDeclHandler = _refuse_doctype
        # Newer expats hold back a short stanza until more arrives.
        if hasattr(parser, "SetReparseDeferralEnabled"):
            parser.SetReparseDeferralEnabled(False)

    def data_received(self, data: bytes) -> None:
        if self._early is not None:
            return self._early.append(data)
        try:
            # In parts, so that a stanza's size is known closely enough when it ends.
            for start in range(0, len(data), 1 << 14):
                self._pending += len(part := data[start : start + (1 << 14)])
                if self._pending > LARGEST_STANZA + len(part) or self.transport.is_closing():
                    return self.end("policy-violation")
                self._parser.Parse(part)
        except (expat.ExpatError, ValueError, LookupError, RecursionError):
            self.end("not-well-formed")
        return None

    def _opened(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth == 1:
            return self._greet()
        if self._depth == 2:
            self._tree = ElementTree.TreeBuilder()
        self._tree.start(_qualified(tag), {_qualified(k): v for k, v in attributes.items()})
        return None

    def _closed(self, tag: str) -> None:
        self._depth -= 1
        if self._depth == 0:
            return self.end()
        element = self._tree.end(_qualified(tag))
        if self._depth == 1:
            self._pending = 0
            (self._route if self.jid else self._negotiate)(element)
        return None

    def _greet(self) -> None:
        feature = f"<starttls xmlns='{_XMPP}tls'><required/></starttls>"
        if self.account:
            feature = f"<bind xmlns='{_XMPP}bind'/>"
        elif self._is_secure:
            feature = f"<mechanisms xmlns='{_XMPP}sasl'><mechanism>PLAIN</mechanism></mechanisms>"
        self.write(
            "<?xml version='1.0'?><stream:stream xmlns='jabber:client' version='1.0' xml:lang='en'"
            f" xmlns:stream='http://etherx.jabber.org/streams' from='{DOMAIN}'"
            f" id='{secrets.token_hex(8)}'><stream:features>{feature}</stream:features>"
        )

    def _negotiate(self, element: ElementTree.Element) -> None:
        if not self._is_secure and element.tag == f"{{{_XMPP}tls}}starttls":
            self._is_secure, self._early = True, []
            self.transport.pause_reading()
            self.write(f"<proceed xmlns='{_XMPP}tls'/>")
            self._securing = asyncio.ensure_future(self._secure())
        elif self._early is not None:
            self.transport.abort()
        elif self._is_secure and not self.account and element.tag == f"{{{_XMPP}sasl}}auth":
            self._log_in(element.text or "")
        elif self.account and (bind := element.find(f"{{{_XMPP}bind}}bind")) is not None:
            self._bind(element.get("id", ""), bind.findtext(f"{{{_XMPP}bind}}resource"))
        else:
            self.end("not-authorized")

    async def _secure(self) -> None:
        loop, tls = asyncio.get_running_loop(), self._server.tls
        try:
            self.transport = await loop.start_tls(self.transport, self, tls, server_side=True)
        except OSError:
            return self.connection_lost(None)
        if self.transport is None:
            return self.connection_lost(None)
        early, self._early = self._early or [], None
        self._restart()
        return self.data_received(b"".join(early))

    def _log_in(self, credentials: str) -> None:
        account = password = ""
        with contextlib.suppress(ValueError):
            _, account, password = base64.b64decode(credentials).decode().split("\0")
        known = self._server.password_hash(account)
        if secrets.compare_digest(known.encode(), hashed(password).encode()):
            self.account, self.proof = account, known
            self.write(f"<success xmlns='{_XMPP}sasl'/>")
            self._restart()
        else:
            self.write(f"<failure xmlns='{_XMPP}sasl'><not-authorized/></failure>")
            self.end()

    def _bind(self, label: str, resource: str | None) -> None:
        full = f"{self.account}@{DOMAIN}/{resource or secrets.token_hex(4)}"
        if not (name := name_of(full)):
            return self.end("policy-violation")
        if earlier := self._server.online.get(jid := jid_of(name)):
            earlier.end("conflict")
        self.jid, self._server.online[jid] = jid, self
        bound = f"<bind xmlns='{_XMPP}bind'><jid>{escape(full)}</jid></bind>"
        return self.write(f"<iq type='result' id={quoteattr(label)}>{bound}</iq>")

    def _route(self, stanza: ElementTree.Element) -> None:
        kind, address = stanza.tag.removeprefix("{jabber:client}"), stanza.get("to", DOMAIN)
        receiver = self._server.online.get(address)
        if kind == "presence":
            self._watchers.update([address] if receiver else [])
        elif kind == "message" and receiver:
            stanza.set("from", self.jid)
            receiver.write(ElementTree.tostring(stanza, "unicode"))
        elif kind in ("message", "iq") and stanza.get("type") not in ("error", "result"):
            error = f"<error type='cancel'><service-unavailable xmlns='{_XMPP}stanzas'/></error>"
            thread = f"from={quoteattr(address)} id={quoteattr(stanza.get('id', ''))}"
            self.write(f"<{kind} type='error' {thread}>{error}</{kind}>")


def _qualified(name: str) -> str:
    return "{" + name if "}" in name else name


def _refuse_doctype(*_: object) -> None:
    raise ValueError("XMPP allows no DTD")
