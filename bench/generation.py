"""Scores `maest test`, and optionally Pynguin, on real modules. See docs/benchmarks.md.

Each tool gets one core. Its written tests are run under plain pytest and `coverage.py --branch`
in the subjects' own environment, which does not have maest.
"""

import argparse
import csv
import hashlib
import itertools
import json
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
# Outside the checkout, or a suite with no settings of its own would take maest's.
CACHE = Path.home() / ".cache" / "maest-bench"
PYNGUIN = "pynguin==0.48.0"
PYNGUIN_SEARCH_SECONDS, PYNGUIN_DEADLINE_SECONDS = 30, 150


def environment_with(requirements):
    name = hashlib.sha256(repr([sys.version, *sorted(requirements)]).encode()).hexdigest()[:12]
    folder = CACHE / name
    python = folder / "bin" / "python"
    if not (folder / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        (folder / "complete").touch()
    return python


def ask(python, code):
    return subprocess.check_output([python, "-c", code], text=True).strip()


def measure(command, folder, core, deadline, variables=None):
    """Wall seconds, and the peak megabytes resident in the whole process tree.

    Pages that a fork shares with its parent are counted twice.
    """
    start, peak = time.monotonic(), 0
    process = psutil.Popen(
        ["taskset", "-c", str(core), *command],
        cwd=folder,
        env=os.environ | (variables or {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        try:
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in tree))
            if time.monotonic() - start > deadline:
                for member in tree:
                    member.kill()
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.02)
    return {"seconds": time.monotonic() - start, "MB": peak / 1e6, "status": process.returncode}


def score(python, module, folder, files=None):
    file = files or ask(
        python, f"import importlib; print(importlib.import_module({module!r}).__file__)"
    )
    coverage = [python, "-m", "coverage"]
    tests = subprocess.run(
        [*coverage, "run", "--branch", f"--include={file}", "-m", "pytest", "-q", "out"],
        cwd=folder,
        capture_output=True,
    )
    subprocess.run([*coverage, "json", "-q"], cwd=folder, capture_output=True)
    if not (folder / "coverage.json").exists():
        return {"coverage": 0.0, "green": False}
    measured = json.loads((folder / "coverage.json").read_text())
    share = measured["totals"]["covered_branches"] / measured["totals"]["num_branches"]
    row = {"coverage": 100 * share, "green": tests.returncode == 0}
    if not files and (folder / "report.json").exists():
        [theirs] = measured["files"].values()
        sources = json.loads((folder / "report.json").read_text())["sources"]
        [own] = [source for source in sources if os.path.samefile(source["file"], file)]
        ran, missed = set(theirs["executed_lines"]), set(theirs["missing_lines"])
        wrong = len(missed.intersection(own["covered"])) + len(ran.intersection(own["missed"]))
        row["lines right"] = 100 - 100 * wrong / len(own["covered"] + own["missed"])
    return row


def run_maest(python, module, seed, folder, budget, core):
    command = [sys.executable, "-m", "maest", "test", module, "--python", python, "--out", "out"]
    command += ["--budget", str(budget), "--seed", str(seed), "--json", "report.json"]
    row = measure(command, folder, core, budget + 120)
    report = json.loads((folder / "report.json").read_text())
    # Over the whole budget, messages and forks included, unless the search ended sooner.
    searched = min(budget, report["seconds"])
    return row | {
        "cases/s": sum(tester["cases"] for tester in report["testers"]) / searched,
        "tests": sum(file["tests"] for file in report["files"] if not file["reproducers"]),
        "faults": len(report["faults"]),
    }


def run_pynguin(python, module, seed, folder, budget, core):
    packages = ask(python, "import sysconfig; print(sysconfig.get_path('purelib'))")
    command = [environment_with([PYNGUIN]).with_name("pynguin"), "--project-path", packages]
    command += ["--module-name", module, "--output-path", "out", "--seed", str(seed), "--no-rich"]
    command += ["--maximum-search-time", str(PYNGUIN_SEARCH_SECONDS)]
    command += ["--maximum-mutation-time", "10"]
    variables = {"PYNGUIN_DANGER_AWARE": "1", "PYTHONHASHSEED": "0"}
    return measure(command, folder, core, PYNGUIN_DEADLINE_SECONDS, variables)


def show(label, row):
    cells = (
        f"{key} {value:,.1f}" if type(value) is float else f"{key} {value}"
        for key, value in row.items()
    )
    print(f"{label:<46}", "  ".join(cells), flush=True)


def summarise(tool, rows):
    show(
        f"{tool}: mean",
        {
            key: float(statistics.mean(row[key] for row in rows))
            for key in rows[0]
            if key not in ("green", "status")
        },
    )
    worst = {key: max(row[key] for row in rows) for key in ("seconds", "MB")}
    show(f"{tool}: worst", worst | {"not green": sum(not row["green"] for row in rows)})
    if scored := [row["coverage"] for row in rows if row["coverage"]]:
        show(
            f"{tool}: without {len(rows) - len(scored)} zero scores",
            {"coverage": statistics.mean(scored)},
        )


def subjects_in(listing):
    with listing.open(encoding="utf-8-sig") as file:
        subjects = list(csv.DictReader(file, delimiter="\t"))
    python = environment_with({"pytest", "coverage", *(row["package"] for row in subjects)})
    return python, [row["module"] for row in subjects]


TOOLS = {"maest": run_maest, "pynguin": run_pynguin}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=Path, default=HERE / "modules.tsv")
    parser.add_argument("--only", nargs="+", help="module names")
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[42])
    parser.add_argument("--cores", type=int, nargs="+", default=[min(os.sched_getaffinity(0))])
    parser.add_argument(
        "--tools", nargs="+", choices=TOOLS, default=["maest"], help="Pynguin is not confined"
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to leave what was written")
    options = parser.parse_args()

    python, modules = subjects_in(options.modules)
    runs = list(itertools.product(options.only or modules, options.tools, options.seeds))
    cores = queue.SimpleQueue()
    for core in options.cores:
        cores.put(core)

    def run(module, tool, seed):
        folder = Path(options.keep or scratch, f"{tool}-{module}-{seed}")
        folder.mkdir(parents=True)
        try:
            row = TOOLS[tool](python, module, seed, folder, options.budget, core := cores.get())
            row = score(python, module, folder) | row
        finally:
            cores.put(core)
        show(f"{tool} {module} seed {seed}", row)
        return row

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(options.cores)) as lanes:
        rows = list(lanes.map(run, *zip(*runs, strict=True)))
    for tool in options.tools:
        summarise(tool, [row for row, each in zip(rows, runs, strict=True) if each[1] == tool])


if __name__ == "__main__":
    main()
