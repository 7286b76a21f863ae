"""What a suite has around it when it runs in a confined copy, on any machine."""

from __future__ import annotations

import asyncio
import contextlib
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UsageError
from ..languages.choosing import bench_for
from ..languages.python.rigs import Rigs
from ..mutation.court import Court
from ..ontology.program import Job
from ..sandbox.jail import Jail, Launch
from ..sandbox.process import obstacle_to_confinement
from .environments import Interpreter
from .packing import check_is_top, import_roots
from .sites import Site


class Habitat(NamedTuple):
    """`roots` go on sys.path: from the copy's own root, unless they are absolute."""

    job: str
    jail: Jail
    interpreter: Interpreter
    variables: Mapping[str, str]
    roots: Sequence[str]
    readable: Sequence[Path]
    path: str = "/usr/local/bin:/usr/bin:/bin"

    def launch(
        self,
        copy: Path,
        scratch: Path,
        writable: Sequence[Path] = (),
        readable: Sequence[Path] = (),
    ) -> Launch:
        variables = {
            **{name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
            "PATH": f"{Path(self.interpreter.executable).parent}:{self.path}",
            "HOME": str(scratch),
            "TMPDIR": str(scratch),
            "LANG": "C.UTF-8",
            # The same on every agent, so that each collects a set's items in one order.
            "PYTHONHASHSEED": str(zlib.crc32(self.job.encode())),
            **self.variables,
        }
        if self.roots:
            variables["PYTHONPATH"] = ":".join(str(copy / root) for root in self.roots)
        places = [*self.readable, *readable, *self.interpreter.prefixes]
        return self.jail.launch(variables, places, [copy, scratch, *writable])


def court_for(job: Job, habitat: Habitat, packages: str, stack: contextlib.AsyncExitStack) -> Court:
    assert job.mutation
    court = Court(Rigs(job, habitat.launch, packages), job.mutation)
    stack.push_async_callback(court.close)
    return court


async def own_site(job: Job, stack: contextlib.AsyncExitStack) -> Site:
    """For a project on this machine."""
    if not job.mutation:
        stack.push_async_callback((bench := bench_for(job)).close)
        return Site(bench)
    root = Path(job.root)
    check_is_top(root)
    interpreter, obstacle = await asyncio.gather(
        asyncio.to_thread(Interpreter.of, job.python, root),
        asyncio.to_thread(obstacle_to_confinement),
    )
    if obstacle and job.confined:
        raise UsageError(
            f"mutants cannot be confined here: {obstacle}. They may do anything that a faulty"
            " version of the code could; to run them all the same, pass --unconfined"
        )
    # Whatever else is installed under the project's name, it is this source that is mutated.
    is_installed = (root / "src").is_dir() and not (root / "src" / "__init__.py").exists()
    packages, own = interpreter.packages(root)
    stated = [root / entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry]
    outside = [str(path) for path in stated if not path.resolve().is_relative_to(root)]
    path = os.environ.get("PATH", os.defpath)
    tools = [Path(folder) for folder in path.split(":") if os.path.isabs(folder)]
    readable = [*interpreter.path, *interpreter.editable(), *tools]
    habitat = Habitat(
        job.id,
        Jail([root], job.confined),
        interpreter,
        {name: os.environ[name] for name in job.env if name in os.environ},
        [*import_roots(root, interpreter, is_installed or bool(own)), *outside],
        [*(p for p in readable if not p.is_relative_to(root)), *(root / name for name in job.read)],
        path,
    )
    return Site(court=court_for(job, habitat, packages.model_dump_json(), stack))
