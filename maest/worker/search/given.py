"""Turns an add-on tester's suggestions into cases.

Their text is parsed, never evaluated, and can build only values. So whatever a case then reaches
or breaks is the unit's doing, and not the tester's.
"""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable, Iterator

from ...core.cases import Node, Steps, Value, call, decode, encode, ref
from ...core.text import printable
from ..program.catalog import Catalog
from ..program.naming import name_of
from ..program.units import Unit
from .campaign import Campaign

_CONSTRUCTORS = {
    "builtins": "complex float frozenset set range bytearray",
    "datetime": "date time datetime timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "uuid": "UUID",
    "pathlib": "PurePosixPath PosixPath Path",
}
_CONSTANTS: dict[str, Value] = {
    "nan": call("builtins:float", "nan"),
    "inf": call("builtins:float", "inf"),
    "-inf": call("builtins:float", "-inf"),
    "datetime.timezone.utc": Node("name", "datetime:timezone.utc"),
}
# Objects to try a method on, where the tester names none.
_RECEIVERS = 4


class _Reader:
    def __init__(self, catalog: Catalog, unit: Unit) -> None:
        self._constants = dict(_CONSTANTS)
        self._makers = {
            spelling: f"{module}:{name}"
            for module, names in _CONSTRUCTORS.items()
            for name in names.split()
            for spelling in (name, f"{module}.{name}")
        }
        # Of classes with one name, that of the unit's own module comes last, and counts.
        classes = sorted(catalog.classes.items(), key=lambda item: item[1][0].module == unit.module)
        for cls, (source, qualname) in classes:
            for spelling in (qualname, f"{source.module}.{qualname}"):
                if constructor := catalog.constructor(cls):
                    self._makers[spelling] = constructor.name
                elif issubclass(cls, enum.Enum) and (name := name_of(cls)):
                    members = {
                        f"{spelling}.{m}": Node("name", f"{name}.{m}") for m in cls.__members__
                    }
                    self._constants |= members

    def arguments(self, text: str) -> tuple[list[Value], list[str]]:
        match ast.parse(f"f({text}\n)", mode="eval").body:
            case ast.Call(ast.Name("f")) as found:
                return self._given(found)
        raise ValueError("these are not the arguments of one call")

    def _given(self, node: ast.Call) -> tuple[list[Value], list[str]]:
        values = [*node.args, *(keyword.value for keyword in node.keywords)]
        return list(map(self._value, values)), [keyword.arg or "**" for keyword in node.keywords]

    def _value(self, node: ast.expr | None) -> Value:
        match node:
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return Node(type(node).__name__.lower(), "", tuple(map(self._value, items)))
            case ast.Dict(keys, values) if None not in keys:
                parts = (part for pair in zip(keys, values, strict=True) for part in pair)
                return Node("dict", "", tuple(map(self._value, parts)))
            case ast.Call(function) if maker := self._makers.get(ast.unparse(function)):
                args, keywords = self._given(node)
                return Node("call", maker, tuple(args), tuple(keywords))
        assert node
        if (text := ast.unparse(node)) in self._constants:
            return self._constants[text]
        try:
            plain = ast.literal_eval(node)
        except ValueError:
            plain = ...
        match plain:
            case None | bool() | int() | float() | str():
                return plain
            case bytes():
                return Node("bytes", plain.decode("latin-1"))
            case complex():
                return call("builtins:complex", plain.real, plain.imag)
        raise ValueError(
            f"{printable(text, 60)} is no plain value, nor one of the program's classes"
        )


def given_cases(
    campaign: Campaign, unit: Unit, given: list[dict[str, str]], refuse: Callable[[str], None]
) -> Iterator[Steps]:
    reader, operation = _Reader(campaign.catalog, unit), campaign.catalog.entries[unit][0]
    for suggestion in given:
        try:
            step = operation.step(ref(0), *reader.arguments(suggestion["arguments"]))
            receivers: list[Value] = reader.arguments(suggestion["on"])[0][:1]
            cases: list[Steps] = [(step,)]
            if operation.owner:
                receivers = receivers or [
                    campaign.values.receiver(operation.owner) for _ in range(_RECEIVERS)
                ]
                cases = [(r, step) for r in receivers if isinstance(r, Node)]
            texts = dict.fromkeys(map(encode, cases))
            cases = list(map(decode, texts))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
            refuse(printable(f"{unit.name}({suggestion['arguments'][:60]}): {error}"))
        else:
            yield from cases
