"""A fork that runs tests, and its parent, which ends it when a test takes too long."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import random
import resource
import select
import signal
import socket
import struct
import time
from collections.abc import Callable
from typing import Any, NoReturn

from ..confinement.kernel import fork
from ..hooks import real
from ..suite.lane import Link

# How many tests have passed, when the current step began, and the seconds that it may take.
_BOARD = struct.Struct("idd")
_POLL_SECONDS, _MOST_CROWDING = 0.012, 5
_LARGEST_FILE = 1 << 30

# A clock that tests do not freeze.
now = functools.partial(time.clock_gettime, time.CLOCK_MONOTONIC)


class Child:
    """Both processes have one. In the child, `pid` is 0."""

    def __init__(self, seconds: float, keeps_dice: bool = False) -> None:
        self._board, self._step = mmap.mmap(-1, _BOARD.size), (0.0, 0.0)
        self.post(0, seconds)
        ours, theirs = socket.socketpair()
        dice = random.getstate() if keeps_dice else None
        self.pid = fork()
        (theirs if self.pid else ours).close()
        self._link = Link(ours if self.pid else theirs)
        if not self.pid:
            os.setpgid(0, 0)
            self._own = os.getpid()
            if dice:
                random.setstate(dice)

    def limit_memory(self, most: int) -> None:
        for kind, limit in ((resource.RLIMIT_DATA, most), (resource.RLIMIT_FSIZE, _LARGEST_FILE)):
            with contextlib.suppress(ValueError):  # It is lower already.
                resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))

    def post(self, done: int, seconds: float) -> None:
        self._board[:] = _BOARD.pack(done, now(), seconds)

    def end(self, result: dict[str, Any]) -> NoReturn:
        # A test may fork, and its child may return.
        if os.getpid() == self._own:
            self._link.send(result)
        os._exit(0)

    def answers(self, answer: Callable[..., dict[str, Any]]) -> NoReturn:
        """In a child that lasts: answers requests until an answer does not say that it `stays`."""
        while self._link.is_open:
            for request in self._link.receive():
                if not (found := answer(**request)).get("stays") or os.getpid() != self._own:
                    self.end(found)
                self._link.send(found)
        os._exit(0)

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        self.post(0, seconds)
        with contextlib.suppress(OSError):
            self._link.send(request)
        return self.result()

    def result(self) -> dict[str, Any]:
        return results([self])[0]

    def _poll(self) -> dict[str, Any] | None:
        """Its own result, or how it has ended; None while it may go on."""
        link, status = self._link, None
        if not _is_ready(link) and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            status = ended[1]
        found = next(link.receive(), None) if _is_ready(link) else None
        if found and found.get("stays"):
            return found
        if not found and status is None and link.is_open:
            _, started, seconds = _BOARD.unpack_from(self._board)
            waited = seconds_queued(self.pid)
            if started != self._step[0]:
                self._step = started, waited
            elapsed = now() - started
            # The waits of the processes that it starts show only in the machine's load.
            if elapsed - (waited - self._step[1]) < seconds or elapsed < seconds * _crowding():
                return None
            found = {"outcome": "timeout", "message": f"it ran for over {seconds:.2g} s"}
        # What it has started ends with it.
        for kill in (os.killpg, *[os.kill] * (status is None)):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1] if status is None else status)
        link.socket.close()
        ending = {"outcome": "crashed", "message": f"the process ended with status {code}"}
        return {"done": _BOARD.unpack_from(self._board)[0]} | (found or ending)


def _crowding() -> float:
    return min(os.getloadavg()[0] / (os.cpu_count() or 1), _MOST_CROWDING)


def seconds_queued(process: int | str) -> float:
    """For a core, which is not a test's fault; see sched-stats in Linux."""
    with contextlib.suppress(OSError), real.File(f"/proc/{process}/schedstat") as file:
        return int(file.read().split()[1]) / 1e9
    return 0.0


def results(children: list[Child]) -> list[dict[str, Any]]:
    found: dict[Child, dict[str, Any]] = {}
    while running := [child for child in children if child not in found]:
        select.select([child._link.socket for child in running], [], [], _POLL_SECONDS)
        found |= {child: result for child in running if (result := child._poll())}
    return [found[child] for child in children]


def _is_ready(link: Link) -> bool:
    return bool(select.select([link.socket], [], [], 0)[0])
