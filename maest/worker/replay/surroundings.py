"""Varies what a result should not depend on, and notices what it does depend on."""

from __future__ import annotations

import contextlib
import os
import random
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ..confinement.guard import Output
from ..hooks import watch_environment
from .clock import Clock

_DAY = 86400
# Other hours, weekdays, months and decades.
_SHIFTS = (0, 41 * 365 * _DAY + 200 * _DAY + 47000, _DAY + 19000, -400 * _DAY - 31000, 95 * _DAY)
_ZONES = ("UTC0", "AAA-13", "BBB+9:30", "CCC-5:45", "DDD+4")
# Added at each reading, so that a result which needs the machine to be fast shows itself.
_DRIFT_SECONDS = 0.003
# How often a case that reads the clock or draws true randomness must end the same way.
_REPEATS = 30
# About 0.38 of a year, a day and an hour, so that a few leaps fall far apart in each of them.
_LEAP = 139 * _DAY + 9 * 3600 + 23 * 60 + 23
# Set while the code is imported. A test unsets what its calls look for, but too late for that.
_OF_A_TERMINAL = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "COLUMNS": "133"}
_OFTEN_SUBCLASSED = (str, bytes, int, float, list, tuple, dict, set, frozenset, type, Exception)

T = TypeVar("T")


class _FussyFinder:
    """Like pytest's, it fails on a name that is none."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if not name.strip("./"):
            raise ValueError(name)


class Surroundings:
    """Create it before the code under test is imported, which may bind the clock's functions."""

    def __init__(self, variant: int) -> None:
        self.variant = variant
        self.unset_variables: set[str] = set()
        self.drew_entropy = self.looked_around = self._read_whole_stack = False
        *_, (self._outermost_frame, _) = traceback.walk_stack(sys._getframe())
        self.clock: Clock | None = None
        self._variables: set[str] = set()
        self._on_import: dict[str, str] = {}
        watch_environment(self._note_variable)
        self._watch_entropy()
        sys.addaudithook(self._note_introspection)
        # When a test file imports the code, the arguments are still pytest's.
        sys.argv[:] = ["runner" + "_x" * variant]
        # Shifts the numbers that the code's own files get.
        self._descriptors = [os.dup(0) for _ in range(variant)]
        self._library = {
            name: (module, len(vars(module)))
            for name, module in sys.modules.items()
            if name.partition(".")[0] in sys.stdlib_module_names and type(module) is type(sys)
        }
        if variant:
            sys.meta_path.insert(0, _FussyFinder())
            # Other programs, pytest among them, have their own subclasses of these.
            self._subclasses = [type("Other", (cls,), {}) for cls in _OFTEN_SUBCLASSED]
            self._on_import = {n: v for n, v in _OF_A_TERMINAL.items() if n not in os.environ}
            os.environ.update(self._on_import)
            os.environ["TZ"] = _ZONES[variant % len(_ZONES)]
            time.tzset()
            self.clock = Clock(_SHIFTS[variant % len(_SHIFTS)] + variant * 3 * 3600, _DRIFT_SECONDS)

    def reset(self) -> None:
        sys.argv[:] = ["program"]
        while self._on_import:
            os.environ.pop(self._on_import.popitem()[0], None)
        self.unset_variables.clear()
        self._variables = {*os.environ, "TZ", "*"}
        # Under pytest there are log handlers, and standard output is of another class.
        Output.__name__ = f"Output{self.variant}"
        if (
            self.variant % 2
            and (logging := sys.modules.get("logging"))
            and not logging.root.handlers
        ):
            # Like pytest's, it lets out an error in a message's arguments.
            handler = logging.Handler()
            handler.emit = handler.format
            logging.root.addHandler(handler)
        random.seed(0)
        self._seeded = random.getstate()
        self.drew_entropy = self._read_whole_stack = False
        if self.clock:
            self.clock.told_the_time = False

    def repeats(self, run: Callable[[], T]) -> Iterator[T]:
        """Runs again what has just run, with more of what it was seen to depend on varied."""
        clock = self.clock if self.variant == 1 else None
        is_changeable = self.drew_entropy or (clock and clock.told_the_time)
        if self._read_whole_stack:
            yield _in_a_thread(run)
        for leaps in range(1, 1 + _REPEATS) if is_changeable else ():
            with clock.ahead(leaps * _LEAP) if clock else contextlib.nullcontext():
                result = run()
            yield result

    def is_library_whole(self) -> bool:
        """A test that empties or replaces one of its modules would bring pytest down."""
        return all(
            sys.modules.get(name) is module and len(vars(module)) >= size
            for name, (module, size) in self._library.items()
        )

    def drew_from_random(self) -> bool:
        return random.getstate() != self._seeded

    def _note_introspection(self, event: str, about: tuple[object, ...]) -> None:
        if event in ("gc.get_objects", "gc.get_referrers", "sys._current_frames"):
            self.drew_entropy = self.looked_around = True
        elif event == "object.__getattr__" and about[0] is self._outermost_frame:
            self._read_whole_stack = True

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


def _in_a_thread(run: Callable[[], T]) -> T:
    """The one way to have other outermost frames."""
    results: list[T] = []
    thread = threading.Thread(target=lambda: results.append(run()))
    thread.start()
    thread.join()
    return results[0]
