"""The project's pytest, from the outside. It is unconfined, and has the user's terminal."""

from __future__ import annotations

import contextlib
import json
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import MaestError, UsageError
from . import PACKAGE

if TYPE_CHECKING:
    import asyncio

_LONGEST_REPLY = 1 << 30
# For pytest's exit handlers, and threads that the suite left behind.
_EXIT_SECONDS = 5


class Collector:
    """Starts at once, and without asyncio, so that it loads while maest does."""

    def __init__(self, python: str, root: Path) -> None:
        self._socket, theirs = socket.socketpair()
        command = [python, str(PACKAGE / "worker" / "boot.py"), "suite", str(theirs.fileno())]
        try:
            with theirs:
                self._process = subprocess.Popen(command, cwd=root, pass_fds=[theirs.fileno()])
        except OSError as error:
            raise UsageError(f"cannot run {python}: {error.strerror}") from None
        self._is_finished = False
        self._awaited: dict[int, asyncio.Future[dict[str, Any]]] = {}

    def __enter__(self) -> Collector:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS if self._is_finished else 0)
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def collect(self, arguments: Sequence[str], ahead: bool = False) -> None:
        """If `ahead`, it then waits to be told to `catch_up`."""
        with contextlib.suppress(ConnectionError):  # `described` says why it has ended.
            self._socket.sendall(_request(0, "collect", {"arguments": arguments, "ahead": ahead}))

    def catch_up(self, files: Sequence[str]) -> bool:
        """Blocks. False if these edits need a new collection."""
        try:
            self._socket.sendall(_request(0, "catch_up", {"files": files}))
            return self._socket.recv(1) == b"+"
        except ConnectionError:
            return False

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        import asyncio

        self._loop = asyncio.get_running_loop()
        reader, self._writer = await asyncio.open_connection(
            sock=self._socket, limit=_LONGEST_REPLY
        )
        self._description = self._awaited[0] = self._loop.create_future()
        self._serial = 0
        self._reading = asyncio.ensure_future(self._read(reader))
        try:
            yield
        finally:
            self._reading.cancel()
            self._writer.close()

    async def described(self) -> dict[str, Any]:
        """The suite, once it is collected, or pytest's `status` if that was the end of it."""
        description: dict[str, Any] = await self._description
        if problem := description.get("problem"):
            raise UsageError(
                f"{problem}; install pytest 7 or newer there, or choose one with --python"
            )
        return description

    async def ask(self, request: str, /, **arguments: Any) -> dict[str, Any]:
        if self._reading.done():
            raise self._death()
        self._serial += 1
        self._awaited[self._serial] = self._loop.create_future()
        self._writer.write(_request(self._serial, request, arguments))
        return await self._awaited[self._serial]

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(ConnectionError):
            while (line := await reader.readline()).endswith(b"\n"):
                reply = json.loads(line)
                self._is_finished |= "status" in reply["result"]
                future = self._awaited.pop(reply["id"], None)
                if future and not future.done():
                    future.set_result(reply["result"])
        for future in self._awaited.values():
            if not future.done():
                future.set_exception(self._death())

    def _death(self) -> MaestError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        return MaestError(f"pytest ended unexpectedly, with status {self._process.returncode}")


def _request(serial: int, request: str, arguments: dict[str, Any]) -> bytes:
    return json.dumps({"id": serial, "do": request, "with": arguments}).encode() + b"\n"
