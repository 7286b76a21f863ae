"""The report as a person reads it: what is wrong first, the totals last."""

from __future__ import annotations

import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterator

from ..core.text import counted, printable
from ..ontology.report import Fault, Report

_MOST_LISTED = 8
_RED, _YELLOW, _GREEN, _BOLD = "1;31", "33", "1;32", "1"
_TITLES = {
    "doctest": "does not match the example in its docstring",
    "return_annotation": "returns a value against its annotation",
    "defined_names": "uses a name that has no value",
    "no_crash": "crashes the interpreter",
}
_VERDICTS = {
    "passed": "passed",
    "failed": "failed",
    "affected": "affected by a fault elsewhere",
    "blocked": "blocked",
    "timed_out": "timed out",
    "lost": "lost",
    "not_run": "not run",
}

Line = tuple[str, str]


def show(report: Report) -> None:
    colour = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    encoding = sys.stdout.encoding or "utf-8"
    for text, style in _lines(report):
        text = printable(text, limit=2000).encode(encoding, "backslashreplace").decode(encoding)
        print(f"\x1b[{style}m{text}\x1b[0m" if colour and style else text)


def _lines(report: Report) -> Iterator[Line]:
    sections = [*map(_fault, report.faults), _stopped(report), _trouble(report), _totals(report)]
    for index, lines in enumerate(filter(None, map(list, sections))):
        if index:
            yield "", ""
        yield from lines


def _near(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def _labelled(label: str, text: str) -> Iterator[Line]:
    for index, line in enumerate(text.splitlines()):
        yield f"  {'' if index else label:<10}{line}", ""


def _fault(fault: Fault) -> Iterator[Line]:
    yield f"FAULT {fault.unit} {_TITLES[fault.oracle]}", _RED
    yield from _labelled("at", f"{_near(fault.file)}:{fault.line}")
    yield from _labelled("call", fault.call)
    yield from _labelled("expected", fault.expected)
    yield from _labelled("actual", fault.actual)
    for call in fault.also[:_MOST_LISTED]:
        yield from _labelled("also", call.splitlines()[-1])
    if fault.reproducer:
        yield from _labelled("rerun", f"pytest {shlex.quote(_near(fault.reproducer))}")


def _stopped(report: Report) -> Iterator[Line]:
    if report.stopped:
        yield "Calls that were blocked or stopped, and left out of the tests:", _YELLOW
    for stop in report.stopped[: 2 * _MOST_LISTED]:
        what = f"tried to {stop.detail}" if stop.kind != "lost" else "broke the worker"
        yield f"  {stop.unit} {what} ({counted(stop.count, 'call')})", ""
        if stop.call:
            yield f"      {printable('; '.join(stop.call.splitlines()), 120)}", ""
    if (more := len(report.stopped) - 2 * _MOST_LISTED) > 0:
        yield f"  and {more} more, which --json lists", ""


def _trouble(report: Report) -> Iterator[Line]:
    for problem in report.problems:
        yield f"Cannot test {problem.target}: {problem.message}", _YELLOW
    for failure in report.undone:
        first, *rest = failure.splitlines()
        yield f"maest left work undone: {first}", _YELLOW
        yield from ((f"  {line}", "") for line in rest)


def _totals(report: Report) -> Iterator[Line]:
    if report.interrupted:
        yield "Interrupted; these are the results so far.", _YELLOW
    if not report.units:
        return
    untested = [unit.name for unit in report.units if unit.verdict == "not_run"]
    if untested:
        more = f" and {len(untested) - _MOST_LISTED} more" if untested[_MOST_LISTED:] else ""
        yield f"No test reaches {', '.join(untested[:_MOST_LISTED])}{more}", ""
    suites = [file for file in report.files if not file.reproducers]
    for file in report.files:
        if file.instead_of:
            yield (
                f"Kept {_near(file.instead_of)}, which is not as maest wrote it; see {_near(file.path)}",
                _YELLOW,
            )
    if suites:
        tests, verified = sum(f.tests for f in suites), sum(f.verified for f in suites)
        place = suites[0].path if len(suites) == 1 else os.path.dirname(suites[0].path)
        basis = (
            f"{verified} verified by docstrings, {tests - verified} recorded from today's results"
        )
        yield f"Wrote {counted(tests, 'test')} ({basis}): pytest {shlex.quote(_near(place))}", ""
    coverage = report.coverage
    if coverage.branches:
        share = coverage.covered / coverage.branches
        tried = counted(sum(tester.cases for tester in report.testers), "case")
        yield (
            f"They cover {coverage.covered} of {coverage.branches} branches ({share:.0%}), chosen from {tried}",
            "",
        )
    counts = Counter(unit.verdict for unit in report.units)
    verdicts = [
        f"{counts[verdict]} {words}"
        for verdict, words in _VERDICTS.items()
        if counts[verdict] or verdict in ("passed", "failed")
    ]
    faults = counted(len(report.faults), "fault")
    style = _RED if report.faults else _GREEN if report.exit_status == 0 else _BOLD
    yield (
        f"{counted(len(report.units), 'unit')}: {', '.join(verdicts)}. {faults}, in {report.seconds:.1f} s",
        style,
    )
