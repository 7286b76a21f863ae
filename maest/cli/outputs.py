"""Gives a result to the terminal, to the files that the options name, and to GitHub Actions."""

from __future__ import annotations

import errno
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import MaestError, UsageError
from ..reports import formats, seals, styles
from ..store.database import STATE_FOLDER, state_folder, state_path
from ..store.files import write_whole

if TYPE_CHECKING:
    from ..ontology.model import Model
    from ..ontology.mutation_report import AnyReport


def _destinations(options: Namespace) -> dict[str, Path]:
    return {name: Path(file) for name in formats.FORMATS if (file := getattr(options, name, None))}


def check_destinations(options: Namespace) -> None:
    """Before the work, so that none of it is wasted."""
    taken: dict[Path, str] = {}
    inputs = {Path(file).resolve() for file in getattr(options, "files", ())}
    for name, path in _destinations(options).items():
        formats.check_destination(name, path)
        if path.resolve() in inputs:
            raise UsageError(f"--{name} {path} is one of the files to record; choose another name")
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise UsageError(f"--{other} and --{name} both name {path}; give each its own file")


def announce_state() -> None:
    """Says where the state is kept, if not in the project."""
    if state_path(root := Path.cwd()).parent != root:
        note = f"maest: {STATE_FOLDER} cannot be written here, so it is {state_folder(root)}"
        styles.show([(note, "")], sys.stderr)


def write_report(name: str, result: Model, path: Path) -> None:
    try:
        _write(path, formats.rendered(name, result, Path.cwd()))
    except OSError as error:
        raise MaestError(f"cannot write --{name} {path}: {error.strerror}") from None


def seal_pytests(path: Path) -> None:
    """The JUnit file that pytest wrote for maest, which may then be replaced while unedited."""
    if path.is_file():
        text = path.read_text(encoding="utf-8", errors="replace")
        if text.rstrip().endswith("</testsuites>"):
            _write(path, seals.sealed(f"{text}<!-- {seals.BLANK} -->\n"))


def _write(path: Path, data: bytes) -> None:
    """Whole or not at all, wherever a file can be put in the old one's place."""
    is_stream = path.exists() and not path.is_file()
    if not is_stream and str(path.parent) not in ("/dev", "/dev/fd", "/proc/self/fd"):
        try:
            write_whole(path.resolve(), data)
            return
        except OSError as error:
            # The file is a mount, or writable in a folder that is not.
            if error.errno not in (errno.EBUSY, errno.EACCES, errno.EPERM, errno.EROFS):
                raise
    path.write_bytes(data)


def deliver(result: AnyReport, options: Namespace) -> None:
    from ..reports.analysis import analysis_lines
    from ..reports.mutation import mutation_lines
    from ..reports.run_terminal import run_lines
    from ..reports.terminal import test_lines

    if result.kind == "analysis-report":
        lines = analysis_lines(result, getattr(options, "paths", False))
    elif result.kind == "mutation-report":
        lines = mutation_lines(result)
    else:
        lines = (
            test_lines(result) if result.kind == "report" else run_lines(result, options.explain)
        )
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from ..reports.github import workflow_commands

        for command in workflow_commands(result, Path.cwd()):
            print(command)
    present(result, options, lines)


def present(result: Model, options: Namespace, lines: Iterable[styles.Line]) -> None:
    try:
        # The user may have put something there while the job ran.
        check_destinations(options)
        for name, path in _destinations(options).items():
            write_report(name, result, path)
    finally:
        styles.show(lines)
