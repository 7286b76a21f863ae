"""Says what each run should have given."""

from __future__ import annotations

from ..ontology.tasks import Evidence, Result, Task
from ..oracles.expectations import expectations
from ..society.member import Member, NotUnderstood
from . import needs


class Oracle(Member):
    role = "oracle"
    capabilities = (needs.ORACLE,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Evidence):
            raise NotUnderstood
        return expectations(task.work, await self.survey(task.brief))
