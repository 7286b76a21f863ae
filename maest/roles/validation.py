"""Compares what was expected with what happened, and gives the verdicts."""

from __future__ import annotations

from ..ontology.tasks import Expectations, Result, Task
from ..oracles.validation import validate
from ..society.member import Member, NotUnderstood
from . import needs


class Validation(Member):
    role = "validation"
    capabilities = (needs.VALIDATION,)

    async def perform(self, task: Task) -> Result:
        if not isinstance(task.work, Expectations):
            raise NotUnderstood
        return validate(task.work)
