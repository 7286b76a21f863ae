"""Puts findings as a report gives them, and leaves out those that the user has accepted."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Sequence

from ..languages.python.reproducers import claim_call
from ..ontology.analysis import CONFIRMABLE, Anomaly
from ..ontology.evidence import Claim
from ..ontology.program import Survey
from ..ontology.report import Context, Fault
from ..ontology.tasks import Finding
from ..store.accepted import finding_id

_HEADLINES = {
    "doctest": "does not match the example in its docstring",
    "return_annotation": "returns a value against its annotation",
    "defined_names": "uses a name that has no value",
    "no_crash": "crashes the interpreter",
}


def _lines(file: str, first: int, last: int = 0) -> str:
    linecache.checkcache(file)
    return "".join("".join(linecache.getlines(file)[max(first - 1, 0) : last or first]).split())


def id_of(claim: Claim, survey: Survey) -> str:
    """It outlasts edits elsewhere. An accepted difference lasts until its unit changes again."""
    kind = (
        claim.breach.cause.partition(" ")[0]
        if claim.breach and claim.oracle in ("law", "reliability", "unintended_exception")
        else ""
    )
    spans = survey.unit[claim.holder].spans if claim.oracle == "differential" else [claim.place[1:]]
    return finding_id(
        claim.holder, claim.oracle, kind, *(_lines(claim.place[0], *span) for span in spans)
    )


def context_of(name: str, stubs: Iterable[str], survey: Survey) -> Context:
    """A unit alone or on stubs; with its real callees; or the top of two or more levels of them."""
    callees = set(survey.unit[name].calls) - {name, *stubs} if name in survey.unit else set()
    is_deep = any(set(survey.unit[callee].calls) - {callee} for callee in callees)
    return (
        "unit"
        if not callees
        else "system"
        if is_deep and name not in survey.called
        else "integration"
    )


def fault_of(finding: Finding, reproducer: str, survey: Survey) -> Fault:
    claim, breach = finding.claim, finding.claim.breach
    expected, actual = claim.expected, claim.observed[0]
    headline, stubs = (breach.headline, breach.stubs) if breach else (_HEADLINES[claim.oracle], ())
    return Fault(
        unit=claim.holder,
        entry=claim.entry,
        oracle=claim.oracle,
        call=claim_call(claim),
        message=f"{headline}: expected {expected or 'none of that'}; got {actual}"
        if expected or actual
        else headline,
        expected=expected,
        actual=actual,
        file=claim.place[0],
        line=claim.place[1],
        also=tuple(dict.fromkeys(map(claim_call, finding.also))),
        reproducer=reproducer,
        case=claim.case,
        id=id_of(claim, survey),
        context=context_of(claim.entry, stubs, survey),
        evidence=breach.evidence if breach else "",
        stubs=stubs,
    )


def remark(unit: str, oracle: str, message: str, survey: Survey, module: str) -> Fault:
    """A finding that has no call."""
    known = survey.unit.get(unit)
    place = {"file": survey.module[module].file, "line": known.spans[0][0] if known else 1}
    blank = dict.fromkeys(["call", "expected", "actual"], "")
    identity = finding_id(unit, oracle, message)
    return Fault.model_validate(
        {"unit": unit, "entry": unit, "oracle": oracle, "message": message, "id": identity}
        | place
        | blank
    )


def identified(anomalies: Iterable[Anomaly], faults: Sequence[Fault] = ()) -> list[Anomaly]:
    calls = {(fault.file, fault.line): fault.call for fault in faults}
    return [
        anomaly.model_copy(
            update={
                "id": finding_id(anomaly.unit, anomaly.kind, _lines(anomaly.file, anomaly.line)),
                "confirmed_by": calls.get((anomaly.file, anomaly.line), "")
                * (anomaly.kind in CONFIRMABLE),
            }
        )
        for anomaly in anomalies
    ]
