"""For quality.py, in the subjects' interpreter: prints how many mutants the tests in out/ miss."""

import contextlib
import importlib.machinery
import importlib.util
import json
import os
import resource
import signal
import sys

import pytest


class Failures(list):
    def pytest_runtest_logreport(self, report):
        self += [report.nodeid] * report.failed


def in_fork(work):
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 1
        with contextlib.suppress(BaseException):
            status = work()
        os._exit(status)
    return os.waitpid(child, 0)[1]


def run(mutant):
    ordinary = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader, name):
        return compile(mutant, loader.path, "exec") if name == module else ordinary(loader, name)

    importlib.machinery.SourceFileLoader.get_code = get_code
    signal.alarm(5)
    return pytest.main([*usual, "-x", *(f"--deselect={test}" for test in failing)])


def baseline():
    pytest.main(usual, [found := Failures()])
    with open("failing.json", "w") as file:
        json.dump(found, file)
    return 0


request = json.load(sys.stdin)
module, usual = (
    request["module"],
    ["-q", "--tb=no", "--assert=plain", "-p", "no:cacheprovider", "out"],
)
# A test that fails on the real code kills nothing.
in_fork(baseline)
with open("failing.json") as file:
    failing = json.load(file)
print(sum(in_fork(lambda mutant=mutant: run(mutant)) == 0 for mutant in request["mutants"]))
