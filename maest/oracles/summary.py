"""Turns a job's conclusion into the figures and verdicts of its report."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..languages.python.export import Export, export
from ..languages.python.reproducers import claim_call
from ..languages.python.source import call_text
from ..ontology.evidence import Claim, Stop
from ..ontology.program import Job
from ..ontology.report import Coverage, Fault, Report, Stopped, UnitResult, Verdict
from ..ontology.tasks import Conclusion, Finding

_HEADLINES = {
    "doctest": "does not match the example in its docstring",
    "return_annotation": "returns a value against its annotation",
    "defined_names": "uses a name that has no value",
    "no_crash": "crashes the interpreter",
}
# For a unit that no test reaches, in the order in which they explain that.
_STOP_VERDICTS: dict[Stop, Verdict] = {
    "blocked": "blocked",
    "exited": "blocked",
    "crashed": "blocked",
    "lost": "lost",
    "timed_out": "timed_out",
    "out_of_memory": "blocked",
}


def report_of(
    job: Job,
    conclusion: Conclusion,
    interrupted: bool,
    failures: Sequence[str],
    messages: Mapping[str, int],
) -> Report:
    """Writes the tests too."""
    undone = [*conclusion.tally.undone, *failures]
    try:
        written = export(conclusion, Path(job.root), Path(job.out), not (interrupted or undone))
    except OSError as error:
        written = Export()
        undone.append(f"the tests could not be written: {error}")
    details = {
        "targets": job.targets,
        "seed": job.seed,
        "interrupted": interrupted,
        "undone": tuple(undone),
        "files": tuple(written.files),
        "messages": dict(messages),
    }
    return summarise(job.id, conclusion, written.reproducers).model_copy(update=details)


def summarise(job: str, conclusion: Conclusion, reproducers: Mapping[Claim, str]) -> Report:
    survey, tally = conclusion.survey, conclusion.tally
    reached = {goal for test in conclusion.tests for goal in test.candidate.goals}
    covered = (reached | set(survey.reached_on_import)) & survey.branches
    kept = Counter(test.candidate.tester for test in conclusion.tests)
    return Report(
        job=job,
        units=_units(conclusion, reached, covered),
        faults=tuple(_fault(f, reproducers.get(f.claim, "")) for f in conclusion.findings),
        coverage=Coverage(covered=len(covered), branches=len(survey.branches)),
        testers=tuple(t.model_copy(update={"kept": kept[t.name]}) for t in tally.testers),
        stopped=tuple(
            Stopped(
                unit=incident.unit,
                kind=incident.kind,
                detail=incident.detail,
                call=call_text(incident.case) if incident.case else "",
            )
            for incident in tally.incidents
        ),
        problems=survey.problems,
        undone=tally.undone,
    )


def _fault(finding: Finding, reproducer: str) -> Fault:
    claim = finding.claim
    expected, actual = claim.expected, claim.observed[0]
    return Fault(
        unit=claim.holder,
        entry=claim.entry,
        oracle=claim.oracle,
        call=claim_call(claim),
        message=f"{_HEADLINES[claim.oracle]}: expected {expected}; got {actual}",
        expected=expected,
        actual=actual,
        file=claim.place[0],
        line=claim.place[1],
        also=tuple(map(claim_call, finding.also)),
        reproducer=reproducer,
        case=claim.case,
    )


def _units(conclusion: Conclusion, reached: set[int], covered: set[int]) -> tuple[UnitResult, ...]:
    survey = conclusion.survey
    failed_by: dict[str, list[str]] = defaultdict(list)
    affected: set[str] = set()
    for finding in conclusion.findings:
        claims = (finding.claim, *finding.also)
        failed_by[finding.claim.holder] += map(claim_call, claims)
        affected.update(claim.entry for claim in claims)
    level = {name: index for index, names in enumerate(conclusion.classes) for name in names}
    tests = Counter(test.candidate.entry for test in conclusion.tests)
    stops = {(incident.unit, incident.kind) for incident in conclusion.tally.incidents}

    def verdict(name: str) -> Verdict:
        if name in failed_by:
            return "failed"
        if name in affected:
            return "affected"
        if reached.intersection(survey.unit[name].goals):
            return "passed"
        if stopped := [kind for kind in _STOP_VERDICTS if (name, kind) in stops]:
            return _STOP_VERDICTS[stopped[0]]
        return "lost" if conclusion.tally.undone else "not_run"

    return tuple(
        UnitResult(
            name=unit.name,
            verdict=verdict(unit.name),
            level=level.get(unit.name, 0),
            covered=len(covered.intersection(unit.branches)),
            branches=len(unit.branches),
            tests=tests[unit.name],
            failed_by=tuple(failed_by.get(unit.name, ())),
        )
        for unit in survey.units
        if survey.module[unit.module].includes(unit.qualname) or unit.name in failed_by
    )
