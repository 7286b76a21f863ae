"""Describes the program to the agents."""

from __future__ import annotations

import ast
from typing import Any

from ..program.docstrings import docstrings
from .knowledge import Knowledge


def survey(knowledge: Knowledge) -> dict[str, Any]:
    catalog, probes = knowledge.catalog, knowledge.probes
    contracts = knowledge.contracts.by_unit if knowledge.contracts else {}
    modules = [
        {
            "name": source.module,
            "file": source.file,
            "branches": probes.module_branches[source.module],
            "documented": list(dict.fromkeys(d.qualname for d in docstrings(source))),
            "uses_sets": any(map(_mentions_set, ast.walk(source.tree))),
        }
        for source in catalog.sources.values()
    ]
    units = [
        {
            "module": unit.module,
            "qualname": unit.qualname,
            "spans": unit.spans,
            "calls": [callee.name for callee in knowledge.graph[unit]],
            "goals": unit.goals,
            "branches": unit.branches,
            "is_entry": bool(catalog.entries.get(unit)),
            "pairs": unit.pairs,
            "is_changed": unit in knowledge.changed,
            "has_preconditions": unit in contracts and bool(contracts[unit].requires),
        }
        for unit in catalog.units.values()
    ]
    return {
        "modules": modules,
        "units": units,
        "goal_count": len(probes.gates),
        "reached_on_import": sorted(probes.hits),
    }


def _mentions_set(node: ast.AST) -> bool:
    return isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", "") in (
        "set",
        "frozenset",
    )
