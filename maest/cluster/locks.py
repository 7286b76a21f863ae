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

_DAY = 86400


def try_lock(folder: Path) -> IO[str] | None:
    """A file to close when done with the folder; None if another has it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    file = (path := folder.with_name(f"{folder.name}.lock")).open("a")
    with contextlib.suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Whoever had it before may have pruned it.
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            os.utime(file.fileno())
            return file
    file.close()
    return None


@contextlib.asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    while not (lock := try_lock(folder)):
        await asyncio.sleep(0.05)
    with lock:
        yield


def prune(parent: Path, days: int, most: int) -> None:
    """Removes what has been unused for so many days; or for one, beyond the `most` latest."""
    ages = {}
    for file in parent.glob("*.lock"):
        with contextlib.suppress(FileNotFoundError):
            ages[file] = time.time() - file.stat().st_mtime
    for place, file in enumerate(sorted(ages, key=ages.__getitem__)):
        is_stale = ages[file] > _DAY * (days if place < most else 1)
        if is_stale and (lock := try_lock(folder := file.with_suffix(""))):
            with lock, contextlib.suppress(OSError):
                # Half of a folder must never pass for the whole.
                if folder.exists():
                    folder.rename(file.with_suffix(".pruned"))
                file.unlink()
    for folder in parent.glob("*.pruned"):
        shutil.rmtree(folder, ignore_errors=True)
