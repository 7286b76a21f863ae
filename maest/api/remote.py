"""A user's connection to a cluster, and the questions that need no project."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..cluster.profiles import Profile, read_profile
from ..core.errors import UsageError
from ..ontology.jobs import JobLine
from ..ontology.learning import Assess
from ..ontology.messages import Message, Provider
from ..ontology.rankings import RiskReport
from ..project import StrPath
from ..settings import new_job_id
from .host import host

if TYPE_CHECKING:
    from ..roles.client import Client

T = TypeVar("T")


@contextlib.asynccontextmanager
async def connected(
    profile: Profile, trace: Callable[[Message], None] | None = None, patience: float = 0
) -> AsyncIterator[Client]:
    # It takes half a second, in which other work can go on.
    await asyncio.to_thread(importlib.import_module, "..society.society", __package__)
    from ..roles.client import Client
    from ..society.connection import Unreachable
    from ..society.society import Membership, Society

    async with Society(trace=trace, membership=Membership(profile, patience=patience)) as society:
        try:
            client = await society.add(Client)
        except Unreachable as error:
            raise UsageError(str(error)) from None
        yield client


def _ask(cluster: StrPath, question: Callable[[Client], Awaitable[T]]) -> T:
    profile = read_profile(Path(cluster))

    async def main(_: asyncio.Event) -> T:
        async with connected(profile) as client:
            return await question(client)

    return host(main, patience=0)


def agents(cluster: StrPath) -> tuple[Provider, ...]:
    """Who is there."""
    return _ask(cluster, lambda client: client.agents())


def jobs(cluster: StrPath, last: int = 20) -> tuple[JobLine, ...]:
    return _ask(cluster, lambda client: client.jobs(last))


def cancel(job: str, cluster: StrPath) -> None:
    """The job winds up, and still has a report."""
    _ask(cluster, lambda client: client.cancel(job))


def risk(cluster: StrPath) -> RiskReport:
    report: RiskReport = _ask(cluster, lambda client: client.request(Assess(), within=120))
    return report.model_copy(update={"job": new_job_id()})
