"""Refuses the system calls that reach outside the process; see seccomp(2)."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

from . import syscalls
from .guard import WRITING
from .kernel import syscall

# The column in the tables of numbers, and the kernel's name for the architecture.
ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _REPORT, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
# Calls from here on (io_uring, clone3, openat2, pidfd, and whatever comes next) look absent, so
# libraries fall back on the older ones that the rules cover.
_FIRST_RECENT_CALL = 424
# But for these, which can only take rights away.
_LANDLOCK_CALLS = 444, 445, 446
_CLONE_THREAD, _SOCK_STREAM, _F_SETOWN, _F_SETOWN_EX = 0x10000, 1, 8, 15
_FS_IOC_SETFLAGS, _FS_IOC_FSSETXATTR = 0x40086602, 0x401C5820
_NUMBERS = syscalls.OUTWARD | syscalls.METADATA | syscalls.WRITES | syscalls.BY_ARGUMENT


class Rule(NamedTuple):
    """Refuses a call: always, or when `argument & mask` is (or with `unless`, is not) `value`."""

    call: str
    argument: int | None = None
    value: int = 0
    mask: int = 0xFFFFFFFF
    unless: bool = False


_ALWAYS = (
    *map(Rule, syscalls.OUTWARD | syscalls.METADATA),
    # asyncio needs a stream pair; a datagram pair could send to any socket file.
    Rule("socketpair", 1, _SOCK_STREAM, 0xF, unless=True),
    Rule("fcntl", 1, _F_SETOWN),
    Rule("fcntl", 1, _F_SETOWN_EX),
    Rule("ioctl", 1, _FS_IOC_SETFLAGS),
    Rule("ioctl", 1, _FS_IOC_FSSETXATTR),
    Rule("prlimit64", 0, unless=True),
    Rule("sched_setaffinity", 0, unless=True),
    # Before Linux 6.2, Landlock lets a read-only open truncate.
    Rule("open", 1, os.O_TRUNC, os.O_TRUNC | 3),
    Rule("openat", 2, os.O_TRUNC, os.O_TRUNC | 3),
)


def confine_server() -> None:
    """Refused calls fail, since libraries probe for such things while they are imported."""
    # It needs these for its children. Landlock keeps it out of any other process's memory.
    rules = tuple(rule for rule in _ALWAYS if rule.call not in ("fork", "process_vm_readv"))
    _install(_compiled(rules, _FAIL | errno.EPERM))


@functools.cache
def _child_rules() -> bytes:
    return _compiled((*_ALWAYS, Rule("clone", 0, 0, _CLONE_THREAD)), _KILL)


def prepare_children() -> None:
    _child_rules()


def confine_child() -> None:
    """Refused calls kill, so that native code cannot hide an attempt."""
    # As a test, a case that confines itself would confine all the tests after it.
    own = Rule("tgkill", 0, os.getpid(), unless=True), Rule("landlock_restrict_self")
    _install(_compiled(own, _KILL) + _child_rules())


def confine_launcher() -> None:
    """For a worker that starts other programs, and ends them."""
    allowed = "fork", "vfork", "execve", "kill", "setsid"
    _install(_compiled((rule for rule in _ALWAYS if rule.call not in allowed), _FAIL | errno.EPERM))


def confine_program() -> None:
    """It may start others, but neither they nor it can leave its group, or send a signal."""
    _install(_compiled([Rule("kill"), Rule("setsid")], _FAIL | errno.EPERM))


def rules_for_driver() -> bytes:
    """A whole filter, for the C driver's children to install."""
    return _program(_compiled(map(Rule, syscalls.WRITES), _KILL) + _child_rules())


def hide_calls(rules: Iterable[Rule]) -> None:
    _install(_compiled(rules, _FAIL | errno.ENOSYS))


def report_calls(rules: Iterable[Rule]) -> int:
    """From now on each of these waits for an answer on the descriptor that is returned."""
    return _install(_compiled(rules, _REPORT), _NEW_LISTENER)


def call_numbered(number: int) -> str:
    column, _ = ARCHITECTURES[os.uname().machine]
    return next(call for call, numbers in _NUMBERS.items() if numbers[column] == number)


def forbid_writes() -> None:
    opening = [Rule("open", 1, 0, WRITING, True), Rule("openat", 2, 0, WRITING, True)]
    _install(_compiled([*map(Rule, syscalls.WRITES), *opening], _KILL))


def _instruction(code: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, operand)


def _compiled(rules: Iterable[Rule], action: int) -> bytes:
    """Each rule expects the call's number in the accumulator, and leaves it there."""
    column, _ = ARCHITECTURES[os.uname().machine]
    program = []
    for rule in rules:
        if (number := _NUMBERS[rule.call][column]) is None:
            continue
        body = [_instruction(_RETURN, action)]
        if rule.argument is not None:
            body = [
                _instruction(_LOAD, 16 + 8 * rule.argument),
                _instruction(_AND, rule.mask),
                _instruction(_IF_EQUAL, rule.value, rule.unless, not rule.unless),
                *body,
                _instruction(_LOAD, 0),
            ]
        program += [_instruction(_IF_EQUAL, number, 0, len(body)), *body]
    return b"".join(program)


def _program(rules: bytes) -> bytes:
    _, architecture = ARCHITECTURES[os.uname().machine]
    return b"".join(
        [
            _instruction(_LOAD, 4),
            _instruction(_IF_EQUAL, architecture, 1, 0),
            _instruction(_RETURN, _KILL),
            _instruction(_LOAD, 0),
            rules,
            *(_instruction(_IF_EQUAL, call, 4 - i, 0) for i, call in enumerate(_LANDLOCK_CALLS)),
            _instruction(_IF_AT_LEAST, _FIRST_RECENT_CALL, 0, 1),
            _instruction(_RETURN, _FAIL | errno.ENOSYS),
            _instruction(_RETURN, _ALLOW),
        ]
    )


def _install(rules: bytes, flags: int = 0) -> int:
    column, _ = ARCHITECTURES[os.uname().machine]
    buffer = ctypes.create_string_buffer(program := _program(rules))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    return syscall(syscalls.SECCOMP[column], _SET_MODE_FILTER, flags, header)
