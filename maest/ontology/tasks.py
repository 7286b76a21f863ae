"""The work that agents ask of each other. Each kind of work is followed by its result."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from . import learning, mutation, suite
from .analysis import Analyse, Analysis
from .capabilities import Capability
from .corpus import Corpus
from .evidence import Assignment, Candidate, Claim, DocstringRun, Effort, Incident, Replay, TestCase
from .model import Model
from .mutation_report import MutationReport
from .program import Job, Survey
from .rankings import RiskReport
from .report import RunReport, TesterResult
from .suggestions import ShowUnits, Suggest, Suggestion, Suggestions, UnitViews


class Plan(Model):
    kind: Literal["plan"] = "plan"


class Finding(Model):
    """A claim that failed, and the others that are put down to the same fault."""

    claim: Claim
    also: tuple[Claim, ...] = ()


class Tally(Model):
    """What a job's search did."""

    testers: tuple[TesterResult, ...] = ()
    incidents: tuple[Incident, ...] = ()
    undone: tuple[str, ...] = ()
    # By unit, the stubs against which it passed.
    stubbed: dict[str, tuple[str, ...]] = {}
    # The units that the budget left hardly tried.
    starved: tuple[str, ...] = ()
    # For the next job to start from.
    corpus: Corpus = Corpus()


class Conclusion(Model):
    kind: Literal["conclusion"] = "conclusion"
    survey: Survey
    classes: tuple[tuple[str, ...], ...] = ()
    findings: tuple[Finding, ...] = ()
    tests: tuple[TestCase, ...] = ()
    tally: Tally = Tally()
    analysis: Analysis = Analysis()


class MutationResult(Model):
    """`fill` has the tests that kill survivors, which are the user's side to write."""

    kind: Literal["mutation-result"] = "mutation-result"
    report: MutationReport
    fill: Conclusion | None = None


class Inspect(Model):
    """Answered by a `Survey`."""

    kind: Literal["inspect"] = "inspect"


class Exercise(Model):
    """Test these units. The `last` of a job also settles the suite."""

    kind: Literal["exercise"] = "exercise"
    units: tuple[str, ...]
    seconds: float
    last: bool = False
    # Units in which static testing found an anomaly that an input might confirm.
    anomalous: tuple[str, ...] = ()
    # In a job's first: what the last one left, and the units that need no search again.
    corpus: Corpus | None = None
    settled: tuple[str, ...] = ()


class Verdicts(Model):
    kind: Literal["verdicts"] = "verdicts"
    failed: tuple[Claim, ...] = ()
    # By `module:line`, whether each doctest example that could be judged was met.
    examples: dict[str, bool] = {}
    tests: tuple[TestCase, ...] = ()
    tally: Tally = Tally()


class Generate(Model):
    """A tester's turn; or else a trial of the cases that an add-on has `given` for one unit."""

    kind: Literal["generate"] = "generate"
    tester: str
    method: Capability
    assignments: tuple[Assignment, ...]
    seconds: float
    given: tuple[Suggestion, ...] = ()
    recalled: tuple[Candidate, ...] = ()
    # How many turns there may be at once.
    lanes: int = 1


class Gain(Model):
    kind: Literal["gain"] = "gain"
    efforts: tuple[Effort, ...]
    incidents: tuple[Incident, ...]
    suspects: tuple[Candidate, ...]
    ranks: str
    cases: int
    refusals: tuple[str, ...] = ()


class Quarry(Model):
    """To kill: the `survivors`; and unless it `fills`, any mutant outside the `covered` goals."""

    killed: tuple[str, ...]
    survivors: tuple[str, ...]
    covered: tuple[int, ...]
    fills: bool
    # The units whose known cases have been tried on the mutants already.
    revisited: tuple[str, ...] = ()


class Propose(Model):
    """`ranks` has a digit for each goal, saying how well it is reached already."""

    kind: Literal["propose"] = "propose"
    assignments: tuple[Assignment, ...]
    seconds: float
    seed: str
    seeds: tuple[str, ...]
    ranks: str
    suspicions: tuple[str, ...]
    examples_taken: tuple[str, ...]
    given: tuple[Suggestion, ...] = ()
    recalled: tuple[Candidate, ...] = ()
    quarry: Quarry | None = None


class Proposals(Model):
    kind: Literal["proposals"] = "proposals"
    candidates: tuple[Candidate, ...] = ()
    efforts: tuple[Effort, ...] = ()
    incidents: tuple[Incident, ...] = ()
    # The docstrings whose examples the tester went through, which no later turn need repeat.
    examples_taken: tuple[str, ...] = ()
    # Why some of the given cases could not be tried.
    refusals: tuple[str, ...] = ()


class Select(Model):
    """For a `settled` unit, the tests stay those that were written last time."""

    kind: Literal["select"] = "select"
    settled: tuple[str, ...] = ()


class Selection(Model):
    kind: Literal["selection"] = "selection"
    cases: tuple[Candidate, ...]
    others: tuple[Candidate, ...] = ()


class Execute(Model):
    kind: Literal["execute"] = "execute"
    suspects: tuple[Candidate, ...] = ()
    docstrings: tuple[tuple[str, str], ...] = ()
    suite: tuple[Candidate, ...] = ()
    # Whether to start more interpreters, as a failing example needs. Done once, at the end.
    settle: bool = False
    # The units to replace by stubs, where they can be, when others' examples call them.
    faulty: tuple[str, ...] = ()
    # Tests to write down and run under pytest.
    drafts: tuple[TestCase, ...] = ()


class Evidence(Model):
    """Also the work that an oracle is given."""

    kind: Literal["evidence"] = "evidence"
    suspects: tuple[Replay, ...] = ()
    docstrings: tuple[DocstringRun, ...] = ()
    suite: tuple[Replay, ...] = ()
    # The cases of the drafts that failed.
    failing: tuple[str, ...] = ()


class Expectations(Model):
    """Also the work that validation is given, with the examples judged earlier in the job."""

    kind: Literal["expectations"] = "expectations"
    claims: tuple[Claim, ...] = ()
    tests: tuple[TestCase, ...] = ()
    examples: dict[str, bool] = {}


Work = (
    Plan | Inspect | Exercise | Generate | Propose | Select | Execute | Evidence | Expectations
    | suite.Collect | suite.Prioritize | suite.CheckFacts | suite.LeaveOut | suite.RunTests
    | suite.FindClues | ShowUnits | Suggest | Analyse
    | suite.CloseLanes | suite.Publish | suite.EndRun | suite.Learn | learning.Assess
    | learning.PredictProneness | learning.PredictPriorities | learning.ObserveTests
    | learning.Blame | mutation.MakeMutants | mutation.TakeBaseline | mutation.TryMutants
    | mutation.Train
)  # fmt: skip
Result = (
    Conclusion | Survey | Verdicts | Gain | Proposals | Selection | Evidence | Expectations
    | suite.Suite | suite.Order | suite.Changes | suite.Attempts | suite.Learned | RunReport
    | suite.Clues | UnitViews | Suggestions | Analysis
    | learning.Risks | learning.Priorities | learning.Blame | RiskReport
    | mutation.Mutants | mutation.Baseline | mutation.Fates | MutationResult
)  # fmt: skip


class Brief(Model):
    """What every task of a job carries. `survey` is the hash of its `Survey`, or of its tests."""

    job: Job
    client: str
    survey: str = Field(default="", pattern="^([0-9a-f]{64})?$")


class Routing(Model):
    """Only an agent of this `role`, or this one `agent`, is to have the task.

    It is given out again when its agent is lost, up to `attempts` in all. Up to `spread` agents
    are to prepare for more like it.
    """

    role: str = ""
    agent: str = ""
    attempts: int = Field(default=3, ge=1)
    spread: int = 1


class Task(Model):
    """The facilitator gives it up as lost after `reply_within` seconds."""

    kind: Literal["task"] = "task"
    need: Capability
    brief: Brief
    work: Annotated[Work, Field(discriminator="kind")]
    reply_within: float = Field(gt=0)
    routing: Routing = Routing()
    attempt: int = 1
