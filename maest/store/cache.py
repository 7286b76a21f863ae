"""Clears from `.maest/cache/` what no writer comes back for."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from .database import STATE_FOLDER

# A source file has a folder for each interpreter, which stays when the file is moved or deleted.
SOURCES_KEPT, _SOURCE_SECONDS = 2000, 30 * 86400
# A checkout that has taken so long was killed.
_DRAFT_SECONDS = 600


def prune_cache(root: Path) -> None:
    cache = root / STATE_FOLDER / "cache"
    with contextlib.suppress(OSError):
        _remove(list(cache.glob("revisions/.*")), _DRAFT_SECONDS)
        if len(sources := list(cache.glob("[0-9a-f]" * 16))) > SOURCES_KEPT:
            _remove(sorted(sources, key=os.path.getmtime)[:-SOURCES_KEPT], _SOURCE_SECONDS)


def _remove(folders: list[Path], unchanged_for: float) -> None:
    for folder in folders:
        if time.time() - folder.stat().st_mtime > unchanged_for:
            shutil.rmtree(folder, ignore_errors=True)
