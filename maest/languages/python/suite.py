"""Writes the tests of one module as a pytest file that needs nothing of maest."""

from __future__ import annotations

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...core.cases import ITEMS_TAKEN, Node, Value, decode, decode_value, refs_in, walk
from ...ontology.evidence import Check, TestCase
from ...ontology.program import Module, Survey
from .source import CaseSource, Imports, is_statement, literal, snake_case

_SUITE_DOCSTRING = '''"""Tests of {module}, written by maest.

"Verified" tests repeat an example in a docstring. "Recorded" tests hold the code to what it did
when they were written: they show a change of behaviour, not that the behaviour is right.
"""'''

_FIXTURE = '''@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Keeps the calls away from the working folder and from pytest's arguments."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["program"])'''

_COLLECTOR = f"""async def first_items(items):
    found = []
    async for item in items:
        found.append(item)
        if len(found) == {ITEMS_TAKEN}:
            break
    return found"""


class TestFile:
    """Collects test functions, then puts around them what they need."""

    __test__ = False

    def __init__(self, module: Module, folder: Path) -> None:
        self.imports = Imports()
        self.unset: set[str] = set()
        self._module = module
        self._folder = folder
        self._functions: list[str] = []
        self._names: Counter[str] = Counter()

    def add(
        self, name: str, docstring: str, body: Iterable[str], marks: str = "", uses: str = ""
    ) -> str:
        self._names[name] += 1
        while (
            unique := f"{name}_{self._names[name]}".removesuffix("_1")
        ) in self._names and unique != name:
            self._names[name] += 1
        self._names[unique] = self._names[unique] or 1
        lines = "\n".join([f'"""{docstring}"""', *body])
        self._functions.append(f"{marks}def {unique}({uses}):\n{indented(lines)}")
        return unique

    def text(self, docstring: str) -> str:
        path_lines = []
        for root in reversed(self._module.roots):
            self.imports.module("sys")
            path_lines.append(
                f"sys.path.insert(0, str({near_the_test(root, self._folder, self.imports)}))"
            )
        standard, own = self.imports.lines()
        fixture = [
            _FIXTURE,
            *(f"    monkeypatch.delenv({literal(n)}, raising=False)" for n in sorted(self.unset)),
        ]
        head = [
            docstring,
            *("\n".join(lines).strip() for lines in (standard, path_lines, own) if lines),
        ]
        return (
            "\n\n\n".join(
                [
                    "\n\n".join(head),
                    "\n".join(fixture),
                    *[_COLLECTOR] * self.imports.collects,
                    *self._functions,
                ]
            )
            + "\n"
        )


def near_the_test(path: str, folder: Path, imports: Imports) -> str:
    here = f"{imports.module('pathlib')}.Path(__file__).resolve().parent"
    return f"({here} / {literal(os.path.relpath(path, folder.resolve()))}).resolve()"


def indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def name_for(qualname: str) -> str:
    return "test_" + "_".join(filter(None, map(snake_case, qualname.split("."))))


def suite_text(module: Module, tests: Sequence[TestCase], survey: Survey, folder: Path) -> str:
    file = TestFile(module, folder)
    # Every import is named before any variable is.
    for test in tests:
        _body(test, file.imports)
    for test in tests:
        seen = test.observation
        file.unset.update(name for name in seen.unset if name.isidentifier())
        file.add(
            f"{name_for(survey.unit[test.candidate.entry].qualname)}_{_behaviour(test)}",
            "Verified." if test.verified else "Recorded.",
            _body(test, file.imports),
            marks='@pytest.mark.filterwarnings("ignore")\n' if seen.warned else "",
        )
    return file.text(_SUITE_DOCSTRING.format(module=module.name))


def _body(test: TestCase, imports: Imports) -> list[str]:
    seen = test.observation
    steps = decode(test.candidate.case)
    source = CaseSource(steps, seen.finishes, imports)
    lines = [f"{imports.name('random:seed')}(0)"] if seen.seeded else []
    for index, step in enumerate(steps):
        is_last = index == len(steps) - 1
        if is_last and seen.exception:
            lines.append(f"with pytest.raises({imports.name(seen.exception)}):")
            lines.append(indented(source.statement(index, is_used=False)))
            break
        checks = [check for check in seen.checks if check.after == index]
        subjects = [decode_value(check.subject, len(steps)) for check in checks]
        uses = sum(index in refs_in(subject) for subject in subjects)
        is_needed_later = any(index in refs_in(later) for later in steps)
        if (
            uses == 1
            and index in refs_in(subjects[0])
            and not is_needed_later
            and not is_statement(step)
        ):
            source.inline(index)
        else:
            lines.append(source.statement(index, is_used=uses > 0))
        lines += [_assertion(c, s, source, imports) for c, s in zip(checks, subjects, strict=True)]
    return lines


def _assertion(check: Check, subject: Value, source: CaseSource, imports: Imports) -> str:
    expected = decode_value(check.expected)
    text = source.expression(subject)
    if check.relation == "instance":
        return f"assert isinstance({text}, {source.expression(expected)})"
    if check.relation != "equals":
        predicate = imports.name("math:isnan") if check.relation == "nan" else "callable"
        return f"assert {predicate}({text})"
    left, right = source.operand(subject), source.expression(expected)
    if expected is None or isinstance(expected, bool) or getattr(expected, "kind", "") == "name":
        return f"assert {left} is {right}"
    return f"assert {left} == {f'pytest.approx({right})' if _is_approximate(expected) else right}"


def _is_approximate(expected: Value) -> bool:
    """A float with a fraction, or a flat sequence of numbers that has one."""
    is_sequence = isinstance(expected, Node) and expected.kind in ("list", "tuple")
    numbers = list(walk(expected))[is_sequence:]
    return all(type(number) in (int, float) for number in numbers) and any(
        isinstance(number, float) and number != round(number, 2) for number in numbers
    )


def _behaviour(test: TestCase) -> str:
    seen = test.observation
    if seen.exception:
        return f"raises_{snake_case(re.split('[:.]', seen.exception)[-1])}"
    steps = decode(test.candidate.case)
    last = len(steps) - 1
    about_result = [c for c in seen.checks if refs_in(decode_value(c.subject, last + 1)) == {last}]
    options = "".join(f"_{snake_case(name)}" for name in steps[last].keywords[:2])
    prefix = f"with{options}_" if options else ""
    if not about_result or (about_result[0].expected == "null" and refs_in(steps[last])):
        return f"{prefix}leaves_expected_state"
    check = about_result[0]
    expected = decode_value(check.expected)
    if decode_value(check.subject, last + 1) != Node("ref", str(last)):
        return f"{prefix}gives_expected_object"
    return f"{prefix}returns_{_description(expected) if check.relation != 'nan' else 'nan'}"


def _description(value: Value) -> str:
    if isinstance(value, Node):
        if value.kind in ("name", "call"):
            return snake_case(re.split("[:.]", value.name)[-1]) or "value"
        return value.kind if value.args or value.name else f"empty_{value.kind}"
    if isinstance(value, float) or (type(value) is int and not 0 <= value < 10_000):
        return "number"
    words = "_".join(re.findall("[a-z0-9]+", str(value).lower()))
    return words if 0 < len(words) <= 24 else "text" if value else "empty_text"
