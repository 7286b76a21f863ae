"""Runs the steps of a case. Search and replay both go through here."""

from __future__ import annotations

import ast
import dis
import functools
import re
import sys
import types
from collections.abc import AsyncIterator, Callable
from itertools import islice
from typing import Any

from ..core import helpers
from ..core.cases import ITEMS_TAKEN, Node, Steps, Value
from ..core.operators import OPERATORS
from ..core.text import printable
from .program.loading import resolve

_RAISE = dis.opmap["RAISE_VARARGS"]
_ITERATOR_MODULES = ("builtins", "itertools", "collections", "_collections")
_ITERATING = ("builtins:iter", "builtins:reversed")
_COLLECTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "dict": lambda items: dict(zip(items[::2], items[1::2], strict=True)),
}


class _Patches:
    """As much of pytest's `monkeypatch` as the helpers use."""

    def __init__(self) -> None:
        self.made: list[tuple[Any, str, Any]] = []

    def setattr(self, owner: Any, name: str, value: Any) -> None:
        self.made.append((owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def undo(self) -> None:
        while self.made:
            setattr(*self.made.pop())


patches = _Patches()
sys.modules[helpers.MODULE] = helpers


class Run:
    """One execution. `results` has a value for each step that finished."""

    __slots__ = ("before", "finishes", "resolve", "results", "returned")

    def __init__(self, before: Callable[[Node, list[Any]], None] | None = None) -> None:
        """`before` sees each call or operator, with its arguments, before it runs."""
        self.before = before
        self.resolve: Callable[[str], Any] = resolve
        self.results: list[Any] = []
        # What a step's value needed in order to do its work: "list", "take", "await" or "collect".
        self.finishes: dict[int, str] = {}
        self.returned: Any = None

    def steps(self, steps: Steps) -> None:
        for step in steps:
            self.step(step)

    def step(self, step: Node) -> None:
        result = self.returned = self.evaluate(step)
        cls: Any = type(result)
        if _is_lazy(cls) or step.name in _ITERATING:
            index = len(self.results)
            if cls is types.CoroutineType:
                self.finishes[index] = "await"
                result = self.returned = resolve("asyncio:run")(result)
            elif cls is types.AsyncGeneratorType:
                self.finishes[index] = "collect"
                result = resolve("asyncio:run")(_first_items(result))
            else:
                self.finishes[index] = "list"
                result = list(islice(result, ITEMS_TAKEN))
                if len(result) == ITEMS_TAKEN:
                    self.finishes[index] = "take"
        self.results.append(result)

    def evaluate(self, node: Node) -> Any:
        kind, name, args, keywords = node
        if kind == "ref":
            return self.results[int(name)]
        if kind == "returning":
            return self._function_giving(args[0], name or "*args, **kwargs")
        values: list[Any] = [self.evaluate(a) if isinstance(a, Node) else a for a in args]
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](values)
        if self.before:
            self.before(node, values)
        if kind == "call":
            function = self.resolve(name)
        elif kind == "method":
            function = getattr(values.pop(0), name)
        elif kind == "invoke":
            function = values.pop(0)
        else:
            return self._other(node, values)
        if not keywords:
            return function(*values)
        split = len(values) - len(keywords)
        return function(*values[:split], **dict(zip(keywords, values[split:], strict=True)))

    def _other(self, node: Node, values: list[Any]) -> Any:
        match node.kind:
            case "operator":
                operator = OPERATORS[node.name]
                result = operator.apply(*values)
                if operator.rebinds and isinstance(target := node.args[0], Node):
                    self.results[int(target.name)] = result
                return None if operator.is_statement else result
            case "get":
                return getattr(values[0], node.name)
            case "assign":
                return setattr(values[0], node.name, values[1])
            case "fixed":
                return node.name
            case "clock":
                return helpers.set_clock(patches, *node.name.split())  # type: ignore[no-untyped-call]
            case "bytes":
                return node.name.encode("latin-1")
            case "name":
                return self.resolve(node.name)
        return eval(_compiled(node.name), {})  # A lambda.

    def _function_giving(self, result: Value, parameters: str) -> Any:
        """As in the written `lambda: []`, the result is built at each call, and not before."""
        made = (lambda: self.evaluate(result)) if isinstance(result, Node) else lambda: result
        return eval(_compiled(f"lambda {parameters}: made()"), {"made": made})


async def _first_items(items: AsyncIterator[Any]) -> list[Any]:
    found = []
    async for item in items:
        found.append(item)
        if len(found) == ITEMS_TAKEN:
            break
    return found


@functools.cache
def _compiled(source: str) -> types.CodeType:
    return compile(source, "<case>", "eval")


@functools.lru_cache(maxsize=1024)
def _is_lazy(cls: type) -> bool:
    is_iterator = hasattr(cls, "__next__") and cls.__module__ in _ITERATOR_MODULES
    return is_iterator or cls in (types.CoroutineType, types.AsyncGeneratorType)


def origin(error: BaseException) -> types.TracebackType:
    trace = error.__traceback__
    assert trace is not None
    while trace.tb_next:
        trace = trace.tb_next
    return trace


def own_traces(error: BaseException, packages: frozenset[str]) -> list[types.TracebackType]:
    """Outermost first."""
    found, trace = [], error.__traceback__
    while trace:
        if is_within(trace.tb_frame, packages):
            found.append(trace)
        trace = trace.tb_next
    return found


def own_frames(error: BaseException, packages: frozenset[str]) -> list[tuple[types.FrameType, int]]:
    return [(trace.tb_frame, trace.tb_lineno) for trace in own_traces(error, packages)]


def failed_nodes(nearby: list[ast.AST], code: types.CodeType, offset: int) -> list[ast.expr]:
    """The expression of the instruction at the offset; before Python 3.11, all those nearby."""
    nodes = [node for node in nearby if isinstance(node, ast.expr)]
    if sys.version_info >= (3, 11):
        _, last, _, end = next(islice(code.co_positions(), offset // 2, None))
        nodes = [node for node in nodes if (node.end_lineno, node.end_col_offset) == (last, end)]
    return nodes


def message_of(error: BaseException) -> str:
    try:
        return printable(re.sub(r"0x[0-9a-f]{6,}", "0x...", f"{type(error).__name__}: {error}"))
    except Exception:
        return type(error).__name__


def is_deliberate(error: BaseException, packages: frozenset[str]) -> bool:
    """Whether a `raise` or `assert` in one of these top-level packages started the error."""
    return is_raised(error) and is_within(origin(error).tb_frame, packages)


def is_raised(error: BaseException) -> bool:
    trace = origin(error)
    return trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE


def is_within(frame: types.FrameType, packages: frozenset[str]) -> bool:
    """Code that the program compiles from text, as with `eval`, is not its own."""
    module = frame.f_globals.get("__name__", "")
    return module.partition(".")[0] in packages and frame.f_code.co_filename.endswith(".py")
