"""Keeps static testing out of the agents' process, where z3 would hold up their messages."""

from __future__ import annotations

import asyncio
import contextlib
import json
import sys
from collections.abc import Iterable
from typing import Any

from ..core.errors import MaestError
from ..ontology.program import Module
from ..sandbox import PACKAGE

# For what is not bounded by the clock, such as reading a large program.
_SLACK_SECONDS = 300


async def analysed(work: str, modules: Iterable[Module], seconds: float) -> dict[str, Any]:
    listed = [module.model_dump(include={"name", "file", "only"}) for module in modules]
    request = json.dumps({"work": work, "modules": listed, "seconds": seconds}).encode()
    pipe = asyncio.subprocess.PIPE
    # In the project's folder, `-m` would import its modules in place of the standard ones.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "maest.analysis"),
        cwd=PACKAGE.parent,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )
    try:
        out, said = await asyncio.wait_for(process.communicate(request), seconds + _SLACK_SECONDS)
    except asyncio.TimeoutError:
        raise MaestError(f"static testing ({work}) did not finish") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise MaestError(f"static testing ({work}) failed:\n{said.decode(errors='replace')}")
    return dict(json.loads(out))
