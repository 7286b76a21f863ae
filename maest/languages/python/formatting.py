"""Lays out written tests with ruff, by the project's own settings where it has some."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ruff.__main__ import find_ruff_bin

# A test may well compare an object with itself, and a linter's default rules would object.
_PASSES = (
    ["check", "--select=I001", "--fix-only"],
    ["format"],
    ["check", "--isolated", "--add-noqa"],
)


def formatted(texts: Mapping[Path, str], root: Path) -> dict[Path, str]:
    """A text stays as it is if ruff cannot read those settings."""
    with tempfile.TemporaryDirectory(prefix="maest-") as folder:
        drafts = {path: Path(folder, f"test_{number}.py") for number, path in enumerate(texts)}
        for path, draft in drafts.items():
            draft.write_text(texts[path], encoding="utf-8")
        for command in _PASSES if texts else ():
            arguments = [
                find_ruff_bin(),
                *command,
                "--no-cache",
                "--no-force-exclude",
                *drafts.values(),
            ]
            subprocess.run(arguments, cwd=root, env={}, capture_output=True)
        return {path: draft.read_text(encoding="utf-8") for path, draft in drafts.items()}
