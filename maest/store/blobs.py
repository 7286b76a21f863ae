"""Contents too large for a message, by their hash."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from pathlib import Path

from .files import write_whole

# A lasting store forgets what has not been used for so long; and sooner, if it is this large.
_KEPT_SECONDS, _LARGEST, _SAFE_SECONDS = 14 * 86400, 10 << 30, 86400


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._elsewhere: dict[str, Path] = {}

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if self.size(digest) != len(data):
            write_whole(self._folder / digest, data)
        return digest

    def lend(self, digest: str, file: Path) -> None:
        """The file is read in place, and never written to."""
        self._elsewhere[digest] = file

    def take_back(self) -> None:
        """All that was lent."""
        self._elsewhere.clear()

    def get(self, digest: str, start: int = 0, length: int = -1) -> bytes:
        """Raises ValueError for a hash that names nothing."""
        try:
            with self._elsewhere.get(digest, self._folder / digest).open("rb") as file:
                file.seek(start)
                return file.read(length)
        except FileNotFoundError:
            raise ValueError(f"no content has the hash {digest}") from None

    def size(self, digest: str) -> int:
        """-1 if it is not here. Asking counts as a use."""
        try:
            if digest in self._elsewhere:
                return self._elsewhere[digest].stat().st_size
            os.utime(path := self._folder / digest)
            return path.stat().st_size
        except FileNotFoundError:
            return -1

    def prune(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            files = [(entry.stat(), entry.path) for entry in os.scandir(self._folder)]
            total = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                total += status.st_size
                if time.time() - status.st_mtime > (
                    _SAFE_SECONDS if total > _LARGEST else _KEPT_SECONDS
                ):
                    os.remove(path)
