"""Reads settings, and writes files without replacing one that is not maest's or was edited."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from ..core.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_SEAL = " maest rewrites this file only while it is unedited. Checksum: "


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def _mark(path: Path) -> bytes:
    return (("//" if path.suffix == ".c" else "#") + _SEAL).encode()


def _seal(path: Path, body: bytes) -> bytes:
    # git may have changed the line endings, which is no edit.
    digest = hashlib.sha256(body.replace(b"\r\n", b"\n")).hexdigest()
    return _mark(path) + digest[:16].encode()


def is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    first, _, body = path.read_bytes().partition(b"\n")
    return first.rstrip() == _seal(path, body)


def is_written_by_maest(path: Path) -> bool:
    """Whether or not it has been edited since."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(_mark(path))) == _mark(path)
    return False


def free_path(path: Path) -> Path:
    """The path itself if it may be written, or else the first numbered one beside it that may."""
    numbered = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
    return next(
        p for p in itertools.chain([path], numbered) if not os.path.lexists(p) or is_ours(p)
    )


def write_sealed(path: Path, text: str) -> None:
    body = text.encode()
    write_whole(path, _seal(path, body) + b"\n" + body)


def write_whole(path: Path, data: bytes) -> None:
    """A reader, or a crash, sees the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # One name, so that the next write takes over what a killed one left. Watchers ignore a `~`.
    with _held(draft := path.with_name(f".{path.name}.maest~")) as file:
        try:
            file.truncate(0)
            file.write(data)
            file.flush()
            with contextlib.suppress(OSError):
                shutil.copymode(path, draft)
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(path)) from None


@contextlib.contextmanager
def _held(draft: Path) -> Iterator[BinaryIO]:
    """Writers take turns; the one before may have renamed the file that was waited for."""
    while True:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        file = open(descriptor, "wb")  # noqa: SIM115
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            if _is_at(descriptor, draft):
                yield file
                return
        finally:
            # After a failed write, closing would fail again and hide which file it was.
            with contextlib.suppress(OSError):
                file.close()


def _is_at(descriptor: int, path: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False
