"""`maest.test`: one job, on a society that lives as long as it does, or on a cluster."""

from __future__ import annotations

import asyncio
import importlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from ..cluster.sites import Site
from ..core.errors import UsageError
from ..languages.choosing import bench_for
from ..languages.python.addons import AddOn, installed
from ..ontology.jobs import Progress
from ..ontology.messages import Message
from ..ontology.report import Report, TesterResult
from ..project import StrPath, project_root
from ..settings import MOST_JOBS, job_for
from ..store.corpus import read_corpus
from ..store.jobs import Jobs
from .host import host


def test(
    *targets: StrPath,
    spec: StrPath | Sequence[StrPath] | None = None,
    against: StrPath | None = None,
    methods: Sequence[str] | None = None,
    robustness: bool | None = None,
    criterion: str | None = None,
    ignore_suite: bool | None = None,
    cflags: str | Sequence[str] | None = None,
    budget: float | None = None,
    out: StrPath | None = None,
    python: StrPath | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    env: Sequence[str] | None = None,
    read: Sequence[StrPath] | None = None,
    unconfined: bool = False,
    testers: Sequence[str] | None = None,
    cluster: StrPath | None = None,
    root: StrPath = ".",
    on_progress: Callable[[Progress], None] | None = None,
    on_message: Callable[[Message], None] | None = None,
) -> Report:
    """Tests the targets as `maest test` would in the folder `root`, and returns the report.

    Raises `UsageError` for a request that cannot be carried out, and `MaestError` if maest fails.
    Ctrl-C returns the results so far, with `interrupted` set; a second one raises as usual.
    The callbacks run on another thread.
    """
    start = time.monotonic()
    project = project_root(root)
    if not all(isinstance(target, str | os.PathLike) for target in targets):
        raise UsageError("give each target as its own argument, a string or a path")
    given = {"budget": budget, "out": out, "python": python, "jobs": jobs, "seed": seed}
    named = {"targets": [os.fspath(target) for target in targets] or None, "env": env, "read": read}
    if cluster is not None:
        given["jobs"] = MOST_JOBS if jobs is None else jobs
    how = {"spec": spec, "methods": methods, "robustness": robustness, "criterion": criterion}
    how |= {"ignore_suite": ignore_suite, "cflags": cflags}
    other = None if against is None else os.fspath(against)
    job, store = job_for(project, given | named | how, not unconfined, other), Jobs(project)
    job = job.model_copy(
        update={
            "earlier_faults": store.earlier_faults(),
            "corpus": read_corpus(job),
            "survivors": store.survivors(),
        }
    )
    if cluster is not None:
        from .submitting import Listener, submit

        if testers:
            raise UsageError(
                "a tester joins a cluster by `maest agent FILE.py:CLASS --cluster FILE`"
            )
        return cast("Report", submit(job, project / cluster, Listener(on_progress, on_message)))
    store.begin(job.id, "test", job.targets)

    async def main(interrupted: asyncio.Event) -> Report:
        bench = bench_for(job)
        loading = asyncio.ensure_future(_load(testers or (), project))
        try:
            # These take half a second to import; the worker imports the program meanwhile.
            for slow in ("..roles.team", "..society.server"):
                await asyncio.to_thread(importlib.import_module, slow, __package__)
            from ..roles.addon import role_for
            from ..roles.team import assemble_for_testing
            from ..society.society import Society

            async with Society(job.jobs, on_message) as society:
                society.workshop.give(job.id, Site(bench))
                add_ons, unloaded = await loading
                interface = await assemble_for_testing(society, job, list(map(role_for, add_ons)))
                interface.on_progress = on_progress
                report = await interface.test(job, interrupted)
                return report.model_copy(update={"testers": (*report.testers, *unloaded)})
        finally:
            loading.cancel()
            await bench.close()

    report = host(main)
    return store.finish(report, time.monotonic() - start)


async def _load(named: Sequence[str], root: Path) -> tuple[list[AddOn], list[TesterResult]]:
    """The testers that are named or installed. One that is only installed may fail to load."""
    names = list(dict.fromkeys([*named, *installed()]))
    loaded = await asyncio.gather(*(AddOn.named(n, root) for n in names), return_exceptions=True)
    add_ons: dict[str, AddOn] = {}
    unloaded = []
    for name, found in zip(names, loaded, strict=True):
        if isinstance(found, AddOn):
            add_ons.setdefault(found.name, found)
        elif name in named or not isinstance(found, UsageError):
            raise found
        else:
            unloaded.append(TesterResult(name=name, cases=0, kept=0, seconds=0, problem=str(found)))
    return list(add_ons.values()), unloaded


# Imported into a test module, it is not a test.
test.__test__ = False  # type: ignore[attr-defined]
