"""Keeps static testing out of the agents' process, where z3 would hold up their messages."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any

from ..core.errors import MaestError
from ..languages.choosing import Bench
from ..languages.foreign import ForeignBench
from ..ontology.program import Module
from ..sandbox.process import finished

# For what is not bounded by the clock, such as reading a large program.
_SLACK_SECONDS = 300


async def analysed(
    bench: Bench, work: str, modules: Iterable[Module], seconds: float
) -> dict[str, Any]:
    listed = [module.model_dump(include={"name", "file", "only"}) for module in modules]
    request = {"work": work, "modules": listed, "seconds": seconds}
    command = sys.executable, "-m", "maest.analysis"
    if not isinstance(bench, ForeignBench):
        status, out, said = await finished(command, json.dumps(request), seconds + _SLACK_SECONDS)
    elif listed:
        status, out, said = await bench.run(command, request | {"model": str(bench.model)})
    else:
        return {}
    if status:
        raise MaestError(f"static testing ({work}) failed:\n{said}")
    return dict(json.loads(out))
