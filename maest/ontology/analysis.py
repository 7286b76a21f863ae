"""What static testing finds."""

from __future__ import annotations

from typing import Literal

from .model import Model
from .program import Problem

# Kinds of anomaly that an input can show.
CONFIRMABLE = ("undefined_name", "possibly_unbound", "endless_loop", "bad_format", "bad_raise")


class Anomaly(Model):
    file: str
    line: int
    kind: str
    message: str
    unit: str = ""
    id: str = ""
    # A call that fails on this line.
    confirmed_by: str = ""


class Metrics(Model):
    """Of a function, or of a module, whose `line` is 0."""

    name: str
    file: str
    line: int
    size: int
    complexity: int
    coupling: int


class SymbolicPath(Model):
    """`outputs` has `return` or `raise`, and each attribute or item that is assigned."""

    condition: str
    outputs: dict[str, str]
    line: int
    gave_up: tuple[str, ...] = ()


class Evaluation(Model):
    """`gave_up` is why these are not all of its paths."""

    unit: str
    paths: tuple[SymbolicPath, ...]
    gave_up: str = ""


class Analyse(Model):
    """Answered by an `Analysis`. z3 may compute for these seconds."""

    kind: Literal["analyse"] = "analyse"
    seconds: float


class Analysis(Model):
    kind: Literal["analysis"] = "analysis"
    anomalies: tuple[Anomaly, ...] = ()
    metrics: tuple[Metrics, ...] = ()
    evaluations: tuple[Evaluation, ...] = ()
    problems: tuple[Problem, ...] = ()
    # How many functions there was no time to give to z3.
    unsolved: int = 0
