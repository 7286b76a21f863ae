"""Reads and builds a program, in a process of its own as libclang may crash: JSON in and out."""

import json
import sys
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from .building import Build
from .program import CompileError, Program
from .sources import Project


def built(
    root: str,
    home: str,
    targets: list[str],
    flags: list[str],
    folder: str,
    jobs: int,
    compiles: bool,
) -> dict[str, Any]:
    try:
        project = Project(Path(root), targets, flags, Path(home))
        if compiles:
            project.leave_out_extensions()
        build = Build(Program(project, Path(folder)), Path(folder))
        survey = build.survey()
        if compiles and survey["units"]:
            build.compile(jobs)
    except UsageError as error:
        return {"refusal": str(error)}
    except CompileError as error:
        return {
            "survey": {"problems": [{"target": " ".join(targets) or root, "message": str(error)}]}
        }
    Path(folder, "model.json").write_text(json.dumps(build.model()))
    return {"survey": survey}


sys.setrecursionlimit(20_000)
try:
    json.dump(built(**json.load(sys.stdin)), sys.stdout)
except OSError as error:
    sys.exit(f"{error.strerror}: {error.filename or 'the temporary folder (TMPDIR)'}")
