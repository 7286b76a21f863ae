"""Varies what a result should not depend on, and notices what it does depend on."""

from __future__ import annotations

import ctypes
import datetime
import gc
import os
import random
import sys
import time
from collections.abc import Callable
from typing import Any

from ..confinement.guard import Output
from ..hooks import watch_environment

_DAY = 86400
# Other hours, weekdays, months and decades.
_SHIFTS = (0, 41 * 365 * _DAY + 200 * _DAY + 47000, _DAY + 19000, -400 * _DAY - 31000, 95 * _DAY)
_ZONES = ("UTC0", "AAA-13", "BBB+9:30", "CCC-5:45", "DDD+4")
# Added at each reading, so that a result which needs the machine to be fast shows itself.
_DRIFT_SECONDS = 0.003
_MONOTONIC = ("monotonic", "perf_counter", "process_time")


class Surroundings:
    """Create it before the code under test is imported, which may bind the clock's functions."""

    def __init__(self, variant: int) -> None:
        self.variant = variant
        self.unset_variables: set[str] = set()
        self.drew_entropy = False
        self._drift = 0.0
        self._variables: set[str] = set()
        watch_environment(self._note_variable)
        self._watch_entropy()
        sys.addaudithook(self._note_introspection)
        # Shifts the numbers that the code's own files get.
        self._descriptors = [os.dup(0) for _ in range(variant)]
        if variant:
            os.environ["TZ"] = _ZONES[variant % len(_ZONES)]
            time.tzset()
            self._move_clock(_SHIFTS[variant % len(_SHIFTS)] + variant * 3 * 3600)

    def reset(self) -> None:
        self.unset_variables.clear()
        self._variables = {*os.environ, "TZ", "*"}
        # Under pytest there are log handlers, and standard output is of another class.
        Output.__name__ = f"Output{self.variant}"
        if (
            self.variant % 2
            and (logging := sys.modules.get("logging"))
            and not logging.root.handlers
        ):
            logging.root.addHandler(logging.NullHandler())
        random.seed(0)
        self._seeded = random.getstate()
        self.drew_entropy = False

    def drew_from_random(self) -> bool:
        return random.getstate() != self._seeded

    def _note_introspection(self, event: str, _: object) -> None:
        if event in ("gc.get_objects", "gc.get_referrers", "sys._current_frames"):
            self.drew_entropy = True

    def _note_variable(self, name: str) -> None:
        if name not in self._variables:
            self.unset_variables.add(name)

    def _watch_entropy(self) -> None:
        def noting(function: Callable[..., Any]) -> Callable[..., Any]:
            def draw(*args: Any, **kwargs: Any) -> Any:
                self.drew_entropy = True
                return function(*args, **kwargs)

            return draw

        os.urandom = vars(random)["_urandom"] = noting(os.urandom)
        seed = random.Random.seed

        def seeding(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if a is None:
                self.drew_entropy = True
                for name in ("random", "getrandbits"):
                    setattr(
                        generator, name, noting(getattr(type(generator), name).__get__(generator))
                    )
            seed(generator, a, version)

        random.Random.seed = seeding  # type: ignore[method-assign,assignment]

    def _move_clock(self, shift: float) -> None:
        def moved(clock: Callable[[], float], by: float) -> Callable[[], float]:
            def read() -> float:
                self._drift += _DRIFT_SECONDS
                return clock() + by + self._drift

            # Stored on a class, a built-in function does not become a method; nor may this.
            return staticmethod(read)

        for name in ("time", *_MONOTONIC):
            clock = moved(getattr(time, name), shift if name == "time" else 0)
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


def _patch(cls: type, **methods: Callable[..., Any]) -> None:
    """Changes a built-in class in place; a subclass would fail the code's own type checks."""
    attributes = gc.get_referents(vars(cls))[0]
    attributes.update({name: classmethod(method) for name, method in methods.items()})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))
