"""Reports a fault once, at the unit that holds it, however many callers it brings down."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..core.laws import COPYING
from ..ontology.evidence import SLOW, Claim, TestCase
from ..ontology.tasks import Finding

_RAISING = ("unintended_exception", "robustness")


def findings(failed: Iterable[Claim], level: Mapping[str, int]) -> tuple[Finding, ...]:
    """`level` is each unit's class, so that a callee's fault is known before its callers'."""
    groups: list[list[Claim]] = []
    order = sorted(
        failed, key=lambda c: (c.grade, c.oracle == "doctest", level.get(c.holder, -1), len(c.case))
    )
    causes = set()
    for claim in order:
        if claim.breach and (claim.oracle, claim.breach.cause) in causes:
            continue
        causes.add((claim.oracle, claim.breach.cause if claim.breach else ""))
        group = next((group for group in groups if _explains(group[0], claim)), None)
        if group is None:
            groups.append([claim])
        elif claim.is_fault == group[0].is_fault and all(
            claim.entry != known.entry or claim.script or claim.breach for known in group
        ):
            group.append(claim)
    groups.sort(key=lambda group: group[0].place)
    return tuple(Finding(claim=first, also=tuple(rest)) for first, *rest in groups)


def without_faults(tests: Iterable[TestCase], found: Iterable[Finding]) -> tuple[TestCase, ...]:
    """A test must not hold the code to an exception that is a fault."""
    places = {
        f.claim.place
        for f in found
        if f.claim.is_fault and f.claim.oracle == "unintended_exception"
    }
    return tuple(test for test in tests if places.isdisjoint(test.observation.stack))


def _is_about_copies(law: str) -> bool:
    return law.removesuffix("_equal") in COPYING


def _explains(fault: Claim, other: Claim) -> bool:
    if other.breach:
        if (
            fault.breach
            and _is_about_copies(fault.breach.law)
            and _is_about_copies(other.breach.law)
        ):
            # A RecursionError's message may go on to say where the limit was met.
            short, long = sorted((fault.breach.actual, other.breach.actual), key=len)
            return fault.place == other.place and long.startswith(short)
        if fault.oracle in SLOW and other.oracle in SLOW:
            return fault.holder == other.holder
        if fault.oracle in _RAISING and other.oracle in _RAISING:
            return fault.place == other.place
        return (
            fault.oracle == other.oracle in ("specification", "differential")
            and fault.holder == other.holder
        )
    if fault.oracle == "specification":
        return other.oracle == "doctest" and fault.holder == other.holder
    if other.oracle != "doctest":
        is_same_promise = other.oracle == "return_annotation" and fault.holder == other.holder
        return fault.oracle == other.oracle and (fault.place == other.place or is_same_promise)
    if fault.oracle == "doctest":
        return fault.holder == other.holder or fault.holder in other.through
    if fault.oracle == "return_annotation":
        return fault.holder in (other.holder, *other.through) and other.observed == fault.observed
    return any(fault.place in result.stack for result in other.results)
