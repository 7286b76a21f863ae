"""Finds another version, or what differs from it. Neither the tree nor git's index changes."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import UsageError
from ...core.text import printable
from ...ontology.program import Module
from ...store.database import state_folder

_REVISIONS_KEPT = 4


def other_version(root: Path, named: str) -> Path:
    """A folder as it is; or else a git revision, copied under `.maest/cache/`."""
    if named and (folder := root / os.path.expanduser(named)).is_dir():
        return folder.resolve()
    prefix = _git(root, "rev-parse", "--show-prefix")
    tree = (
        None
        if prefix is None
        else _git(root, "rev-parse", "--verify", "-q", "--end-of-options", f"{named}^{{tree}}")
    )
    if not tree:
        where = (
            "nor a revision that this clone has"
            if prefix is not None
            else "and this is no git repository"
        )
        raise UsageError(f"against is {printable(named)!r}, which is not a folder, {where}")
    if not (tree := _git(root, "rev-parse", "--verify", "-q", f"{tree}:{prefix}")):
        raise UsageError(f"{printable(named)} does not have this folder")
    cache = state_folder(root) / "cache" / "revisions"
    cache.mkdir(parents=True, exist_ok=True)
    if not (cache / tree).is_dir():
        _check_out(root, tree, cache / tree)
    os.utime(cache / tree)
    for old in sorted(cache.glob("[!.]*"), key=os.path.getmtime)[:-_REVISIONS_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return cache / tree


def changed_lines(root: Path, since: str | None) -> dict[str, tuple[tuple[int, int], ...]]:
    """By file, the first and last of each run of lines that is not as in the last commit.

    With `since`, as in the commit where this branch parted from that revision.
    """
    if _git(root, "rev-parse", "--show-prefix") is None:
        raise UsageError(
            "--changed and --since ask git what has changed, and this is no repository"
        )
    base = _git(root, "merge-base", "--end-of-options", "HEAD", since or "HEAD")
    if since is not None and not base:
        raise UsageError(
            f"since is {printable(since)!r}, with which this clone shares no commit; fetch it"
        )
    # Before the first commit, every file is new.
    listing = "ls-files", "-z", "--exclude-standard", "--others", *["--cached"] * (not base)
    whole: tuple[tuple[int, int], ...] = ((1, 1 << 30),)
    found = {
        name: whole for name in (_git(root, *listing) or "").split("\0") if name.endswith(".py")
    }
    diff = "diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative"
    names = base and _git(root, *diff, "-z", "--name-only", base, "--", "*.py")
    for name in filter(None, (names or "").split("\0")):
        patch = _git(
            root, *diff, "-U0", "--inter-hunk-context=0", base or "", "--", f":(literal){name}"
        )
        hunks = re.findall(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", patch or "", re.MULTILINE)
        ranges = ((int(first), int(count or 1)) for first, count in hunks)
        found[name] = tuple((first, first + count - 1) for first, count in ranges if count)
    return found


def _check_out(root: Path, tree: str, place: Path) -> None:
    top = Path(_git(root, "rev-parse", "--show-toplevel") or root)
    with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LFS_SKIP_SMUDGE": "1"}
        for step in (
            ["read-tree", "--no-sparse-checkout", tree],
            ["checkout-index", "-a", f"--prefix={scratch}/files/"],
        ):
            if _git(top, *step, **index) is None:
                raise UsageError("git could not give that revision's files; is the clone partial?")
        Path(scratch, "files").mkdir(exist_ok=True)
        if not place.exists():
            os.rename(f"{scratch}/files", place)


def _git(folder: Path, *arguments: str, **variables: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=os.environ | variables, capture_output=True
        )
    except FileNotFoundError:
        raise UsageError("git is needed to compare with a revision, and is not on PATH") from None
    except (OSError, ValueError):
        return None
    if done.returncode and b"safe.directory" in done.stderr:
        raise UsageError(f"git refuses {folder}, which another user owns; see its safe.directory")
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def homes_in(other: Path, root: Path, modules: Iterable[Module]) -> dict[str, str]:
    """For each top-level name that is to come from the other version, the folder that has it."""
    homes: dict[str, str] = {}
    for module in modules:
        top, file = module.name.partition(".")[0], Path(module.file)
        base = file.parents[module.name.count(".") + (file.name == "__init__.py")]
        is_own = base.is_relative_to(root) and "-packages" not in base.name
        places = [other / base.relative_to(root)] if is_own else []
        places += [
            other,
            other / "src",
            *other.glob("lib/python*/site-packages"),
            *[other.parent] * (other.name == top),
        ]
        if home := next((place for place in places if top in _importable(place)), None):
            # The project's other modules changed with it; libraries that lie beside it did not.
            names = (
                _importable(home) & _importable(base)
                if is_own and "-packages" not in home.name
                else {top}
            )
            homes |= {name: str(home) for name in names if name not in homes}
    return homes


def _importable(folder: Path) -> set[str]:
    entries = list(folder.iterdir()) if folder.is_dir() else []
    return {
        entry.stem
        for entry in entries
        if entry.stem.isidentifier()
        and (entry.suffix == ".py" or (entry.is_dir() and next(entry.rglob("*.py"), None)))
    }
