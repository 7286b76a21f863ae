"""Small requests to the kernel, most of which the standard library does not wrap."""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import struct
import sys
from typing import Any

_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_READ_SEARCH = 1 << 2
# Out of the way of code that takes a small number for a file descriptor.
_FIRST_PRIVATE_DESCRIPTOR = 200

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(function: Any, *args: object) -> int:
    result: int = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *args: object) -> int:
    return _checked(_libc.syscall, number, *args)


def prctl(option: int, first: object, second: object = 0) -> None:
    _checked(_libc.prctl, option, first, second, 0, 0)


def out_of_the_way(descriptor: int) -> int:
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_PRIVATE_DESCRIPTOR)
    os.close(descriptor)
    return moved


def die_with_parent() -> None:
    if sys.platform == "linux":
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def fork() -> int:
    """The child dies with this process, even if that comes at once."""
    parent = os.getpid()
    if (pid := os.fork()) == 0:
        die_with_parent()
        if os.getppid() != parent:
            os._exit(0)
    return pid


def drop_privileges() -> None:
    """Root keeps only the right to read other users' files, which Landlock then narrows."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0))
    held = ctypes.create_string_buffer(24)
    _checked(_libc.capget, header, held)
    kept = struct.unpack_from("I", held)[0] & _CAP_DAC_READ_SEARCH
    _checked(_libc.capset, header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def read_memory(pid: int, address: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    here, there = (
        struct.pack("PN", ctypes.addressof(buffer), size),
        struct.pack("PN", address, size),
    )
    length = _checked(_libc.process_vm_readv, pid, here, 1, there, 1, 0)
    return buffer.raw[:length]
