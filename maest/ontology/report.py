"""The result of a job. Stored in `.maest/`, and what `--json` writes."""

from __future__ import annotations

from typing import Literal

from ..core.outcomes import FAILURES
from .analysis import Anomaly, Evaluation, Metrics
from .evidence import Oracle, Stop
from .model import Model
from .program import Problem
from .reasoning import Course, Doubt, ModuleRisk
from .suite import Instability, Outcome

# pytest's exit statuses.
_INTERNAL_ERROR, _USAGE_ERROR, _NOTHING_COLLECTED = 3, 4, 5

Context = Literal["unit", "integration", "system"]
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
    # A file and a test in it, as pytest names one.
    reproducer: str = ""
    # The call in the form that later jobs replay; empty for a docstring example.
    case: str = ""
    # What `maest accept` takes.
    id: str = ""
    context: Context = "unit"
    # Why the input is taken to be legitimate, or why it may not be.
    evidence: str = ""
    stubs: tuple[str, ...] = ()

    @property
    def headline(self) -> str:
        return self.message.partition(": expected ")[0]


class UnitResult(Model):
    name: str
    verdict: Verdict
    # The paper's class: 0 calls no other unit, and the rest call only lower ones.
    level: int
    covered: int
    branches: int
    tests: int
    failed_by: tuple[str, ...] = ()
    context: Context = "unit"
    stubs: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    # What it takes that cannot be made.
    obstacle: str = ""


class FileCoverage(Model):
    """Lines, for one test or, where `test` is empty, for a whole run."""

    test: str = ""
    file: str
    covered: tuple[int, ...]
    missed: tuple[int, ...]


class SourceCoverage(FileCoverage):
    """Of the file with this SHA-256. By line, `branches` has how many are covered, of how many."""

    digest: str = ""
    branches: dict[int, tuple[int, int]] = {}


class Exchange(Model):
    """A job's nth message. Of a long job, only the first and the last are kept."""

    number: int
    seconds: float
    sender: str
    receiver: str
    performative: str
    content: str


class Coverage(Model):
    covered: int = 0
    branches: int = 0


class PairCoverage(Model):
    covered: int
    pairs: int


class Hint(Model):
    """An entry under `[tool.maest.fakes]` or `.factories` that would open up these units."""

    setting: str
    subject: str
    branches: int
    units: tuple[str, ...]


class TesterResult(Model):
    __test__ = False

    name: str
    cases: int
    kept: int
    seconds: float
    # What went wrong with an add-on tester, which is no failure of the job.
    problem: str = ""
    duplicates: int = 0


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
    # What builds and runs it in the project's folder, unless pytest does. It takes a test's name.
    command: str = ""


class Report(Model):
    job: str
    kind: Literal["report"] = "report"
    targets: tuple[str, ...] = ()
    seed: int = 0
    seconds: float = 0.0
    interrupted: bool = False
    units: tuple[UnitResult, ...] = ()
    faults: tuple[Fault, ...] = ()
    # Weaker findings, likeliest first. Like the anomalies, they leave the exit status alone.
    worth_a_look: tuple[Fault, ...] = ()
    contradictions: tuple[Fault, ...] = ()
    accepted: tuple[str, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()
    metrics: tuple[Metrics, ...] = ()
    coverage: Coverage = Coverage()
    # How many of the covered branches the project's own tests reach.
    covered_by_suite: int = 0
    sources: tuple[SourceCoverage, ...] = ()
    def_use: PairCoverage | None = None
    hints: tuple[Hint, ...] = ()
    # Units with no test, which the budget left hardly tried.
    out_of_time: tuple[str, ...] = ()
    testers: tuple[TesterResult, ...] = ()
    stopped: tuple[Stopped, ...] = ()
    problems: tuple[Problem, ...] = ()
    # Work that maest itself failed to do.
    undone: tuple[str, ...] = ()
    files: tuple[WrittenFile, ...] = ()
    messages: dict[str, int] = {}
    transcript: tuple[Exchange, ...] = ()

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        if self.undone:
            return 3
        if self.faults:
            return 1
        return 2 if self.problems or self.contradictions or not self.units else 0


class AnalysisReport(Model):
    """Of `maest analyze`."""

    job: str
    kind: Literal["analysis-report"] = "analysis-report"
    anomalies: tuple[Anomaly, ...] = ()
    accepted: tuple[str, ...] = ()
    metrics: tuple[Metrics, ...] = ()
    evaluations: tuple[Evaluation, ...] = ()
    problems: tuple[Problem, ...] = ()
    undone: tuple[str, ...] = ()
    messages: dict[str, int] = {}
    transcript: tuple[Exchange, ...] = ()

    @property
    def exit_status(self) -> int:
        return 3 if self.undone else 1 if self.anomalies else 2 if self.problems else 0


class RanTest(Model):
    """`attempt` counts a recheck, and each agent lost. `reason` is why it ran when it did."""

    id: str
    outcome: Outcome
    agent: str = ""
    attempt: int = 1
    seconds: float = 0.0
    message: str = ""
    instability: Instability = ""
    reason: str = ""
    priority: float = 0.0
    # In pytest's own order, from 0.
    position: int | None = None


class NotRun(Model):
    id: str
    reason: str


class RunReport(Model):
    """Of `maest run`, or of another runner's run that `maest record` took in."""

    job: str
    kind: Literal["run-report"] = "run-report"
    arguments: tuple[str, ...] = ()
    seconds: float = 0.0
    interrupted: bool = False
    tests: tuple[RanTest, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    # What each process ran, as positions in `tests`.
    lanes: tuple[tuple[int, ...], ...] = ()
    serial_because: str = ""
    pytest_status: int = 0
    coverage: tuple[FileCoverage, ...] = ()
    # From a cluster: what pytest said of the failures.
    output: str = ""
    already_recorded: tuple[str, ...] = ()
    warnings: tuple[Doubt, ...] = ()
    # The riskiest modules, as they were judged before the run.
    risks: tuple[ModuleRisk, ...] = ()
    learning: tuple[Course, ...] = ()
    undone: tuple[str, ...] = ()
    messages: dict[str, int] = {}
    transcript: tuple[Exchange, ...] = ()

    @property
    def failures(self) -> list[RanTest]:
        return [test for test in self.tests if test.outcome in FAILURES]

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        if self.undone or self.pytest_status == _INTERNAL_ERROR:
            return 3
        if self.pytest_status in (_USAGE_ERROR, _NOTHING_COLLECTED) and not self.failures:
            return 2
        return int(bool(self.failures or self.pytest_status))
