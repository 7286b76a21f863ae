"""Why the learning agents judge as they do, how that has changed, and what they doubt."""

from __future__ import annotations

from typing import Literal

from .model import Model


class Firing(Model):
    """`strength` is how far the rule's conditions hold; `weight` is this agent's own."""

    rule: str
    strength: float
    weight: float


class ModuleRisk(Model):
    """`rules` are those that fired, the weightiest first."""

    module: str
    risk: float
    rules: tuple[Firing, ...]


class Course(Model):
    """For one kind of agent, by run: the mean squared error of its predictions, and the
    project's weights for the rules that have moved the most."""

    agents: str
    errors: tuple[float, ...]
    weights: dict[str, tuple[float, ...]]


class Doubt(Model):
    """Where results disagree with what is recorded or stated. It changes no exit status."""

    kind: Literal[
        "outside-coverage",
        "outside-requirement",
        "gone",
        "complexity",
        "outlier",
        "learning",
        "unsent",
    ]
    subject: str
    message: str
