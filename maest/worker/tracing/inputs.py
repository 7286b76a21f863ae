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

from ..hooks import unwatched, watch_environment, watch_file_tests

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
    def __init__(self, root: str, seen: dict[str, None], started: int) -> None:
        self.in_test = False
        self._root = root
        self._inside = os.path.join(root, "")
        self._seen = seen
        self._started = started
        self._library = os.path.join(os.path.dirname(os.__file__), "")
        self._temporary = os.path.join(os.path.realpath(tempfile.gettempdir()), "")
        tempfile.tempdir = None  # A conftest may yet set TMPDIR.

    def install(self) -> None:
        watch_environment(lambda name: self._seen.__setitem__(f"env:{name}", None))
        watch_file_tests(lambda path: self._note("file", path, is_read=False))
        sys.meta_path.append(self)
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
        """Comes last, so this is a module that is not there, but could be written."""
        for folder in path or sys.path:
            place = os.path.join(os.path.abspath(folder), name.rpartition(".")[2])
            if place.startswith(self._inside) and not _BY_PRODUCT.fullmatch(place):
                relative = place[len(self._inside) :]
                self._seen.update(dict.fromkeys([f"file:{relative}.py", f"file:{relative}"]))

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

    def _list(self, args: tuple[Any, ...]) -> None:
        self._note("dir", "." if args[0] is None else args[0], is_read=False)

    def _note(self, kind: str, path: Any, is_read: bool) -> None:
        try:
            path = os.path.abspath(os.fsdecode(path))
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

    def is_scratch(self, path: str) -> bool:
        """In the temporary folder, and not there before the run."""
        if not (path + os.sep).startswith(self._temporary) or path.startswith(self._inside):
            return False
        with contextlib.suppress(OSError), unwatched:
            return os.stat(path).st_ctime_ns > self._started
        return True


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
