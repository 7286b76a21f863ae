"""What `maest risk` and `maest prioritize` report."""

from __future__ import annotations

from typing import Literal

from .model import Model
from .reasoning import Doubt, Firing, ModuleRisk


class RiskReport(Model):
    job: str
    kind: Literal["risk-report"] = "risk-report"
    modules: tuple[ModuleRisk, ...] = ()
    warnings: tuple[Doubt, ...] = ()


class Profile(Model):
    """One module agent or test-case agent. `inputs` are those that are known."""

    job: str
    kind: Literal["profile"] = "profile"
    address: str
    prediction: float
    inputs: dict[str, float]
    rules: tuple[Firing, ...]


class CoverageOrder(Model):
    """APSC is in percent. `start_apsc` is that of the order that the search began with."""

    job: str
    kind: Literal["coverage-order"] = "coverage-order"
    algorithm: str
    order: tuple[int, ...] | tuple[str, ...]
    apsc: float
    start_apsc: float
    upper_bound: float


class BuildOrder(Model):
    build: int | str
    order: tuple[str, ...]


class HistoryOrder(Model):
    """`order` and `priorities` are for the next build; `builds` are those of a replay."""

    job: str
    kind: Literal["history-order"] = "history-order"
    order: tuple[str, ...]
    priorities: tuple[float, ...]
    builds: tuple[BuildOrder, ...] = ()
    warnings: tuple[Doubt, ...] = ()
