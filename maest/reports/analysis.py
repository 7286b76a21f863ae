"""The report of `maest analyze` as a person reads it."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.text import counted
from ..ontology.report import AnalysisReport
from .styles import BOLD, GREEN, RED, YELLOW, Line, undone_lines
from .terminal import anomaly_line

_MOST_COMPLEX, _MOST_PATHS = 5, 12


def analysis_lines(report: AnalysisReport, shows_paths: bool) -> Iterator[Line]:
    functions = [row for row in report.metrics if row.line]
    if shows_paths or len(functions) == 1:
        yield from _paths(report, shows_paths)
    if functions:
        yield "complexity  size  coupling", BOLD
        for row in sorted(functions, key=lambda row: -row.complexity)[:_MOST_COMPLEX]:
            yield f"{row.complexity:>10}  {row.size:>4}  {row.coupling:>8}  {row.name}", ""
        yield "", ""
    yield from ((anomaly_line(anomaly), YELLOW) for anomaly in report.anomalies)
    yield from ((f"Cannot analyse {p.target}: {p.message}", YELLOW) for p in report.problems)
    yield from undone_lines(report.undone)
    partial = sum(bool(e.gave_up or any(p.gave_up for p in e.paths)) for e in report.evaluations)
    found = counted(len(report.anomalies), "anomaly", "anomalies")
    parts = [f"{found} in {counted(len(functions), 'function')}"]
    parts += [f"{len(report.accepted)} accepted"] * bool(report.accepted)
    parts += [f"symbolic evaluation gave up on part of {partial}, which --paths shows"] * bool(
        partial and not shows_paths
    )
    yield "; ".join(parts), RED if report.anomalies else GREEN if not report.exit_status else BOLD


def _paths(report: AnalysisReport, shows_all: bool) -> Iterator[Line]:
    for evaluation in report.evaluations:
        yield evaluation.unit, BOLD
        shown = evaluation.paths if shows_all else evaluation.paths[:_MOST_PATHS]
        for path in shown:
            yield f"  when {path.condition}" if path.condition != "True" else "  always", ""
            for output, value in path.outputs.items():
                word = output.partition(" ")[0]
                start = (
                    word if word in ("return", "raise", "yield", "undefined:") else f"{output} ="
                )
                yield f"      {start} {value}", ""
            yield from ((f"      gave up at {why}", YELLOW) for why in path.gave_up)
        if more := len(evaluation.paths) - len(shown):
            yield f"  and {counted(more, 'more path')}, which --paths shows", ""
        if evaluation.gave_up:
            yield f"  gave up, as {evaluation.gave_up}; it may have other paths", YELLOW
        yield "", ""
