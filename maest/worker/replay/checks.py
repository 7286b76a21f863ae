"""Everything that a test could truthfully assert about a value, the strongest first."""

from __future__ import annotations

import collections.abc as abc
import contextlib
import math
import pathlib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...core.cases import Node, Steps, Value, call, encode, is_name, ref, refs_in, walk
from ..confinement.guard import Input, Output
from ..judging.comparing import fingerprint, state_of
from ..program.literals import NotLiteral, literal
from ..program.naming import is_private, name_of
from ..program.proxies import member
from ..running import Run

_MOST_ATTRIBUTES, _MOST_ITEMS = 6, 12
_LONGEST_EXPECTATION, _LONGEST_REPR = 900, 300
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


class Check(NamedTuple):
    subject: Node
    relation: str  # equals, nan, instance or callable
    expected: Value


class Checks:
    def __init__(self, local_texts: list[str]) -> None:
        """A result that holds one of the `local_texts` would not be the same on another machine."""
        self._local_texts = [text for text in local_texts if len(text) > 1]

    def of_plain(self, subject: Node, value: Any) -> list[Check]:
        """Runs none of the code under test, so it can be done between steps."""
        checks = []
        with contextlib.suppress(NotLiteral):
            checks.append(Check(subject, "equals", self._portable(value)))
        if type(value) is float and math.isnan(value):
            checks.append(Check(subject, "nan", None))
        elif name := _class_name(type(value)):
            checks.append(Check(subject, "instance", Node("name", name)))
        elif callable(value):
            checks.append(Check(subject, "callable", None))
        return checks

    def of_object(self, subject: Node, value: Any, depth: int = 0) -> list[Check]:
        if type(value) in (Output, Input):  # Under pytest, the standard streams are others.
            return []
        checks = self.of_plain(subject, value)
        if checks and checks[0].relation == "equals":
            return checks
        if type(value) in (str, bytes):
            return checks + self._of_long_text(subject, value)
        views = []
        # An object that cannot be looked at in one way may still have been seen in others.
        with contextlib.suppress(Exception):
            for found in _views(subject, value):
                views.append(found)
        for view, read in views:
            try:
                seen = read()
            except Exception:
                continue
            inner = self.of_plain(view, seen)
            if view.kind == "get" and type(seen) in (list, dict, set) and len(seen) > _MOST_ITEMS:
                continue
            if inner and inner[0].relation == "equals":
                checks.append(inner[0])
            elif depth < 2 and view.kind != "call":
                checks += self.of_object(view, seen, depth + 1)[:_MOST_ATTRIBUTES]
        return checks

    def _of_long_text(self, subject: Node, text: str | bytes) -> list[Check]:
        """Too long to write out, but the same on every machine."""
        if self._is_local(text if isinstance(text, str) else text.decode("latin-1")):
            return []
        return [Check(call("builtins:len", subject), "equals", len(text))]

    def asides(
        self, error: BaseException | None, warned: Sequence[warnings.WarningMessage], printed: str
    ) -> list[tuple[str, str]]:
        """`error` is one that the program raised itself."""
        texts = {"message": str(error) if error else "", "output": printed}
        for found in warned[-1:]:
            texts["warning"] = f"{_class_name(found.category)} {found.message}"
        return [
            (kind, text)
            for kind, text in texts.items()
            if 0 < len(text) <= _LONGEST_EXPECTATION and not self._is_local(text)
        ]

    def _is_local(self, text: str) -> bool:
        return bool(_ADDRESS.search(text)) or any(local in text for local in self._local_texts)

    def _portable(self, value: Any) -> Value:
        expected = literal(value)
        texts = [
            p if isinstance(p, str) else p.name for p in walk(expected) if isinstance(p, str | Node)
        ]
        if any(map(self._is_local, texts)) or len(encode(expected)) > _LONGEST_EXPECTATION:
            raise NotLiteral
        return expected


def observe(
    run: Run,
    steps: Steps,
    checks: Checks,
    found: list[tuple[int, Check]],
    before_last: Callable[[], object] | None = None,
    release: Callable[[set[int]], object] = lambda _: None,
) -> None:
    """Runs a case, and adds to `found` each check with the step that it follows.

    It is no generator, which would turn a step's StopIteration into a RuntimeError.
    `release` is told the steps whose values are used and checked no more.
    """
    last = len(steps) - 1
    for index, step in enumerate(steps[:-1]):
        run.step(step)
        found += ((index, check) for check in checks.of_plain(ref(index), run.results[index]))
        release(set(range(index + 1)).difference(*map(refs_in, steps[index + 1 :])))
    if before_last:
        before_last()
    before = {index: fingerprint(run.results[index]) for index in refs_in(steps[last])}
    run.step(steps[last])
    # A step that returns nothing is there for what it does to its objects.
    changed = [
        index
        for index, earlier in sorted(before.items())
        if steps[last].kind != "get"
        if run.results[last] is None
        or (
            run.results[index] is not run.results[last]
            and fingerprint(run.results[index]) != earlier
        )
    ]
    release(set(range(last)) - set(changed))
    for index in [last, *changed]:
        found += ((last, check) for check in checks.of_object(ref(index), run.results[index]))
        release({last})


def _views(subject: Node, value: Any) -> Iterator[tuple[Node, Any]]:
    cls = type(value)
    library = cls.__module__.partition(".")[0]
    if library == "pandas" and hasattr(value, "columns"):
        yield Node("method", "to_dict", (subject, "list")), lambda: value.to_dict("list")
        return
    if library in ("numpy", "pandas") and hasattr(value, "tolist"):
        yield Node("method", "tolist", (subject,)), value.tolist
        return
    if hasattr(cls, "getvalue"):
        yield Node("method", "getvalue", (subject,)), lambda: value.getvalue()
    elif isinstance(value, pathlib.PurePath):
        yield Node("method", "as_posix", (subject,)), value.as_posix
        return
    elif isinstance(value, abc.Mapping):
        yield call("builtins:dict", subject), lambda: dict(value)
    elif isinstance(value, abc.Set) and not isinstance(value, abc.MappingView):
        yield call("builtins:set", subject), lambda: set(value)
    elif isinstance(value, abc.Collection) and not isinstance(value, str | bytes):
        if cls not in (list, tuple):
            yield call("builtins:list", subject), lambda: list(value) if len(value) < 100 else value
        else:
            yield call("builtins:len", subject), lambda: len(value)
            if value:
                yield Node("operator", "__getitem__", (subject, 0)), lambda: next(iter(value))
    elif isinstance(value, abc.Sized):
        yield call("builtins:len", subject), lambda: len(value)
    if cls.__module__ in ("builtins", "contextlib"):
        return
    public = [name for name in state_of(value) if is_name(name) and not name.startswith("_")]
    public += [n for n in dir(cls) if n[0] != "_" and issubclass(type(member(cls, n)), property)]
    has_repr = any("__repr__" in vars(base) for base in cls.__mro__[:-1])
    # One line that shows the whole object reads better than one for each attribute.
    if has_repr and (len(public) > 2 or not public) and not isinstance(value, abc.Collection):
        with contextlib.suppress(Exception):
            if not _ADDRESS.search(text := repr(value)) and len(text) < _LONGEST_REPR:
                yield call("builtins:repr", subject), lambda: repr(value)
                public = [
                    n
                    for n in state_of(value)
                    if n in public and repr(getattr(value, n)) not in text and n not in text
                ]
    for name in public[: _MOST_ATTRIBUTES if not isinstance(value, abc.Collection) else 3]:
        yield Node("get", name, (subject,)), lambda name=name: getattr(value, name)


def _class_name(cls: type) -> str | None:
    """The nearest class that a test can import; the platform's own, like PosixPath, is not one."""
    for base in cls.__mro__[:-1]:
        name = name_of(base)
        if name and not is_private(name.partition(":")[2]) and "Posix" not in name:
            return name
    return None


def exception_name(error: BaseException) -> str:
    return _class_name(type(error)) or "builtins:BaseException"
