"""What maest adds to pytest's own output: what was left out, what is unstable, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..core.outcomes import FAILURES
from ..core.text import counted
from ..ontology.report import RunReport
from .styles import GREEN, RED, YELLOW, Line, undone_lines, warning_lines

_MOST_LISTED = 20


def run_lines(report: RunReport, explain: bool) -> Iterator[Line]:
    yield from ((line.expandtabs(), "") for line in report.output.splitlines())
    if explain:
        for position, test in enumerate(report.tests, 1):
            why = (test.reason or "recorded") + f" (priority {test.priority:.2g})" * bool(
                test.priority
            )
            yield f"{position:>6}. {test.id} {test.outcome}: {why}", ""
        yield from ((f"not run {test.id}: {test.reason}", "") for test in report.not_run)
    yield from _unstable(report)
    yield from warning_lines(report.warnings)
    for reason, count in Counter(test.reason for test in report.not_run).most_common():
        yield f"Not run, {counted(count, 'test')}: {reason}", ""
        if "budget" in reason and not explain:
            names = [test.id for test in report.not_run if test.reason == reason]
            yield from ((f"  {name}", "") for name in names[:_MOST_LISTED])
            if names[_MOST_LISTED:]:
                yield f"  and {len(names) - _MOST_LISTED} more, which --explain lists", ""
    if report.serial_because:
        yield f"Ran in one process, in pytest's order: {report.serial_because}", YELLOW
    yield from undone_lines(report.undone)
    if report.interrupted:
        yield "Interrupted; these are the results so far.", YELLOW
    counts = Counter(test.outcome for test in report.tests)
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))
    agents = len({test.agent for test in report.tests if test.agent})
    by = f" on {agents} agents" if agents > 1 else ""
    style = GREEN if report.exit_status == 0 else RED
    yield (
        f"maest job {report.job}: {outcomes or 'no tests ran'}{by}, in {report.seconds:.1f} s",
        style,
    )


def _unstable(report: RunReport) -> Iterator[Line]:
    for test in report.tests:
        if test.instability == "flaky":
            yield f"FLAKY {test.id} has both passed and failed after the same tests", YELLOW
        elif test.instability:
            here, there = ("fails", "passes") if test.outcome in FAILURES else ("passes", "fails")
            yield (
                f"ORDER-DEPENDENT {test.id} {here} in pytest's order, and {there} in another",
                YELLOW,
            )
