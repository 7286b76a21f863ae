"""Writes a case as the statements of a C test. `languages/c/testfile.py` puts a file around."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core.cases import Node, Steps
from ...core.kinds import Function, Kind
from . import layout
from .layout import NUMBERS
from .lowering import Outcome

_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\", "?": "\\?"}
_MOST_CHECKS, _LINE = 6, 64
_TAKEN = {"failures", "main", "copy_of", "file_with", "near", "CHECK"}


def string(text: str) -> str:
    """Octal escapes have three digits, and so never swallow the next character."""
    parts = [
        _ESCAPES.get(c, c) if " " <= c <= "~" or c in _ESCAPES else f"\\{ord(c):03o}" for c in text
    ]
    whole = (
        "".join(parts)
        if "??" in text
        else "".join(parts).replace("\\\\", "\0").replace("\\?", "?").replace("\0", "\\\\")
    )
    if len(whole) <= _LINE + 16:
        return f'"{whole}"'
    return "\n    ".join(
        f'"{"".join(parts[at : at + _LINE // 3])}"' for at in range(0, len(parts), _LINE // 3)
    )


def number(kind: Kind, value: Any) -> str:
    if kind.form == "float":
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
        return repr(float(value))
    if name := next((name for name, option in kind.options if option == value), ""):
        return name
    if kind.is_char and 32 <= value < 127:
        return "'" + "\\" * (chr(value) in "'\\") + chr(value) + "'"
    names = {
        (1 << 31) - 1: "INT_MAX",
        -1 << 31: "INT_MIN",
        (1 << 63) - 1: "LLONG_MAX",
        -1 << 63: "LLONG_MIN",
    }
    return (
        names.get(value)
        or f"{value}{'u' * (value >= 1 << 63 or (kind.code == 'I' and value >= 1 << 31))}"
    )


class Writer:
    def __init__(self, functions: Mapping[str, Function], steps: Steps) -> None:
        self._functions, self._steps = functions, steps
        self._taken = _TAKEN | {function.bare for function in functions.values()}
        self._objects: dict[int, str] = {}
        self.lines: list[str] = []

    def _name(self, wanted: str) -> str:
        name = next(
            n for k in itertools.count(1) if (n := wanted + str(k) * (k > 1)) not in self._taken
        )
        self._taken.add(name)
        return name

    def write(self, outcomes: Sequence[Outcome], checked: int = -1) -> list[str]:
        """Each step with an outcome gets checks; the `checked` one, of its buffers too."""
        for index, step in enumerate(self._steps):
            self._step(
                index, step, outcomes[index] if index < len(outcomes) else None, index == checked
            )
        return self.lines

    def _step(self, index: int, step: Node, outcome: Outcome | None, is_checked: bool) -> None:
        function = self._functions[step.name]
        values = layout.resolved(function.parameters, step.args)
        if step.name.startswith("stub:"):
            return self.lines.append(
                f"{function.bare}_gives = {number(function.parameters[0], values[0])};"
            )
        arguments: list[str] = []
        for kind, value in zip(function.parameters, values, strict=True):
            arguments.append(
                f"{arguments[kind.of]} + {value}"
                if kind.form == "end"
                else self._argument(kind, value, function)
            )
        call, result = f"{function.bare}({', '.join(arguments)})", function.result
        if function.renews or (function.makes and function.through < 0):
            name = self._objects[index] = self._name("object")
            self.lines.append(f"{_declared(result.c, name)} = {call};")
            call = name
        elif function.makes:
            fresh = function.parameters[function.through].item
            self._objects[index] = arguments[function.through].removeprefix(
                "&" * bool(fresh and fresh.is_owned)
            )
        checks = (
            list(self._checks(result, call, outcome.result))
            if outcome and outcome.result is not None
            else []
        )
        if checks[1:] or (checks and result.form == "text"):
            self.lines.append(f"{_declared(result.c, name := self._name('result'))} = {call};")
            checks = [f"{name} != NULL"] * (result.form == "text") + list(
                self._checks(result, name, outcome and outcome.result)
            )
        elif (not checks and index not in self._objects) or (not checks and function.through >= 0):
            self.lines.append(f"{call};")
        for place, left in outcome.left.items() if outcome and is_checked else ():
            checks += self._checks_of_buffer(
                function.parameters[place], arguments[place], left, values[place]
            )[:_MOST_CHECKS]
        return self.lines.extend(f"CHECK({check});" for check in checks)

    def _argument(self, kind: Kind, value: Any, function: Function) -> str:
        if kind.form in NUMBERS:
            return number(kind, value)
        if kind.form == "callback":
            c = kind.item.c if kind.item else "long"
            name = f"gives_{c}_{value}".replace("-", "minus_").replace(" ", "_").replace(".", "_")
            self.lines.append(f"CALLBACK({c}, {name}, {value});")
            return f"(void *){name}"
        if kind.form == "fresh" and kind.item:
            self.lines.append(f"static {_declared(kind.item.c, name := self._name(kind.name))};")
            return f"&{name}"
        if kind.form == "struct":
            return f"({kind.c}){self._initialiser(kind, value)}"
        if value is None:
            return "NULL"
        if kind.form == "object":
            return self._objects[int(value.name)]
        if kind.form in ("file", "path"):
            path = f"file_with({string(value)}, {len(value)})"
            return path if kind.form == "path" else f'fopen({path}, "r+")'
        if kind.form == "text" and not (
            kind.is_writable or kind.is_owned or any(k.form == "end" for k in function.parameters)
        ):
            return string(value)
        return "(void *)" * kind.is_flattened + self._buffer(kind, value)

    def _buffer(self, kind: Kind, value: Any) -> str:
        """Declares it, and gives the pointer to it."""
        assert kind.item
        item, count = kind.item, layout.size_of(kind, value) // kind.item.size
        if kind.count == 1 and not kind.is_bytes:
            start = self._initialiser(
                item, value.args[0] if isinstance(value, Node) and value.args else None
            )
            self.lines.append(
                f"{_declared(item.c, name := self._name(kind.name or 'item'))} = {start};"
            )
            return f"copy_of(&{name}, sizeof {name})" if kind.is_owned else f"&{name}"
        start, name = self._items(kind, value), self._name(kind.name or "items")
        size = "" if kind.form == "text" else count or 1
        self.lines.append(f"{_declared(item.c, name)}[{size}] = {start};")
        if kind.is_owned:
            return f"copy_of({name}, {f'sizeof {name}' if count else 0})"
        # C has no empty arrays, but this is the end of one.
        return name if count else f"{name} + 1"

    def _items(self, kind: Kind, value: Any) -> str:
        assert kind.item
        if isinstance(value, str) and (value or kind.form == "text"):
            return string(value[: layout.items_of(kind, value)])
        items = layout.given_items(kind, value)
        return "{" + (", ".join(self._initialiser(kind.item, item) for item in items) or "0") + "}"

    def _initialiser(self, kind: Kind, value: Any) -> str:
        if kind.form in NUMBERS:
            return number(kind, value or 0)
        if kind.form == "struct":
            values = layout.resolved(kind.members, value.args if value else ())
            pairs = ((m, v) for m, v in zip(kind.members, values, strict=True) if m.form != "zero")
            return (
                "{"
                + (", ".join(f".{m.name} = {self._initialiser(m, v)}" for m, v in pairs) or "0")
                + "}"
            )
        if kind.is_inline:
            return self._items(kind, value)
        if kind.form == "zero" or (value is None and kind.is_nullable):
            return "{0}" if kind.size != 8 else "0"
        return self._buffer(kind, ("" if kind.form == "text" else 0) if value is None else value)

    def _checks(self, kind: Kind, subject: str, value: Any) -> Iterator[str]:
        if kind.form == "float":
            yield f"near({subject}, {number(kind, value)})"
        elif kind.form in NUMBERS:
            yield f"{subject} == {number(kind, value)}"
        elif kind.form == "struct" and isinstance(value, dict):
            for member in kind.members:
                if value.get(member.name) is not None:
                    yield from self._checks(member, f"{subject}.{member.name}", value[member.name])
        elif isinstance(value, str):
            yield (
                f"strcmp({subject}, {string(value)}) == 0"
                if kind.form == "text"
                else f"memcmp({subject}, {string(value)}, {len(value)}) == 0"
            )
        elif isinstance(value, list) and kind.item:
            for at, item in enumerate(value[:_MOST_CHECKS]):
                yield from (
                    self._checks(kind.item, f"{subject}[{at}]", item) if item is not None else ()
                )
        elif kind.form == "zero" and kind.size and isinstance(value, bool):
            yield f"{subject} {'!=' if value else '=='} NULL"

    def _checks_of_buffer(self, kind: Kind, pointer: str, left: Any, given: Any) -> list[str]:
        assert kind.item
        if kind.is_owned or not left or " " in pointer:
            return []
        if pointer[0] == "&":
            return (
                list(self._checks(kind.item, pointer[1:], left[0])) if left[0] is not None else []
            )
        if kind.is_bytes and isinstance(left, list) and None not in left:
            left = bytes(byte & 255 for byte in left).decode("latin-1")
            left = left.rstrip("\0") if kind.is_guessed else left
        if kind.is_guessed and isinstance(left, list):
            left = left[: max((at + 1 for at, item in enumerate(left) if item), default=0)]
        return list(self._checks(kind, pointer, left)) if left and left != given else []


def _declared(type_: str, name: str) -> str:
    return f"{type_}{' ' * (type_[-1] != '*')}{name}"
