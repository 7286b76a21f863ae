"""The workers of one job on this machine, for C code or for commands."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import MaestError, UsageError
from ..core.text import printable
from ..ontology.evidence import SLOW, Candidate, Observation, Replay
from ..ontology.program import Job, Problem, Recipe, Survey
from ..ontology.tasks import Evidence, Execute
from ..sandbox import PACKAGE
from ..sandbox.jail import Jail, Launch
from ..sandbox.policy import open_parts
from ..sandbox.process import Worker, finished
from .benches import BaseBench
from .c import testfile

_PATIENCE_SECONDS = 600.0
_MOST_BUILDS = 3


class ForeignBench(BaseBench):
    def __init__(
        self, job: Job, variables: Mapping[str, str] | None = None, jail: Jail | None = None
    ) -> None:
        """Code from another machine brings its `variables`, and is compiled in the `jail` too."""
        super().__init__(job)
        self._variables, self._jail = dict(variables or {}), jail
        self._builds = Path(self._folder.name, "builds").resolve()
        self.model = self._builds / "own" / "model.json"
        self._idle: list[Worker] = []

    @contextlib.asynccontextmanager
    async def worker(self, _: int | None = None) -> AsyncIterator[Worker]:
        await self.survey()
        self._idle[:] = [worker for worker in self._idle if worker.is_alive]
        worker = self._idle.pop() if self._idle else (await self._started())[0]
        try:
            yield worker
        finally:
            self._idle.append(worker)

    def _launch(self) -> Launch:
        variables = dict(os.environ, TMPDIR=str(self._builds))
        if not self._jail:
            return Launch((), variables)
        kept: dict[str, str] = {
            name: variables[name]
            for name in ("PATH", "CC", "TMPDIR", "LD_LIBRARY_PATH")
            if name in variables
        }
        places = [self.job.root, self.job.against or self.job.root, sys.prefix, sys.base_prefix]
        return self._jail.launch(kept, map(Path, places), [self._builds], listable=[PACKAGE.parent])

    async def run(self, command: Sequence[str], request: Any = None) -> tuple[int, str, str]:
        """A compiler, or what runs one."""
        prefix, variables = self._launch()
        return await finished(
            [*prefix, *command], json.dumps(request), _PATIENCE_SECONDS, variables
        )

    async def _build(self, root: str, name: str) -> dict[str, Any]:
        job = self.job
        (folder := self._builds / name).mkdir(parents=True)
        request: dict[str, Any] = {
            "root": root,
            "home": job.root,
            "targets": job.targets,
            "flags": job.cflags,
            "folder": str(folder),
        }
        request |= {"jobs": job.jobs, "compiles": not job.static}
        status, out, said = await self.run([sys.executable, "-m", "maest.languages.c"], request)
        if status:
            raise MaestError(f"the C code could not be read and built: {said.strip()}")
        if "refusal" in (found := json.loads(out)):
            raise UsageError(found["refusal"])
        return dict(found["survey"])

    async def _survey(self) -> Survey:
        job, found = self.job, dict[str, Any]()
        if job.language == "c":
            roots = {"own": job.root} | ({"other": job.against} if job.against else {})
            found, *other = await asyncio.gather(
                *(self._build(r, name) for name, r in roots.items())
            )
            if job.static or not found.get("units"):
                return Survey(**found)
            if other:
                self._compare(found, Survey(**other[0]))
        self._readable = await asyncio.to_thread(self._places)
        worker, loaded = await self._started()
        self._idle.append(worker)
        texts = b"".join(Path(file).read_bytes() for file in job.spec.files)
        # Nothing shows whether a command has changed.
        context = hashlib.sha256(texts + job.id.encode() * (job.language != "c")).hexdigest()[:16]
        survey = Survey(**found, **loaded, context=context)
        return survey if job.language == "c" else _narrowed(survey, job.targets)

    def _compare(self, survey: dict[str, Any], other: Survey) -> None:
        if not other.units:
            why = "".join(problem.message for problem in other.problems[:1])
            raise UsageError(f"the other version cannot be built: {why}")
        own, old = (
            {
                d["unit"]: d["text"]
                for d in json.loads((self._builds / name / "model.json").read_text())["definitions"]
            }
            for name in ("own", "other")
        )
        survey["problems"] += (
            {"target": problem.target, "message": f"in the other version, {problem.message}"}
            for problem in other.problems
            if problem.message != "no such file or folder"
        )
        # If no function has changed, it may be their data.
        changed = {name for name, text in own.items() if old.get(name) != text} or own.keys()
        for unit in survey["units"]:
            unit["is_changed"] = f"{unit['module']}.{unit['qualname']}" in changed

    def _places(self) -> list[str]:
        job, root = self.job, Path(self.job.root)
        places = [Path(sys.prefix), Path(sys.base_prefix)]
        own = [
            self._builds,
            *map(Path, job.spec.files),
            *((root / path).resolve() for path in job.read),
        ]
        for flag in job.cflags:
            own += [root / flag[2:]] * flag.startswith("-L")
        if job.language != "c":
            own += open_parts(root)
            for folder in filter(Path.is_absolute, map(Path, os.get_exec_path())):
                is_installation = folder.name == "bin" and len(folder.parent.parts) > 1 + len(
                    Path.home().parts
                ) * folder.is_relative_to(Path.home())
                places.append(folder.parent if is_installation else folder)
        jail = Jail([root, *(self._jail.private if self._jail else ())], job.confined)
        return [*jail.readable(places), *map(str, own)]

    async def _started(self) -> tuple[Worker, dict[str, Any]]:
        job = self.job
        worker = await Worker.start(
            sys.executable, job.root, self._folder.name, job.env, 0, "foreign"
        )
        self._workers.append(worker)
        policy = {"readable": self._readable, "scratch": worker.scratch, "enforced": job.confined}
        if obstacle := await worker.ask(
            "confine", _PATIENCE_SECONDS, variables=self._variables, **policy
        ):
            raise UsageError(
                f"generated calls cannot be confined here: {obstacle};"
                " to run them all the same, pass --unconfined"
            )
        if job.language == "c":
            other = str(self._builds / "other" / "model.json") if job.against else ""
            given = {"model": str(self.model), "other": other, "spec": job.spec.model_dump()}
            loaded = await worker.ask("load_c", 60, **given)
        else:
            loaded = await worker.ask("load_commands", 60, files=job.spec.files, root=job.root)
        if "refusal" in loaded:
            raise UsageError(loaded["refusal"])
        return worker, loaded

    async def execute(self, work: Execute) -> Evidence:
        """A suspect, and a test, must do the same in each of two fresh processes."""
        waiting = iter(
            [*((s, True) for s in work.suspects if s.oracle), *((s, False) for s in work.suite)]
        )
        order: list[tuple[Candidate, bool, Replay]] = []

        async def lane() -> None:
            async with self.worker() as worker:
                for candidate, is_suspect in waiting:
                    request = {"case": candidate.case, "stubs": candidate.stubs * is_suspect}
                    times = 1 if candidate.oracle in SLOW else 2
                    seen = [
                        Observation(**await worker.ask("observe", 150, **request))
                        for _ in range(times)
                    ]
                    order.append(
                        (
                            candidate,
                            is_suspect,
                            Replay(candidate=candidate, observations=tuple(seen)),
                        )
                    )

        await asyncio.gather(*(lane() for _ in range(max(len(self._idle), 1))))
        places = {candidate.case: at for at, candidate in enumerate(work.suite)}
        suite = [
            r
            for _, is_suspect, r in order
            if not is_suspect
            and r.observations[0].source
            and r.observations[0] == r.observations[-1]
        ]
        suite.sort(key=lambda replay: places[replay.candidate.case])
        suspects = tuple(replay for _, is_suspect, replay in order if is_suspect)
        return Evidence(suspects=suspects, suite=tuple(await self._passing(suite)))

    async def _passing(self, suite: list[Replay]) -> list[Replay]:
        """Those that pass as they will be written, built without the driver and its sanitizers."""
        survey, turns = await self.survey(), asyncio.Semaphore(self.job.jobs)
        by_module: dict[str, list[Replay]] = defaultdict(list)
        for replay in suite:
            by_module[survey.unit[replay.candidate.entry].module].append(replay)

        async def passing(module: str, own: list[Replay]) -> list[Replay]:
            async with turns:
                recipe = survey.module[module].recipe
                return await self._built_and_run(module, recipe, own) if recipe else own

        return [
            r
            for own in await asyncio.gather(*(passing(*each) for each in by_module.items()))
            for r in own
        ]

    async def _built_and_run(
        self, module: str, recipe: Recipe, replays: list[Replay]
    ) -> list[Replay]:
        file, said = self._builds / f"test_{module}.c", ""
        named = {f"test_{at}": replay for at, replay in enumerate(replays)}
        for _ in range(_MOST_BUILDS):
            tests: dict[str, Sequence[str]] = {
                name: replay.observations[0].source for name, replay in named.items()
            }
            file.write_text(
                text := testfile.file_text(recipe, file, self._builds, tests, False),
                errors="surrogateescape",
            )
            compiler = shutil.which(recipe.compiler) or recipe.compiler
            status, _, said = await self.run([compiler, *testfile.build_words(recipe, file, False)])
            if not status:
                async with self.worker() as worker:
                    out = await worker.ask(
                        "run_tests",
                        _PATIENCE_SECONDS,
                        program=str(file.with_suffix("")),
                        seconds=120,
                    )
                return [
                    named[name]
                    for name in dict.fromkeys(re.findall(r"passed (test_\d+)\n", out))
                    if name in named
                ]
            for line in re.findall(
                rf"{re.escape(file.name)}:(\d+):\d+: (?:error|note: in expansion)", said
            ):
                for name in re.findall(
                    r"static void (test_\d+)\(", "\n".join(text.split("\n")[: int(line)])
                )[-1:]:
                    named.pop(name, None)
        first = next(
            (line for line in said.splitlines() if re.search("error|undefined", line)), said
        )
        raise MaestError(f"the tests of {module} do not build: {printable(first)}")


def _narrowed(survey: Survey, names: Sequence[str]) -> Survey:
    """For commands, the targets are their names."""
    known = [unit.qualname for unit in survey.units]
    if not (wanted := tuple(re.sub(r"\W", "_", name) for name in names)):
        return survey
    problems = (
        Problem(target=name, message=f"the commands are {', '.join(known)}")
        for name in wanted
        if name not in known
    )
    modules = tuple(module.model_copy(update={"only": wanted}) for module in survey.modules)
    return survey.model_copy(update={"modules": modules, "problems": tuple(problems)})
