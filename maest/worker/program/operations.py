"""An operation is one thing that a step can do: call a function, use a method or an operator."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ...core.cases import Node, Value
from ...core.helpers import MODULE
from ...core.operators import ARITHMETIC, OPERATORS
from .shapes import ANY, NONE, Shape
from .units import Unit


@dataclass(eq=False)
class Parameter:
    name: str
    declared: Shape = ANY
    guesses: list[Shape] = field(default_factory=list)
    required: bool = True
    by_position: bool = True
    by_name: bool = True
    default: Any = None
    # For want of an annotation: what its default, its docs, and calls in the project show.
    stated: list[Shape] = field(default_factory=list)
    # Whether the unit's own code bears the guesses out.
    is_evident: bool = False
    # A file or a folder, if its name says that it is the path of one.
    place: Shape | None = None

    @functools.cached_property
    def likely(self) -> list[Shape]:
        """The guesses that have a fair part of the evidence."""
        counts = Counter(shape.cls for shape in self.guesses)
        least = max(counts.values(), default=0) / 3
        return [s for s in dict.fromkeys(self.guesses) if counts[s.cls] >= least or s == NONE]


@dataclass(eq=False)
class Signature:
    parameters: list[Parameter] = field(default_factory=list)
    more: Parameter | None = None
    more_named: Parameter | None = None
    returns: Shape = ANY


@dataclass(eq=False)
class Operation:
    """`kind` and `name` are the step's. `owner` is the class of the receiver, if there is one."""

    kind: str
    name: str
    signature: Signature
    unit: Unit | None = None
    owner: type | None = None
    reflected: bool = False

    def step(self, receiver: Value, args: list[Value], keywords: list[str]) -> Node:
        if self.owner is not None:
            args = [*args, receiver] if self.reflected else [receiver, *args]
        return Node(self.kind, self.name, tuple(args), tuple(keywords))

    def parameter_at(self, step: Node, index: int) -> Parameter | None:
        """None for the receiver, and for an argument that the signature has no place for."""
        signature = self.signature
        if (named := index - len(step.args) + len(step.keywords)) >= 0:
            name = step.keywords[named]
            return next((p for p in signature.parameters if p.name == name), signature.more_named)
        if self.owner is not None:
            if index == int(self.reflected):
                return None
            index = max(index - 1, 0)
        if index < len(signature.parameters) and signature.parameters[index].by_position:
            return signature.parameters[index]
        return signature.more


_BUILTINS = "len iter next reversed hash bool str repr int float complex bytes abs round format"

# How people reach each special method: the step's kind and name, and how many arguments follow.
SPECIAL_METHODS: dict[str, tuple[str, str, int | None]] = {
    **{name: ("operator", name, operator.operands - 1) for name, operator in OPERATORS.items()},
    **{f"__r{name}__": ("operator", f"__{name}__", 1) for name in ARITHMETIC},
    **{f"__{name}__": ("call", f"builtins:{name}", 0) for name in _BUILTINS.split()},
    **{f"__{name}__": ("call", f"math:{name}", 0) for name in ("floor", "ceil", "trunc")},
    **{
        f"__{name}__": ("call", "copy:deepcopy", 0)
        for name in ("deepcopy", "getstate", "setstate", "reduce", "reduce_ex", "getnewargs")
    },
    "__format__": ("call", "builtins:format", 1),
    "__divmod__": ("call", "builtins:divmod", 1),
    "__copy__": ("call", "copy:copy", 0),
    "__index__": ("call", "operator:index", 0),
    "__fspath__": ("call", "os:fspath", 0),
    "__missing__": ("operator", "__getitem__", 1),
    "__enter__": ("call", f"{MODULE}:entered", 0),
    **dict.fromkeys(["__aenter__", "__aexit__"], ("call", f"{MODULE}:entered_async", 0)),
    "__call__": ("invoke", "", None),
}
REFLECTED = frozenset(f"__r{name}__" for name in ARITHMETIC)
