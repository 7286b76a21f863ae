"""A job's settings: the caller's, then `[tool.maest]` in pyproject.toml, then the defaults."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError, field_validator

from .core.errors import UsageError
from .ontology.model import Model
from .ontology.program import Job
from .store.jobs import STATE_FOLDER

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MOST_JOBS = 256
LONGEST_BUDGET = 7 * 86400


class Settings(Model):
    targets: list[str] = []
    budget: float | None = Field(None, gt=0, le=LONGEST_BUDGET)
    out: Path = Path(STATE_FOLDER, "tests")
    python: Path | None = None
    jobs: int | None = Field(None, ge=1, le=MOST_JOBS, strict=True)
    seed: int = 0
    env: list[str] = []
    read: list[Path] = []

    @field_validator("targets", "env", "read", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value


def job_for(root: Path, given: Mapping[str, Any], confined: bool) -> Job:
    """Settings that are None in `given` are taken from the project, or are the defaults."""
    project = _project_settings(root / "pyproject.toml")
    stated = {name: value for name, value in given.items() if value is not None}
    try:
        settings = Settings.model_validate(project | stated)
    except ValidationError as error:
        raise UsageError(_complaint(error, stated)) from None
    out = root / settings.out.expanduser()
    _check_writable(out)
    for path in settings.read:
        if not os.path.exists(root / path.expanduser()):
            raise UsageError(f"read is {str(path)!r}, which does not exist")
    for name in settings.env:
        if "=" in name:
            raise UsageError(
                f"env takes a name alone: set {name.partition('=')[0]} before running maest"
            )
    return Job(
        id=secrets.token_hex(4),
        root=str(root),
        targets=tuple(settings.targets),
        python=_python(root, settings.python),
        out=os.path.abspath(out),
        budget=settings.budget,
        jobs=settings.jobs or _cores(),
        seed=settings.seed,
        confined=confined,
        env=tuple(settings.env),
        read=tuple(str(path.expanduser()) for path in settings.read),
    )


def _project_settings(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    try:
        tool = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {error}") from None
    table = tool.get("maest", {}) if isinstance(tool, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"tool.maest in {file} must be a table: write [tool.maest]")
    return table


def _complaint(error: ValidationError, stated: Mapping[str, Any]) -> str:
    first = error.errors()[0]
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"[tool.maest] has no setting {name!r}; it has {', '.join(Settings.model_fields)}"
    where = name if name in stated else f"{name} in [tool.maest]"
    return f"{where} is {first['input']!r}: {first['msg'].replace('Input', 'it', 1)}"


def _check_writable(out: Path) -> None:
    """Before the search, so that none of it is wasted."""
    nearest = next(folder for folder in [out, *out.parents] if os.path.exists(folder))
    if not nearest.is_dir():
        raise UsageError(f"cannot write tests to {out}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write tests to {out}: no permission to write in {nearest}")


def _python(root: Path, stated: Path | None) -> str:
    """Never resolves a link: a virtual environment's interpreter is one."""
    if stated:
        path = root / stated.expanduser()
        path = path / "bin" / "python" if path.is_dir() else path
        if found := shutil.which(path) or shutil.which(stated):
            return os.path.abspath(found)
        raise UsageError(
            f"python is {str(stated)!r}, which is not an interpreter or a virtual environment"
        )
    environments = filter(None, [os.environ.get("VIRTUAL_ENV"), root / ".venv"])
    found_in = (shutil.which(Path(environment, "bin", "python")) for environment in environments)
    return os.path.abspath(next(filter(None, found_in), sys.executable))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
