"""One temporary folder for a whole command, which a later command removes if this one is killed."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX, _LOCK = "maest-", "removed-by-maest-unless-locked"


@contextlib.contextmanager
def own_scratch() -> Iterator[None]:
    """For this process alone: the user's tests keep their own TMPDIR."""
    with contextlib.ExitStack() as stack:
        # Whatever needs a temporary folder says so itself, if there is none.
        with contextlib.suppress(OSError):
            _sweep(Path(tempfile.gettempdir()))
            scratch = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            # It gets its name only once it is held.
            fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX)
            (folder / "lock").rename(folder / _LOCK)
            stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
            tempfile.tempdir = str(folder)
        yield


def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with (folder / _LOCK).open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder, ignore_errors=True)
