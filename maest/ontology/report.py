"""The result of a job. Stored in `.maest/`, and what `--json` writes."""

from __future__ import annotations

from typing import Literal

from .evidence import Oracle, Stop
from .model import Model
from .program import Problem

Verdict = Literal["passed", "failed", "affected", "blocked", "timed_out", "lost", "not_run"]


class Fault(Model):
    unit: str
    entry: str
    oracle: Oracle
    call: str
    message: str
    expected: str
    actual: str
    file: str
    line: int
    # Other calls that fail, likely for the same reason.
    also: tuple[str, ...] = ()
    # A pytest node id.
    reproducer: str = ""
    # The call in the form that later jobs replay; empty for a docstring example.
    case: str = ""


class UnitResult(Model):
    name: str
    verdict: Verdict
    # The paper's class: 0 calls no other unit, and the rest call only lower ones.
    level: int
    covered: int
    branches: int
    tests: int
    failed_by: tuple[str, ...] = ()


class Coverage(Model):
    covered: int = 0
    branches: int = 0


class TesterResult(Model):
    __test__ = False

    name: str
    cases: int
    kept: int
    seconds: float


class Stopped(Model):
    """A call that was stopped. There is one for each unit and kind, however many there were."""

    unit: str
    kind: Stop
    detail: str
    call: str


class WrittenFile(Model):
    path: str
    tests: int
    verified: int = 0
    reproducers: bool = False
    # The file that would have been written, had it been maest's to overwrite.
    instead_of: str = ""


class Report(Model):
    job: str
    targets: tuple[str, ...] = ()
    seed: int = 0
    seconds: float = 0.0
    interrupted: bool = False
    units: tuple[UnitResult, ...] = ()
    faults: tuple[Fault, ...] = ()
    coverage: Coverage = Coverage()
    testers: tuple[TesterResult, ...] = ()
    stopped: tuple[Stopped, ...] = ()
    problems: tuple[Problem, ...] = ()
    # Work that maest itself failed to do.
    undone: tuple[str, ...] = ()
    files: tuple[WrittenFile, ...] = ()
    messages: dict[str, int] = {}

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        if self.undone:
            return 3
        if self.faults:
            return 1
        return 2 if self.problems or not self.units else 0
