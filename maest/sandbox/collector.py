"""The project's pytest, from the outside. The user's own is unconfined, and has the terminal."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import Lost, MaestError, UsageError
from ..core.text import printable
from . import PACKAGE

if TYPE_CHECKING:
    import asyncio

    from .jail import Launch

_LONGEST_REPLY = 1 << 30
# For pytest's exit handlers, and threads that the suite left behind.
_EXIT_SECONDS = 5


class Collector:
    """Starts at once, and without asyncio, so that it loads while maest does."""

    def __init__(
        self,
        python: str,
        root: Path,
        launch: Launch | None = None,
        log: Path | None = None,
        mode: str = "suite",
        state: Path | None = None,
    ) -> None:
        """That of a project's copy is started by a `launch`, and writes to a `log`.

        `state` is the project's state folder, if that may lie elsewhere.
        """
        self._is_copy = launch is not None
        self._socket, theirs = socket.socketpair()
        command = [python, str(PACKAGE / "worker" / "boot.py"), mode, str(theirs.fileno())]
        command += [str(state)] * bool(state and state.parent != root)
        try:
            with theirs, log.open("wb") if log else contextlib.nullcontext() as output:
                self._process = subprocess.Popen(
                    [*launch.prefix, *command, "copy"] if launch else command,
                    cwd=root,
                    env=launch.variables if launch else None,
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL if launch else None,
                    stdout=output,
                    stderr=output,
                    start_new_session=self._is_copy,
                )
        except OSError as error:
            raise UsageError(f"cannot run {python}: {error.strerror}") from None
        self._log = log
        self._is_finished = False
        self._awaited: dict[int, asyncio.Future[dict[str, Any]]] = {}

    def __enter__(self) -> Collector:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def kill(self) -> None:
        """That of a copy, with whatever its tests left running."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        if self._is_copy:
            self.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS if self._is_finished else 0)
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def collect(self, arguments: Sequence[str], ahead: bool = False, **more: Any) -> None:
        """If `ahead`, it then waits to be told to `catch_up`."""
        with contextlib.suppress(ConnectionError):  # `described` says why it has ended.
            self._socket.sendall(
                _request(0, "collect", {"arguments": arguments, "ahead": ahead, **more})
            )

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
            for future in self._awaited.values():
                if not future.done():
                    future.set_exception(Lost("pytest was stopped"))
                    future.exception()
            self._writer.close()

    async def described(self) -> dict[str, Any]:
        """The suite, once it is collected, or pytest's `status` if that was the end of it."""
        import asyncio

        description: dict[str, Any] = await asyncio.shield(self._description)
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

    def tell(self, request: str, /, **arguments: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(_request(-1, request, arguments))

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
        text = f"pytest ended unexpectedly, with status {self._process.returncode}"
        if not self._log:
            return MaestError(text)
        return Lost(f"{text}; it last printed {''.join(self.last_printed(1))!r}")

    def last_printed(self, lines: int) -> list[str]:
        text = self._log.read_bytes()[-2000:].decode(errors="replace") if self._log else ""
        return [printable(line) for line in text.splitlines() if line.strip()][-lines:]


def _request(serial: int, request: str, arguments: dict[str, Any]) -> bytes:
    return json.dumps({"id": serial, "do": request, "with": arguments}).encode() + b"\n"
