"""A user's end of a conversation with a cluster."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from ..cluster.addresses import FACILITATOR, INTERFACE
from ..core.errors import MaestError
from ..ontology.jobs import Ending, Follow, JobLine, ListJobs, News, Progress, Submit
from ..ontology.messages import Cancel, Content, Performative, Provider, Search
from ..ontology.program import Job
from ..society.messenger import Messenger, Unanswered

# Through a restart of the cluster, a job that is followed is waited for so long.
_OUTAGE_SECONDS = 300
_FIRST_ANSWER_SECONDS = 20


class Client(Messenger):
    role = "client"

    async def request(
        self,
        content: Content,
        receiver: str = INTERFACE,
        performative: Performative = "request",
        within: float = _FIRST_ANSWER_SECONDS,
    ) -> Any:
        asking = asyncio.ensure_future(self.insist(performative, content, receiver, within))
        try:
            await asyncio.wait([asking, self.society.refusal], return_when=asyncio.FIRST_COMPLETED)
            if not asking.done():
                raise self.society.refusal.result()
            return asking.result()
        except Unanswered:
            raise MaestError(
                f"the cluster's {receiver} has not answered for {within:g} s"
            ) from None
        finally:
            asking.cancel()

    async def agents(self) -> tuple[Provider, ...]:
        return tuple((await self.request(Search(), FACILITATOR)).agents)

    async def jobs(self, last: int) -> tuple[JobLine, ...]:
        return tuple((await self.request(ListJobs(last=last))).jobs)

    async def hand_in(self, job: Job) -> None:
        await self.request(Submit(job=job))

    async def news(self, job: str, seen: int, within: float = _FIRST_ANSWER_SECONDS) -> News:
        """Waits a moment, if there is none after what has been `seen`."""
        news: News = await self.request(Follow(job=job, seen=seen), within=within)
        return news

    async def cancel(self, job: str) -> None:
        await self.request(Cancel(job=job), performative="cancel")

    async def follow(self, job: str, show: Callable[[Progress], None] | None) -> Ending:
        seen = 0
        while True:
            try:
                news = await self.news(job, seen, _OUTAGE_SECONDS)
            except MaestError as error:
                raise MaestError(
                    f"{error}; `maest report {job} --cluster FILE` follows it again"
                ) from None
            if show:
                for progress in news.progress:
                    show(progress)
            if news.ending:
                return news.ending
            job, seen = news.job, news.seen
