"""Clears from `.maest/cache/`, and from the user's cache, what no writer comes back for."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from .database import STATE_FOLDER, read_only_states, state_path
from .files import is_ours

# A source file has a folder for each interpreter, which stays when the file is moved or deleted.
SOURCES_KEPT, _SOURCE_SECONDS = 2000, 30 * 86400
# A checkout that has taken so long was killed.
_DRAFT_SECONDS = 600
# A job may still be running for one that was used within the day.
READ_ONLY_KEPT, _IN_USE_SECONDS = 20, 86400


def prune_cache(root: Path) -> None:
    cache = state_path(root) / "cache"
    with contextlib.suppress(OSError):
        _remove(list(cache.glob("revisions/.*")), _DRAFT_SECONDS)
        if len(sources := list(cache.glob("[0-9a-f]" * 16))) > SOURCES_KEPT:
            _remove(sorted(sources, key=os.path.getmtime)[:-SOURCES_KEPT], _SOURCE_SECONDS)
        if cache.is_relative_to(states := read_only_states()):
            oldest = sorted(states.iterdir(), key=os.path.getmtime)[:-READ_ONLY_KEPT]
            _remove([folder for folder in oldest if not _has_edits(folder)], _IN_USE_SECONDS)


def _has_edits(folder: Path) -> bool:
    files = (folder / STATE_FOLDER / "tests").rglob("*")
    return any(file.suffix in (".py", ".c") and not is_ours(file) for file in files)


def _remove(folders: list[Path], unchanged_for: float) -> None:
    for folder in folders:
        if time.time() - folder.stat().st_mtime > unchanged_for:
            shutil.rmtree(folder, ignore_errors=True)
