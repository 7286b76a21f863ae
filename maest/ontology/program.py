"""What is to be tested: the job as the user gives it, and the program as it was found."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from ..core.definitions import is_chosen
from .capabilities import Artefact, Environment
from .corpus import Corpus
from .evidence import Candidate
from .model import Model
from .specification import Specification
from .statements import Statements

Language = Literal["python", "c", "executable"]

USUAL_METHODS = (
    "partition",
    "random",
    "search",
    "path",
    "laws",
    "performance",
    "reliability",
    "mutation",
)
METHODS = (*USUAL_METHODS, "robustness")


class SuiteRequest(Model):
    """Makes a job a run of the existing suite. `replay` has the ids of each lane's tests."""

    arguments: tuple[str, ...] = ()
    changed: bool = False
    replay: tuple[tuple[str, ...], ...] | None = None


class MutationRequest(Model):
    """Makes a job one of mutation testing. `arguments` are pytest's."""

    arguments: tuple[str, ...] = ()
    # Only the mutants in these ranges of lines, by file; and only those with these ids.
    lines: dict[str, tuple[tuple[int, int], ...]] | None = None
    only: tuple[str, ...] | None = None
    fill: bool = False
    fail_under: float = 0.0
    timeout: float = 1.0
    # Tests that maest has written, by path, to be put into the copies.
    added: dict[Annotated[str, Field(pattern=r"^maest-fill/\w+\.py$")], str] = {}


_Callable = Annotated[str, Field(pattern=r"^[^\W\d][\w.]*:[^\W\d][\w.]*$")]
_Dotted = Annotated[str, Field(pattern=r"^[^\W\d]\w*(\.\w+)+$")]


class Aids(Model):
    """Functions to call before any import; to make a class's objects; to stand in for others."""

    setup: tuple[_Callable, ...] = ()
    factories: dict[_Dotted, _Callable] = {}
    fakes: dict[_Dotted, _Callable] = {}


class Job(Model):
    id: str
    root: str
    targets: tuple[str, ...] = ()
    language: Language = "python"
    cflags: tuple[str, ...] = ()
    # The doctests and annotations in the source itself.
    specification: Artefact = Artefact(type="specification", format="inline")
    python: str
    out: str = ""
    budget: float | None = Field(default=None, gt=0)
    jobs: int = Field(default=1, ge=1)
    seed: int = 0
    confined: bool = True
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    suite: SuiteRequest | None = None
    mutation: MutationRequest | None = None
    # The ids of mutants that the project's own tests are known to miss. A job that `fills` writes
    # tests for nothing else.
    survivors: tuple[str, ...] = ()
    fills: bool = False
    statements: Statements = Statements()
    spec: Specification = Specification()
    # The folder that holds the other version.
    against: str = ""
    # The roles of the built-in testers to use.
    methods: tuple[str, ...] = USUAL_METHODS
    criterion: Literal["branch", "def-use"] = "branch"
    aids: Aids = Aids()
    # The settings module with which to set Django up, should a target import Django.
    django: str = ""
    # Whether to write tests also for what the project's own tests reach.
    ignores_suite: bool = False
    corpus: Corpus = Corpus()
    # Static testing only.
    static: bool = False
    # Whether that includes each function's paths.
    paths: bool = False
    earlier_faults: tuple[Candidate, ...] = ()
    # On a cluster: whose it is, the hash of its `Bundle`, and what an agent needs to run that.
    user: str = ""
    project: str = Field(default="", pattern=r"^[\w.-]{0,100}$")
    bundle: str = Field(default="", pattern="^([0-9a-f]{64})?$")
    environment: Environment = Environment()

    @property
    def command(self) -> str:
        return (
            "run"
            if self.suite
            else "mutate"
            if self.mutation
            else "analyze"
            if self.static
            else "test"
        )


class Problem(Model):
    """Why a target could not be tested."""

    target: str
    message: str


_Goals = tuple[int, ...]


class Recipe(Model):
    """How a C file's tests are built: they include one file, and are linked with the `others`."""

    compiler: str
    includes: str
    flags: tuple[str, ...]
    others: tuple[str, ...]
    libraries: tuple[str, ...]
    stubs: str


class Module(Model):
    name: str
    file: str
    # Folders that a test must add to sys.path to import it.
    roots: tuple[str, ...] = ()
    # The functions and classes that were asked for; none means the whole module.
    only: tuple[str, ...] = ()
    branches: tuple[int, ...] = ()
    documented: tuple[str, ...] = ()
    uses_sets: bool = False
    # On import, which fails a test file where warnings are errors.
    may_warn: bool = False
    # The settings module with which Django was set up before it was imported.
    django: str = ""
    # The SHA-256 of its file.
    digest: str = ""
    # Goals, with the lines that ran if any is reached; and lines, with each branch's goals.
    blocks: tuple[tuple[_Goals, tuple[int, ...]], ...] = ()
    forks: tuple[tuple[int, tuple[_Goals, ...]], ...] = ()
    recipe: Recipe | None = None

    def includes(self, qualname: str) -> bool:
        return is_chosen(qualname, self.only)


class Unit(Model):
    module: str
    qualname: str
    spans: tuple[tuple[int, int], ...]
    calls: tuple[str, ...] = ()
    goals: tuple[int, ...] = ()
    branches: tuple[int, ...] = ()
    # Whether a test may call it directly. Other units are reached through their callers.
    is_entry: bool = True
    # The goals of def-use coverage.
    pairs: tuple[int, ...] = ()
    # Against the other version: its code, or something that it reads.
    is_changed: bool = False
    has_conditions: bool = False
    digest: str = ""
    # By goal, its condition in a few words.
    labels: dict[int, str] = {}
    # The classes, other than Python's own, whose objects it needs.
    needs: tuple[str, ...] = ()
    # What it takes that cannot be made.
    obstacle: str = ""
    # Whether a solver may find undefined behaviour in it, even when every branch is covered.
    has_hazards: bool = False

    @property
    def name(self) -> str:
        return f"{self.module}.{self.qualname}"


class Survey(Model):
    kind: Literal["survey"] = "survey"
    modules: tuple[Module, ...] = ()
    units: tuple[Unit, ...] = ()
    problems: tuple[Problem, ...] = ()
    goal_count: int = 0
    reached_on_import: tuple[int, ...] = ()
    # The goals that the project's own tests reach; and those that follow a check of a type.
    reached_by_suite: tuple[int, ...] = ()
    type_checks: tuple[int, ...] = ()
    # A hash of the specification's source, and of what the project's own tests reach.
    context: str = ""
    import_seconds: float = 0.0
    # How many of the units are commands, whose every case takes a process.
    commands: int = 0
    # A module, a name in it, and how it no longer takes calls that the other version did.
    narrowed: tuple[tuple[str, str, str], ...] = ()

    @cached_property
    def module(self) -> dict[str, Module]:
        return {module.name: module for module in self.modules}

    @cached_property
    def unit(self) -> dict[str, Unit]:
        return {unit.name: unit for unit in self.units}

    @cached_property
    def chosen(self) -> list[Unit]:
        """The units that the job is about."""
        return [unit for unit in self.units if self.module[unit.module].includes(unit.qualname)]

    @cached_property
    def labels(self) -> dict[int, str]:
        return {goal: label for unit in self.units for goal, label in unit.labels.items()}

    @cached_property
    def called(self) -> frozenset[str]:
        return frozenset(name for unit in self.units for name in unit.calls if name != unit.name)

    @cached_property
    def branches(self) -> frozenset[int]:
        outside = [goal for module in self.modules if not module.only for goal in module.branches]
        return frozenset([*outside, *(goal for unit in self.chosen for goal in unit.branches)])

    @cached_property
    def _units_by_file(self) -> dict[str, list[Unit]]:
        found: dict[str, list[Unit]] = {module.file: [] for module in self.modules}
        for unit in self.units:
            found[self.module[unit.module].file].append(unit)
        return found

    def unit_at(self, file: str, line: int) -> Unit | None:
        units = self._units_by_file.get(file, [])
        return next((u for u in units for first, last in u.spans if first <= line <= last), None)
