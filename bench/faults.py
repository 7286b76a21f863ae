"""Measures the faults that `maest test` reports, on real packages. See docs/benchmarks.md."""

import argparse
import concurrent.futures
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from generation import HERE, environment_with, show

NO_TESTS = 5  # One of pytest's exit statuses.
STANDARD = [
    *("textwrap", "shlex", "colorsys", "fnmatch", "difflib", "fractions", "statistics"),
    *("calendar", "ipaddress", "string", "base64", "graphlib", "urllib.parse", "html"),
]


def table(name):
    with (HERE / name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def packages_of(python):
    return next(python.parent.parent.glob("lib/python*/site-packages"))


def maest_test(python, *arguments, keep=None):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "maest", "test", "--python", python, "--jobs", "1"]
        command += ["--json", "report.json", *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if not Path(folder, "report.json").exists():
            raise RuntimeError(done.stderr)
        report = json.loads(Path(folder, "report.json").read_text())
        if keep:
            keep.write_text(json.dumps(report))
        return report


def in_lanes(work, items, options):
    with concurrent.futures.ThreadPoolExecutor(options.lanes) as lanes:
        yield from zip(items, lanes.map(work, items), strict=True)


def line(fault):
    call = "; ".join(fault["call"].splitlines())
    return f"{fault['oracle']} {fault['unit']}: {call[:200]} -> {fault['actual'][:100]}"


def released(options):
    """A crash or a hang counts if the reported call behaves otherwise in the fixed release."""

    def found(bug):
        needs = [] if bug["needs"] == "-" else [bug["needs"]]
        buggy, fixed = (
            environment_with(["pytest", f"{bug['package']}=={bug[release]}", *needs])
            for release in ("buggy", "fixed")
        )
        against = ["--against", packages_of(fixed)] * (bug["kind"] == "value")
        target = f"{bug['module']}:{bug['unit']}"
        with tempfile.TemporaryDirectory() as out:
            usual = ["--budget", options.budget or 20, "--seed", options.seed, "--out", out]
            report = maest_test(buggy, target, *usual, *against)
            mended = [f for f in report["faults"] if _passes(fixed, f) and not _passes(buggy, f)]
        return report, mended

    bugs = [b for b in table("released-bugs.tsv") if not options.only or b["unit"] in options.only]
    hits = 0
    for bug, (report, mended) in in_lanes(found, bugs, options):
        hits += bool(mended)
        figures = {"faults": len(report["faults"]), "mended by the release": len(mended)}
        show(f"{bug['package']} {bug['unit']}", figures | {"seconds": report["seconds"]})
        for fault in report["faults"]:
            print("   ", "*" if fault in mended else " ", line(fault))
    show("found", {"bugs": hits, "of": len(bugs)})


def _passes(python, fault):
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", fault["reproducer"]]
    return bool(fault["reproducer"]) and not subprocess.run(command, capture_output=True).returncode


def alarms(options):
    """Each fault is matched with its label in labels.tsv; one that has none is listed."""
    labels = {(row["unit"], row["oracle"]): row["real"] for row in table("labels.tsv")}
    subjects = [] if options.modules == "standard" else table(options.modules)
    python = environment_with({"pytest", "coverage", *(row["package"] for row in subjects)})
    modules = options.only or [row["module"] for row in subjects] or STANDARD
    counts = {"yes": 0, "no": 0, "unlabelled": 0, "worth a look": 0, "suites that fail": 0}

    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)

    def report_of(module):
        keep = options.keep and options.keep / f"{module}.json"
        usual = ["--budget", options.budget or 10, "--seed", options.seed]
        with tempfile.TemporaryDirectory() as out:
            report = maest_test(python, module, *usual, "--out", out, keep=keep)
            command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
            tests = subprocess.run(command, cwd=out, capture_output=True, text=True)
        return report, tests.stdout * (tests.returncode not in (0, NO_TESTS))

    for module, (report, failures) in in_lanes(report_of, modules, options):
        figures = {name: len(report[name]) for name in ("faults", "worth_a_look", "anomalies")}
        show(module, figures | report["coverage"] | {"seconds": report["seconds"]})
        counts["worth a look"] += len(report["worth_a_look"])
        for fault in report["faults"]:
            label = labels.get((fault["unit"], fault["oracle"]), "unlabelled")
            counts[label] += 1
            print(f"    {label:<10}", line(fault))
        for trouble in report["undone"]:
            print("    undone:", trouble)
        if failures:
            counts["suites that fail"] += 1
            print(failures)
    show("real", counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["released", "alarms"])
    parser.add_argument("--modules", default="modules.tsv", help="a list here, or `standard`")
    parser.add_argument("--only", nargs="+", help="modules, or units")
    parser.add_argument("--budget", type=float)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lanes", type=int, default=1, help="runs at once, each on one core")
    parser.add_argument("--keep", type=Path, help="a folder for the reports")
    options = parser.parse_args()
    {"released": released, "alarms": alarms}[options.what](options)


if __name__ == "__main__":
    main()
