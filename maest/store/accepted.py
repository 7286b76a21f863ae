"""The findings that the user has accepted, in a file to be committed with the project."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import UsageError
from ..core.text import printable

FILE = "maest-accepted.txt"
_HEADING = "# Findings that maest keeps quiet about. Delete a line to hear of one again.\n"
_ID = re.compile(r"^[\s\"']*([0-9a-f]{8})\b", re.IGNORECASE | re.MULTILINE)


def finding_id(*facts: str) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]


def _text(root: Path) -> str:
    try:
        return (root / FILE).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {root / FILE} as UTF-8 text: {error}") from None


def accepted_ids(root: Path) -> set[str]:
    return {found.lower() for found in _ID.findall(_text(root))}


def accept(root: Path, descriptions: Mapping[str, str]) -> None:
    """Only ever adds to the file."""
    before, known = _text(root), accepted_ids(root)
    lines = [
        f"{id_}  # {printable(text, 200)}\n"
        for id_, text in descriptions.items()
        if id_ not in known
    ]
    try:
        with (root / FILE).open("a", encoding="utf-8") as file:
            file.writelines([_HEADING if not before else "\n" * (before[-1] != "\n"), *lines])
    except OSError as error:
        raise UsageError(f"cannot write {root / FILE}: {error.strerror}") from None
