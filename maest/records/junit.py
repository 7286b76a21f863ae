"""JUnit XML, as pytest, Surefire, Jest, go-junit-report and their like write it."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from ..core.outcomes import FAILURES
from ..core.text import printable
from ..ontology.report import RanTest
from ..ontology.suite import Outcome

_OUTCOMES: dict[str, Outcome] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_LONGEST_ID = 1 << 20


def read_junit(top: Element, root: Path) -> list[RanTest]:
    """A test that is listed more than once counts once, as failed if it ever did."""
    tests: dict[str, RanTest] = {}
    for suite, case in _cases(top):
        test = _test(case, suite, root)
        if test.id not in tests or tests[test.id].outcome not in FAILURES:
            tests[test.id] = test
    return list(tests.values())


def _cases(top: Element) -> Iterator[tuple[str, Element]]:
    waiting = [("", top)]
    while waiting:
        suite, element = waiting.pop()
        if element.tag == "testcase":
            yield suite, element
        else:
            waiting += [(element.get("name") or suite, child) for child in reversed(element)]


def _test(case: Element, suite: str, root: Path) -> RanTest:
    if not (name := case.get("name")):
        raise ValueError(f"a <testcase> in {suite or 'it'} has no name")
    found = next((child for tag in _OUTCOMES for child in case if child.tag == tag), None)
    outcome, message = "passed", ""
    if found is not None:
        outcome = "xfailed" if found.get("type") == "pytest.xfail" else _OUTCOMES[found.tag]
        message = (found.get("message") or found.text or "").strip().partition("\n")[0]
    elif case.get("status", "").lower() in ("notrun", "disabled", "skipped"):
        outcome = "skipped"
    is_flaky = any(child.tag in ("flakyfailure", "flakyerror") for child in case)
    owner = _owner(case.get("classname") or suite, root)
    return RanTest.model_validate(
        {
            "id": printable(f"{owner}::{name}" if owner else name, _LONGEST_ID),
            "outcome": outcome,
            "seconds": _seconds(case.get("time", "").strip(), name),
            "message": printable(message) if outcome in FAILURES else "",
            "instability": "flaky" if is_flaky else "",
        }
    )


@functools.lru_cache(maxsize=4096)
def _owner(classname: str, root: Path) -> str:
    """pytest's `tests.test_app.TestCart` becomes `tests/test_app.py::TestCart` again."""
    parts = classname.split(".")
    for length in range(len(parts), 0, -1):
        if os.path.isfile(root / (file := "/".join(parts[:length]) + ".py")):
            return "::".join([file, *parts[length:]])
    return classname


def _seconds(text: str, test: str) -> float:
    """Runners write numbers in the machine's locale: `0,25`, or `1,234.5`."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"the time of {test} is {text!r}, which is ambiguous; write it with a point"
        )
    if "," in text:
        is_decimal_comma = text.rindex(",") > text.rfind(".")
        text = (
            text.replace(".", "").replace(",", ".") if is_decimal_comma else text.replace(",", "")
        )
    try:
        seconds = float(text or 0)
    except ValueError:
        raise ValueError(
            f"the time of {test} is {text!r}, which is not a number of seconds"
        ) from None
    return seconds if math.isfinite(seconds) and seconds > 0 else 0.0
