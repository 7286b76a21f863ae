"""Varies what a result should not depend on, and notices what it does depend on."""

from __future__ import annotations

import os
import random
import sys
import time
from collections.abc import Callable
from typing import Any

from ..confinement.guard import Output
from ..hooks import watch_environment
from .clock import Clock

_DAY = 86400
# Other hours, weekdays, months and decades.
_SHIFTS = (0, 41 * 365 * _DAY + 200 * _DAY + 47000, _DAY + 19000, -400 * _DAY - 31000, 95 * _DAY)
_ZONES = ("UTC0", "AAA-13", "BBB+9:30", "CCC-5:45", "DDD+4")
# Added at each reading, so that a result which needs the machine to be fast shows itself.
_DRIFT_SECONDS = 0.003


class Surroundings:
    """Create it before the code under test is imported, which may bind the clock's functions."""

    def __init__(self, variant: int) -> None:
        self.variant = variant
        self.unset_variables: set[str] = set()
        self.drew_entropy = self.looked_around = False
        self.clock: Clock | None = None
        self._variables: set[str] = set()
        watch_environment(self._note_variable)
        self._watch_entropy()
        sys.addaudithook(self._note_introspection)
        # When a test file imports the code, the arguments are still pytest's.
        sys.argv[:] = ["runner" + "_x" * variant]
        # Shifts the numbers that the code's own files get.
        self._descriptors = [os.dup(0) for _ in range(variant)]
        if variant:
            os.environ["TZ"] = _ZONES[variant % len(_ZONES)]
            time.tzset()
            self.clock = Clock(_SHIFTS[variant % len(_SHIFTS)] + variant * 3 * 3600, _DRIFT_SECONDS)

    def reset(self) -> None:
        sys.argv[:] = ["program"]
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
            self.drew_entropy = self.looked_around = True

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
