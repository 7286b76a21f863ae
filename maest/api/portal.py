"""A lasting connection to a cluster, for users who have no project on this machine.

The cluster's journal has each job, and its store has the job's files. Only the jobs that were last
looked at are kept here, so that each view or download need not make the report again.
"""

from __future__ import annotations

import asyncio
import contextlib
import io
import shutil
import tempfile
import weakref
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from ..cluster.copies import read_bundle
from ..cluster.sites import translated
from ..core.errors import MaestError, UsageError
from ..ontology.bundles import PROJECT
from ..ontology.jobs import Ending, News
from ..ontology.mutation_report import AnyReport
from ..roles.client import Client
from ..roles.endings import copy_sources, report_from
from ..settings import new_job_id
from .submitting import Listener, sent
from .uploads import TESTS_FOLDER, Request, Upload, is_upload, job_of, without_options

_JOBS_AT_HAND = 4


class Result:
    """The report's paths are from `root`, which has the source and the tests while this lasts."""

    report: AnyReport

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="maest-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.root, ignore_errors=True)

    def tests(self) -> bytes:
        """A zip archive, to be unpacked in the project's folder."""
        if not (files := sorted((self.root / TESTS_FOLDER).rglob("*.*"))):
            raise UsageError(f"job {self.report.job} wrote no tests")
        with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
            for file in files:
                zipped.write(file, file.relative_to(self.root))
        return archive.getvalue()


@dataclass
class _Ended:
    ending: Ending
    result: Result | None = None
    making: asyncio.Lock = field(default_factory=asyncio.Lock)


class Portal:
    def __init__(self, client: Client, python: str) -> None:
        """Uploads are run where the packages of this `python` are."""
        self.client = client
        self._python = python
        self._transferring = asyncio.Lock()
        # By job, the last used last.
        self._ended: dict[str, _Ended] = {}

    async def news(self, job: str, seen: int) -> News:
        if job in self._ended:
            return News(job=job, ending=self._at_hand(self._ended[job].ending).ending)
        news = await self.client.news(job, seen)
        if not (ending := news.ending):
            return news
        if is_upload(ending.job):
            ending = ending.model_copy(update={"failure": without_options(ending.failure)})
        return news.model_copy(update={"ending": self._at_hand(ending).ending})

    def _at_hand(self, ending: Ending) -> _Ended:
        job = ending.job.id
        self._ended[job] = ended = self._ended.pop(job, None) or _Ended(ending)
        if len(self._ended) > _JOBS_AT_HAND:
            del self._ended[next(iter(self._ended))]
        return ended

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
                self.client.society.shared.clear()
                try:
                    job = await sent(self.client, job, packed, Listener())
                finally:
                    self.client.society.blobs.take_back()
        await self.client.hand_in(job)
        return job.id

    async def again(self, ending: Ending) -> str:
        await self.client.hand_in(job := ending.job.model_copy(update={"id": new_job_id()}))
        return job.id

    async def result(self, ending: Ending) -> Result:
        """Raises the job's own failure, if it has no report."""
        async with (ended := self._at_hand(ending)).making:
            if ended.result:
                return ended.result
            result = Result()
            has_sources = await self._copy_sources(ending, result.root)
            result.report = await asyncio.to_thread(self._report, ending, result.root)
            # They may be back next time, if the store was only out of reach.
            ended.result = result if has_sources else None
            return result

    async def _copy_sources(self, ending: Ending, root: Path) -> bool:
        with contextlib.suppress(MaestError, ValueError):
            async with self._transferring:
                bundle = read_bundle(await self.client.content(ending.job.bundle))
                await copy_sources(self.client, bundle, root)
            return True
        return False

    def _report(self, ending: Ending, root: Path) -> AnyReport:
        report = report_from(ending, {PROJECT: str(root)}, root, root / TESTS_FOLDER)
        changes: dict[str, object] = {}
        if report.kind != "analysis-report":
            changes["seconds"] = round(ending.seconds, 2)
        if report.kind != "run-report" and is_upload(ending.job):
            changes["problems"] = tuple(
                problem.model_copy(update={"message": without_options(problem.message)})
                for problem in report.problems
            )
        names = {f"{root}/": "", str(root): ".", self._python: "the server's Python"}
        return translated(report.model_copy(update=changes), names)
