"""Builds a program's driver, and describes the program: to the agents, and to the worker."""

from __future__ import annotations

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core.kinds import Function
from . import glue
from .integers import integer_code
from .interface import FIRST_NUMBER, Interface, is_variable
from .probes import Probes
from .program import CompileError, Definition, Part, Program, run_compiler
from .sources import SANITIZERS, compiler, is_clang
from .syntax import Node

# Unoptimised, since an optimiser may take away the very access that is wrong.
_FLAGS = "-gdwarf-4", "-O0", "-w", "-fno-pie", "-fno-builtin", "-fcommon", "-fgnu89-inline"
_LENIENT = "-Wno-error=int-conversion", "-Wno-error=implicit-function-declaration"


class Build:
    def __init__(self, program: Program, folder: Path) -> None:
        self._program, self._folder = program, folder
        self._interface, self._probes = Interface(program), Probes()
        self._functions = list(self._interface.functions.values())
        self._codes = {found: integer_code(found) for found in program.definitions}
        self._stubs: dict[Part, str] = dict.fromkeys(program.parts, "")
        self._texts = [self._text(number, part) for number, part in enumerate(program.parts)]

    def _text(self, number: int, part: Part) -> bytes:
        interface, probes = self._interface, self._probes
        after, variables = (
            [],
            [n for n, v in part.variables.items() if is_variable(v) and v.type.get_size() > 0],
        )
        for name in (name for name, user in interface.missing.items() if user is part):
            text, kind = glue.stub(name, part.declared.get(name))
            self._stubs[part] += text
            after.append(text)
            if kind:
                self._functions.append(
                    setter := Function(f"stub:{name}", FIRST_NUMBER + len(self._functions), [kind])
                )
                after.append(glue.setter(name, kind, setter.number))
                variables.append(f"{name}_gives")
        for found in part.functions.values():
            if function := interface.functions.get(found):
                probes.insert(found.usage.body.span[0] + 1, glue.stand_in(function))
                after.append(glue.thunk(function))
            if found.is_chosen:
                found.goals = probes.add(found.usage.body, part.unit)
        after.append(glue.globals_of(number, variables))
        return probes.probed(part.unit) + b'\n# 1 "<driver>"\n' + "".join(after).encode()

    def compile(self, jobs: int) -> None:
        folder, parts = self._folder, self._program.parts
        flags = [*_FLAGS, *_LENIENT, *SANITIZERS, "-fsanitize-coverage=trace-cmp"]
        flags += ["-fsanitize-coverage=inline-8bit-counters", "-fno-sanitize=function"] * is_clang(
            compiler()
        )
        try:
            run_compiler("-ftrivial-auto-var-init=pattern", "-fsyntax-only", "-xc", os.devnull)
            flags.append("-ftrivial-auto-var-init=pattern")
        except CompileError:
            pass  # gcc has it from version 12.
        (folder / "table.c").write_text(
            glue.table(FIRST_NUMBER + len(self._functions), len(parts), self._probes.count)
        )
        commands: list[list[str | Path]] = [
            ["-O1", "-w", "-fno-pie", Path(__file__).with_name("runtime.c")],
            ["-w", "-fno-pie", folder / "table.c"],
        ]
        for number, (part, text) in enumerate(zip(parts, self._texts, strict=True)):
            (path := folder / f"probed{number}.i").write_bytes(text)
            own = (
                flag
                for flag in part.source.flags
                if flag[:2] in ("-f", "-m") or flag.startswith("-std=gnu")
            )
            commands.append([*flags, *own, path])
        objects = [folder / f"{number}.o" for number in range(len(commands))]
        with ThreadPoolExecutor(jobs) as pool:
            list(
                pool.map(
                    lambda command, out: run_compiler("-c", *command, "-o", out),
                    commands[::-1],
                    objects[::-1],
                )
            )
        linking = "-no-pie", "-rdynamic", "-Wl,--allow-multiple-definition"
        run_compiler(*SANITIZERS, *linking, *objects, *self._libraries(), "-o", folder / "driver")

    def _libraries(self) -> list[str]:
        flags = (flag for part in self._program.parts for flag in part.source.flags)
        return [*dict.fromkeys(flag for flag in flags if flag[:2] in ("-l", "-L")), "-lm"]

    def survey(self) -> dict[str, Any]:
        chosen = [found for found in self._program.definitions if found.is_chosen]
        digest = hashlib.sha256(b"".join(self._texts)).hexdigest()[:16]
        files = {found.file: found for found in chosen[::-1]}
        problems = list(self._program.problems)
        for part in self._program.parts:
            absent = [name for name in part.source.only if name not in part.functions]
            problems += [
                (str(part.source.file), f"it defines no function {name}") for name in absent
            ]
        if not chosen and not problems:
            problems += [
                (str(file), "nothing to test: it defines no function but main")
                for file in self._program.project.sources
            ]
        return {
            "modules": [
                self._module(first, [d for d in chosen if d.file == file])
                for file, first in reversed(files.items())
            ],
            "units": [self._unit(found, digest) for found in chosen],
            "problems": [
                {"target": target.removeprefix(f"{self._program.project.root}/"), "message": why}
                for target, why in problems
            ],
            "goal_count": self._probes.count,
        }

    def _module(self, first: Definition, own: list[Definition]) -> dict[str, Any]:
        part, needed = first.part, self._needed(first.part)
        flags = [
            flag
            for other in needed
            for flag in _whole_flags(other.source.flags)
            if flag[0][:2] not in ("-l", "-L")
        ]
        return {
            "name": first.module,
            "file": first.file,
            "only": part.source.only,
            "digest": hashlib.sha256(Path(first.file).read_bytes()).hexdigest(),
            "blocks": [
                ([goal], lines) for found in own for goal, lines in found.goals.blocks.items()
            ],
            "forks": [fork for found in own for fork in found.goals.forks.items()],
            "recipe": {
                "compiler": os.environ.get("CC") or os.path.basename(compiler()),
                "includes": str(part.source.file),
                "flags": [word for flag in dict.fromkeys(flags) for word in flag],
                "others": [str(other.source.file) for other in needed if other is not part],
                "libraries": self._libraries(),
                "stubs": "".join(
                    self._stubs[other]
                    for other in needed
                    if other is part
                    or all(
                        name in part.declared
                        for name, user in self._interface.missing.items()
                        if user is other
                    )
                ),
            },
        }

    def _needed(self, part: Part) -> list[Part]:
        """The part, and those that it must be linked with, or whose functions make its objects."""
        needed = [part]
        records = {
            k.record
            for d, f in self._interface.functions.items()
            if d.part is part
            for k in f.parameters
        }
        needed += dict.fromkeys(
            d.part
            for d, f in self._interface.functions.items()
            if f.makes in records - {""} and d.part is not part
        )
        for known in needed:
            used = {
                name
                for d in known.functions.values()
                for name in (*d.usage.calls, *d.usage.globals)
            }
            used -= known.functions.keys() | known.variables.keys()
            needed += [
                p
                for p in self._program.parts
                if p not in needed
                and used & {*p.variables, *(n for n, d in p.functions.items() if not d.is_static)}
            ]
        return needed

    def _unit(self, found: Definition, digest: str) -> dict[str, Any]:
        visible = self._interface.visible[found.part]
        callees = (visible[name] for name in found.usage.calls if name in visible)
        return {
            "module": found.module,
            "qualname": found.name,
            "spans": [found.lines],
            "calls": [callee.unit for callee in callees if callee.is_chosen],
            "goals": found.goals.all,
            "branches": found.goals.branches,
            "is_entry": found in self._interface.entries and found in self._interface.functions,
            "digest": digest,
            "has_hazards": bool(self._codes[found]),
            "obstacle": self._interface.refusals.get(found, ""),
        }

    def model(self) -> dict[str, Any]:
        """What the worker and the analysts need."""
        parts = {found.module: found.part for found in self._program.definitions}
        callable_names = {function.bare for function in self._functions}
        return {
            "driver": str(self._folder / "driver"),
            "compiler": compiler(),
            "functions": list(map(asdict, self._functions)),
            # A written test can call only what its own file declares.
            "declared": {
                module: sorted(part.declared.keys() & callable_names)
                for module, part in parts.items()
            },
            "definitions": [
                {
                    "unit": d.unit,
                    "file": d.file,
                    "lines": d.lines,
                    "is_chosen": d.is_chosen,
                    "parameters": [parameter.name for parameter in d.usage.parameters],
                    "preconditions": _preconditions(d),
                    # By callee and position, which of its own parameters it passes on.
                    "relays": {
                        f"{callee} {place}": at
                        for at, use in enumerate(d.usage.uses)
                        for callee, place in use.passes
                    },
                    "text": hashlib.sha256(d.node.text.encode()).hexdigest()[:12],
                    "complexity": d.usage.decisions,
                    "coupling": len(d.usage.calls),
                    "code": self._codes[d],
                }
                for d in self._program.definitions
            ],
            "sources": [
                [str(p.source.file), p.source.flags]
                for p in self._program.parts
                if not p.source.is_helper
            ],
        }


def _whole_flags(flags: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Each with its path, where that is a word of its own."""
    return [
        flags[at : at + 1 + flag.startswith("-i")]
        for at, flag in enumerate(flags)
        if flag[0] == "-"
    ]


def _preconditions(found: Definition) -> list[int]:
    """The lines of the assertions on what the caller gave, before anything is changed."""
    lines: list[int] = []

    def note(statement: Node) -> bool:
        checks = [node for node in statement.walk() if node.is_assertion]
        for check in checks:
            first, last = (found.part.unit.place(offset)[1] for offset in check.span)
            lines.extend(range(first, last + 1))
        is_refusal = (
            statement.kind == "IF_STMT"
            and len(statement.children) == 2
            and "return" in statement.children[1].text[:10]
        )
        return (
            (bool(checks) and statement.kind not in ("FOR_STMT", "WHILE_STMT"))
            or is_refusal
            or statement.kind in ("DECL_STMT", "CSTYLE_CAST_EXPR")
        )

    computed = {node.name for node in found.usage.body.walk() if node.kind == "VAR_DECL"}
    for statement in found.usage.body.children:
        names = {node.name for node in statement.walk() if node.kind == "DECL_REF_EXPR"}
        if (
            (names & computed and statement.kind != "DECL_STMT")
            or statement.kind in ("FOR_STMT", "WHILE_STMT")
            or not note(statement)
        ):
            break
    return lines
