"""What the code under test may read: its code, its libraries, and data that is not private."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from . import PACKAGE

_SYSTEM = (
    *(f"{base}/{name}" for base in ("/usr", "/usr/local") for name in ("lib", "lib64", "share")),
    *("/lib", "/lib64", "/nix/store", "/dev/urandom", "/dev/random"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/timezone", "/etc/mime.types", "/etc/os-release"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/zoneinfo"),
    *("/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
)
_CODE = re.compile(r".*\.(py[ci]?|so(\.\d+)*)|py\.typed")
_METADATA = (".dist-info", ".egg-info")
_SECRET = re.compile(
    r"\.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials|aws|ssh)|"
    r".*\.(env|pem|key|p12|pfx|jks|keystore|kdbx|gpg|tfvars|tfstate|sqlite3?|db)(\..*)?"
    r"|id_(rsa|dsa|ecdsa|ed25519).*|(.*[._-])?(secret|credential|password|private[_-]?key)s?([._-].*)?"
    r"|(.*[._-])?token(\.\w+)?",
    re.IGNORECASE,
)
# How many folders without an `__init__.py` may lie between a root and importable code.
_NAMESPACE_DEPTH = 3


class Policy(NamedTuple):
    readable: list[str]
    listable: list[str]


def is_secret(name: str) -> bool:
    return bool(_SECRET.fullmatch(name))


def policy_for(
    trees: Iterable[Path],
    libraries: Iterable[Path],
    modules: Iterable[Path],
    extra: Iterable[Path],
    private: Path,
) -> Policy:
    """`trees` hold the user's own files and are sifted; `libraries` are readable whole, but for
    the `private` folder where one holds it.
    """
    trees = [tree for tree in dict.fromkeys(trees) if tree.is_dir()]
    whole = [*map(Path, _SYSTEM), *libraries, PACKAGE / "core", PACKAGE / "worker"]
    readable = [*modules, *extra]
    for place in whole:
        readable += around(place.resolve(), [*trees, private])
    for tree in trees:
        readable += _Sieve(tree).readable(tree, in_package=False, depth=0)
    listable = [*map(str, trees), str(PACKAGE)]
    return Policy(list(dict.fromkeys(map(str, readable))), listable)


def around(place: Path, trees: list[Path]) -> list[Path]:
    """A project kept under, say, /usr/share does not become readable with the rest of it."""
    if place in trees:
        return []
    if not any(tree.is_relative_to(place) for tree in trees):
        return [place]
    inside = [child for child in place.iterdir() if not child.is_symlink()]
    return [found for child in inside for found in around(child, trees)]


def open_parts(folder: Path, is_top: bool = True) -> list[Path]:
    """All of a project, with what is built there, but for hidden files and likely secrets."""
    try:
        entries = list(folder.iterdir())
    except OSError:
        return []
    found = [
        part
        for entry in entries
        if not (entry.name.startswith(".") or is_secret(entry.name) or entry.is_symlink())
        for part in (
            open_parts(entry, False) if entry.is_dir() and entry.name != "node_modules" else [entry]
        )
    ]
    return [folder] if found == entries and not is_top else found


class _Sieve:
    def __init__(self, tree: Path) -> None:
        self._tracked = _git_files(tree, "--cached")
        self._ignored = _git_files(
            tree, "--others", "--ignored", "--exclude-standard", "--directory"
        )
        self._tracked_folders = {os.path.dirname(file) for file in self._tracked}
        for folder in list(self._tracked_folders):
            self._tracked_folders.update(map(str, Path(folder).parents))

    def readable(
        self, folder: Path, in_package: bool, depth: int, shared: bool = True
    ) -> list[Path]:
        """The folder itself if all in it is readable, which keeps the kernel's rules few."""
        try:
            entries = list(os.scandir(folder))
        except OSError:
            return []
        names = {entry.name for entry in entries}
        if depth and "pyvenv.cfg" in names:
            return []
        in_package = in_package or "__init__.py" in names
        found = [self._entry(entry, in_package, depth, shared) for entry in entries]
        is_whole = all(paths == [Path(e.path)] for e, paths in zip(entries, found, strict=True))
        # The top is never whole: `.maest/` or `.env` may appear there later.
        return [folder] if is_whole and depth else [path for paths in found for path in paths]

    def _entry(
        self, entry: os.DirEntry[str], in_package: bool, depth: int, shared: bool
    ) -> list[Path]:
        name, path = entry.name, Path(entry.path)
        if name.startswith("."):
            return []
        if entry.is_symlink():
            return [path.resolve()] if _CODE.fullmatch(path.resolve().name) else []
        shared = shared and entry.path not in self._ignored and not is_secret(name)
        if not entry.is_dir():
            is_data = shared and (in_package or entry.path in self._tracked)
            return [path] if is_data or _CODE.fullmatch(name) else []
        if name == "__pycache__" or name.endswith(_METADATA):
            return [path]
        may_hold_code = name.isidentifier() and depth < _NAMESPACE_DEPTH and name != "node_modules"
        if in_package or may_hold_code or entry.path in self._tracked_folders:
            return self.readable(path, in_package, depth + 1, shared)
        return []


def _git_files(tree: Path, *options: str) -> set[str]:
    """Empty outside a repository, or without git."""
    try:
        listed = subprocess.run(["git", "ls-files", "-z", *options], cwd=tree, capture_output=True)
    except OSError:
        return set()
    return {str(tree / os.fsdecode(name)) for name in listed.stdout.split(b"\0") if name}
