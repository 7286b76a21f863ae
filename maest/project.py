"""What a project says of itself, and which interpreter is its own. Quick to import."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from .core.errors import UsageError
from .store.files import read_toml

StrPath = str | os.PathLike[str]


def project_root(root: StrPath) -> Path:
    if not os.path.isdir(root):
        raise UsageError(f"root is {os.fspath(root)!r}, which is not a folder")
    return Path(root).resolve()


def project_settings(root: Path) -> dict[str, Any]:
    file = root / "pyproject.toml"
    if not file.is_file():
        return {}
    tool = read_toml(file).get("tool", {})
    table = tool.get("maest", {}) if isinstance(tool, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"tool.maest in {file} must be a table: write [tool.maest]")
    return table


def project_python(root: Path, stated: StrPath | None) -> str:
    """Never resolves a link: a virtual environment's interpreter is one."""
    if stated := stated or project_settings(root).get("python"):
        path = root / os.path.expanduser(str(stated))
        path = path / "bin" / "python" if path.is_dir() else path
        if found := shutil.which(path) or shutil.which(str(stated)):
            return os.path.abspath(found)
        raise UsageError(
            f"python is {str(stated)!r}, which is not an interpreter or a virtual environment"
        )
    environments = filter(None, [os.environ.get("VIRTUAL_ENV"), root / ".venv"])
    found_in = (shutil.which(Path(environment, "bin", "python")) for environment in environments)
    return os.path.abspath(next(filter(None, found_in), sys.executable))
