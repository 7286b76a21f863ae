"""Makes a job of an uploaded program. Nothing that the upload says may reach this machine."""

from __future__ import annotations

import functools
import hashlib
import re
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from ..cluster.archives import module_name, plain_name, program_files
from ..cluster.copies import folders_of, read_bundle
from ..cluster.environments import Interpreter
from ..cluster.packing import Packed
from ..core.errors import UsageError
from ..core.text import printable
from ..ontology.bundles import PROJECT, File
from ..ontology.model import Model
from ..ontology.program import Job, SuiteRequest
from ..project import project_settings
from ..settings import MOST_JOBS, analysis_job_for, job_for, mutation_job_for, suite_job_for

TESTS_FOLDER = "maest-tests"
# A clause or sentence that names an option which only the command has.
_ADVICE = re.compile(r"(; |\. )(?:(?!; |\. ).)*--(?:python|env|read)\b.*")
_SUFFIXES = {"python": ".py", "csv": ".csv", "toml": ".toml"}
# Started once. Its folders are still listed for each upload, so a new package is seen.
_interpreter = functools.cache(Interpreter.of)


class Upload(NamedTuple):
    name: str
    data: bytes


class Request(Model):
    """The paper's input form, without its files."""

    command: Literal["test", "run", "analyze", "mutate", "fill"] = "test"
    language: Literal["", "python", "c"] = ""
    specification_language: Literal["", "python", "csv", "toml"] = ""
    targets: str = Field(default="", max_length=4000)
    budget: float | None = Field(default=None, gt=0, le=3600)
    seed: int | None = None


def job_of(
    request: Request, program: Upload, specification: Upload | None, base: Path, python: str
) -> tuple[Job, Packed]:
    """The program is unpacked under `base`, in a folder whose name becomes the project's."""
    files = program_files(*program)
    root = base / module_name(program.name.partition(".")[0])
    targets = request.targets.split() or (list(files) if len(files) == 1 else [])
    stated = [_add_specification(files, specification, request)] if specification else []
    if stated and request.command != "test":
        raise UsageError("a specification is for generating tests; leave it out")
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    packages = _interpreter(python).packages()[0]
    # The written tests say for themselves where the code is.
    roots = ["src"] * any(name.startswith("src/") for name in files) + ["."]
    # The bundle's own checks come before any file is written.
    bundle = read_bundle(
        {
            "files": {name: File(digest) for name, digest in digests.items()},
            "roots": roots * (request.command in ("run", "mutate", "fill")),
            "packages": packages,
        }
    )
    for folder in ("", *sorted(folders_of(files))):
        (root / folder).mkdir(exist_ok=True)
    for name, data in files.items():
        (root / name).write_bytes(data)

    own = project_settings(root).get("spec", [])
    for name in (stated := stated or (own if isinstance(own, list) else [own])):
        if not isinstance(name, str) or name not in files:
            raise UsageError(f"the specification {printable(str(name))} is not in the upload")
    given = {"python": python, "env": [], "read": [], "out": TESTS_FOLDER, "jobs": MOST_JOBS}
    given |= {"spec": [root / name for name in stated], "seed": request.seed}
    given |= {"budget": request.budget, "targets": targets or None}
    if request.command == "run":
        if any(target.startswith(("-", "@")) for target in targets):
            raise UsageError("targets are the files or ids of tests, not options")
        job = suite_job_for(root, given, SuiteRequest(arguments=tuple(targets)), is_remote=True)
    elif request.command in ("mutate", "fill"):
        job = mutation_job_for(root, given, {"fill": request.command == "fill"}, confined=True)
    elif request.command == "analyze":
        job = analysis_job_for(root, given)
    else:
        job = job_for(root, given, confined=True)
    # By this an upload is known, also if it is to write no tests.
    job = job.model_copy(update={"out": str(root / TESTS_FOLDER)})
    if request.language and job.language != request.language:
        job = job.model_copy(update={"language": request.language})
    if job.language == "c" and request.command not in ("test", "analyze"):
        raise UsageError("C can be tested or analysed; its own tests are not run")
    return job, Packed(bundle, {digest: root / name for name, digest in digests.items()}, [])


def is_upload(job: Job) -> bool:
    return job.out == f"{PROJECT}/{TESTS_FOLDER}"


def without_options(message: str) -> str:
    """Puts advice that an uploader can follow in place of any that names an option."""
    return _ADVICE.sub(
        "; an upload has only the server's packages, and no variables or private files, so this"
        " project may need `maest test --cluster` or the like",
        message,
    )


def _add_specification(files: dict[str, bytes], upload: Upload, request: Request) -> str:
    name = plain_name(upload.name)
    suffix = _SUFFIXES.get(request.specification_language, "")
    if suffix and (own := Path(name).suffix.lower()) != suffix:
        if own in _SUFFIXES.values():
            raise UsageError(f"{printable(name)} is not named as {request.specification_language}")
        name += suffix
    if files.setdefault(name, upload.data) != upload.data:
        raise UsageError(f"the program has a file {printable(name)} too; rename the specification")
    return name
