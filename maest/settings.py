"""A job's settings: the caller's, then `[tool.maest]` in pyproject.toml, then the defaults."""

from __future__ import annotations

import os
import secrets
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from .core.errors import UsageError
from .languages.choosing import language_of
from .languages.python.django import settings_module
from .languages.python.versions import other_version
from .ontology.program import METHODS, USUAL_METHODS, Aids, Job, MutationRequest, SuiteRequest
from .ontology.specification import Row, Specification
from .ontology.statements import Statements
from .project import project_python, project_settings
from .store.accepted import accepted_ids
from .store.database import state_path
from .store.files import read_toml

MOST_JOBS = 256
LONGEST_BUDGET = 7 * 86400


class Settings(Statements, Aids):
    targets: list[str] = []
    budget: float | None = Field(None, gt=0, le=LONGEST_BUDGET)
    out: Path | None = None
    python: Path | None = None
    jobs: int | None = Field(None, ge=1, le=MOST_JOBS, strict=True)
    seed: int = 0
    env: list[str] = []
    read: list[Path] = []
    spec: list[Path] = []
    methods: list[str] = list(USUAL_METHODS)
    robustness: bool = False
    ignore_suite: bool = False
    criterion: Literal["branch", "def-use"] = "branch"
    cflags: list[str] = []

    fail_under: float = Field(0, ge=0, le=100)
    timeout: float = Field(1, gt=0, le=LONGEST_BUDGET)

    @field_validator("targets", "env", "read", "spec", "methods", "setup", "cflags", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value


def _settings(project: Mapping[str, Any], given: Mapping[str, Any]) -> Settings:
    """Settings that are None in `given` are taken from the project, or are the defaults."""
    stated = {name: value for name, value in given.items() if value is not None}
    try:
        return Settings.model_validate({**project, **stated})
    except ValidationError as error:
        raise UsageError(_complaint(error, stated)) from None


def checked_seed(seed: int | None) -> int:
    """As numpy takes it, which is not below 0."""
    return _settings({}, {"seed": seed}).seed % (1 << 64)


def new_job_id() -> str:
    return secrets.token_hex(4)


def _job(root: Path, settings: Settings, **particular: Any) -> Job:
    python, jobs = project_python(root, settings.python), settings.jobs or cores()
    return Job(
        id=new_job_id(),
        root=str(root),
        python=python,
        jobs=jobs,
        budget=settings.budget,
        seed=settings.seed,
        **particular,
    )


def suite_job_for(
    root: Path, given: Mapping[str, Any], request: SuiteRequest | None, is_remote: bool = False
) -> Job:
    # The project's budget is for the search; here it would leave tests out unasked.
    project = project_settings(root) | {"budget": None}
    settings = _settings(project, given)
    statements = Statements(modules=settings.modules, requirements=settings.requirements)
    allowed = _allowed(root, settings) if is_remote else {}
    return _job(root, settings, suite=request, statements=statements, **allowed)


def job_for(
    root: Path, given: Mapping[str, Any], confined: bool, against: str | None = None
) -> Job:
    settings = _settings(project_settings(root), given)
    out = _tests_folder(root, settings.out)
    particular: dict[str, Any] = {"targets": tuple(settings.targets), "out": os.path.abspath(out)}
    if against is not None:
        if given.get("spec"):
            raise UsageError(
                "against another version only differences are faults; leave out --spec"
            )
        particular["against"] = str(other_version(root, against))
    else:
        particular["spec"] = _specification([root / path.expanduser() for path in settings.spec])
    particular |= {"methods": _methods(settings), "criterion": settings.criterion}
    particular["aids"] = Aids(**settings.model_dump(include=set(Aids.model_fields)))
    particular["django"] = "" if settings.setup else settings_module(root)
    particular["ignores_suite"] = settings.ignore_suite
    particular |= _language(root, settings, particular.get("spec", Specification()))
    if particular["language"] == "executable" and particular["spec"].rows:
        raise UsageError("a command's examples go in its entry of COMMANDS, not in a table")
    # Before the search, so that none of it is wasted.
    accepted_ids(root)
    return _job(root, settings, confined=confined, **particular, **_allowed(root, settings))


def mutation_job_for(
    root: Path, given: Mapping[str, Any], request: Mapping[str, Any], confined: bool
) -> Job:
    """With all the settings of a search, which `--fill` is."""
    job, settings = (
        job_for(root, {**given, "spec": []}, confined),
        _settings(project_settings(root), given),
    )
    if job.language != "python":
        raise UsageError("maest mutate is for Python, and this is C")
    mutation = MutationRequest(**request, fail_under=settings.fail_under, timeout=settings.timeout)
    return job.model_copy(update={"mutation": mutation})


def analysis_job_for(root: Path, given: Mapping[str, Any]) -> Job:
    settings = _settings(project_settings(root), given)
    return _job(
        root,
        settings,
        targets=tuple(settings.targets),
        static=True,
        **_language(root, settings, Specification()),
    )


def _language(root: Path, settings: Settings, spec: Specification) -> dict[str, Any]:
    try:
        flags = [word for text in settings.cflags for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"cflags is {' '.join(settings.cflags)!r}: {error}") from None
    return {"language": language_of(root, settings.targets, spec.files), "cflags": tuple(flags)}


def _methods(settings: Settings) -> tuple[str, ...]:
    named = [word for text in settings.methods for word in text.lower().replace(",", " ").split()]
    if not named or not set(named) <= set(METHODS):
        raise UsageError(
            f"methods is {','.join(named)!r}; it should be some of: {','.join(METHODS)}"
        )
    return tuple(dict.fromkeys(named + ["robustness"] * settings.robustness))


def _specification(paths: list[Path]) -> Specification:
    files, rows = [], list[Row]()
    for path in paths:
        if not path.is_file():
            raise UsageError(f"spec is {str(path)!r}, which is not a file")
        if path.suffix.lower() == ".py":
            files.append(str(path.resolve()))
        else:
            from .records.specifications import read_csv, toml_rows  # Imports numpy.

            rows += (
                toml_rows(path, read_toml(path))
                if path.suffix.lower() == ".toml"
                else read_csv(path)
            )
    return Specification(files=tuple(files), rows=tuple(rows))


def _allowed(root: Path, settings: Settings) -> dict[str, tuple[str, ...]]:
    for path in settings.read:
        if not os.path.exists(root / path.expanduser()):
            raise UsageError(f"read is {str(path)!r}, which does not exist")
    for name in settings.env:
        if "=" in name:
            raise UsageError(
                f"env takes a name alone: set {name.partition('=')[0]} before running maest"
            )
    return {"env": tuple(settings.env), "read": tuple(str(p.expanduser()) for p in settings.read)}


def _complaint(error: ValidationError, stated: Mapping[str, Any]) -> str:
    first = error.errors()[0]
    name = str(first["loc"][0])
    if name in Aids.model_fields:
        example = (
            '"django:setup"' if name == "setup" else '{ "app.Name" = "tests.helpers:function" }'
        )
        return f"{name} in [tool.maest] has {first['input']!r}; write it like {name} = {example}"
    if name in Statements.model_fields and first["loc"][1:]:
        problem = {
            "extra_forbidden": "is no setting; see docs/learning.md, and quote a path with dots",
            "missing": "is missing",
        }.get(first["type"], f"is {first['input']!r}: {first['msg'].replace('Input', 'it', 1)}")
        return f"{' > '.join(map(str, first['loc']))} in [tool.maest] {problem}"
    if first["type"] == "extra_forbidden":
        return f"[tool.maest] has no setting {name!r}; it has {', '.join(Settings.model_fields)}"
    where = name if name in stated else f"{name} in [tool.maest]"
    return f"{where} is {first['input']!r}: {first['msg'].replace('Input', 'it', 1)}"


def _tests_folder(root: Path, stated: Path | None) -> Path:
    """Checked before the search, so that none of it is wasted."""
    out = root / stated.expanduser() if stated else state_path(root) / "tests"
    nearest = next(folder for folder in [out, *out.parents] if os.path.exists(folder))
    if not nearest.is_dir():
        raise UsageError(f"cannot write tests to {out}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write tests to {out}: no permission to write in {nearest}")
    return out


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
