"""Contents too large for a message, by their hash."""

from __future__ import annotations

import hashlib
from pathlib import Path


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        (self._folder / digest).write_bytes(data)
        return digest

    def get(self, digest: str) -> bytes:
        """Raises ValueError for a hash that names nothing."""
        try:
            return (self._folder / digest).read_bytes()
        except FileNotFoundError:
            raise ValueError(f"no content has the hash {digest}") from None
