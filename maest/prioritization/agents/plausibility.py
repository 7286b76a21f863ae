"""Finds where the results disagree with what is recorded or stated."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...core.text import counted
from ...ontology.reasoning import Doubt
from ...ontology.statements import Statements, names
from ..arrays import Flags
from .cases import Forecast, Situation
from .kind import Kind
from .modules import ModuleAgents, Proneness
from .swarm import FEWEST_FAULTS

# How many times more, or fewer, faults than its complexity suggests a module must have had.
_CONTRADICTION = 3


def misplaced_faults(
    situation: Situation, before: Forecast, has_broken: Flags, statements: Statements
) -> Iterator[Doubt]:
    """One doubt for each cause, however many tests show it."""
    tests = situation.tests
    if unexplained := np.flatnonzero(has_broken & (before.inputs["change"] == 0)).tolist():
        yield Doubt(
            kind="outside-coverage",
            subject=tests[unexplained[0]],
            message=f"{_some([tests[i] for i in unexplained])} failed, though nothing that it is"
            " known to depend on has changed; --changed would have left it out",
        )
    strays: dict[tuple[str, str], list[str]] = defaultdict(list)
    for test in np.flatnonzero(has_broken & (before.suspects >= 0)).tolist():
        module = situation.modules[before.suspects[test]]
        checked = {
            name: requirement.modules
            for name, requirement in statements.requirements.items()
            if any(names(pattern, tests[test]) for pattern in requirement.tests)
        }
        if checked and not any(names(p, module) for some in checked.values() for p in some):
            strays[module, " or ".join(checked)].append(tests[test])
    for (module, requirement), finders in strays.items():
        yield Doubt(
            kind="outside-requirement",
            subject=finders[0],
            message=f"{_some(finders)} revealed a fault in {module}, which is not among the"
            f" modules stated for {requirement}",
        )


def _some(tests: Sequence[str]) -> str:
    return tests[0] + (f" (and {len(tests) - 1:,} more)" if tests[1:] else "")


def missing_modules(
    statements: Statements, modules: Sequence[str], root: Path, covered: Sequence[str]
) -> Iterator[Doubt]:
    places = dict.fromkeys(statements.modules, "[tool.maest.modules]")
    for name, requirement in statements.requirements.items():
        places |= dict.fromkeys(requirement.modules, f"the requirement {name}")
    for pattern, place in places.items():
        if not any(names(pattern, module) for module in modules) and not (root / pattern).exists():
            yield _gone(pattern, f"{place} names {pattern}, and there is no such module")
    if lost := [file for file in covered if not (root / file).exists()]:
        yield _gone(lost[0], f"coverage is recorded for {_some(lost)}, which is gone")


def missing_tests(statements: Statements, tests: Sequence[str]) -> Iterator[Doubt]:
    for name, requirement in statements.requirements.items():
        for pattern in requirement.tests:
            if tests and not any(names(pattern, test) for test in tests):
                yield _gone(
                    pattern, f"the requirement {name} names {pattern}, and no such test has run"
                )


def _gone(subject: str, message: str) -> Doubt:
    return Doubt(kind="gone", subject=subject, message=message)


def contradicted_complexity(agents: ModuleAgents, proneness: Proneness) -> Iterator[Doubt]:
    """Faults are expected in proportion to the stated complexity, as Poisson counts."""
    stated = proneness.inputs.get("stated_complexity", np.full(len(proneness.agents), np.nan))
    faults = agents.roster.state["faults"][proneness.agents]
    if faults.sum() < FEWEST_FAULTS or np.isnan(stated).all():
        return
    # A module with no rating is taken for a middling one, and none is too simple to fail.
    shares = np.maximum(np.nan_to_num(stated, nan=5), 0.5)
    expected = faults.sum() * shares / shares.sum()
    # Twice a count's square root has a spread of 1; among many modules, chance goes further.
    limit = max(2.0, math.sqrt(2 * math.log(np.count_nonzero(~np.isnan(stated)))))
    is_odd = 2 * np.abs(np.sqrt(faults) - np.sqrt(expected)) > limit
    is_low = (faults >= FEWEST_FAULTS) & (faults > _CONTRADICTION * expected) & (stated < 5)
    is_high = (expected > _CONTRADICTION * np.maximum(faults, 1)) & (stated > 5)
    for row in np.flatnonzero(is_odd & (is_low | is_high)):
        module = agents.roster.names[proneness.agents[row]]
        yield Doubt(
            kind="complexity",
            subject=module,
            message=f"{module} has had {counted(round(faults[row]), 'fault')}, where its stated"
            f" complexity of {stated[row]:g} suggests {expected[row]:.1f}",
        )


def outliers(agents: Kind) -> Iterator[Doubt]:
    for agent, rule, factor in agents.swarm.outliers():
        yield Doubt(
            kind="outlier",
            subject=agent,
            message=f'{agent} has learned to weigh "{rule}" {factor:.2g} times as much as its'
            " package does; check what is stated or recorded of it",
        )
