"""Finds the tests that must stay together, lest a fixture be set up more often than by pytest."""

from __future__ import annotations

import sys
from typing import Any

import pytest


def group_numbers(items: list[pytest.Item]) -> list[int]:
    """For each test, the position of the first test of its group."""
    leaders = list(range(len(items)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = index = leaders[leaders[index]]
        return index

    first_user: dict[Any, int] = {}
    for index, item in enumerate(items):
        for shared in _shared_by(item):
            first, second = sorted([leader(first_user.setdefault(shared, index)), leader(index)])
            leaders[second] = first
    return list(map(leader, range(len(items))))


def _shared_by(item: pytest.Item) -> list[Any]:
    info = getattr(item, "_fixtureinfo", None)
    indices = getattr(getattr(item, "callspec", None), "indices", {})
    shared: list[Any] = []
    for name, definitions in info.name2fixturedefs.items() if info else ():
        scope = definitions[-1].scope
        if scope == "function" or _is_empty_class_setup(name, item):
            continue
        if scope in ("class", "module"):
            shared.append(item.getparent(pytest.Class if scope == "class" else pytest.Module))
        elif name in indices:
            shared.append((name, indices[name]))
    # A fixture that is asked for by name while the test runs could be any.
    if info and "request" in info.argnames and _asks_for_fixtures(item):
        shared.append(item.getparent(pytest.Module))
    return list(filter(None, shared))


def _asks_for_fixtures(item: pytest.Item) -> bool:
    code = getattr(getattr(item, "function", None), "__code__", None)
    return code is not None and "getfixturevalue" in code.co_names


def _is_empty_class_setup(fixture: str, item: Any) -> bool:
    """pytest gives every unittest class a fixture, whether or not it has anything to set up."""
    unittest = sys.modules.get("unittest")
    if not fixture.startswith("_unittest_setUpClass") or unittest is None:
        return False
    return all(
        getattr(getattr(item.cls, name), "__func__", None)
        is getattr(unittest.TestCase, name).__func__
        for name in ("setUpClass", "tearDownClass")
    )
