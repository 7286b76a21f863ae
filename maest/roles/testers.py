"""The built-in testers. Each has a worker run its way of proposing cases, beside the code."""

from __future__ import annotations

from ..cluster.sites import Site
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


class PartitionTester(_Tester):
    role = "partition"
    skills = (needs.searching_by("boundary_values"),)


class SearchTester(_Tester):
    role = "search"
    skills = (needs.searching_by("branch_coverage"),)
