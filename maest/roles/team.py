"""Brings up the agents that a job, or a cluster's process, needs."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from ..cluster.addresses import COORDINATOR, FACILITATOR
from ..ontology.program import Job
from ..society.messenger import Messenger
from ..society.society import Society
from .dynamic import DynamicTesting
from .execution import Execution
from .facilitator import Facilitator
from .filling import FILLING_METHODS
from .generation import TestGeneration
from .interface import Interface
from .mutation import MutationPlanning
from .oracle import DifferentialOracle, ExceptionOracle, LawOracle, Oracle, SpecificationOracle
from .planning import Planning
from .regression import RegressionPlanning
from .static import AnomalyAnalysis, CodeInspection, StaticTesting, SymbolicEvaluation
from .testers import TESTERS, MutationTester
from .validation import Validation

Roles = list[type[Messenger]]

_FOR_TESTING: Roles = [
    *(Planning, StaticTesting, DynamicTesting, TestGeneration, Validation),
    *(Oracle, SpecificationOracle, DifferentialOracle, LawOracle, ExceptionOracle),
]
_ANALYSTS: Roles = [AnomalyAnalysis, CodeInspection, SymbolicEvaluation]
_TESTERS: Roles = list(TESTERS)
_WORKING: dict[str, Roles] = {
    "worker": [Execution, *_ANALYSTS, *_TESTERS],
    "execution": [Execution, *_ANALYSTS],
    "tester": _TESTERS,
    **{tester.role: [tester] for tester in _TESTERS},
}
# By what `maest agent` runs, other than the facilitator and the coordinator.
RIGHTS_NEEDED = dict.fromkeys(_WORKING, "test_execution") | {
    "modules": "fault_proneness_prediction"
}


def _for_suites() -> Roles:
    # These import numpy, which a job that generates tests can do without.
    from .hosts import ModuleHost, TestCaseHost
    from .prioritization import Prioritization

    return [RegressionPlanning, Prioritization, ModuleHost, TestCaseHost]


def cast(part: str) -> Roles:
    if part == COORDINATOR:
        from .desk import Desk

        return [*_FOR_TESTING, *_for_suites(), MutationPlanning, Desk]
    return [Facilitator] if part == FACILITATOR else _WORKING[part]


def beside_code(home: Job) -> type[Messenger]:
    from .hosts import PrivateModuleHost

    return type(PrivateModuleHost.__name__, (PrivateModuleHost,), {"home": home})


async def join(society: Society, roles: Sequence[type[Messenger]]) -> None:
    """The facilitator first, and last the agents that others may turn to."""
    for turn in range(3):
        due = [r for r in roles if turn == (0 if r is Facilitator else 1 + r.is_public)]
        await asyncio.gather(*map(society.add, due))


async def assemble_for_testing(
    society: Society, job: Job, add_ons: Sequence[type[Messenger]] = ()
) -> Interface:
    idle = [SymbolicEvaluation, *(t for t in TESTERS if t.role not in job.methods)]
    working = [role for role in cast("worker") if role not in idle]
    await join(society, [Facilitator, *_FOR_TESTING, *working, *add_ons])
    return await society.add(Interface)


async def assemble_for_analysis(society: Society) -> Interface:
    await join(society, [Facilitator, Planning, StaticTesting, *cast("execution")])
    return await society.add(Interface)


async def assemble_for_mutation(society: Society, job: Job) -> Interface:
    from .hosts import TestCaseHost

    filling = [*_FOR_TESTING, *(tester for tester in TESTERS if tester.role in FILLING_METHODS)]
    roles = filling if job.mutation and job.mutation.fill else [MutationTester]
    await join(society, [Facilitator, MutationPlanning, TestCaseHost, Execution, *roles])
    return await society.add(Interface)


async def assemble_for_suites(society: Society) -> Interface:
    await join(society, [Facilitator, *_for_suites(), Execution])
    return await society.add(Interface)
