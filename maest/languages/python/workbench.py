"""The workers of one job on this machine, each with the program imported."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import itertools
import os
import re
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from ...core.errors import NEEDS_DJANGO, MaestError, UsageError
from ...ontology.program import Aids, Job, Module, Problem, Survey
from ...sandbox.policy import policy_for
from ...sandbox.process import Worker, WorkerDied
from ..benches import BaseBench
from .targets import Targets, tests_of
from .unimported import survey_unimported
from .versions import homes_in

IMPORT_SECONDS = 20.0
# For a worker's own work, such as reading a large program.
_PATIENCE_SECONDS = 300.0
# What the project's own tests may take, beside the budget; and how much of them is read for calls.
_SUITE_SHARE, _LEAST_SUITE_SECONDS, _MOST_TEST_BYTES = 0.3, 3.0, 400_000
_DJANGO_SECONDS = 3 * IMPORT_SECONDS
_ANOTHER_HASH_SEED = 1000


class _NoDjango(MaestError):
    pass


class Workbench(BaseBench):
    def __init__(
        self, job: Job, variables: Mapping[str, str] | None = None, roots: Sequence[str] = ()
    ) -> None:
        """A copy of a project brings its `variables`, and its `roots` for sys.path."""
        super().__init__(job)
        self._settling = variables is not None and {"variables": variables, "roots": roots}
        self._python = job.python
        # The settings module, once Django is set up with it; and why it was not.
        self._django = ""
        self._django_advice = "name its settings module in DJANGO_SETTINGS_MODULE"
        self._idle: dict[int | None, list[Worker]] = {}

    @contextlib.asynccontextmanager
    async def worker(self, variant: int | None, keep: bool = True) -> AsyncIterator[Worker]:
        """A worker for search (no variant), or for replay in a variant of the surroundings."""
        survey = await self.survey()
        idle = self._idle.setdefault(variant, [])
        idle[:] = [worker for worker in idle if worker.is_alive]
        worker = (
            idle.pop() if idle else await self._prepared(await self._confined(variant), variant)
        )
        try:
            if worker not in self._loaded:
                for module in survey.modules:
                    if problem := await worker.ask("load", IMPORT_SECONDS, module=module.name):
                        raise MaestError(f"{module.name} imported once, but not again: {problem}")
                await self._fake(worker)
                self._loaded.add(worker)
            yield worker
        finally:
            if keep and worker in self._loaded:
                idle.append(worker)
            else:
                await worker.stop()

    @contextlib.asynccontextmanager
    async def bare_worker(self) -> AsyncIterator[Worker]:
        """Confined, and with nothing of the program imported. No replay has had its hash seed."""
        worker = await self._confined(_ANOTHER_HASH_SEED)
        try:
            yield worker
        finally:
            await worker.stop()

    async def dismiss(self, variant: int | None) -> None:
        """Frees the memory of workers that the job is done with."""
        await asyncio.gather(*(worker.stop() for worker in self._idle.pop(variant, [])))

    async def _started(self, variant: int | None) -> Worker:
        job = self.job
        worker = await Worker.start(
            self._python, job.root, self._folder.name, job.env, variant or 0
        )
        self._workers.append(worker)
        if self._settling:
            await worker.ask("settle", IMPORT_SECONDS, **self._settling)
        return worker

    async def _confined(self, variant: int | None, worker: Worker | None = None) -> Worker:
        worker = worker or await self._started(variant)
        await worker.ask("confine", _PATIENCE_SECONDS, scratch=worker.scratch, **self.confinement)
        return worker

    async def _prepared(self, worker: Worker, variant: int | None) -> Worker:
        files = {module.name: module.file for module in self._modules.values()}
        named = [
            f"{module.name}.{name}" for module in self._modules.values() for name in module.only
        ]
        given = {"files": files, "named": named, "variant": variant, **self._preparation}
        if refusal := await worker.ask("prepare", _PATIENCE_SECONDS, **given):
            raise UsageError(refusal)
        if self._django:
            settings = self._django
            if problem := await worker.ask("set_up_django", _DJANGO_SECONDS, settings=settings):
                raise _NoDjango(f"with {settings} that failed: {problem}")
        return worker

    async def _fake(self, worker: Worker) -> None:
        if self.job.aids.fakes and (refusal := await worker.ask("put_fakes", IMPORT_SECONDS)):
            raise UsageError(refusal)

    async def _survey(self) -> Survey:
        worker = await self._started(None)
        interpreter = await self._interpreter(worker)
        targets = Targets(
            Path(self.job.root),
            list(map(Path, interpreter["path"])),
            Path(interpreter["stdlib"]),
            interpreter["stdlib_names"],
            lambda name, roots: worker.ask("find", _PATIENCE_SECONDS, name=name, roots=roots),
        )
        for target in dict.fromkeys(self.job.targets):
            await targets.add(target)
        if not self.job.targets:
            targets.add_project()
        if self.job.static:
            return await survey_unimported(targets)
        job, modules = (
            self.job,
            [*targets.modules.values(), *(m for m, _ in targets.named.values())],
        )
        homes = homes_in(Path(job.against), targets.root, modules) if job.against else None
        if modules and homes == {}:
            top = modules[0].name.partition(".")[0]
            raise UsageError(f"the other version has no {top}; name the folder that holds it")
        tests = await asyncio.to_thread(tests_of, targets.root, modules)
        self._preparation = {
            "tests": _within_size(tests),
            "spec": job.spec.model_dump(),
            "against": homes,
            "criterion": job.criterion,
            "aids": job.aids.model_dump(),
        }
        if job.aids != Aids():
            targets.reach_project()
        self.confinement = await asyncio.to_thread(
            _confinement, job, interpreter, targets, homes or {}
        )
        await self._confined(None, worker)
        await _follow_names(worker, targets, job)

        self._modules = dict(targets.modules)
        start = time.monotonic()
        worker, failures = await self._import_all(worker)
        seconds = time.monotonic() - start
        if not failures or len(failures) < len(self._modules):
            await self._fake(worker)
        found = await worker.ask("survey", _PATIENCE_SECONDS)
        if "refusal" in found and not failures:
            raise UsageError(found["refusal"])
        if "refusal" in found:
            return Survey(problems=(*targets.problems, *_import_problems(failures)))
        for name, why in found.pop("uncompared", {}).items():
            targets.problems.append(Problem(target=name, message=f"in the other version, {why}"))
        for name, why in found.pop("unread").items():
            message = f"maest could not look at a part of it: {why}"
            targets.problems.append(Problem(target=f"all of {name}", message=message))
        if tests and job.confined and not (job.ignores_suite or job.against):
            allowed = max((job.budget or 30) * _SUITE_SHARE, _LEAST_SUITE_SECONDS)
            found["reached_by_suite"] = await worker.ask(
                "run_suite", _PATIENCE_SECONDS + allowed, tests=tests, seconds=allowed
            )
        texts = [
            Path(file).read_bytes()
            for file in (*job.spec.files, *(tests if "reached_by_suite" in found else ()))
        ]
        found["context"] = hashlib.sha256(b"".join(texts)).hexdigest()[:16]
        self._loaded = {worker}
        self._idle[None] = [worker]

        found["modules"] = [
            self._modules[m["name"]].model_dump() | m | {"django": self._django}
            for m in found["modules"]
        ]
        survey = Survey(**found)
        problems = targets.problems + _import_problems(failures) + _empty(targets, survey, failures)
        return Survey(**found, import_seconds=seconds, problems=tuple(problems))

    async def _interpreter(self, worker: Worker) -> dict[str, Any]:
        try:
            interpreter: dict[str, Any] = await worker.ask("describe", IMPORT_SECONDS)
        except WorkerDied as death:
            raise UsageError(f"{self._python} is no use as --python: it {death}") from None
        if interpreter["obstacle"] and self.job.confined and not self.job.static:
            raise UsageError(
                f"generated calls cannot be confined here: {interpreter['obstacle']}. They may do"
                " anything that the code can do; to run them all the same, pass --unconfined"
            )
        self._python, self.sys_path = interpreter["executable"], interpreter["path"]
        return interpreter

    async def _import_all(self, worker: Worker) -> tuple[Worker, dict[str, str]]:
        """A new worker starts over without a module that takes one down, or with Django set up."""
        failures: dict[str, str] = {}
        deaths: dict[str, str] = {}
        untried = self.job.django
        await self._prepared(worker, None)
        while True:
            for name in self._modules:
                try:
                    if problem := await worker.ask("load", IMPORT_SECONDS, module=name):
                        failures[name] = problem
                except WorkerDied as death:
                    deaths[name] = f"importing it {death}"
                    del self._modules[name]
                    break
                if untried and await worker.ask("has_imported_django", IMPORT_SECONDS):
                    self._django, untried = untried, ""
                    break
            else:
                return worker, {
                    name: f"{why}; {self._django_advice}" if why == NEEDS_DJANGO else why
                    for name, why in (failures | deaths).items()
                }
            await worker.stop()
            worker, failures = await self._fresh(), {}

    async def _fresh(self) -> Worker:
        """If Django cannot be set up, the modules that do without it are still tested."""
        worker = await self._confined(None)
        try:
            return await self._prepared(worker, None)
        except (_NoDjango, WorkerDied) as failure:
            if not self._django:
                raise
            self._django, self._django_advice = "", str(failure)
        await worker.stop()
        return await self._fresh()


def _within_size(files: list[str]) -> list[str]:
    sizes = itertools.accumulate(map(os.path.getsize, files))
    return [file for file, size in zip(files, sizes, strict=True) if size <= _MOST_TEST_BYTES]


def _confinement(
    job: Job, interpreter: dict[str, Any], targets: Targets, homes: dict[str, str]
) -> dict[str, Any]:
    modules = [*targets.modules.values(), *(module for module, _ in targets.named.values())]
    roots = list(dict.fromkeys(root for module in modules for root in module.roots))
    libraries = [
        Path(p, name) for p in interpreter["prefixes"] for name in ("lib", "lib64", "share")
    ]
    libraries += [p for p in targets.sys_path if p.name.endswith("-packages") or p.is_file()]
    own = [
        entry
        for entry in targets.sys_path
        if entry == targets.root or not any(entry.is_relative_to(p.resolve()) for p in libraries)
    ]
    editable = [Path(unquote(urlparse(url).path)).resolve() for url in interpreter["editable"]]
    others = [Path(home) for home in dict.fromkeys(homes.values())]
    libraries += [home for home in others if home.name.endswith("-packages")]
    policy = policy_for(
        trees=[*map(Path, roots), *own, *editable, *(h for h in others if h not in libraries)],
        libraries=libraries,
        modules=[*(Path(module.file) for module in modules), *map(Path, job.spec.files)],
        extra=[Path(job.root, path).resolve() for path in job.read],
        private=Path(job.root),
    )
    return {"roots": roots, "enforced": job.confined, **policy._asdict()}


async def _follow_names(worker: Worker, targets: Targets, job: Job) -> None:
    for target, (module, name) in targets.named.items():
        request = {"module": module.name, "qualname": name, "hooks": job.aids.setup}
        found = await worker.ask("define", _PATIENCE_SECONDS, **request, django="")
        if found.get("problem") == NEEDS_DJANGO and job.django:
            found = await worker.ask("define", _PATIENCE_SECONDS, **request, django=job.django)
        if "problem" in found or not found["file"].endswith(".py"):
            message = found.get("problem", f"{name} is not written in Python")
            targets.problems.append(Problem(target=target, message=message))
        else:
            home = Module(name=found["module"], file=found["file"], roots=module.roots)
            targets.select(target, home, found["qualname"])


def _import_problems(failures: dict[str, str]) -> list[Problem]:
    """One cause, such as a package's broken `__init__.py`, gets one message."""
    causes: dict[str, list[str]] = {}
    for name, message in failures.items():
        missing = re.match(r"it needs \w+", message)
        causes.setdefault(missing[0] if missing else message, []).append(name)
    return [
        Problem(target=name + f" (and {len(others)} more)" * bool(others), message=failures[name])
        for name, *others in causes.values()
    ]


def _empty(targets: Targets, survey: Survey, failures: dict[str, str]) -> list[Problem]:
    explained = {unit.module for unit in survey.chosen} | set(failures)
    return [
        Problem(target=target, message="nothing to test: it has no Python functions or methods")
        for target, modules in targets.members.items()
        if not explained.intersection(modules) and (modules or target not in targets.refused)
    ]
