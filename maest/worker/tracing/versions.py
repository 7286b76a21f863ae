"""The outlines and probed code of the project's files, kept for their last few versions."""

from __future__ import annotations

import ast
import contextlib
import gc
import marshal
import os
import sys
import types
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .clues import Edit
from .outline import Outline, add_probes, digest, outline_of

# Changes whenever probes or outlines do, so that nothing made the old way is used.
FORMAT = "maest1"
_VERSIONS_KEPT = 5


class Version(NamedTuple):
    outline: Outline
    source: bytes
    code: types.CodeType | None


class Versions:
    def __init__(self, root: str, folder: str) -> None:
        self._root = root
        self._folder = folder

    def prefix(self, file: str) -> str:
        """What the keys of a file's functions start with."""
        return f"code:{file.removeprefix(os.path.join(self._root, ''))}:"

    def current(self, file: str, compiled: bool = False) -> Version:
        """Raises what reading or compiling the file raises."""
        with open(file, "rb") as stream:
            source = stream.read()
        entry = os.path.join(self._folder_of(file), digest(source))
        version = _load(entry)
        if version is None or (compiled and version.code is None):
            tree = ast.parse(source, file)
            outline, code = outline_of(tree, source), None
            if compiled:
                add_probes(tree, source, self.prefix(file))
                code = compile(tree, file, "exec", dont_inherit=True)
            version = Version(outline, source, code)
            with contextlib.suppress(OSError):
                _save(entry, version)
        return version

    def _folder_of(self, file: str) -> str:
        flavour = FORMAT, sys.implementation.cache_tag, sys.flags.optimize
        return os.path.join(self._folder, digest(repr((file, self._root, flavour)).encode()))

    def revert(self, file: str, digests: dict[str, str]) -> None:
        """Gives the file's live functions the bodies of a version that has these digests."""
        file = os.path.join(self._root, file)
        if old := self._earlier(file, digests):
            swap_code(file, self.current(file), old)

    def edits(self, stale: Iterable[str]) -> Iterator[Edit]:
        """Behind these facts about code, as far as the earlier versions are kept."""
        for fact in stale:
            key, _, recorded = fact.rpartition("\t")
            file, _, name = key.removeprefix("code:").rpartition(":")
            file = os.path.join(self._root, file)
            with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
                now = self.current(file)
                # Of several, the one that differs in this part alone has least else to mislead.
                old = self._earlier(file, now.outline.digests | {name: recorded})
                if old := old or self._earlier(file, {name: recorded}):
                    yield Edit(self.prefix(file), name, old.source, now.source)

    def _earlier(self, file: str, digests: dict[str, str]) -> Version | None:
        versions = filter(None, map(_load, _newest_first(self._folder_of(file))))
        return next((v for v in versions if digests.items() <= v.outline.digests.items()), None)


def swap_code(file: str, live: Version, wanted: Version) -> bool:
    """Gives the file's functions the bodies that they have in another version; True if all."""
    now, then = (dict(nested_code(_code(version, file))) for version in (live, wanted))
    swaps: dict[tuple[int, str], list[str]] = defaultdict(list)
    for path, code in now.items():
        swaps[code.co_firstlineno, code.co_name].append(path)
    is_complete = True
    for function in gc.get_objects():
        if type(function) is types.FunctionType and function.__code__.co_filename == file:
            current = function.__code__
            # Two lambdas on a line differ only in their code.
            paths = swaps[current.co_firstlineno, current.co_name]
            same = [path for path in paths if now[path] == current]
            other = then.get((same or paths)[0]) if same or len(paths) == 1 else None
            if other and other.co_freevars == current.co_freevars:
                function.__code__ = other
            is_complete &= bool(same) and function.__code__ is other
    return is_complete


def _code(version: Version, file: str) -> types.CodeType:
    return version.code or compile(version.source, file, "exec", dont_inherit=True)


def nested_code(code: types.CodeType, prefix: str = "") -> Iterator[tuple[str, types.CodeType]]:
    seen: Counter[str] = Counter()
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            seen[inner.co_name] += 1
            yield (path := f"{prefix}/{inner.co_name}#{seen[inner.co_name]}"), inner
            yield from nested_code(inner, path)


def _load(entry: str) -> Version | None:
    try:
        with open(entry, "rb") as stream:
            checksum, _, data = stream.read().partition(b"\n")
        # Damaged code may still load, and would run in place of the user's.
        outline, source, code = marshal.loads(data if checksum == digest(data).encode() else b"")
    except (OSError, EOFError, ValueError, TypeError):
        return None
    return Version(Outline(*outline), source, code)


def _save(entry: str, version: Version) -> None:
    folder, draft = os.path.dirname(entry), f"{entry}.{os.getpid()}"
    os.makedirs(folder, exist_ok=True)
    data = marshal.dumps((tuple(version.outline), version.source, version.code))
    with open(draft, "wb") as stream:
        stream.write(digest(data).encode() + b"\n" + data)
    os.replace(draft, entry)
    for stale in _newest_first(folder)[_VERSIONS_KEPT:]:
        os.remove(stale)


def _newest_first(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted((e.path for e in os.scandir(folder)), key=os.path.getmtime, reverse=True)
    return []
