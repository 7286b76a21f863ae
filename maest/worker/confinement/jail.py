"""Runs a program that may write only in some folders, and connect only to loopback.

Started as `boot.py jail PROGRAM...`, with the rules as JSON in MAEST_JAIL. It needs no namespace
and no privilege, so it works in a container. Landlock governs files. This process stays outside,
and decides on the calls that Landlock cannot: see seccomp_unotify(2).
"""

from __future__ import annotations

import contextlib
import errno
import ipaddress
import json
import os
import socket
import struct
import sys
import threading

from . import kernel, landlock, notifications, seccomp, syscalls
from .guard import is_within
from .seccomp import Rule

_PR_SET_CHILD_SUBREAPER, _AT_SYMLINK_NOFOLLOW = 36, 0x100
_REFUSED = "add_key", "request_key", "keyctl", "bpf"
_ADDRESSED = Rule("connect"), Rule("sendto", 4, unless=True), Rule("sendmsg")
_FLAGS_AT = {"utimensat": 3, "fchownat": 4}
_LONGEST_ADDRESS = 128


def serve() -> None:
    kernel.die_with_parent()
    rules = json.loads(os.environ["MAEST_JAIL"])
    kernel.drop_privileges()
    kernel.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    seccomp.hide_calls(map(Rule, [*_REFUSED, *["sendmmsg"] * (not rules["network"])]))
    try:
        watched = [*map(Rule, syscalls.METADATA), *_ADDRESSED * (not rules["network"])]
        listener = seccomp.report_calls(watched)
    except OSError as error:
        sys.exit(f"maest cannot confine here ({error.strerror}); start the agent --unconfined")
    if (child := kernel.fork()) == 0:
        os.close(listener)
        landlock.restrict(rules["readable"], rules["listable"], rules["writable"], may_execute=True)
        os.execve(sys.argv[2], sys.argv[2:], rules["variables"])
    # Whoever reads the child's sockets must see them close when it ends.
    os.closerange(3, listener)
    os.closerange(listener + 1, os.sysconf("SC_OPEN_MAX"))
    threading.Thread(target=_decide, args=(listener, set(rules["writable"])), daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def _decide(listener: int, writable: set[str]) -> None:
    while True:
        # The call may have been interrupted, or its process killed, meanwhile.
        with contextlib.suppress(OSError):
            label, pid, call, args = notifications.receive(listener)
            try:
                check = _change if call in syscalls.METADATA else _send
                error = check(pid, call, args, writable)
            except (OSError, ValueError, struct.error):
                error = errno.EPERM
            notifications.respond(listener, label, error)


def _change(pid: int, call: str, args: list[int], writable: set[str]) -> int:
    """The error, if any, for a change of permissions, owner or times."""
    is_at = call.endswith("at")
    if (call.startswith("f") and not is_at) or (is_at and not args[1]):
        path = os.readlink(f"/proc/{pid}/fd/{args[0] & 0xFFFFFFFF}")
        if not os.path.exists(path):  # A pipe, a socket, or a file with no name.
            return 0
    else:
        folder, address = args[:2] if is_at else (notifications.AT_FDCWD, args[0])
        path = notifications.path_at(pid, folder, address)
        flags = args[_FLAGS_AT[call]] if call in _FLAGS_AT else 0
        if call.startswith("l") or flags & _AT_SYMLINK_NOFOLLOW:
            parent, name = os.path.split(path)
            path = os.path.normpath(os.path.join(os.path.realpath(parent), name))
        else:
            path = os.path.realpath(path)
    return (
        0 if is_within(path, writable) else errno.EPERM if os.path.lexists(path) else errno.ENOENT
    )


def _send(pid: int, call: str, args: list[int], writable: set[str]) -> int:
    place, size = args[4:6] if call == "sendto" else args[1:3]
    if call == "sendmsg":
        place, size = struct.unpack("PI", kernel.read_memory(pid, place, struct.calcsize("PI")))
    if not place or (size := min(size & 0xFFFFFFFF, _LONGEST_ADDRESS)) < 2:
        return 0
    address = kernel.read_memory(pid, place, size)
    match struct.unpack_from("H", address)[0]:
        case socket.AF_INET:
            host = ipaddress.ip_address(address[4:8])
        case socket.AF_INET6:
            host = (six := ipaddress.IPv6Address(address[8:24])).ipv4_mapped or six
        case socket.AF_UNIX if name := os.fsdecode(address[2:].partition(b"\0")[0]):
            path = os.path.realpath(os.path.join(f"/proc/{pid}/cwd", name))
            return 0 if is_within(path, writable) or not os.path.exists(path) else errno.EACCES
        case family:
            return (
                0
                if family in (socket.AF_UNSPEC, socket.AF_UNIX, socket.AF_NETLINK)
                else errno.EPERM
            )
    return 0 if host.is_loopback or host.is_unspecified else errno.ENETUNREACH
