"""What any report holds against a place in the code, and its outcome in a sentence."""

from __future__ import annotations

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.text import counted
from ..ontology.analysis import Anomaly
from ..ontology.mutation_report import AnyReport, MutationReport
from ..ontology.report import Fault, RunReport
from .mutation import score_of, standing

Level = Literal["error", "warning", "note"]


class Note(NamedTuple):
    """Only an error bears on the exit status. `id` stays the same when the code moves."""

    level: Level
    rule: str
    file: str
    line: int
    title: str
    detail: str
    id: str


def relative(file: str, root: Path) -> str:
    return file.removeprefix(f"{root}/")


def invocation(report: AnyReport) -> tuple[str, tuple[str, ...]]:
    """The command that gave it, and what that was asked about."""
    if report.kind == "run-report":
        return "run", report.arguments
    if report.kind == "analysis-report":
        return "analyze", ()
    return "test" if report.kind == "report" else "mutate", report.targets


def outcome(report: AnyReport) -> str:
    if report.kind == "run-report":
        counts = Counter(test.outcome for test in report.tests)
        said = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))
        said = said or "No tests ran"
    elif report.kind == "report":
        said = f"{counted(len(report.faults), 'fault')} in {counted(len(report.units), 'unit')}"
    elif report.kind == "mutation-report":
        said = score_of(report)
    else:
        said = counted(len(report.anomalies), "anomaly", "anomalies")
    if report.kind != "run-report" and report.problems:
        is_empty = not any(getattr(report, part, ()) for part in ("units", "metrics", "files"))
        left = f"{counted(len(report.problems), 'target')} could not be checked"
        said = "Nothing could be checked" if is_empty else f"{said}; {left}"
    said += ", with work left undone" * bool(report.undone)
    return said + ", interrupted" * getattr(report, "interrupted", False)


def troubles(report: AnyReport) -> list[str]:
    """What kept the job from being done in full."""
    problems = () if report.kind == "run-report" else report.problems
    verb = invocation(report)[0].replace("analyze", "analyse")
    return [
        *(f"Cannot {verb} {problem.target}: {problem.message}" for problem in problems),
        *(f"maest left work undone: {what}" for what in report.undone),
    ]


def notes_of(report: AnyReport, root: Path) -> list[Note]:
    """The gravest first."""
    if report.kind == "run-report":
        notes = list(_of_run(report, root))
    elif report.kind == "mutation-report":
        notes = list(_of_survivors(report))
    elif report.kind == "report":
        notes = [
            *(_of_fault(fault, "error") for fault in report.faults),
            *(_of_fault(found, "warning") for found in report.contradictions),
            *(_of_fault(found, "note") for found in report.worth_a_look),
            *(_of_anomaly(a, "note") for a in report.anomalies if not a.confirmed_by),
        ]
    else:
        notes = [_of_anomaly(anomaly, "error") for anomaly in report.anomalies]
    return [note._replace(file=relative(note.file, root), line=note.line or 1) for note in notes]


def account(fault: Fault) -> str:
    parts = {"call": fault.call, "expected": fault.expected, "actual": fault.actual}
    return "\n".join(f"{label}: {text}" for label, text in parts.items() if text) or fault.message


def _of_fault(fault: Fault, level: Level) -> Note:
    title = f"{fault.unit} {fault.headline}"
    return Note(level, fault.oracle, fault.file, fault.line, title, account(fault), fault.id)


def _of_anomaly(found: Anomaly, level: Level) -> Note:
    title = f"{found.kind.replace('_', ' ')} in {found.unit}".removesuffix(" in ")
    return Note(level, found.kind, found.file, found.line, title, found.message, found.id)


def _of_survivors(report: MutationReport) -> Iterator[Note]:
    level: Level = "error" if report.misses_gate else "warning"
    for file, mutant in sorted(report.survivors, key=lambda found: found[1].status != "Survived"):
        rule = "surviving_mutant" if mutant.status == "Survived" else "uncovered_mutant"
        title = f"Mutant {standing(report, mutant)}: {mutant.description}"
        diff = "\n".join(report.files[file].diff(mutant))
        yield Note(level, rule, file, mutant.location.start.line, title, diff, mutant.id)


def _of_run(report: RunReport, root: Path) -> Iterator[Note]:
    @functools.cache
    def definitions(file: str) -> list[tuple[str, int]]:
        with contextlib.suppress(OSError, ValueError):
            if file.endswith(".py"):
                lines = (root / file).read_text("utf-8", "replace").split("\n")
                found = (re.match(r"\s*(?:async )?(?:def|class) (\w+)", line) for line in lines)
                return [(match[1], number) for number, match in enumerate(found, 1) if match]
        return []

    def place(test: str) -> tuple[str, int]:
        file, *names = test.partition("[")[0].split("::")
        line = 0
        for name in names:
            line = next((at for n, at in definitions(file) if n == name and at > line), line)
        return file, line

    for test in report.failures:
        title = f"{test.id} {'failed' if test.outcome == 'failed' else 'could not run'}"
        yield Note("error", test.outcome, *place(test.id), title, test.message, test.id)
    for test in report.tests:
        if kind := test.instability:
            yield Note("warning", kind, *place(test.id), f"{test.id} is {kind}", "", test.id)
