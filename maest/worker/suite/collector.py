"""Is pytest, as `python -m pytest` would be, except that the agents say what runs where and when.

Started as `boot.py suite DESCRIPTOR [copy | STATE]`, the last for a read-only project. Requests and
replies are JSON lines on that socket, matched by their ids. The first, `collect`, starts pytest.
"""

from __future__ import annotations

import atexit
import contextlib
import errno
import gc
import json
import os
import socket
import sys
from typing import Any

from ..confinement.kernel import die_with_parent, out_of_the_way
from ..tracing.tracker import Tracker


class Control:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=out_of_the_way(descriptor))
        self._buffer = b""
        self._waiting: list[dict[str, Any]] = []

    def receive(self) -> list[dict[str, Any]]:
        """Waits for more data, and gives the requests that are then whole."""
        if not (data := self.socket.recv(1 << 20)):
            os._exit(3)  # maest has gone.
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        return list(map(json.loads, lines))

    def next(self) -> dict[str, Any]:
        while not self._waiting:
            self._waiting = self.receive()
        return self._waiting.pop(0)

    def send(self, request_id: int, result: dict[str, Any]) -> None:
        self.socket.sendall(json.dumps({"id": request_id, "result": result}).encode() + b"\n")


def pytest_problem() -> str:
    try:
        import pytest
    except ModuleNotFoundError as error:
        return f"{sys.executable} cannot import {error.name}"
    is_old = int(pytest.__version__.partition(".")[0]) < 7
    return f"{sys.executable} has pytest {pytest.__version__}" * is_old


def serve() -> None:
    die_with_parent()
    # Importing and collecting make many objects and little garbage. The plugin turns it back on.
    gc.disable()
    control = Control(int(sys.argv[2]))
    root = os.getcwd()
    sys.path.insert(0, root)
    is_copy = sys.argv[3:] == ["copy"]
    elsewhere = "" if is_copy else "".join(sys.argv[3:])
    cache = os.path.join(elsewhere or os.path.join(root, ".maest"), "cache")
    tracker = Tracker(root, cache)
    if is_copy:
        tracker.digests.make_portable()
    tracker.install()
    try:
        if problem := pytest_problem():
            return control.send(0, {"problem": problem})
        import pytest
        from _pytest.assertion import rewrite

        from .plugin import Plugin

        request = control.next()["with"]
    except KeyboardInterrupt:
        sys.exit(130)

    tracker.install_in_pytest(rewrite)
    arguments = request["arguments"]
    sys.argv[:] = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *arguments]
    if elsewhere:
        # pytest and coverage.py would each fail to write in the project.
        if not any(word.endswith("no:cacheprovider") for word in arguments):
            arguments = ["-o", f"cache_dir={cache}/pytest", *arguments]
        os.environ.setdefault("COVERAGE_FILE", os.path.join(elsewhere, ".coverage"))
    plugin = Plugin(tracker, control, request["ahead"], is_copy)
    try:
        status = int(pytest.main(arguments, plugins=[plugin]))
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(141)  # Nobody reads the output any more.
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        with contextlib.suppress(OSError):
            print(f"pytest cannot write its output: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(3)
    control.send(plugin.awaiting, {"status": status, "errors": plugin.errors})
    # Exit handlers still run, but freeing a large suite's objects would take a second.
    gc.freeze()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)
