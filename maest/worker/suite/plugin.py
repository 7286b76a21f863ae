"""The collector's plugin: describes the suite, then answers requests in place of pytest's loop."""

from __future__ import annotations

import functools
import gc
import io
import json
import os
import select
import signal
import sys
import threading
import warnings
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, cast

import pytest

from ...core.text import printable
from ..hooks import unwatched
from ..tracing.clues import find_clues
from ..tracing.tracker import Tracker
from .groups import group_numbers
from .lane import is_in_test_file
from .lanes import Lanes, Reply

if TYPE_CHECKING:
    from .collector import Control

_POLL_SECONDS, _GATHER_SECONDS = 0.03, 0.004
# These choose tests or shape the output, and change no outcome.
_INCIDENTAL_OPTIONS = {
    *("file_or_dir", "keyword", "markexpr", "deselect", "ignore", "ignore_glob", "maxfail"),
    *(
        "lf",
        "failedfirst",
        "newfirst",
        "verbose",
        "quiet",
        "reportchars",
        "tbstyle",
        "color",
        "xmlpath",
    ),
    *("durations", "durations_min", "no_header", "no_summary", "showlocals", "basetemp"),
}


class Plugin:
    def __init__(self, tracker: Tracker, control: Control, ahead: bool, is_copy: bool) -> None:
        """If `ahead`, it collects in silence, and goes on only when told what has been edited."""
        self.errors: list[tuple[str, str]] = []
        # The request that is answered when pytest ends: `collect`, until it is `finish`.
        self.awaiting = 0
        self._tracker = tracker
        self._control = control
        self._ahead = ahead
        self._is_copy = is_copy

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        without_xdist(config)
        options = {k: v for k, v in vars(config.option).items() if k not in _INCIDENTAL_OPTIONS}
        stated = json.dumps(options, default=lambda value: type(value).__name__, skipkeys=True)
        self._tracker.digests.options = f"{config.inipath} {stated}"
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if not is_in_test_file(collector):
            yield
            return
        with self._tracker.collecting(str(collector.path), type(collector) is pytest.Module):
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if self._ahead and session.config.pluginmanager.has_plugin("terminalreporter"):
            writer = session.config.get_terminal_writer()
            self._terminal, writer._file = writer._file, io.StringIO()

    def _await_edits(self, session: pytest.Session) -> None:
        """Ends the process if the edits call for another collection."""
        config = session.config
        files = self._control.next()["with"]["files"]
        # Coverage has already counted the imports, by their old line numbers.
        is_usable = (
            session.items
            and not session.testsfailed
            and not config.pluginmanager.has_plugin("_cov")
        )
        with unwatched:
            if not is_usable or not self._tracker.catch_up(files):
                os._exit(0)
        self._control.socket.sendall(b"+")
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            writer = config.get_terminal_writer()
            header, writer._file = writer._file, self._terminal
            self._terminal.write(cast(io.StringIO, header).getvalue())
            # The time spent waiting is not the tests'.
            if start := getattr(reporter, "_session_start", None):
                reporter._session_start = type(start)()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors.append(
                (report.nodeid, printable(report.longreprtext.strip().rpartition("\n")[2]))
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        self._tracker.finish_collection()
        if self._ahead:
            self._await_edits(session)
        gc.freeze()  # Or each lane's collector would copy every page.
        gc.enable()
        sys.addaudithook(thaw_when_searched)
        option = session.config.option
        is_broken = session.testsfailed and not option.continue_on_collection_errors
        if is_broken or option.collectonly or not session.items:
            return None
        self._session = session
        obstacle = obstacle_to_forking(session.config)
        self._lanes = Lanes(
            session, self._tracker, self._control.socket, bool(obstacle), self._is_copy
        )
        suite = {
            "tests": [printable(item.nodeid, limit=1 << 20) for item in session.items],
            "groups": group_numbers(session.items),
            "most_failures": option.maxfail or 0,
            "serial_because": obstacle,
            "errors": self.errors,
            "is_gated": _is_gated(session.config),
        }
        # Ctrl-C reaches the lanes and maest; this process stays to print what they found.
        signal.signal(signal.SIGINT, lambda *_: None)
        self._control.send(0, suite)
        self._serve()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if (stop := self._lanes.exit) and stop["stopped"] == "exit":
            pytest.exit(stop["reason"], stop["status"])
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        return True

    def _serve(self) -> None:
        control, lanes = self._control, self._lanes
        requests: list[dict[str, Any]] = []
        while True:
            for request in requests:
                if request["do"] == "finish":
                    self.awaiting = request["id"]
                    return self._finish(**request["with"])
                handler = getattr(self, f"_{request['do']}", None) or getattr(lanes, request["do"])
                handler(functools.partial(control.send, request["id"]), **request["with"])
            if requests:
                lanes.attend([control.socket])
            elif lanes.are_all_busy:
                # Waking for every result would cost more than a short test does.
                select.select([control.socket], [], [], _GATHER_SECONDS)
            ready = select.select([control.socket, *lanes.sockets], [], [], _POLL_SECONDS)[0]
            lanes.attend(ready)
            requests = control.receive() if control.socket in ready else []

    def _check(self, reply: Reply, facts: list[str]) -> None:
        tracker = self._tracker
        with unwatched:
            stale = [index for index, fact in enumerate(facts) if not tracker.digests.holds(fact)]
        loaded = [key for key in tracker.shared if key.startswith("code:") and key.endswith(":")]
        reply({"stale": stale, "loaded": loaded})

    def _find_clues(self, reply: Reply, facts: list[str]) -> None:
        tracker = self._tracker
        with unwatched, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reply(find_clues(tracker.versions.edits(facts), tracker.digests.outlines))

    def _arrange(self, reply: Reply, order: list[int]) -> None:
        self._session.items[:] = map(list(self._session.items).__getitem__, order)
        reply({})

    def _choose(self, reply: Reply, left_out: list[int]) -> None:
        session = self._session
        if left_out:
            session.config.hook.pytest_deselected(
                items=[session.items[index] for index in left_out]
            )
            session.testscollected -= len(left_out)
            # A part of the suite says nothing about the coverage of the whole.
            if cov := session.config.pluginmanager.get_plugin("_cov"):
                cov.options.cov_fail_under = 0
        reply({})

    def _finish(self) -> None:
        self._session.testscollected = len(self._session.items)


def without_xdist(config: pytest.Config) -> None:
    """It would do the same job twice."""
    if hasattr(config.option, "numprocesses"):
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])


def thaw_when_searched(event: str, _: object) -> None:
    """A test that searches the heap must find what was there before the freeze."""
    if event in ("gc.get_objects", "gc.get_referrers"):
        gc.unfreeze()


def _is_gated(config: pytest.Config) -> bool:
    """Whether coverage, or a plugin at the end of the session, may decide the exit status."""
    cov = config.pluginmanager.get_plugin("_cov")
    endings = (hook.function for hook in config.hook.pytest_sessionfinish.get_hookimpls())
    return bool(cov and cov.options.cov_fail_under and not cov.options.no_cov) or any(
        "exitstatus" in getattr(getattr(function, "__code__", None), "co_names", ())
        for function in endings
        if not getattr(function, "__module__", "").startswith("_pytest")
    )


def obstacle_to_forking(config: pytest.Config) -> str:
    if config.getoption("usepdb", False) or config.getoption("trace", False):
        return "the debugger needs the terminal"
    if config.getoption("stepwise", False):
        return "--stepwise counts on it"
    for thread in threading.enumerate():
        owner = (
            getattr(getattr(thread, "_target", None), "__module__", None) or type(thread).__module__
        )
        if thread is not threading.main_thread() and not owner.startswith(("pytest_", "tqdm")):
            return printable(
                f"the thread {thread.name} started during collection, and a fork would lose it"
            )
    return ""
