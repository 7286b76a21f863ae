"""A fork that runs tests, and its parent, which ends it when a test takes too long."""

from __future__ import annotations

import contextlib
import mmap
import os
import random
import resource
import select
import signal
import socket
import struct
import time
from typing import Any, NoReturn

from ..confinement.kernel import fork
from ..suite.lane import Link

# How many tests have passed, a number that each new step changes, and the seconds that it may take.
_BOARD = struct.Struct("iid")
_POLL_SECONDS = 0.025
_LARGEST_FILE = 1 << 30


class Child:
    """Both processes have one. In the child, `pid` is 0."""

    def __init__(self, seconds: float, keeps_dice: bool = False) -> None:
        self._board, self._steps = mmap.mmap(-1, _BOARD.size), 0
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
        self._steps += 1
        _BOARD.pack_into(self._board, 0, done, self._steps, seconds)

    def end(self, result: dict[str, Any]) -> NoReturn:
        # A test may fork, and its child may return.
        if os.getpid() == self._own:
            self._link.send(result)
        os._exit(0)

    def result(self) -> dict[str, Any]:
        """Waits for the child's own, or says how it ended. What it started ends with it."""
        link, step, since, found, status = self._link, 0, 0.0, None, None
        while not found and status is None:
            if select.select([link.socket], [], [], _POLL_SECONDS)[0]:
                found = next(link.receive(), None)
                if not link.is_open:
                    break
            elif (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
                found = next(link.receive(), None) if _is_ready(link) else None
                status = ended[1]
            elif (posted := _BOARD.unpack_from(self._board))[1] != step:
                step, since = posted[1], self._clock()
            elif self._clock() - since > posted[2]:
                found = {"outcome": "timeout", "message": f"it ran for over {posted[2]:.2g} s"}
        for kill in (os.killpg, *[os.kill] * (status is None)):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1] if status is None else status)
        link.socket.close()
        ending = {"outcome": "crashed", "message": f"the process ended with status {code}"}
        return {"done": _BOARD.unpack_from(self._board)[0]} | (found or ending)

    def _clock(self) -> float:
        """Without the time that the child has waited for a core; see sched-stats in Linux."""
        with contextlib.suppress(OSError), open(f"/proc/{self.pid}/schedstat", "rb") as file:
            return time.monotonic() - int(file.read().split()[1]) / 1e9
        return time.monotonic()


def _is_ready(link: Link) -> bool:
    return bool(select.select([link.socket], [], [], 0)[0])
