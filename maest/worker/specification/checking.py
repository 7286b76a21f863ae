"""One call of a unit, held to its contract."""

from __future__ import annotations

import copy
import time
import types
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ...core.cases import ref
from ..judging.comparing import Comparison, encoded, shown
from ..replay.checks import exception_name
from ..running import is_deliberate, is_raised, message_of
from .model import Broken, Clause, Contract, Unmet
from .rows import Row

_MOST_ITEMS = 1000


class Demand(NamedTuple):
    """What one part of the specification says is to happen. `raises` names a class."""

    source: str
    value: Any = None
    raises: str = ""
    row: Row | None = None
    error: BaseException | type[BaseException] | None = None

    def __str__(self) -> str:
        return self.raises or shown(self.value)

    def is_met(self, result: Any, error: BaseException | None) -> bool:
        if error or self.raises:
            return error is not None and self.raises.lower() in [
                c.__name__.lower() for c in type(error).__mro__
            ]
        if self.row:
            return self.row.is_given_by(result)
        return (
            not Comparison(by_type=False).difference(ref(0), result, self.value)
            or (result == self.value) is True
        )

    def agrees_with(self, other: Demand) -> bool:
        if self.raises or other.raises:
            return bool(self.raises and other.raises)
        return self.is_met(other.value, None) or other.is_met(self.value, None)


def materialised(result: Any) -> tuple[Any, Any]:
    """What the caller gets, and what the specification sees: an iterator's items."""
    if not isinstance(result, types.GeneratorType | map | filter | zip):
        return result, result
    if len(items := list(islice(result, _MOST_ITEMS))) == _MOST_ITEMS:
        raise Unmet
    return iter(items), items


class Call:
    def __init__(
        self,
        contract: Contract,
        given: dict[str, Any],
        args: tuple[Any, ...],
        named: dict[str, Any],
    ) -> None:
        self.contract, self.given, self._args, self._named = contract, given, args, named
        self.is_constructor = contract.unit.qualname.endswith(("__init__", "__post_init__"))
        self.before = _copied(given)
        self.demands: list[Demand] = []
        self.start = time.perf_counter()

    def _holds(self, clause: Clause, **more: Any) -> bool:
        return bool(clause(self.given | more))

    def unmet_precondition(self) -> Clause | None:
        invariants = (
            self.contract.invariants if "self" in self.given and not self.is_constructor else []
        )
        rows = [row for row in self.contract.rows if row.matches(self.given)]
        self.demands = [
            Demand(r.where, r.result, r.raises.rpartition(".")[2], r)
            for r in rows
            if r.raises or r.has_result
        ]
        try:
            if not all(map(self._holds, invariants)):
                raise Unmet
            self.demands += [
                Demand(c.label, raises=cls.__name__, error=cls)
                for cls, c in self.contract.raises
                if c and self._holds(c)
            ]
            failed = next((c for c in self.contract.requires if not self._holds(c)), None)
        except Exception:
            raise Unmet from None
        for demand in self.demands if failed else ():
            if failed and demand.row and demand.row.is_example and not demand.raises:
                raise self._contradiction(demand, f"{failed.label} rules the input out")
        return None if any(demand.raises for demand in self.demands) else failed

    def work_out_demands(self) -> None:
        if (reference := self.contract.reference) and not any(d.error for d in self.demands):
            args, named = _copied((self._args, self._named))
            try:
                self.demands.append(
                    Demand("the reference", materialised(reference(*args, **named))[1])
                )
            except Exception as error:
                if not is_raised(error):
                    raise Unmet from None
                self.demands.append(
                    Demand("the reference", raises=type(error).__name__, error=error)
                )
        for first, other in zip(self.demands, self.demands[1:], strict=False):
            if not first.agrees_with(other):
                raise self._contradiction(first, f"{other.source} says {other}")
        for demand in (d for d in self.demands if not d.raises):
            for clause in self.contract.ensures:
                if (
                    "result" in clause.names
                    and {"old", "self"}.isdisjoint(clause.names)
                    and demand.value is not None
                    and not self._keeps(clause, demand.value)
                ):
                    raise self._contradiction(demand, f"that breaks {clause.label}")
        self.start = time.perf_counter()

    def _contradiction(self, demand: Demand, other: str) -> Broken:
        headline = f"{demand.source} says {demand}, but {other}"
        cause = f"{demand.source} {other.partition(' says ')[0]}"
        return Broken(
            self.contract.unit,
            self.before,
            oracle="contradiction",
            cause=cause,
            headline=headline,
            expected="",
            actual="",
        )

    def _keeps(self, clause: Clause, result: Any) -> bool:
        try:
            return self._holds(clause, result=result, old=types.SimpleNamespace(**self.before))
        except Exception:
            if self.contract.requires or result is None:
                return False
            raise Unmet from None

    def _broken(
        self,
        cause: str,
        headline: str,
        expected: str,
        actual: str,
        clause: Clause | None = None,
        **more: Any,
    ) -> Broken:
        details = {"headline": headline, "expected": expected, "actual": actual}
        return Broken(
            self.contract.unit,
            self.before,
            clause,
            oracle="specification",
            cause=f"{self.contract.unit.name} {cause}",
            **details,
            **more,
        )

    def breaches(
        self, result: Any, error: BaseException | None, packages: frozenset[str], is_outermost: bool
    ) -> Iterator[Broken]:
        contract, actual = self.contract, message_of(error) if error else ""
        if contract.seconds and time.perf_counter() - self.start > contract.seconds:
            limit = f"{contract.seconds:g} s"
            yield self._broken(
                "time",
                "misses its time limit",
                f"at most {limit}",
                f"over {limit}",
                seconds=contract.seconds,
            )
        if error and not isinstance(error, Exception):
            return
        for demand in self.demands:
            if not demand.is_met(result, error):
                wanted: dict[str, Any] = {
                    "raises": demand.raises,
                    "value": encoded(demand.value) * (not demand.raises),
                }
                yield self._broken(
                    demand.source,
                    f"does not do what {demand.source} says",
                    str(demand),
                    actual or shown(result),
                    **wanted,
                )
        if error:
            is_allowed = self.demands or isinstance(
                error, tuple(cls for cls, when in contract.raises if not when)
            )
            is_refused = contract.raises or (contract.requires and is_deliberate(error, packages))
            if is_refused and not is_allowed:
                yield self._broken(
                    "raises",
                    "raises where its specification allows no exception",
                    "a result",
                    actual,
                    avoids=exception_name(error),
                )
            return
        for clause in contract.ensures:
            if not self._keeps(clause, result):
                yield self._broken(
                    clause.label,
                    "breaks a postcondition",
                    clause.label,
                    f"the result {shown(result)}",
                    clause,
                )
        for clause in contract.invariants if is_outermost and "self" in self.given else ():
            if not self._keeps(clause, result):
                # With no precondition stated, the invariant is what the arguments must meet.
                if (
                    self.is_constructor
                    and not contract.requires
                    and len(self._args) + len(self._named) > 1
                ):
                    raise Unmet
                yield self._broken(
                    clause.label,
                    "breaks its class's invariant",
                    clause.label,
                    "it does not hold afterwards",
                    clause,
                )


def _copied(values: Any) -> Any:
    try:
        return copy.deepcopy(values)
    except Exception:
        return values
