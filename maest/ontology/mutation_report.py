"""The result of `maest mutate`, in Stryker's mutation-testing-report-schema, with fields added."""

from __future__ import annotations

from collections import Counter
from typing import Literal

from .model import Model
from .mutation import DETECTED, UNDETECTED, Status
from .program import Problem
from .report import AnalysisReport, Exchange, Report, RunReport, WrittenFile


class Position(Model):
    """Both count from 1; a column counts characters."""

    line: int
    column: int


class Location(Model):
    """The end is the first character after it."""

    start: Position
    end: Position


class MutantResult(Model):
    id: str
    mutatorName: str
    replacement: str
    location: Location
    status: Status
    statusReason: str = ""
    killedBy: tuple[str, ...] = ()
    testsCompleted: int = 0
    static: bool = False
    description: str = ""
    function: str = ""
    # After `--fill`, whether a written test kills it. Its status stays the suite's own.
    filled: bool = False


class MutatedFile(Model):
    language: str = "python"
    source: str
    mutants: tuple[MutantResult, ...]

    def diff(self, mutant: MutantResult) -> list[str]:
        """The lines that it takes away, after "-", and those that it puts there, after "+"."""
        start, end = mutant.location.start, mutant.location.end
        old = self.source.split("\n")[start.line - 1 : end.line]
        new = old[0][: start.column - 1] + mutant.replacement + old[-1][end.column - 1 :]
        margin = min(len(line) - len(line.lstrip()) for line in old if line.strip())
        signed = [*(("-", line) for line in old), *(("+", line) for line in new.split("\n"))]
        return [f"{sign} {line[margin:]}" for sign, line in signed]


class NamedTest(Model):
    id: str
    name: str


class TestFile(Model):
    __test__ = False

    tests: tuple[NamedTest, ...]


class MutationReport(Model):
    job: str
    kind: Literal["mutation-report"] = "mutation-report"
    schemaVersion: str = "2"
    # For the colours of Stryker's viewers; the gate is `fail_under`.
    thresholds: dict[str, int] = {"high": 80, "low": 60}
    files: dict[str, MutatedFile] = {}
    testFiles: dict[str, TestFile] = {}
    targets: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    # Whether it was asked for some mutants only, so that there may well be none.
    is_selective: bool = False
    fail_under: float = 0.0
    seconds: float = 0.0
    interrupted: bool = False
    # How many verdicts are those of an earlier job, which was interrupted.
    resumed: int = 0
    flaky: tuple[str, ...] = ()
    # Whether `--fill` has searched, and what it wrote.
    is_filled: bool = False
    written: tuple[WrittenFile, ...] = ()
    problems: tuple[Problem, ...] = ()
    undone: tuple[str, ...] = ()
    messages: dict[str, int] = {}
    transcript: tuple[Exchange, ...] = ()

    @property
    def mutants(self) -> list[tuple[str, MutantResult]]:
        return [(name, mutant) for name, file in self.files.items() for mutant in file.mutants]

    @property
    def survivors(self) -> list[tuple[str, MutantResult]]:
        """Those that no test reaches are among them."""
        return [(name, mutant) for name, mutant in self.mutants if mutant.status in UNDETECTED]

    @property
    def counts(self) -> Counter[str]:
        return Counter(mutant.status for _, mutant in self.mutants)

    @property
    def score(self) -> float | None:
        """The percentage detected, of those that have a verdict."""
        counts = self.counts
        detected, undetected = (sum(counts[s] for s in kind) for kind in (DETECTED, UNDETECTED))
        return 100 * detected / (detected + undetected) if detected + undetected else None

    @property
    def misses_gate(self) -> bool:
        return (score := self.score) is not None and score < self.fail_under

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        if self.undone:
            return 3
        if self.misses_gate:
            return 1
        return 2 if self.problems or not (self.files or self.is_selective) else 0


AnyReport = Report | RunReport | AnalysisReport | MutationReport
