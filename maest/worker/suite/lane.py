"""A lane is a fork of the collector, made after collection, that runs tests until it is closed."""

from __future__ import annotations

import atexit
import gc
import marshal
import mmap
import os
import random
import socket
import struct
import sys
import tempfile
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

import pytest

from ..confinement.kernel import fork, out_of_the_way
from ..hooks import unwatched
from ..tracing.tracker import Tracker
from .runner import Runner

_LENGTH = struct.Struct("I")


class Link:
    """Plain values between the collector and a lane, which are the same interpreter."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = socket.socket(fileno=out_of_the_way(end.detach()))
        self.socket.settimeout(None)  # A conftest may have set a default.
        self.is_open = True
        self._buffer = bytearray()

    def send(self, message: dict[str, Any]) -> None:
        data = marshal.dumps(message)
        self.socket.sendall(_LENGTH.pack(len(data)) + data)

    def receive(self) -> Iterator[dict[str, Any]]:
        """Waits for more data, and gives the messages that are then whole."""
        try:
            data = self.socket.recv(1 << 18)
        except ConnectionError:
            data = b""
        self.is_open = bool(data)
        self._buffer += data
        while len(self._buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
            if len(self._buffer) < end:
                return
            message = marshal.loads(self._buffer[_LENGTH.size : end])
            del self._buffer[:end]
            yield message


def start_lane(
    session: pytest.Session,
    tracker: Tracker,
    halted: mmap.mmap,
    others: list[socket.socket],
    revert: list[str],
) -> tuple[int, Link]:
    """With facts to `revert` to, its functions have the bodies that those describe."""
    ours, theirs = map(Link, socket.socketpair())
    sys.stdout.flush()
    sys.stderr.flush()
    dice = random.getstate()
    with unwatched:
        if factory := getattr(session.config, "_tmp_path_factory", None):
            factory.getbasetemp()  # Once, since it empties the folder.
        pid = fork()
    if pid == 0:
        for other in [*others, ours.socket]:
            other.close()
        random.setstate(dice)  # A fork reseeds it, and a test module may have seeded it.
        _live(session, tracker, halted, theirs, revert)
    theirs.socket.close()
    return pid, ours


def _live(
    session: pytest.Session, tracker: Tracker, halted: mmap.mmap, link: Link, revert: list[str]
) -> NoReturn:
    pid = os.getpid()

    def send(message: dict[str, Any]) -> None:
        # A test may fork, and its child may return.
        if os.getpid() != pid:
            os._exit(0)
        link.send(message)

    try:
        atexit._clear()
        with unwatched:
            _take_own_files(session.config)
            _revert(tracker, revert)
        runner = Runner(session, tracker, send, lambda: bool(halted[0]), is_forked=True)
        runner.attempt(lambda: _serve(runner, link))
        runner.close()
        atexit._run_exitfuncs()
        if not revert:
            _save_coverage()
        sys.stdout.flush()
        send({"closed": True})
    except BaseException:
        send({"broke": traceback.format_exc()})
    finally:
        os._exit(0)


def _serve(runner: Runner, link: Link) -> None:
    while link.is_open:
        for request in link.receive():
            if not request:
                return
            runner.run(**request)


def _take_own_files(config: pytest.Config) -> None:
    """Output is captured, and temporary folders are numbered, apart from the other lanes."""
    captures = getattr(config.pluginmanager.get_plugin("capturemanager"), "_global_capturing", None)
    for capture in (captures.out, captures.err) if captures else ():
        if hasattr(capture, "targetfd"):
            with tempfile.TemporaryFile() as own:
                os.dup2(own.fileno(), capture.tmpfile.fileno())
    if factory := getattr(config, "_tmp_path_factory", None):
        factory._basetemp = factory.mktemp("lane")


def _revert(tracker: Tracker, facts: list[str]) -> None:
    by_file: dict[str, dict[str, str]] = {}
    for fact in facts:
        key, _, digest = fact.rpartition("\t")
        file, _, function = key.removeprefix("code:").rpartition(":")
        by_file.setdefault(file, {})[function] = digest
    for file, digests in by_file.items():
        tracker.versions.revert(file, digests)
    if by_file:  # The search for functions has thawed the heap, which is slow to collect.
        gc.freeze()


def _save_coverage() -> None:
    """pytest-cov combines the file with the collector's own."""
    if (coverage := sys.modules.get("coverage")) and (current := coverage.Coverage.current()):
        current.stop()
        current.save()


def is_in_test_file(collector: pytest.Collector) -> bool:
    """Not a folder, nor a package's `__init__.py`, which all its files share."""
    is_in_file = any(isinstance(node, pytest.File) for node in collector.listchain())
    return is_in_file and collector.path.name != "__init__.py"
