"""Writes cases as Python source. Values become literals, so text can only ever be text."""

from __future__ import annotations

import ast
import builtins
import math
import re
import sys
from collections.abc import Iterable, Sequence

from ...core import helpers
from ...core.cases import ITEMS_TAKEN, Node, Steps, Value, decode, is_name, refs_in
from ...core.operators import OPERATORS

# pytest would take an imported name like these for a test, a fixture or a hook, and run it.
_SPECIAL_TO_PYTEST = re.compile(r"(test|pytest|set_?up|tear_?down).*", re.IGNORECASE)
_IMPORTED_WHOLE = {
    "asyncio",
    "copy",
    "math",
    "operator",
    "os",
    "pytest",
    "random",
    "pickle",
    "runpy",
    "pkgutil",
    "signal",
    "re",
    "sys",
    "io",
}
_SHORT_NAMES = {"numpy": "np", "pandas": "pd"}
_RESERVED = {
    *_SHORT_NAMES.values(),
    *vars(builtins),
    *_IMPORTED_WHOLE,
    "tempfile",
    "pathlib",
    "result",
    "capsys",
    "monkeypatch",
    "request",
    "dt",
    *(name for name in vars(helpers) if name.islower() and name[0] != "_"),
    "first_items",
    "in_empty_folder",
}


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower().strip("_")


class Imports:
    """Gives each imported thing a name of its own within one file."""

    def __init__(self, bare: bool = False) -> None:
        """With `bare`, names are for reading only, and are never changed."""
        self._bare = bare
        # Whether the file needs the helper that drains an asynchronous generator.
        self.collects = False
        self.helpers: set[str] = set()
        self._modules: set[str] = set()
        self._aliases: dict[tuple[str, str], str] = {}

    def module(self, name: str) -> str:
        self._modules.add(name)
        return name

    def name(self, reference: str) -> str:
        module, _, qualname = reference.partition(":")
        if module == "builtins":
            return qualname
        if module == helpers.MODULE:
            self.helpers.add(qualname)
            self._modules.update(helpers.IMPORTS.get(qualname, ()))
            return qualname
        if module in _SHORT_NAMES:
            self._modules.add(f"{module} as {_SHORT_NAMES[module]}")
            return f"{_SHORT_NAMES[module]}.{qualname}"
        if module in _IMPORTED_WHOLE:
            return f"{self.module(module)}.{qualname}"
        top, dot, rest = qualname.partition(".")
        if (module, top) not in self._aliases:
            alias = f"the_{top}" if _SPECIAL_TO_PYTEST.fullmatch(top) else top
            while alias in _RESERVED or alias in self._aliases.values():
                alias += "_"
            self._aliases[module, top] = top if self._bare else alias
        return self._aliases[module, top] + dot + rest

    def is_taken(self, name: str) -> bool:
        return name in _RESERVED or name in self._aliases.values()

    def lines(self, is_late: bool) -> tuple[list[str], list[str]]:
        """Those of the standard library and pytest, and those of the code under test."""
        names: dict[str, list[str]] = {}
        for (module, top), alias in sorted(self._aliases.items()):
            names.setdefault(module, []).append(top if alias == top else f"{top} as {alias}")
        standard = [f"import {module}" for module in sorted(self._modules - {"pytest"})]
        own: list[str] = []
        for module, listed in names.items():
            line = f"from {module} import {', '.join(listed)}"
            is_standard = module.partition(".")[0] in sys.stdlib_module_names
            (standard if is_standard else own).append(
                line + "  # noqa: E402" * (is_late and not is_standard)
            )
        return [*standard, "", "import pytest"], own


class CaseSource:
    def __init__(
        self,
        steps: Steps,
        finishes: Sequence[str],
        imports: Imports,
        columns: Sequence[str] = (),
        hints: Sequence[str] = (),
    ) -> None:
        """`columns` name the holes of a table. `hints` are names for the steps' values."""
        self.steps = steps
        self._columns, self._hints = columns, hints
        self._finishes = finishes
        self._imports = imports
        self._variables: dict[int, str] = {}
        # Claims every imported name first, so that no variable hides one.
        self._inlined: dict[int, str] = dict.fromkeys(range(len(steps)), "")
        for step in steps:
            self.expression(step)
        self._inlined = {}

    def statement(self, index: int, is_used: bool, is_checked: bool = False) -> str:
        """`is_checked` by a linter, which takes a bare expression for a slip."""
        text = self.step(index)
        if is_statement(self.steps[index]):
            return text
        is_used = is_used or any(index in refs_in(step) for step in self.steps)
        is_bare = is_checked and self.steps[index].kind in ("get", "operator")
        return f"{self._variable(index)} = {text}" if is_used else "_ = " * is_bare + text

    def inline(self, index: int) -> None:
        """From here on, a reference to the step is the step itself."""
        self._inlined[index] = self.step(index)

    def step(self, index: int) -> str:
        text = self.expression(self.steps[index])
        finish = self._finishes[index] if index < len(self._finishes) else ""
        if finish == "collect":
            self._imports.collects = True
            text = f"first_items({text})"
        if finish in ("await", "collect"):
            return f"{self._imports.name('asyncio:run')}({text})"
        if finish == "take":
            return f"list({self._imports.name('itertools:islice')}({text}, {ITEMS_TAKEN}))"
        return f"list({text})" if finish else text

    def _variable(self, index: int) -> str:
        if index not in self._variables:
            step = self.steps[index]
            classes = [part for part in re.split("[:.]", step.name)[1:] if part[:1].isupper()]
            base = snake_case(classes[-1]) if classes and step.kind == "call" else ""
            if index == len(self.steps) - 1 and not base:
                return self._variables.setdefault(index, "result")
            base = base or "".join(self._hints[index : index + 1])
            base = (
                base
                if is_name(base) and not self._imports.is_taken(base)
                else f"the_{base}"
                if is_name(base)
                else "value"
            )
            name, number = base, 1
            while self._imports.is_taken(name) or name in (
                *self._variables.values(),
                *self._columns,
            ):
                number += 1
                name = f"{base}_{number}"
            self._variables[index] = name
        return self._variables[index]

    def expression(self, value: Value) -> str:
        if not isinstance(value, Node):
            return literal(value)
        kind, name, args, _ = value
        match kind:
            case "ref":
                index = int(name)
                return self._inlined[index] if index in self._inlined else self._variable(index)
            case "name":
                return self._imports.name(name)
            case "hole":
                return self._columns[int(name)]
            case "fixed":
                return literal(name)
            case "clock":
                setter = self._imports.name(f"{helpers.MODULE}:set_clock")
                return f"{setter}(monkeypatch, {', '.join(map(literal, name.split()))})"
            case "bytes":
                return _requoted(repr(name.encode("latin-1")))
            case "lambda":
                return ast.unparse(ast.parse(name, mode="eval"))
            case "returning":
                return f"lambda {name or '*args, **kwargs'}: {self.expression(args[0])}".replace(
                    "lambda  :", "lambda:", 1
                )
            case "call":
                return f"{self._imports.name(name)}({self._arguments(value, 0)})"
            case "method":
                return f"{self.operand(args[0])}.{name}({self._arguments(value, 1)})"
            case "invoke":
                return f"{self.operand(args[0])}({self._arguments(value, 1)})"
            case "get":
                return f"{self.operand(args[0])}.{name}"
            case "assign":
                return f"{self.operand(args[0])}.{name} = {self.expression(args[1])}"
            case "operator":
                return self._operation(name, args)
        return self._collection(kind, list(map(self.expression, args)))

    def _operation(self, name: str, args: tuple[Value, ...]) -> str:
        def side(value: Value, position: int) -> str:
            is_number = isinstance(value, int | float) and name != "__pow__"
            is_free = position > 0 and "item" in name
            plain = is_free or (is_number and "item" not in name)
            return self.expression(value) if plain else self.operand(value)

        return OPERATORS[name].template.format(*map(side, args, range(len(args))))

    def operand(self, value: Value) -> str:
        """In parentheses, unless it binds tighter than any operator."""
        text = self.expression(value)
        if isinstance(value, Node) and value.kind == "ref" and int(value.name) in self._inlined:
            value = self.steps[int(value.name)]
        if isinstance(value, Node):
            is_loose = value.kind in ("lambda", "returning") or (
                value.kind == "operator" and value.name != "__getitem__"
            )
        else:
            is_loose = type(value) in (int, float)
        return f"({text})" if is_loose else text

    def _arguments(self, node: Node, skipped: int) -> str:
        texts = list(map(self.expression, node.args[skipped:]))
        split = len(texts) - len(node.keywords)
        named = (f"{name}={text}" for name, text in zip(node.keywords, texts[split:], strict=True))
        return ", ".join([*texts[:split], *named])

    def _collection(self, kind: str, items: list[str]) -> str:
        if kind == "dict":
            pairs = zip(items[::2], items[1::2], strict=True)
            return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
        listed = ", ".join(items)
        if kind == "set":
            return f"{{{listed}}}" if items else "set()"
        if kind == "tuple":
            return f"({listed},)" if len(items) == 1 else f"({listed})"
        return f"[{listed}]"


def is_statement(step: Node) -> bool:
    return (
        step.kind in ("assign", "clock")
        or step.name == "random:seed"
        or (step.kind == "operator" and OPERATORS[step.name].is_statement)
    )


def literal(value: Value) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return _requoted(repr(value)) if isinstance(value, str) else repr(value)


def _requoted(text: str) -> str:
    """Double quotes, as formatters write them, where that needs no escapes."""
    return text.replace("'", '"') if '"' not in text else text


def call_text(case: str, finishes: Iterable[str] = ()) -> str:
    """The case as a reader would type it, one step a line."""
    source = CaseSource(steps := decode(case), list(finishes), Imports(bare=True))
    return "\n".join(source.statement(index, is_used=False) for index in range(len(steps)))
