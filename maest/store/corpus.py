"""Keeps the corpus of each set of targets. As a cache, one that cannot be read is started anew."""

from __future__ import annotations

import contextlib
import hashlib
import os
import zlib
from pathlib import Path

from ..ontology.corpus import Corpus
from ..ontology.program import Job
from .database import state_path
from .files import write_whole

_KEPT = 200


def _path(job: Job) -> Path:
    name = hashlib.sha256(repr(sorted(job.targets)).encode()).hexdigest()[:16]
    return state_path(Path(job.root)) / "cache" / "corpus" / name


def read_corpus(job: Job) -> Corpus:
    with contextlib.suppress(OSError, ValueError, zlib.error):
        return Corpus.model_validate_json(zlib.decompress(_path(job).read_bytes()))
    return Corpus()


def write_corpus(job: Job, corpus: Corpus) -> None:
    with contextlib.suppress(OSError):
        write_whole(
            path := _path(job),
            zlib.compress(corpus.model_dump_json(exclude_defaults=True).encode(), 1),
        )
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()
