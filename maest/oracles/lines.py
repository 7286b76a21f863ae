"""A job's coverage, line by line."""

from __future__ import annotations

from ..core.goals import ON_IMPORT
from ..ontology.program import Module, Survey
from ..ontology.report import SourceCoverage


def source_coverage(survey: Survey, reached: set[int]) -> tuple[SourceCoverage, ...]:
    reached = {*reached, *survey.reached_on_import, ON_IMPORT}
    return tuple(_of_module(module, survey, reached) for module in survey.modules)


def _of_module(module: Module, survey: Survey, reached: set[int]) -> SourceCoverage:
    units = [u for u in survey.chosen if u.module == module.name] if module.only else []
    spans = [span for unit in units for span in unit.spans]
    has_run = {
        line: not reached.isdisjoint(goals)
        for goals, lines in module.blocks
        for line in lines
        if not module.only or any(first <= line <= last for first, last in spans)
    }
    return SourceCoverage(
        file=module.file,
        digest=module.digest,
        covered=tuple(sorted(line for line in has_run if has_run[line])),
        missed=tuple(sorted(line for line in has_run if not has_run[line])),
        branches={
            line: (sum(not reached.isdisjoint(goals) for goals in branches), len(branches))
            for line, branches in module.forks
            if line in has_run
        },
    )
