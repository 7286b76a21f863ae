"""The work of running an existing suite. A test is known by its position in pytest's own order.

What there is one of for each test is a tuple, which takes a tenth of a model's memory.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..core.outcomes import FAILURES
from .model import Model
from .reasoning import Course, Doubt, ModuleRisk

Outcome = Literal["passed", "failed", "error", "skipped", "xfailed", "xpassed"]
Instability = Literal["", "flaky", "order-dependent"]


class Collect(Model):
    kind: Literal["collect"] = "collect"


class Suite(Model):
    """With a `status`, pytest has ended. Tests of one group share a fixture, and stay together."""

    kind: Literal["suite"] = "suite"
    tests: tuple[str, ...] = ()
    groups: tuple[int, ...] = ()
    most_failures: int = 0
    serial_because: str = ""
    errors: tuple[tuple[str, str], ...] = ()
    status: int | None = None
    # On a cluster: who collected it, whether pytest's own verdict needs the results of all the
    # tests, and what pytest has printed by its end.
    agent: str = ""
    is_gated: bool = False
    output: str = ""


class CheckFacts(Model):
    """Which of the facts with this content hash no longer hold?"""

    kind: Literal["check-facts"] = "check-facts"
    facts: str


class Changes(Model):
    """`loaded` are the keys of the modules that every test now has imported before it runs."""

    kind: Literal["changes"] = "changes"
    stale: tuple[int, ...]
    loaded: tuple[str, ...]


class FindClues(Model):
    """`facts` are about code, and no longer hold."""

    kind: Literal["find-clues"] = "find-clues"
    facts: tuple[str, ...]


class Clues(Model):
    """Where some edits are likely to show. Each is named as the key of a fact about code is.

    `subjects` are what edits outside function bodies define. `users` are the functions that
    mention or are those. `echoes` say how far a function has the words of the edited lines.
    """

    kind: Literal["clues"] = "clues"
    subjects: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    echoes: dict[str, float] = {}


class Prioritize(Model):
    kind: Literal["prioritize"] = "prioritize"
    suite: Suite


class Order(Model):
    """`seconds`, `reasons` and `priorities` are by test. A new test takes -1 seconds."""

    kind: Literal["order"] = "order"
    groups: tuple[tuple[int, ...], ...]
    urgent: int = 0
    seconds: tuple[float, ...]
    reasons: tuple[str, ...]
    priorities: tuple[float, ...] = ()
    # How the tests that failed last time did, and which tests are known to be unstable.
    known_failures: dict[int, str] = {}
    unstable: dict[int, Instability] = {}
    # Facts about function bodies as they were when their tests last passed.
    earlier_code: tuple[str, ...] = ()

    def planned(self) -> set[int]:
        return {index for group in self.groups for index in group}


class RunTests(Model):
    """In the agent's own lane, unless one is named. Failures, and `held` tests, await a verdict."""

    kind: Literal["run-tests"] = "run-tests"
    groups: tuple[tuple[int, ...], ...]
    lane: str = ""
    seconds: float = 1e9
    most_failures: int = 0
    held: tuple[int, ...] | None = ()
    revert: tuple[str, ...] = ()
    # For a run that only its outcomes are wanted of: pytest's tracebacks are slow to make.
    brief: bool = False


class Attempt(NamedTuple):
    """`depends` is a hexadecimal mask over the batch's facts; `detail` is for a cluster."""

    test: int
    lane: str
    outcome: Outcome
    message: str
    started: float
    seconds: float
    depends: str = ""
    detail: str = ""

    @property
    def is_failure(self) -> bool:
        return self.outcome in FAILURES


class Attempts(Model):
    """`facts` and `shared` are content hashes; they are empty if the lane has `ended`."""

    kind: Literal["attempts"] = "attempts"
    agent: str
    results: tuple[Attempt, ...] = ()
    facts: str = ""
    shared: str = ""
    ended: bool = False
    stop: Literal["", "exit", "interrupted"] = ""


class LeaveOut(Model):
    kind: Literal["leave-out"] = "leave-out"
    tests: tuple[int, ...]


class CloseLanes(Model):
    """Answered with the errors in tearing down what outlived the batches, and its `facts`."""

    kind: Literal["close-lanes"] = "close-lanes"


class Publish(Model):
    """These attempts, by lane and test, are the ones that count; pytest may now report them."""

    kind: Literal["publish"] = "publish"
    attempts: tuple[tuple[str, int], ...]


class EndRun(Model):
    kind: Literal["end-run"] = "end-run"


class Counted(NamedTuple):
    """The one result of a test."""

    id: str
    attempt: Attempt
    agent: str
    number: int = 1
    instability: Instability = ""
    facts: str = ""
    shared: str = ""
    # False for a failure that could not be rechecked.
    is_settled: bool = True


class Learn(Model):
    kind: Literal["learn"] = "learn"
    results: tuple[Counted, ...]
    # The hash of further facts that every one of them depends on.
    closing: str = ""


class Learned(Model):
    kind: Literal["learned"] = "learned"
    warnings: tuple[Doubt, ...] = ()
    risks: tuple[ModuleRisk, ...] = ()
    learning: tuple[Course, ...] = ()
