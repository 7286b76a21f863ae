"""Which units a job may leave as the last one did."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from ..ontology.corpus import Corpus
from ..ontology.evidence import TestCase
from ..ontology.program import Job, Survey

_LEAST_BUDGET = 2.0


def settings_of(job: Job, survey: Survey) -> str:
    stated = job.model_dump_json(
        include={
            "seed",
            "methods",
            "criterion",
            "spec",
            "aids",
            "env",
            "read",
            "ignores_suite",
            "survivors",
        }
    )
    return hashlib.sha256((stated + survey.context).encode()).hexdigest()[:16]


def with_callers(units: Iterable[str], survey: Survey) -> set[str]:
    found, callers = set(units), defaultdict(list)
    for unit in survey.units:
        for callee in unit.calls:
            callers[callee].append(unit.name)
    for name in (waiting := list(found)):
        waiting += (fresh := set(callers[name]) - found)
        found |= fresh
    return found


def settled_units(job: Job, survey: Survey, corpus: Corpus, budget: float) -> set[str]:
    """Those that are unchanged, with all that they call, since a search at least as long."""
    if corpus.settings != settings_of(job, survey) or budget > corpus.budget or job.against:
        return set()
    changed = {unit.name for unit in survey.units if corpus.digests.get(unit.name) != unit.digest}
    # A private unit with no known caller may be reached from anywhere in its module.
    strays = {
        survey.unit[n].module
        for n in changed
        if not survey.unit[n].is_entry and n not in survey.called
    }
    changed |= {unit.name for unit in survey.units if unit.module in strays}
    return {unit.name for unit in survey.chosen} - with_callers(changed, survey)


def budget_for_the_rest(survey: Survey, settled: set[str], budget: float) -> float:
    sizes = {unit.name: 4 + len(unit.goals) for unit in survey.chosen}
    share = sum(size for name, size in sizes.items() if name not in settled) / sum(sizes.values())
    return min(budget, max(3 * share * budget, _LEAST_BUDGET))


def corpus_after(
    job: Job, survey: Survey, budget: float, found: Corpus, tests: Iterable[TestCase]
) -> Corpus:
    written = {test.candidate.case for test in tests}
    cases = tuple(
        case.model_copy(
            update={"goals": (), "names": {}, "kills": (), "was_written": case.case in written}
        )
        for case in found.cases
    )
    # A caller of a faulty unit has its verdict only from a search with the stub.
    stubbed = {case.entry for case in cases if case.stubs}
    unsettled = stubbed | {stop.unit for stop in found.incidents if stop.kind == "lost"}
    digests = {unit.name: unit.digest for unit in survey.units if unit.name not in unsettled}
    details = {"settings": settings_of(job, survey), "budget": budget, "digests": digests}
    return found.model_copy(update=details | {"cases": cases})
