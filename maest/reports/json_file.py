"""The report as a JSON file."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import UsageError

if TYPE_CHECKING:
    from ..ontology.model import Model

_OUR_OPENING = re.compile(rb'\{\s*("job": "[0-9a-f]+",\s*"kind"|"kind": "providers",)')


def check_destination(path: Path) -> None:
    """A slip such as `--json app.py` must not cost the user a file."""
    if path.is_dir():
        raise UsageError(f"--json {path} is a folder; name a file")
    if path.is_file() and path.stat().st_size and not _is_a_report(path):
        raise UsageError(
            f"--json {path} exists, and is not a report as maest wrote it; choose another name"
        )
    if not path.exists() and not os.access(
        next(p for p in path.absolute().parents if p.exists()), os.W_OK
    ):
        raise UsageError(f"--json {path} is in a folder that cannot be written")


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OUR_OPENING.match(file.read(100)))


def write(report: Model, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(report.model_dump_json(indent=2) + "\n", encoding="utf-8")
