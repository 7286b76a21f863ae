"""Where a job's code runs on this machine."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ..languages.choosing import Bench
from ..mutation.court import Court
from ..ontology.model import Model
from ..sandbox.collector import Collector

M = TypeVar("M", bound=Model)


def translated(model: M, words: Mapping[str, str]) -> M:
    """With each of the words replaced, wherever it is in any text."""
    if not words:
        return model
    before = text = model.model_dump_json()
    for pair in sorted(words.items(), key=lambda pair: -len(pair[0])):
        old, new = (json.dumps(word, ensure_ascii=False)[1:-1] for word in pair)
        text = text.replace(old, new)
    return model if text == before else model.model_validate_json(text)


@dataclass
class Site:
    """In a copy of a project, `folders` are this machine's by their names in messages."""

    bench: Bench | None = None
    collector: Collector | None = None
    court: Court | None = None
    folders: dict[str, str] = field(default_factory=dict)
    # What pytest has printed; and the hash of the tests that it is known to have, in their order.
    log: Path | None = None
    tests: str = ""
    aligning: asyncio.Lock = field(default_factory=asyncio.Lock)

    def inward(self, model: M) -> M:
        return translated(model, self.folders)

    def outward(self, model: M) -> M:
        return translated(model, {here: name for name, here in self.folders.items()})
