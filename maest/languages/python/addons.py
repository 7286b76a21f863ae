"""An add-on tester's class, from the outside: it lives in a process that can be killed."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import MaestError, UsageError
from ...ontology.capabilities import Capability
from ...ontology.suggestions import LONGEST_SUGGESTION, MOST_SUGGESTIONS, Suggest, Suggestions
from ...sandbox.policy import around
from ...sandbox.process import Worker, WorkerDied
from .workbench import Workbench

ENTRY_POINTS = "maest.testers"
_ASKED = Capability.of("test_case_generation", language="python")
_LOAD_SECONDS = 30
# After its time, a tester that has not heeded the interruption is killed.
_GRACE_SECONDS = 1.5


def installed() -> dict[str, str]:
    """By the name of each entry point, its `module:Class`."""
    return {point.name: point.value for point in metadata.entry_points(group=ENTRY_POINTS)}


class AddOn(NamedTuple):
    place: str
    name: str
    capability: Capability | None = None
    imports_code: bool = False

    @classmethod
    async def named(cls, text: str, root: Path) -> AddOn:
        """`FILE.py:CLASS`, `module:CLASS`, or an entry point's name."""
        place, _, name = installed().get(text, text).rpartition(":")
        if not place or not re.fullmatch(r"[A-Za-z_]\w{0,60}", name, re.ASCII):
            raise UsageError(
                f"{text!r} is no tester; give FILE.py:CLASS, or an installed one's name"
            )
        found = cls(str(root / place) if place.endswith(".py") else place, name)
        try:
            async with found._loaded(sees_variables=True) as (_, facts):
                capability = Capability.model_validate(facts["capability"])
        except MaestError as error:
            raise UsageError(f"the tester {text} cannot be loaded: {error}") from None
        if not capability.satisfies(_ASKED) or any(
            o.type == "coverage_measurement" for o in capability.outputs
        ):
            raise UsageError(
                f"the capability of the tester {text} should be like Capability("
                'activity="test_case_generation", method="error_guessing", language="python")'
            )
        return found._replace(capability=capability, imports_code=facts["imports_code"])

    @asynccontextmanager
    async def _loaded(self, sees_variables: bool) -> AsyncIterator[tuple[Worker, dict[str, Any]]]:
        with tempfile.TemporaryDirectory(prefix="maest-", ignore_cleanup_errors=True) as folder:
            variables = os.environ if sees_variables else ()
            worker = await Worker.start(sys.executable, os.getcwd(), folder, variables, 0, "addon")
            try:
                try:
                    facts = await worker.ask(
                        "load", _LOAD_SECONDS, place=self.place, name=self.name
                    )
                except WorkerDied as death:
                    raise MaestError(f"its process {death}") from None
                if "problem" in facts:
                    raise MaestError(facts["problem"])
                yield worker, facts
            finally:
                await worker.stop()

    @asynccontextmanager
    async def started(self, bench: Workbench | None) -> AsyncIterator[Worker]:
        """Given a bench, it can import that program, and is confined as the program is."""
        async with self._loaded(sees_variables=bench is None) as (worker, facts):
            if bench:
                await bench.survey()
                prefixes = [Path(p, "lib") for p in facts["libraries"][:2]]
                own = [*prefixes, Path(facts["libraries"][2]), Path(facts["home"])]
                readable = [
                    str(p) for place in own for p in around(place.resolve(), [Path(bench.job.root)])
                ]
                policy = bench.confinement | {
                    "scratch": worker.scratch,
                    "libraries": bench.sys_path,
                }
                policy["readable"] = [*policy["readable"], *readable]
                await worker.ask("confine", _LOAD_SECONDS, **policy)
            yield worker


async def suggestions(worker: Worker, work: Suggest) -> Suggestions:
    limits = {"most": MOST_SUGGESTIONS, "longest": LONGEST_SUGGESTION}
    request = work.model_dump(exclude={"kind"}) | limits
    try:
        return Suggestions(**await worker.ask("suggest", work.seconds + _GRACE_SECONDS, **request))
    except WorkerDied as death:
        return Suggestions(problem=f"on {work.unit.name}, its process {death}")
    except ValueError:
        return Suggestions(problem=f"on {work.unit.name}, it gave cases that are not text")
