"""Measures a project's modules, from their source and from git."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...analysis.inspection import figures_of
from ...core.definitions import parse
from ...languages.python.targets import project_sources
from .commits import Past, pasts

# By module: the rules' inputs, and the `stamp` of the file that was measured.
Figures = dict[str, dict[str, Any]]


def measure_project(root: Path, earlier: Figures, others: Iterable[str] = ()) -> Figures:
    """Of the Python modules and of the `others` that exist. Unchanged files are not read again."""
    names = {file.relative_to(root).as_posix() for file in project_sources(root)}
    names.update(name for name in others if (root / name).is_file())
    history = pasts(root)
    figures: Figures = {}
    for name in sorted(names):
        try:
            status = (root / name).stat()
            stamp = [status.st_mtime_ns, status.st_size]
            known = earlier.get(name, {})
            found = known if known.get("stamp") == stamp else _measure(root / name)
        except OSError:
            continue
        past = dataclasses.asdict(history.get(name, Past())) if history is not None else {}
        figures[name] = {**found} | past | {"stamp": stamp}
    return figures


def _measure(file: Path) -> Mapping[str, float]:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        if file.suffix == ".py":
            return figures_of(parse(str(file)))
    lines = sum(bool(line.strip()) for line in file.read_bytes().splitlines())
    return {"size": lines, "complexity": math.nan, "coupling": math.nan}
