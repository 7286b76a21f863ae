"""The report of `maest mutate` as a person reads it: the survivors first, the score last."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator

from ..core.text import counted
from ..ontology.mutation import UNDETECTED
from ..ontology.mutation_report import MutantResult, MutationReport
from .styles import BOLD, GREEN, RED, YELLOW, Line, undone_lines
from .terminal import listed, near

_MOST_SHOWN, _MOST_DIFF_LINES = 50, 8
WORDS = {
    "Killed": "killed",
    "Timeout": "timed out",
    "Survived": "survived",
    "NoCoverage": "not covered",
    "CompileError": "did not compile",
    "Pending": "not tried",
}


def percent(score: float) -> str:
    """Never rounded up, to a gate that it misses or to 100."""
    return f"{math.floor(score * 10) / 10:g}%"


def standing(report: MutationReport, mutant: MutantResult) -> str:
    if mutant.filled:
        return f"{WORDS[mutant.status]}; a new test kills it"
    is_left = report.is_filled and not report.undone and mutant.status in UNDETECTED
    return WORDS[mutant.status] + "; no difference found" * is_left


def score_of(report: MutationReport) -> str:
    if (score := report.score) is None:
        return "No mutant has a verdict" if report.files else "No mutants"
    gate = f", under the {report.fail_under:g}% asked for" * report.misses_gate
    return f"Score {percent(score)} of {counted(len(report.mutants), 'mutant')}{gate}"


def mutation_lines(report: MutationReport) -> Iterator[Line]:
    left = [(file, mutant) for file, mutant in report.survivors if not mutant.filled]
    left.sort(key=lambda found: found[1].status != "Survived")
    for file, mutant in left[:_MOST_SHOWN]:
        within = f" in {mutant.function}" if mutant.function else ""
        where = f"{file}:{mutant.location.start.line}{within}"
        yield f"{where}: {standing(report, mutant)} [{mutant.id}]", BOLD
        diff = report.files[file].diff(mutant)
        for line in diff if len(diff) <= _MOST_DIFF_LINES else [*diff[:3], "- ...", diff[-1]]:
            yield f"  {line.expandtabs(4)}", "31" if line[0] == "-" else "32"
    if more := len(left[_MOST_SHOWN:]):
        yield f"and {more:,} more, which `maest report --html FILE` shows", ""
    if left:
        yield "", ""
    yield from ((f"Cannot mutate {p.target}: {p.message}", YELLOW) for p in report.problems)
    yield from undone_lines(report.undone)
    if report.flaky:
        yield f"Flaky, so they kill nothing: {listed(list(report.flaky))}", YELLOW
    if report.interrupted:
        yield "Interrupted; the same command goes on from here.", YELLOW
    if report.resumed:
        yield f"Took over {counted(report.resumed, 'verdict')} from an interrupted run", ""
    yield from _filling(report, len(left))
    counts = report.counts
    parts = [f"{counts[s]:,} {word}" for s, word in WORDS.items() if counts[s] or s == "Survived"]
    summary = score_of(report) + f": {', '.join(parts)}" * bool(report.files)
    style = RED if report.misses_gate else GREEN if not (left or report.exit_status) else BOLD
    yield f"{summary}. In {report.seconds:.1f} s", style


def _filling(report: MutationReport, left: int) -> Iterator[Line]:
    if report.is_filled:
        tests, survivors = sum(file.tests for file in report.written), len(report.survivors)
        killed = f"{survivors - left:,} of {counted(survivors, 'survivor')}"
        yield f"Wrote {counted(tests, 'test')}, recorded as they run today, to kill {killed}", ""
        if paths := [near(file.path) for file in report.written]:
            yield f"  run       pytest {shlex.join(paths)}", ""
    elif left and not report.interrupted:
        yield "`maest mutate --survivors --fill` looks for tests that kill them", ""
