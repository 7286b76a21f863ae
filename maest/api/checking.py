"""`maest check-tester`: whether an add-on tester does its part in a real job."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..core.text import counted
from ..project import StrPath
from .testing import test

_BUDGET = 10
_SAMPLE = '''"""Something for most testers: numbers, text, dates, collections and a class."""

import datetime


def clamp(value: int, low: int = 0, high: int = 100) -> int:
    if value < low:
        return low
    return high if value > high else value


def parse_date(text: str) -> datetime.date:
    year, month, day = map(int, text.split("-"))
    if (month, day) == (2, 29) and year % 4:
        raise ValueError(f"{year} is no leap year")
    return datetime.date(year, month, day)


def mean(values: list[float]) -> float:
    if not values:
        raise ValueError("there are no values")
    return sum(values) / len(values)


class Account:
    def __init__(self, balance: int = 0) -> None:
        self.balance = balance

    def withdraw(self, amount: int) -> int:
        if amount > self.balance:
            raise ValueError("there is too little")
        self.balance -= amount
        return self.balance
'''


def check_tester(
    tester: str, targets: Sequence[str], cluster: StrPath | None
) -> list[tuple[bool, str]]:
    """Whether each thing holds, and what it is."""
    place, colon, name = tester.rpartition(":")
    if place.endswith(".py"):
        tester = f"{Path(place).resolve()}{colon}{name}"
    with tempfile.TemporaryDirectory(prefix="maest-") as folder:
        (sample := Path(folder, "sample")).mkdir()
        (sample / "sample.py").write_text(_SAMPLE)
        report = test(
            *targets,
            budget=_BUDGET,
            out=Path(folder, "tests"),
            testers=[tester] * (cluster is None),
            cluster=cluster and Path(cluster).resolve(),
            root="." if targets else sample,
        )
    if cluster is None:
        from ..languages.python.addons import installed

        name = installed().get(tester, tester).rpartition(":")[2]
    found = next((result for result in report.testers if result.name == name), None)
    if found is None:
        return [(False, f"no tester named {name} was asked: is there a unit, and has it joined?")]
    cases = f"it gave {counted(found.cases, 'case')} that could be tried"
    return [
        (True, f"{name} joined, with a capability for Python"),
        (not found.problem, found.problem or "it answered for every unit, in time and in due form"),
        (found.cases > 0, cases + "; name a TARGET that it has cases for" * (not found.cases)),
    ]
