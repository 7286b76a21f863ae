"""A mutation job's rigs on this machine. Each has a confined copy of one snapshot."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from ...core.mutants import Mutant
from ...ontology.mutation import Mutants
from ...ontology.program import Job, Module, MutationRequest, Problem
from ...sandbox.collector import Collector
from ...sandbox.jail import Launch
from ...sandbox.process import Worker
from ...sandbox.snapshots import take_snapshot
from .workbench import Workbench

_PATIENCE_SECONDS = 300

# For a copy, a scratch folder, what else must be writable, and what else readable.
Launcher = Callable[[Path, Path, Sequence[Path], Sequence[Path]], Launch]


class Rigs:
    def __init__(self, job: Job, launcher: Launcher, packages: str) -> None:
        """`packages` stands for what the job's interpreter has installed."""
        assert job.mutation
        self._job, self._launcher, self._packages = job, launcher, packages
        self._request: MutationRequest = job.mutation
        self._folder = tempfile.TemporaryDirectory(prefix="maest-", ignore_cleanup_errors=True)
        self._base = Path(self._folder.name).resolve()
        self._snapshot = self._base / "snapshot"
        self._taking = asyncio.ensure_future(
            asyncio.to_thread(take_snapshot, Path(job.root), self._snapshot)
        )
        self._stack = contextlib.AsyncExitStack()
        self._idle: list[Collector] = []

    async def close(self) -> None:
        await self._stack.aclose()
        await asyncio.gather(self._taking, return_exceptions=True)
        await asyncio.to_thread(self._folder.cleanup)

    async def mutants(self) -> Mutants:
        job, request = self._job, self._request
        bench = Workbench(job.model_copy(update={"static": True}))
        worker = None
        try:
            survey, snapshot = await bench.survey(), await asyncio.shield(self._taking)
            worker = await Worker.start(job.python, str(self._snapshot), str(self._base), (), 0)
            sources, mutants, problems = {}, list[Mutant](), list(survey.problems)
            for module in survey.modules:
                file = os.path.relpath(module.file, job.root)
                if file.startswith("../") or not (self._snapshot / file).is_file():
                    why = "it is not part of this project; run maest in the folder that has it"
                    problems.append(Problem(target=module.file, message=why))
                elif request.lines is None or file in request.lines:
                    found = await worker.ask("mutants", _PATIENCE_SECONDS, file=file)
                    if "problem" in found:
                        problems.append(Problem(target=file, message=found["problem"]))
                    elif own := _chosen(Mutants(mutants=found["mutants"]).mutants, module, request):
                        sources[file] = found["source"]
                        mutants += own
        finally:
            await asyncio.gather(bench.close(), *[worker.stop()] if worker else [])
        return Mutants(
            sources=sources,
            mutants=tuple(mutants),
            problems=tuple(problems),
            fingerprint=f"{snapshot.fingerprint} {self._packages}",
        )

    @contextlib.asynccontextmanager
    async def rig(self, files: Sequence[str]) -> AsyncIterator[Collector]:
        """One that is left in the middle of something is not used again."""
        rig = self._idle.pop() if self._idle else await self._start(files)
        try:
            yield rig
        except BaseException:
            rig.kill()
            raise
        self._idle.append(rig)

    async def _start(self, files: Sequence[str]) -> Collector:
        snapshot = await asyncio.shield(self._taking)
        home = Path(tempfile.mkdtemp(dir=self._base))
        copy, scratch = home / "copy" / Path(self._job.root).name, home / "tmp"
        scratch.mkdir()
        await asyncio.to_thread(shutil.copytree, self._snapshot, copy, symlinks=True)
        for name, text in self._request.added.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_text(text, encoding="utf-8")
        launch = self._launcher(copy, scratch, [copy.parent], snapshot.linked)
        rig = Collector(self._job.python, copy, launch, home / "output", mode="mutants")
        self._stack.push_async_callback(asyncio.to_thread, rig.close)
        inside = [word.replace(self._job.root, str(copy)) for word in self._request.arguments]
        rig.collect(inside, files=files)
        await self._stack.enter_async_context(rig.connected())
        return rig


def _chosen(mutants: Sequence[Mutant], module: Module, request: MutationRequest) -> list[Mutant]:
    wanted = None if request.only is None else set(request.only)
    return [
        mutant
        for mutant in mutants
        if module.includes(mutant.scope)
        and (wanted is None or mutant.id in wanted)
        and (
            request.lines is None
            or any(
                a <= mutant.span[2] and mutant.span[0] <= b for a, b in request.lines[mutant.file]
            )
        )
    ]
