"""Cases, and what happened when they ran. A `case` is the text that `core.cases` reads."""

from __future__ import annotations

from typing import Literal

from ..core.breaches import DOUBTFUL, Breach
from ..core.goals import Rank
from .model import Model
from .suggestions import Suggestion

Place = tuple[str, int]
Stop = Literal["blocked", "timed_out", "out_of_memory", "exited", "crashed", "lost"]
Oracle = Literal[
    "doctest", "return_annotation", "defined_names", "no_crash", "unintended_exception",
    "termination", "law", "specification", "contradiction", "differential", "performance",
    "reliability", "robustness", "memory", "undefined_behaviour", "assertion",
]  # fmt: skip

# These need no experiment of their own: a plain replay shows them.
REPLAYED = ("doctest", "return_annotation", "defined_names", "no_crash")
# These take a second to confirm.
SLOW = ("termination", "performance")


class Assignment(Model):
    """A unit's part in a tester's turn. `limit` is the seconds that one case may take."""

    unit: str
    share: float = 1.0
    limit: float = 0.05
    cautious: bool = False
    given: tuple[Suggestion, ...] = ()


class Candidate(Model):
    case: str
    entry: str
    rank: Rank
    goals: tuple[int, ...]
    # Names the fault that the case seems to show, the same for every case that shows it.
    suspicion: str = ""
    # Where the docstring example, or the row of a table, stands that the case repeats.
    example: str = ""
    makes_object: bool = False
    tester: str = ""
    # By the positions that lead to an argument, as in "0.1", the name of its parameter.
    names: dict[str, str] = {}
    # Whether the last job wrote it as a test.
    was_written: bool = False
    # The faulty units that were replaced by stubs as it ran.
    stubs: tuple[str, ...] = ()
    # The mutants for which it is kept.
    kills: tuple[str, ...] = ()
    # The kinds of aside that its test must assert in order to kill them.
    asserts: tuple[str, ...] = ()

    @property
    def oracle(self) -> str:
        """Empty unless an oracle's own experiment is what confirms the suspicion."""
        return self.suspicion.partition(" ")[0] if " #" in self.suspicion else ""


class Effort(Model):
    unit: str
    runs: int = 0
    duplicates: int = 0
    completed: int = 0
    gained: int = 0
    seconds: float = 0.0
    exhausted: bool = False
    stops: dict[Stop, int] = {}


class Incident(Model):
    """A case that was stopped. `detail` completes "it tried to ..."."""

    unit: str
    kind: Stop
    detail: str
    case: str
    # The function that a fake could stand in for.
    through: str = ""


class Check(Model):
    """After the step `after`, `subject` stands in `relation` to `expected`."""

    after: int
    subject: str
    relation: Literal["equals", "nan", "instance", "callable"]
    expected: str


class Observation(Model):
    outcome: Literal["returned", "raised", "unstable"] | Stop
    detail: str = ""
    exception: str = ""
    deliberate: bool = False
    stack: tuple[Place, ...] = ()
    finishes: tuple[Literal["", "list", "take", "await", "collect"], ...] = ()
    checks: tuple[Check, ...] = ()
    # The name of the class of each step's value.
    types: tuple[str, ...] = ()
    # By kind, what a test asserts only to kill a mutant: an exception's message, a warning, output.
    asides: tuple[tuple[str, str], ...] = ()
    warned: bool = False
    seeded: bool = False
    unset: tuple[str, ...] = ()
    # A return annotation that the result broke.
    promised: str = ""
    returned: str = ""
    returned_type: str = ""
    # Whether a specification said what the last step was to give.
    specified: bool = False
    breach: Breach | None = None
    # Of a program that is not Python: the lines of its test.
    source: tuple[str, ...] = ()


class Replay(Model):
    """Each distinct thing that a case did, over its runs in different surroundings."""

    candidate: Candidate
    observations: tuple[Observation, ...]

    @property
    def is_stable(self) -> bool:
        endings = {(seen.outcome, seen.exception, seen.finishes) for seen in self.observations}
        return len(endings) == 1 and self.observations[0].outcome in ("returned", "raised")


class ExampleResult(Model):
    source: str
    want: str
    raises: str
    line: int
    got: str
    # Whether what it gave was printed, rather than being its value.
    printed: bool = False
    # Whether its value equals the one shown, however it is printed.
    equal: bool = False
    raised: str = ""
    exception_classes: tuple[str, ...] = ()
    stack: tuple[Place, ...] = ()
    entered: tuple[Place, ...] = ()
    # The names of its module that the example may be using.
    globals: tuple[str, ...] = ()


class DocstringRun(Model):
    module: str
    qualname: str
    results: tuple[ExampleResult, ...]


class Script(Model):
    """A doctest example, after those that lead up to it."""

    module: str
    globals: tuple[str, ...]
    setup: tuple[str, ...]
    source: str
    want: str
    raises: str
    prints: bool


class Claim(Model):
    """Something that an oracle says should hold, and what each run gave."""

    oracle: Oracle
    entry: str
    holder: str
    place: Place
    expected: str
    observed: tuple[str, ...]
    case: str = ""
    finishes: tuple[str, ...] = ()
    seeded: bool = False
    # What a function returned against its annotation: as a value, if it can be written as one.
    wrong_value: str = ""
    wrong_type: str = ""
    script: Script | None = None
    results: tuple[ExampleResult, ...] = ()
    # The other units that the run went through, which may be the ones at fault.
    through: tuple[str, ...] = ()
    breach: Breach | None = None

    @property
    def grade(self) -> int:
        return self.breach.grade if self.breach else 0

    @property
    def is_fault(self) -> bool:
        return self.grade < DOUBTFUL and self.oracle != "contradiction"


class TestCase(Model):
    """A case that behaved the same in every run, with what a test of it should assert."""

    __test__ = False

    candidate: Candidate
    observation: Observation
    verified: bool = False
    # Comments on what it is for.
    purposes: tuple[str, ...] = ()
