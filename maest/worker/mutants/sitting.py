"""Runs collected tests in a child, for their outcomes alone."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from ...core.text import printable
from ..suite.relay import outcome_of, silence
from .children import Child, now
from .residue import Residue, digest_of
from .swapping import MUTATED, Swap


def keys_of(items: list[pytest.Item]) -> list[str]:
    """Names that stay the same where a parameter's id holds an address or the time."""
    counts: Counter[str] = Counter()
    keys = []
    for item in items:
        counts[base := printable(item.nodeid.partition("[")[0], 4096)] += 1
        keys.append(f"{base}#{counts[base]}")
    return keys


@contextlib.contextmanager
def apart(hits: set[int], keep: Callable[[set[int]], object]) -> Iterator[None]:
    """What is hit within is given to `keep`, and not to whatever encloses it."""
    outer = hits.copy()
    hits.clear()
    try:
        yield
    finally:
        keep(hits.copy())
        hits.clear()
        hits.update(outer)


class Sitting:
    """A plugin. It is made once, before any fork."""

    def __init__(self, session: pytest.Session, hits: set[int]) -> None:
        self.items = dict(zip(keys_of(session.items), session.items, strict=True))
        self._session, self.hits = session, hits
        self._reports: list[pytest.TestReport] = []
        # By name, what the fixtures that tests share have hit.
        self.fixture_hits: dict[str, set[int]] = defaultdict(set)
        self._left_in_fixtures: list[int] | None = None
        self._allow: Callable[[bool], None] = lambda with_setup: None
        hooks = "exception_interact", "assertrepr_compare"
        silence(session.config, *hooks)
        session.config.pluginmanager.register(self)
        # pytest takes longer to describe a failure than to run a test.
        brief: Any = lambda _, excinfo, style=None: excinfo.exconly()  # noqa: E731
        pytest.Item._repr_failure_py = brief  # type: ignore[method-assign]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def _begin(self, child: Child, done: int, limit: float, setup: float) -> None:
        """Each phase of the test has the `limit`, and `setup` more if shared fixtures may run."""
        self._allow = lambda with_setup: child.post(done, limit + setup * with_setup)
        self._allow(True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._allow(False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._allow(True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        self._allow(True)
        with apart(self.hits, self.fixture_hits[fixturedef.argname].update):
            outcome = yield
        left = self._left_in_fixtures
        if left is not None and not outcome.excinfo and (value := outcome.get_result()) is not None:
            fixturedef.addfinalizer(lambda: left.append(digest_of([value])))

    def failure(self, item: pytest.Item, following: Any) -> str:
        """Why the test fails; empty if it does not."""
        self._reports.clear()
        self._allow(True)
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except (KeyboardInterrupt, pytest.exit.Exception) as error:
            return printable(repr(error))
        if not any(report.failed for report in self._reports):
            return ""
        return printable(outcome_of(self._reports)[1]) or "it failed"

    def turns(self, keys: list[str]) -> Iterator[tuple[pytest.Item, Any]]:
        """Each test, with what must stay set up after it."""
        items = [self.items[key] for key in keys]
        for item, following in zip(items, [*items[1:], None], strict=True):
            yield item, item.parent if following in (None, item) else following

    def tear_down(self, following: pytest.Item | None = None) -> str:
        try:
            self._session._setupstate.teardown_exact(following)
        except BaseException as error:
            return printable(repr(error))
        return ""

    def run(
        self,
        child: Child,
        tests: list[str],
        limits: list[float],
        setup: float,
        excused: list[str],
        residue: Residue | None,
        is_mutated: bool,
    ) -> dict[str, Any]:
        """Up to the first failure that is not `excused`. A mutant's is tried once more."""
        if not self.items.keys() >= set(tests):
            return {"outcome": "missing"}
        self._left_in_fixtures = [] if residue else None
        hits, missed, failed, start = self.hits, [], [], now()
        for done, (item, following) in enumerate(self.turns(tests)):
            self._begin(child, done, limits[done], setup)
            hits.clear()
            if (message := self.failure(item, following)) and tests[done] not in excused:
                wavered = is_mutated and not self.failure(item, item.parent)
                self.tear_down()
                return {"outcome": "wavered" if wavered else "failed", "message": message}
            failed += [done] * bool(message)
            missed += [done] * (MUTATED not in hits)
        child.post(len(tests) - 1, max(limits) + setup)
        if message := self.tear_down():
            return {"outcome": "wavered", "message": message}
        seconds = now() - start
        left = residue and f"{residue.digest()} {sum(set(self._left_in_fixtures or ()))}"
        is_met = len(missed) < len(tests) or any(
            MUTATED in own for own in self.fixture_hits.values()
        )
        found = {"missed": missed, "failed": failed, "is_met": is_met, "residue": left or ""}
        return found | {"outcome": "passed", "done": len(tests), "seconds": seconds}

    def screen(
        self,
        child: Child,
        swap: Swap,
        tests: list[str],
        limits: list[float],
        setup: float,
        repeats: list[int],
    ) -> dict[str, Any]:
        """In a process that other mutants have used, where a failure proves little by itself.

        A test kills if it fails, then passes so many times without the mutant, then fails again.
        """
        for done, item in enumerate(self.items[key] for key in tests):
            self._begin(child, done, limits[done], setup)
            with swap.active():
                message = self.tear_down(item) or self.failure(item, item.parent)
            for _ in range(repeats[done] if message else 0):
                if self.failure(item, item.parent):
                    self.tear_down()
                    return {"outcome": "wavered"}
            if message:
                with swap.active():
                    outcome = "failed" if self.failure(item, item.parent) else "wavered"
                return {"outcome": outcome, "done": done, "message": message, "stays": True}
        return {"outcome": "passed", "done": len(tests), "stays": True}
