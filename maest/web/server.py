"""Serves the page, for as long as its connection to the cluster lasts."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import AsyncIterator, Callable, Sequence

from aiohttp import web
from aiohttp.typedefs import Handler

from ..api.portal import Portal
from ..api.remote import connected
from ..cluster.home import host_and_port
from ..cluster.profiles import Profile
from ..core.errors import MaestError, UsageError
from ..society.society import Society
from .guard import Guard, token_of
from .routes import Routes

_CONNECT_SECONDS = 15
_EVERYWHERE = ("0.0.0.0", "::")


class Page:
    def __init__(
        self, address: str, names: Sequence[str], python: str, log: Callable[[str], None]
    ) -> None:
        """It answers to the `names`, to its own address, and to those of loopback."""
        self._host, self._port = host_and_port(address, 0)
        self._names = [host_and_port(name, 0)[0] for name in names]
        self._names += [self._host] * (self._host not in _EVERYWHERE)
        self._python = python
        self._log = log

    @contextlib.asynccontextmanager
    async def served(self, profile: Profile) -> AsyncIterator[Society]:
        async with connected(profile, patience=_CONNECT_SECONDS) as client:
            token = token_of(profile)
            application = self._application(Routes(Portal(client, self._python)), token)
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
            await runner.setup()
            try:
                await self._listen(runner, token)
                yield client.society
            finally:
                await runner.cleanup()

    async def _listen(self, runner: web.AppRunner, token: str) -> None:
        try:
            await web.TCPSite(runner, self._host, self._port).start()
        except OSError as error:
            where = f"{self._host}:{self._port}"
            raise UsageError(f"the page cannot listen on {where}: {error.strerror}") from None
        name = [*self._names, "localhost"][0]
        name = f"[{name}]" if ":" in name else name
        self._log(f"the page is at http://{name}:{runner.addresses[0][1]}/?token={token}")

    def _application(self, routes: Routes, token: str) -> web.Application:
        guard = Guard(token, self._names)

        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                guard.check(request)
                return await handler(request)
            except web.HTTPClientError as error:
                answer = routes.refusal(request, error.status, error.text or error.reason)
                kept = error.headers.keys() & {"WWW-Authenticate", "Allow"}
                answer.headers.update({name: error.headers[name] for name in kept})
                return answer
            except web.HTTPException:
                raise
            except UsageError as error:
                return routes.refusal(request, 400, str(error))
            except (MaestError, ConnectionError) as error:
                return routes.refusal(request, 502, str(error))
            except Exception:
                self._log(f"the page failed: {traceback.format_exc()}")
                return routes.refusal(request, 500, "maest failed; its log has the details")

        async def add_headers(_: web.Request, answer: web.StreamResponse) -> None:
            answer.headers.update(
                {
                    "Content-Security-Policy": f"{routes.pages.policy}; frame-ancestors 'none'",
                    "X-Content-Type-Options": "nosniff",
                    "Referrer-Policy": "same-origin",
                    "Cross-Origin-Resource-Policy": "same-origin",
                    "Cache-Control": "no-store",
                }
            )

        application = web.Application(middlewares=[guarded])
        application.on_response_prepare.append(add_headers)
        application.add_routes(routes.table())
        return application
