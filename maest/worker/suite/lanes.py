"""The collector's side of its lanes: hands them batches, and passes on or holds their results."""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pytest

from ...core.outcomes import FAILURES
from ..tracing.tracker import Tracker
from .lane import Link, start_lane
from .relay import failure_events, failure_text, publish
from .runner import Runner

# After a halt: when a test that is still running is interrupted, and when its lane is killed.
_INTERRUPT_SECONDS, _KILL_SECONDS = 0.1, 10.0

Reply = Callable[[dict[str, Any]], None]


@dataclass
class _Batch:
    reply: Reply
    tests: list[int]
    # Tests whose passes wait for a verdict too; None for all.
    held: set[int] | None
    most_failures: int
    results: list[dict[str, Any]] = field(default_factory=list)
    last_heard: float = field(default_factory=time.time)


@dataclass(eq=False)
class _Lane:
    name: str
    pid: int
    link: Link | None
    batch: _Batch | None = None
    is_interrupted: bool = False
    status: int | None = None


class Lanes:
    def __init__(
        self,
        session: pytest.Session,
        tracker: Tracker,
        control: socket.socket,
        inline: bool,
        is_copy: bool,
    ) -> None:
        """If `inline`, there is one lane, and it is this process.

        A copy's output is not the user's, and it does not hear of failures in other copies.
        """
        self._is_copy = is_copy
        self.exit: dict[str, Any] | None = None
        self._session = session
        self._tracker = tracker
        self._control = control
        self._lanes: dict[str, _Lane] = {}
        self._held: dict[tuple[str, int], bytes] = {}
        # Errors in the teardown of what outlived a batch.
        self._late: list[dict[str, Any]] = []
        self._closing_facts: set[str] = set()
        self._halted = mmap.mmap(-1, 1)
        self._halted_at = 0.0
        self._closing: list[Reply] = []
        self._inline: Runner | None = None
        if inline:
            self._own = _Lane("", os.getpid(), None)
            self._inline = Runner(
                session,
                tracker,
                lambda m: self._hear(self._own, m),
                lambda: bool(session.shouldstop),
                False,
            )

    @property
    def sockets(self) -> list[socket.socket]:
        return [lane.link.socket for lane in self._lanes.values() if lane.link]

    @property
    def are_all_busy(self) -> bool:
        """Whether each lane has several more results to give before it needs anything."""
        batches = [lane.batch for lane in self._lanes.values()]
        return bool(batches) and all(b and len(b.tests) - len(b.results) > 3 for b in batches)

    def run(
        self, reply: Reply, lane: str, held: list[int] | None, revert: list[str], **batch: Any
    ) -> None:
        tests = [test for group in batch["groups"] for test in group]
        work = _Batch(reply, tests, None if held is None else set(held), batch["most_failures"])
        if runner := self._inline:
            self._own.batch = work
            runner.attempt(lambda: runner.run(**batch))
            return self._finish(self._own, {"ended": True})
        if lane not in self._lanes:
            others = [self._control, *self.sockets]
            self._lanes[lane] = _Lane(
                lane, *start_lane(self._session, self._tracker, self._halted, others, revert)
            )
        chosen = self._lanes[lane]
        chosen.batch = work
        return self._tell(chosen, batch)

    def _tell(self, lane: _Lane, request: dict[str, Any]) -> None:
        # If it has died, that is found out when its socket is read.
        with contextlib.suppress(OSError):
            if lane.link:
                lane.link.send(request)

    def halt(self, reply: Reply | None = None) -> None:
        if not self._halted[0]:
            self._halted[0], self._halted_at = 1, time.monotonic()
        if reply:
            reply({})

    def abandon(self, reply: Reply, lane: str) -> None:
        """Nobody waits for its batch any more."""
        if abandoned := self._lanes.get(lane):
            abandoned.is_interrupted = True
            self._bury(abandoned)
        reply({})

    def close(self, reply: Reply) -> None:
        """Answers once every lane has torn down its fixtures and ended."""
        if self._inline:
            self._inline.close()
        for lane in self._lanes.values():
            self._tell(lane, {})
        self._closing.append(reply)

    def publish(self, reply: Reply, results: list[tuple[str, int]]) -> None:
        for lane, test in results:
            if events := self._held.pop((lane, test), None):
                publish(self._session.items[test], events)
        reply({})

    def attend(self, ready: list[socket.socket]) -> None:
        for lane in list(self._lanes.values()):
            assert lane.link
            if lane.link.socket in ready:
                for message in lane.link.receive():
                    self._hear(lane, message)
            # A process that a test started may hold the socket open after the lane has died.
            elif not ready and (ended := os.waitpid(lane.pid, os.WNOHANG))[0]:
                lane.status, lane.link.is_open = ended[1], False
            if not lane.link.is_open:
                self._bury(lane)
            elif self._halted[0] and lane.batch:
                self._hurry(lane)
        while self._closing and not self._lanes:
            self._closing.pop()({"results": self._late, "facts": sorted(self._closing_facts)})
            self._halted[0], self._late = 0, []

    def _hurry(self, lane: _Lane) -> None:
        waited = time.monotonic() - self._halted_at
        if waited > (_KILL_SECONDS if lane.is_interrupted else _INTERRUPT_SECONDS):
            os.kill(lane.pid, signal.SIGKILL if lane.is_interrupted else signal.SIGINT)
            lane.is_interrupted = True

    def _hear(self, lane: _Lane, message: dict[str, Any]) -> None:
        batch = lane.batch
        if "outcome" in message:
            self._take(lane, message)
        elif "masks" in message and batch:
            for result, mask in zip(batch.results, message["masks"], strict=True):
                result["depends"] = mask
            self._finish(lane, {"facts": message["facts"], "shared": message["shared"]})
        elif "closing" in message:
            self._closing_facts.update(message["closing"])
        elif "broke" in message:
            raise RuntimeError(message["broke"])
        elif "stopped" in message:
            lane.is_interrupted = True
            self.exit = (
                message if message["stopped"] == "exit" or not self._halted[0] else self.exit
            )
            self.halt()
        elif "closed" in message and lane.link:
            lane.link.is_open = False

    def _take(self, lane: _Lane, result: dict[str, Any]) -> None:
        events, test, batch = result.pop("events"), result["test"], lane.batch
        is_late = result.pop("late", False)
        result["lane"] = lane.name
        is_failure = result["outcome"] in FAILURES
        if is_failure and self._is_copy:
            result["detail"] = failure_text(self._session.config, events)
        if is_late:
            self._late.append(result)
            self._held[f"{lane.name} teardown", test] = events
            result["lane"] += " teardown"
            return
        assert batch
        batch.results.append(result)
        batch.last_heard = time.time()
        if self._inline:
            return
        if is_failure or batch.held is None or test in batch.held:
            self._held[lane.name, test] = events
        else:
            publish(self._session.items[test], events)
        failures = is_failure and sum(r["outcome"] in FAILURES for r in batch.results)
        if 0 < batch.most_failures <= failures and not self._is_copy:
            self.halt()

    def _finish(self, lane: _Lane, details: dict[str, Any]) -> None:
        if batch := lane.batch:
            lane.batch = None
            stop = self.exit["stopped"] if self.exit else "exit" if self._session.shouldstop else ""
            batch.reply({"results": batch.results, "stop": stop, **details})

    def _bury(self, lane: _Lane) -> None:
        assert lane.link
        del self._lanes[lane.name]
        lane.link.socket.close()
        if lane.status is None:
            os.kill(lane.pid, signal.SIGKILL)
            lane.status = os.waitpid(lane.pid, 0)[1]
        code = os.waitstatus_to_exitcode(lane.status)
        batch = lane.batch
        if batch and len(batch.results) < len(batch.tests) and not lane.is_interrupted:
            test, started = batch.tests[len(batch.results)], batch.last_heard
            how = (
                f"exited with status {code}"
                if code >= 0
                else f"crashed ({signal.Signals(-code).name})"
            )
            text = f"the process {how} while running this test"
            events = failure_events(self._session.items[test], text)
            timing = {"started": started, "seconds": time.time() - started}
            self._take(
                lane,
                {"test": test, "outcome": "failed", "message": text, "events": events, **timing},
            )
        self._finish(lane, {"ended": True})
