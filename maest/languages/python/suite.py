"""Writes the tests of one module as a pytest file that needs nothing of maest."""

from __future__ import annotations

import inspect
import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...core import helpers
from ...core.cases import (
    ITEMS_TAKEN,
    Steps,
    Value,
    decode_value,
    encode,
    is_name,
    ref,
    refs_in,
    walk,
)
from ...core.text import printable
from ...ontology.evidence import Check, Observation, TestCase
from ...ontology.program import Aids, Module, Survey
from .naming import names_of
from .source import CaseSource, Imports, is_statement, literal, snake_case
from .tables import Table, argument_name, is_singleton, tables_of

_SUITE_DOCSTRING = '''"""Tests of {module}, written by maest.

Tests marked "Verified" agree with a docstring or a specification. All others are
recorded: they hold the code to what it did when they were written, right or wrong.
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

    def __init__(self, module: Module, folder: Path, aids: Aids) -> None:
        self.imports = Imports()
        self.unset: set[str] = set()
        self._module = module
        self._folder = folder
        self._hooks = ("django:setup",) if module.django else aids.setup
        self._fakes = {place: self.imports.name(fake) for place, fake in aids.fakes.items()}
        self._functions: list[str] = []
        self._names: Counter[str] = Counter()

    def add(
        self,
        name: str,
        docstring: str,
        body: Sequence[str],
        marks: str = "",
        columns: Sequence[str] = (),
    ) -> str:
        unique = name
        while unique in self._names:
            self._names[name] += 1
            unique = f"{name}_{self._names[name]}"
        self._names[unique] = 1
        fixtures = {
            "monkeypatch": ("set_clock(",),
            "capsys": ("capsys.", "shown = capsys.", 'assert "".join(capsys.'),
        }
        uses = [
            name
            for name, starts in fixtures.items()
            if any(line.lstrip().startswith(starts) for text in body for line in text.splitlines())
        ]
        lines = "\n".join([*[f'"""{docstring}"""'] * bool(docstring), *body])
        self._functions.append(
            f"{marks}def {unique}({', '.join([*uses, *columns])}):\n{indented(lines)}"
        )
        return unique

    def text(self, docstring: str) -> str:
        imports, early = self.imports, []
        for root in reversed(self._module.roots):
            path = near_the_test(root, self._folder, imports)
            early.append(f"{imports.module('sys')}.path.insert(0, str({path}))")
        if settings := self._module.django:
            variable = f'"DJANGO_SETTINGS_MODULE", {literal(settings)}'
            early.append(f"{imports.module('os')}.environ.setdefault({variable})")
        early += [
            f"{imports.name('pkgutil:resolve_name')}({literal(hook)})()" for hook in self._hooks
        ]
        quietly = (
            f"with {imports.module('warnings')}.catch_warnings():" if self._module.may_warn else ""
        )
        standard, own = imports.lines(is_late=bool(self._hooks))
        if quietly and own:
            own = [quietly, indented("\n".join(['warnings.simplefilter("ignore")', *own]))]
        fixture = [_FIXTURE]
        fixture += [
            f"    monkeypatch.delenv({literal(n)}, raising=False)" for n in sorted(self.unset)
        ]
        fixture += [
            f"    monkeypatch.setattr({literal(p)}, {fake})" for p, fake in self._fakes.items()
        ]
        head = [docstring, *("\n".join(lines).strip() for lines in (standard, early, own) if lines)]
        parts = ["\n\n".join(head), "\n".join(fixture), *[_COLLECTOR] * imports.collects]
        parts += [
            inspect.getsource(getattr(helpers, name)).strip() for name in sorted(imports.helpers)
        ]
        return "\n\n\n".join([*parts, *self._functions]) + "\n"


def near_the_test(path: str, folder: Path, imports: Imports) -> str:
    here = f"{imports.module('pathlib')}.Path(__file__).resolve().parent"
    return f"({here} / {literal(os.path.relpath(path, folder.resolve()))}).resolve()"


def indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def named_tables(tests: Sequence[TestCase], survey: Survey) -> dict[str, Table]:
    return dict(zip(names_of(tables := tables_of(tests), survey), tables, strict=True))


def suite_text(
    module: Module, tests: Sequence[TestCase], survey: Survey, folder: Path, aids: Aids
) -> str:
    file, tables = TestFile(module, folder, aids), named_tables(tests, survey)
    # Every import is named before any variable is.
    for table in tables.values():
        _function(table, file.imports)
    for name, table in tables.items():
        first = table.tests[0]
        file.unset.update(
            n for test in table.tests for n in test.observation.unset if n.isidentifier()
        )
        columns, marks, body = _function(table, file.imports)
        purposes = dict.fromkeys(purpose for test in table.tests for purpose in test.purposes)
        comments = [f"# {line}" for text in purposes for line in textwrap.wrap(printable(text), 80)]
        marks += '@pytest.mark.filterwarnings("ignore")\n' * first.observation.warned
        file.add(name, "Verified." * first.verified, [*comments, *body], marks, columns)
    return file.text(_SUITE_DOCSTRING.format(module=module.name))


def _function(table: Table, imports: Imports) -> tuple[list[str], str, list[str]]:
    """Its parameters, its decorator and its body."""
    test = table.tests[0]
    columns = _free(table.columns, imports)
    types = [snake_case(name) for name in test.observation.types]
    hints = [argument_name(test, at) or name for at, name in enumerate(types)]
    source = CaseSource(table.steps, test.observation.finishes, imports, columns, hints)
    rows = [", ".join(map(source.expression, row)) for row in table.rows]
    names, rows = (
        (", ".join(map(literal, columns)), rows)
        if len(columns) == 1
        else (f"({', '.join(map(literal, columns))})", [f"({row})" for row in rows])
    )
    marks = f"@pytest.mark.parametrize({names}, [{', '.join(rows)}])\n" * bool(columns)
    body, asides = _body(table, source, imports), dict(test.observation.asides)
    if "warning" in asides:
        category, _, text = asides["warning"].partition(" ")
        watch = f"with pytest.warns({imports.name(category)}, match={_exactly(text, imports)}):"
        body = [f"{watch}\n{indented(chr(10).join(body))}"]
    if "output" in asides:
        body.append(f'assert "".join(capsys.readouterr()) == {literal(asides["output"])}')
    return columns, marks, body


def _exactly(text: str, imports: Imports) -> str:
    """A pattern for the start of a text."""
    is_plain = not re.search(r"[][.^$*+?{}()|\\]", text)
    return (
        literal(f"^{text}") if is_plain else f'"^" + {imports.name("re:escape")}({literal(text)})'
    )


def _free(wanted: Iterable[str], imports: Imports) -> list[str]:
    names: list[str] = []
    for base in wanted:
        base = base.strip("_") if is_name(base.strip("_")) else "value"
        name, number = f"{base}_value" if imports.is_taken(base) or base in "lIO" else base, 1
        while name in names or imports.is_taken(name):
            number += 1
            name = f"{base}_{number}"
        names.append(name)
    return names


def _body(table: Table, source: CaseSource, imports: Imports) -> list[str]:
    seen, steps = table.tests[0].observation, table.steps
    is_seeded = any(step.name == "random:seed" for step in steps)
    lines = [f"{imports.name('random:seed')}(0)"] if seen.seeded and not is_seeded else []
    subjects = [decode_value(check.subject, len(steps)) for check in seen.checks]
    for index, step in enumerate(steps):
        if index == len(steps) - 1 and seen.exception:
            message = dict(seen.asides).get("message")
            match = f", match={_exactly(message, imports)}" if message else ""
            watch = f"with pytest.raises({imports.name(seen.exception)}{match})"
            text = source.statement(index, is_used=False, is_checked=True)
            lines.append(
                f"{watch},{text[4:]}" if text.startswith("with ") else f"{watch}:\n{indented(text)}"
            )
            break
        due = [at for at, check in enumerate(seen.checks) if check.after == index]
        uses = sum(index in refs_in(subject) for subject in subjects)
        is_needed_later = any(index in refs_in(later) for later in steps)
        is_first = bool(due) and index in refs_in(subjects[due[0]])
        is_only_checked = uses == 1 and is_first and not is_needed_later and not is_statement(step)
        if is_only_checked or (not uses and _is_only_a_receiver(steps, index, seen)):
            source.inline(index)
        else:
            lines.append(source.statement(index, is_used=uses > 0, is_checked=True))
        lines += [
            _assertion(seen.checks[at], subjects[at], table.expected[at], source, imports)
            for at in due
        ]
    return lines


def _is_only_a_receiver(steps: Steps, index: int, seen: Observation) -> bool:
    """`Stack().size` reads better than two lines; but only the call that is to raise is watched."""
    later = [at for at, step in enumerate(steps) for part in walk(step) if part == ref(index)]
    if later != [index + 1] or (seen.exception and index + 2 == len(steps)):
        return False
    step = steps[index + 1]
    is_short = (
        steps[index].kind == "call"
        and not refs_in(steps[index])
        and len(encode(steps[index])) < 120
    )
    return is_short and step.args[0] == ref(index) and not is_statement(step)


def _assertion(
    check: Check, subject: Value, expected: Value, source: CaseSource, imports: Imports
) -> str:
    text = source.expression(subject)
    if check.relation == "instance":
        return f"assert isinstance({text}, {source.expression(expected)})"
    if check.relation != "equals":
        predicate = imports.name("math:isnan") if check.relation == "nan" else "callable"
        return f"assert {predicate}({text})"
    sign = "is" if is_singleton(decode_value(check.expected)) else "=="
    return f"assert {source.operand(subject)} {sign} {source.expression(expected)}"
