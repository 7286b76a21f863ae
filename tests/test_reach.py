"""Ordinary code of many kinds, whose every branch is to be reached by a test that passes."""

import subprocess
import sys

import pytest

TYPED = """
import abc, dataclasses, datetime, decimal, enum
from typing import Generic, Literal, NewType, Protocol, TypedDict, TypeVar
import pydantic

UserId, T = NewType("UserId", int), TypeVar("T")

class Level(enum.Enum):
    LOW = 1
    HIGH = 2

@dataclasses.dataclass
class Address:
    country: Literal["NO", "PT"]

@dataclasses.dataclass
class User:
    id: UserId
    address: Address
    level: Level

def shipping(user: User) -> int:
    if user.address.country == "PT" and user.level is Level.HIGH and user.id > 1000:
        return 0
    return 5

class Order(TypedDict):
    price: decimal.Decimal
    day: datetime.date

def is_bargain(order: Order) -> bool:
    if order["day"].month == 11 and order["price"] < 10:
        return True
    return False

class Store(Protocol):
    def count(self, name: str) -> int: ...

def has_many(store: Store) -> bool:
    if store.count("a") > 50:
        return True
    return False

class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self) -> float: ...

    def is_large(self) -> bool:
        if self.area() > 100:
            return True
        return False

class Box(Generic[T]):
    def __init__(self, item: T):
        self.item = item

    @staticmethod
    def fits(size: int) -> bool:
        if size == 4096:
            return True
        return False

class Item(pydantic.BaseModel):
    name: str = pydantic.Field(min_length=2)
    count: int = pydantic.Field(ge=1)

    def label(self) -> str:
        if self.count > 12:
            return "many"
        return self.name
"""
UNTYPED = """
import contextlib, functools

def connect(config):
    if config["database"]["port"] == 5432 and config.get("secure"):
        return "postgres"
    return "other"

def dearest(rows):
    best = None
    for row in rows:
        if row["price"] > 900:
            best = row["name"]
    return best

def greeting(user):
    if user.is_admin and user.visits > 10:
        return "Welcome back"
    return "Hello"

def retry(times):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args):
            if times > 3:
                return None
            return function(*args)
        return wrapper
    return decorate

def fold(combine, items):
    total = 0
    for item in items:
        total = combine(total, item)
    if total > 20:
        return "large"
    return "small"

def drop_last(items):
    if items:
        items.pop()

class Transaction:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        if kind is None:
            self.state = "committed"
        else:
            self.state = "undone"
"""
WORLDLY = """
import json, pathlib, random
from datetime import datetime

def is_weekend_morning():
    now = datetime.now()
    if now.weekday() >= 5 and now.hour < 9:
        return True
    return False

def is_lucky():
    if random.random() < 0.05:
        return True
    return False

def count_comments(path: pathlib.Path) -> int:
    if not path.exists():
        return -1
    total = 0
    for line in path.read_text().splitlines():
        if line.startswith("#"):
            total += 1
    return total

def port_of(filename):
    with open(filename) as file:
        settings = json.load(file)
    if "port" in settings:
        return settings["port"]
    return 80
"""
SCIENTIFIC = """
import numpy as np
import pandas as pd

def normalised(values: np.ndarray) -> np.ndarray:
    if values.ndim > 1:
        values = values.ravel()
    if values.sum() == 0:
        return values
    return values / values.sum()

def takings(sales: pd.DataFrame) -> int:
    return 1 if (sales["price"] * sales["count"]).sum() > 9 else 0

def revenue(sales: pd.DataFrame) -> pd.DataFrame:
    if sales.empty:
        return sales
    return sales.assign(total=sales["price"] * sales["count"])
"""


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (TYPED, ["SimpleNamespace(count=", "completed("]),
        (UNTYPED, ["drop_last(items)", "assert items ==", '"database": {']),
        (WORLDLY, ["set_clock(monkeypatch", "random.seed(", "file_with("]),
        (SCIENTIFIC, ["np.array(", ".tolist() ==", '.to_dict("list") ==']),
    ],
    ids=["typed", "untyped", "worldly", "scientific"],
)
def test_every_branch_is_reached_by_tests_that_pass_anywhere_and_are_clean(project, source, shown):
    project.write("app.py", source)
    outcome = project.test("app.py", "--methods", "partition,search", budget=25)
    assert {
        u["name"]: u["branches"] - u["covered"]
        for u in outcome.report["units"]
        if u["covered"] < u["branches"]
    } == {}
    assert [text for text in shown if text not in "".join(project.suite().split("\n"))] == []
    project.assert_green(PYTHONHASHSEED="7", TZ="Asia/Tokyo")
    for command in (["check"], ["format", "--check"]):
        ruff = [
            sys.executable,
            "-m",
            "ruff",
            *command,
            "--no-cache",
            *project.root.glob(".maest/tests/*.py"),
        ]
        assert subprocess.run(ruff, cwd=project.root).returncode == 0
