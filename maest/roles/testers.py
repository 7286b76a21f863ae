"""The built-in testers. Each has a worker run its way of proposing cases, beside the code."""

from __future__ import annotations

from ..ontology.capabilities import Artefact, Capability
from ..ontology.tasks import Proposals, Propose, Result, Task
from ..society.member import Member, NotUnderstood

# A worker's first turn also reads the program.
_SLACK_SECONDS = 300


def _generating_by(method: str) -> tuple[Capability]:
    cases = Artefact(type="test_suite", format="list")
    return (
        Capability.of("test_case_generation", method=method, language="python", outputs=[cases]),
    )


class _Tester(Member):
    clonable = True

    async def perform(self, task: Task) -> Result:
        if not isinstance(work := task.work, Propose):
            raise NotUnderstood
        async with self.society.benches[task.brief.job.id].worker(None) as worker:
            request = work.model_dump(exclude={"kind"})
            found = await worker.ask(
                "search", work.seconds + _SLACK_SECONDS, tester=self.role, **request
            )
        return Proposals(**found)


class RandomTester(_Tester):
    role = "random"
    capabilities = _generating_by("random_testing")


class PartitionTester(_Tester):
    role = "partition"
    capabilities = _generating_by("boundary_values")


class SearchTester(_Tester):
    role = "search"
    capabilities = _generating_by("branch_coverage")
