"""Measures `maest mutate` on real suites, beside mutmut. See docs/benchmarks.md."""

import argparse
import contextlib
import csv
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from generation import HERE, environment_with, show
from suites import ALONE, FAILED, Subject

MUTMUT = "mutmut==3.10.0"
MAEST = Path(sys.executable).with_name("maest")
DETECTED, UNDETECTED = ("Killed", "Timeout"), ("Survived", "NoCoverage")
# mutmut's exit codes for a mutant that it has not run: unchecked, no tests, skipped.
NOT_RUN = (None, 5, 33, 34)


def timed(command, folder, core, deadline=None, log=os.devnull):
    """Wall and CPU seconds on one core. At the deadline it is interrupted, as by Ctrl-C."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    limit = ["timeout", "-s", "INT", "-k", "20", str(deadline)] * bool(deadline)
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with open(log, "w") as output:
        pinned = [*limit, "taskset", "-c", str(core), *command]
        subprocess.run(pinned, cwd=folder, env=variables, stdout=output, stderr=output)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - start, sum(after[:2]) - sum(before[:2])


def mutate(subject, options, *more):
    file = subject.scratch / "mutants.json"
    file.unlink(missing_ok=True)
    command = [MAEST, "mutate", subject.package, "--python", subject.python, "--json", file, *more]
    seconds, _ = timed([*command, "--", *ALONE, *subject.arguments], subject.root, options.core)
    return json.loads(file.read_text()), seconds


def mutants_of(report):
    return [(name, m) for name, file in report["files"].items() for m in file["mutants"]]


@contextlib.contextmanager
def patched(subject, file, mutant):
    path, (start, end) = subject.root / file, mutant["location"].values()
    before, lines = path.read_bytes(), path.read_text("utf-8").split("\n")
    head = [*lines[: start["line"] - 1], lines[start["line"] - 1][: start["column"] - 1]]
    tail = [lines[end["line"] - 1][end["column"] - 1 :], *lines[end["line"] :]]

    def save(data):
        path.write_bytes(data)
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*"):
            bytecode.unlink()

    save(("\n".join(head) + mutant["replacement"] + "\n".join(tail)).encode())
    try:
        yield
    finally:
        save(before)


def is_detected(subject, arguments, deadline):
    """By plain pytest, within a time and 4 GB."""
    command = ["prlimit", f"--data={4 << 30}", subject.python, "-m", "pytest", "-x", "--tb=no"]
    command += ["--no-cov", "-p", "no:cacheprovider", *ALONE, *arguments]
    try:
        done = subprocess.run(
            command, cwd=subject.root, env=subject.variables, capture_output=True, timeout=deadline
        )
    except subprocess.TimeoutExpired:
        return True
    return done.returncode != 0


def speed(subject, options):
    subject.forget()
    report, seconds = mutate(subject, options)
    found = [mutant for _, mutant in mutants_of(report)]
    # Importing the tests counts as running them where that is what fails.
    ran = sum(m["status"] in DETECTED or m["testsCompleted"] > 0 for m in found)
    row = {"mutants": len(found), "ran": ran, "on import": sum(m["static"] for m in found)}
    row |= {"seconds": seconds, "a second": ran / seconds}
    show(f"{subject.name} maest", row | Counter(mutant["status"] for mutant in found))
    if not options.alone:
        mutmut(subject, options)
    return report


def unstable(subject):
    """Tests whose ids hold the time of day, at which mutmut stops."""
    first, second = subject.true_outcomes(), time.sleep(1) or subject.true_outcomes()
    return sorted({test.partition("[")[0] + "[" for test in first.keys() - second.keys()})


def mutmut(subject, options):
    """In a copy, with only the settings that say where the source and the tests are."""
    python = environment_with({MUTMUT, "pytest-cov", *subject.dependencies})
    folder = subject.scratch / "mutmut"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(subject.root, folder, ignore=shutil.ignore_patterns(".maest", "__pycache__"))
    settings = {
        "source_paths": [str(subject.package.relative_to(subject.root))],
        "pytest_add_cli_args_test_selection": subject.arguments[1:],
        "pytest_add_cli_args": ["--no-cov", *(f"--deselect={test}" for test in unstable(subject))],
        "also_copy": [path.name for path in folder.glob("*.ini")],
    }
    original, log = (folder / "pyproject.toml").read_text(), subject.scratch / "mutmut.log"
    command = [python.with_name("mutmut"), "run", "--max-children", "1"]
    # It runs the suite twice in one process first, and stops at a test that cannot bear that.
    while True:
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        (folder / "pyproject.toml").write_text(f"{original}\n[tool.mutmut]\n{''.join(lines)}")
        shutil.rmtree(folder / "mutants", ignore_errors=True)
        seconds, cpu = timed(command, folder, options.core, options.deadline, log)
        said = log.read_text(errors="replace")
        if "Failed to run clean test" not in said:
            break
        failed = re.search(r"^FAILED ([^[\s]+)", said, re.MULTILINE)[1]
        settings["pytest_add_cli_args"].append(f"--deselect={failed}")
    records = (json.loads(file.read_text()) for file in folder.glob("mutants/**/*.meta"))
    codes = [code for record in records for code in record["exit_code_by_key"].values()]
    ran = sum(code not in NOT_RUN for code in codes)
    row = {"mutants": len(codes), "ran": ran, "seconds": seconds, "a second": ran / seconds}
    show(
        f"{subject.name} mutmut",
        row
        | {
            "a CPU-second": ran / cpu,
            "unchecked": codes.count(None),
            "left out": len(settings["pytest_add_cli_args"]) - 1,
        },
    )


def truth(subject, options):
    """Half of the sample are survivors, where a wrong verdict is likeliest to hide."""
    usual = subject.time(subject.pytest(*ALONE))
    found, rng, wrong = mutants_of(speed(subject, options)), Random(options.seed), 0
    sample = []
    for statuses in (UNDETECTED, DETECTED):
        pool = [pair for pair in found if pair[1]["status"] in statuses]
        sample += rng.sample(
            pool,
            min(len(pool), options.sample // 2 if not sample else options.sample - len(sample)),
        )
    for file, mutant in sample:
        with patched(subject, file, mutant):
            if is_detected(subject, subject.arguments, 3 * usual + 5) != (
                mutant["status"] in DETECTED
            ):
                wrong += 1
                print(f"  wrong: {file} {mutant}", flush=True)
    row = {"sampled": len(sample), "on import": sum(m["static"] for _, m in sample)}
    show(subject.name, row | {"wrong": wrong})


def fill(subject, options):
    """Goes on from the last job's survivors. Some of the kills are checked by the real patch."""
    out = subject.scratch / f"{subject.name}-fill"
    if not (subject.root / ".maest").exists():
        mutate(subject, options)
    with subject.state_restored():
        report, seconds = mutate(subject, options, "--survivors", "--fill", "--out", out)
    survivors = [pair for pair in mutants_of(report) if pair[1]["status"] in UNDETECTED]
    filled = [pair for pair in survivors if pair[1]["filled"]]
    sample, arguments, missed = (
        Random(options.seed).sample(filled, min(len(filled), 15)),
        ["-c", os.devnull, "-p", "pytest_cov", out],
        0,
    )
    for file, mutant in sample:
        with patched(subject, file, mutant):
            missed += not is_detected(subject, arguments, 10)
    row = {
        "survivors": len(survivors),
        "killed": len(filled),
        "%": 100 * len(filled) / len(survivors),
    }
    row |= {"tests": sum(file["tests"] for file in report["written"]), "seconds": seconds}
    show(
        subject.name,
        row
        | {
            "red": is_detected(subject, arguments, 60),
            "missed by patch": f"{missed}/{len(sample)}",
        },
    )


def apfdc(report, seconds):
    """Of one fault: the share of the suite's time that is left, from halfway through its killer."""
    spent = 0.0
    for test in report["tests"]:
        if test["outcome"] in FAILED:
            return 1 - (spent + seconds.get(test["id"], 0) / 2) / sum(seconds.values())
        spent += seconds.get(test["id"], 0)
    return None


def training(subject, options):
    """Each held-out mutant is applied as an edit, and `maest run -x` orders the suite."""
    subject.forget()
    every = [
        pair for pair in mutants_of(mutate(subject, options)[0]) if pair[1]["status"] == "Killed"
    ]
    inside = [pair for pair in every if not pair[1]["static"]]
    held = Random(options.seed).sample(inside, options.sample // 10)
    # No mutant of the same line is trained on either.
    lines = {(file, mutant["location"]["start"]["line"]) for file, mutant in held}
    rest = [m["id"] for f, m in every if (f, m["location"]["start"]["line"]) not in lines]
    only = [f"--only={name}" for name in rest]
    subject.forget()
    subject.time(subject.maest("--jobs", "1"))
    seconds = {test["id"]: test["seconds"] for test in subject.report()["tests"]}
    row = {"mutants": len(held)}

    def in_pytests_order(pair):
        with patched(subject, *pair):
            outcomes = subject.true_outcomes(options=["-x"])
        return (
            apfdc({"tests": [{"id": t, "outcome": o} for t, o in outcomes.items()]}, seconds) or 0
        )

    def score():
        subprocess.run(["flock", subject.root / ".maest", "true"])  # Waits for the learner.
        found = []
        for file, mutant in held:
            with patched(subject, file, mutant), subject.state_restored():
                subject.time(subject.maest("-x", "--jobs", "1"))
                subprocess.run(["flock", subject.root / ".maest", "true"])
            found += filter(None, [apfdc(subject.report(), seconds)])
        return f"{sum(found) / len(found):.3f}"

    row["after one run"] = score()
    mutate(subject, options, *only)
    time.sleep(1)
    row["and training"] = score()
    subject.forget()
    row["no history"] = f"{statistics.mean(map(in_pytests_order, held)):.3f}"
    mutate(subject, options, *only)
    time.sleep(1)
    row["training alone"] = score()
    show(subject.name, row)


def main():
    measurements = {"speed": speed, "truth": truth, "fill": fill, "training": training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measurements, nargs="+")
    parser.add_argument("--only", nargs="+", default=["cachetools", "semver", "marshmallow"])
    parser.add_argument("--alone", action="store_true", help="without mutmut")
    parser.add_argument("--deadline", type=float, help="seconds after which mutmut is stopped")
    parser.add_argument("--sample", type=int, default=200, help="of each suite's mutants")
    parser.add_argument("--core", type=int, default=min(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, (HERE / "suites.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["source_release"].partition("==")[0] in options.only:
                for what in options.what:
                    measurements[what](Subject(row, Path(name)), options)


if __name__ == "__main__":
    main()
