"""The requests that a rig answers once it has collected the suite."""

from __future__ import annotations

import ast
import contextlib
import gc
import itertools
import os
import shutil
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NoReturn

import pytest

from ...core.mutants import Mutant
from ...core.text import printable
from ..suite.collector import Control
from ..suite.lane import Link
from ..suite.plugin import obstacle_to_forking
from ..tracing.outline import outline_of
from ..tracing.versions import nested_code
from .children import Child, now, results
from .disk import Copy, Readers
from .offspring import Offspring, probed_bytecode
from .residue import Residue, own_modules
from .sitting import Sitting
from .subjects import Subject
from .survey import Survey
from .swapping import Living, Swap
from .warming import compiled_patterns, standard_modules, warm_up

_MOST_SCREENED, _SWAP_SECONDS = 300, 1.0


@dataclass
class Loading:
    """What importing and collecting have shown. Subjects and their code are by path."""

    # By block, its file and its function.
    functions: list[tuple[str, str]]
    subjects: dict[str, Subject]
    codes: dict[str, CodeType]
    # By test file, the blocks that collecting it hit; by "", those that every test depends on.
    hits: dict[str, set[int]]
    probed: set[str] = field(default_factory=set)
    is_seeded: bool = False
    readers: Readers = field(init=False)
    started: float = 0.0


class Requests:
    def __init__(
        self, session: pytest.Session, sitting: Sitting, loading: Loading, to_parent: Link
    ) -> None:
        self._session, self._sitting, self._loading = session, sitting, loading
        self._to_parent = to_parent
        self._seconds = now() - loading.started
        self._root, self._scratch = os.getcwd(), tempfile.gettempdir()
        self._readings = {path: subject.reading for path, subject in loading.subjects.items()}
        self._note_unprobed(loading.readers.opened())
        self._copy = Copy(self._root, f"{self._root}.spare")
        if factory := getattr(session.config, "_tmp_path_factory", None):
            self._scratch = str(factory.getbasetemp())
        self._kept = set(os.listdir(self._scratch))
        self._is_forkable = not obstacle_to_forking(session.config)
        # For the first process, with the next request that it gets.
        self._warming = standard_modules(), compiled_patterns()
        self._living, self._residue = Living(loading.subjects), Residue(self._root)
        self._take_out_probes()
        self._screener: Child | None = None
        self._swaps: dict[str, Swap | None] = {}
        sys.dont_write_bytecode = True
        gc.freeze()
        gc.enable()

    def _take_out_probes(self) -> None:
        """Only the survey needs them, and puts them back."""
        loading, living = self._loading, self._living
        self._probed: list[tuple[FunctionType, CodeType]] = []
        self._probed_modules = dict(loading.codes)
        for path, module in self._probed_modules.items():
            loading.codes[path] = loading.subjects[path].plain
            plain = dict(nested_code(loading.codes[path]))
            for name, code in nested_code(module):
                if name in plain and plain[name].co_firstlineno == code.co_firstlineno:
                    self._probed += [
                        (function, code) for function in living.replace(code, plain[name])
                    ]

    def _note_unprobed(self, opened: set[str]) -> None:
        """A module that has come in by another loader may have been used in any way."""
        loaded = {os.path.join(self._root, name) for name in own_modules(self._root)}
        for path in (opened | loaded & self._readings.keys()) - self._loading.probed:
            self._loading.hits[""].add(self._readings[path])

    def serve(self, control: Control) -> NoReturn:
        self._control = control
        items = self._sitting.items
        ids = [printable(item.nodeid, 1 << 12) for item in items.values()]
        control.send(0, {"tests": list(items), "ids": ids})
        while True:
            request = control.next()
            try:
                result = getattr(self, request["do"])(**request["with"])
            except Exception:
                result = {"error": traceback.format_exc()}
            control.send(request["id"], result)

    def _child(self, work: Callable[[Child], dict[str, Any]]) -> Child:
        gc.freeze()
        if not (child := Child(float("inf"), self._loading.is_seeded)).pid:
            try:
                self._control.socket.close()
                child.end(work(child))
            except BaseException:
                child.end({"error": traceback.format_exc()})
        return child

    def _tidy(self, patched: str = "") -> int:
        for name in set(os.listdir(self._scratch)) - self._kept:
            shutil.rmtree(path := os.path.join(self._scratch, name), ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(path)
        return self._copy.mend(patched)

    def survey(self) -> dict[str, Any]:
        loading = self._loading

        def work(child: Child) -> dict[str, Any]:
            for function, code in self._probed:
                function.__code__ = code
            loading.codes |= self._probed_modules
            survey = Survey(self._sitting, Offspring(loading.subjects, loading.readers))
            self._session.config.pluginmanager.register(survey)
            found = survey.run(child, self._residue)
            self._note_unprobed(set())
            return found | {
                "loaded": {name: list(hits) for name, hits in loading.hits.items()},
                "modules": list(own_modules(self._root)),
                "patterns": compiled_patterns(),
            }

        with probed_bytecode(loading.subjects.values()):
            found = self._child(work).result()
        self._tidy()
        warm_up([], patterns := found.pop("patterns", []))
        self._warming[1].extend(patterns)
        more = {"collection": self._seconds, "is_forkable": self._is_forkable}
        return found | more | {"functions": loading.functions}

    def outlines(self, files: list[str]) -> dict[str, Any]:
        """The digests by which `maest run` knows that a function has been edited."""
        found = {}
        for file in files:
            with contextlib.suppress(OSError, SyntaxError, ValueError), open(file, "rb") as stream:
                found[file] = outline_of(ast.parse(source := stream.read()), source).digests
        return {"digests": found}

    def _subject(self, fields: list[Any]) -> tuple[Subject, Mutant]:
        mutant = Mutant(*fields)._replace(span=tuple(fields[2]))
        return self._loading.subjects[os.path.join(self._root, mutant.file)], mutant

    def locate(self, mutants: list[list[Any]]) -> dict[str, Any]:
        return {"places": [subject.place(m) for subject, m in map(self._subject, mutants)]}

    def _swap(self, subject: Subject, mutant: Mutant) -> Swap | None:
        if mutant.id not in self._swaps:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._swaps = {mutant.id: subject.swap(mutant, self._living)}
        return self._swaps[mutant.id]

    def _start(
        self, mutant: list[Any] | None, memory: int, wants_residue: bool, **run: Any
    ) -> Child:
        subject, own = self._subject(mutant) if mutant else (None, None)
        swap = subject and own and self._swap(subject, own)

        def work(child: Child) -> dict[str, Any]:
            child.limit_memory(memory)
            if subject and swap:
                self._loading.codes[subject.path] = swap.module
                for change in swap.changes:
                    setattr(*change)
            elif subject:
                return {"outcome": "unswappable"}
            residue = self._residue if wants_residue else None
            return self._sitting.run(child, residue=residue, is_mutated=bool(swap), **run)

        return self._child(work)

    def _patch(self, mutant: list[Any] | None) -> str:
        if not mutant:
            return ""
        subject, own = self._subject(mutant)
        self._copy.patch(subject.path, subject.patched(own))
        return subject.path

    def warm(self, mutant: list[Any] | None, **run: Any) -> dict[str, Any]:
        path = self._patch(mutant)
        found = self._start(mutant, **run).result()
        return found | {"residue": f"{found.get('residue')} {self._tidy(path)}"}

    def screen(self, mutant: list[Any] | None, memory: int, **run: Any) -> dict[str, Any]:
        """In a child that serves mutant after mutant, which spares a fork and any set-up."""
        if not self._screener:
            self._screener = self._child(lambda child: self._be_screener(child, memory))
        found = self._screener.ask(run | {"mutant": mutant}, max(run["limits"]) + _SWAP_SECONDS)
        if not found.pop("stays", False):
            self._screener = None
            shutil.rmtree(f"{self._root}.screen", ignore_errors=True)
        self._copy.mend("")
        return found

    def _be_screener(self, child: Child, memory: int) -> NoReturn:
        child.limit_memory(memory)
        if factory := getattr(self._session.config, "_tmp_path_factory", None):
            factory._basetemp = Path(f"{self._root}.screen")
            factory._basetemp.mkdir(exist_ok=True)

        def answer(mutant: list[Any] | None, excused: object, **run: Any) -> dict[str, Any]:
            if not mutant or next(served) > _MOST_SCREENED:
                self._sitting.tear_down()
                return {"outcome": "missing"}
            if not (swap := self._swap(*self._subject(mutant))):
                return {"outcome": "unswappable", "stays": True}
            return self._sitting.screen(child, swap, **run)

        served = itertools.count()
        child.answers(answer)

    def together(self, runs: list[dict[str, Any]]) -> dict[str, Any]:
        """Of tests that are expected to hang. Any other outcome may be one's doing to another."""
        found = results([self._start(wants_residue=False, **run) for run in runs])
        self._tidy()
        # So may a hang, if they have met at a file: one can wait for another's lock.
        have_met = self._copy.was_changed and len(runs) > 1
        return {"runs": [{"outcome": "missing"}] * len(runs) if have_met else found}

    def cold(self, mutant: list[Any] | None, **run: Any) -> dict[str, Any]:
        path = self._patch(mutant)
        self._to_parent.send(run | {"warming": self._warming, "is_mutated": bool(mutant)})
        self._warming, found = ([], []), None
        while not found and self._to_parent.is_open:
            found = next(self._to_parent.receive(), None)
        if found and mutant and found["outcome"] == "broken" and not self._compiles(mutant):
            found["outcome"] = "invalid"
        self._tidy(path)
        return found or {"error": "the rig's first process has ended"}

    def _compiles(self, fields: list[Any]) -> bool:
        subject, mutant = self._subject(fields)
        # A swap compiles only one function.
        if self._swap(subject, mutant):
            return True
        with contextlib.suppress(SyntaxError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return bool(compile(subject.patched(mutant), subject.path, "exec", dont_inherit=True))
        return False
