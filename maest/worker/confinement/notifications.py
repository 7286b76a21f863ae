"""System calls of another process that wait for this one's word; see seccomp_unotify(2)."""

from __future__ import annotations

import ctypes
import fcntl
import os
import struct

from . import seccomp
from .kernel import read_memory

AT_FDCWD = -100
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_PAGE = 4096


def receive(listener: int) -> tuple[int, int, str, list[int]]:
    """The label to respond with; the process, its call, and the arguments."""
    fcntl.ioctl(listener, _RECEIVE, notification := bytearray(_NOTIFICATION.size))
    label, pid, _, number, _, _, *args = _NOTIFICATION.unpack(notification)
    return label, pid, seccomp.call_numbered(number), args


def respond(listener: int, label: int, error: int = 0) -> None:
    """With no error, the call goes on."""
    response = struct.pack("=QqiI", label, 0, -error, 0 if error else _CONTINUE)
    fcntl.ioctl(listener, _SEND, bytearray(response))


def path_at(pid: int, folder: int, address: int) -> str:
    # A page at a time, as the next one may not exist.
    data = read_memory(pid, address, _PAGE - address % _PAGE)
    if b"\0" not in data:
        data += read_memory(pid, address + len(data), _PAGE)
    folder = ctypes.c_int(folder).value
    base = os.readlink(f"/proc/{pid}/cwd" if folder == AT_FDCWD else f"/proc/{pid}/fd/{folder}")
    return os.path.join(base, os.fsdecode(data.partition(b"\0")[0]))
