"""Runs batches of collected tests in this process, and says what each did and depended on."""

from __future__ import annotations

import contextlib
import gc
import signal
import time
from collections.abc import Callable, Generator
from typing import Any

import pytest

from ...core.outcomes import FAILURES
from ...core.text import printable
from ..tracing.tracker import Tracker
from .relay import Recorder, outcome_of


class Runner:
    def __init__(
        self,
        session: pytest.Session,
        tracker: Tracker,
        send: Callable[[dict[str, Any]], None],
        is_halted: Callable[[], bool],
        is_forked: bool,
    ) -> None:
        self._session = session
        self._tracker = tracker
        self._send = send
        self._is_halted = is_halted
        self._recorder = Recorder(session.config, silence_others=is_forked)
        self._fixtures: list[str] = []
        self._last: int | None = None
        session.config.pluginmanager.register(self)

    def attempt(self, work: Callable[[], object]) -> None:
        """Says so if Ctrl-C or `pytest.exit` ends the work."""
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            work()
        except KeyboardInterrupt:
            self._send({"stopped": "interrupted"})
        except pytest.exit.Exception as stop:
            self._send({"stopped": "exit", "reason": stop.msg, "status": stop.returncode})
        finally:
            signal.signal(signal.SIGINT, lambda *_: None)

    def run(self, groups: list[list[int]], seconds: float, most_failures: int, brief: bool) -> None:
        """Starts no group after `seconds`, nor any test after `most_failures` (0 for no limit)."""
        items, tracker = self._session.items, self._tracker
        if brief:
            self._session.config.option.tbstyle = "native"
        deadline = time.monotonic() + seconds
        tests = [index for group in groups for index in group]
        ends = {group[-1] for group in groups}
        dependencies: list[set[str]] = []
        failures = 0
        tracker.digests.forget_files()
        for index, following in zip(tests, [*tests[1:], None], strict=True):
            if self._is_halted():
                break
            # At the end of a batch only the session's fixtures stay, for the next one.
            result, keys = self._run_one(
                index, self._session if following is None else items[following]
            )
            dependencies.append(keys)
            self._send(result)
            failures += result["outcome"] in FAILURES
            if 0 < most_failures <= failures or (index in ends and time.monotonic() > deadline):
                break
        self._tear_down(self._session)
        tracker.inheritance.settle()
        tracker.fixtures.end_batch()
        bits = {key: 1 << position for position, key in enumerate(set().union(*dependencies))}
        masks = [f"{sum(map(bits.__getitem__, keys)):x}" for keys in dependencies]
        self._send({"masks": masks, "facts": tracker.facts(bits), "shared": tracker.shared_facts()})

    def _run_one(self, index: int, following: Any) -> tuple[dict[str, Any], set[str]]:
        item, tracker = self._session.items[index], self._tracker
        self._last, self._fixtures = index, list(getattr(item, "fixturenames", ()))
        started, start = time.time(), time.perf_counter()
        tracker.inputs.in_test = True
        seen: list[str] = []
        with tracker.scope(seen.extend):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        tracker.inputs.in_test = False
        seconds = time.perf_counter() - start
        keys = tracker.dependencies(
            seen, str(item.path), self._fixtures, seconds, isinstance(item, pytest.Function)
        )
        return self._result(index) | {"started": started, "seconds": seconds}, keys

    def _result(self, index: int) -> dict[str, Any]:
        outcome, message = outcome_of(self._recorder.reports)
        return {
            "test": index,
            "outcome": outcome,
            "message": printable(message),
            "events": self._recorder.take(),
        }

    def close(self) -> None:
        self._recorder.take()
        known = set(self._tracker.shared)
        self._tear_down(None)
        self._send({"closing": self._tracker.facts(self._tracker.shared - known)})

    def _tear_down(self, keeping: Any) -> None:
        """An error here is the last test's, as under pytest."""
        if self._last is None:
            return
        item = self._session.items[self._last]
        capture = item.config.pluginmanager.get_plugin("capturemanager")

        def tear_down() -> None:
            with capture.item_capture("teardown", item) if capture else contextlib.nullcontext():
                self._session._setupstate.teardown_exact(keeping)
                # As at the end of a session, so that `-W error` sees what was left unclosed.
                plugin = item.config.pluginmanager.get_plugin("unraisableexception")
                if keeping is None and (report := getattr(plugin, "collect_unraisable", None)):
                    gc.collect()
                    report(item.config)

        call = pytest.CallInfo.from_call(tear_down, "teardown")
        if call.excinfo:
            report = item.ihook.pytest_runtest_makereport(item=item, call=call)
            item.ihook.pytest_runtest_logreport(report=report)
            self._send(
                self._result(self._last) | {"late": True, "started": time.time(), "seconds": 0.0}
            )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        with self._tracker.fixtures.setting_up(fixturedef, request):
            outcome = yield
        if outcome.excinfo is None:
            self._tracker.fixtures.watch(fixturedef.argname, outcome.get_result())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        # By now these include the fixtures that were asked for while the test ran.
        self._fixtures = list(
            getattr(getattr(item, "_request", None), "fixturenames", self._fixtures)
        )
