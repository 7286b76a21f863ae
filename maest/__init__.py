"""A team of testing agents that finds faults in Python code and writes its tests."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from .core.errors import MaestError, UsageError

if TYPE_CHECKING:
    from .api.analyzing import accept, analyze
    from .api.assessing import describe, risk
    from .api.mutating import mutate
    from .api.prioritizing import order_by_coverage, order_by_history
    from .api.recording import record
    from .api.running import run
    from .api.submitting import attach
    from .api.testing import test
    from .ontology.capabilities import Capability
    from .ontology.mutation_report import MutationReport
    from .ontology.report import Report, RunReport
    from .testers import Case, Source, Tester, Unit

__all__ = [
    "Capability",
    "Case",
    "MaestError",
    "MutationReport",
    "Report",
    "RunReport",
    "Source",
    "Tester",
    "Unit",
    "UsageError",
    "accept",
    "analyze",
    "attach",
    "describe",
    "mutate",
    "order_by_coverage",
    "order_by_history",
    "record",
    "risk",
    "run",
    "test",
]

# Imported on first use, so that `maest --help` need not wait for them.
_HOMES = {
    "test": ".api.testing",
    "analyze": ".api.analyzing",
    "accept": ".api.analyzing",
    "run": ".api.running",
    "mutate": ".api.mutating",
    "MutationReport": ".ontology.mutation_report",
    "record": ".api.recording",
    "risk": ".api.assessing",
    "describe": ".api.assessing",
    "order_by_coverage": ".api.prioritizing",
    "order_by_history": ".api.prioritizing",
    "RunReport": ".ontology.report",
    "Report": ".ontology.report",
    "attach": ".api.submitting",
    **dict.fromkeys(["Case", "Source", "Tester", "Unit"], ".testers"),
    "Capability": ".ontology.capabilities",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
