"""What a tester of your own is made of. See docs/testers.md."""

from __future__ import annotations

import dataclasses
import enum
import functools
import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from .ontology.capabilities import Capability

_BRACKETS = {list: ("[", "]"), tuple: ("(", ")"), set: ("{", "}")}


class Parameter(NamedTuple):
    """`annotation` and `default` are source text, or empty."""

    name: str
    annotation: str = ""
    default: str = ""


@dataclasses.dataclass(frozen=True)
class Unit:
    """A function or a method. `generate` has `seconds` for it, and is then interrupted."""

    name: str
    module: str
    qualname: str
    parameters: tuple[Parameter, ...] = ()
    docstring: str = ""
    source: str = ""
    seconds: float = 1.0
    seed: int = 0

    def load(self) -> Any:
        """The function itself, for a tester that `imports_code`."""
        module = importlib.import_module(self.module)
        return functools.reduce(getattr, self.qualname.split("."), module)


class Source(str):
    """An argument as Python text, such as `Source("Point(1, 2)")`."""


class Case:
    """A call of the unit with these arguments. maest runs it, and judges it."""

    def __init__(self, unit: Unit, /, *args: object, **kwargs: object) -> None:
        if not isinstance(unit, Unit):
            raise TypeError("the first argument of Case is the unit, as in Case(unit, 1)")
        self.unit = unit
        named = (f"{name}={_text(value)}" for name, value in kwargs.items())
        self.arguments = ", ".join([*map(_text, args), *named])
        self.receiver = ""

    def on(self, receiver: object) -> Case:
        """The object to call a method on. Without one, maest makes some."""
        self.receiver = _text(receiver)
        return self

    def __repr__(self) -> str:
        return f"{self.unit.name}({self.arguments})"


class Tester:
    __test__ = False

    capability: ClassVar[Capability]
    # It then runs confined, on a machine that has the code.
    imports_code: ClassVar[bool] = False

    def generate(self, unit: Unit) -> Iterable[Case]:
        raise NotImplementedError("a tester needs a method generate(self, unit)")


def _text(value: object) -> str:
    match value:
        case Source():
            return str(value)
        case enum.Enum():
            return f"{type(value).__qualname__}.{value.name}"
        case dict() if type(value) is dict:
            return "{" + ", ".join(f"{_text(k)}: {_text(v)}" for k, v in value.items()) + "}"
        case list() | tuple() | set() if value and type(value) in _BRACKETS:
            opening, closing = _BRACKETS[type(value)]
            return f"{opening}{', '.join(map(_text, value))},{closing}"
    if dataclasses.is_dataclass(value):
        fields = (f.name for f in dataclasses.fields(value) if f.init)
        arguments = ", ".join(f"{name}={_text(getattr(value, name))}" for name in fields)
        return f"{type(value).__qualname__}({arguments})"
    return repr(value)
