"""Which C files a job is about, and how each is compiled."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core.errors import UsageError
from ...core.text import printable
from ...store.files import is_written_by_maest

DATABASE = "compile_commands.json"
SUFFIXES = (".c", ".h")
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"
_NOT_THE_PRODUCT = re.compile(
    r"\..*|tests?|examples?|docs?|bench(marks)?|fuzz\w*|build|CMakeFiles|node_modules|venv|third.?party"
    r"|vendor|(test|fuzz)[_-].*|.*[_-]tests?\.c|tests?\.c"
)
# Other flags bear on the build and not on the meaning, or could run a program.
_WITH_A_PATH = ("-isystem", "-iquote", "-idirafter", "-include", "-I", "-L")
_PLAIN = re.compile(
    r"-[DUl].+|-std=.+|-f(un)?signed-char|-fwrapv|-fshort-enums|-fms-extensions|-m(sse|avx|arch=).*"
)
_PYTHON_API = re.compile(r"^[\w ]*\b(PyObject ?\*|PyMODINIT_FUNC)", re.MULTILINE)
_IMPLEMENTATION = re.compile(
    r"^\s*#\s*if(?:def\s+|\s+defined\W*)(\w+_IMPL(?:EMENTATION)?)\b", re.MULTILINE
)


class Source(NamedTuple):
    """`only` are the functions that were asked for; none means all. A `helper` is not a target."""

    file: Path
    flags: tuple[str, ...]
    only: tuple[str, ...] = ()
    is_helper: bool = False


def _found_compiler() -> str | None:
    names = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang", "cc"]
    return next(filter(None, map(shutil.which, names)), None)


def has_compiler() -> bool:
    return bool(_found_compiler())


def compiler() -> str:
    if found := _found_compiler():
        return found
    if named := os.environ.get("CC"):
        raise UsageError(f"CC is {named!r}, which is no program here; name gcc or clang")
    raise UsageError("testing C needs gcc or clang, and neither is on PATH; install one")


def is_clang(program: str) -> bool:
    return b"clang" in subprocess.run([program, "--version"], capture_output=True).stdout


def product_files(folder: Path, suffix: str | tuple[str, ...] = ".c") -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files
        folders[:] = sorted(
            f for f in folders if not (is_environment or _NOT_THE_PRODUCT.fullmatch(f))
        )
        names = (
            f for f in sorted(files) if f.endswith(suffix) and not _NOT_THE_PRODUCT.fullmatch(f)
        )
        yield from (path for name in names if not is_written_by_maest(path := Path(parent, name)))


def meaningful(words: Sequence[str], folder: Path) -> list[str]:
    """With each path made absolute."""
    found, rest = [], iter(words)
    for word in rest:
        if flag := next((flag for flag in _WITH_A_PATH if word.startswith(flag)), None):
            path = os.path.normpath(folder / (word[len(flag) :] or next(rest, "")))
            found += [flag + path] if len(flag) == 2 else [flag, path]
        elif word in ("-D", "-U"):
            found.append(word + next(rest, ""))
        elif _PLAIN.fullmatch(word):
            found.append(word)
    return found


def _database(file: Path) -> dict[Path, list[str]]:
    try:
        entries, found = json.loads(file.read_text(encoding="utf-8-sig")), {}
        for entry in entries:
            folder = file.parent / entry["directory"]
            words = entry.get("arguments") or shlex.split(entry["command"])
            found[(folder / entry["file"]).resolve()] = meaningful(words[1:], folder)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        why = f"an entry has no {error}" if isinstance(error, KeyError) else printable(str(error))
        raise UsageError(f"cannot read {file} as a compilation database: {why}") from None
    own = {path: flags for path, flags in found.items() if path.suffix == ".c"}
    if own and not any(path.exists() for path in own):
        raise UsageError(f"{file} names files that are not here, such as {min(own)}; make it again")
    return own


class Project:
    def __init__(
        self, root: Path, targets: Sequence[str], flags: Sequence[str], home: Path
    ) -> None:
        """Another version is built as the one at `home` is, from its own files if it can."""

        def moved(word: str) -> str:
            flag, found, rest = (
                word.partition(f"{home}/")
                if not word.endswith(str(home))
                else word.rpartition(str(home))
            )
            return f"{flag}{root / rest}" if found and (root / rest).exists() else word

        self.root, self._flags = root, list(map(moved, meaningful(flags, home)))
        places = [home / os.path.expanduser(target) for target in targets] or [home]
        homes = (
            p if p.name == DATABASE else p / n / DATABASE
            for p in (*places, home)
            for n in ("", "build")
        )
        found = next((file for file in homes if file.is_file()), None)
        known = _database(found) if found else {}
        self._known = {
            root / file.relative_to(home) if file.is_relative_to(home) else file: list(
                map(moved, own)
            )
            for file, own in known.items()
        }
        self.sources: dict[Path, Source] = {}
        self.problems: list[tuple[str, str]] = []
        for target in targets or ["."]:
            self._add(target.replace(str(home), str(root), 1) if os.path.isabs(target) else target)

    def _add(self, target: str) -> None:
        where, _, name = (
            (target, "", "") if (self.root / target).exists() else target.partition(":")
        )
        path = (self.root / os.path.expanduser(where)).resolve()
        if path.is_dir() or path.name == DATABASE:
            folder = path if path.is_dir() else self.root
            listed = [
                file
                for file in self._known
                if file.is_relative_to(folder)
                and file.exists()
                and not any(map(_NOT_THE_PRODUCT.fullmatch, file.relative_to(folder).parts))
            ]
            files = listed or list(product_files(folder)) or list(product_files(folder, ".h"))
        else:
            files = [path] * path.is_file()
        if not files:
            self.problems.append(
                (target, "it has no C files" if path.exists() else "no such file or folder")
            )
        for file in files:
            if not os.access(file, os.R_OK):
                self.problems.append((str(file), "it cannot be read"))
                continue
            known = self.sources.get(file)
            only = (
                ()
                if not name or (known and not known.only)
                else (*(known.only if known else ()), name)
            )
            self.sources[file] = self.source(file)._replace(only=only)

    def source(self, file: Path) -> Source:
        usual = (self.root / name for name in ("include", "inc", "src", "."))
        flags = self._known.get(file) or [f"-I{os.path.normpath(p)}" for p in usual if p.is_dir()]
        # A library in one header keeps its code behind a switch.
        switches = _IMPLEMENTATION.findall(file.read_text("latin-1")) if file.suffix == ".h" else []
        return Source(file, (*flags, *self._flags, *(f"-D{name}" for name in switches[:1])))

    def leave_out_extensions(self) -> None:
        """No driver can call what needs an interpreter."""
        for file, source in list(self.sources.items()):
            if not source.only and _PYTHON_API.search(file.read_text("latin-1")):
                why = "it is a Python extension; test the Python code that uses it"
                self.problems.append((str(self.sources.pop(file).file), why))

    def definers(self, names: set[str]) -> list[Source]:
        """The other files that seem to define some of these."""
        words = "|".join(map(re.escape, names))
        definition = re.compile(
            rf"^(?!extern|static|\s|#)[^;(){{}}\n]*?\b({words})\s*(\([^;{{]*\)\s*\{{|(\[.*\])?\s*[=;])",
            re.MULTILINE,
        )
        folders = dict.fromkeys([self.root, *(file.parent for file in self.sources)])
        others = dict.fromkeys(
            [*self._known, *(file for f in folders for file in product_files(f))]
        )
        found = []
        readable = (file for file in others if file.is_file() and os.access(file, os.R_OK))
        for file in (file for file in readable if file not in self.sources):
            if (
                defined := {match[1] for match in definition.finditer(file.read_text("latin-1"))}
                & names
            ):
                found.append(self.source(file)._replace(is_helper=True))
                names = names - defined
        return found
