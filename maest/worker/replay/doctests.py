"""Runs the examples of one docstring, and records what each gave."""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
from types import FrameType
from typing import Any

from ...core.text import printable
from ..confinement.guard import Guard
from ..forks import Channel
from ..program.docstrings import Docstring, Example, example_names
from .observing import CASE_SECONDS
from .surroundings import Surroundings

_LONGEST_OUTPUT = 10_000
_MOST_PLACES = 200
_WORD = re.compile(r"(?<![\w.])\w+")


class ExampleRunner:
    def __init__(self, guard: Guard, surroundings: Surroundings, files: set[str]) -> None:
        self._guard = guard
        self._surroundings = surroundings
        self._files = files

    def run(self, docstring: Docstring, channel: Channel) -> dict[str, Any]:
        names = example_names(docstring.module)
        self._given = set(vars(sys.modules[docstring.module]))
        self._surroundings.reset()
        self._guard.watching = True
        results = []
        for example in docstring.examples:
            channel.post("", CASE_SECONDS)
            result = self._example(example, names)
            # Examples after a blocked or random one no longer show what their author saw.
            surroundings = self._surroundings
            if {"Broken", "Unmet"} & set(
                result.get("exception_classes", ())[:1]
            ) and "Exception" not in result["exception_classes"]:
                break
            if self._guard.attempts or surroundings.drew_entropy or surroundings.drew_from_random():
                break
            results.append(result)
        return {"results": results}

    def _example(self, example: Example, names: dict[str, Any]) -> dict[str, Any]:
        entered: dict[tuple[str, int], None] = {}

        def note(frame: FrameType, event: str, _: Any) -> None:
            code = frame.f_code
            if event == "call" and code.co_filename in self._files and len(entered) < _MOST_PLACES:
                entered[code.co_filename, code.co_firstlineno] = None

        output = self._guard.output.captured = []
        result: dict[str, Any] = {}
        shown: list[str] = []

        def display(value: Any) -> None:
            if value is not None:
                names["_"] = value
                shown.append(repr(value) + "\n")
                if shown[-1] != example.want:
                    sys.setprofile(None)
                    with contextlib.suppress(Exception):
                        result["equal"] = (value == eval(example.want.strip(), dict(names))) is True

        sys.displayhook = display
        try:
            code = compile(example.source, "<example>", "single", dont_inherit=True)
            sys.setprofile(note)
            exec(code, names)
        except BaseException as error:
            sys.setprofile(None)
            frames = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
            result["raised"] = _text(f"{type(error).__name__}: {error}")
            result["exception_classes"] = [cls.__name__ for cls in type(error).__mro__]
            result["stack"] = [frame for frame in reversed(frames) if frame[0] in self._files][:1]
        sys.setprofile(None)
        return result | {
            "source": _text(example.source),
            "want": _text(example.want),
            "raises": printable(example.raises.strip()),
            "line": example.line,
            "got": _text("".join(output + shown)),
            "printed": bool(output),
            "entered": list(entered),
            "globals": sorted(set(_WORD.findall(example.source)) & self._given),
        }


def _text(text: str) -> str:
    return text[:_LONGEST_OUTPUT].encode(errors="backslashreplace").decode()
