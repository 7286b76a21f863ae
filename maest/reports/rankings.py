"""`maest risk` and `maest prioritize` on the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..core.text import counted
from ..ontology.rankings import CoverageOrder, HistoryOrder, Profile, RiskReport
from ..ontology.reasoning import Firing
from .styles import BOLD, Line, warning_lines

_RULES_SHOWN = 3


def risk_lines(report: RiskReport, top: int) -> Iterator[Line]:
    for found in report.modules[:top]:
        yield f"{found.risk:.3f}  {found.module}", BOLD
        yield from _rule_lines(found.rules[:_RULES_SHOWN])
    if rest := len(report.modules[top:]):
        yield f"and {counted(rest, 'module')} more, which --top or --json gives", ""
    yield from warning_lines(report.warnings)


def profile_lines(profile: Profile) -> Iterator[Line]:
    yield f"{profile.address} predicts {profile.prediction:.3g}", BOLD
    yield from ((f"  {name:<18}{value:.3g}", "") for name, value in profile.inputs.items())
    yield "Its rules, as strength x weight:", BOLD
    yield from _rule_lines(profile.rules)


def _rule_lines(rules: Iterable[Firing]) -> Iterator[Line]:
    return ((f"       {r.strength:.2f} x {r.weight:.3f}  {r.rule}", "") for r in rules)


def order_lines(report: CoverageOrder | HistoryOrder) -> Iterator[Line]:
    """A test a line, for a runner to read."""
    return ((str(test), "") for test in report.order)


def order_summary(report: CoverageOrder | HistoryOrder) -> Iterator[Line]:
    tests = counted(len(report.order), "test")
    if report.kind == "coverage-order":
        bound = f"no order can exceed {report.upper_bound:.4f}%"
        yield f"{tests} by {report.algorithm}: APSC {report.apsc:.4f}%; {bound}", ""
    else:
        yield from warning_lines(report.warnings)
        replayed = f"; --json has the orders of {counted(len(report.builds), 'build')}"
        yield f"{tests} for the next build{replayed * bool(report.builds)}", ""
