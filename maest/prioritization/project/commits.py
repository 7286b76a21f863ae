"""What git says of each file: how much it has changed lately, and how often it was fixed."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

_MOST_COMMITS = 1000
_GIT_SECONDS = 60
# What a commit counts for, beside the one after it.
_CHANGE_DECAY, _FIX_DECAY = 0.98, 0.995
_FIX = re.compile(r"\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regression|crash\w*|CVE)\b", re.IGNORECASE)
_COSMETIC = re.compile(
    r"\b(typos?|spelling|docs?|docstrings?|comments?|lint\w*|formatting|style|mypy|typing)\b",
    re.IGNORECASE,
)
_GRAVE = re.compile(
    r"\b(crash\w*|segfault|security|vulnerab\w+|CVE|data loss|corrupt\w*|deadlock|critical)\b",
    re.IGNORECASE,
)
_COMMIT = "\x01"


@dataclass
class Past:
    change: float = 0.0
    fault_history: float = 0.0
    severity: float = 0.0


def pasts(root: Path) -> dict[str, Past] | None:
    """By each file's present name. None outside a git repository."""
    # Only a rename with no edit is followed: the others need contents, which a clone may lack.
    listing = "--name-status", "-M100%", "--relative", "-z"
    # The oldest commit of a shallow clone seems to add, and so perhaps to fix, every file.
    whole = ["--min-parents=1"] * _is_shallow(root)
    log = _git(
        root, "log", f"-n{_MOST_COMMITS}", "--no-merges", "--no-show-signature", *whole,
        f"--format={_COMMIT}%s", *listing, "--", ".",
    )  # fmt: skip
    if not log:
        return None
    found: dict[str, Past] = defaultdict(Past)
    present: dict[str, str] = {}
    uncommitted = "\0" + _git(root, "diff", *listing, "HEAD", "--")
    for age, commit in enumerate([uncommitted, *log.split(_COMMIT)[1:]]):
        subject, _, changes = commit.partition("\0")
        fields, files = iter(changes.strip("\0\n").split("\0")), []
        for status, name in zip(fields, fields, strict=False):
            if status.startswith("R"):
                renamed = next(fields, "")
                present[name] = present.get(renamed, renamed)
            else:
                files.append(present.get(name, name))
        is_fix = bool(_FIX.search(subject)) and not _COSMETIC.search(subject)
        is_grave = is_fix and bool(_GRAVE.search(subject))
        for file in files:
            # A commit to many files says little of each.
            past, share = found[file], len(files) ** -0.5
            past.change += share * _CHANGE_DECAY**age
            past.fault_history += is_fix * share * _FIX_DECAY**age
            past.severity = max(past.severity, is_grave * _FIX_DECAY**age)
    return found


def gap_in_history(root: Path) -> str:
    """Why a repository's past counts only in part, or not at all."""
    if _is_shallow(root):
        return (
            "this clone is shallow, so older changes and fixes do not count; git fetch --unshallow"
        )
    if (root / ".git").exists() and not _git(root, "rev-parse", "--git-dir"):
        cause = "cannot read this repository" if shutil.which("git") else "is not on PATH"
        return f"git {cause}, so changes and fixes do not count"
    return ""


def _is_shallow(root: Path) -> bool:
    return _git(root, "rev-parse", "--is-shallow-repository").strip() == "true"


def _git(root: Path, *arguments: str) -> str:
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            encoding="utf-8",
            errors="surrogateescape",
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
