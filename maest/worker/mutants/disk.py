"""A rig's copy of the project: who reads it, and putting it back as it was. See inotify(7)."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import struct
import zlib
from collections.abc import Collection, Iterator

from ..confinement.kernel import out_of_the_way

_OPEN, _CREATE, _OVERFLOW, _GONE = 0x20, 0x100, 0x4000, 0x8000
# Modified, given other permissions, moved from or to, created, deleted.
_CHANGES = 0x2 | 0x4 | 0x40 | 0x80 | _CREATE | 0x200
_EVENT = struct.Struct("iIII")
_CACHES = ("__pycache__", ".pytest_cache")


class _Watch:
    """Where the kernel cannot say what happened, anything may have."""

    def __init__(self, folders: list[str], mask: int) -> None:
        libc, self._folders, self._descriptor = ctypes.CDLL(None), {}, -1
        if hasattr(libc, "inotify_init1") and (made := libc.inotify_init1(os.O_NONBLOCK)) >= 0:
            self._descriptor = own = out_of_the_way(made)
            self._folders = {libc.inotify_add_watch(own, os.fsencode(f), mask): f for f in folders}
        self._is_blind = self._descriptor < 0 or -1 in self._folders

    def paths(self) -> set[str] | None:
        """Since the last call; None for all."""
        found = set()
        with contextlib.suppress(BlockingIOError):
            while not self._is_blind:
                data, at = os.read(self._descriptor, 1 << 16), 0
                while at < len(data):
                    watch, mask, _, size = _EVENT.unpack_from(data, at)
                    name = data[(at := at + _EVENT.size) : (at := at + size)].rstrip(b"\0")
                    self._is_blind |= bool(mask & (_OVERFLOW | _GONE))
                    found.add(os.path.join(self._folders.get(watch, ""), os.fsdecode(name)))
        return None if self._is_blind else found


class Readers:
    """Another process, or a test of the source itself, meets a mutant without running a probe."""

    def __init__(self, files: list[str]) -> None:
        self._files = set(files)
        folders = set(map(os.path.dirname, files))
        caches = [os.path.join(folder, "__pycache__") for folder in folders]
        for cache in caches:
            os.makedirs(cache, exist_ok=True)
        self._watch = _Watch([*folders, *caches], _OPEN)

    def opened(self, excused: Collection[str] = ()) -> set[str]:
        """The files whose source or bytecode was, since the last call, but for these paths."""
        if (paths := self._watch.paths()) is None:
            return self._files
        paths.difference_update(excused)
        compiled = (path.partition("/__pycache__/") for path in paths)
        return self._files & {*paths, *(f"{f}/{n.partition('.')[0]}.py" for f, _, n in compiled)}


class Copy:
    """Whatever is there now is what `mend` goes back to; `spare` is a folder to keep it in."""

    def __init__(self, root: str, spare: str) -> None:
        self._root, self._spare = root, spare
        shutil.copytree(root, spare, symlinks=True, ignore=_ignored)
        self._patches = 0
        # Whether the last `mend` had anything to put back.
        self.was_changed = False
        self._look()

    def _look(self) -> None:
        folders = [self._root, *(p for p in _below(self._root) if _is_folder(p))]
        self._watch = _Watch(folders, _CHANGES)

    def patch(self, path: str, data: bytes) -> None:
        """Python takes a file of the same size and second for the one that it has compiled."""
        self._patches += 1
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
        os.utime(path, (self._patches, self._patches))

    def mend(self, patched: str) -> int:
        """Gives a checksum of what had changed, but for the `patched` file."""
        paths = self._watch.paths()
        if paths is None:
            kept = (self._root + path[len(self._spare) :] for path in _below(self._spare))
            paths = {path for path in (*_below(self._root), *kept) if self._differs(path)}
        changed = sorted(path for path in paths if os.path.basename(path) not in _CACHES)
        checksum, self.was_changed = 0, bool(changed)
        for path in changed:
            with contextlib.suppress(OSError):
                if path != patched and os.path.isfile(path):
                    with open(path, "rb") as file:
                        checksum ^= zlib.crc32(file.read(1 << 20))
            self._restore(os.path.normpath(path))
        self._watch.paths()
        return checksum

    def _original(self, path: str) -> str:
        return self._spare + path[len(self._root) :]

    def _differs(self, path: str) -> bool:
        try:
            now, kept = os.lstat(path), os.lstat(self._original(path))
        except OSError:
            return True
        is_edited = (now.st_size, now.st_mtime_ns) != (kept.st_size, kept.st_mtime_ns)
        return now.st_mode != kept.st_mode or (is_edited and not _is_folder(path))

    def _restore(self, path: str) -> None:
        original = self._original(path)
        if _is_folder(path) and _is_folder(original):
            return shutil.copymode(original, path)
        if _is_folder(path):
            shutil.rmtree(path, ignore_errors=True)
        with contextlib.suppress(OSError):
            os.unlink(path)
        if _is_folder(original):
            shutil.copytree(original, path, symlinks=True)
        elif os.path.lexists(original):
            shutil.copy2(original, path, follow_symlinks=False)
        return None


def _ignored(folder: str, names: list[str]) -> list[str]:
    """Caches, and such things as sockets."""
    kinds = os.path.islink, os.path.isdir, os.path.isfile
    return [n for n in names if n in _CACHES or not any(is_(f"{folder}/{n}") for is_ in kinds)]


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _below(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in _CACHES]
        yield from (os.path.join(folder, name) for name in (*folders, *files))
