"""What the workers of one job on this machine have in common, in any language."""

from __future__ import annotations

import asyncio
import tempfile

from ..ontology.program import Job, Survey
from ..sandbox.process import Worker


class BaseBench:
    """It begins to survey the program as soon as the event loop lets it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._folder = tempfile.TemporaryDirectory(prefix="maest-", ignore_cleanup_errors=True)
        self._workers: list[Worker] = []
        self._surveying = asyncio.ensure_future(self._survey())

    async def _survey(self) -> Survey:
        raise NotImplementedError

    async def survey(self) -> Survey:
        return await asyncio.shield(self._surveying)

    async def close(self) -> None:
        self._surveying.cancel()
        await asyncio.gather(self._surveying, return_exceptions=True)
        await asyncio.gather(*(worker.stop() for worker in self._workers))
        self._folder.cleanup()
