"""The one run of the suite with probes, which says what each test reaches and leaves behind."""

from __future__ import annotations

import contextlib
import resource
import sys
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from .children import Child, now, seconds_queued
from .offspring import Offspring
from .residue import Residue
from .sitting import Sitting

# State is inspected after each test while that takes no more than this, and this share of the time.
_FREE_SECONDS, _SHARE_OF_TIME = 0.05, 0.3
# The clock errs if the process loses its core while reading it.
_LEAST_SECONDS = 1e-4
# Linux gives out the free ones from here.
_FIRST_FREE_PORT = 32768


class Survey:
    """A plugin, in a child of its own."""

    def __init__(self, sitting: Sitting, offspring: Offspring) -> None:
        self._sitting, self._offspring = sitting, offspring
        # Of the current test: its fixtures, and what its processes have reached.
        self._fixtures: set[str] = set()
        self._elsewhere: set[int] = set()
        # By name, what the processes of a shared fixture have reached.
        self._for_fixture: dict[str, set[int]] = defaultdict(set)
        # Of shared fixtures: the time in all; and each one's last time, and the fixtures before it.
        self._setup_seconds = 0.0
        self._setups: dict[str, float] = {}
        self._preceding: dict[str, list[str]] = {}
        # Tests that use a fixed port would meet those of another rig there.
        self._takes_port = False
        sys.addaudithook(self._note_port)

    def _note_port(self, event: str, args: tuple[Any, ...]) -> None:
        if event in ("socket.bind", "socket.connect") and isinstance(args[1], tuple):
            self._takes_port |= type(args[1][1]) is int and 0 < args[1][1] < _FIRST_FREE_PORT

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        start, earlier = _unhindered(), self._setup_seconds
        yield
        if fixturedef.scope != "function":
            seconds = _unhindered() - start
            self._setup_seconds = earlier + seconds
            self._setups[fixturedef.argname] = seconds
            # It may have asked for some as it ran, which later tests then use unawares.
            self._preceding[fixturedef.argname] = list(request._fixture_defs)
            self._elsewhere |= self._offspring.reached()
            self._for_fixture[fixturedef.argname] |= self._elsewhere

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        """Only the request knows the fixtures that were asked for as the test ran."""
        with contextlib.suppress(AttributeError):
            self._fixtures.update(item._request.fixturenames)  # type: ignore[attr-defined]

    def run(self, child: Child, residue: Residue) -> dict[str, Any]:
        """Every test, in pytest's order."""
        tests: list[dict[str, Any]] = []
        allowance, unsettled, began = _FREE_SECONDS, 0, _clocks()
        for done, (item, following) in enumerate(self._sitting.turns(list(self._sitting.items))):
            child.post(done, float("inf"))
            is_last = done == len(self._sitting.items) - 1
            tests.append(self._observed(item, following, is_last))
            if (allowance := allowance + _SHARE_OF_TIME * tests[-1]["seconds"]) > 0 or is_last:
                start = _unhindered()
                for test in tests[unsettled:] if residue.has_changed() else ():
                    test["leaves_state"] = True
                allowance, unsettled = allowance - (_unhindered() - start), len(tests)
        passed, busy = (end - start for end, start in zip(_clocks(), began, strict=True))
        return {
            "outcome": "passed",
            "tests": tests,
            "takes_port": self._takes_port,
            "setup": self._setup_seconds,
            "idle": max(passed - busy, 0),
            "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10,
        }

    def _observed(self, item: pytest.Item, following: Any, is_last: bool) -> dict[str, Any]:
        sitting = self._sitting
        self._fixtures, self._elsewhere = set(getattr(item, "fixturenames", ())), set()
        sitting.hits.clear()
        start = _unhindered() - self._setup_seconds
        message = sitting.failure(item, following)
        if is_last:
            message = message or sitting.tear_down()
        seconds = _unhindered() - self._setup_seconds - start
        used = self._fixtures.union(*(self._preceding.get(name, ()) for name in self._fixtures))
        shared = used & self._setups.keys()
        lent = set[int]().union(*(sitting.fixture_hits[name] for name in shared))
        elsewhere = self._elsewhere.union(
            self._offspring.reached(), *(self._for_fixture[name] for name in shared)
        )
        return {
            "failure": message,
            "seconds": max(seconds, _LEAST_SECONDS),
            "setup": max((self._setups[name] for name in shared), default=0.0),
            "hit": list(sitting.hits),
            "lent": list(lent - sitting.hits),
            "elsewhere": list(elsewhere),
            "leaves_state": any(not name.startswith(("_unittest", "tmp_path")) for name in shared),
        }


def _unhindered() -> float:
    """A clock that stops while this process waits for a core."""
    return now() - seconds_queued("self")


def _clocks() -> tuple[float, float]:
    """The time; and the part of it that this process and its children have computed for."""
    used = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return _unhindered(), sum(u.ru_utime + u.ru_stime for u in used)
