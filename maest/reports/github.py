"""A report as the workflow commands that GitHub Actions shows beside the code."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ..core.text import printable
from ..ontology.mutation_report import AnyReport
from .notes import notes_of

# GitHub shows no more for a job.
_MOST = 50
_IN_MESSAGE = {ord(c): f"%{ord(c):02X}" for c in "%\r\n"}
_IN_PROPERTY = {ord(c): f"%{ord(c):02X}" for c in "%\r\n:,"}


def workflow_commands(report: AnyReport, root: Path) -> Iterator[str]:
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or root)
    for note in notes_of(report, root)[:_MOST]:
        place = {"file": os.path.relpath(root / note.file, workspace), "title": note.title}
        file, title = (printable(text).translate(_IN_PROPERTY) for text in place.values())
        lines = map(printable, (note.detail or note.title).splitlines()[:20])
        message = "\n".join(lines).translate(_IN_MESSAGE)
        level = "notice" if note.level == "note" else note.level
        yield f"::{level} file={file},line={note.line},title={title}::{message}"
