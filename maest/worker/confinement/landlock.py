"""Limits which files this process and its children may use; see landlock(7)."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterable

from .kernel import syscall

# The same on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_CHAR, _MAKE_BLOCK, _TRUNCATE, _IOCTL_DEV = 1 << 6, 1 << 11, 1 << 14, 1 << 15
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
_SCOPE_SOCKETS_AND_SIGNALS = 3


def version() -> int:
    """Raises OSError where the kernel has no Landlock."""
    return syscall(_CREATE_RULESET, None, 0, 1)


def restrict(
    readable: Iterable[str],
    listable: Iterable[str],
    writable: Iterable[str],
    may_execute: bool = False,
) -> None:
    abi = version()
    handled = (1 << _RIGHTS_BY_VERSION.get(abi, 16)) - 1
    # A kernel accepts fields that it does not know as long as they are zero.
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SOCKETS_AND_SIGNALS if abi >= 6 else 0)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path in readable:
            _allow(ruleset, path, _READ_FILE | _READ_DIR | _EXECUTE * may_execute)
        for path in listable:
            _allow(ruleset, path, _READ_DIR)
        _allow(ruleset, os.devnull, handled & (_READ_FILE | _WRITE_FILE | _TRUNCATE))
        for path in writable:
            _allow(
                ruleset, path, handled & ~(_EXECUTE * (not may_execute) | _MAKE_CHAR | _MAKE_BLOCK)
            )
        syscall(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_CLOEXEC)
    except OSError:
        return  # Absent or out of reach, so there is nothing to allow.
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        if rights:
            syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
