"""Measures `maest test` on whole packages, on one core and on two. See docs/benchmarks.md."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from generation import ask, environment_with, measure, score, show

PACKAGES = {"stdnum": "python-stdnum==1.20", "boltons": "boltons==26.2.0"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", default=list(PACKAGES))
parser.add_argument("--cores", nargs="+", default=["0,1", "0"])
parser.add_argument("--budget", default="60")
parser.add_argument("--keep", type=Path)
options = parser.parse_args()
python = environment_with(["pytest", "coverage", *PACKAGES.values()])
for package in options.only:
    home = Path(ask(python, f"import {package}; print({package}.__path__[0])"))
    lines = sum(file.read_bytes().count(b"\n") for file in home.rglob("*.py"))
    for cores in options.cores:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(options.keep or scratch, f"{package}-{cores}")).mkdir(parents=True)
            command = [sys.executable, "-m", "maest", "test", package, "--python", python]
            command += ["--budget", options.budget, "--out", "out", "--json", "report.json"]
            row = measure(command, folder, cores, 600)
            report = json.loads((folder / "report.json").read_text())
            row |= {name: sum(t[name] for t in report["testers"]) for name in ("cases", "kept")}
            row |= {"faults": len(report["faults"])} | score(python, package, folder, f"{home}/*")
            show(f"{package}, {lines:,} lines, cores {cores}", row)
