"""The MAEST paper's experiment: three testers on the triangle program, alone and together."""

import statistics
import sys

from faults import maest_test
from generation import HERE, show

TEAMS = ["random", "path", "partition", "random,path,partition"]
SEEDS = range(3)

for team in TEAMS:
    target = HERE.parent / "examples" / "triangle.py"
    reports = [
        maest_test(sys.executable, target, "--methods", team, "--budget", 5, "--seed", s)
        for s in SEEDS
    ]
    rows = [
        {name: sum(t[name] for t in r["testers"]) for name in ("cases", "duplicates", "kept")}
        | {
            "tester ms": round(1000 * sum(t["seconds"] for t in r["testers"])),
            "seconds": r["seconds"],
        }
        | r["coverage"]
        for r in reports
    ]
    show(team, {name: statistics.median(row[name] for row in rows) for name in rows[0]})
