"""Scores the learning agents on public data, through the commands. See docs/benchmarks.md.

DATA has history/*.csv.gz, defects/*.csv.gz and baselines.tsv.
"""

import argparse
import csv
import gzip
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import mean

import numpy as np
from generation import measure, show
from scipy.stats import rankdata, spearmanr

MAEST = Path(sys.executable).with_name("maest")
MODES = {"fixed": ["--fixed-weights"], "learned": []}
# Tables 1 to 3 of Abele and Göhner (ICAART 2014): complexity, criticality, and by phase the
# percentage of the effort and the faults found.
FIVE_MODULES = {
    "Underground": (10, 6, (49, 12, 6), (3, 7, 3)),
    "Obstacle": (1, 5, (13, 10, 31), (1, 3, 4)),
    "Player": (8, 10, (27, 36, 22), (0, 2, 5)),
    "Enemy": (6, 5, (6, 22, 32), (0, 3, 8)),
    "Background": (7, 7, (5, 20, 9), (1, 5, 2)),
}


def maest(scratch, *arguments):
    start, out = time.monotonic(), scratch / "out.json"
    command = [MAEST, *arguments, "--json", out]
    subprocess.run(command, cwd=scratch, check=True, capture_output=True)
    return json.loads(out.read_text()), time.monotonic() - start


def grouped(file, column):
    groups = defaultdict(list)
    with gzip.open(file, "rt") as stream:
        for row in csv.DictReader(stream):
            groups[int(row[column])].append(row)
    return dict(sorted(groups.items()))


def apfdc(faults, costs):
    """With equal costs it is APFD."""
    faults, costs = np.array(faults, float), np.array(costs, float)
    return 1 - faults @ (costs.cumsum() - costs / 2) / (faults.sum() * costs.sum())


def score_builds(builds, orders):
    """Builds after the first with 6 rows, a failure and a pass. Each failing row is one fault."""
    found, passed_last = defaultdict(list), {}
    for number, (build, rows) in enumerate(builds.items()):
        places = {test: place for place, test in enumerate(orders[build])}
        rows = sorted(rows, key=lambda row: places[row["test"]])
        faults = [row["failed"] == "1" for row in rows]
        if number and len(rows) >= 6 and 0 < sum(faults) < len(rows):
            first = [
                f and passed_last.get(r["test"], False) for f, r in zip(faults, rows, strict=True)
            ]
            costs = [float(row["duration"] or 0) for row in rows]
            found["apfd"].append(apfdc(faults, [1] * len(rows)))
            found["first"] += [apfdc(first, [1] * len(rows))] if any(first) else []
            found["apfdc"] += [apfdc(faults, costs)] if any(costs) else []
        passed_last |= {row["test"]: True for row in rows}
        passed_last |= {row["test"]: False for row in rows if row["failed"] == "1"}
    return {name: mean(values) for name, values in found.items() if values}


def rate_per_second(builds):
    """The strongest simple method: a failure rate halved at each run, over the mean duration."""
    rate, seconds, runs, rng = defaultdict(float), defaultdict(float), defaultdict(int), Random(0)
    orders = {}
    for build, rows in builds.items():
        usual = sum(seconds.values()) / max(sum(runs.values()), 1)
        worth = {
            test: (rate[test] + 0.01)
            / ((seconds[test] / runs[test] if runs[test] else usual) + 1e-3)
            for test in sorted({row["test"] for row in rows})
        }
        orders[build] = sorted(worth, key=lambda test: (-worth[test], rng.random()))
        for row in rows:
            rate[row["test"]] = (rate[row["test"]] + (row["failed"] == "1")) / 2
            seconds[row["test"]] += float(row["duration"] or 0)
            runs[row["test"]] += 1
    return orders


def best_baselines(data):
    best = defaultdict(float)
    with (data / "baselines.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            name, _, method = row["measure"].partition("_")
            if row["family"] == "history" and method != "optimal":
                key = row["dataset"], row["subset"], name
                best[key] = max(best[key], float(row["value"]))
    return best


def histories(options, scratch):
    best, travis = best_baselines(options.data), defaultdict(list)
    for file in sorted(options.data.glob("history/*.csv.gz")):
        name, builds = file.name.partition(".")[0], grouped(file, "build")
        scores = {"simple": score_builds(builds, rate_per_second(builds))}
        for mode, flags in MODES.items():
            replays = []
            for seed in range(options.seeds):
                given = "--history", file, "--replay", "--seed", str(seed), *flags
                report, seconds = maest(scratch, "prioritize", *given)
                replays.append(
                    score_builds(builds, {b["build"]: b["order"] for b in report["builds"]})
                )
            scores[mode] = {key: mean(replay[key] for replay in replays) for key in replays[0]}
        for key in ["apfdc"] if "apfdc" in scores["learned"] else ["apfd", "first"]:
            row = {mode: found[key] for mode, found in scores.items()}
            row["best baseline"] = best[
                (name, "first", "apfd") if key == "first" else (name, "all", key)
            ]
            travis[key] += [row] * name.startswith("travis")
            show(f"{name} {key}", {k: f"{v:.4f}" for k, v in row.items()} | {"seconds": seconds})
    for key in ("apfd", "first"):
        show(f"travis mean {key}", {k: f"{mean(r[k] for r in travis[key]):.4f}" for k in row})


def risks(scratch, releases, *flags):
    """Of the last of the releases, whose bugs are blanked."""
    rows = [*itertools.chain(*releases[:-1]), *(row | {"bugs": ""} for row in releases[-1])]
    with (scratch / "metrics.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    report, seconds = maest(scratch, "risk", "--metrics", "metrics.csv", *flags)
    found = {module["module"]: module["risk"] for module in report["modules"]}
    return np.array([found[row["module"]] for row in releases[-1]]), seconds


def auc(values, is_faulty):
    ranks = rankdata(values) / len(values)
    return 0.5 + ranks[is_faulty].mean() - ranks[~is_faulty].mean()


def rank_sum(previous, release):
    """The strongest simple method: the ranks of size, earlier bugs and change in size, added."""
    before = {row["module"]: (float(row["loc"]), float(row["bugs"])) for row in previous}
    size = np.array([float(row["loc"]) for row in release])
    old_size, bugs = np.array([before.get(row["module"], (0, 0)) for row in release]).T
    return rankdata(size) + rankdata(bugs) + rankdata(abs(size - old_size))


def defects(options, scratch):
    everything = []
    for file in sorted(options.data.glob("defects/*.csv.gz")):
        releases, rows = list(grouped(file, "release_index").values()), []
        for count in range(2, len(releases) + 1):
            is_faulty = np.array([float(row["bugs"]) > 0 for row in releases[count - 1]])
            row = {"rank sum": auc(rank_sum(*releases[count - 2 : count]), is_faulty)}
            for mode, flags in MODES.items():
                values, seconds = risks(scratch, releases[:count], *flags)
                row[mode] = auc(values, is_faulty)
            rows.append(row)
        show(file.name, {k: f"{mean(r[k] for r in rows):.4f}" for k in row} | {"seconds": seconds})
        everything += rows
    show(
        f"mean AUC of {len(everything)}", {k: f"{mean(r[k] for r in everything):.4f}" for k in row}
    )


def five_modules(options, scratch):
    """As in the paper, the error is the distance from the actual value: faults / (faults + 1)."""
    phases = [
        [
            {"release": phase + 1, "module": module, "complexity": complexity}
            | {"criticality": criticality, "effort": effort[phase], "bugs": faults[phase]}
            for module, (complexity, criticality, effort, faults) in FIVE_MODULES.items()
        ]
        for phase in range(3)
    ]
    for count, (mode, flags) in itertools.product((2, 3), MODES.items()):
        values, _ = risks(scratch, phases[:count], *flags)
        faults = np.array([row["bugs"] for row in phases[count - 1]])
        errors = abs(values - faults / (faults + 1))
        figures = {"mean error": errors.mean(), "rank correlation": spearmanr(values, faults)[0]}
        figures |= dict(zip(FIVE_MODULES, errors, strict=True))
        show(f"phase {count}, {mode}", {name: f"{value:.3f}" for name, value in figures.items()})


def scale(options, scratch):
    for tests, modules in ((5_000, 500), (50_000, 5_000)):
        command = [
            sys.executable,
            Path(__file__).with_name("large_suite.py"),
            str(tests),
            str(modules),
        ]
        folder = scratch / str(tests)
        folder.mkdir()
        subprocess.run([*command, "store"], cwd=folder, check=True)
        show(f"{tests:,} tests x {modules:,} modules", measure([*command, "order"], folder, 0, 600))


def main(description, seeds, **parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda name: Path(name).resolve(), metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=seeds)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            parts[name](options, Path(scratch))


if __name__ == "__main__":
    main(__doc__, 3, histories=histories, defects=defects, five=five_modules, scale=scale)
