"""The requests that a worker answers, in the order in which they make sense."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any

from .confinement.cell import Cell, obstacle
from .forks import Channel, Forks
from .program import interpreter, loading
from .program.docstrings import docstrings
from .program.probes import Probes
from .replay.observing import Observer, in_children
from .replay.surroundings import Surroundings

if TYPE_CHECKING:
    from .program.catalog import Catalog
    from .search.knowledge import Knowledge


class Session:
    """Search and replay import their own parts, as most workers only ever do one of them."""

    def __init__(self, forks: Forks) -> None:
        self._forks = forks

    def settle(self, variables: dict[str, str], roots: list[str]) -> None:
        """For a copy of a project. In the environment, these could start code before `confine`."""
        os.environ.update(variables)
        loading.add_roots(roots)

    def describe(self) -> dict[str, Any]:
        return interpreter.describe() | {"obstacle": obstacle()}

    def find(self, name: str, roots: list[str]) -> list[str]:
        return interpreter.find_module(name, roots)

    def confine(self, roots: list[str], **policy: Any) -> None:
        self._cell = Cell.enter(**policy)
        # Values that the user passed with --env stay out of the written tests too.
        variables = [value for value in os.environ.values() if len(value) > 4]
        self._local_texts = [os.getcwd(), sys.prefix, sys.base_prefix, *roots, *variables]
        self._local_texts += [os.devnull, os.path.dirname(__file__), __package__]
        sys.argv[:] = ["program"]  # As in the written tests.
        sys.dont_write_bytecode = True
        warnings.simplefilter("ignore")
        loading.add_roots(roots)

    def define(self, module: str, qualname: str) -> dict[str, str]:
        def work(channel: Channel) -> None:
            try:
                with loading.importing(self._cell.guard):
                    found = loading.definition(module, qualname)
            except BaseException as error:
                found = {"problem": loading.explain(error)}
            channel.send(found)

        ending = self._forks.run(work)
        if ending.death:
            return {"problem": f"importing it {ending.death.kind.replace('_', ' ')}"}
        return dict(ending.messages[0])

    def prepare(self, files: dict[str, str], named: list[str], variant: int | None) -> None:
        """With no variant of the surroundings, the worker is for search, and adds probes."""
        self._named = named
        if variant is not None:
            self._surroundings = Surroundings(variant)
        probes = Probes() if variant is None else None
        self._loader = loading.Loader(files, self._cell.guard, probes)

    def load(self, module: str) -> str:
        return self._loader.load(module)

    @functools.cached_property
    def _catalog(self) -> Catalog:
        from .program.catalog import Catalog

        with loading.importing(self._cell.guard):
            return Catalog(list(map(self._loader.source, self._loader.loaded)), self._named)

    @functools.cached_property
    def _knowledge(self) -> Knowledge:
        from .search.knowledge import Knowledge

        assert self._loader.probes
        return Knowledge(self._catalog, self._loader.probes)

    def survey(self) -> dict[str, Any]:
        from .search.survey import survey

        return survey(self._knowledge)

    def show_units(self, names: list[str]) -> list[dict[str, Any]]:
        from .program.views import view_of

        return [view_of(self._catalog.units[name]) for name in names]

    def search(self, **request: Any) -> dict[str, Any]:
        from .search.turns import Turn

        return Turn(self._knowledge, self._cell, self._forks, request).take()

    def replay(self, cases: list[str], alone: bool, monitored: bool) -> list[dict[str, Any]]:
        packages = frozenset(name.partition(".")[0] for name in self._loader.files)
        observer = Observer(self._cell, self._surroundings, packages, self._local_texts)
        return list(in_children(self._forks, self._cell, cases, observer.observe, alone, monitored))

    def check_returns(self, cases: list[str]) -> list[dict[str, Any]]:
        from .replay.promises import broken_promise

        catalog = self._catalog

        def observe(case: str, _: Channel) -> dict[str, Any]:
            return {"outcome": "returned"} | broken_promise(case, catalog, self._cell.guard)

        return list(in_children(self._forks, self._cell, cases, observe, alone=True))

    def run_examples(self, owners: list[tuple[str, str]]) -> list[dict[str, Any]]:
        from .replay.doctests import ExampleRunner

        wanted = {(module, qualname) for module, qualname in owners}
        found = [
            docstring
            for module in dict.fromkeys(module for module, _ in owners)
            for docstring in docstrings(self._loader.source(module))
            if (module, docstring.qualname) in wanted
        ]
        files = set(self._loader.files.values())
        runner = ExampleRunner(self._cell.guard, self._surroundings, files)
        outcomes = in_children(self._forks, self._cell, found, runner.run, alone=True)
        return [
            {"module": d.module, "qualname": d.qualname, "results": outcome.get("results", [])}
            for d, outcome in zip(found, outcomes, strict=True)
        ]
