"""Measures a project's modules, from their source and from git."""

from __future__ import annotations

import ast
import dataclasses
import math
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...languages.python.targets import project_sources
from .commits import Past, pasts

# By module: the rules' inputs, and the `stamp` of the file that was measured.
Figures = dict[str, dict[str, Any]]

_DECISIONS = (
    ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.BoolOp,
    ast.comprehension, ast.match_case, ast.FunctionDef, ast.AsyncFunctionDef,
)  # fmt: skip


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
        figures[name] = found | past | {"stamp": stamp}
    return figures


def _measure(file: Path) -> dict[str, float]:
    source = file.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(source))) if file.suffix == ".py" else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        nodes = None
    if nodes is None:
        lines = sum(bool(line.strip()) for line in source.splitlines())
        return {"size": lines, "complexity": math.nan, "coupling": math.nan}
    used = {
        getattr(node.func, "attr", "") or getattr(node.func, "id", "")
        for node in nodes
        if isinstance(node, ast.Call)
    }
    used.update(node.name for node in nodes if isinstance(node, ast.alias))
    return {
        "size": len({node.lineno for node in nodes if isinstance(node, ast.stmt | ast.expr)}),
        "complexity": sum(isinstance(node, _DECISIONS) for node in nodes),
        "coupling": len(used),
    }
