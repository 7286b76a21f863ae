"""`maest.risk`: how prone each module is to faults."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..core.errors import UsageError
from ..ontology.program import Job
from ..ontology.rankings import Profile, RiskReport
from ..prioritization.fuzzy.rules import rules_file
from ..project import StrPath, project_root
from ..settings import checked_seed, new_job_id, suite_job_for
from .host import host

if TYPE_CHECKING:
    from ..roles.interface import Interface

T = TypeVar("T")


def risk(
    *,
    metrics: StrPath | None = None,
    seed: int | None = None,
    learn: bool = True,
    root: StrPath = ".",
) -> RiskReport:
    """Of the project in `root`, or of the last release in a `metrics` file. Writes nothing.

    `learn=False` keeps the weights of the rules file for a `metrics` file.
    """
    project = project_root(root)
    if metrics is not None:
        return _of_file(project, project / metrics, checked_seed(seed), learn)
    if not learn:
        raise UsageError("--fixed-weights goes with --metrics")
    report = _ask(project, lambda interface, job: interface.assess(job))
    if not report.modules:
        raise UsageError(
            f"{project} has no Python modules, and no coverage from `maest record`;"
            " for other code, give --metrics FILE"
        )
    return report


def describe(name: str, *, root: StrPath = ".") -> Profile:
    """Asks the agent of one module, by its path, or of one test, by its id."""
    project = project_root(root)
    if is_module := (path := project / name).is_file() and path.resolve().is_relative_to(project):
        name = path.resolve().relative_to(project).as_posix()
    address = f"{'modules' if is_module else 'test-cases'}/{name}"
    return _ask(project, lambda interface, job: interface.describe(job, address))


def _ask(project: Path, question: Callable[[Interface, Job], Awaitable[T]]) -> T:
    from ..roles.team import assemble_for_suites
    from ..society.society import Society

    job = suite_job_for(project, {}, None)

    async def main(_: asyncio.Event) -> T:
        async with Society(1, over_xmpp=False) as society:
            return await question(await assemble_for_suites(society), job)

    return host(main)


def _of_file(project: Path, file: Path, seed: int, learn: bool) -> RiskReport:
    from ..prioritization.agents import plausibility
    from ..prioritization.agents.modules import ModuleAgents
    from ..prioritization.explaining import module_risks
    from ..prioritization.releases import assess_releases
    from ..records.metrics import read_metrics

    agents = ModuleAgents(rules_file(project))
    proneness = assess_releases(agents, read_metrics(file), seed, learn)
    warnings = (
        *plausibility.contradicted_complexity(agents, proneness),
        *plausibility.outliers(agents),
    )
    return RiskReport(job=new_job_id(), modules=module_risks(agents, proneness), warnings=warnings)
