"""Brings up one agent of each built-in role."""

from __future__ import annotations

import asyncio

from ..society.society import Society
from .dynamic import DynamicTesting
from .execution import Execution
from .facilitator import Facilitator
from .generation import TestGeneration
from .interface import Interface
from .oracle import Oracle
from .planning import Planning
from .testers import PartitionTester, RandomTester, SearchTester
from .validation import Validation

_ROLES = (
    *(Planning, DynamicTesting, TestGeneration, Execution, Oracle, Validation),
    *(RandomTester, PartitionTester, SearchTester),
)


async def assemble(society: Society) -> Interface:
    await society.add(Facilitator)
    await asyncio.gather(*(society.add(role) for role in _ROLES))
    return await society.add(Interface)
