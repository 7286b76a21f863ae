"""Folders that the agents of several processes share, and that go when they are long unused."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO

_KEPT_SECONDS = 14 * 86400


def try_lock(folder: Path) -> IO[str] | None:
    """A file to close when done with the folder; None if another has it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    file = folder.with_name(f"{folder.name}.lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    os.utime(file.fileno())
    return file


@contextlib.asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    while not (lock := try_lock(folder)):
        await asyncio.sleep(0.05)
    with lock:
        yield


def prune(parent: Path) -> None:
    for file in parent.glob("*.lock"):
        folder = file.with_suffix("")
        is_stale = folder.exists() and time.time() - file.stat().st_mtime > _KEPT_SECONDS
        if is_stale and (lock := try_lock(folder)):
            with lock:
                shutil.rmtree(folder, ignore_errors=True)
