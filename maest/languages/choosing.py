"""Which language a job is about, and the bench for it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import UsageError
from ..ontology.program import Job, Language
from .c.sources import DATABASE, SUFFIXES, product_files
from .foreign import ForeignBench
from .python.workbench import Workbench

Bench = Workbench | ForeignBench
_BUILDING = ("setup.py", "conftest.py", "conanfile.py", "noxfile.py")


def bench_for(job: Job) -> Bench:
    return Workbench(job) if job.language == "python" else ForeignBench(job)


def describes_commands(file: Path) -> bool:
    return bool(re.search(rb"(?m)^COMMANDS\b[^=\n]*=", file.read_bytes()))


def language_of(root: Path, targets: Sequence[str], specifications: Sequence[str]) -> Language:
    if any(describes_commands(Path(file)) for file in specifications):
        return "executable"
    verdicts = {target: _is_c(root, target, specifications) for target in targets or ["."]}
    if len(set(verdicts.values())) > 1:
        c, python = (
            next(t for t, is_c in verdicts.items() if is_c is wanted) for wanted in (True, False)
        )
        raise UsageError(f"{c} is C and {python} is not; test each language in a run of its own")
    return "c" if any(verdicts.values()) else "python"


def _is_c(root: Path, target: str, specifications: Sequence[str]) -> bool:
    """A folder with both languages is Python's if it is a package or a project of Python."""
    path = root / os.path.expanduser(target)
    if not path.is_dir():
        name = target if path.exists() else target.partition(":")[0]
        # `package.c` may be a module.
        is_module = (root / name[:-2].replace(".", "/")).is_dir() and not (root / name).is_file()
        return os.path.basename(name) == DATABASE or (name.endswith(SUFFIXES) and not is_module)
    if any((path / name).exists() for name in ("__init__.py", "setup.py")):
        return False
    if (path / DATABASE).exists():
        return True
    python = [
        file
        for file in product_files(path, ".py")
        if file.name not in _BUILDING and str(file) not in specifications
    ]
    if python and (
        (path / "pyproject.toml").exists() or any(file.name == "__init__.py" for file in python)
    ):
        return False
    return sum(1 for _ in product_files(path, ".c" if python else SUFFIXES)) > len(python)
