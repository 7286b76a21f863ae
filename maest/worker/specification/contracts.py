"""Puts a check around each unit that has a contract, and a stub in place of one that is faulty."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..program.catalog import Catalog
from ..program.loading import resolve
from ..program.units import Unit
from ..running import is_within
from .checking import Call, materialised
from .model import Broken, Contract, Unmet


class Contracts:
    """A unit in `faulty` is stubbed when other code calls it, and not when a case does."""

    def __init__(self, contracts: dict[Unit, Contract], catalog: Catalog) -> None:
        self.by_unit = contracts
        self.faulty: set[str] = set()
        self._packages = frozenset(name.partition(".")[0] for name in catalog.sources)
        self.reset()
        for contract in contracts.values():
            self._install(contract)
        resolve.cache_clear()

    def reset(self) -> None:
        self.stubbed: dict[str, None] = {}
        # Of the case's latest call: whether it met stated preconditions, and was then verified.
        self.admitted = self.vouched = False
        self._calls: list[Call] = []
        self._is_checking = False

    def _install(self, contract: Contract) -> None:
        *path, name = contract.unit.qualname.split(".")
        owner = functools.reduce(getattr, path, sys.modules[contract.unit.module])
        found = vars(owner).get(name)
        wrap = functools.partial(self._wrapped, contract)
        if isinstance(found, property):
            setter = found.fset and self._wrapped(
                Contract(contract.unit, invariants=contract.invariants), found.fset
            )
            setattr(owner, name, property(found.fget and wrap(found.fget), setter, found.fdel))
        elif isinstance(found, staticmethod | classmethod):
            setattr(owner, name, type(found)(wrap(found.__func__)))
        elif path and callable(found):
            setattr(owner, name, wrap(found))
        elif callable(found):
            checked = wrap(found)
            for module in [
                m for n, m in sys.modules.items() if n.partition(".")[0] in self._packages
            ]:
                vars(module).update(
                    {key: checked for key, value in vars(module).items() if value is found}
                )

    def _wrapped(self, contract: Contract, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)

        def begin(args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Call | None, bool]:
            is_direct = not self._calls and not is_within(sys._getframe(2), self._packages)
            if self._is_checking or any(call.contract is contract for call in self._calls):
                return None, False
            try:
                (bound := signature.bind(*args, **named)).apply_defaults()
            except TypeError:
                return None, False
            with self._checking(is_direct):
                return self._admitted(
                    Call(contract, bound.arguments, args, named), is_direct
                ), is_direct

        @functools.wraps(function)
        def checked(*args: Any, **named: Any) -> Any:
            call, is_direct = begin(args, named)
            if call is None:
                return function(*args, **named)
            if self._is_stubbed(call, is_direct) and call.demands:
                return _stub(call)
            with self._watching(call, is_direct) as seen:
                result = function(*args, **named)
                result, seen[0] = (
                    materialised(result) if call.demands or contract.ensures else (result, result)
                )
            return result

        @functools.wraps(function)
        async def awaited(*args: Any, **named: Any) -> Any:
            call, is_direct = begin(args, named)
            if call is None:
                return await function(*args, **named)
            if self._is_stubbed(call, is_direct) and call.demands:
                return _stub(call)
            with self._watching(call, is_direct) as seen:
                seen[0] = await function(*args, **named)
            return seen[0]

        return awaited if inspect.iscoroutinefunction(function) else checked

    @contextlib.contextmanager
    def _checking(self, is_direct: bool) -> Iterator[None]:
        """The specification may itself call the code."""
        self._is_checking = True
        try:
            yield
        except Broken as broken:
            broken.is_direct = is_direct
            raise
        finally:
            self._is_checking = False

    def _admitted(self, call: Call, is_direct: bool) -> Call:
        if self._calls and call.given.get("self", self) is self._calls[-1].given.get("self"):
            # Within a method, the invariant may be broken for a while.
            call.is_constructor = True
        if clause := call.unmet_precondition():
            caller = self._calls[-1] if self._calls else None
            # A caller that states no preconditions of its own takes on those of its callee.
            if not caller or not caller.contract.requires:
                raise Unmet
            unit, callee = caller.contract.unit, call.contract.unit.name
            raise Broken(
                unit,
                caller.before,
                oracle="specification",
                cause=f"{unit.name} {clause.label}",
                headline=f"calls {callee} against its precondition",
                expected=clause.label,
                actual=", ".join(f"{name}={value!r:.60}" for name, value in call.given.items()),
            )
        call.work_out_demands()
        if is_direct:
            self.admitted, self.vouched = bool(call.contract.requires), False
        return call

    def _is_stubbed(self, call: Call, is_direct: bool) -> bool:
        if is_stubbed := not is_direct and call.contract.unit.name in self.faulty:
            self.stubbed[call.contract.unit.name] = None
        return is_stubbed

    @contextlib.contextmanager
    def _watching(self, call: Call, is_direct: bool) -> Iterator[list[Any]]:
        seen: list[Any] = [None]
        error: BaseException | None = None
        self._calls.append(call)
        try:
            yield seen
        except (Broken, Unmet):
            raise
        except BaseException as caught:
            error = caught
        finally:
            self._calls.remove(call)
        is_outermost = all(c.given.get("self") is not call.given.get("self") for c in self._calls)
        with self._checking(is_direct):
            if broken := next(call.breaches(seen[0], error, self._packages, is_outermost), None):
                # A stub that knows only conditions is the real unit, where that keeps them.
                raise Unmet if self._is_stubbed(call, is_direct) else broken
        self.vouched = is_direct and bool(call.demands or (call.contract.ensures and not error))
        if error:
            raise error


def _stub(call: Call) -> Any:
    demand = call.demands[-1]
    if not demand.raises:
        return demand.value
    error = demand.error or getattr(builtins, demand.raises, Unmet)
    raise error if isinstance(error, BaseException) else error.__new__(error)
