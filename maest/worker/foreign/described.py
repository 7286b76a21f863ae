"""Reads the `COMMANDS` of a specification; see docs/commands.md."""

from __future__ import annotations

import ast
import difflib
import os
import re
import shlex
import shutil
import typing
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...core.cases import Node
from ...core.kinds import Kind
from ..specification.model import BadSpecification, Clause
from . import layout
from .contracts import clauses, load, within_time
from .layout import Invalid

_KEYS = (
    "command",
    "parameters",
    "stdin",
    "requires",
    "stdout",
    "status",
    "ensures",
    "reference",
    "examples",
    "seconds",
)
_RESULTS = {"stdout", "stderr", "status"}
_INT = Kind("int", size=4, code="i", low=-(1 << 31), high=(1 << 31) - 1)
_PLACE = re.compile(r"\{(\w+)\}")


class Command:
    def __init__(self, file: str, name: str, stated: dict[str, Any], root: str) -> None:
        self._where = f"{os.path.basename(file)}: {name}"
        self.file, self.bare = file, re.sub(r"\W", "_", str(name))
        self.module = re.sub(r"\W", "_", os.path.basename(file).rpartition(".")[0])
        self.name, self.unit = f"{self.module}:{self.bare}", f"{self.module}.{self.bare}"
        if unknown := stated.keys() - _KEYS:
            raise self._bad(f"has {min(map(str, unknown))}; the keys are {', '.join(_KEYS)}")
        parameters = stated.get("parameters", {})
        if not isinstance(parameters, dict) or parameters.keys() & _RESULTS:
            raise self._bad(
                "should have as parameters a dict, with none named stdout, stderr or status"
            )
        self.kinds = [replace(self._kind(what), name=key) for key, what in parameters.items()]
        self.command = self._program(stated.get("command"), root)
        self.reference = self._program(stated["reference"], root) if "reference" in stated else []
        self.seconds = stated.get("seconds", 5)
        if not isinstance(self.seconds, int | float) or not 0 < self.seconds <= 60:
            raise self._bad("should have as seconds a number up to 60")
        names = set(parameters)
        self.requires = clauses(stated.get("requires"), (file, name, "requires"), names)
        self.ensures = clauses(stated.get("ensures"), (file, name, "ensures"), names | _RESULTS)
        self._stated: dict[str, Any] = {
            key: clauses(value, (file, name, key), names)[0] if callable(value) else value
            for key in ("stdin", "stdout", "status")
            if (value := stated.get(key)) is not None
        }
        self._read_examples(stated.get("examples", []))
        with open(file, "rb") as source:
            nodes = [n for n in ast.walk(ast.parse(source.read())) if isinstance(n, ast.Constant)]
        self.line = next((node.lineno for node in nodes if node.value == name), 1)
        self.numbers = list(dict.fromkeys(n.value for n in nodes if type(n.value) is int))
        texts = (n.value for n in nodes if isinstance(n.value, str) and 0 < len(n.value) < 20)
        self.texts = [
            t for t in dict.fromkeys(texts) if t not in (*_KEYS, *names, *self.command, name)
        ]

    def _bad(self, why: str) -> BadSpecification:
        return BadSpecification(f"{self._where} {why}")

    def _kind(self, what: Any) -> Kind:
        if isinstance(what, range) and what:
            if what.step == 1:
                return replace(_INT, low=what[0], high=what[-1])
            what = list(what[:1000])
        if (
            isinstance(what, list | tuple)
            and what
            and all(isinstance(v, str | int | float) for v in what)
        ):
            return Kind("choice", options=tuple(("", value) for value in what))
        if typing.get_origin(what) is list:
            return Kind("array", item=self._kind(typing.get_args(what)[0]))
        for type_, kind in (int, _INT), (float, Kind("float")), (str, Kind("text")):
            if what is type_:
                return kind
        raise self._bad(
            f"has the parameter {what!r}; each is int, float, str, a range,"
            " a list of choices, or list[...]"
        )

    def _program(self, stated: Any, root: str) -> list[str]:
        try:
            words = shlex.split(stated) if isinstance(stated, str) else list(map(os.fspath, stated))
            program = words[0]
        except (TypeError, ValueError, IndexError):
            raise self._bad('needs a command, such as ["node", "sum.js", "{n}"]') from None
        if not shutil.which(os.path.join(root, program) if "/" in program else program):
            raise self._bad(
                f"runs {program}, which is no program here;"
                f" one in the project is named like ./{program.lstrip('./')}"
            )
        names = [kind.name for kind in self.kinds]
        for name in (n for word in words for n in _PLACE.findall(word) if n not in names):
            for meant in difflib.get_close_matches(name.lower(), names, 1, 0.75):
                raise self._bad(
                    f"has {{{name}}} in a command, and no such parameter; is it {meant}?"
                )
        return words

    def _read_examples(self, stated: Any) -> None:
        self.examples: dict[tuple[Any, ...], dict[str, Any]] = {}
        for example in stated if isinstance(stated, list | tuple) else [stated]:
            try:
                values = (example[kind.name] for kind in self.kinds)
                args = tuple(
                    Node("list", "", tuple(v)) if isinstance(v, list) else v for v in values
                )
                self.examples[args] = example
                self.given(args)
            except (LookupError, TypeError, Invalid):
                raise self._bad(
                    f"has the example {example!r}, which lacks a valid value for a parameter"
                ) from None

    def given(self, args: Sequence[Any]) -> dict[str, Any]:
        """Raises `Invalid`."""
        if len(args) != len(self.kinds):
            raise Invalid
        given = {
            kind.name: _plain(kind, value) for kind, value in zip(self.kinds, args, strict=True)
        }
        try:
            with within_time():
                is_valid = all(clause(given) for clause in self.requires)
        except Exception:
            is_valid = False
        if not is_valid:
            raise Invalid
        return given

    def words(self, command: list[str], given: dict[str, Any]) -> list[str]:
        """A list that is a word by itself gives a word for each item. No text becomes an option."""
        found: list[str] = []
        for word in command:
            name = whole[1] if (whole := _PLACE.fullmatch(word)) else ""
            value = given.get(name)
            own = list(map(str, value)) if isinstance(value, list) else [_filled(word, given)]
            is_free = any(k.name == name and (k.item or k).form == "text" for k in self.kinds)
            if is_free and "--" not in found and any(text.startswith("-") for text in own):
                raise Invalid
            found += own
        return found

    def _value(self, key: str, given: dict[str, Any]) -> Any:
        stated = self._stated.get(key)
        if isinstance(stated, Clause):
            return stated(given)
        return _filled(stated, given) if isinstance(stated, str) else stated

    def stdin(self, given: dict[str, Any]) -> str:
        try:
            with within_time():
                return "" if (text := self._value("stdin", given)) is None else str(text)
        except Exception:
            raise Invalid from None

    def expected(self, given: dict[str, Any]) -> tuple[int | None, str | None]:
        """An example overrules the rest. Output that is stated comes with success."""
        example = next((e for e in self.examples.values() if e.items() >= given.items()), {})
        status, stdout = (
            example[k] if k in example else self._value(k, given) for k in ("status", "stdout")
        )
        status = 0 if status is None and stdout is not None else status
        return None if status is None else int(status), None if stdout is None else str(
            stdout
        ).rstrip()


def _plain(kind: Kind, value: Any) -> Any:
    if kind.item and isinstance(value, Node):
        return [_plain(kind.item, item) for item in value.args]
    if kind.form in layout.NUMBERS:
        layout.check(kind, value)
    elif kind.item or not isinstance(value, str) or not re.fullmatch(r"[ -~\n\t]*", value):
        raise Invalid
    return value


def _filled(text: str, given: dict[str, Any]) -> str:
    def written(place: re.Match[str]) -> str:
        value = given.get(place[1], place[0])
        return " ".join(map(str, value)) if isinstance(value, list) else str(value)

    return _PLACE.sub(written, text)


def commands_of(files: Sequence[str], root: str) -> list[Command]:
    return [
        Command(file, name, stated, root)
        for file in files
        for name, stated in load(file, "COMMANDS").items()
    ]
