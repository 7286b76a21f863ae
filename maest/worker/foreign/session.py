"""The requests that a worker for C, or for commands, answers."""

from __future__ import annotations

import os
import resource
import sys
import tempfile
from typing import Any

from ...core.cases import decode
from .. import server
from ..confinement import kernel, landlock, seccomp
from ..confinement.cell import FILE_SIZE, limit, obstacle
from ..specification.model import BadSpecification
from .calls import Calls
from .commands import GOALS, Commands
from .contracts import contracts_of
from .described import commands_of
from .judging import Judge
from .launching import Launcher
from .running import Runner
from .search import Memory, Subject, Turn


class Session:
    _subject: Subject

    def __init__(self, _: object) -> None:
        self._memory = Memory()
        self._judge: Judge | None = None

    def confine(
        self, readable: list[str], scratch: str, enforced: bool, variables: dict[str, str]
    ) -> str:
        """Gives why it cannot, if so."""
        if enforced and (why := obstacle()):
            return why
        limit(resource.RLIMIT_CORE, 0)
        limit(resource.RLIMIT_FSIZE, FILE_SIZE)
        if enforced:
            kernel.drop_privileges()
            landlock.restrict(readable, (), [scratch], may_execute=True)
            seccomp.confine_launcher()
        os.environ.update(variables, HOME=scratch)
        os.chdir(scratch)
        sys.dont_write_bytecode = True
        self._enforced = enforced
        return ""

    def load_c(self, model: str, other: str, spec: dict[str, Any]) -> dict[str, Any]:
        rules = seccomp.rules_for_driver() if self._enforced else b""
        runner = Runner(model, rules)
        try:
            contracts = contracts_of(spec, runner.functions)
        except BadSpecification as refusal:
            return {"refusal": str(refusal)}
        self._judge = Judge(runner, contracts, Runner(other, rules) if other else None)
        self._subject = Calls(runner, self._judge)
        return {}

    def load_commands(self, files: list[str], root: str) -> dict[str, Any]:
        """Gives their survey."""
        try:
            commands = commands_of(files, root)
        except BadSpecification as refusal:
            return {"refusal": str(refusal)}
        self._subject = Commands(commands, Launcher(root, self._enforced))
        modules = {c.module: {"name": c.module, "file": c.file} for c in commands}
        units = [
            {"module": c.module, "qualname": c.bare, "spans": [(c.line, c.line)]}
            | {
                "goals": list(range(at * GOALS, (at + 1) * GOALS)),
                "has_conditions": bool(c.requires),
            }
            for at, c in enumerate(commands)
        ]
        sizes = {"goal_count": len(units) * GOALS, "commands": len(units)}
        return {"modules": list(modules.values()), "units": units, **sizes}

    def search(self, **request: Any) -> dict[str, Any]:
        return Turn(self._subject, self._memory, request).take()

    def observe(self, case: str, stubs: list[str]) -> dict[str, Any]:
        """In a fresh process."""
        if self._judge:
            self._judge.stub(stubs)
        result = self._subject.run(steps := decode(case), is_confirming=True)
        if result.stop or result.breach:
            return {"outcome": "unstable", "breach": result.breach}
        source = self._subject.source(steps, result)
        return {"outcome": "returned", "source": source, "specified": result.is_vouched}

    def run_tests(self, program: str, seconds: float) -> str:
        """Gives what a built test file prints."""
        with tempfile.TemporaryDirectory() as folder:
            return Launcher(folder, self._enforced).run([program], "", seconds).stdout


def serve() -> None:
    server.serve(Session)
