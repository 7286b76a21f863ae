"""Notes what the running code takes from outside: files, variables and other processes."""

from __future__ import annotations

import _posixsubprocess
import contextlib
import os
import re
import sys
import tempfile
from importlib.abc import MetaPathFinder
from typing import Any

from ..hooks import real, unwatched, watch_environment, watch_file_tests

# Whatever another process does may depend on anything.
OPAQUE = ("tree:all", "env:*")
_STARTS_PROCESS = {
    *("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn"),
    "socket.connect",
}
# What these do with code files is the running of tests, not the tests' input.
_MACHINERY = {"_pytest", "pluggy", "coverage", "pytest_cov", "_maest", "_frozen_importlib"}
_BY_PRODUCT = re.compile(
    r".*/(__pycache__|\.pytest_cache|\.hypothesis|\.maest|\.coverage(\.[^/]*)?|[^/]*-packages)(/.*)?"
)
_SYSTEM = ("/proc/", "/sys/", "/dev/")


class Inputs(MetaPathFinder):
    def __init__(self, root: str, seen: dict[str, None], shared: set[str], started: int) -> None:
        self.in_test = False
        self._root = root
        self._inside = os.path.join(root, "")
        self._seen = seen
        self._shared = shared
        # Temporary files that the current test has written and read.
        self.written: list[str] = []
        self.read: list[str] = []
        self._started = started
        self._library = os.path.join(os.path.dirname(os.__file__), "")
        self._temporary = os.path.join(os.path.realpath(tempfile.gettempdir()), "")
        tempfile.tempdir = None  # A conftest may yet set TMPDIR.

    def install(self) -> None:
        watch_environment(lambda name: self._seen.__setitem__(f"env:{name}", None))
        watch_file_tests(
            lambda path: self._note("file", path, is_read=False), ["stat", "lstat", "access"]
        )
        sys.meta_path.insert(0, self)
        handlers = {
            "open": self._open,
            "sqlite3.connect": lambda args: self._note("file", args[0], is_read=True),
            "ctypes.dlopen": self._load_library,
            **dict.fromkeys(["os.listdir", "os.scandir"], self._list),
            **dict.fromkeys(_STARTS_PROCESS, self._process),
        }

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers and not unwatched.depth:
                with unwatched:
                    handlers[event](args)

        sys.addaudithook(audit)
        # multiprocessing starts its fresh interpreters without any audit event.
        fork_exec = _posixsubprocess.fork_exec

        def noting(*args: Any) -> Any:
            self._process(args[:1])
            return fork_exec(*args)

        vars(_posixsubprocess)["fork_exec"] = noting

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        """A file that is not there yet could change what an import inside a test means."""
        for folder in (path or sys.path) if self.in_test else ():
            place = real.join(_absolute(folder), name.rpartition(".")[2])
            if place.startswith(self._inside) and not _BY_PRODUCT.fullmatch(place):
                for file in (f"{place}.py", f"{place}/__init__.py"):
                    if _changed_at(file) is None:
                        self._shared.add(f"file:{file[len(self._inside) :]}")

    def _process(self, args: tuple[Any, ...]) -> None:
        # While they are imported, libraries ask the system's programs about the machine.
        if self.in_test or not _actor():
            self._seen.update(dict.fromkeys(OPAQUE))

    def _load_library(self, args: tuple[Any, ...]) -> None:
        if args[0]:  # Native code reads files unseen, and may itself be one of the project's.
            self._seen["tree:data"] = None

    def _open(self, args: tuple[Any, ...]) -> None:
        path, _, flags = args
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._note("file", path, is_read=True)
        elif self.in_test and not isinstance(path, int):
            with contextlib.suppress(OSError):
                self.written.append(_absolute(path))

    def _list(self, args: tuple[Any, ...]) -> None:
        self._note("dir", "." if args[0] is None else args[0], is_read=False)

    def _note(self, kind: str, path: Any, is_read: bool) -> None:
        try:
            path = _absolute(path)
        except (TypeError, ValueError, OSError):  # A descriptor, or no path at all.
            return
        if (
            "\0" in path
            or _BY_PRODUCT.fullmatch(path)
            or path.startswith((self._library, *_SYSTEM))
        ):
            return
        if _actor() in _MACHINERY and (not is_read or path.endswith((".py", ".pyc"))):
            return
        if (path + os.sep).startswith(self._inside):
            self._seen[f"{kind}:{path[len(self._inside) :] or '.'}"] = None
        elif not self.is_scratch(path):
            self._seen[f"{kind}:{path}"] = None
        elif self.in_test:
            self.read.append(path)

    def is_scratch(self, path: str) -> bool:
        """In the temporary folder, and not there before the run."""
        is_temporary = f"{path}/".startswith(self._temporary) and not path.startswith(self._inside)
        return is_temporary and (_changed_at(path) or self._started + 1) > self._started


def _changed_at(path: str) -> int | None:
    try:
        return int(real.stat(path).st_ctime_ns)
    except OSError:
        return None


def _absolute(path: Any) -> str:
    name = real.fsdecode(path)
    return str(real.normpath(name if name.startswith("/") else real.join(real.getcwd(), name)))


def _actor() -> str:
    """The installed package behind what the standard library is doing; empty for the project."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("_maest.worker."):
        frame = frame.f_back
    while frame:
        module = frame.f_globals.get("__name__") or ""
        if module.startswith("importlib._bootstrap"):
            return "_frozen_importlib"
        if (package := module.partition(".")[0]) not in sys.stdlib_module_names:
            is_installed = "-packages" in frame.f_code.co_filename
            return package if is_installed or package in _MACHINERY else ""
        frame = frame.f_back
    return ""
