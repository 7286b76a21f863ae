"""A pytest plugin that writes each test's outcome to the file named by OUTCOMES."""

import json
import os

outcomes = {}


def pytest_runtest_logreport(report):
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
