"""Keeps the verdicts of a mutation job as they come, so that the same job can go on from there."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ..ontology.mutation import Fates
from .database import state_path

_KEPT = 10


class Verdicts:
    """A cache: what cannot be written or read is only tried again."""

    def __init__(self, root: Path, key: str) -> None:
        self._path = state_path(root) / "cache" / "mutants" / key

    def earlier(self) -> Iterator[Fates]:
        with contextlib.suppress(OSError):
            for old in sorted(self._path.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
                old.unlink()
            for line in self._path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    yield Fates.model_validate_json(line)

    def add(self, fates: Fates) -> None:
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{fates.model_dump_json()}")

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
