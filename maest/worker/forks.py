"""Runs work in a forked child, and watches it from outside.

The child posts each case on a shared board before running it. When it crashes, exits, or stays on
one case too long, the board says which case that was.
"""

from __future__ import annotations

import faulthandler
import gc
import json
import mmap
import os
import re
import select
import signal
import struct
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from ..core.cases import encode
from ..core.text import printable
from .confinement import kernel
from .confinement.guard import CRASH_SIGNALS
from .confinement.monitor import Monitor

_HEADER = struct.Struct("QdI")
_BOARD_SIZE = 1 << 18
_POLL_SECONDS = 0.02
# Allowed before the first case is posted, and added to every case's own limit.
_START_SECONDS = 30.0
_GRACE_SECONDS = 0.15


class Death(NamedTuple):
    kind: str  # crashed, exited, timed_out, blocked or lost
    detail: str
    posted: str
    stack: list[tuple[str, int]]  # file and line, innermost first


@dataclass
class Ending:
    messages: list[Any] = field(default_factory=list)
    death: Death | None = None


class Channel:
    """The child's side."""

    def __init__(self, board: mmap.mmap, pipe: int) -> None:
        self._board = board
        self._pipe = open(pipe, "w")  # noqa: SIM115
        self._serial = 0

    def post(self, text: str, seconds: float) -> None:
        self._serial += 1
        data = text.encode() if len(text) < _BOARD_SIZE // 4 else b""
        post = _HEADER.pack(self._serial, seconds, len(data)) + data
        self._board[: len(post)] = post

    def send(self, message: Any) -> None:
        self._pipe.write(encode(message) + "\n")
        self._pipe.flush()

    def give_up(self, because: str) -> NoReturn:
        """For a child that the posted case has left unfit for more."""
        self.send({"gave_up": because})
        os._exit(0)


class Forks:
    def __init__(self, kill: Callable[[int], None], private: list[int]) -> None:
        """`kill` ends a child; children close the `private` descriptors."""
        self._kill = kill
        self._private = private

    def run(self, work: Callable[[Channel], None], monitor: Monitor | None = None) -> Ending:
        """With a `monitor`, `work` must submit to it before it runs any case."""
        results, results_end = map(kernel.out_of_the_way, os.pipe())
        dump, dump_end = map(kernel.out_of_the_way, os.pipe())
        with mmap.mmap(-1, _BOARD_SIZE) as board:
            board[: _HEADER.size] = _HEADER.pack(0, _START_SECONDS, 0)
            gc.freeze()  # The collector would otherwise make each child copy every page.
            pid = kernel.fork()
            if pid == 0:
                self._be_child(work, Channel(board, results_end), dump_end)
            os.close(results_end)
            os.close(dump_end)
            output, stop = self._watch(pid, results, board, monitor)
            _, status = os.waitpid(pid, 0)
            with open(results, "rb"), open(dump, "rb") as dump_file:
                stack = _stack(dump_file.read().decode(errors="replace"))
            serial, _, size = _HEADER.unpack_from(board)
            posted = board[_HEADER.size : _HEADER.size + size].decode()
        if monitor:
            monitor.close()

        messages = [json.loads(line) for line in output.split(b"\n")[:-1]]
        match messages[-1:]:
            case [{"finished": True}]:
                return Ending(messages[:-1])
            case [{"gave_up": str(because)}]:
                return Ending(messages[:-1], Death("blocked", because, posted, []))
            case [{"broke": str(trace)}] if serial == 0:
                raise RuntimeError(trace)
            case [{"broke": str(trace)}]:
                return Ending(messages[:-1], Death("lost", trace, posted, []))
        return Ending(messages, Death(*(stop or _cause(status)), posted, stack))

    def _be_child(self, work: Callable[[Channel], None], channel: Channel, dump: int) -> NoReturn:
        try:
            for descriptor in self._private:
                os.close(descriptor)
            os.set_blocking(dump, False)
            faulthandler.enable(dump, all_threads=False)
            work(channel)
            channel.send({"finished": True})
        except BaseException:
            channel.send({"broke": traceback.format_exc()})
        finally:
            os._exit(0)

    def _watch(
        self, pid: int, results: int, board: mmap.mmap, monitor: Monitor | None
    ) -> tuple[bytes, tuple[str, str] | None]:
        """What the child sent, and why it was stopped, if it was."""
        chunks: list[bytes] = []
        listeners = monitor.attach() if monitor else []
        current, waited, stop = -1, 0.0, None
        while True:
            before = time.monotonic()
            ready = select.select([results, *listeners], [], [], _POLL_SECONDS)[0]
            reason = None
            if results in ready:
                if not (chunk := os.read(results, 1 << 16)):
                    # The code under test may have closed the pipe and gone on running.
                    if not b"".join(chunks[-2:]).endswith(b'{"finished":true}\n'):
                        self._kill(pid)
                    return b"".join(chunks), stop
                chunks.append(chunk)
            elif ready and monitor and (attempt := monitor.inspect()):
                reason = "blocked", printable(attempt)
            serial, seconds, _ = _HEADER.unpack_from(board)
            # A pause of the whole machine is not the case's fault.
            waited += min(time.monotonic() - before, 2 * _POLL_SECONDS)
            if serial != current:
                current, waited = serial, 0.0
            elif waited > 1.5 * seconds + _GRACE_SECONDS:
                reason = "timed_out", f"run for over {seconds:g} s"
            if reason and not stop:
                stop, listeners = reason, []
                self._kill(pid)


def _cause(status: int) -> tuple[str, str]:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return "exited", f"exit the process with status {code}"
    if -code == signal.SIGSYS:
        return "blocked", "make a forbidden system call from native code"
    if -code in CRASH_SIGNALS:
        return "crashed", signal.Signals(-code).name
    return "exited", f"end the process by signal {-code}"


def _stack(dump: str) -> list[tuple[str, int]]:
    """faulthandler escapes whatever in a path is not ASCII."""
    frames = re.findall(r'File "(.*)", line (\d+) in', dump)
    return [(file.encode().decode("unicode_escape", "replace"), int(n)) for file, n in frames]
