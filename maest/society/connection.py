"""One agent's connection to an XMPP server, which is made again whenever it breaks."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import ssl
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import slixmpp

from ..cluster.addresses import DOMAIN, FACILITATOR
from ..cluster.profiles import Profile
from ..core.errors import MaestError, UsageError

_ATTEMPT_SECONDS, _RETRY_SECONDS = 20, 0.25
# After so long a silence the server is pinged; the connection is doubted; it is given up.
_PING_SECONDS, _DOUBT_SECONDS, _DEAD_SECONDS = 1.0, 4, 12
_MOST_UNSENT = 1000

# What it would log is reported, with its cause, as an error.
logging.getLogger("slixmpp").addHandler(logging.NullHandler())


class Unreachable(MaestError):
    pass


class Connection:
    def __init__(self, profile: Profile, resource: str, handlers: dict[str, Callable[..., Any]]):
        """`handlers` are by slixmpp's events."""
        self.client: Any = None
        self._profile = profile
        self._resource = resource
        self._handlers = handlers
        self._is_open = False
        self._heard = 0.0
        self._unsent: deque[str] = deque(maxlen=_MOST_UNSENT)

    @property
    def is_doubtful(self) -> bool:
        return not self._is_open or time.monotonic() - self._heard > _DOUBT_SECONDS

    def send(self, xml: str) -> None:
        if self._is_open and self.client.transport:
            self.client.send_raw(xml)
        else:
            self._unsent.append(xml)

    async def open(self, patience: float) -> None:
        """Tries for so many seconds. Raises UsageError at once where trying again is no use."""
        deadline = time.monotonic() + patience
        while True:
            try:
                return await self._attempt()
            except Unreachable:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    async def _attempt(self) -> None:
        profile = self._profile
        # SPADE's own client would load the system's CA store and plugins that maest does not use.
        client = self.client = slixmpp.ClientXMPP(
            f"{profile.account}@{DOMAIN}/{self._resource}",
            profile.password,
            sasl_mech="PLAIN",
            ssl_context=profile.trust,
        )
        client.enable_direct_tls = False
        self._ended: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        started = asyncio.ensure_future(client.wait_until("session_start", _ATTEMPT_SECONDS))
        self._listen(client, self._ended)
        try:
            client.connect(profile.host, profile.port)
            await asyncio.wait([started, self._ended], return_when=asyncio.FIRST_COMPLETED)
            if self._ended.done():
                raise self._ended.result()
            if started.exception():
                raise Unreachable(f"the cluster at {profile.place} does not answer")
            if not client.transport.get_extra_info("peercert"):
                raise UsageError(
                    f"the server at {profile.place} offers no TLS, so it is not trusted"
                )
        except BaseException:
            started.cancel()
            self._abort()
            raise
        for event, handler in self._handlers.items():
            client.add_event_handler(event, handler)
        self._is_open, self._heard = True, time.monotonic()
        # Any other agent would then get the messages of those on its account that have gone.
        if profile.account == FACILITATOR:
            self.send("<presence/>")
        while self._unsent and client.transport:
            self.send(self._unsent.popleft())

    def _listen(self, client: Any, ended: asyncio.Future[Exception]) -> None:
        place, account = self._profile.place, self._profile.account

        def end(error: Exception) -> None:
            if not ended.done():
                self._is_open = False
                ended.set_result(error)

        def hear(stanza: Any) -> Any:
            self._heard = time.monotonic()
            return stanza

        def on_disconnected(cause: object) -> None:
            is_untrusted = isinstance(cause, ssl.SSLCertVerificationError)
            closed = Unreachable(f"the cluster at {place} closed the connection")
            end(endings["ssl_invalid_chain"] if is_untrusted else closed)

        def on_stream_error(error: Any) -> None:
            if error["condition"] == "conflict":
                end(UsageError(f"another {self._resource} has joined {place}; there can be one"))

        endings = {
            "connection_failed": Unreachable(
                f"cannot reach the cluster at {place}; is it running?"
            ),
            "ssl_invalid_chain": UsageError(
                f"the certificate of the server at {place} is not from this profile's CA;"
                " use a profile of that cluster"
            ),
            "failed_auth": UsageError(
                f"the cluster at {place} refused the credentials of {account}:"
                " the password is wrong, or the profile has been revoked"
            ),
        }
        for event, error in endings.items():
            client.add_event_handler(event, lambda _, error=error: end(error))
        client.add_event_handler("disconnected", on_disconnected)
        client.add_event_handler("stream_error", on_stream_error)
        client.add_filter("in", hear)

    async def keep_open(self, on_reopen: Callable[[], None]) -> None:
        """Ends only with the UsageError that says why it cannot be."""
        while True:
            pinged, heard = 0, self._heard
            while not (await asyncio.wait([self._ended], timeout=_PING_SECONDS))[0]:
                # Counted in pings, as this process may be the one that has stood still.
                pinged, heard = (pinged + 1) * (heard == self._heard), self._heard
                if pinged * _PING_SECONDS > _DEAD_SECONDS:
                    break
                if pinged:
                    self.send("<iq type='get' id='ping'><ping xmlns='urn:xmpp:ping'/></iq>")
            if self._ended.done() and isinstance(error := self._ended.result(), UsageError):
                raise error
            self._abort()
            await self.open(float("inf"))
            on_reopen()

    def _abort(self) -> None:
        self._is_open = False
        self._ended.cancel()
        self.client.cancel_connection_attempt()
        # slixmpp closes it first, and after a second close some Pythons (3.11.2) cannot abort.
        if self.client.transport and not self.client.transport.is_closing():
            self.client.abort()
        self.client._run_out_filters.cancel()

    async def close(self) -> None:
        if self._is_open:
            with contextlib.suppress(Exception):
                await self.client.disconnect(wait=0.5)
        if self.client:
            self._abort()
