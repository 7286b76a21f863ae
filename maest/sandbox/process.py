"""One worker process, from the outside."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.errors import MaestError, UsageError
from ..core.text import printable
from . import PACKAGE

_LONGEST_REPLY = 256 << 20
# Needed to start Python and find its packages. Every other variable may be a secret.
_INHERITED = (
    *("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYENV_VERSION"),
)
# Thread pools and their memory arenas would count against a case's memory.
_FIXED = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"], "1")


class WorkerDied(MaestError):
    """The message completes "the worker ..."."""


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, scratch: str) -> None:
        self._process = process
        self._busy = asyncio.Lock()
        self.scratch = scratch

    @classmethod
    async def start(
        cls,
        python: str,
        root: str,
        parent: str,
        variables: Iterable[str],
        hash_seed: int,
        *mode: str,
    ) -> Worker:
        """Its scratch folder is made in `parent`; it sees the named `variables` of ours."""
        scratch = os.path.realpath(tempfile.mkdtemp(dir=parent))
        environment = {n: os.environ[n] for n in (*_INHERITED, *variables) if n in os.environ}
        try:
            process = await asyncio.create_subprocess_exec(
                python,
                PACKAGE / "worker" / "boot.py",
                *mode,
                cwd=root,
                env=environment | _FIXED | {"TMPDIR": scratch, "PYTHONHASHSEED": str(hash_seed)},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                # Ctrl-C is for maest, which ends the worker once the results are safe.
                start_new_session=True,
                limit=_LONGEST_REPLY,
            )
        except OSError as error:
            raise UsageError(f"cannot run {python}: {error.strerror}") from None
        return cls(process, scratch)

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    async def ask(self, request: str, within: float, /, **arguments: Any) -> Any:
        """Ends the worker unless it answers `within` so many seconds."""
        async with self._busy:
            try:
                reply = await asyncio.wait_for(self._exchange(request, arguments), within)
            except BaseException as error:
                await self.stop()
                if isinstance(error, asyncio.TimeoutError):
                    raise WorkerDied(f"did not finish in {within:g} s") from None
                raise
        if "error" in reply:
            raise MaestError(f"the worker failed at {request}:\n{reply['error']}")
        return reply["result"]

    async def _exchange(self, request: str, arguments: dict[str, Any]) -> dict[str, Any]:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(json.dumps({"do": request, "with": arguments}).encode() + b"\n")
        while line := await replies.readline():
            # Anything else is from start-up hooks, before the worker took over its output.
            if not line.startswith(b'{"'):
                continue
            reply: dict[str, Any] = json.loads(line)
            if "kill" not in reply:
                return reply
            with contextlib.suppress(ProcessLookupError):
                if os.getpgid(reply["kill"]) == self._process.pid:
                    os.kill(reply["kill"], signal.SIGKILL)
            requests.write(b"\n")
        raise WorkerDied(await self._cause_of_death())

    async def _cause_of_death(self) -> str:
        assert self._process.stderr
        status = await self._process.wait()
        said = (await self._process.stderr.read()).decode(errors="replace").strip().splitlines()
        if status < 0:
            return f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}" + (f": {printable(said[-1])}" if said else "")

    async def stop(self) -> None:
        if self.is_alive:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await self._process.wait()


async def finished(
    command: Sequence[str], given: str, within: float, variables: Mapping[str, str] | None = None
) -> tuple[int, str, str]:
    """The status, the output and the complaints of a program of maest's own, or of a compiler."""
    pipe = asyncio.subprocess.PIPE
    # In the project's folder, `python -m` would import its modules in place of the standard ones.
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=PACKAGE.parent,
        env=variables,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )
    try:
        out, said = await asyncio.wait_for(process.communicate(given.encode()), within)
    except asyncio.TimeoutError:
        raise MaestError(f"{' '.join(command[-3:])} did not finish in {within:g} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        status = await process.wait()
    return status, out.decode(errors="replace"), said.decode(errors="replace")


def obstacle_to_confinement() -> str:
    """Why this machine cannot confine code; empty if it can."""
    request = json.dumps({"do": "describe", "with": {}})
    command = [sys.executable, "-I", "-S", str(PACKAGE / "worker" / "boot.py")]
    reply = subprocess.run(command, input=request, capture_output=True, text=True, check=True)
    return str(json.loads(reply.stdout)["result"]["obstacle"])
