"""Measures `maest run` on real suites, beside pytest, xdist and testmon. See docs/benchmarks.md."""

import argparse
import contextlib
import csv
import itertools
import json
import os
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from edits import seeded_edits
from generation import HERE, environment_with, measure, show

TOOLS = ["pytest", "pytest-cov", "pytest-xdist", "pytest-testmon==2.4.2"]
FAILED = ("failed", "error")
# Installed peers are loaded only in their own runs.
ALONE = ["-p", "no:xdist", "-p", "no:pytest-testmon"]


class Subject:
    def __init__(self, row, scratch):
        release = row["source_release"]
        self.name = release.partition("==")[0]
        self.edits = int(row["edits"])
        self.arguments = ["-q", *row["pytest_arguments"].split()]
        self.scratch = scratch
        self.dependencies = set(row["test_dependencies"].split()) - {"-"}
        self.python = environment_with({*TOOLS, release, *self.dependencies})
        self.root = self.python.parent.parent.with_name(release.replace("==", "-"))
        if not self.root.exists():
            pip = [self.python, "-m", "pip", "-q"]
            download = [
                "download",
                "--no-deps",
                "--no-binary",
                self.name,
                release,
                "-d",
                scratch / self.name,
            ]
            subprocess.run([*pip, *download], check=True)
            shutil.unpack_archive(next((scratch / self.name).iterdir()), scratch / self.name)
            shutil.move(next(p for p in (scratch / self.name).iterdir() if p.is_dir()), self.root)
            subprocess.run(
                [*pip, "install", "--force-reinstall", "--no-deps", "-e", self.root], check=True
            )
        base = self.root / "src" if (self.root / "src").is_dir() else self.root
        self.package = base / self.name.replace("-", "_")
        self.variables = os.environ | {
            "PYTHONPATH": str(HERE),
            "OUTCOMES": str(scratch / "outcomes"),
        }
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)

    def time(self, command, one_core=False, deadline=600, variables=None):
        pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] * one_core
        if self.scratch / "report.json" in command:
            (self.scratch / "report.json").unlink(missing_ok=True)
        start = time.monotonic()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        env = self.variables | (variables or {})
        subprocess.run([*pin, *command], cwd=self.root, env=env, timeout=deadline, **quiet)
        return time.monotonic() - start

    def pytest(self, *options):
        return [self.python, "-m", "pytest", *options, *self.arguments]

    def testmon(self, *options):
        # It refuses to run beside branch coverage, and selects nothing under `-m` unless forced.
        return self.pytest(
            "-p", "no:xdist", "--testmon", "--testmon-forceselect", "--no-cov", *options
        )

    def maest(self, *options):
        command = [Path(sys.executable).with_name("maest"), "run", "--python", self.python]
        return [
            *command,
            "--json",
            self.scratch / "report.json",
            *options,
            "--",
            *ALONE,
            *self.arguments,
        ]

    def report(self):
        return json.loads((self.scratch / "report.json").read_text())

    def true_outcomes(self, deadline=600, options=(), variables=None):
        (self.scratch / "outcomes").write_text('{"conftest": "error"}')
        command = self.pytest(*ALONE, "-p", "outcomes_plugin", "--tb=no", *options)
        self.time(command, deadline=deadline, variables=variables)
        return json.loads((self.scratch / "outcomes").read_text())

    def forget(self):
        shutil.rmtree(self.root / ".maest", ignore_errors=True)
        for file in self.root.glob(".testmondata*"):
            file.unlink()

    @contextlib.contextmanager
    def state_restored(self):
        saved = {file: file.read_bytes() for file in self.root.glob(".testmondata*")}
        # Through SQLite and its locks, since maest's learner may still be writing.
        live, copy = sqlite3.connect(self.root / ".maest/jobs.sqlite"), sqlite3.connect(":memory:")
        with contextlib.closing(live), contextlib.closing(copy):
            live.backup(copy)
            try:
                yield
            finally:
                copy.backup(live)
                for file in self.root.glob(".testmondata*"):
                    file.unlink()
                for file, data in saved.items():
                    file.write_bytes(data)


def differences(truth, report):
    """Ids that hold the time of day differ between any two runs, so the totals are compared too."""
    ours = {test["id"]: test["outcome"] for test in report["tests"]}
    return sum(truth[test] != ours[test] for test in truth.keys() & ours.keys())


def full_runs(subject, options):
    subject.forget()
    truth = subject.true_outcomes()
    subject.time(subject.testmon())
    first = subject.time(subject.maest())
    wrong = differences(truth, subject.report()) + abs(len(truth) - len(subject.report()["tests"]))
    runs = {
        "pytest": (subject.pytest(*ALONE), True),
        "maest": (subject.maest(), True),
        "testmon": (subject.pytest("-p", "no:xdist", "--testmon-noselect", "--no-cov"), True),
        "xdist -n 2": (subject.pytest("-p", "no:pytest-testmon", "-n", "2"), False),
        "maest --jobs 2": (subject.maest("--jobs", "2"), False),
    }
    times = [
        {name: subject.time(*run) for name, run in runs.items()} for _ in range(options.repeats)
    ]
    medians = {name: f"{statistics.median(row[name] for row in times):.2f}" for name in runs}
    show(
        subject.name,
        {
            "tests": len(truth),
            "wrong outcomes": wrong,
            **medians,
            "first maest run": f"{first:.2f}",
        },
    )


def safety(subject, options):
    subject.forget()
    usual = subject.time(subject.maest("--jobs", "1"))
    total = len(subject.report()["tests"])
    row = {"edits": 0, "breaking": 0, "hung": 0, "missed": 0, "wrong outcomes": 0}
    shares = []
    for edit in seeded_edits(subject.package, subject.root / "tests", Random(options.seed)):
        if row["edits"] == (options.edits or subject.edits):
            break
        with edit.applied(), subject.state_restored():
            try:
                truth = subject.true_outcomes(deadline=3 * usual + 5)
            except subprocess.TimeoutExpired:
                row["hung"] += 1
                continue
            subject.time(subject.maest("--changed", "--jobs", "1"))
        report = subject.report()
        failed = {test for test, outcome in truth.items() if outcome in FAILED}
        missed = failed.intersection(test["id"] for test in report["not_run"])
        wrong = differences(truth, report) + (bool(failed) != bool(report["pytest_status"]))
        row["edits"] += 1
        row["breaking"] += bool(failed)
        row["missed"] += len(missed)
        row["wrong outcomes"] += wrong
        if missed or wrong:
            print(f"  {edit}: missed {sorted(missed)[:3]}, {wrong} wrong", flush=True)
        if edit.kind == "function":
            shares.append(100 * len(report["tests"]) / total)
    show(subject.name, row | {"median % run": statistics.median(shares or [0.0])})
    return shares


def first_failure(subject, options):
    subject.forget()
    usual = subject.time(subject.testmon())
    subject.time(subject.maest())
    rows = []
    for edit in seeded_edits(
        subject.package, subject.root / "tests", Random(options.seed), ["function"]
    ):
        if len(rows) == (options.edits or 5):
            break
        with (
            edit.applied(),
            subject.state_restored(),
            contextlib.suppress(subprocess.TimeoutExpired),
        ):
            row = {"maest -x": subject.time(subject.maest("--changed", "-x"), deadline=usual + 5)}
            if subject.report()["pytest_status"] != 1:
                continue
            row["pytest -x"] = subject.time(subject.pytest(*ALONE, "-x"), deadline=usual + 5)
            row["testmon -x"] = subject.time(subject.testmon("-x"), deadline=usual + 5)
            rows.append((edit, row))
    for edit, row in rows:
        with subject.state_restored():
            row["maest --watch"] = watched(subject, edit)
    show(
        subject.name,
        {name: f"{statistics.median(row[name] for _, row in rows):.2f}" for name in rows[0][1]},
    )


def watched(subject, edit):
    """From saving the edit to the end of the run that it starts."""
    command = subject.maest("--watch", "--changed", "-x")
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command, cwd=subject.root, env=subject.variables, text=True, **streams
    ) as process:
        idle = (line for line in process.stdout if line.startswith("Watching"))
        next(idle)
        time.sleep(3)  # A person takes at least as long over an edit.
        start = time.monotonic()
        with edit.applied():
            next(idle)
            seconds = time.monotonic() - start
            process.send_signal(signal.SIGINT)
            process.communicate()
    return seconds


def scale(scratch, options):
    python = environment_with({"pytest"})
    for count in (5_000, 50_000):
        root = scratch / str(count)
        root.mkdir()
        for file in range(count // 500):
            tests = (f"def test_{n}():\n    assert {n} >= 0\n" for n in range(500))
            (root / f"test_{file}.py").write_text("".join(tests))
        maest = [Path(sys.executable).with_name("maest"), "run", "--python", python]
        commands = {
            "pytest": [python, "-m", "pytest", "-q"],
            "maest": [*maest, "--", "-q"],
            "maest --changed": [*maest, "--changed", "--", "-q"],
        }
        # The first run of each compiles the tests.
        for attempt, name in itertools.product(("first", "second"), commands):
            row = measure(commands[name], root, 0, 900, {"PYTHONDONTWRITEBYTECODE": ""})
            show(f"{count:,} tests, {name}, {attempt} run", row)


def main():
    measurements = {"full": full_runs, "safety": safety, "first-failure": first_failure}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=[*measurements, "scale"])
    parser.add_argument("--only", nargs="+", help="package names")
    parser.add_argument("--edits", type=int, help="for each suite")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, (HERE / "suites.tsv").open() as file:
        if options.what == "scale":
            return scale(Path(name), options)
        shares = []
        for row in csv.DictReader(file, delimiter="\t"):
            if not options.only or row["source_release"].partition("==")[0] in options.only:
                shares += measurements[options.what](Subject(row, Path(name)), options) or []
    if shares:
        show(f"all {len(shares)} edits in a function", {"median % run": statistics.median(shares)})
    return None


if __name__ == "__main__":
    main()
