"""Runs the code under test under the guard and a time limit."""

from __future__ import annotations

import contextlib
import math
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..confinement.guard import Guard, is_importing
from ..forks import Channel
from ..running import patches

_TICK_SECONDS = 0.01
_IMPORT_TICKS = 500


class _Expired(BaseException):
    pass


class Timer:
    """`posted` is the case that the parent is told of. `stop` is why the latest work ended."""

    def __init__(self, guard: Guard, channel: Channel) -> None:
        self.guard = guard
        self.limit = 0.05
        self.posted = ""
        self.stop: tuple[str, str] | None = None
        self._channel = channel
        self._ticks_left = math.inf
        self._expired = False
        self._modules = 0
        # One steady timer costs less than setting one for each case.
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)

    @contextlib.contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        usual, self.limit = self.limit, seconds
        try:
            yield
        finally:
            self.limit = usual

    def _tick(self, *_: object) -> None:
        self._ticks_left -= 1
        if self._ticks_left < 0 and self._ticks_left > -_IMPORT_TICKS and is_importing():
            # An import inside a function is slow only once, and must not be left half done.
            self._channel.post(self.posted, self.limit)
        elif self._ticks_left < 0 and self._modules != len(sys.modules):
            self._modules, self._ticks_left = len(sys.modules), self.limit / _TICK_SECONDS
        elif self._ticks_left < 0:
            self._expired = True
            raise _Expired

    def timed(
        self, work: Callable[..., object], seconds: float, *args: Any
    ) -> BaseException | None:
        guard = self.guard
        self._modules = len(sys.modules)
        self._channel.post(self.posted, seconds)
        guard.output.size = 0
        guard.watching = True
        error: BaseException | None = None
        try:
            try:
                self._ticks_left = seconds / _TICK_SECONDS
                work(*args)
            finally:
                self._ticks_left = math.inf
        except BaseException as caught:
            self._ticks_left = math.inf
            error = caught
        if patches.made:
            patches.undo()
        if guard.wrote:
            guard.watching = False
            try:
                guard.enter_empty_folder()
            except OSError as obstacle:
                self._channel.give_up(f"leave the process unfit for use ({obstacle.strerror})")
        self.stop = None
        if guard.attempts:
            self.stop = "blocked", guard.attempts[0]
            guard.attempts.clear()
        elif self._expired:
            self.stop = "timed_out", f"run for over {seconds:g} s"
        elif isinstance(error, MemoryError):
            self.stop = "out_of_memory", "use more memory than a case may"
        self._expired = False
        return error
