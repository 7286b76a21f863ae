"""Runs the project's own tests under the probes, confined, to learn what they reach."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from typing import Any

from ..forks import Channel, Forks
from .probes import Probes

_SECONDS_A_TEST, _SECONDS_TO_COLLECT = 2.0, 10.0
_PLUGINS_LEFT_OUT = ("cacheprovider", "faulthandler", "xdist", "pytest_cov", "testmon", "randomly")


class _Watcher:
    """A pytest plugin. Only a test that passes counts."""

    def __init__(self, probes: Probes, channel: Channel, deadline: float) -> None:
        self._probes, self._channel, self._deadline = probes, channel, deadline
        self._known: set[int] = set()

    def pytest_runtest_setup(self, item: Any) -> None:
        self._channel.post("", _SECONDS_A_TEST)
        self._probes.hits.clear()
        self._probes.operands[:] = [(None, None)]
        item.session.shouldstop = time.monotonic() > self._deadline

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" and report.passed and (new := self._probes.hits - self._known):
            self._known |= new
            self._channel.send(sorted(new))


def reached_by(
    tests: list[str], seconds: float, probes: Probes, forks: Forks, scratch: str
) -> list[int]:
    def work(settings: list[str], channel: Channel) -> None:
        channel.post("", _SECONDS_TO_COLLECT)
        # pytest may be absent, or its settings out of reach.
        with contextlib.suppress(Exception):
            import pytest

            arguments = [f"-pno:{name}" for name in _PLUGINS_LEFT_OUT] + settings
            # No report is read; a native traceback is the quickest for pytest to make.
            arguments += ["-o", "addopts=", "--capture=sys", "--assert=plain", "--tb=native", "-qq"]
            arguments += ["--continue-on-collection-errors", f"--basetemp={scratch}/existing"]
            arguments += [f"--confcutdir={os.getcwd()}", f"--rootdir={os.getcwd()}"]
            pytest.main(
                [*arguments, *tests], [_Watcher(probes, channel, time.monotonic() + seconds)]
            )

    for settings in ([], ["-c", os.devnull]):
        ending = forks.run(functools.partial(work, settings))
        if ending.messages or ending.death:
            break
    return [goal for goals in ending.messages for goal in goals]
