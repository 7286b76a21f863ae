"""What the processes that tests start reach, whose probes cannot tell the rig directly."""

from __future__ import annotations

import builtins
import contextlib
import importlib.util
import marshal
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from .blocks import HIT, log_of_hits, reporter
from .disk import Readers
from .subjects import Subject

_HEADER_BYTES = 16


@contextlib.contextmanager
def probed_bytecode(subjects: Collection[Subject]) -> Iterator[None]:
    """Meanwhile, a new interpreter that imports one of them gets its probes."""
    plain = {}
    for subject in subjects:
        with contextlib.suppress(OSError):
            if subject.code:
                cache = Path(_cache_of(subject))
                plain[cache] = cache.read_bytes()
                cache.write_bytes(plain[cache][:_HEADER_BYTES] + marshal.dumps(subject.code))
    try:
        yield
    finally:
        for cache, data in plain.items():
            with contextlib.suppress(OSError):
                cache.write_bytes(data)


def _cache_of(subject: Subject) -> str:
    return importlib.util.cache_from_source(subject.path)


class Offspring:
    """Made in the process that surveys the suite."""

    def __init__(self, subjects: dict[str, Subject], readers: Readers) -> None:
        self._subjects, self._readers = subjects, readers
        self._importing = {next(iter(s.spans)): s for s in subjects.values() if s.spans}
        self._by_process: dict[int, set[int]] = defaultdict(set)
        self._log = open(log_of_hits(), "w+b", buffering=0)  # noqa: SIM115
        scope: dict[str, object] = {"namespace": {}}
        exec(reporter(), scope)
        os.register_at_fork(after_in_child=lambda: vars(builtins).update({HIT: scope["hit"]}))
        readers.opened()

    def reached(self) -> set[int]:
        """Since the last call. A process that lives on serves with all that it has ever run."""
        imported = []
        for line in self._log.read().splitlines():
            process, block = map(int, line.split())
            self._by_process[process].add(block)
            if subject := self._importing.get(block):
                imported.append(_cache_of(subject))
                # No probe there notices a look at a function's defaults.
                self._by_process[process].update(subject.signatures.values())
        blocks = {self._subjects[path].reading for path in self._readers.opened(imported)}
        blocks.update(*self._by_process.values())
        for process in list(self._by_process):
            try:
                os.kill(process, 0)
            except OSError:
                del self._by_process[process]
        return blocks
