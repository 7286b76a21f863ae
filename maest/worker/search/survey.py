"""Describes the program to the agents."""

from __future__ import annotations

import ast
import hashlib
import sys
from pathlib import Path
from typing import Any

from ..program.digests import digests
from ..program.docstrings import docstrings
from ..program.naming import name_of
from ..program.operations import Operation
from .knowledge import Knowledge


def survey(knowledge: Knowledge) -> dict[str, Any]:
    catalog, probes = knowledge.catalog, knowledge.probes
    contracts = knowledge.contracts.by_unit if knowledge.contracts else {}
    hashes = digests(catalog)
    modules = [
        {
            "name": source.module,
            "file": source.file,
            "branches": probes.module_branches[source.module],
            "digest": hashlib.sha256(Path(source.file).read_bytes()).hexdigest(),
            "blocks": probes.lines[source.module].blocks(),
            "forks": list(probes.lines[source.module].forks.items()),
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
            "labels": unit.labels,
            "digest": hashes[unit],
            "needs": _needs(catalog.entries.get(unit, [])),
            "is_changed": unit in knowledge.changed,
            "has_conditions": (c := contracts.get(unit)) is not None
            and bool(c.requires or c.ensures or c.reference),
        }
        for unit in catalog.units.values()
    ]
    return {
        "modules": modules,
        "unread": catalog.unread,
        "units": units,
        "type_checks": sorted(probes.type_checks),
        "goal_count": len(probes.gates),
        "reached_on_import": sorted(probes.hits),
    }


def _needs(operations: list[Operation]) -> list[str]:
    shapes = [p.declared for op in operations[:1] for p in op.signature.parameters if p.required]
    classes = [op.owner for op in operations[:1] if op.owner] + [
        s.cls for s in shapes if s.kind == "class"
    ]
    own = (c for c in classes if c.__module__.partition(".")[0] not in sys.stdlib_module_names)
    return [name.replace(":", ".") for name in map(name_of, own) if name]


def _mentions_set(node: ast.AST) -> bool:
    return isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", "") in (
        "set",
        "frozenset",
    )
