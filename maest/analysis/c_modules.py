"""Static testing of C, from the model that `languages.c` has left."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.text import printable
from ..languages.c.sources import is_clang

if TYPE_CHECKING:
    from .c_symbolic import Evaluation

Data = dict[str, Any]

_SECONDS_A_FUNCTION, _LEAST_COMPILER_SECONDS = 2.0, 1.5
_WARNINGS = (
    "-Wuninitialized",
    "-Wreturn-type",
    "-Wformat",
    "-Wdiv-by-zero",
    "-Wtautological-compare",
)
_GCC = (
    "-fanalyzer",
    "-Wno-analyzer-possible-null-dereference",
    "-Wno-analyzer-possible-null-argument",
)
_CLANG = "--analyze", "--analyzer-output", "text", "-Xclang", "-analyzer-disable-checker=deadcode"
_WARNING = re.compile(
    r"^(.+?):(\d+):\d+: warning: (.*?)(?: \[CWE-\d+\])? \[(?:-W)?([\w.=-]+)\]$", re.MULTILINE
)


class _Program:
    def __init__(self, model: str, modules: list[Data]) -> None:
        self.model = json.loads(Path(model).read_text())
        only = {module["file"]: module["only"] for module in modules}
        self.functions = [
            found
            for found in self.model["definitions"]
            if found["is_chosen"] and found["file"] in only
            if not only[found["file"]] or _bare(found) in only[found["file"]]
        ]

    def evaluations(self, deadline: float) -> Iterator[tuple[Data, Evaluation]]:
        coded = [found for found in self.functions if found["code"]]
        if coded:
            from .c_symbolic import Evaluation
        for done, found in enumerate(coded):
            # A function of its own file hides one of another.
            known = sorted(
                self.model["definitions"], key=lambda other: other["file"] == found["file"]
            )
            share = min(
                (deadline - time.process_time()) / (len(coded) - done) * 0.7, _SECONDS_A_FUNCTION
            )
            with contextlib.suppress(RecursionError):
                yield (
                    found,
                    Evaluation(
                        found["code"],
                        {_bare(d): d["code"] for d in known},
                        time.process_time() + share,
                    ),
                )


def _bare(definition: Data) -> str:
    return str(definition["unit"].rpartition(".")[2])


def _anomalies(program: _Program, seconds: float) -> Data:
    compiler, found, late = program.model["compiler"], dict[Any, Data](), list[str]()
    analyser = _CLANG if is_clang(compiler) else (*_GCC, "-c")
    deadline = time.monotonic() + max(seconds, _LEAST_COMPILER_SECONDS)
    for file, flags in program.model["sources"]:
        command = [
            compiler,
            *analyser,
            *_WARNINGS,
            *flags,
            "-xc",
            file,
            "-o",
            os.devnull,
        ]
        # Unlike `subprocess`, this also ends the programs that the compiler has started.
        limit = ["timeout", "-s", "KILL", f"{max(deadline - time.monotonic(), 0.01):.2f}"]
        done = subprocess.run(
            [*limit, *command],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"LC_ALL": "C"},
        )
        late += [file] * (done.returncode in (-9, 137))
        for where, line, message, kind in _WARNING.findall(done.stderr):
            place = os.path.normpath(where), int(line)
            for owner in program.functions:
                if owner["file"] == place[0] and owner["lines"][0] <= place[1] <= owner["lines"][1]:
                    kind = re.sub(r"\W+", "_", kind.removeprefix("analyzer-")).strip("_").lower()
                    found.setdefault(
                        (place, kind),
                        {
                            "file": place[0],
                            "line": place[1],
                            "kind": kind,
                            "message": printable(message),
                            "unit": owner["unit"],
                        },
                    )
    problems = [
        {"target": file, "message": "the compiler's analyser did not finish"} for file in late
    ]
    return {"anomalies": [found[key] for key in sorted(found)], "problems": problems}


def _metrics(program: _Program, _: float) -> Data:
    rows = (
        {
            "name": d["unit"],
            "file": d["file"],
            "line": d["lines"][0],
            "size": d["lines"][1] - d["lines"][0] + 1,
        }
        | {"complexity": d["complexity"], "coupling": d["coupling"]}
        for d in program.functions
    )
    return {"metrics": list(rows)}


def _evaluations(program: _Program, seconds: float) -> Data:
    units = []
    for found, evaluation in program.evaluations(time.process_time() + seconds):
        paths = [
            {
                "condition": printable(" && ".join(end.state.decisions) or "True", 600),
                "outputs": {
                    **end.state.notes,
                    **({"return": end.text} if end.how == "return" and end.text else {}),
                },
                "line": end.line or found["lines"][1],
                "gave_up": [printable(end.text)] * (end.how == "beyond"),
            }
            for end in evaluation.paths
        ]
        for hazard in evaluation.hazards.values():
            if (arguments := evaluation.arguments(hazard.facts)) is not None:
                condition = f"it is called as {_bare(found)}({arguments}), among others"
                paths.append(
                    {
                        "condition": condition,
                        "outputs": {"undefined:": hazard.what},
                        "line": hazard.line,
                    }
                )
        units.append({"unit": found["unit"], "paths": paths, "gave_up": evaluation.cut_short})
    return {"evaluations": units}


def _arguments(program: _Program, seconds: float) -> Data:
    solved, deadline = {}, time.process_time() + seconds + 0.2
    for found, evaluation in program.evaluations(deadline):
        wanted = [
            *(h.facts for h in evaluation.hazards.values()),
            *(end.state.facts for end in evaluation.paths),
        ]
        given = (evaluation.arguments(facts) for facts in wanted if time.process_time() < deadline)
        solved[found["unit"]] = list(dict.fromkeys(filter(None, given)))
    return {"arguments": solved}


_WORK = {
    "anomalies": _anomalies,
    "inspection": _metrics,
    "symbolic": _evaluations,
    "paths": _arguments,
}


def analyse(work: str, modules: list[Data], seconds: float, model: str) -> Data:
    return _WORK[work](_Program(model, modules), seconds)
