"""What the testers know of the program before they run it. Built once, and shared by forks."""

from __future__ import annotations

import sys
from collections import defaultdict

from ...core.cases import Steps
from ..program.calls import call_graph, reachable
from ..program.catalog import Catalog
from ..program.docstrings import docstrings
from ..program.probes import Probes
from ..program.units import Unit
from .constants import Constants
from .examples import example_cases


class Knowledge:
    def __init__(self, catalog: Catalog, probes: Probes) -> None:
        self.catalog = catalog
        self.probes = probes
        self.graph = call_graph(catalog)
        self.module_constants: dict[str, Constants] = {}
        self.classes: dict[str, list[type]] = defaultdict(list)
        # By the name of what the docstring belongs to: a case, and the line of its example.
        self.examples: dict[str, list[tuple[Steps, int]]] = defaultdict(list)
        self._unit_constants: dict[Unit, Constants] = {}
        for cls, (source, _) in catalog.classes.items():
            self.classes[source.module].append(cls)
        for module, source in catalog.sources.items():
            names = {n: v for cls in self.classes[module] for n, v in vars(cls).items()}
            names |= vars(sys.modules[module])
            self.module_constants[module] = Constants.found_in([source.tree], names)
            for unit in source.units.values():
                self._unit_constants[unit] = Constants.found_in(unit.definitions, names)
            for docstring in docstrings(source):
                self.examples[f"{module}.{docstring.qualname}".rstrip(".")] += example_cases(
                    docstring
                )

    def reach(self, unit: Unit) -> list[Unit]:
        return reachable(self.graph, unit)

    def constants(self, unit: Unit) -> Constants:
        return Constants.merged(self._unit_constants[other] for other in self.reach(unit))

    def examples_for(self, unit: Unit) -> list[tuple[str, list[tuple[Steps, int]]]]:
        """From the unit's own docstring, its class's and its module's."""
        owners = dict.fromkeys([unit.name, unit.name.rpartition(".")[0], unit.module])
        return [(owner, self.examples[owner]) for owner in owners if owner in self.examples]
