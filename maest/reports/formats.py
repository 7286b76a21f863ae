"""The formats in which a report can be written, and where it may be."""

from __future__ import annotations

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.errors import UsageError
from .seals import is_intact, is_intact_json, sealed, sealed_json

if TYPE_CHECKING:
    from ..ontology.model import Model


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
        return sealed_json(report.model_dump_json(indent=2).encode() + b"\n")
    return sealed(importlib.import_module(FORMATS[name].module, __package__).text(report, root))


def check_destination(name: str, path: Path) -> None:
    """A slip such as `--json app.py` must not cost the user a file."""
    if path.is_dir():
        raise UsageError(f"--{name} {path} is a folder; name a file")
    if path.is_file() and path.stat().st_size and not _may_replace(name, path):
        raise UsageError(
            f"--{name} {path} exists, and is not a report as maest wrote it;"
            " choose another name, or delete it"
        )
    nearest = next(p for p in (path, *path.absolute().parents) if p.exists())
    if nearest == path and not os.access(path, os.W_OK):
        raise UsageError(f"--{name} {path} is read-only")
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise UsageError(f"--{name} {path} is in a folder that cannot be written")


def _may_replace(name: str, path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return is_intact_json(file) if name == "json" else is_intact(file)
    except OSError as error:
        raise UsageError(f"--{name} {path} exists, and cannot be read: {error.strerror}") from None
