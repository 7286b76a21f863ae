"""A report as JUnit XML: a case for each test, unit, mutant or anomaly."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..core.text import printable
from ..ontology.mutation import DETECTED, UNDETECTED
from ..ontology.mutation_report import AnyReport, MutationReport
from ..ontology.report import AnalysisReport, Fault, Report, RunReport
from .mutation import standing
from .notes import account, notes_of, relative, troubles
from .seals import BLANK

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}
_LONGEST = 1 << 20


class _Case(NamedTuple):
    owner: str
    name: str
    tag: str | None = None
    message: str = ""
    detail: str = ""
    seconds: float = 0.0


def text(report: AnyReport, root: Path) -> str:
    if report.kind == "run-report":
        name, cases = "pytest", list(_of_run(report))
    elif report.kind == "report":
        name, cases = "maest", list(_of_units(report, root))
    elif report.kind == "mutation-report":
        name, cases = "maest", list(_of_mutants(report))
    else:
        name, cases = "maest", list(_of_anomalies(report, root))
    cases += [_Case("maest", what, "error", what) for what in troubles(report)]
    tags = Counter(case.tag for case in cases)
    counts = {"failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    figures = counts | {"tests": len(cases), "time": getattr(report, "seconds", 0)}
    top = ElementTree.Element("testsuites", name=f"{name} tests")
    suite = ElementTree.SubElement(
        top, "testsuite", {k: str(v) for k, v in figures.items()}, name=name
    )
    for case in cases:
        names = {"classname": case.owner, "name": case.name, "time": f"{case.seconds:.5f}"}
        attributes = {key: printable(value, _LONGEST) for key, value in names.items()}
        element = ElementTree.SubElement(suite, "testcase", attributes)
        if case.tag:
            inner = ElementTree.SubElement(element, case.tag, message=printable(case.message, 2000))
            inner.text = "\n".join(printable(line, 2000) for line in case.detail.splitlines())
    body = ElementTree.tostring(top, "unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>{body}<!-- {BLANK} -->\n'


def _of_run(report: RunReport) -> Iterator[_Case]:
    for test in report.tests:
        address, bracket, parameters = test.id.partition("[")
        file, *classes, name = address.split("::") if "::" in address else ("", address)
        owner = ".".join([file.removesuffix(".py").replace("/", "."), *classes])
        tag = _TAGS.get(test.outcome)
        yield _Case(owner, name + bracket + parameters, tag, test.message, seconds=test.seconds)


def _of_units(report: Report, root: Path) -> Iterator[_Case]:
    faults: dict[str, list[Fault]] = defaultdict(list)
    for fault in report.faults:
        faults[fault.unit].append(fault)
    verdicts = {unit.name: unit.verdict for unit in report.units}
    for unit in dict.fromkeys([*verdicts, *faults]):
        owner, _, name = unit.rpartition(".")
        if own := faults.get(unit):
            accounts = (f"{relative(f.file, root)}:{f.line}\n{account(f)}" for f in own)
            yield _Case(owner, name, "failure", own[0].headline, "\n\n".join(accounts))
        elif verdicts[unit] == "passed":
            yield _Case(owner, name)
        else:
            yield _Case(owner, name, "skipped", verdicts[unit].replace("_", " "))


def _of_mutants(report: MutationReport) -> Iterator[_Case]:
    for file, mutant in report.mutants:
        name = f"line {mutant.location.start.line}: {mutant.description} [{mutant.id}]"
        tag = (
            None
            if mutant.status in DETECTED
            else "failure"
            if mutant.status in UNDETECTED
            else "skipped"
        )
        diff = "\n".join(report.files[file].diff(mutant)) if tag else ""
        yield _Case(file, name, tag, standing(report, mutant), diff)


def _of_anomalies(report: AnalysisReport, root: Path) -> Iterator[_Case]:
    notes = notes_of(report, root)
    yield from (_Case(n.file, f"{n.title} [{n.id}]", "failure", n.detail) for n in notes)
    files = {relative(row.file, root) for row in report.metrics} - {note.file for note in notes}
    yield from (_Case(file, "no anomalies") for file in sorted(files))
