"""The requests that a worker answers, in the order in which they make sense."""

from __future__ import annotations

import ast
import functools
import os
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from .confinement.cell import Cell, obstacle
from .forks import Channel, Forks
from .program import interpreter, loading
from .program.aids import BadAid, factories_of, put_fakes, set_up
from .program.docstrings import docstrings
from .program.probes import Probes
from .replay.clock import Clock
from .replay.observing import Observer, in_children
from .replay.surroundings import Surroundings

if TYPE_CHECKING:
    from .program.catalog import Catalog
    from .program.other_version import OtherVersion
    from .search.knowledge import Knowledge
    from .specification.contracts import Contracts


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

    def mutants(self, file: str) -> dict[str, Any]:
        """Here, since the project's syntax may be newer than maest's own interpreter."""
        from .mutants.operators import mutants_of
        from .mutants.subjects import read_source

        try:
            source, _ = read_source(file)
            return {"source": source, "mutants": mutants_of(file, source, ast.parse(source, file))}
        except (SyntaxError, ValueError, OSError) as error:
            return {"problem": loading.explain(error).removeprefix("importing it raised ")}
        except (RecursionError, MemoryError):
            return {"problem": "its code is nested too deeply to be mutated"}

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

    def define(self, module: str, qualname: str, hooks: list[str], django: str) -> dict[str, str]:
        def work(channel: Channel) -> None:
            try:
                if django:
                    os.environ["DJANGO_SETTINGS_MODULE"] = django
                set_up(["django:setup"] if django else hooks, self._cell.guard)
                with loading.importing(self._cell.guard):
                    found = loading.definition(module, qualname)
            except BadAid as refusal:
                found = {"problem": str(refusal)}
            except BaseException as error:
                found = {"problem": loading.explain(error)}
            channel.send(found)

        ending = self._forks.run(work)
        if ending.death:
            return {"problem": f"importing it {ending.death.kind.replace('_', ' ')}"}
        return dict(ending.messages[0])

    def prepare(
        self,
        files: dict[str, str],
        named: list[str],
        variant: int | None,
        tests: list[str],
        spec: dict[str, Any],
        against: dict[str, str] | None,
        criterion: str,
        aids: dict[str, Any],
    ) -> str:
        """With no variant of the surroundings, the worker is for search, and adds probes.

        Gives what is wrong with a set-up hook, if anything is.
        """
        self._aids = aids
        self._named, self._tests, self._spec, self._against = named, tests, spec, against
        self._clock = None
        if variant is not None:
            self._surroundings = Surroundings(variant)
            self._clock = self._surroundings.clock
        if against is not None:
            self._clock = self._clock or Clock()
        probes = Probes(pairs=criterion == "def-use") if variant is None else None
        self._loader = loading.Loader(files, self._cell.guard, probes)
        try:
            set_up(aids["setup"], self._cell.guard)
        except BadAid as refusal:
            return str(refusal)
        return ""

    def load(self, module: str) -> str:
        return self._loader.load(module)

    def has_imported_django(self) -> bool:
        return "django" in sys.modules

    def set_up_django(self, settings: str) -> str:
        return self._loader.set_up_django(settings)

    def put_fakes(self) -> str:
        try:
            put_fakes(self._aids["fakes"], self._cell.guard)
        except BadAid as refusal:
            return str(refusal)
        return ""

    def run_suite(self, tests: list[str], seconds: float) -> list[int]:
        from .program.existing import reached_by

        return reached_by(
            tests, seconds, self._knowledge.probes, self._forks, self._cell.guard.scratch
        )

    @functools.cached_property
    def _catalog(self) -> Catalog:
        from .program.catalog import Catalog

        factories = factories_of(self._aids["factories"], self._cell.guard)
        with loading.importing(self._cell.guard):
            return Catalog(
                list(map(self._loader.source, self._loader.loaded)), self._named, factories
            )

    @functools.cached_property
    def _contracts(self) -> Contracts | None:
        if not any(self._spec.values()):
            return None
        from .specification.contracts import Contracts
        from .specification.reading import Reader

        reader = Reader(self._catalog)
        with loading.importing(self._cell.guard):
            for file in self._spec["files"]:
                reader.add_file(file)
            reader.add_rows(self._spec["rows"])
        return Contracts(reader.contracts, self._catalog)

    @functools.cached_property
    def _other(self) -> OtherVersion | None:
        from .program.other_version import OtherVersion

        return None if self._against is None else OtherVersion(self._against, self._loader)

    @functools.cached_property
    def _knowledge(self) -> Knowledge:
        from .search.knowledge import Knowledge

        probes = self._loader.probes or Probes()
        return Knowledge(self._catalog, probes, self._tests, self._contracts, self._other)

    def survey(self) -> dict[str, Any]:
        from .program.changes import broken_interfaces
        from .search.survey import survey
        from .specification.model import BadSpecification

        try:
            found = survey(self._knowledge)
        except (BadSpecification, BadAid) as refusal:
            return {"refusal": str(refusal)}
        for module in found["modules"]:
            module["may_warn"] = module["name"] in self._loader.warning
        if other := self._other:
            found["narrowed"] = list(broken_interfaces(self._catalog, other))
            found["uncompared"] = other.problems
        return found

    def show_units(self, names: list[str]) -> list[dict[str, Any]]:
        from .program.views import view_of

        return [view_of(self._catalog.units[name]) for name in names]

    def search(self, **request: Any) -> dict[str, Any]:
        from .search.turns import Turn

        with self._comparable():
            return Turn(self._knowledge, self._cell, self._forks, request).take()

    def examine(self, suspect: dict[str, Any]) -> Any:
        from .judging.lab import examined

        with self._comparable():
            return examined(self._knowledge, self._cell, self._forks, suspect, self._surroundings)

    def _comparable(self) -> AbstractContextManager[None]:
        return self._clock.stopped() if self._clock else nullcontext()

    def replay(
        self, cases: list[str], together: int | None, monitored: bool
    ) -> list[dict[str, Any]]:
        packages = frozenset(name.partition(".")[0] for name in self._loader.files)
        observer = Observer(
            self._cell, self._surroundings, packages, self._local_texts, self._contracts
        )
        observe = functools.partial(observer.observe, among=len(cases))
        return list(in_children(self._forks, self._cell, cases, observe, together, monitored))

    def rehearse(self, texts: dict[str, str]) -> list[list[Any]]:
        from .replay.rehearsal import failing_tests

        return failing_tests(self._cell.guard.scratch, texts, self._forks)

    def check_returns(self, cases: list[str]) -> list[dict[str, Any]]:
        from .replay.promises import broken_promise

        catalog = self._catalog

        def observe(case: str, _: Channel) -> dict[str, Any]:
            return {"outcome": "returned"} | broken_promise(case, catalog, self._cell.guard)

        return list(in_children(self._forks, self._cell, cases, observe, together=1))

    def run_examples(
        self, owners: list[tuple[str, str]], faulty: list[str]
    ) -> list[dict[str, Any]]:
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
        if self._contracts:
            self._contracts.faulty = set(faulty)
        outcomes = list(in_children(self._forks, self._cell, found, runner.run, together=1))
        if self._contracts:
            self._contracts.faulty = set()
        return [
            {"module": d.module, "qualname": d.qualname, "results": outcome.get("results", [])}
            for d, outcome in zip(found, outcomes, strict=True)
        ]
