"""Runs drafts of the written tests under the project's own pytest, to see which would fail."""

from __future__ import annotations

import importlib.util
import json
import os
from pathlib import Path
from typing import Any

from ..forks import Channel, Forks
from .observing import CASE_SECONDS

_SECONDS_TO_COLLECT = 120.0
# The last would spend most of a short run collecting garbage.
_PLUGINS_LEFT_OUT = ("cacheprovider", "faulthandler", "unraisableexception")


class _Watcher:
    """A pytest plugin. A test is known by its file, its function and its row, if it has one."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._running: list[Any] = []

    def pytest_runtest_setup(self, item: Any) -> None:
        rows = item.callspec.indices.values() if hasattr(item, "callspec") else ()
        self._running = [item.path.name, item.originalname, max(rows, default=None)]
        self._channel.post(json.dumps(self._running), CASE_SECONDS)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A failure to set a test up would be confinement's doing, and the same for all.
        if report.failed and report.when != "setup":
            self._channel.send(self._running)

    def pytest_sessionfinish(self) -> None:
        """Clearing up is no test's doing."""
        self._channel.post("", _SECONDS_TO_COLLECT)

    def pytest_internalerror(self) -> None:
        if self._running:
            self._channel.send(self._running)


def failing_tests(folder: str, texts: dict[str, str], forks: Forks) -> list[list[Any]]:
    """With no pytest there, none is known to fail."""
    if not importlib.util.find_spec("pytest"):
        return []
    files = [Path(folder, name) for name in sorted(texts)]
    for file in files:
        file.write_text(texts[file.name], encoding="utf-8")

    def work(channel: Channel) -> None:
        channel.post("", _SECONDS_TO_COLLECT)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        import pytest

        arguments = [f"-pno:{name}" for name in _PLUGINS_LEFT_OUT]
        arguments += ["-c", os.devnull, "--noconftest", "--assert=plain", "--tb=no", "-qq"]
        arguments += ["--continue-on-collection-errors", f"--basetemp={folder}/rehearsal"]
        arguments += [f"--confcutdir={folder}", f"--rootdir={folder}"]
        pytest.main([*arguments, *map(str, files)], [_Watcher(channel)])

    ending = forks.run(work)
    fatal = ending.death and ending.death.posted
    return ending.messages + ([json.loads(fatal)] if fatal else [])
