"""The formats in which a report can be written, and where it may be."""

from __future__ import annotations

import importlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.errors import UsageError
from .seals import is_intact, sealed

if TYPE_CHECKING:
    from ..ontology.model import Model

_JSON_OPENING = re.compile(rb'\{\s*("job": "[0-9a-f]+",\s*"kind"|"kind": "providers",)')


class Format(NamedTuple):
    module: str
    title: str
    suffix: str


FORMATS = {
    "json": Format("", "JSON", ".json"),
    "html": Format(".html.pages", "one HTML file", ".html"),
    "markdown": Format(".markdown_file", "a Markdown summary", ".md"),
    "junit": Format(".junit_file", "JUnit XML", ".junit.xml"),
    "sarif": Format(".sarif_file", "SARIF", ".sarif"),
    "cobertura": Format(".cobertura_file", "Cobertura XML", ".cobertura.xml"),
}


def rendered(name: str, report: Model, root: Path) -> bytes:
    """Paths within `root` are given from there."""
    if name == "json":
        return report.model_dump_json(indent=2).encode() + b"\n"
    return sealed(importlib.import_module(FORMATS[name].module, __package__).text(report, root))


def write(name: str, report: Model, path: Path) -> None:
    data = rendered(name, report, Path.cwd())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def check_destination(name: str, path: Path, is_pytests: bool = False) -> None:
    """A slip such as `--json app.py` must not cost the user a file."""
    if path.is_dir():
        raise UsageError(f"--{name} {path} is a folder; name a file")
    if path.is_file() and (data := path.read_bytes()) and not _may_replace(name, data, is_pytests):
        what = "JUnit XML" if is_pytests else "a report as maest wrote it"
        raise UsageError(f"--{name} {path} exists, and is not {what}; choose another name")
    nearest = next(p for p in (path, *path.absolute().parents) if p.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise UsageError(f"--{name} {path} is in a folder that cannot be written")


def _may_replace(name: str, data: bytes, is_pytests: bool) -> bool:
    if name == "json":
        return bool(_JSON_OPENING.match(data))
    return b"<testsuite" in data[:200] if is_pytests else is_intact(data)
