"""Copies a project as it is now, for a suite that must not touch the original."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UsageError

CLUTTER = r"__pycache__|node_modules|\.git|\.maest|\.\w+_cache|\.hypothesis|\.tox|\.nox"
_MOST_FILES, _LARGEST_COPIED = 200_000, 4 << 20
# What a command leaves beside the project, and no test reads.
_OUTPUT = re.compile(rb'\{\s*"job": "|.*maest-checksum:', re.DOTALL)


class Snapshot(NamedTuple):
    """`linked` are the large files, which the copy only points to."""

    fingerprint: str
    linked: list[Path]


def take_snapshot(root: Path, copy: Path) -> Snapshot:
    digest, linked, count = hashlib.sha256(), [], 0
    for folder, folders, files in os.walk(root):
        (home := copy / os.path.relpath(folder, root)).mkdir(parents=True, exist_ok=True)
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        folders[:] = sorted(
            name
            for name in set(folders) - set(links)
            if not (re.fullmatch(CLUTTER, name) or _is_environment(Path(folder, name)))
            and Path(folder, name) not in copy.parents
        )
        if (count := count + len(files)) > _MOST_FILES:
            raise UsageError(f"the project has over {_MOST_FILES:,} files, too many to copy")
        for path in (Path(folder, name) for name in sorted(files + links)):
            if path.is_symlink():
                target = Path(os.path.realpath(path))
                is_inside = target.is_relative_to(root)
                (home / path.name).symlink_to(
                    os.path.relpath(target, folder) if is_inside else target
                )
                linked += [target] * (not is_inside)
            elif not (path.is_file() and os.access(path, os.R_OK)):
                continue
            elif (status := path.stat()).st_size > _LARGEST_COPIED and path.suffix != ".py":
                (home / path.name).symlink_to(path)
                linked.append(path)
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            else:
                (home / path.name).write_bytes(data := path.read_bytes())
                shutil.copystat(path, home / path.name)
                (home / path.name).chmod(status.st_mode | 0o200)
                is_log = folder == str(root) and path.suffix in (".log", ".out")
                if data and not is_log and (path.suffix == ".py" or not _OUTPUT.match(data)):
                    digest.update(os.fsencode(path.relative_to(root)) + b"\0" + data)
    return Snapshot(digest.hexdigest(), linked)


def _is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
