"""Gives a result to the terminal, to the files that the options name, and to GitHub Actions."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import UsageError
from ..reports import formats, styles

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
        formats.check_destination(name, path, (options.command, name) == ("run", "junit"))
        if path.resolve() in inputs:
            raise UsageError(f"--{name} {path} is one of the files to record; choose another name")
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise UsageError(f"--{other} and --{name} both name {path}; give each its own file")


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
            formats.write(name, result, path)
    finally:
        styles.show(lines)
