"""Each kind of static testing, over a job's modules. Results are plain data, for a message."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import time
from collections.abc import Iterator
from typing import Any

from ..core.definitions import definitions, is_chosen, parse
from ..core.flow import Flow, Function
from ..core.text import printable
from . import anomalies
from .expressions import conjunction
from .inspection import figures_of
from .linting import lint
from .program import Program

Data = dict[str, Any]

_SECONDS_A_FUNCTION = 0.5
_LONGEST_TEXT = 2000
_HEADING_LINES = 5
_GENERATED = re.compile(rb"(?im)^#.*(generated (by|from|file|code)|@generated|do not edit)")
# Nobody would mend these in a file that a program writes.
_HARMLESS = "unused_value", "unreachable_code"


class Source:
    def __init__(self, name: str, file: str, only: list[str]) -> None:
        self.name, self.file, self.only = name, file, only
        self.tree = parse(file)
        self.functions = [
            (f"{name}.{qualname}", node)
            for qualname, node in definitions(self.tree)
            if isinstance(node, Function) and is_chosen(qualname, only)
        ]

    @functools.cached_property
    def program(self) -> Program:
        return Program(self.tree)

    @functools.cached_property
    def makes_names(self) -> bool:
        """Whether it defines globals in a way that cannot be read from the source."""
        return bool(
            re.search(
                r"globals\(\)(\.update|\[.*\] =| *$)|exec\(.*globals|\._convert_\(|global_enum",
                ast.unparse(self.tree),
                re.MULTILINE,
            )
        )

    @functools.cached_property
    def probed_names(self) -> set[str]:
        """Those that it tries, to learn whether its surroundings define them."""
        return {
            name.id
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Try) and not node.body[1:]
            if any(each.type and "NameError" in ast.unparse(each.type) for each in node.handlers)
            for name in ast.walk(node.body[0])
            if isinstance(name, ast.Name)
        }

    def may_define(self, complaint: str) -> bool:
        return self.makes_names or any(f"`{name}`" in complaint for name in self.probed_names)

    @functools.cached_property
    def is_generated(self) -> bool:
        with open(self.file, "rb") as file:
            return bool(_GENERATED.search(b"".join(itertools.islice(file, _HEADING_LINES))))

    def unit_at(self, line: int) -> str:
        return next(
            (name for name, n in self.functions if n.lineno <= line <= (n.end_lineno or 0)), ""
        )

    def anomaly(self, line: int, kind: str, message: str) -> Data:
        unit = self.unit_at(line) or self.name
        return {
            "file": self.file,
            "line": line,
            "kind": kind,
            "message": printable(message),
            "unit": unit,
        }


def find_anomalies(sources: list[Source], deadline: float) -> Data:
    by_file = {source.file: source for source in sources}
    found = [
        by_file[file].anomaly(line, kind, message)
        for file, line, kind, message in lint(list(by_file))
        if not by_file[file].only or by_file[file].unit_at(line)
        if kind != "undefined_name" or not by_file[file].may_define(message)
    ]
    flows = [
        (source, function, Flow(function))
        for source in sources
        for _, outer in source.functions
        for function in ast.walk(outer)
        if isinstance(function, Function)
    ]
    for source, function, flow in flows:
        found += [source.anomaly(*each) for each in anomalies.in_flow(function, flow)]
    # Those that may read a variable too early come first, in case time runs out.
    flows.sort(key=lambda each: not any(None in sources for sources in each[2].reaching.values()))
    unsolved = 0
    for source, function, flow in flows:
        if (seconds := min(deadline - time.process_time(), _SECONDS_A_FUNCTION)) <= 0:
            unsolved += 1
            continue
        found += [
            source.anomaly(*each)
            for each in anomalies.on_paths(function, flow, source.program, seconds)
        ]
    # ruff has its own word for a variable that is certainly unbound.
    unique = {
        (
            a["file"],
            a["line"],
            a["kind"].replace("possibly_unbound", "undefined_name"),
            a["message"] * (a["kind"] not in ("possibly_unbound", "undefined_name")),
        ): a
        for a in reversed(found)
        if not (a["kind"] in _HARMLESS and by_file[a["file"]].is_generated)
    }
    return {"anomalies": [unique[key] for key in sorted(unique)], "unsolved": unsolved}


def inspect_code(sources: list[Source], _: float) -> Data:
    def measured(source: Source) -> Iterator[Data]:
        whole = [] if source.only else [(source.name, source.tree)]
        for name, node in [*whole, *source.functions]:
            place = {"file": source.file, "line": getattr(node, "lineno", 0)}
            yield {"name": name, **place, **figures_of(node)}

    return {"metrics": [row for source in sources for row in measured(source)]}


def evaluate(sources: list[Source], deadline: float) -> Data:
    from .symbolic import Evaluation, Path

    def text(node: ast.expr | None) -> str:
        return printable(ast.unparse(node), _LONGEST_TEXT) if node else ""

    def described(path: Path) -> Data:
        outputs = {printable(place): text(value) for place, value in path.state.changes.items()}
        if path.end == "returns":
            outputs["return"] = text(path.value)
        else:
            outputs["raise"] = (
                "UnboundLocalError" if path.end == "unbound" else text(path.value) or "an exception"
            )
        condition = text(conjunction(path.state.conditions))
        return {
            "condition": condition,
            "outputs": outputs,
            "line": path.line,
            "gave_up": path.state.limits,
        }

    units = []
    for source in sources:
        for name, function in source.functions:
            found = Evaluation(
                function, source.program, min(deadline, time.process_time() + _SECONDS_A_FUNCTION)
            )
            units.append(
                {
                    "unit": name,
                    "paths": list(map(described, found.paths)),
                    "gave_up": found.cut_short,
                }
            )
    return {"evaluations": units}


def solve_paths(sources: list[Source], deadline: float) -> Data:
    from .symbolic import Evaluation
    from .witnesses import witnesses

    functions = [(source, *each) for source in sources for each in source.functions]
    solved: dict[str, list[str]] = {}
    for done, (source, name, function) in enumerate(functions):
        share = 2 * (deadline - time.process_time()) / (len(functions) - done + 1)
        found = Evaluation(function, source.program, time.process_time() + 0.6 * share)
        is_static = any(getattr(d, "id", "") == "staticmethod" for d in function.decorator_list)
        is_method = name != f"{source.name}.{function.name}" and not is_static
        solved[name] = list(
            dict.fromkeys(witnesses(found, is_method, time.process_time() + 0.4 * share))
        )
    return {"arguments": solved}


WORK = {
    "anomalies": find_anomalies,
    "inspection": inspect_code,
    "symbolic": evaluate,
    "paths": solve_paths,
}


def analyse(work: str, modules: list[Data], seconds: float) -> Data:
    sources, problems = [], []
    for module in modules:
        try:
            sources.append(Source(**module))
        except SyntaxError as error:
            message = f"syntax error at {module['file']}:{error.lineno or 1}: {error.msg}"
            problems.append({"target": module["name"], "message": printable(message)})
        except (OSError, ValueError, RecursionError, MemoryError) as error:
            problems.append(
                {"target": module["name"], "message": printable(f"it cannot be read: {error}")}
            )
    if work in ("symbolic", "paths"):
        import z3  # noqa: F401  # Before the clock starts.
    return WORK[work](sources, time.process_time() + seconds) | {"problems": problems}
