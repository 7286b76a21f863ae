"""Reports a fault once, at the unit that holds it, however many callers it brings down."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..ontology.evidence import Claim
from ..ontology.tasks import Finding


def findings(failed: Iterable[Claim], level: Mapping[str, int]) -> tuple[Finding, ...]:
    """`level` is each unit's class, so that a callee's fault is known before its callers'."""
    groups: list[list[Claim]] = []
    order = sorted(failed, key=lambda c: (c.oracle == "doctest", level.get(c.holder, -1)))
    for claim in order:
        group = next((group for group in groups if _explains(group[0], claim)), None)
        if group is None:
            groups.append([claim])
        elif all(claim.entry != known.entry or claim.script for known in group):
            group.append(claim)
    groups.sort(key=lambda group: group[0].place)
    return tuple(Finding(claim=first, also=tuple(rest)) for first, *rest in groups)


def _explains(fault: Claim, other: Claim) -> bool:
    if other.oracle != "doctest":
        is_same_promise = other.oracle == "return_annotation" and fault.holder == other.holder
        return fault.oracle == other.oracle and (fault.place == other.place or is_same_promise)
    if fault.oracle == "doctest":
        return fault.holder == other.holder or fault.holder in other.through
    if fault.oracle == "return_annotation":
        return fault.holder in (other.holder, *other.through) and other.observed == fault.observed
    return any(fault.place in result.stack for result in other.results)
