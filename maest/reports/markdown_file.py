"""A summary in GitHub's Markdown, short enough for a comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.text import counted, printable
from ..ontology.mutation_report import AnyReport
from ..ontology.rankings import CoverageOrder, HistoryOrder, RiskReport
from .notes import Note, notes_of, outcome, troubles
from .rankings import order_summary
from .seals import BLANK

_MOST_SHOWN, _MOST_LINES = 20, 10


def text(report: AnyReport | RiskReport | CoverageOrder | HistoryOrder, root: Path) -> str:
    parts: Iterable[str]
    if isinstance(report, RiskReport):
        risks = [f"{found.risk:.3f} {_code(found.module)}" for found in report.modules]
        parts = ["### maest: the modules likeliest to hold faults", _listed(risks)]
    elif isinstance(report, CoverageOrder | HistoryOrder):
        *_, (summary, _) = order_summary(report)
        parts = [f"### maest: {summary}", _listed([_code(str(test)) for test in report.order])]
    else:
        parts = _of_job(report, root)
    return "\n\n".join([*filter(None, parts), f"<!-- {BLANK} -->\n"])


def _of_job(report: AnyReport, root: Path) -> Iterator[str]:
    yield f"### maest: {outcome(report)}"
    if report.kind == "report":
        tests = sum(file.tests for file in report.files if not file.reproducers)
        covered = f"{report.coverage.covered:,} of {report.coverage.branches:,} branches"
        yield f"Covered {covered} and wrote {counted(tests, 'test')}, in {report.seconds:.1f} s."
    elif report.kind == "run-report":
        yield f"Left out {counted(len(report.not_run), 'test')}, and took {report.seconds:.1f} s."
        yield _listed([_code(doubt.message) for doubt in report.warnings])
    yield _listed(list(map(_code, troubles(report))))
    notes = notes_of(report, root)
    errors = [note for note in notes if note.level == "error"]
    for note in errors[:_MOST_SHOWN]:
        yield f"**{_code(note.title)}** at {_place(note)}"
        yield _block(note.detail)
    if rest := len(errors[_MOST_SHOWN:]):
        yield f"And {rest:,} more."
    if others := [f"{_code(n.title)} at {_place(n)}" for n in notes if n.level != "error"]:
        yield "#### Worth a look"
        yield _listed(others)


def _place(note: Note) -> str:
    return _code(f"{note.file}:{note.line}")


def _listed(items: list[str]) -> str:
    rest = len(items[_MOST_SHOWN:])
    return "\n".join(f"- {i}" for i in [*items[:_MOST_SHOWN], *[f"and {rest:,} more"] * bool(rest)])


def _fence(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])


def _code(words: str) -> str:
    """Within a code span nothing is markup, a link or a mention."""
    fence = _fence(words := printable(words, 200), 1)
    return f"{fence} {words} {fence}" if "`" in words else f"`{words}`"


def _block(words: str) -> str:
    lines = "\n".join(printable(line, 200) for line in words.splitlines()[:_MOST_LINES])
    return lines and f"{_fence(lines, 3)}\n{lines}\n{_fence(lines, 3)}"
