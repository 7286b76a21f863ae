"""The work of mutation testing. Paths are from the project's root."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..core.mutants import Mutant
from .model import Model
from .program import Problem

# As Stryker's report schema has them.
Status = Literal["Killed", "Timeout", "Survived", "NoCoverage", "CompileError", "Pending"]
DETECTED, UNDETECTED = ("Killed", "Timeout"), ("Survived", "NoCoverage")


class MakeMutants(Model):
    """Answered by `Mutants`."""

    kind: Literal["make-mutants"] = "make-mutants"


class Mutants(Model):
    """`fingerprint` changes with any file of the project, and with its packages."""

    kind: Literal["mutants"] = "mutants"
    sources: dict[str, str] = {}
    mutants: tuple[Mutant, ...] = ()
    problems: tuple[Problem, ...] = ()
    fingerprint: str = ""


class TakeBaseline(Model):
    """Runs the suite unmutated, with probes in these files. Answered by a `Baseline`."""

    kind: Literal["take-baseline"] = "take-baseline"
    files: tuple[str, ...]


class Baseline(Model):
    """A test's hexadecimal mask picks out the `facts` about the functions that it ran.

    `shared` facts are about the top level of each module that the suite imports.
    """

    kind: Literal["baseline"] = "baseline"
    tests: tuple[str, ...]
    seconds: tuple[float, ...]
    masks: tuple[str, ...]
    facts: tuple[str, ...]
    shared: tuple[str, ...]
    flaky: tuple[str, ...] = ()


class Fate(NamedTuple):
    """`tests` is how many ran on it. `spared` are some that passed, where another killed it."""

    mutant: str
    status: Status
    tests: int = 0
    killers: tuple[str, ...] = ()
    spared: tuple[str, ...] = ()
    reason: str = ""
    # Whether it takes effect on import.
    is_static: bool = False
    # Whether its tests mostly wait, and are left to do so beside those of other mutants.
    is_put_off: bool = False

    @property
    def is_slow(self) -> bool:
        """Its verdict comes last, when it is put off or its one killer needs all its time."""
        return self.status == "Pending" and (self.is_put_off or bool(self.killers))


class TryMutants(Model):
    """Answered by the `Fates` of those that are begun within the `seconds`.

    To `study` a mutant is to go on after the first test that kills it.
    """

    kind: Literal["try-mutants"] = "try-mutants"
    files: tuple[str, ...]
    mutants: tuple[Mutant, ...]
    seconds: float
    flaky: tuple[str, ...] = ()
    study: bool = False
    # For each mutant, how an earlier batch left it, if it is slow.
    slow: tuple[Fate, ...] = ()


class Fates(Model):
    kind: Literal["fates"] = "fates"
    fates: tuple[Fate, ...] = ()
    flaky: tuple[str, ...] = ()


class Lesson(NamedTuple):
    file: str
    function: str
    killers: tuple[str, ...]
    spared: tuple[str, ...]
    is_studied: bool


class Train(Model):
    """For the test-case agents. Answered by `Learned`."""

    kind: Literal["train"] = "train"
    baseline: Baseline
    lessons: tuple[Lesson, ...]
