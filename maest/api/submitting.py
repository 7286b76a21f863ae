"""`test` and `run` with `--cluster`: sends the project, follows the job, fetches its result."""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..cluster.environments import Interpreter
from ..cluster.packing import Packed, check_is_top, pack, unsent_tests, with_other_version
from ..cluster.profiles import read_profile
from ..cluster.sites import translated
from ..core.errors import MaestError, UsageError
from ..core.text import counted
from ..ontology.bundles import OTHER, PROJECT
from ..ontology.jobs import Ending, Progress
from ..ontology.messages import Message
from ..ontology.mutation_report import AnyReport
from ..ontology.program import Job
from ..ontology.reasoning import Doubt
from ..ontology.report import AnalysisReport, RunReport
from ..project import StrPath, project_python, project_root
from ..reports.notes import invocation
from ..settings import job_for
from ..store.jobs import Jobs
from .host import host
from .remote import connected

if TYPE_CHECKING:
    from ..roles.client import Client

_HELD_BACK_NAMED = 6
_UNSENT = "is ignored or private, so the cluster ran without it; --read sends it"


class Listener(NamedTuple):
    on_progress: Callable[[Progress], None] | None = None
    on_message: Callable[[Message], None] | None = None

    def say(self, job: str, stage: str) -> None:
        if self.on_progress:
            self.on_progress(Progress(job=job, stage=stage))


def project_name(root: Path) -> str:
    return re.sub(r"[^\w.-]", "_", root.name, flags=re.ASCII)[:100]


def submit(job: Job, cluster: StrPath, listener: Listener) -> AnyReport:
    start, root, profile = time.monotonic(), Path(job.root), read_profile(Path(cluster))
    if not job.confined:
        raise UsageError("--unconfined is for a cluster's agents to choose; leave it out")
    if job.suite or job.mutation:
        check_is_top(root)
    if job.suite and any(w.startswith(("--junitxml", "--junit-xml")) for w in job.suite.arguments):
        raise UsageError("pytest's JUnit file would stay on the cluster; use maest's --junit")

    async def main(interrupted: asyncio.Event) -> AnyReport:
        packing = asyncio.ensure_future(asyncio.to_thread(_packed, job))
        packing.add_done_callback(lambda done: done.cancelled() or done.exception())
        async with connected(profile, listener.on_message) as client:
            # An account that may not submit is told so before anything is sent.
            await client.jobs(1)
            interpreter, packed = await packing
            folders = {PROJECT: str(root), **interpreter.folders}
            await client.hand_in(await sent(client, job, packed, listener))
            ending = await _followed(client, job.id, listener, interrupted)
        from ..roles.endings import report_from

        report = report_from(ending, folders, root, Path(job.out))
        if isinstance(report, RunReport):
            unsent = (
                Doubt(kind="unsent", subject=name, message=f"{name} {_UNSENT}")
                for name in unsent_tests(root, packed.bundle)
            )
            return report.model_copy(update={"warnings": (*unsent, *report.warnings)})
        return report

    return _kept(root, host(main), time.monotonic() - start)


def attach(
    job: str = "",
    *,
    cluster: StrPath,
    root: StrPath = ".",
    on_progress: Callable[[Progress], None] | None = None,
) -> AnyReport:
    """Follows a cluster's job to its end, by default the user's latest, and returns its report.

    If it generated tests for the project in `root`, they are written. Ctrl-C leaves it running.
    """
    from ..roles.endings import report_from

    project, profile = project_root(root), read_profile(Path(cluster))

    async def main(_: asyncio.Event) -> Ending:
        async with connected(profile) as client:
            return await client.follow(job, on_progress)

    ending = host(main, patience=0)
    if not ending.job.suite and ending.job.project != project_name(project):
        raise UsageError(f"that job's tests belong in the project {ending.job.project}; go there")
    folders = {PROJECT: str(project), **Interpreter.of(project_python(project, None)).folders}
    # Where the job asked for them, unless that is outside the project.
    out = Path(os.path.normpath(ending.job.out.replace(PROJECT, str(project))))
    out = (
        out
        if out.is_relative_to(project) or ending.job.suite
        else Path(job_for(project, {}, True).out)
    )
    return _kept(project, report_from(ending, folders, project, out), ending.seconds)


def _packed(job: Job) -> tuple[Interpreter, Packed]:
    interpreter = Interpreter.of(job.python, root := Path(job.root))
    also = [root / _inside(root, path, "read") for path in job.read]
    also += [root / _inside(root, path, "the specification") for path in job.spec.files]
    packed = pack(root, interpreter, also, job.env)
    return interpreter, with_other_version(packed, Path(job.against)) if job.against else packed


def _inside(root: Path, path: str, what: str) -> str:
    where = Path(os.path.normpath(root / os.path.expanduser(path)))
    if not where.is_relative_to(root):
        raise UsageError(f"{what} {path} is outside the project, so a cluster does not get it")
    return str(where.relative_to(root))


async def sent(client: Client, job: Job, packed: Packed, listener: Listener) -> Job:
    """Sends the project, and gives the job as the cluster is to have it."""
    root, blobs = Path(job.root), client.society.blobs
    for digest, file in packed.files.items():
        blobs.lend(digest, file)
    bundle = blobs.put(packed.bundle.model_dump_json().encode())
    try:
        size = await client.share([*packed.files, bundle])
    except (MaestError, ValueError) as error:
        raise MaestError(
            f"the project could not be sent; did a file change meanwhile? {error}"
        ) from None
    if held := packed.held_back:
        more = f" and {len(held) - _HELD_BACK_NAMED} more" if held[_HELD_BACK_NAMED:] else ""
        listener.say(
            job.id,
            f"kept at home: {', '.join(held[:_HELD_BACK_NAMED])}{more}; --read PATH sends one",
        )
    files = counted(len(packed.bundle.files), "file")
    listener.say(job.id, f"job {job.id}: sent {size / 1000:,.1f} kB for {files}")

    def portable(text: str) -> str:
        return re.sub(rf"(^|=){re.escape(str(root))}(?=/|$)", rf"\1{PROJECT}", text)

    is_path = re.compile(r"[/~]|(.*/)?\.\.(/|$)").match
    changes = {
        "targets": tuple(_inside(root, t, "the target") if is_path(t) else t for t in job.targets),
        **{
            name: asked.model_copy(update={"arguments": tuple(map(portable, asked.arguments))})
            for name, asked in (("suite", job.suite), ("mutation", job.mutation))
            if asked
        },
        "out": portable(job.out),
        "against": OTHER * bool(job.against),
        "spec": translated(job.spec, {f"{root}/": f"{PROJECT}/"}),
    }
    unsent = {"root": PROJECT, "python": "", "env": (), "read": ()}
    return job.model_copy(
        update=changes | unsent | {"project": project_name(root), "bundle": bundle}
    )


async def _followed(
    client: Client, job: str, listener: Listener, interrupted: asyncio.Event
) -> Ending:
    following = asyncio.ensure_future(client.follow(job, listener.on_progress))
    stopping = asyncio.ensure_future(interrupted.wait())
    try:
        await asyncio.wait([following, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not following.done():
            await client.cancel(job)
        return await following
    finally:
        following.cancel()
        stopping.cancel()


def _kept(root: Path, report: AnyReport, seconds: float) -> AnyReport:
    """Among this project's own jobs too."""
    if isinstance(report, AnalysisReport):
        return report
    store = Jobs(root)
    if not store.latest(1, report.job):
        store.begin(report.job, *invocation(report))
    return store.finish(report, seconds)  # type: ignore[type-var]
