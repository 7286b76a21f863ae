"""A pytest plugin that writes outcomes to the file named by OUTCOMES, and times beside it."""

import json
import os

outcomes, seconds = {}, {}


def pytest_runtest_logreport(report):
    seconds[report.nodeid] = seconds.get(report.nodeid, 0) + report.duration
    if outcomes.get(report.nodeid) in ("failed", "error"):
        return
    if report.failed:
        outcomes[report.nodeid] = "failed" if report.when == "call" else "error"
    elif hasattr(report, "wasxfail"):
        outcomes[report.nodeid] = "xfailed" if report.skipped else "xpassed"
    elif report.when == "call" or report.skipped:
        outcomes[report.nodeid] = report.outcome


def pytest_collectreport(report):
    if report.failed:
        outcomes[report.nodeid] = "error"


def pytest_sessionfinish():
    with open(os.environ["OUTCOMES"], "w") as file:
        json.dump(outcomes, file)
    with open(os.environ["OUTCOMES"] + ".seconds", "w") as file:
        json.dump(seconds, file)
