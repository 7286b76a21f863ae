"""The modules of a job that runs none of them. Re-exports are followed through the source."""

from __future__ import annotations

import ast
import contextlib
import importlib.util

from ...core.definitions import definitions, parse
from ...ontology.program import Module, Problem, Survey
from .targets import Targets

_MOST_MODULES_SEARCHED = 50


async def survey_unimported(targets: Targets) -> Survey:
    for target, (module, name) in targets.named.items():
        if found := await _definition(targets, module, name):
            targets.select(target, *found)
        else:
            message = f"{module.name} has no function or class {name} that its source shows"
            targets.problems.append(Problem(target=target, message=message))
    for target, members in targets.members.items():
        if not members and target not in targets.refused:
            targets.problems.append(Problem(target=target, message="it has no Python modules"))
    return Survey(modules=tuple(targets.modules.values()), problems=tuple(targets.problems))


async def _definition(targets: Targets, start: Module, qualname: str) -> tuple[Module, str] | None:
    waiting = [(start, qualname)]
    for _, (module, name) in zip(range(_MOST_MODULES_SEARCHED), waiting, strict=False):
        try:
            tree = parse(module.file)
        except (SyntaxError, ValueError, OSError, RecursionError):
            return module, name  # The analysis will say what is wrong with it.
        if name in dict(definitions(tree)):
            return module, name
        top, dot, rest = name.partition(".")
        package = (
            module.name if module.file.endswith("__init__.py") else module.name.rpartition(".")[0]
        )
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)):
            for alias in node.names:
                if (alias.asname or alias.name) in (top, "*"):
                    with contextlib.suppress(ImportError, IndexError):
                        home = importlib.util.resolve_name(
                            "." * node.level + (node.module or ""), package
                        )
                        place = (await targets.find(home, list(module.roots)))[0]
                        file = place if place.endswith(".py") else f"{place}/__init__.py"
                        there = module.model_copy(update={"name": home, "file": file})
                        waiting.append(
                            (there, name if alias.name == "*" else alias.name + dot + rest)
                        )
    return None
