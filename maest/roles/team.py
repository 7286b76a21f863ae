"""Brings up the agents that a job needs."""

from __future__ import annotations

import asyncio

from ..society.member import Member
from ..society.society import Society
from .dynamic import DynamicTesting
from .execution import Execution
from .facilitator import Facilitator
from .generation import TestGeneration
from .interface import Interface
from .oracle import Oracle
from .planning import Planning
from .regression import RegressionPlanning
from .testers import PartitionTester, RandomTester, SearchTester
from .validation import Validation


async def assemble_for_testing(society: Society) -> Interface:
    coordinators = Planning, DynamicTesting, TestGeneration, Oracle, Validation
    return await _assemble(
        society, *coordinators, Execution, RandomTester, PartitionTester, SearchTester
    )


async def assemble_for_suites(society: Society) -> Interface:
    # These import numpy, which a job that generates tests can do without.
    from .hosts import ModuleHost, TestCaseHost
    from .prioritization import Prioritization

    learners = Prioritization, ModuleHost, TestCaseHost
    return await _assemble(society, RegressionPlanning, *learners, Execution)


async def _assemble(society: Society, *roles: type[Member]) -> Interface:
    await society.add(Facilitator)
    await asyncio.gather(*map(society.add, roles))
    return await society.add(Interface)
