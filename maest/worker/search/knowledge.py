"""What the testers know of the program before they run it. Built once, and shared by forks."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import re
import sys
from collections import defaultdict
from typing import NamedTuple

from ...core.cases import Node, Steps
from ...core.definitions import parse
from ..judging.differences import Rivalry
from ..mutants.variants import Variants
from ..program.calls import call_graph, reachable
from ..program.catalog import Catalog
from ..program.changes import changed_units
from ..program.docstrings import docstrings
from ..program.loading import resolve
from ..program.other_version import OtherVersion
from ..program.probes import Probes
from ..program.proxies import without_lazy
from ..program.units import Unit
from ..program.usage import written_like
from ..specification.contracts import Contracts
from .constants import Constants
from .examples import example_cases
from .settings import DRAWS, READS_CLOCK
from .sightings import sighted_cases

_MOST_SIGHTINGS_A_UNIT = 80
_INFINITY = re.compile(r"isinf|isnan|isfinite|\binf\b")


class Example(NamedTuple):
    """`place` is where its result is stated, if it is."""

    steps: Steps
    place: str = ""


class Knowledge:
    def __init__(
        self,
        catalog: Catalog,
        probes: Probes,
        tests: list[str],
        contracts: Contracts | None,
        other: OtherVersion | None,
    ) -> None:
        self.catalog = catalog
        self.probes = probes
        self.contracts = contracts
        self.graph = call_graph(catalog)
        self.module_constants: dict[str, Constants] = defaultdict(Constants)
        self.classes: dict[str, list[type]] = defaultdict(list)
        # By the name of what the docstring belongs to, or of the unit that is called.
        self.examples: dict[str, list[Example]] = defaultdict(list)
        self._unit_constants: dict[Unit, Constants] = defaultdict(Constants)
        for cls, (source, _) in catalog.classes.items():
            self.classes[source.module].append(cls)
        for module in catalog.sources:
            with catalog.reading(module):
                self._read(module)
            self.classes[module] += [
                cls
                for cls in catalog.akin
                if any(v is cls for v in vars(sys.modules[module]).values())
            ]
        self._read_calls(tests)
        for unit, contract in contracts.by_unit.items() if contracts else ():
            self._widen(unit, Constants.of_functions(contract.functions))
        code = {unit: catalog.sources[unit.module].code_of(unit) for unit in catalog.units.values()}
        self._clock_readers = {unit for unit, text in code.items() if READS_CLOCK.search(text)}
        self.drawing = {
            u
            for u, text in code.items()
            if DRAWS.search(text) and "random" in catalog.sources[u.module].text
        }
        # A remembered result would hide the branches behind it from every case but the first.
        self.cache_clearers = [
            value.cache_clear
            for module in catalog.sources
            for holder in (sys.modules[module], *self.classes[module])
            for value in vars(holder).values()
            if type(value).__name__ == "_lru_cache_wrapper"
            and value.__module__ == module
            and getattr(getattr(value.__wrapped__, "__code__", None), "co_argcount", 0)
        ]
        self._clocks: dict[Unit, list[str]] = {}
        self.changed = changed_units(catalog, other) if other else {}
        self.rivalry = other and self._meet(other)

    def _read(self, module: str) -> None:
        source = self.catalog.sources[module]
        names = {n: v for cls in self.classes[module] for n, v in vars(cls).items()}
        names = without_lazy(names | vars(sys.modules[module]))
        self.module_constants[module] = Constants.found_in([source.tree], names)
        for unit in source.units.values():
            self._unit_constants[unit] = Constants.found_in(unit.definitions, names)
        for docstring in docstrings(source):
            refusals = {example.line for example in docstring.examples if example.raises}
            for steps, line in example_cases(docstring):
                self._note_types(steps, line not in refusals)
                example = Example(steps, f"{module}:{line}" if line else "")
                self.examples[f"{module}.{docstring.qualname}".rstrip(".")].append(example)

    def _read_calls(self, tests: list[str]) -> None:
        trees = [(s.tree, vars(sys.modules[s.module])) for s in self.catalog.sources.values()]
        for file in tests:
            with contextlib.suppress(SyntaxError, ValueError, OSError):
                trees.append((parse(file), {}))
        seen: dict[Unit, dict[Steps, None]] = defaultdict(dict)
        for tree, names in trees:
            for steps, succeeds in sighted_cases(tree, names):
                if unit := self._note_types(steps, succeeds):
                    seen[unit][steps] = None
        for unit, cases in seen.items():
            spread = list(cases)[:: -(-len(cases) // _MOST_SIGHTINGS_A_UNIT)]
            self.examples[unit.name] += map(Example, spread)

    def _note_types(self, steps: Steps, succeeds: bool) -> Unit | None:
        """Gives the unit that the case ends by calling."""
        classes: list[type] = []
        operation = None
        for step in steps:
            operands = [
                classes[int(a.name)] if isinstance(a, Node) and a.kind == "ref" else object
                for a in step.args[:2]
            ]
            operation = self.catalog.operation(step, operands)
            made = resolve(step.name) if operation and step.kind == "call" else None
            classes.append(made if isinstance(made, type) else object)
            for index, arg in enumerate(step.args) if operation and succeeds else ():
                parameter = operation.parameter_at(step, index) if operation else None
                if parameter and (shape := written_like(arg)) and shape not in parameter.stated:
                    parameter.stated.append(shape)
                    parameter.guesses += [shape] * 6
        return operation.unit if operation else None

    def _widen(self, unit: Unit, more: Constants) -> None:
        self._unit_constants[unit] = Constants.merged([more, self._unit_constants[unit]])

    def _meet(self, other: OtherVersion) -> Rivalry:
        """What the other version has and this one lacks is just as likely to tell them apart."""
        for unit in self.changed:
            if earlier := other.sources[unit.module].units.get(unit.qualname):
                unit.goals += earlier.goals
                self._widen(
                    unit,
                    Constants.found_in(
                        earlier.definitions, without_lazy(vars(other.modules[unit.module]))
                    ),
                )
        aliases = {os.path.dirname(old): os.path.dirname(new) for new, old in other.files()}
        return Rivalry(other, aliases, bool(self.drawing))

    @functools.cached_property
    def variants(self) -> Variants:
        return Variants(self.catalog, self.probes)

    @property
    def minds_infinity(self) -> bool:
        return any(
            _INFINITY.search(ast.unparse(d)) for unit in self.changed for d in unit.definitions
        )

    def clock_modules(self, unit: Unit) -> list[str]:
        """Those in which the unit, its callees or its class's other methods read the clock."""
        if unit not in self._clocks:
            owner = unit.name.rpartition(".")[0]
            siblings = [
                u
                for u in self._clock_readers
                if "." in u.qualname and u.name.startswith(f"{owner}.")
            ]
            self._clocks[unit] = sorted(
                {u.module for u in (*self.reach(unit), *siblings) if u in self._clock_readers}
            )
        return self._clocks[unit]

    def reach(self, unit: Unit) -> list[Unit]:
        return reachable(self.graph, unit)

    def constants(self, unit: Unit) -> Constants:
        return Constants.merged(self._unit_constants[other] for other in self.reach(unit))

    def class_constants(self, cls: type) -> Constants:
        source, qualname = self.catalog.classes[cls]
        units = (u for u in source.units.values() if u.qualname.startswith(f"{qualname}."))
        return Constants.merged(self._unit_constants[unit] for unit in units)

    def examples_for(self, unit: Unit) -> list[tuple[str, list[Example]]]:
        """The unit's own, its class's and its module's."""
        owners = dict.fromkeys([unit.name, unit.name.rpartition(".")[0], unit.module])
        return [(owner, self.examples[owner]) for owner in owners if owner in self.examples]
