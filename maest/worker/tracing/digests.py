"""What each kind of dependency stands for now.

| Key | Stands for |
|---|---|
| `code:FILE:NAME` | A function's body; with no name, the rest of its module |
| `file:PATH`, `dir:PATH` | A file's content, or that it is a folder or absent; a folder's names |
| `stat:PATH` | A library's size and time |
| `env:NAME` | A variable as it was at the start; `*` is all of them |
| `tree:all`, `tree:data` | Every file of the project; those that are not code or prose |
| `setup:` | The interpreter, the installed packages and pytest's options |
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import sys
import time
from collections.abc import Iterator

from ..hooks import real
from .outline import Outline, digest
from .versions import Versions

# Stands for something that changed during the run. No fact with it ever holds.
UNSURE = "?"

_LARGEST_HASHED = 4 << 20
_VOLATILE = {"_", "PWD", "OLDPWD", "SHLVL", "PYTEST_CURRENT_TEST", "PYTEST_VERSION"}
_OF_A_COPY = {"HOME", "TMPDIR", "PATH", "PYTHONPATH", "PYTHONHASHSEED"}
_READ_NATIVELY = re.compile(r"PYTHON.*|LC_.*|LD_.*|LANG|LANGUAGE|TZ|PATH")
_NOT_INPUT = re.compile(r"\.coverage(\..*)?|.*\.(pyc|swp)|.*~")
_NOT_DATA = re.compile(r".*\.(pyi?|md|rst)")
_NOT_PROJECT = re.compile(
    r"\.(git|hg|maest|tox|nox|hypothesis|idea|\w+_cache)|__pycache__|node_modules|htmlcov"
)
_REPORT_OPENING = re.compile(rb'\{\n  "job": "|<\?xml[^>]*><testsuites name="pytest')


class Digests:
    def __init__(self, root: str, versions: Versions) -> None:
        self.options = ""
        # Of the files as they were imported, whatever has happened to them since.
        self.outlines: dict[str, Outline] = {}
        self.started = time.time_ns()
        self._root = root
        self._places = [sys.executable, root]
        self._versions = versions
        self._variables = {n: v for n, v in os.environ.items() if n not in _VOLATILE}
        self._sys_path = list(sys.path)
        self._on_disk: dict[str, Outline | None] = {}
        self._known: dict[str, str] = {}
        # Facts about what the tests have altered, from before that: the next run compares its
        # start with this one's.
        self._originals: dict[str, str] = {}

    def make_portable(self) -> None:
        """Copies of a project, with the same packages, then have the same facts on any machine."""
        self._places = []
        self._variables = {n: v for n, v in self._variables.items() if n not in _OF_A_COPY}

    def fact(self, key: str) -> str:
        if key in self._originals:
            return self._originals[key]
        if key not in self._known:
            kind, _, subject = key.partition(":")
            self._known[key] = f"{key}\t{getattr(self, '_' + kind)(subject)}"
        return self._known[key]

    def holds(self, fact: str) -> bool:
        key, _, recorded = fact.rpartition("\t")
        return recorded != UNSURE and self.fact(key) == fact

    def keep_original(self, key: str) -> None:
        self._originals[key] = self.fact(key)

    def note_reading(self, key: str) -> None:
        """Of an altered file. Unless the run has made it, a later one may read what is left."""
        if not self._is_made(key) and self._file(key.removeprefix("file:")) == UNSURE:
            self._originals[key] = f"{key}\t{UNSURE}"

    def is_overwritten(self, key: str) -> bool:
        """Whether an altered file was there at the start, and now holds something else."""
        now = self._file(key.removeprefix("file:"), settled=False)
        return not self._is_made(key) and self._originals[key] != f"{key}\t{now}"

    def _is_made(self, key: str) -> bool:
        return self._originals[key] == f"{key}\terrno {errno.ENOENT}"

    def forget_files(self) -> None:
        """Tests may change a file, and the user may save one that has yet to be imported."""
        self._known = {k: f for k, f in self._known.items() if not k.startswith(("file:", "code:"))}

    def _code(self, subject: str) -> str:
        file, _, name = subject.rpartition(":")
        if (prefix := f"code:{file}:") not in self.outlines and file not in self._on_disk:
            self._on_disk[file] = None
            with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
                self._on_disk[file] = self._versions.current(
                    os.path.join(self._root, file), compiled=True
                ).outline
        outline = self.outlines.get(prefix) or self._on_disk[file]
        return outline.digests.get(name, "absent") if outline else UNSURE

    def _file(self, path: str, settled: bool = True) -> str:
        path = real.join(self._root, path)
        try:
            status = real.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return "folder" if stat.S_ISDIR(status.st_mode) else UNSURE
            if settled and status.st_ctime_ns > self.started:
                return UNSURE
            if status.st_size > _LARGEST_HASHED:
                return f"{status.st_size}@{status.st_ctime_ns}"
            with real.File(path) as file:
                return f"{digest(file.read())}/{status.st_mode & 0o700:o}"
        except OSError as error:
            return f"errno {error.errno}"

    def _dir(self, path: str) -> str:
        try:
            names = real.listdir(real.join(self._root, path))
        except OSError as error:
            return f"errno {error.errno}"
        caches = ("__pycache__", ".pytest_cache", ".maest")
        return _of(sorted(name for name in names if name not in caches))

    def _stat(self, path: str) -> str:
        try:
            status = real.stat(path)
        except OSError as error:
            return f"errno {error.errno}"
        return f"{status.st_size}@{status.st_mtime_ns}"

    def _env(self, name: str) -> str:
        return _of(sorted(self._variables.items()) if name == "*" else self._variables.get(name))

    def _tree(self, which: str) -> str:
        files = [f for f in self._files(self._root) if which == "all" or not _NOT_DATA.fullmatch(f)]
        return _of([(file, self._file(file, settled=False)) for file in sorted(files)])

    def _files(self, folder: str) -> Iterator[str]:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)):
                if not entry.is_dir(follow_symlinks=False):
                    is_log = folder == self._root and entry.name.endswith(".log")
                    if not (is_log or _NOT_INPUT.fullmatch(entry.name) or _is_report(entry)):
                        yield os.path.relpath(entry.path, self._root)
                elif not _NOT_PROJECT.fullmatch(entry.name) and not os.path.exists(
                    f"{entry.path}/pyvenv.cfg"
                ):
                    yield from self._files(entry.path)

    def _setup(self, _: str) -> str:
        installed = [
            sorted(name for name in _names(folder) if name.endswith((".dist-info", ".pth")))
            for folder in self._sys_path
            if os.path.isdir(folder)
        ]
        native = sorted(
            item for item in self._variables.items() if _READ_NATIVELY.fullmatch(item[0])
        )
        options = self.options if self._places else self.options.replace(self._root, "")
        return _of([sys.version, *self._places, installed, native, options])


def _names(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return os.listdir(folder)
    return []


def _of(value: object) -> str:
    return digest(ascii(value).encode())


def _is_report(entry: os.DirEntry[str]) -> bool:
    """Written by each run, and read by none."""
    if not entry.name.endswith((".json", ".xml")) or not entry.is_file():
        return False
    with contextlib.suppress(OSError), real.File(entry.path) as file:
        return bool(_REPORT_OPENING.match(file.read(200)))
    return False
