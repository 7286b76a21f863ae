"""The built-in testers. Each has a worker run its way of proposing cases, beside the code."""

from __future__ import annotations

import time

from ..analysis.process import analysed
from ..cluster.sites import Site
from ..ontology.mutation import MakeMutants
from ..ontology.suggestions import LONGEST_SUGGESTION, Suggestion
from ..ontology.tasks import Propose, Result, Task, Work
from ..society.member import NotUnderstood
from . import needs
from .working import Working, take_turn


class _Tester(Working):
    async def work(self, site: Site, task: Task, work: Work) -> Result:
        if not isinstance(work, Propose):
            raise NotUnderstood
        return await take_turn(site, self.role, work)


class RandomTester(_Tester):
    role = "random"
    skills = (needs.searching_by("random_testing"),)
    languages = ("c", "executable")


class PartitionTester(_Tester):
    role = "partition"
    skills = (needs.searching_by("boundary_values"),)
    languages = ("c", "executable")


class SearchTester(_Tester):
    role = "search"
    skills = (needs.searching_by("branch_coverage"),)
    languages = ("c", "executable")


class PathTester(_Tester):
    """The paper's all-paths approach: z3 solves each path's condition, and a worker tries it."""

    role = "path"
    skills = (needs.searching_by("path_coverage"),)
    languages = ("c",)

    async def work(self, site: Site, task: Task, work: Work) -> Result:
        if not isinstance(work, Propose) or not site.bench:
            raise NotUnderstood
        start, survey = time.monotonic(), await site.bench.survey()
        units = [survey.unit[assignment.unit] for assignment in work.assignments]
        modules = [
            module.model_copy(update={"only": names})
            for module in survey.modules
            if (names := tuple(unit.qualname for unit in units if unit.module == module.name))
        ]
        solved = (await analysed(site.bench, "paths", modules, work.seconds))["arguments"]
        spent = (time.monotonic() - start) / len(units)
        assignments = tuple(
            assignment.model_copy(update={"given": _suggestions(solved.get(assignment.unit, []))})
            for assignment in work.assignments
        )
        found = await take_turn(
            site, self.role, work.model_copy(update={"assignments": assignments})
        )
        efforts = (e.model_copy(update={"seconds": e.seconds + spent}) for e in found.efforts)
        return found.model_copy(update={"efforts": tuple(efforts)})


def _suggestions(solutions: list[str]) -> tuple[Suggestion, ...]:
    return tuple(
        Suggestion(arguments=text) for text in solutions if len(text) <= LONGEST_SUGGESTION
    )


class LawTester(_Tester):
    role = "laws"
    skills = (needs.searching_by("property_testing"),)


class PerformanceTester(_Tester):
    role = "performance"
    skills = (needs.searching_by("performance_testing"),)


class ReliabilityTester(_Tester):
    role = "reliability"
    skills = (needs.searching_by("reliability_testing"),)


class RobustnessTester(_Tester):
    role = "robustness"
    skills = (needs.searching_by("robustness_testing"),)


class MutationTester(_Tester):
    """Makes the mutants of `maest mutate`; and in a search, finds the cases that kill some."""

    role = "mutation"
    skills = (needs.searching_by(needs.KILLING), needs.MUTATION)

    async def work(self, site: Site, task: Task, work: Work) -> Result:
        if isinstance(work, MakeMutants) and site.court:
            return await site.court.rigs.mutants()
        return await super().work(site, task, work)


TESTERS = (
    *(RandomTester, PartitionTester, SearchTester, PathTester),
    *(LawTester, PerformanceTester, ReliabilityTester, RobustnessTester, MutationTester),
)
