"""Scores the order of `maest run` over seeded edits, beside pytest-ranking. See docs/benchmarks.md.

Each edit replaces the one before. Every tool runs the whole suite after each, and keeps its state.
"""

import argparse
import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from edits import seeded_edits
from generation import CACHE, HERE, show
from learning import apfdc
from suites import FAILED, Subject

RANKING = "pytest-ranking==0.3.4"
# Its default is the quickest test first; the other adds recent failures and likeness to the change.
RANK_WEIGHTS = "1-0-0", "1-1-1"


def ranking_folder(subject):
    folder = CACHE / f"{RANKING}-{sys.implementation.cache_tag}"
    if not folder.exists():
        pip = [subject.python, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
        subprocess.run([*pip, RANKING, "numpy"], check=True)
    return folder


def ranked_outcomes(subject, weight, deadline):
    """In the order run."""
    state = ["-o", f"cache_dir={subject.scratch / subject.name}-{weight}"]
    path = {"PYTHONPATH": f"{HERE}:{ranking_folder(subject)}"}
    return subject.true_outcomes(deadline, ["--rank", f"--rank-weight={weight}", *state], path)


def durations(subject):
    """Of each test in a green run of plain pytest, the least of three."""
    runs = []
    for _ in range(3):
        subject.true_outcomes()
        runs.append(json.loads((subject.scratch / "outcomes.seconds").read_text()))
    return {test: min(run[test] for run in runs) for test in runs[0] if test in runs[1]}


def scores(order, failed, seconds):
    """With each failing test as a fault of its own; and with the edit as the one fault."""
    order = [test for test in order if test in seconds]
    costs, faults = [seconds[test] for test in order], [test in failed for test in order]
    first = [index == faults.index(True) for index in range(len(order))]
    return apfdc(faults, costs), apfdc(first, costs)


def sequence(subject, options):
    subject.forget()
    seconds = durations(subject)
    maest = subject.maest("--jobs", "1")
    deadline = 3 * subject.time(maest) + 5
    for weight in RANK_WEIGHTS:
        ranked_outcomes(subject, weight, deadline)
    rows = []
    for edit in seeded_edits(subject.package, subject.root / "tests", Random(options.seed)):
        if len(rows) == options.edits:
            break
        with edit.applied():
            try:
                orders = {
                    f"ranking {w}": ranked_outcomes(subject, w, deadline) for w in RANK_WEIGHTS
                }
                subject.time(maest, deadline=3 * deadline)
            except subprocess.TimeoutExpired:
                continue
        orders["maest"] = {test["id"]: test["outcome"] for test in subject.report()["tests"]}
        # A failure that depends on the order, or a test that has no usual duration, is left out.
        failed = {t for t in seconds if all(order.get(t) in FAILED for order in orders.values())}
        if failed:
            present = [test for test in seconds if test in orders["maest"]]
            best = sorted(present, key=lambda test: (test not in failed, seconds[test]))
            orders |= {"pytest": present, "optimal": best}
            rows.append({name: scores(order, failed, seconds) for name, order in orders.items()})
    shutil.rmtree(subject.root / ".maest", ignore_errors=True)
    return rows


def summarise(name, rows):
    for index, measure in enumerate(("each failure", "first failure")):
        means = {tool: statistics.mean(row[tool][index] for row in rows) for tool in rows[0]}
        peer = max(means[f"ranking {weight}"] for weight in RANK_WEIGHTS)
        closed = 100 * (means["maest"] - peer) / (means["optimal"] - peer)
        figures = {tool: f"{mean:.4f}" for tool, mean in means.items()}
        show(
            f"{name}, {measure}",
            figures | {"% of the distance": f"{closed:.0f}", "edits": len(rows)},
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="package names")
    parser.add_argument("--edits", type=int, default=15, help="that break a test, for each suite")
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    everything = []
    with tempfile.TemporaryDirectory() as name, (HERE / "suites.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if not options.only or row["source_release"].partition("==")[0] in options.only:
                subject = Subject(row, Path(name))
                summarise(subject.name, rows := sequence(subject, options))
                everything += rows
    summarise("all", everything)


if __name__ == "__main__":
    main()
