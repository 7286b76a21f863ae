"""Has a conductor's work done by agents that each have a pytest of their own."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ..core.errors import Lost
from ..ontology.suite import Attempts, CloseLanes, LeaveOut, Publish, RunTests, Suite


class HomeLost(Exception):
    """The one agent that could run this suite has gone."""


class Dispersal:
    """A suite that needs all its tests in one pytest stays with the agent that collected it.

    `unknown` is the hash of a fact that never holds.
    """

    def __init__(
        self,
        suite: Suite,
        delegate: Callable[..., Awaitable[Attempts]],
        lanes: Callable[[], int],
        unknown: str,
    ) -> None:
        self.home = suite.agent if suite.serial_because or suite.is_gated else ""
        self._delegate = delegate
        self._lanes = lanes
        self._unknown = unknown
        self._open: set[str] = set()
        self._has_lost_lane = False

    async def execute(self, work: RunTests | CloseLanes | Publish | LeaveOut) -> Attempts:
        if self.home:
            try:
                return await self._delegate(work, agent=self.home, attempts=1)
            except Lost as error:
                raise HomeLost(str(error)) from None
        match work:
            case RunTests():
                # The conductor itself deals with the loss of an ordinary batch.
                routing: dict[str, Any] = {} if work.lane else {"attempts": 1}
                found = await self._delegate(work, spread=self._lanes(), **routing)
                self._open.add(found.agent)
                return found
            case CloseLanes():
                agents, self._open = self._open, set()
                closed = await asyncio.gather(*map(self._close, agents))
                # What a lost lane's teardown would have used is not known.
                facts = {found.facts for found in closed} | {self._unknown * self._has_lost_lane}
                late = tuple(attempt for found in closed for attempt in found.results)
                return Attempts(agent="", results=late, facts=" ".join(sorted(facts)).strip())
        return Attempts(agent="")

    async def _close(self, agent: str) -> Attempts:
        try:
            return await self._delegate(CloseLanes(), agent=agent, attempts=1)
        except Lost:
            self._has_lost_lane = True
            return Attempts(agent=agent)
