"""The functions of a C program, as its translation units define them."""

from __future__ import annotations

import codecs
import ctypes
import errno
import functools
import itertools
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.text import printable
from .probes import Goals
from .sources import Project, Source, compiler
from .syntax import Node, Unit
from .usage import Usage, spread

# The program's own `main` is no unit, and must not be the driver's.
RENAMED = ("-Dmain=tested_main",)
_LINE_DIRECTIVE = re.compile(rb'(?m)^[ \t]*#[ \t]*(line +\d+( +"[^"\n]*")?|\d+ +"[^"\n]*"[ \d]*)')


class CompileError(Exception):
    """The message is for the user."""


@dataclass(eq=False)
class Definition:
    """A function with a body. One of a helper, or of a library's header, is not `chosen`."""

    name: str
    part: Part
    node: Node
    file: str
    lines: tuple[int, int]
    is_static: bool
    is_chosen: bool
    usage: Usage
    module: str = ""
    goals: Goals = field(default_factory=Goals)

    @property
    def unit(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(eq=False)
class Part:
    """A translation unit. `declared` has, by name, the first declaration of each thing."""

    source: Source
    unit: Unit
    functions: dict[str, Definition] = field(default_factory=dict)
    declared: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)


def run_compiler(*arguments: str | Path) -> str:
    """Gives its warnings."""
    command = [compiler(), "-fdiagnostics-color=never", *arguments]
    done = subprocess.run(
        command,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        # Its messages are read in English.
        env=os.environ | {"LANGUAGE": "C"},
    )
    if done.returncode:
        for number in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(number) in done.stderr:
                raise OSError(number, os.strerror(number))
        raise CompileError(_complaint(done.stderr))
    return done.stderr


def _complaint(said: str) -> str:
    lines = said.strip().splitlines() or ["the compiler failed"]
    first = next(
        (line for line in lines if re.search("error|undefined reference|cannot find", line)),
        lines[0],
    )
    if re.search(r"error: '?Python\.h\b", first):
        return 'it includes Python.h; add --cflags="$(python3-config --includes)"'
    if match := re.search(r"error: '?([^':]+)(?:' file not found|: No such file)", first):
        return (
            f"it includes {printable(match[1])}, which is not found; install it, or name its folder"
            " with --cflags=-IDIR or in compile_commands.json"
        )
    if match := re.search(r"undefined reference to [`'](\w+)", said):
        return f"it needs {match[1]} from a library; name that with --cflags=-lNAME"
    if re.search(r"libclang_rt|cannot find -l(a|ub)san|libasan", said):
        return "the compiler's sanitizers are not installed (libasan and libubsan, or libclang-rt)"
    return f"it does not compile: {printable(first, 600)}"


def _unmoved(file: Path, beside: Path) -> list[str | Path]:
    """What to compile so that all code is placed in the file itself, whatever `#line` says."""
    text, count = _LINE_DIRECTIVE.subn(b"", file.read_bytes().removeprefix(codecs.BOM_UTF8))
    if not count:
        return [file]
    name = re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(file))
    (copy := beside.with_suffix(".source")).write_bytes(b'#line 1 "%s"\n%s' % (name, text))
    return ["-iquote", file.parent, copy]


class Program:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.parts = project, list[Part]()
        self.problems = list(project.problems)
        self._folder, self._owned = folder, set[tuple[str, str]]()
        waiting = list(project.sources.values())
        while waiting:
            for source in waiting:
                project.sources[source.file] = source
                try:
                    self.parts.append(self._read(source))
                except CompileError as error:
                    self.problems.append((str(source.file), str(error)))
            waiting = project.definers(set(lacking)) if (lacking := self.missing()) else []
        self.definitions = [found for part in self.parts for found in part.functions.values()]
        self._name_modules()
        for part in self.parts:
            spread(self.usages(part))

    def _read(self, source: Source) -> Part:
        path = self._folder / f"{len(self.parts)}.i"
        flags = *(flag for flag in source.flags if flag[:2] not in ("-l", "-L")), "-UNDEBUG"
        run_compiler("-xc", "-E", "-w", *flags, *RENAMED, *_unmoved(source.file, path), "-o", path)
        run_compiler(
            "-fsyntax-only", "-w", *(f for f in flags if f[:2] in ("-s", "-f", "-m")), path
        )
        part = Part(source, unit := Unit(path, source.flags))
        bodies = []
        for cursor in unit.declarations:
            if cursor.kind.name in ("FUNCTION_DECL", "VAR_DECL"):
                part.declared.setdefault(cursor.spelling, cursor)
                if cursor.kind.name == "VAR_DECL" and (
                    cursor.storage_class.name != "EXTERN" or cursor.is_definition()
                ):
                    part.variables[cursor.spelling] = cursor
                elif cursor.is_definition():
                    bodies.append((cursor, *unit.place(cursor.location.offset)))
        # Of the system's headers, only those of a library that lives in one.
        own = {
            file
            for cursor, file, _ in bodies
            if not unit.is_system(start := cursor.extent.start.offset)
            or b"inline" not in unit.text[start : cursor.location.offset]
        }
        for cursor, file, line in (body for body in bodies if body[1] in own):
            name, node = cursor.spelling, Node(cursor, None, unit.text)
            is_first = (file, name) not in self._owned
            self._owned.add((file, name))
            # A header from elsewhere is a library's, unless the file is only there to include it.
            is_near = any(map(Path(file).is_relative_to, (self.project.root, source.file.parent)))
            is_target = (
                file == str(source.file)
                or not any(f == str(source.file) for _, f, _ in bodies)
                or (is_near and not unit.is_system(node.span[0]))
            )
            is_chosen = is_first and is_target and not source.is_helper and name != "tested_main"
            lines = (
                min(line, unit.place(node.span[0])[1]),
                max(line, unit.place(node.span[1] - 1)[1]),
            )
            is_static = cursor.linkage.name == "INTERNAL"
            part.functions[name] = Definition(
                name, part, node, file, lines, is_static, is_chosen, Usage(node)
            )
        return part

    def _name_modules(self) -> None:
        names: dict[str, str] = {}
        for found in sorted(self.definitions, key=lambda found: not found.file.endswith(".c")):
            if found.file not in names:
                name = re.sub(r"\W|^(?=\d)", "_", Path(found.file).stem, flags=re.ASCII)
                numbered = (name + f"_{n}" * (n > 1) for n in itertools.count(1))
                names[found.file] = next(free for free in numbered if free not in names.values())
            found.module = names[found.file]

    def visible(self, part: Part) -> dict[str, Definition]:
        shared = {
            d.name: d for p in self.parts[::-1] for d in p.functions.values() if not d.is_static
        }
        return shared | part.functions

    def usages(self, part: Part) -> dict[str, Usage]:
        return {name: found.usage for name, found in self.visible(part).items()}

    def missing(self) -> dict[str, Part]:
        """The functions and variables that the program declares and uses, and nothing defines."""
        defined = {
            d.name for part in self.parts for d in part.functions.values() if not d.is_static
        }
        defined.update(*(part.variables for part in self.parts))
        return {
            name: part
            for part in self.parts[::-1]
            for found in part.functions.values()
            for name in (*found.usage.calls, *found.usage.globals)
            if name not in defined
            and name not in part.functions
            and not name.startswith("__builtin")
            if not _is_in_the_c_library(name)
            if name not in part.declared
            or not part.unit.is_system(part.declared[name].location.offset)
        }


@functools.cache
def _is_in_the_c_library(name: str) -> bool:
    return any(hasattr(_library(short), name) for short in ("libc.so.6", "libm.so.6"))


@functools.cache
def _library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(name)
