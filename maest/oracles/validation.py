"""Compares what was expected with what happened."""

from __future__ import annotations

from ..languages.python.examples import is_met
from ..ontology.evidence import Claim
from ..ontology.tasks import Expectations, Verdicts


def validate(expectations: Expectations) -> Verdicts:
    failed = []
    examples = dict(expectations.examples)
    for claim in expectations.claims:
        is_kept = claim.oracle == "doctest" and all(map(is_met, claim.results))
        if claim.script:
            examples[f"{claim.script.module}:{claim.place[1]}"] = is_kept
        if not is_kept and _is_repeatable(claim):
            failed.append(claim)
    # A test must not hold the code to a result that its own docstring contradicts.
    tests = [
        test.model_copy(
            update={"verified": test.candidate.example in examples or test.observation.specified}
        )
        for test in expectations.tests
        if examples.get(test.candidate.example, True)
    ]
    return Verdicts(failed=tuple(failed), examples=examples, tests=tuple(tests))


def _is_repeatable(claim: Claim) -> bool:
    """An example whose result depends on the clock or the hash seed proves nothing."""
    if claim.oracle == "return_annotation":
        return all(claim.observed)
    return len(claim.observed) == 1
