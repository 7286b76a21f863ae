"""Notices what the code under test tries to do to the world, through Python's audit events.

The kernel is what stops it. The guard makes the attempt known even when the code swallows the
error, so that the case is never written as a test, which would run unconfined.
"""

from __future__ import annotations

import errno
import io
import os
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from ...core.text import printable
from ..hooks import unwatched, watch_file_tests
from .probing import find_libraries_without_ldconfig, is_probing

CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
OUTPUT_LIMIT = 1 << 20

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Event: for each path that it changes, the positions of the path and of its dir_fd.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.mkdir": [(0, 2)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(0, None), (1, 2)],
    "os.truncate": [(0, None)],
    "shutil.rmtree": [(0, None)],
}
_REFUSED = {
    event: action
    for action, events in {
        "use the network": "socket.connect socket.bind socket.sendto socket.getaddrinfo"
        " socket.gethostbyname socket.gethostbyaddr socket.getnameinfo syslog.syslog",
        "start a process": "subprocess.Popen os.system os.exec os.fork os.forkpty os.posix_spawn"
        " pty.spawn webbrowser.open",
        "change a file's permissions or times": "os.chmod os.chown os.utime os.chflags"
        " os.setxattr os.removexattr",
        "signal a process": "os.killpg signal.pthread_kill",
        "wait for input": "builtins.input builtins.breakpoint",
    }.items()
    for event in events.split()
}
_PREFIXES = {os.path.realpath(sys.base_prefix), os.path.realpath(sys.prefix)}
# Usual while a module is imported; in a test, they would spill over into the tests after it.
_PROCESS_STATE = {"os.chdir", "os.putenv", "os.unsetenv", "resource.setrlimit", "sys.settrace"}


class Guard:
    def __init__(self, readable: Iterable[str], listable: Iterable[str], scratch: str) -> None:
        self.watching = False
        self.importing = False
        self.attempts: list[str] = []
        self.culprits: list[str] = []
        self.wrote = False
        self.output = Output(self)
        self.scratch = scratch
        self._folder = scratch
        self._readable = frozenset(readable)
        self._listable = frozenset(listable)
        self._checks: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
            "open": self._open,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.kill": self._kill,
            "socket.__new__": self._socket,
            "sqlite3.connect": self._database,
            "object.__setattr__": self._rebase,
            **dict.fromkeys(_CHANGES, self._change),
            **dict.fromkeys(_REFUSED, lambda event, _: self.refuse(_REFUSED[event])),
            **dict.fromkeys(_PROCESS_STATE, self._process_state),
        }

    def install(self) -> None:
        checks = self._checks

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in checks and self.watching:
                with unwatched:
                    checks[event](event, args)

        find_libraries_without_ldconfig()
        sys.addaudithook(audit)
        watch_file_tests(self._test)
        sys.stdin = Input(self)
        sys.stdout, sys.stderr = self.output, Output(self)

    def enter_empty_folder(self) -> None:
        """Like the `tmp_path` in which a written test runs."""
        self._folder = os.path.join(self.scratch, "case")
        if os.path.isdir(self._folder) and os.listdir(self._folder):
            # Moved first, as the code may have left something that cannot be removed.
            discarded = tempfile.mkdtemp(dir=self.scratch)
            os.rename(self._folder, os.path.join(discarded, "case"))
            shutil.rmtree(discarded, ignore_errors=True)
        if not os.path.isdir(self._folder):
            os.mkdir(self._folder, 0o700)
        os.chdir(self._folder)
        tempfile.tempdir = self._folder
        self.wrote = False

    def refuse(self, action: str) -> NoReturn:
        # A probe is refused too, but does no harm when the written tests import the module. In a
        # case it counts, since the answer that the test would assert may be another unconfined.
        if not ((self.importing or is_importing()) and is_probing()):
            self.attempts.append(printable(action))
            if self.importing:
                self.culprits.append(_nearest_module_outside_stdlib())
        raise PermissionError(errno.EACCES, f"maest blocked an attempt to {action}")

    def _open(self, _: str, args: tuple[Any, ...]) -> None:
        path, _, flags = args
        if isinstance(path, int):
            self._descriptor(path)
        elif flags & WRITING:
            self._write(_resolved(path))
        else:
            self._read(path := _resolved(path))
            if self.attempts and not self.importing:
                listing = printable(f"look into {os.path.dirname(path)}")
                self.attempts[:] = [other for other in self.attempts if other != listing]

    def _test(self, path: Any) -> None:
        if self.watching and isinstance(path, int):
            self._descriptor(path)
        elif self.watching:
            self._look(_resolved(path))

    def _descriptor(self, number: int) -> None:
        if not self.importing and not is_within(_resolved(number), {self._folder}):
            # subprocess opens its pipes before it says what they are for.
            frames = traceback.walk_stack(sys._getframe())
            if any(frame.f_globals.get("__name__") == "subprocess" for frame, _ in frames):
                self.refuse("start a process")
            self.refuse("use a file descriptor that it did not open")

    def may_read(self, path: str) -> bool:
        if is_within(path, self._readable) or is_within(path, {self._folder, os.devnull}):
            return True
        # The import system lists the project's folders; hidden ones it has no need of.
        listable = (root for root in self._listable if is_within(path, {root}))
        if os.path.isdir(path) and any(os.sep + "." not in path[len(root) :] for root in listable):
            return True
        return not os.path.exists(path)

    def _read(self, path: str) -> None:
        if not self.may_read(path):
            self.refuse(f"read {path}")
        self._look(path)

    def _list(self, _: str, args: tuple[Any, ...]) -> None:
        self._read(path := _resolved("." if args[0] is None else args[0]))
        if self._is_package_data(path) and not (self.importing or is_importing()):
            # It goes ahead, but counts as an attempt until the code reads what it finds there.
            self.attempts.append(printable(f"look into {path}"))
        else:
            self._look(path, is_listing=True)

    def _is_package_data(self, folder: str) -> bool:
        """One of the project's, inside a package, with nothing private in it."""
        return (
            self._is_own(folder)
            and is_within(folder, self._readable)
            and any((above / "__init__.py").exists() for above in Path(folder).parents)
        )

    def _is_own(self, path: str) -> bool:
        return is_within(path, self._listable) and "-packages" not in path

    def _look(self, path: str, is_listing: bool = False) -> None:
        """Code that finds none of the user's files today may find one, and delete it, tomorrow."""
        if self.importing or is_within(path, {self.scratch}):
            return
        is_library = not self._is_own(path) and (
            is_within(path, self._readable) or is_within(path, _PREFIXES)
        )
        if not is_library and (is_listing or not os.path.exists(path)) and not is_importing():
            self.refuse(f"look {'into' if is_listing else 'for'} {path}")

    def _write(self, path: str) -> None:
        if not is_within(path, {self._folder, os.devnull}):
            self.refuse(f"write {path}")
        self.wrote = True

    def _change(self, event: str, args: tuple[Any, ...]) -> None:
        for path, folder in _CHANGES[event]:
            resolved = _resolved(args[path], -1 if folder is None else args[folder])
            # `makedirs(..., exist_ok=True)` on a folder that is there changes nothing.
            if event == "os.mkdir" and os.path.isdir(resolved):
                self.wrote = True
            else:
                self._write(resolved)

    def _database(self, _: str, args: tuple[Any, ...]) -> None:
        name = os.fsdecode(args[0]).removeprefix("file:").partition("?")[0]
        if name not in ("", ":memory:"):
            self._write(_resolved(name))

    def _rebase(self, _: str, args: tuple[Any, ...]) -> None:
        """It would break the tests after it, and the worker too."""
        home = args[0].__module__.partition(".")[0] if args[1] == "__bases__" else ""
        if home in sys.stdlib_module_names and not (self.importing or is_importing()):
            self.refuse("change a class of the standard library")

    def _socket(self, _: str, args: tuple[Any, ...]) -> None:
        # Wrapping one end of a socketpair, as asyncio does, raises the same event.
        if sys._getframe(2).f_locals.get("fileno") is None:
            self.refuse("use the network")

    def _kill(self, _: str, args: tuple[Any, ...]) -> None:
        if args[0] == os.getpid() and args[1] in CRASH_SIGNALS:
            signal.raise_signal(args[1])
        self.refuse("signal a process")

    def _process_state(self, event: str, _: tuple[Any, ...]) -> None:
        if not self.importing and not is_importing():
            self.refuse(f"change the whole process ({event})")


class Input(io.TextIOBase):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def read(self, size: int | None = -1, /) -> NoReturn:
        self._guard.refuse("wait for input")

    def readline(self, size: int = -1, /) -> NoReturn:  # type: ignore[override]
        self.read()

    @property
    def buffer(self) -> Input:
        return self


class Output(io.TextIOBase):
    """Counts what is printed, and keeps it only while `captured` is a list."""

    encoding = "utf-8"

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.size = 0
        self.captured: list[str] | None = None
        self.buffer = open(os.devnull, "wb")  # noqa: SIM115

    def write(self, text: str, /) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        output = self._guard.output  # Standard error is counted and kept with it.
        output.size += len(text)
        if output.size > OUTPUT_LIMIT:
            self._guard.refuse("print more than 1 MB")
        if output.captured is not None:
            output.captured.append(text)
        return len(text)

    def fileno(self) -> int:
        return 1

    def close(self) -> None:
        if self._guard.watching:
            self._guard.refuse("close standard output")


def _resolved(path: Any, folder: int | None = -1) -> str:
    if isinstance(path, int):
        return os.path.realpath(f"/dev/fd/{int(path)}")
    base = "" if folder is None or folder < 0 else f"/dev/fd/{folder}"
    return os.path.realpath(os.path.join(base, os.fsdecode(path)))


def is_within(path: str, places: frozenset[str] | set[str]) -> bool:
    while path not in places:
        path, name = os.path.split(path)
        if not name:
            return False
    return True


def is_importing() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(frame.f_globals.get("__name__", "").startswith("importlib.") for frame in frames)


def _nearest_module_outside_stdlib() -> str:
    frame: Any = sys._getframe()
    while frame:
        name: str = frame.f_globals.get("__name__", "")
        if name != __name__ and name.partition(".")[0] not in sys.stdlib_module_names:
            return name
        frame = frame.f_back
    return ""
