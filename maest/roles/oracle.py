"""The oracles, which say what each run should have given."""

from __future__ import annotations

from ..ontology.tasks import Evidence, Result, Task
from ..oracles.expectations import expectations
from ..society.member import Member, NotUnderstood
from . import needs


class Oracle(Member):
    """By docstrings and annotations; and where nothing says, by what the code does today."""

    role = "oracle"
    capabilities = (needs.ORACLE,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Evidence):
            raise NotUnderstood
        return expectations(task.work, await self.survey(task.brief))


class SpecificationOracle(Oracle):
    role = "specification"
    capabilities = (needs.ORACLES["specification"],)


class DifferentialOracle(Oracle):
    role = "differential"
    capabilities = (needs.ORACLES["differential"],)


class LawOracle(Oracle):
    role = "law"
    capabilities = (needs.ORACLES["law"],)


class ExceptionOracle(Oracle):
    role = "exceptions"
    capabilities = (needs.ORACLES["unintended_exception"],)
