"""Watches a child's file system calls from its parent; see seccomp_unotify(2).

Native code raises no audit events, and Landlock refuses it in silence. This is how such an attempt
becomes known. The monitor only looks: Landlock still decides.
"""

from __future__ import annotations

import contextlib
import os
import socket

from . import notifications, seccomp
from .guard import WRITING, Guard, is_within

# For each call, where its paths are among the arguments; "at" calls have a folder before each.
_PATHS = {
    **dict.fromkeys(["open", "creat", "mkdir", "mknod", "rmdir", "unlink"], (0,)),
    **dict.fromkeys(["openat", "mkdirat", "mknodat", "unlinkat", "symlink"], (1,)),
    **dict.fromkeys(["rename", "link"], (0, 1)),
    **dict.fromkeys(["renameat", "renameat2", "linkat"], (1, 3)),
    "symlinkat": (2,),
}
# The C library looks here for the machine's size, and manages without.
_PROBED = {"/proc", "/sys"}


class Monitor:
    """Make one before the fork. The child calls `submit`; the parent, `attach` and `inspect`."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._parent_end, self._child_end = socket.socketpair()
        self._listener: int | None = None

    def submit(self) -> None:
        with self._parent_end, self._child_end:
            try:
                listener = seccomp.report_calls(map(seccomp.Rule, _PATHS))
            except OSError:
                # Only one listener is allowed, and WSL or LXD may have taken it.
                seccomp.forbid_writes()
            else:
                socket.send_fds(self._child_end, [b"."], [listener])
                os.close(listener)

    def attach(self) -> list[int]:
        """The descriptors to wait on."""
        self._child_end.close()
        with self._parent_end:
            descriptors = socket.recv_fds(self._parent_end, 1, 1)[1]
        self._listener = descriptors[0] if descriptors else None
        return descriptors

    def close(self) -> None:
        if self._listener is not None:
            os.close(self._listener)

    def inspect(self) -> str:
        """Lets one waiting call go on, unless it is an attempt: then it says to do what."""
        assert self._listener is not None
        # The call may have been interrupted, or its process killed, meanwhile.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            label, pid, call, args = notifications.receive(self._listener)
            if attempt := self._attempt(pid, call, args):
                return attempt
            notifications.respond(self._listener, label)
        return ""

    def _attempt(self, pid: int, call: str, args: list[int]) -> str:
        for position in _PATHS[call]:
            has_folder = call.endswith(("at", "at2")) and call != "creat"
            folder = args[position - 1] if has_folder else notifications.AT_FDCWD
            writes = not call.startswith("open") or args[position + 1] & WRITING
            try:
                path = os.path.realpath(notifications.path_at(pid, folder, args[position]))
            except OSError:
                # Where a parent may not look into its child, only reads are taken on trust.
                return "change a file from native code" if writes else ""
            is_harmless = call.startswith("mkdir") and os.path.isdir(path)
            if is_harmless or path == os.devnull or is_within(path, {self._guard.scratch}):
                continue
            if writes:
                return f"write {path}"
            if not is_within(path, _PROBED) and not self._guard.may_read(path):
                return f"read {path}"
        return ""
