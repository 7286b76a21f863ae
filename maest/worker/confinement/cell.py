"""Everything that confines one worker, applied in the right order."""

from __future__ import annotations

import os
import resource
import sys
from dataclasses import dataclass

from . import kernel, landlock, seccomp
from .guard import Guard
from .monitor import Monitor

IMPORT_MEMORY = 4 << 30
CASE_MEMORY = 128 << 20
FILE_SIZE = 16 << 20


def obstacle() -> str:
    """Why this machine cannot confine a worker; empty if it can."""
    if sys.platform != "linux":
        return f"confinement needs Linux, and this is {sys.platform}"
    if os.uname().machine not in seccomp.ARCHITECTURES or sys.maxsize < 2**32:
        return "confinement needs a 64-bit Python on x86-64 or AArch64"
    try:
        landlock.version()
    except OSError as error:
        return f"this kernel offers no Landlock ({error.strerror}); Linux 5.13 and later can"
    return ""


@dataclass
class Cell:
    guard: Guard
    enforced: bool
    _status: int | None

    @classmethod
    def enter(cls, readable: list[str], listable: list[str], scratch: str, enforced: bool) -> Cell:
        limit(resource.RLIMIT_CORE, 0)
        limit(resource.RLIMIT_FSIZE, FILE_SIZE)
        status = None
        if sys.platform == "linux":
            limit(resource.RLIMIT_DATA, IMPORT_MEMORY)
            # Opened now, since /proc is out of reach afterwards.
            status = kernel.out_of_the_way(os.open("/proc/self/statm", os.O_RDONLY))
        if enforced:
            kernel.drop_privileges()
            landlock.restrict(readable, listable, [scratch])
            seccomp.confine_server()
            seccomp.prepare_children()
        guard = Guard(readable, listable, scratch)
        guard.install()
        return cls(guard, enforced, status)

    def tighten(self) -> None:
        """Call in each child that runs cases."""
        if self._status is not None:
            data_pages = int(os.pread(self._status, 200, 0).split()[5])
            os.close(self._status)
            limit(resource.RLIMIT_DATA, data_pages * resource.getpagesize() + CASE_MEMORY)
        self.guard.enter_empty_folder()
        if self.enforced:
            seccomp.confine_child()

    def monitor(self) -> Monitor | None:
        return Monitor(self.guard) if self.enforced else None


def limit(kind: int, most: int) -> None:
    _, hard = resource.getrlimit(kind)
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(kind, (most, most))
