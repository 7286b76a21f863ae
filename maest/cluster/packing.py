"""Chooses what of a project goes to a cluster: not what git ignores, and no secret."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UsageError
from ..ontology.bundles import MOST_FILES, Bundle, File, check_inside
from ..ontology.transfer import LARGEST_CONTENT
from ..sandbox.policy import is_secret
from ..sandbox.snapshots import CLUTTER
from .copies import folders_of
from .environments import Interpreter
from .profiles import HEADING

LARGEST_PROJECT = 2 << 30
_NEVER = re.compile(f"(.*/)?({CLUTTER})/.*")
# Other hidden files travel only if git tracks them.
_SETTINGS = {".coveragerc", ".pytest.ini", ".pytest.toml"}
# By file, the text that makes it pytest's.
_PYTEST_SETTINGS = {
    **dict.fromkeys(["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"], b""),
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py|.*\.(cpython-.*|abi3)\.so")
# Code and templates may be about passwords or tokens, and be named so.
# But `secrets.h` is where firmware keeps its keys.
_CODE = re.compile(
    r".*\.pyi?|(?!.*(secret|credential)s?\.\w+$)(.*\.[ch]|(.*/)?templates/.*\.(html|txt))",
    re.IGNORECASE,
)
# What installing a project puts in its packages. git ignores it, but they need it.
_BUILT = re.compile(r"_*version_*\.py|.*\.(cpython-.*|abi3)\.so")
_NAMED_IN_A_FOLDER = 3
_NOT_SEARCHED = re.compile(r"\..*|.*\.egg|build|dist|node_modules|venv|__pycache__")


class Packed(NamedTuple):
    bundle: Bundle
    # By hash.
    files: dict[str, Path]
    # For the user: what is ignored in a package, seems a secret, is hidden, or links to outside.
    held_back: list[str]


def seems_secret(name: str) -> bool:
    return not _CODE.fullmatch(name) and any(map(is_secret, name.split("/")))


def is_clutter(name: str) -> bool:
    return bool(_NEVER.fullmatch(name))


def pack(root: Path, interpreter: Interpreter, also: Sequence[Path], env: Sequence[str]) -> Packed:
    """The files and folders in `also` go whatever they are."""
    named = {str(f.relative_to(root)) for p in also for f in (p, *p.rglob("*")) if not f.is_dir()}
    listed, held_back = _chosen(root, named)
    if len(listed) > MOST_FILES:
        raise UsageError(f"the project has over {MOST_FILES:,} files; have git ignore some")

    sources: dict[str, Path] = {}
    files, links, total = {}, {}, 0

    def file_at(path: Path, data: bytes) -> File:
        sources[digest := hashlib.sha256(data).hexdigest()] = path
        return File(digest, os.access(path, os.X_OK))

    linked = {name for name in folders_of(listed) if (root / name).resolve() != root / name}
    for name in filter(_can_travel, listed):
        path = root / name
        if name not in named and (path.is_symlink() or os.path.dirname(name) in linked):
            if path.is_symlink() and path.resolve().is_relative_to(root):
                links[name] = os.path.relpath(path.resolve(), path.parent)
            elif root / name not in also:
                held_back.append(name)
        elif path.is_file():
            total += (size := path.stat().st_size)
            if size > LARGEST_CONTENT or total > LARGEST_PROJECT:
                raise UsageError(
                    f"{name} is past the limit of {LARGEST_CONTENT >> 20} MB a file and"
                    f" {LARGEST_PROJECT >> 30} GB a project; have git ignore what no test needs"
                )
            if (data := _read(path)).startswith(HEADING.encode()):
                held_back.append(name)
            else:
                files[name] = file_at(path, data)

    packages, own = interpreter.packages(root)
    records = (
        path for record in own for path in map(record.joinpath, ("METADATA", "entry_points.txt"))
    )
    metadata = {f"{p.parent.name}/{p.name}": file_at(p, _read(p)) for p in records if p.exists()}
    bundle = Bundle(
        files=files,
        links=links,
        metadata=metadata,
        roots=import_roots(root, interpreter, bool(own)),
        variables={name: os.environ[name] for name in env if name in os.environ},
        packages=packages,
    )
    return Packed(bundle, sources, held_back)


def _chosen(root: Path, named: set[str]) -> tuple[list[str], list[str]]:
    """By their names alone: the files that go, and those that stay though they may be missed."""
    listed, held_back = dict.fromkeys(sorted(named)), []
    for name, is_tracked in _listing(root):
        parts = name.split("/")
        is_hidden = any(part.startswith(".") for part in parts) and name not in _SETTINGS
        if not seems_secret(name) and (is_tracked or not is_hidden):
            listed[name] = None
        elif name not in named and not parts[-1].startswith(".gitignore"):
            held_back.append(name)
    ignored = []
    for folder, names in _ignored_in_packages(root, {*listed, *held_back}):
        built = [name for name in names if _BUILT.fullmatch(name)]
        listed |= dict.fromkeys(f"{folder}/{name}" for name in built)
        rest = [f"{folder}/{name}" for name in names if name not in built]
        ignored += rest if len(rest) <= _NAMED_IN_A_FOLDER else [f"{len(rest):,} in {folder}"]
    return list(listed), ignored + held_back


def _ignored_in_packages(root: Path, known: set[str]) -> Iterator[tuple[str, list[str]]]:
    """By folder, what else is there. Unlike most that git ignores, it may well be needed."""
    packages = tuple(n.removesuffix("__init__.py") for n in known if n.endswith("/__init__.py"))
    known = known | (parents := folders_of(known))
    for folder in sorted(parent for parent in parents if f"{parent}/".startswith(packages)):
        names = sorted(path.name for path in (root / folder).glob("[!.]*"))
        paths = {name: f"{folder}/{name}" for name in names}
        yield folder, [n for n, p in paths.items() if p not in known and not is_clutter(f"{p}/")]


def import_roots(root: Path, interpreter: Interpreter, is_installed: bool) -> tuple[str, ...]:
    """The folders of the project that a copy of it needs on sys.path."""
    in_environment = [p for p in interpreter.prefixes if p.is_relative_to(root)]
    roots = [p for p in interpreter.path if not any(map(p.is_relative_to, in_environment))]
    # An installed project is found by other means than sys.path, which do not travel.
    roots += [root / "src" if (root / "src").is_dir() else root] * is_installed
    return tuple(dict.fromkeys(str(p.relative_to(root)) for p in roots if p.is_relative_to(root)))


def with_other_version(packed: Packed, folder: Path) -> Packed:
    """Of a folder that may be a whole site-packages, what the project has too; and no secret."""
    names = {
        part.removesuffix(".py") for name in packed.bundle.files for part in name.split("/")[:3]
    }
    folder = next(folder.glob("lib/python*/site-packages"), folder)
    prefix = f"{folder.name}/" * (folder / "__init__.py").exists()
    sources, files = dict(packed.files), {}
    for top in (
        entry for entry in folder.iterdir() if prefix or entry.name.removesuffix(".py") in names
    ):
        for path in [top] if top.is_file() else top.rglob("*"):
            name = prefix + path.relative_to(folder).as_posix()
            is_shared = (
                name.endswith((".py", ".c", ".h"))
                or name in packed.bundle.files
                or f"src/{name}" in packed.bundle.files
            )
            if (
                is_shared
                and path.is_file()
                and not path.is_symlink()
                and _can_travel(name)
                and not is_clutter(name)
            ):
                sources[digest := hashlib.sha256(_read(path)).hexdigest()] = path
                files[name] = File(digest)
    return packed._replace(bundle=packed.bundle.model_copy(update={"other": files}), files=sources)


def unsent_tests(root: Path, bundle: Bundle) -> Iterator[str]:
    """The files of tests, as pytest finds them by default, and built extensions, that it lacks."""
    for folder, folders, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files
        folders[:] = [f for f in folders if not is_environment and not _NOT_SEARCHED.fullmatch(f)]
        names = (os.path.relpath(f"{folder}/{f}", root) for f in files if _TEST_FILE.fullmatch(f))
        yield from (name for name in names if name not in bundle.files and name not in bundle.links)


def check_is_top(root: Path) -> None:
    """pytest looks upwards for its settings, and only what is in `root` travels."""
    for folder in (root, *root.parents):
        texts = {n: _read(folder / n) for n in _PYTEST_SETTINGS if os.access(folder / n, os.R_OK)}
        found = [name for name, text in texts.items() if _PYTEST_SETTINGS[name] in text]
        if folder != root and (found or (folder / "conftest.py").exists()):
            raise UsageError(
                f"pytest would use {folder / [*found, 'conftest.py'][0]}, which is outside this"
                f" folder and would not be sent; run maest in {folder}"
            )
        if found:
            return


def _can_travel(name: str) -> bool:
    try:
        check_inside(name)
        name.encode()
    except ValueError:
        return False
    return True


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _listing(folder: Path, prefix: str = "") -> Iterator[tuple[str, bool]]:
    """The files that git does not ignore, and whether it tracks each."""
    entries = _git(folder, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    if not entries:
        # No repository, or one above that ignores this whole folder. Its .gitignore files count.
        with tempfile.TemporaryDirectory(prefix="maest-") as empty:
            _git(folder, "init", "--bare", "--template=", empty)
            loose = f"--git-dir={empty}", "--work-tree=."
            entries = _git(folder, *loose, "ls-files", "-z", "-t", "--others", "--exclude-standard")
    names = {entry[2:].rstrip("/"): entry[0] != "?" for entry in entries}
    environments = tuple(n.removesuffix("pyvenv.cfg") for n in names if n.endswith("/pyvenv.cfg"))
    for name, is_tracked in names.items():
        if is_clutter(name) or name.startswith(environments):
            continue
        if os.path.isdir(path := f"{folder}/{name}") and not os.path.islink(path):
            yield from _listing(folder / name, f"{prefix}{name}/")
        else:
            yield prefix + name, is_tracked


def _git(folder: Path, *arguments: str) -> list[str]:
    try:
        listed = subprocess.run(["git", *arguments], cwd=folder, capture_output=True).stdout
    except OSError:
        raise UsageError("--cluster needs git, to tell which files are ignored") from None
    return [os.fsdecode(entry) for entry in listed.split(b"\0") if entry]
