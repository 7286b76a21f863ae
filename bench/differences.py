"""Measures `maest test --against`, beside `crosshair diffbehavior`. See docs/benchmarks.md.

A seeded edit counts as a change of behaviour if it fails the package's own suite, which neither
tool is shown. A refactoring is a rewrite that keeps behaviour by construction.
"""

import argparse
import ast
import copy
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from edits import possible_edits
from faults import in_lanes, maest_test, table
from generation import CACHE, environment_with, show
from suites import ALONE, Subject

CROSSHAIR = "crosshair-tool==0.0.112"
SUBJECTS = ["cachetools", "boltons", "semver", "more-itertools"]


def public_functions(tree):
    """With their qualified names."""
    for node in tree.body:
        members = node.body if isinstance(node, ast.ClassDef) and node.name[0] != "_" else [node]
        for member in members:
            if isinstance(member, ast.FunctionDef) and not re.fullmatch(r"_[^_].*", member.name):
                yield f"{node.name}." * (member is not node) + member.name, member


def changes(subject, rng, count):
    edits = possible_edits(subject.package, subject.root / "tests")["function"]
    rng.shuffle(edits)
    for edit in edits:
        functions = public_functions(ast.parse(edit.file.read_bytes()))
        name = next((n for n, f in functions if f.body[0].lineno <= edit.line <= f.end_lineno), "")
        if count and name:
            with edit.applied():
                text = edit.file.read_text() if _fails(subject, edit.file, name) else ""
            if text:
                count -= 1
                yield edit.file, name, text


def _fails(subject, file, name):
    """Only the likeliest tests are run, to be quick: this picks changes, and judges nothing."""
    own = list(subject.root.glob(f"tests/test_{file.stem}*.py")) or ["tests"]
    large = ["-k", name.partition(".")[0].replace("_", "")] * (subject.name == "more-itertools")
    command = [subject.python, "-m", "pytest", "-xq", *ALONE, "-o", "addopts=", *own, *large]
    try:
        options = {"cwd": subject.root, "env": subject.variables, "capture_output": True}
        return subprocess.run(command, timeout=5, **options).returncode == 1
    except subprocess.TimeoutExpired:
        return False


class Refactoring(ast.NodeTransformer):
    """Renames locals, swaps branches, names results, and unfolds conditional expressions."""

    def __init__(self, function):
        nodes = list(ast.walk(function))
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        fixed = {getattr(n, "arg", None) or getattr(n, "name", None) for n in nodes}
        fixed |= {name for n in nodes for name in getattr(n, "names", ()) if isinstance(name, str)}
        self.renamed = set() if "locals" in ast.unparse(function) else stored - fixed

    def visit_Name(self, node):
        return ast.Name(node.id + "_" * (node.id in self.renamed), node.ctx)

    def visit_If(self, node):
        self.generic_visit(node)
        return ast.If(ast.UnaryOp(ast.Not(), node.test), node.orelse or [ast.Pass()], node.body)

    def visit_Return(self, node):
        self.generic_visit(node)
        if isinstance(value := node.value, ast.IfExp):
            return [ast.If(value.test, [ast.Return(value.body)], []), ast.Return(value.orelse)]
        if value is None:
            return node
        named = ast.Assign([ast.Name("outcome_", ast.Store())], value, lineno=0)
        return [named, ast.Return(ast.Name("outcome_"))]


def refactorings(subject, rng, count):
    found = [
        (file, name)
        for file in sorted(subject.package.rglob("*.py"))
        for name, function in public_functions(ast.parse(file.read_bytes()))
        if any(isinstance(node, ast.If) for node in ast.walk(function))
    ]
    for file, name in rng.sample(found, count):
        tree = ast.parse(file.read_bytes())
        function = dict(public_functions(tree))[name]
        function.body = Refactoring(function).visit(copy.deepcopy(function)).body
        yield file, name, ast.unparse(tree)


def cases_for(kind, options, scratch):
    count = options.count or {"changes": 200, "refactorings": 50}[kind]
    kept = CACHE / f"{kind}-{options.seed}-{count}.json"
    if not kept.exists():

        def of(position):
            row = next(
                r for r in table("suites.tsv") if r["source_release"].startswith(SUBJECTS[position])
            )
            subject, share = Subject(row, scratch), len(range(position, count, len(SUBJECTS)))
            made = {"changes": changes, "refactorings": refactorings}[kind](
                subject, Random(options.seed), share
            )
            return [(str(subject.package), str(file), name, text) for file, name, text in made]

        groups = in_lanes(of, range(len(SUBJECTS)), options)
        kept.write_text(json.dumps([case for _, group in groups for case in group]))
    return json.loads(kept.read_text())


def compare(case, options):
    package, file, name, text = Path(case[0]), Path(case[1]), *case[2:]
    inner = file.relative_to(package)
    module = ".".join([package.name, *inner.with_suffix("").parts]).removesuffix(".__init__")
    python = environment_with(["pytest", CROSSHAIR])
    with tempfile.TemporaryDirectory() as scratch:
        new = Path(shutil.copytree(package, Path(scratch, "new", package.name)))
        (new / inner).write_text(text)
        if not options.crosshair:
            target = f"{new / inner}:{name}"
            report = maest_test(
                python, target, "--against", package.parent, "--budget", options.budget
            )
            first = (report["faults"] or report["worth_a_look"] or [{"call": ""}])[0]
            return bool(report["faults"]), report["seconds"], "; ".join(first["call"].splitlines())
        # It needs the two versions under two names.
        old = Path(shutil.copytree(package, new.with_name("earlier")))
        for source in old.rglob("*.py"):
            source.write_text(
                re.sub(rf"(from|import) {package.name}\b", r"\1 earlier", source.read_text())
            )
        pair = [f"{module}.{name}", f"earlier{module.removeprefix(package.name)}.{name}"]
        command = [python.with_name("crosshair"), "diffbehavior", *pair]
        command += [
            "--per_condition_timeout",
            str(options.budget),
            "--max_uninteresting_iterations=0",
        ]
        start, variables = time.monotonic(), os.environ | {"PYTHONPATH": str(new.parent)}
        try:
            done = subprocess.run(
                command,
                cwd=scratch,
                env=variables,
                capture_output=True,
                text=True,
                timeout=options.budget + 5,
            )
            said = done.stdout
        except subprocess.TimeoutExpired:
            said = ""
        return "Given:" in said, time.monotonic() - start, " ".join(said.split())[:150]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["changes", "refactorings"])
    parser.add_argument("--count", type=int)
    parser.add_argument("--every", type=int, default=1, help="take only every so manyth case")
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of cases")
    parser.add_argument("--budget", type=float, default=5)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lanes", type=int, default=1, help="runs at once, each on one core")
    parser.add_argument(
        "--crosshair", action="store_true", help="run it instead; it is not confined"
    )
    options = parser.parse_args()
    environment_with(["pytest", CROSSHAIR])
    with tempfile.TemporaryDirectory() as scratch:
        cases = cases_for(options.what, options, Path(scratch))
    numbers = options.only or range(0, len(cases), options.every)
    results = []
    for number, (differs, seconds, call) in in_lanes(
        lambda n: compare(cases[n], options), numbers, options
    ):
        results.append((differs, seconds))
        label = f"{number} {Path(cases[number][1]).stem}:{cases[number][2]}"
        show(label, {"differs": differs, "seconds": seconds, "call": call[:150]})
    differing, seconds = zip(*results, strict=True)
    show(
        options.what,
        {
            "differ": sum(differing),
            "of": len(results),
            "median seconds": statistics.median(seconds),
        },
    )


if __name__ == "__main__":
    sys.exit(main())
