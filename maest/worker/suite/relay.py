"""Carries what pytest says about a test from the lane that ran it to the collector's plugins."""

from __future__ import annotations

import marshal
import warnings
from typing import Any

import pytest

_RELAYED = ("runtest_logstart", "runtest_logreport", "runtest_logfinish", "warning_recorded")
_LONGEST_FAILURE = 20_000

Event = tuple[Any, ...]


def silence(config: pytest.Config, *further_hooks: str) -> None:
    """No plugin hears of results any more."""
    # Live logging uses these hooks to follow the test, and prints nothing of the results.
    kept = config.pluginmanager.get_plugin("logging-plugin")
    for name in (*_RELAYED, *further_hooks):
        hook = getattr(config.hook, f"pytest_{name}")
        for plugin in {impl.plugin for impl in hook.get_hookimpls()} - {kept}:
            hook._remove_plugin(plugin)


class Recorder:
    """A plugin in a lane. `events` and `reports` are those of the current test."""

    def __init__(self, config: pytest.Config, silence_others: bool) -> None:
        self.events: list[Event] = []
        self.reports: list[pytest.TestReport] = []
        self._config = config
        if silence_others:
            silence(config)
        config.pluginmanager.register(self)
        self.events.clear()  # Registering repeats the warnings of the collection.

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and any(earlier.failed for earlier in self.reports):
            # This is where pytest fails a test for its subtests, by a count that only a lane has.
            self._config.hook.pytest_report_teststatus(report=report, config=self._config)
        self.reports.append(report)
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        self.events.append(("report", data))

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, nodeid: str
    ) -> None:
        found = warning_message
        kind = found.category.__name__
        self.events.append(
            ("warning", nodeid, str(found.message), kind, found.filename, found.lineno)
        )

    def take(self) -> bytes:
        events, self.events, self.reports = self.events, [], []
        try:
            return marshal.dumps(events)
        except ValueError:
            return marshal.dumps(_plain(events))


def _plain(value: Any) -> Any:
    """Plugins and `record_property` may put any object in a report."""
    if type(value) in (str, bytes, int, float, bool, type(None)):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    return str(value)


def publish(item: pytest.Item, events: bytes) -> None:
    config, hook = item.config, item.ihook
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    shared: dict[str, Any] = {"nodeid": item.nodeid, "location": item.location, "keywords": None}
    for kind, *details in marshal.loads(events):
        if kind == "report":
            # pytest keeps every report to the end, so they had better not each hold a copy.
            for name, value in shared.items():
                details[0][name] = shared[name] = (
                    value if details[0].get(name) == value else details[0][name]
                )
            # pytest would quote a subtest's parameters a second time.
            parameters = dict(details[0].get("_subtest.context", {}).get("kwargs", {}))
            report = config.hook.pytest_report_from_serializable(config=config, data=details[0])
            if parameters and isinstance(parameters_now := report.context.kwargs, dict):
                parameters_now.update(parameters)
            hook.pytest_runtest_logreport(report=report)
        else:
            nodeid, text, category, file, line = details
            message = warnings.WarningMessage(text, type(category, (Warning,), {}), file, line)
            arguments = {
                "warning_message": message,
                "nodeid": nodeid,
                "when": "runtest",
                "location": None,
            }
            hook.pytest_warning_recorded.call_historic(kwargs=arguments)
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def failure_text(config: pytest.Config, events: bytes) -> str:
    """As pytest would print it: the tracebacks, and what was captured."""
    load = config.hook.pytest_report_from_serializable
    found = (event[1] for event in marshal.loads(events) if event[0] == "report")
    reports = [load(config=config, data=data) for data in found if data["outcome"] == "failed"]
    parts = [report.longreprtext for report in reports]
    parts += [f"{f' {name} ':-^80}\n{text}" for r in reports[-1:] for name, text in r.sections]
    text = "\n".join(parts).encode(errors="backslashreplace").decode()
    half = _LONGEST_FAILURE // 2
    return text if len(text) <= _LONGEST_FAILURE else f"{text[:half]}\n...\n{text[-half:]}"


def failure_events(item: pytest.Item, text: str) -> bytes:
    """For a test whose lane died before pytest could say anything."""
    reports = [
        pytest.TestReport(item.nodeid, item.location, {}, outcome, detail, when)
        for when, outcome, detail in _crash_phases(text)
    ]
    serialise = item.config.hook.pytest_report_to_serializable
    return marshal.dumps([("report", serialise(config=item.config, report=r)) for r in reports])


def _crash_phases(text: str) -> list[tuple[Any, Any, str | None]]:
    return [("setup", "passed", None), ("call", "failed", text), ("teardown", "passed", None)]


def outcome_of(reports: list[pytest.TestReport]) -> tuple[str, str]:
    """One outcome for all of a test's phases and subtests, and why, if it failed."""
    if failed := [report for report in reports if report.failed]:
        worst = next((report for report in failed if report.when == "call"), failed[0])
        crash = getattr(worst.longrepr, "reprcrash", None)
        text = crash.message if crash else str(worst.longrepr)
        return "failed" if worst.when == "call" else "error", text.strip().partition("\n")[0]
    # The last of each phase is the test's own; those before it are subtests or reruns.
    phases = {report.when: report for report in reports}
    deciding = phases.get("call") or phases.get("setup")
    if deciding is None:
        return "skipped", ""
    if hasattr(deciding, "wasxfail"):
        return "xfailed" if deciding.skipped else "xpassed", ""
    return "skipped" if deciding.skipped else "passed", ""
