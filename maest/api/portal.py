"""A lasting connection to a cluster, for users who have no project on this machine.

It keeps nothing: the cluster's journal has each job, and its store has the job's files.
"""

from __future__ import annotations

import asyncio
import contextlib
import io
import tempfile
import zipfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from ..cluster.copies import read_bundle, synchronise
from ..cluster.sites import translated
from ..core.errors import MaestError, UsageError
from ..ontology.bundles import PROJECT
from ..ontology.jobs import Ending, Follow, JobLine, News, Submit
from ..ontology.messages import Provider
from ..ontology.mutation_report import AnyReport
from ..roles.client import Client
from ..settings import new_job_id
from ..store.accepted import FILE as ACCEPTED
from .remote import agents_of, jobs_of
from .submitting import Listener, report_from, sent
from .uploads import TESTS_FOLDER, Request, Upload, job_of


class Result(NamedTuple):
    """Paths are from `root`, which holds the source and the written tests while it is in use."""

    report: AnyReport
    root: Path

    def tests(self) -> bytes:
        """A zip archive, to be unpacked in the project's folder."""
        if not (files := sorted((self.root / TESTS_FOLDER).rglob("*.*"))):
            raise UsageError(f"job {self.report.job} wrote no tests")
        with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
            for file in files:
                zipped.write(file, file.relative_to(self.root))
        return archive.getvalue()


class Portal:
    def __init__(self, client: Client, python: str) -> None:
        """Uploads are run where the packages of this `python` are."""
        self._client = client
        self._python = python
        self._transferring = asyncio.Lock()

    async def agents(self) -> tuple[Provider, ...]:
        return await agents_of(self._client)

    async def jobs(self, last: int) -> tuple[JobLine, ...]:
        return await jobs_of(self._client, last)

    async def news(self, job: str, seen: int) -> News:
        """Waits a moment, if there is none after what has been `seen`."""
        news: News = await self._client.request(Follow(job=job, seen=seen))
        return news

    async def cancel(self, job: str) -> None:
        await self._client.cancel(job)

    async def submit(self, request: Request, program: Upload, specification: Upload | None) -> str:
        async with self._transferring:
            with tempfile.TemporaryDirectory(prefix="maest-") as folder:
                base = Path(folder).resolve()
                try:
                    job, packed = await asyncio.to_thread(
                        job_of, request, program, specification, base, self._python
                    )
                except UsageError as error:
                    raise UsageError(str(error).replace(f"{base}/", "")) from None
                # The store may have forgotten what it was once sent.
                self._client.society.shared.clear()
                try:
                    job = await sent(self._client, job, packed, Listener())
                finally:
                    self._client.society.blobs.take_back()
        await self._client.request(Submit(job=job))
        return job.id

    async def again(self, ending: Ending) -> str:
        job = ending.job.model_copy(update={"id": new_job_id()})
        await self._client.request(Submit(job=job))
        return job.id

    async def _copy_sources(self, ending: Ending, root: Path) -> None:
        """Copies none once the store has forgotten them."""
        with contextlib.suppress(MaestError, ValueError):
            async with self._transferring:
                bundle = read_bundle(await self._client.content(ending.job.bundle))
                files = {
                    name: file
                    for name, file in bundle.files.items()
                    if name.endswith(".py") or name == ACCEPTED
                }
                await self._client.fetch(file.digest for file in files.values())
                await asyncio.to_thread(synchronise, root, files, {}, self._client.society.blobs)

    @contextlib.asynccontextmanager
    async def result(self, ending: Ending) -> AsyncIterator[Result]:
        """Raises the job's own failure, if it has no report."""

        def made(root: Path) -> Result:
            report = report_from(ending, {PROJECT: str(root)}, root, root / TESTS_FOLDER)
            timed = (
                {"seconds": round(ending.seconds, 2)} if report.kind != "analysis-report" else {}
            )
            names = {f"{root}/": "", str(root): ".", self._python: "the server's Python"}
            return Result(translated(report.model_copy(update=timed), names), root)

        with tempfile.TemporaryDirectory(prefix="maest-") as folder:
            await self._copy_sources(ending, root := Path(folder).resolve())
            yield await asyncio.to_thread(made, root)
