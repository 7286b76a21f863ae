"""A report as SARIF 2.1.0."""

from __future__ import annotations

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..ontology.mutation_report import AnyReport
from .notes import Note, notes_of, troubles
from .seals import BLANK


def text(report: AnyReport, root: Path) -> str:
    notes = notes_of(report, root)
    rules = [
        {"id": rule, "shortDescription": {"text": rule.replace("_", " ").capitalize()}}
        for rule in dict.fromkeys(note.rule for note in notes)
    ]
    invocation = {
        "executionSuccessful": report.exit_status in (0, 1),
        "exitCode": report.exit_status,
        "toolExecutionNotifications": [
            {"level": "error", "message": _message(trouble)} for trouble in troubles(report)
        ],
    }
    run = {
        "tool": {"driver": {"name": "maest", "version": version("maest"), "rules": rules}},
        "invocations": [invocation],
        "results": list(map(_result, notes)),
    }
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
        "properties": {"seal": BLANK},
    }
    return json.dumps(log, indent=2) + "\n"


def _message(words: str) -> dict[str, str]:
    """Brackets would make a link, and braces a placeholder: sections 3.11.5 and 3.11.6."""
    return {"text": words.translate({91: "\\[", 93: "\\]", 123: "{{", 125: "}}"})}


def _result(note: Note) -> dict[str, Any]:
    is_outside = note.file.startswith("/")
    place = {
        "artifactLocation": {"uri": "file://" * is_outside + quote(note.file, errors="replace")},
        "region": {"startLine": note.line},
    }
    return {
        "ruleId": note.rule,
        "level": note.level,
        "message": _message(f"{note.title}\n{note.detail}".rstrip()),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"maest/v1": note.id},
    }
