"""Who may ask. Submitting a job runs code, so every request needs the token."""

from __future__ import annotations

import hmac
from collections.abc import Iterable

from aiohttp import web

from ..cluster.profiles import Profile

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def token_of(profile: Profile) -> str:
    """It lasts as long as the profile does, and gives away nothing of its password."""
    return hmac.new(profile.password.encode(), b"maest web", "sha256").hexdigest()[:40]


class Guard:
    def __init__(self, token: str, hosts: Iterable[str]) -> None:
        self._token = token
        self._hosts = {host.lower() for host in (*_LOOPBACK_NAMES, *hosts)}
        # Cookies are shared among a host's ports.
        self._cookie = f"maest-{hmac.new(token.encode(), b'cookie', 'sha256').hexdigest()[:8]}"

    def _is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), self._token.encode())

    def check(self, request: web.Request) -> None:
        """Raises the answer to give, unless the request is to go on."""
        host = request.headers.get("Host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts:
            raise web.HTTPForbidden(text="this page does not answer to that name; see --web-host")
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="requests from other sites are refused")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._is_token(given.strip()):
            return
        is_reading = request.method in ("GET", "HEAD")
        if is_reading and request.path == "/" and self._is_token(request.query.get("token", "")):
            # The token leaves the address bar.
            onwards = web.HTTPSeeOther("/")
            onwards.set_cookie(self._cookie, self._token, httponly=True, samesite="Lax")
            raise onwards
        # A browser says where each of its forms comes from.
        if not self._is_token(request.cookies.get(self._cookie, "")) or not (is_reading or origin):
            raise web.HTTPUnauthorized(
                text="this needs the token, which `maest web --token` prints",
                headers={"WWW-Authenticate": "Bearer"},
            )
