"""Runs a program to its end, with no shell, and leaves none of its processes behind."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import subprocess
import tempfile
import threading
import time
from typing import NamedTuple

from ..confinement import kernel, seccomp
from ..confinement.cell import IMPORT_MEMORY, limit


class Ending(NamedTuple):
    """With no `status`, it was stopped."""

    status: int | None
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        lines = self.stderr.strip().splitlines()
        return next(
            (line for line in lines if "Error" in line or "Exception" in line), "".join(lines[-1:])
        ).strip()


class Launcher(NamedTuple):
    folder: str
    enforced: bool

    def run(self, words: list[str], stdin: str, seconds: float) -> Ending:
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as said,
        ):
            given.write(stdin.encode())
            given.seek(0)
            try:
                process = subprocess.Popen(
                    words,
                    stdin=given,
                    stdout=out,
                    stderr=said,
                    cwd=self.folder,
                    start_new_session=True,
                    preexec_fn=self._confine,
                )
            except OSError as error:
                return Ending(126, "", f"{words[0]}: {error.strerror}")
            deadline = time.monotonic() + seconds
            # `wait` with a timeout would poll.
            (timer := threading.Timer(seconds, _end, [process.pid])).start()
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            timer.cancel()
            timer.join()
            _end(process.pid)
            status = process.wait()
            stdout, stderr = (
                os.pread(f.fileno(), 1 << 20, 0).decode(errors="replace") for f in (out, said)
            )
        was_stopped = status == -signal.SIGKILL and time.monotonic() >= deadline
        return Ending(None if was_stopped else status, stdout, stderr)

    def _confine(self) -> None:
        kernel.die_with_parent()
        limit(resource.RLIMIT_DATA, IMPORT_MEMORY)
        if self.enforced:
            seccomp.confine_program()


def _end(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
