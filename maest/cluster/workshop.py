"""This process's sites: one for each job, which its agents share."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import itertools
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ..core.errors import Lost, UsageError
from ..languages.foreign import ForeignBench
from ..languages.python.workbench import Workbench
from ..ontology.bundles import OTHER, PROJECT, Bundle
from ..ontology.capabilities import Environment
from ..ontology.program import Job
from ..sandbox.collector import Collector
from ..sandbox.jail import Jail
from ..store.blobs import Blobs
from . import locks
from .copies import read_bundle, synchronise
from .environments import Environments
from .habitats import Habitat, court_for, own_site
from .sites import Site, translated

Fetch = Callable[[Iterable[str]], Awaitable[None]]
Say = Callable[[str], None]

# Within a process's state. The coordinator has each project's source and history in PROJECTS.
COPIES, ENVIRONMENTS, PROJECTS = "copies", "environments", "projects"
# For so many days after its last use, and so many of them; see `locks.prune`.
_KEPT = {COPIES: (14, 50), ENVIRONMENTS: (14, 20), PROJECTS: (180, 1000)}


class Equipment(NamedTuple):
    """What a machine needs to run code that comes from another. `jobs` may work at once."""

    state: Path
    environments: Environments
    jail: Jail
    blobs: Blobs
    jobs: int


def project_key(job: Job) -> str:
    """Users share no folder."""
    return hashlib.sha256(f"{job.user}/{job.project}".encode()).hexdigest()[:16]


def prune(state: Path) -> None:
    for name, (days, most) in _KEPT.items():
        locks.prune(state / name, days, most)


class Workshop:
    def __init__(self) -> None:
        self.equipment: Equipment | None = None
        self._sites: dict[str, asyncio.Future[Site]] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def environments(self) -> tuple[Environment, ...]:
        return self.equipment.environments.offers if self.equipment else (Environment(),)

    def give(self, job: str, site: Site) -> None:
        """For a job of this machine's own, whose site is the giver's to close."""
        self._sites[job] = asyncio.get_running_loop().create_future()
        self._sites[job].set_result(site)

    def has(self, job: str) -> bool:
        site = self._sites.get(job)
        return bool(site and site.done() and not site.exception())

    async def site(self, job: Job, fetch: Fetch, say: Say = lambda _: None) -> Site:
        if job.id not in self._sites:
            site = self._sites[job.id] = asyncio.get_running_loop().create_future()
            self._keepers[job.id] = asyncio.ensure_future(self._keep(job, fetch, say, site))
        return await asyncio.shield(self._sites[job.id])

    def release(self, job: str) -> None:
        if (site := self._sites.pop(job, None)) and not site.done():
            site.set_exception(Lost("the job has ended"))
            site.exception()
        if keeper := self._keepers.pop(job, None):
            keeper.cancel()
            self._closing.add(keeper)
            keeper.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        for job in list(self._sites):
            self.release(job)
        await asyncio.gather(*self._closing, return_exceptions=True)

    async def _keep(self, job: Job, fetch: Fetch, say: Say, site: asyncio.Future[Site]) -> None:
        # The last job's copy is the one that needs the least change.
        if self._closing:
            await asyncio.wait(self._closing, timeout=1)
        async with contextlib.AsyncExitStack() as stack:
            try:
                site.set_result(await self._open(job, fetch, say, stack))
            except Exception as error:
                return site.set_exception(error)
            await asyncio.Event().wait()
        return None

    async def _open(
        self, job: Job, fetch: Fetch, say: Say, stack: contextlib.AsyncExitStack
    ) -> Site:
        if not self.equipment:
            return await own_site(job, stack)
        state, environments, jail, blobs, jobs = self.equipment
        await fetch([job.bundle])
        bundle = read_bundle(blobs.get(job.bundle))
        await fetch(
            file.digest
            for file in (*bundle.files.values(), *bundle.metadata.values(), *bundle.other.values())
        )
        if job.language == "c":
            interpreter = environments.given[0]
        else:
            interpreter = await environments.matching(bundle.packages, say)

        slots = (state / COPIES / f"{project_key(job)}-{number}" for number in itertools.count())
        slot, lock = next((slot, lock) for slot in slots if (lock := locks.try_lock(slot)))
        stack.enter_context(lock)
        root, installed = slot / (job.project.strip(".") or "project"), slot / ".installed"
        await asyncio.to_thread(synchronise, root, bundle.files, bundle.links, blobs)
        await asyncio.to_thread(synchronise, installed, bundle.metadata, {}, blobs)
        await asyncio.to_thread(synchronise, other := slot / ".other", bundle.other, {}, blobs)
        site = Site(folders={PROJECT: str(root), OTHER: str(other), **interpreter.folders})
        roots = [*bundle.roots, *[str(installed)] * bool(bundle.metadata)]
        habitat = Habitat(job.id, jail, interpreter, bundle.variables, roots, [installed])

        if job.suite:
            scratch = Path(
                stack.enter_context(
                    tempfile.TemporaryDirectory(prefix="maest-", ignore_cleanup_errors=True)
                )
            )
            launch = habitat.launch(root, scratch)
            site.log = slot / ".output"
            site.collector = Collector(interpreter.executable, root, launch, site.log)
            stack.push_async_callback(asyncio.to_thread, site.collector.close)
            site.collector.collect(site.inward(job.suite).arguments)
            await stack.enter_async_context(site.collector.connected())
            await site.collector.described()
        else:
            _check_stays_inside(job, bundle)
            here = {"root": str(root), "python": interpreter.executable, "jobs": jobs}
            # All that has travelled may be read.
            allowed = {"confined": jail.enforced, "read": (".",), "env": ()}
            local = translated(job, site.folders).model_copy(update=here | allowed)
            if job.mutation:
                site.court = court_for(local, habitat, bundle.packages.key, stack)
            elif job.language != "python":
                site.bench = ForeignBench(local, bundle.variables, jail)
                stack.push_async_callback(site.bench.close)
            else:
                site.bench = Workbench(
                    local, bundle.variables, [str(root / name) for name in roots]
                )
                stack.push_async_callback(site.bench.close)
        return site


def _check_stays_inside(job: Job, bundle: Bundle) -> None:
    for target in job.targets:
        if os.path.isabs(target) or target.startswith("~") or ".." in Path(target).parts:
            raise UsageError(f"the target {target} is outside the project")
    for file in job.spec.files:
        name = file.removeprefix(f"{PROJECT}/")
        if name == file or name not in bundle.files:
            raise UsageError(f"the specification {file} is outside the project")
    if job.against not in ("", OTHER):
        raise UsageError("the other version must come with the project")
