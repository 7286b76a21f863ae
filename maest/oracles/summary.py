"""Turns a job's conclusion into the figures and verdicts of its report."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core.text import counted
from ..languages import foreign_export
from ..languages.python.export import Export, export
from ..languages.python.reproducers import claim_call
from ..languages.python.source import call_text
from ..ontology.evidence import Claim, Stop
from ..ontology.program import Job
from ..ontology.report import (
    AnalysisReport,
    Coverage,
    PairCoverage,
    Report,
    Stopped,
    UnitResult,
    Verdict,
)
from ..ontology.tasks import Conclusion
from ..store.accepted import accepted_ids
from ..store.corpus import write_corpus
from .findings import context_of, fault_of, id_of, identified, remark
from .hints import hints_for
from .lines import source_coverage

_MOST_WORTH_A_LOOK = 10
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
    undone, accepted = [*conclusion.tally.undone, *failures], accepted_ids(Path(job.root))
    ids = {finding: id_of(finding.claim, conclusion.survey) for finding in conclusion.findings}
    standing = tuple(finding for finding, id_ in ids.items() if id_ not in accepted)
    conclusion = conclusion.model_copy(update={"findings": standing})
    try:
        written = (export if job.language == "python" else foreign_export.export)(
            conclusion, job, not (interrupted or undone)
        )
    except OSError as error:
        written = Export()
        undone.append(f"the tests could not be written: {error}")
    if conclusion.tally.corpus.settings and not (interrupted or undone or job.against):
        write_corpus(job, conclusion.tally.corpus)
    details = {
        "targets": job.targets,
        "seed": job.seed,
        "interrupted": interrupted,
        "undone": tuple(undone),
        "files": tuple(written.files),
        "messages": dict(messages),
    }
    report = summarise(job.id, conclusion, written.reproducers)
    if lost := [unit.name for unit in report.units if unit.verdict == "lost" and not undone]:
        details["undone"] = (f"the worker broke on {', '.join(lost[:5])}",)
    lists = {
        name: getattr(report, name) for name in ("worth_a_look", "contradictions", "anomalies")
    }
    found = {*ids.values(), *(item.id for items in lists.values() for item in items)}
    kept = {name: tuple(i for i in items if i.id not in accepted) for name, items in lists.items()}
    kept["worth_a_look"] = kept["worth_a_look"][:_MOST_WORTH_A_LOOK]
    return report.model_copy(update=details | kept | {"accepted": tuple(sorted(found & accepted))})


def analysis_of(
    job: Job, conclusion: Conclusion, failures: Sequence[str], messages: Mapping[str, int]
) -> AnalysisReport:
    analysis, accepted = conclusion.analysis, accepted_ids(Path(job.root))
    anomalies = identified(analysis.anomalies)
    late = [f"z3 had no time for {counted(analysis.unsolved, 'function')}; analyse a part"]
    return AnalysisReport(
        job=job.id,
        anomalies=tuple(anomaly for anomaly in anomalies if anomaly.id not in accepted),
        accepted=tuple(anomaly.id for anomaly in anomalies if anomaly.id in accepted),
        metrics=analysis.metrics,
        evaluations=analysis.evaluations,
        problems=(*conclusion.survey.problems, *analysis.problems),
        undone=(*failures, *late * bool(analysis.unsolved)),
        messages=dict(messages),
    )


def summarise(job: str, conclusion: Conclusion, reproducers: Mapping[Claim, str]) -> Report:
    survey, tally = conclusion.survey, conclusion.tally
    reached = {goal for test in conclusion.tests for goal in test.candidate.goals}
    reached |= set(survey.reached_by_suite)
    covered = (reached | set(survey.reached_on_import)) & survey.branches
    kept = Counter(test.candidate.tester for test in conclusion.tests)
    units = _units(conclusion, reached, covered)
    found = {
        f.claim: fault_of(f, reproducers.get(f.claim, ""), survey) for f in conclusion.findings
    }
    faults = [fault for claim, fault in found.items() if claim.is_fault]
    weaker = sorted((c for c in found if not c.is_fault), key=lambda claim: claim.grade)
    starved = set(tally.starved)
    late = tuple(unit.name for unit in units if unit.verdict == "not_run" and unit.name in starved)
    pairs = {goal for unit in survey.chosen for goal in unit.pairs}
    unmet = [
        remark(
            u.name,
            "contradiction",
            "no input was found that meets its preconditions, and on which no condition raises",
            survey,
            survey.unit[u.name].module,
        )
        for u in units
        if u.verdict == "not_run" and survey.unit[u.name].has_conditions
    ]
    narrowed = [
        remark(f"{m}.{name}", "differential", how, survey, m)
        for m, name, how in survey.narrowed
        if survey.module[m].includes(name)
    ]
    return Report(
        job=job,
        units=units,
        faults=tuple(faults),
        worth_a_look=(*narrowed, *(found[c] for c in weaker if c.oracle != "contradiction")),
        contradictions=(*(found[c] for c in weaker if c.oracle == "contradiction"), *unmet),
        anomalies=tuple(identified(conclusion.analysis.anomalies, list(found.values()))),
        metrics=conclusion.analysis.metrics,
        sources=source_coverage(survey, reached),
        hints=hints_for(conclusion, [unit for unit in units if unit.name not in late]),
        out_of_time=late,
        covered_by_suite=len(survey.branches.intersection(survey.reached_by_suite)),
        def_use=PairCoverage(covered=len(pairs & reached), pairs=len(pairs)) if pairs else None,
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


def _units(conclusion: Conclusion, reached: set[int], covered: set[int]) -> tuple[UnitResult, ...]:
    survey = conclusion.survey
    failed_by: dict[str, list[str]] = defaultdict(list)
    affected: set[str] = set()
    stubbed = conclusion.tally.stubbed
    for finding in filter(lambda finding: finding.claim.is_fault, conclusion.findings):
        claims = (finding.claim, *finding.also)
        failed_by[finding.claim.holder] += map(claim_call, claims)
        affected.update(claim.entry for claim in claims)
    level = {name: index for index, names in enumerate(conclusion.classes) for name in names}
    tests = Counter(test.candidate.entry for test in conclusion.tests)
    stops = {(incident.unit, incident.kind) for incident in conclusion.tally.incidents}

    def verdict(name: str) -> Verdict:
        if name in failed_by:
            return "failed"
        if name in affected and name not in stubbed:
            return "affected"
        if name in stubbed or reached.intersection(survey.unit[name].goals):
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
            context=context_of(unit.name, stubbed.get(unit.name, ()), survey),
            stubs=stubbed.get(unit.name, ()),
            calls=unit.calls,
            obstacle=unit.obstacle,
        )
        for unit in survey.units
        if survey.module[unit.module].includes(unit.qualname) or unit.name in failed_by
    )
