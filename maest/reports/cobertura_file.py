"""A report's coverage as Cobertura XML."""

from __future__ import annotations

import posixpath
import time
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..core.errors import UsageError
from ..core.text import printable
from ..ontology.mutation_report import AnyReport
from ..ontology.report import SourceCoverage
from .notes import relative
from .seals import BLANK
from .sources import coverage_of


def text(report: AnyReport, root: Path) -> str:
    files = coverage_of(report)
    if not files and report.kind != "report":
        why = "; it needs pytest-cov" * ("--cov" in getattr(report, "arguments", ()))
        raise UsageError(f"job {report.job} has no coverage to write as Cobertura{why}")
    stamp = {"version": version("maest"), "timestamp": str(int(time.time() * 1000))}
    counts = {name: str(count) for name, count in _counts(files).items()}
    top = Element("coverage", stamp | counts | _rates(files))
    SubElement(SubElement(top, "sources"), "source").text = printable(str(root), 4096)
    by_folder: dict[str, dict[str, SourceCoverage]] = defaultdict(dict)
    for file in files:
        name = printable(relative(file.file, root), 4096)
        by_folder[posixpath.dirname(name)][name] = file
    packages = SubElement(top, "packages")
    for folder, own in by_folder.items():
        dotted = folder.strip("/").replace("/", ".") or "."
        package = SubElement(packages, "package", _rates(list(own.values())), name=dotted)
        SubElement(package, "classes").extend(_class(name, file) for name, file in own.items())
    indent(top)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(top, "unicode")}\n<!-- {BLANK} -->\n'


def _class(name: str, file: SourceCoverage) -> Element:
    made = Element("class", _rates([file]), name=posixpath.basename(name), filename=name)
    SubElement(made, "methods")
    lines, covered = SubElement(made, "lines"), set(file.covered)
    for number in sorted([*file.covered, *file.missed]):
        line = SubElement(lines, "line", number=str(number), hits=str(int(number in covered)))
        if number in file.branches:
            taken, total = file.branches[number]
            line.set("branch", "true")
            line.set("condition-coverage", f"{100 * taken // total}% ({taken}/{total})")
    return made


def _counts(files: Sequence[SourceCoverage]) -> dict[str, int]:
    forks = [fork for file in files for fork in file.branches.values()]
    return {
        "lines-covered": sum(len(file.covered) for file in files),
        "lines-valid": sum(len(file.covered) + len(file.missed) for file in files),
        "branches-covered": sum(taken for taken, _ in forks),
        "branches-valid": sum(total for _, total in forks),
    }


def _rates(files: Sequence[SourceCoverage]) -> dict[str, str]:
    counts = _counts(files)
    rates = {
        name: counts[f"{what}-covered"] / total if (total := counts[f"{what}-valid"]) else 1
        for name, what in (("line-rate", "lines"), ("branch-rate", "branches"))
    }
    return {name: f"{rate:.4g}" for name, rate in rates.items()} | {"complexity": "0"}
