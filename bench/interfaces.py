"""Times each feature through each interface, on a project and on one ten times its size.

Each interface has a fresh copy, and the library and the server are warm. See docs/benchmarks.md.
"""

import argparse
import contextlib
import functools
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from generation import HERE

import maest

sys.path.append(str(HERE.parent / "tests"))
from clusters import MAEST, Cluster, Site

FUNCTIONS, BUDGET = 5, 2
FUNCTION = "def f{i}(x: int) -> int:\n    if x > {n}:\n        return x - {i}\n    return x * 2\n"
TEST = """@pytest.mark.parametrize("x", [-1, {n}, {n} + 1, 999])
def test_f{i}(x):
    assert m{n}.f{i}(x) == (x - {i} if x > {n} else x * 2)
"""
# In the order in which they are run: the library's call, and the list that shows the work done.
FEATURES = {
    "analyze": (maest.analyze, "metrics"),
    "test": (functools.partial(maest.test, budget=BUDGET), "units"),
    "run": (maest.run, "tests"),
    "run --changed": (functools.partial(maest.run, changed=True), "tests"),
    "prioritize": (maest.order_by_history, "order"),
    "risk": (maest.risk, "modules"),
    "mutate": (maest.mutate, "files"),
}


def write_project(root, modules):
    """Each file names its project, so that no store has it already."""
    for folder in ("app", "tests"):
        (root / folder).mkdir(parents=True)
    (root / "app/__init__.py").touch()
    (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    for n in range(modules):
        code, tests = (
            "".join(t.format(i=i, n=n) for i in range(FUNCTIONS)) for t in (FUNCTION, TEST)
        )
        (root / f"app/m{n}.py").write_text(f"# {root.name}\n{code}")
        imports = f"# {root.name}\nimport pytest\nfrom app import m{n}\n"
        (root / f"tests/test_m{n}.py").write_text(imports + tests)


def command(feature, root, cluster, *options):
    words = [*feature.split(), *["--budget", str(BUDGET)] * (feature == "test"), *options]
    report = root.with_suffix(".json")
    done = subprocess.run([*MAEST, *words, "--json", report], cwd=root, capture_output=True)
    assert done.returncode == 0, done
    return json.loads(report.read_text())


def library(feature, root, cluster):
    return FEATURES[feature][0](root=root).model_dump()


def http(feature, root, cluster):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for file in root.rglob("*.*"):
            archive.write(file, file.relative_to(root))
    site, budget = Site(cluster), BUDGET if feature == "test" else ""
    job = site.ended(program=(f"{root.name}.zip", data.getvalue()), command=feature, budget=budget)
    return site.ask(f"/api/jobs/{job}/report")[1]


def remote(feature, root, cluster):
    return command(feature, root, cluster, "--cluster", cluster.user)


# With the features that each does not offer.
INTERFACES = {
    "Command": (command, ()),
    "Library": (library, ()),
    "HTTP": (http, ("run --changed", "prioritize", "risk")),
    "Cluster": (remote, ("prioritize",)),
}


def timed(interface, feature, root, cluster):
    """The seconds, and how much was done."""
    if feature == "run --changed":
        (edited := root / "app/m0.py").write_text(edited.read_text().replace("x * 2", "x + x", 1))
    if beside_code := (interface, feature) == (remote, "risk"):
        cluster.agent("modules", "modules", cwd=root)
    start = time.monotonic()
    report = interface(feature, root, cluster)
    seconds = time.monotonic() - start
    if beside_code:
        cluster.kill("modules")
    return seconds, len(report[FEATURES[feature][1]])


def measure(cluster, modules, features):
    """By feature, a cell for each interface. All must have done the same amount."""
    rows, amounts = {feature: [] for feature in features}, {}
    for name, (interface, lacking) in INTERFACES.items():
        write_project(root := cluster.base.with_name(f"{name}{modules}"), modules)
        for feature in features:
            if feature in lacking:
                rows[feature].append("-")
                continue
            seconds, amount = timed(interface, feature, root, cluster)
            assert 0 < amount == amounts.setdefault(feature, amount), (name, feature, amount)
            rows[feature].append(f"{seconds:.2f}")
    return rows


@contextlib.contextmanager
def silenced():
    """The library's pytest writes to this process's standard output."""
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=3, help="of the smaller project")
    sizes = (modules := parser.parse_args().modules), 10 * modules
    with (
        tempfile.TemporaryDirectory() as base,
        Cluster(Path(base, "cluster")) as cluster,
        silenced(),
    ):
        cluster.serve()
        measure(cluster, 1, ["test", "run"])
        found = {size: measure(cluster, size, FEATURES) for size in sizes}
    print(f"| Seconds | Functions | {' | '.join(INTERFACES)} |\n|---|{'--:|' * 5}")
    for feature in FEATURES:
        for size, rows in found.items():
            print(f"| `{feature}` | {size * FUNCTIONS} | {' | '.join(rows[feature])} |")


if __name__ == "__main__":
    main()
