"""Replays cases and records what a test of each could assert."""

from __future__ import annotations

import atexit
import contextlib
import errno
import functools
import gc
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from time import process_time  # Bound before the surroundings set the clocks.
from typing import TYPE_CHECKING, Any

from ...core.cases import (
    Node,
    Steps,
    Value,
    decode,
    decode_value,
    encode,
    walk,
    with_args,
)
from ..confinement.cell import Cell
from ..confinement.monitor import Monitor
from ..forks import Channel, Forks
from ..running import Run, is_deliberate, message_of, origin, patches
from ..specification.libraries import is_violation
from .checks import Check, Checks, exception_name, observe
from .surroundings import Surroundings

if TYPE_CHECKING:
    from ..specification.contracts import Contracts

CASE_SECONDS = 3.0
# Every pass over the suite repeats a changeable case; they share this time, within these bounds.
_REPEATING_SECONDS_A_PASS, _LEAST_REPEATING_SECONDS, _MOST_REPEATING_SECONDS = 1.0, 0.008, 0.15

_EVALUATE = Run.evaluate.__code__

Observation = dict[str, Any]


def in_children(
    forks: Forks,
    cell: Cell,
    items: list[Any],
    observe: Callable[[Any, Channel], Observation],
    together: int | None,
    monitored: bool = True,
) -> Iterator[Observation]:
    """One observation an item: so many `together` in each child, or with None all in one."""

    def work(batch: list[Any], monitor: Monitor | None, channel: Channel) -> None:
        cell.tighten()
        if monitor:
            monitor.submit()
        atexit._clear()
        for item in batch:
            channel.post("", CASE_SECONDS)
            channel.send(observe(item, channel))

    done = 0
    while done < len(items):
        monitor = cell.monitor() if monitored else None
        batch = items[done : together and done + together]
        ending = forks.run(functools.partial(work, batch, monitor), monitor)
        yield from ending.messages
        done += len(ending.messages)
        if death := ending.death:
            yield {"outcome": death.kind, "detail": death.detail, "stack": death.stack}
            done += 1


class _AsWritten(Run):
    """Varies what differs between a case and its test, so that nothing comes to depend on it."""

    def __init__(self, variant: int) -> None:
        super().__init__()
        self._variant = variant
        # The step that has begun and not ended. At other times, an error is the observer's own.
        self.running: int | None = None
        self.classes: list[str] = []
        Run.step.__globals__.update({f"_variant_{n}": None for n in range(variant)})

    def step(self, step: Node, depth: int = 0) -> None:
        """Code that looks at its callers finds others, and other globals, in each variant."""
        if depth < self._variant:
            return self.step(step, depth + 1)
        caller = _EVALUATE.replace(
            co_name=f"test_{self._variant}", co_firstlineno=1 + self._variant
        )
        Run.evaluate.__code__ = caller
        self.running = len(self.results)
        super().step(step)
        self.running = None
        self.classes.append(type(self.results[-1]).__name__)
        return None

    def release(self, unused: set[int]) -> None:
        """A test keeps no name for an object that it only uses, so that is finalised."""
        for index in unused if self._variant % 2 else ():
            self.results[index] = self.returned = None

    def evaluate(self, node: Node) -> Any:
        if self._variant % 2 and node.kind != "returning":
            # The compiler makes equal constants one object, which code may compare with `is`.
            node = with_args(node, tuple(map(_shared, node.args)))
            if node.kind in ("operator", "assign"):
                # Of `a[b] = c`, Python evaluates c first.
                made = [
                    self.evaluate(a) if isinstance(a, Node) and a.kind != "ref" else a
                    for a in node.args[::-1]
                ]
                node = with_args(node, tuple(made[::-1]))
        value = super().evaluate(node)
        if node.kind in ("lambda", "returning"):
            value.__qualname__ = f"test{'_x' * self._variant}.<locals>.<lambda>"
            value.__module__ = f"test{'_x' * self._variant}"
            if self._variant:  # In a test, its source can be found.
                value.__code__ = value.__code__.replace(
                    co_filename=__file__, co_firstlineno=1 + self._variant
                )
        return value


@functools.lru_cache(maxsize=None, typed=True)
def _one_object_for(number: int | float, spelling: str) -> int | float:
    return number


@functools.cache
def _one_constant_for(text: str) -> Any:
    value = decode_value(text)
    assert isinstance(value, Node)
    return Run().evaluate(value)


def _shared(value: Value) -> Any:
    if isinstance(value, Node) and all(
        part.kind in ("tuple", "bytes") for part in walk(value) if isinstance(part, Node)
    ):
        return _one_constant_for(encode(value))
    if isinstance(value, str):
        return sys.intern(value)
    return _one_object_for(value, repr(value)) if isinstance(value, int | float) else value


class Observer:
    def __init__(
        self,
        cell: Cell,
        surroundings: Surroundings,
        packages: frozenset[str],
        local_texts: list[str],
        contracts: Contracts | None,
    ) -> None:
        self._contracts = contracts
        self._guard = cell.guard
        self._surroundings = surroundings
        self._packages = packages
        self._checks = Checks([*local_texts, cell.guard.scratch])

    def observe(self, case: str, channel: Channel, among: int) -> Observation:
        """It is one `among` so many of this pass."""
        steps = decode(case)
        seen = self._once(steps)
        if not self._surroundings.is_library_whole():
            channel.give_up("change a module of the standard library")
        if seen["outcome"] not in ("returned", "raised"):
            return seen
        if self._surroundings.drew_entropy:
            seen["checks"] = [
                c for c in seen["checks"] if c["relation"] in ("instance", "callable")
            ]

        def once_more() -> Observation:
            channel.post("", CASE_SECONDS)
            return self._once(steps)

        share = max(_REPEATING_SECONDS_A_PASS / among, _LEAST_REPEATING_SECONDS)
        deadline = process_time() + min(share, _MOST_REPEATING_SECONDS)
        for again in self._surroundings.repeats(once_more):
            if any(again.get(part) != seen.get(part) for part in ("outcome", "exception")):
                return {"outcome": "unstable"}
            for part in ("checks", "asides"):
                seen[part] = [one for one in seen.get(part, ()) if one in again.get(part, ())]
            if process_time() > deadline:
                break
        return seen

    def _once(self, steps: Steps) -> Observation:
        guard, surroundings = self._guard, self._surroundings
        if guard.wrote:
            guard.enter_empty_folder()
        surroundings.reset()
        threads = threading.active_count()
        guard.attempts.clear()
        guard.output.size, guard.output.captured = 0, []
        guard.watching = True
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            seen = self._run(steps)
            printed, guard.output.captured = "".join(guard.output.captured or ()), None
            with contextlib.suppress(Exception):
                seen["asides"] = self._checks.asides(seen.pop("error", None), warned, printed)
            patches.undo()
            # What the case left to happen later would happen in the user's test run too.
            gc.collect()
            gc.freeze()  # Or a large cache would be gone through again after every case.
            atexit._run_exitfuncs()
        guard.watching = False
        if guard.attempts:
            return {"outcome": "blocked", "detail": guard.attempts[0]}
        if threading.active_count() > threads or not all(map(_is_open, range(3))):
            return {"outcome": "blocked", "detail": "leave a thread running or a stream closed"}
        return seen | {
            "warned": bool(warned),
            "seeded": surroundings.drew_from_random(),
            "unset": sorted(surroundings.unset_variables),
        }

    def _run(self, steps: Steps) -> Observation:
        run = _AsWritten(self._surroundings.variant)
        found: list[tuple[int, Check]] = []
        seen: Observation = {"outcome": "returned"}
        begin = self._contracts.reset if self._contracts else None
        try:
            observe(run, steps, self._checks, found, begin, run.release)
        except BaseException as error:
            if run.running != len(steps) - 1 or _is_ours(error) or is_violation(error):
                return {"outcome": "unstable"}
            trace = origin(error)
            seen = {
                "outcome": "raised",
                "exception": exception_name(error),
                "detail": message_of(error),
                "deliberate": (is_meant := is_deliberate(error, self._packages)),
                "error": error if is_meant else None,
                "stack": [(trace.tb_frame.f_code.co_filename, trace.tb_lineno)],
            }
        seen["types"] = run.classes
        seen["specified"] = bool(self._contracts and self._contracts.vouched)
        seen["finishes"] = [run.finishes.get(index, "") for index in range(len(steps))]
        seen["checks"] = [
            {
                "after": after,
                "subject": encode(subject),
                "relation": relation,
                "expected": encode(to),
            }
            for after, (subject, relation, to) in found
        ]
        return seen


def _is_ours(error: BaseException) -> bool:
    """An error that comes of the worker's limits, or that would end a pytest run."""
    if isinstance(error, OSError):
        return error.errno in (errno.EBADF, errno.EFBIG, errno.EACCES, errno.EPERM, errno.ENOSYS)
    is_usual = isinstance(error, Exception | SystemExit)
    return not is_usual or isinstance(error, MemoryError | RecursionError)


def _is_open(descriptor: int) -> bool:
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True
