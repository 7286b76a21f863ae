"""Makes a folder hold exactly a bundle's files, writing only those that differ."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from ..core.errors import MaestError, UsageError
from ..core.text import printable
from ..ontology.bundles import Bundle, File
from ..store.blobs import Blobs
from ..store.database import STATE_FOLDER


def read_bundle(data: bytes | Mapping[str, object]) -> Bundle:
    try:
        if isinstance(data, bytes):
            return Bundle.model_validate_json(data)
        return Bundle.model_validate(data)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UsageError(f"the project's bundle is refused: {printable(cause)}") from None


def folders_of(names: Iterable[str]) -> set[str]:
    """All that lie above these relative paths."""
    nearest = {name.rpartition("/")[0] for name in names} - {""}
    return nearest | folders_of(nearest) if nearest else nearest


def synchronise(
    folder: Path, files: Mapping[str, File], links: Mapping[str, str], blobs: Blobs
) -> None:
    """Whatever an earlier job left is removed first, so that no link of its making is followed."""
    folder.mkdir(parents=True, exist_ok=True)
    parents = folders_of([*files, *links])
    intact = _sweep(folder, "", files, parents)
    missing = [name for name in (*files, *links) if name not in intact]
    for parent in sorted(folders_of(missing)):
        (folder / parent).mkdir(exist_ok=True)
    for name in missing:
        path = folder / name
        if name in links:
            path.symlink_to(links[name])
            continue
        data = blobs.get(digest := files[name].digest)
        if hashlib.sha256(data).hexdigest() != digest:
            raise MaestError(
                f"the stored copy of {printable(name)} is damaged; on the cluster, delete"
                f" contents/{digest}"
            )
        path.write_bytes(data)
        path.chmod(0o755 if files[name].is_executable else 0o644)
        # Python takes a source of the same size and second for the same.
        if path.suffix == ".py":
            for bytecode in path.parent.glob("__pycache__/*.pyc"):
                if bytecode.name.startswith(f"{path.stem}."):
                    bytecode.unlink()


def _sweep(folder: Path, prefix: str, files: Mapping[str, File], parents: set[str]) -> set[str]:
    """The files that are as they should be. Caches stay."""
    folder.chmod(0o755)
    intact = set()
    for entry in list(os.scandir(folder)):
        name = prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            if name in parents:
                intact |= _sweep(Path(entry.path), f"{name}/", files, parents)
            elif name != STATE_FOLDER and entry.name != "__pycache__":
                _sweep(Path(entry.path), f"{name}/", {}, set())
                shutil.rmtree(entry.path)
        elif name in files and entry.is_file(follow_symlinks=False) and _is(entry, files[name]):
            intact.add(name)
        else:
            os.unlink(entry.path)
    return intact


def _is(entry: os.DirEntry[str], file: File) -> bool:
    if entry.stat().st_mode & 0o777 != (0o755 if file.is_executable else 0o644):
        return False
    with open(entry, "rb") as opened:
        return hashlib.sha256(opened.read()).hexdigest() == file.digest
