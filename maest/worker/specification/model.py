"""A unit's contract, and the ways in which a call can fall foul of it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..program.units import Unit

if TYPE_CHECKING:
    from .rows import Row


class BadSpecification(Exception):
    """The message is for the user."""


class Unmet(BaseException):
    """The input is outside what the specification speaks of."""


class Broken(BaseException):
    """`given` are the arguments as they were. The rest are fields of a `Breach`."""

    def __init__(
        self, unit: Unit, given: dict[str, Any], clause: Clause | None = None, **details: Any
    ) -> None:
        self.unit, self.given, self.clause, self.details = unit, given, clause, details
        self.is_direct = False


class Clause:
    """A function that takes, by name, whichever of the call's values it needs."""

    def __init__(self, function: Callable[..., Any], address: tuple[str | int, ...]) -> None:
        self.function = function
        self.address = address
        parameters = inspect.signature(function).parameters.values()
        self.names = [
            p.name
            for p in parameters
            if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        self.optional = [p.name for p in parameters if p.default is not p.empty]
        self.takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        code = getattr(function, "__code__", None)
        name = getattr(function, "__name__", "<lambda>")
        place = f"{str(address[0]).rpartition('/')[2]}" + (
            f":{code.co_firstlineno}" if code and code.co_filename == address[0] else ""
        )
        self.label = (
            f"{address[2]} at {place}"
            if name == "<lambda>"
            else f"{name} ({address[2]} at {place})"
        )

    def __call__(self, values: dict[str, Any]) -> Any:
        wanted = (
            values if self.takes_all else [*self.names, *(n for n in self.optional if n in values)]
        )
        return self.function(**{name: values[name] for name in wanted})


@dataclass(eq=False)
class Contract:
    unit: Unit
    requires: list[Clause] = field(default_factory=list)
    ensures: list[Clause] = field(default_factory=list)
    invariants: list[Clause] = field(default_factory=list)
    # With no clause, the exception is allowed and not demanded.
    raises: list[tuple[type[BaseException], Clause | None]] = field(default_factory=list)
    reference: Callable[..., Any] | None = None
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)

    @property
    def clauses(self) -> list[Clause]:
        return [
            *self.requires,
            *self.ensures,
            *self.invariants,
            *filter(None, (c for _, c in self.raises)),
        ]

    @property
    def functions(self) -> list[Callable[..., Any]]:
        return [*(clause.function for clause in self.clauses), *filter(None, [self.reference])]
