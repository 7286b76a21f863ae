"""The report of `maest test` as a person reads it: what is wrong first, the totals last."""

from __future__ import annotations

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator

from ..core.text import counted, printable
from ..ontology.analysis import Anomaly
from ..ontology.program import METHODS
from ..ontology.report import Fault, Report, Stopped, Verdict
from .styles import BOLD, GREEN, RED, YELLOW, Line, undone_lines

_MOST_LISTED, _MOST_STOPS, _MOST_ALIKE = 5, 25, 3
_LIMITS = ("timed_out", "out_of_memory")
_VERDICTS: dict[Verdict, str] = {
    "passed": "passed",
    "failed": "failed",
    "affected": "affected by a fault elsewhere",
    "blocked": "blocked",
    "timed_out": "timed out",
    "lost": "lost",
    "not_run": "not run",
}


def test_lines(report: Report) -> Iterator[Line]:
    sections = [
        *(_fault(fault, report) for fault in report.faults),
        *map(_contradiction, report.contradictions),
    ]
    sections += [_worth_a_look(report), _stopped(report), _trouble(report), _totals(report)]
    for index, lines in enumerate(filter(None, map(list, sections))):
        if index:
            yield "", ""
        yield from lines


def near(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def _labelled(label: str, text: str) -> Iterator[Line]:
    for index, line in enumerate(text.splitlines()):
        yield f"  {'' if index else label:<10}{line}", ""


def _fault(fault: Fault, report: Report) -> Iterator[Line]:
    stubs = "".join(f", with a stub for {name}" for name in fault.stubs)
    yield f"FAULT {fault.unit} {fault.headline}", RED
    yield from _labelled(
        "at",
        f"{near(fault.file)}:{fault.line} ({fault.context} test{stubs})",
    )
    yield from _labelled("call", fault.call)
    yield from _labelled("expected", fault.expected)
    yield from _labelled("actual", fault.actual)
    yield from _labelled("because", fault.evidence)
    for call in fault.also[:_MOST_LISTED]:
        yield from _labelled("also", call.splitlines()[-1])
    if fault.reproducer:
        path, _, name = fault.reproducer.rpartition("::")
        built = [
            f"{file.command} {name}" for file in report.files if file.command and file.path == path
        ]
        yield from _labelled(
            "rerun", "".join(built) or f"pytest {shlex.quote(near(fault.reproducer))}"
        )
    if fault.id:
        yield from _labelled("if meant", f"maest accept {fault.id}")


def _contradiction(found: Fault) -> Iterator[Line]:
    yield f"CONTRADICTION in the specification of {found.unit}", YELLOW
    yield from _labelled("call", found.call)
    yield from _labelled("problem", found.message)


def anomaly_line(anomaly: Anomaly) -> str:
    kind = anomaly.kind.replace("_", " ")
    return f"{near(anomaly.file)}:{anomaly.line}: {kind}: {anomaly.message} [{anomaly.id}]"


def _in_a_line(call: str) -> str:
    return printable("; ".join(line.removesuffix(";") for line in call.splitlines()), 120)


def _worth_a_look(report: Report) -> Iterator[Line]:
    unconfirmed = [anomaly for anomaly in report.anomalies if not anomaly.confirmed_by]
    if report.worth_a_look or unconfirmed:
        yield "Worth a look, though not counted as faults:", YELLOW
    for found in report.worth_a_look[:_MOST_LISTED]:
        yield f"  {near(found.file)}:{found.line}: {found.unit} {found.headline} [{found.id}]", ""
        if found.call:
            call = _in_a_line(found.call)
            yield f"      {call} -> {printable(found.actual, 100)}", ""
    yield from ((f"  {anomaly_line(anomaly)}", "") for anomaly in unconfirmed[:_MOST_LISTED])
    if more := len(report.worth_a_look[_MOST_LISTED:]) + len(unconfirmed[_MOST_LISTED:]):
        yield f"  and {more} more, which --json lists", ""


def _stopped(report: Report) -> Iterator[Line]:
    """Some input is too large for almost any code, so limits matter only where no test is left."""
    tested = {unit.name for unit in report.units if unit.verdict == "passed"}
    stops = [stop for stop in report.stopped if stop.kind not in _LIMITS or stop.unit not in tested]
    if stops:
        yield "Calls that were blocked or stopped, and left out of the tests:", YELLOW
    causes: dict[str, list[Stopped]] = defaultdict(list)
    for stop in stops:
        causes[f"tried to {stop.detail}" if stop.kind != "lost" else "broke the worker"].append(
            stop
        )
    for what, alike in list(causes.items())[:_MOST_STOPS]:
        for stop in alike[:_MOST_ALIKE]:
            yield f"  {stop.unit} {what}", ""
            if stop.call:
                yield f"      {_in_a_line(stop.call)}", ""
        if others := alike[_MOST_ALIKE:]:
            yield f"  So did {listed([stop.unit for stop in others])}", ""
    if more := sum(map(len, list(causes.values())[_MOST_STOPS:])):
        yield f"  and {more} more, which --json lists", ""
    if any(stop.detail.startswith("read ") for stop in stops):
        yield "  To let calls read a file or a folder, name it with --read", ""
    if limited := sorted({stop.unit for stop in report.stopped if stop not in stops}):
        yield f"Some calls timed out or ran out of memory in {listed(limited)}", ""


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if names[_MOST_LISTED:] else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def _trouble(report: Report) -> Iterator[Line]:
    for problem in report.problems[:_MOST_STOPS]:
        yield f"Cannot test {problem.target}: {problem.message}", YELLOW
    if more := report.problems[_MOST_STOPS:]:
        yield f"  and {len(more)} more, which --json lists", ""
    yield from undone_lines(report.undone)


def _written(report: Report) -> Iterator[Line]:
    for file in report.files:
        if file.instead_of:
            kept, written = near(file.instead_of), near(file.path)
            yield f"Kept {kept}, which is not as maest wrote it; see {written}", YELLOW
    if suites := [file for file in report.files if not file.reproducers]:
        tests, verified = sum(f.tests for f in suites), sum(f.verified for f in suites)
        # By name, since a project's `python_files` may leave them out, or take in the faults.
        folder = shlex.quote(near(os.path.dirname(suites[0].path)))
        names = f"{folder}/test_*.py" if suites[1:] else shlex.quote(near(suites[0].path))
        basis = f"{verified} verified, {tests - verified:,} recorded as they run today"
        yield f"Wrote {counted(tests, 'test')}: {basis}", ""
        commands = "\n".join(file.command for file in suites if file.command)
        yield from _labelled("run", commands or f"pytest {names}")


def _totals(report: Report) -> Iterator[Line]:
    if report.interrupted:
        yield "Interrupted; these are the results so far.", YELLOW
    if not report.units:
        return
    if untested := [unit.name for unit in report.units if unit.verdict == "not_run"]:
        yield f"No test reaches {listed(untested)}", ""
    if report.out_of_time and not report.interrupted:
        late = len(report.out_of_time)
        yield f"  time ran out for {late} of them: give a larger --budget, or fewer targets", ""
    for unit in [u for u in report.units if u.obstacle and u.verdict == "not_run"][:_MOST_LISTED]:
        yield f"  {unit.name} takes {unit.obstacle}", ""
    for hint in report.hints:
        entry = f'"{hint.subject}" = "module:function"'
        gain = f"{counted(hint.branches, 'branch', 'branches')} in " * bool(hint.branches)
        gain += listed(list(hint.units))
        yield (
            f"To reach {gain}, add under [tool.maest.{hint.setting}]: {entry}",
            "",
        )
    for tester in report.testers:
        if tester.name not in METHODS:
            credit = f"{tester.name} gave {counted(tester.cases, 'case')}, {tester.kept} kept"
            yield (f"{credit}; {tester.problem}", YELLOW) if tester.problem else (credit, "")
    yield from _written(report)
    if branches := report.coverage.branches:
        covered, cases = report.coverage.covered, sum(tester.cases for tester in report.testers)
        share = f"{covered} of {branches} branches ({covered / branches:.0%})"
        share += f", {report.covered_by_suite} by your own tests" * bool(report.covered_by_suite)
        yield f"Covered {share}, after trying {counted(cases, 'case')}", ""
    if report.def_use:
        yield f"Covered {report.def_use.covered} of {report.def_use.pairs} def-use pairs", ""
    if stubbed := [unit.name for unit in report.units if unit.stubs and unit.verdict == "passed"]:
        yield f"Passed with a stub in place of a faulty unit: {listed(stubbed)}", ""
    counts = Counter(unit.verdict for unit in report.units)
    verdicts = ", ".join(
        f"{counts[verdict]} {words}"
        for verdict, words in _VERDICTS.items()
        if counts[verdict] or verdict in ("passed", "failed")
    )
    units, faults = counted(len(report.units), "unit"), counted(len(report.faults), "fault")
    faults += f" ({len(report.accepted)} accepted)" * bool(report.accepted)
    style = RED if report.faults else GREEN if report.exit_status == 0 else BOLD
    yield f"{units}: {verdicts}. {faults}, in {report.seconds:.1f} s", style
