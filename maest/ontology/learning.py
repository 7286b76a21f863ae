"""The work of the module agents and test-case agents. None stands for what is not known."""

from __future__ import annotations

from typing import Literal

from .model import Model
from .program import Job
from .reasoning import Course, Doubt


class PredictProneness(Model):
    """`edited` are positions in `modules`."""

    kind: Literal["predict-proneness"] = "predict-proneness"
    modules: tuple[str, ...]
    edited: tuple[int, ...]


class Risks(Model):
    kind: Literal["risks"] = "risks"
    values: tuple[float, ...]


class PredictPriorities(Model):
    """`situation` is the content hash of the tests, the modules and the links between them."""

    kind: Literal["predict-priorities"] = "predict-priorities"
    situation: str
    proneness: Risks


class Priorities(Model):
    """A test that has never been timed takes -1 seconds."""

    kind: Literal["priorities"] = "priorities"
    values: tuple[float, ...]
    seconds: tuple[float, ...]


class ObserveTests(Model):
    """By the tests of the situation. The failure of an `unstable` one is no module's fault."""

    kind: Literal["observe-tests"] = "observe-tests"
    failed: tuple[bool | None, ...]
    seconds: tuple[float | None, ...]
    unstable: tuple[int, ...] = ()


class Blame(Model):
    """By module, the share of the tests that it broke. Also what module agents are to observe."""

    kind: Literal["blame"] = "blame"
    broken: tuple[float | None, ...]
    warnings: tuple[Doubt, ...] = ()
    has_lessons: bool = False
    learning: tuple[Course, ...] = ()


class Assess(Model):
    """Answered by a `RiskReport`."""

    kind: Literal["assess"] = "assess"


class Describe(Model):
    """Sent to one agent's own address, and answered by its `Profile`."""

    kind: Literal["describe"] = "describe"
    job: Job
