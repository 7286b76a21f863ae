"""A clock that can be moved or stopped. Install it before the code under test is imported."""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import gc
import time
from collections.abc import Callable, Iterator
from typing import Any

_MONOTONIC = ("monotonic", "perf_counter", "process_time")
# Noon on a Wednesday, in a leap year.
_STOPPED_AT = 1_718_193_600.0


class Clock:
    """Each reading is `drift` later than it would have been."""

    def __init__(self, shift: float = 0.0, drift: float = 0.0) -> None:
        self._step, self._drift = drift, 0.0
        self._shift, self._is_stopped = shift, False
        self.told_the_time = False
        for name in ("time", *_MONOTONIC * bool(drift)):
            clock = self._moved(getattr(time, name), name == "time")
            setattr(time, name, clock)
            setattr(time, f"{name}_ns", staticmethod(lambda clock=clock: int(clock() * 1e9)))
        now, local, utc, strftime = time.time, time.localtime, time.gmtime, time.strftime
        vars(time).update(
            localtime=lambda at=None: local(now() if at is None else at),
            gmtime=lambda at=None: utc(now() if at is None else at),
            strftime=lambda form, at=None: strftime(form, at or local(now())),
        )
        _patch(datetime.date, today=lambda cls: cls.fromtimestamp(now()))
        _patch(
            datetime.datetime,
            now=lambda cls, tz=None: cls.fromtimestamp(now(), tz),
            utcnow=lambda cls: cls.fromtimestamp(now(), datetime.timezone.utc).replace(tzinfo=None),
        )

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """The time of day only, so that two versions read the same one."""
        self._is_stopped = True
        try:
            yield
        finally:
            self._is_stopped = False

    @contextlib.contextmanager
    def ahead(self, seconds: float) -> Iterator[None]:
        self._shift += seconds
        try:
            yield
        finally:
            self._shift -= seconds

    def _moved(self, clock: Callable[[], float], is_of_day: bool) -> Callable[[], float]:
        def read() -> float:
            self.told_the_time |= is_of_day
            self._drift += self._step * (not self._is_stopped)
            if is_of_day and self._is_stopped:
                return _STOPPED_AT
            return clock() + self._shift * is_of_day + self._drift

        # Stored on a class, a built-in function does not become a method; nor may this.
        return staticmethod(read)


def _patch(cls: type, **methods: Callable[..., Any]) -> None:
    """Changes a built-in class in place; a subclass would fail the code's own type checks."""
    attributes = gc.get_referents(vars(cls))[0]
    attributes.update({name: classmethod(method) for name, method in methods.items()})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))
