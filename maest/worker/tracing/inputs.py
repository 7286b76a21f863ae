"""Notes what the running code takes from outside: files, variables and other processes."""

from __future__ import annotations

import _posixsubprocess
import contextlib
import os
import re
import stat
import sys
import tempfile
from importlib.abc import MetaPathFinder
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ..hooks import real, unwatched, watch_environment, watch_file_tests
from .digests import Digests

# Whatever another process does may depend on anything.
OPAQUE = ("tree:all", "env:*")
_STARTS_PROCESS = {
    *("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn"),
    "socket.connect",
}
# What these do with code files is the running of tests, or the quoting of what runs.
_MACHINERY = {"_pytest", "pluggy", "coverage", "pytest_cov", "_maest", "importlib", "traceback"}
_QUOTING_FRAMES = {("inspect", "getframeinfo"), ("inspect", "getmodule")}
_BY_PRODUCT = re.compile(
    r".*/(__pycache__|\.pytest_cache|\.hypothesis|\.maest|\.coverage(\.[^/]*)?|[^/]*-packages)(/.*)?"
)
# In an audit event, for a path that is not relative to an open folder.
_NO_FOLDER = -1
_SYSTEM = ("/proc/", "/sys/", "/dev/")


class Traffic(NamedTuple):
    """A test's files: the project's by their keys, and temporary ones by their paths."""

    written: list[str]
    # Of those that some test may have written.
    read: list[str]
    # Left with other content than the run found. An edit to one would not last.
    outputs: set[str]


class Inputs(MetaPathFinder):
    def __init__(
        self, root: str, seen: dict[str, None], shared: set[str], digests: Digests
    ) -> None:
        self.in_test = False
        self._root = root
        self._inside = os.path.join(root, "")
        self._seen = seen
        self._shared = shared
        self._digests = digests
        self._started = digests.started
        self._written: list[str] = []
        self._read: list[str] = []
        # The keys of what any test has altered in the project; the files that this one has filled.
        self._altered: set[str] = set()
        self._filled: set[str] = set()
        self._library = os.path.join(os.path.dirname(os.__file__), "")
        self._temporary = os.path.join(os.path.realpath(tempfile.gettempdir()), "")
        tempfile.tempdir = None  # A conftest may yet set TMPDIR.

    def install(self) -> None:
        watch_environment(lambda name: self._seen.__setitem__(f"env:{name}", None))
        watch_file_tests(self._look, ["stat", "lstat", "access"])
        sys.meta_path.insert(0, self)
        handlers = {
            "open": self._open,
            "sqlite3.connect": self._open_database,
            "os.rename": self._rename,
            "shutil.rmtree": lambda args: self._alter(args[0], with_contents=True),
            **dict.fromkeys(["os.mkdir", "os.rmdir", "os.remove"], self._make_or_remove),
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

    def end_test(self) -> Traffic:
        filled = (self._key("file", path) for path in self._filled)
        with unwatched:
            outputs = set(filter(self._digests.is_overwritten, filled))
        found = Traffic(self._written, self._read, outputs)
        self._written, self._read, self._filled = [], [], set()
        return found

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        """A file that is not there yet could change what an import inside a test means."""
        for folder in (path or sys.path) if self.in_test else ():
            place = real.join(_absolute(folder), name.rpartition(".")[2])
            if place.startswith(self._inside) and not _BY_PRODUCT.fullmatch(place):
                for file in (f"{place}.py", f"{place}/__init__.py"):
                    if _changed_at(file) is None:
                        self._shared.add(f"file:{file[len(self._inside) :]}")

    def _process(self, args: tuple[Any, ...]) -> None:
        # `platform` asks the system's programs about the machine, as libraries do on import.
        if (actor := _actor()) != "platform" and (self.in_test or not actor):
            self._seen.update(dict.fromkeys(OPAQUE))

    def _load_library(self, args: tuple[Any, ...]) -> None:
        if args[0]:  # Native code reads files unseen, and may itself be one of the project's.
            self._seen["tree:data"] = None

    def _open(self, args: tuple[Any, ...]) -> None:
        path, _, flags = args
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            key = self._note("file", path, is_read=True)
            # A library may keep it, as Django does templates, where no later use of it shows.
            is_data = key and key not in self._altered and not key.endswith(".py")
            if self.in_test and is_data and _actor() not in ("", *_MACHINERY):
                self._shared.add(key)
        else:
            is_new = flags & os.O_EXCL and _changed_at(_absolute(path)) is None
            self._alter(path, is_filled=bool(flags & os.O_TRUNC or is_new))

    def _open_database(self, args: tuple[Any, ...]) -> None:
        name = args[0]
        if isinstance(name, str) and name.startswith("file:"):
            address = urlsplit(name)
            name = "" if "mode=memory" in address.query else unquote(address.path)
        if name not in ("", ":memory:"):
            self._note("file", name, is_read=True)
            if _changed_at(_absolute(name)) is None:
                self._alter(name, is_filled=True)

    def _rename(self, args: tuple[Any, ...]) -> None:
        source, target, *folders = args
        if folders == [_NO_FOLDER, _NO_FOLDER]:
            self._note("file", source, is_read=True)
            self._alter(source)
            self._alter(target, is_filled=True)

    def _make_or_remove(self, args: tuple[Any, ...]) -> None:
        if args[-1] == _NO_FOLDER:
            self._alter(args[0])

    def _alter(self, given: Any, is_filled: bool = False, with_contents: bool = False) -> None:
        """A test is about to. If `is_filled`, nothing stays of what the file held."""
        if not self.in_test or not (path := _absolute(given)) or _BY_PRODUCT.fullmatch(path):
            return
        if not path.startswith(self._inside):
            self._written.append(path)
            return
        if is_filled:
            self._filled.add(path)
        folder = path.rpartition("/")[0]
        for key in (self._key("file", path), self._key("dir", path), self._key("dir", folder)):
            self._digests.keep_original(key)
            self._altered.add(key)
            self._written.append(key)
        with contextlib.suppress(OSError):
            for name in real.listdir(path) if with_contents and not _is_link(path) else ():
                self._alter(f"{path}/{name}", with_contents=True)

    def _key(self, kind: str, path: str) -> str:
        return f"{kind}:{path[len(self._inside) :] or '.'}"

    def _look(self, path: Any) -> None:
        self._note("file", path, is_read=False)

    def _list(self, args: tuple[Any, ...]) -> None:
        self._note("dir", "." if args[0] is None else args[0], is_read=False)

    def _note(self, kind: str, path: Any, is_read: bool) -> str:
        """Gives the key, if the path is the project's and counts."""
        if (
            not (path := _absolute(path))
            or path in self._filled
            or _BY_PRODUCT.fullmatch(path)
            or path.startswith((self._library, *_SYSTEM))
        ):
            return ""
        if _actor() in _MACHINERY and (not is_read or path.endswith((".py", ".pyc"))):
            return ""
        if (path + os.sep).startswith(self._inside):
            self._seen[key := self._key(kind, path)] = None
            if key in self._altered:
                self._read.append(key)
                if is_read:
                    self._digests.note_reading(key)
            return key
        if not self.is_scratch(path):
            self._seen[f"{kind}:{path}"] = None
        elif self.in_test:
            self._read.append(path)
        return ""

    def is_scratch(self, path: str) -> bool:
        """In the temporary folder, and not there before the run."""
        is_temporary = f"{path}/".startswith(self._temporary) and not path.startswith(self._inside)
        return is_temporary and (_changed_at(path) or self._started + 1) > self._started


def _changed_at(path: str) -> int | None:
    try:
        return int(real.stat(path).st_ctime_ns)
    except OSError:
        return None


def _is_link(path: str) -> bool:
    return stat.S_ISLNK(real.stat(path, follow_symlinks=False).st_mode)


def _absolute(path: Any) -> str:
    """Empty for a descriptor, or for what is no path at all."""
    try:
        name = real.fsdecode(path)
        name = real.normpath(name if name.startswith("/") else real.join(real.getcwd(), name))
    except (TypeError, ValueError, OSError):
        return ""
    return "" if "\0" in name else str(name)


def _actor() -> str:
    """The package behind what the standard library is doing; empty for the project."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("_maest.worker."):
        frame = frame.f_back
    while frame:
        module = frame.f_globals.get("__name__") or ""
        if module.startswith("importlib._bootstrap"):
            return "importlib"
        if module in ("platform", "traceback"):
            return module
        if (module, frame.f_code.co_name) in _QUOTING_FRAMES:
            return "traceback"
        if (package := module.partition(".")[0]) not in sys.stdlib_module_names:
            is_installed = "-packages" in frame.f_code.co_filename
            return package if is_installed or package in _MACHINERY else ""
        frame = frame.f_back
    return ""
