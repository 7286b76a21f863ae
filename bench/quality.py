"""Scores tests that `generation.py --keep FOLDER` left: mutants that survive, reruns that fail.

Each mutant is imported in a fork of one pytest process, in place of the real module.
"""

import argparse
import ast
import json
import os
import subprocess
import sys
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

from edits import edits_in
from faults import in_lanes, packages_of
from generation import HERE, ask, environment_with, show, subjects_in

from maest.core.goals import Rank

ZONES = ["UTC", "Asia/Tokyo", "America/St_Johns", "Pacific/Kiritimati", "Europe/Lisbon"]


def mutants_of(python, module, count):
    """The same for every tool. Changes to text are left out, as most are to messages."""
    file = Path(
        ask(python, f"import importlib; print(importlib.import_module({module!r}).__file__)")
    )
    edits = [edit for edit in edits_in(file) if edit.text[:1] not in b"'\""]
    return [edit.result().decode() for edit in Random(module).sample(edits, min(count, len(edits)))]


def survivors(python, module, folder, count):
    mutants = mutants_of(python, module, count)
    if not list(folder.glob("out/test_*.py")):
        return len(mutants), len(mutants)
    request = json.dumps({"module": module, "mutants": mutants})
    done = subprocess.run(
        [python, HERE / "mutant_runs.py"], cwd=folder, input=request, capture_output=True, text=True
    )
    return int(done.stdout.splitlines()[-1]), len(mutants)


def failures(python, folder, reruns):
    """Under other hash seeds, clocks, time zones, working folders and orders."""
    failed = set()
    for rerun in range(reruns if list(folder.glob("out/test_*.py")) else 0):
        variables = {
            "PYTHONHASHSEED": str(rerun + 100),
            "TZ": ZONES[rerun % len(ZONES)],
            "RERUN": str(rerun),
        }
        command = [
            python,
            "-m",
            "pytest",
            "-q",
            "-rfE",
            "--tb=no",
            "-p",
            "rerun_plugin",
            "-p",
            "no:cacheprovider",
            folder / "out",
        ]
        done = subprocess.run(
            command,
            cwd=[folder, folder / "out", folder.parent][rerun % 3],
            capture_output=True,
            text=True,
            env=os.environ | variables | {"PYTHONPATH": f"{HERE}{os.pathsep}{clock_library()}"},
        )
        lines = done.stdout.splitlines()
        failed |= {
            line.split(" - ")[0].rpartition("::")[2]
            for line in lines
            if line.startswith(("FAILED", "ERROR"))
        }
        assert done.returncode in (0, 1), done.stdout + done.stderr
    return sorted(failed)


def clock_library():
    return packages_of(environment_with(["time-machine"]))


def size(folder, module):
    """Of the file for this module: `cachetools` has others, for its submodules."""
    files = list(folder.glob(f"out/test_{module.replace('.', '_')}_maest.py")) or folder.glob(
        "out/test_*.py"
    )
    texts = [file.read_text() for file in files]
    functions = [
        n
        for text in texts
        for n in ast.parse(text).body
        if getattr(n, "name", "").startswith("test_")
    ]
    return {
        "lines": sum(bool(line.strip()) for text in texts for line in text.splitlines()),
        "functions": len(functions),
    }


def odd_types(folder):
    """Of maest's tests, by its own judgement of their arguments."""
    corpora = (zlib.decompress(file.read_bytes()) for file in folder.glob(".maest/cache/corpus/*"))
    cases = [case for corpus in corpora for case in json.loads(corpus)["cases"]]
    ranks = Counter(case["rank"] for case in cases if case.get("was_written"))
    odd = {"ill typed": ranks[Rank.ILL_TYPED], "unexpected type": ranks[Rank.UNLIKELY]}
    return {"tests": ranks.total(), **odd} if cases else {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kept", type=Path, nargs="+")
    parser.add_argument("--modules", type=Path, default=HERE / "modules.tsv")
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--mutants", type=int, default=40, help="for each module")
    parser.add_argument("--reruns", type=int, default=20)
    parser.add_argument("--lanes", type=int, default=1)
    options = parser.parse_args()
    python, modules = subjects_in(options.modules)
    clock_library()
    runs = [
        (m, f.resolve())
        for m in modules
        for kept in options.kept
        for f in kept.glob(f"*-{m}-{options.seed}")
    ]

    def scored(run):
        module, folder = run
        alive, mutants = (
            survivors(python, module, folder, options.mutants) if options.mutants else (0, 0)
        )
        return {
            "survivors": alive,
            "mutants": mutants,
            **size(folder, module),
            **odd_types(folder),
        }, failures(python, folder, options.reruns)

    totals = defaultdict(Counter)
    for (_, folder), (row, failed) in in_lanes(scored, runs, options):
        show(folder.name, row | {"failing": failed})
        totals[folder.name.partition("-")[0]].update(row | {"failing": len(failed)})
    for tool, total in totals.items():
        show(tool, total)


if __name__ == "__main__":
    sys.exit(main())
