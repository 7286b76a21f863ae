"""Hosts an add-on tester's class, in maest's own interpreter and apart from any agent.

Started as `boot.py addon`. A tester that imports the code under test is confined before it does.
"""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import os
import signal
import sys
import traceback
import warnings
from typing import Any, cast

from ..core.text import printable
from . import server
from .confinement.cell import Cell
from .program import loading

_REPEAT_SECONDS = 0.1


class _OutOfTime(BaseException):
    pass


def serve() -> None:
    server.serve(lambda _: _Host())


class _Host:
    def load(self, place: str, name: str) -> dict[str, Any]:
        """`place` is a file or a module."""
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
        self._public = importlib.import_module("maest.testers")
        try:
            if place.endswith(".py"):
                sys.path.append(os.path.dirname(place))
                spec: Any = importlib.util.spec_from_file_location("_maest_tester", place)
                module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(module)
            else:
                module = importlib.import_module(place)
            if not isinstance(found := getattr(module, name, None), type):
                return {"problem": f"there is no class {name}"}
            if not issubclass(found, self._public.Tester):
                return {"problem": f"{name} is not a subclass of maest.Tester"}
            if not hasattr(getattr(found, "capability", None), "satisfies"):
                return {"problem": f"{name}.capability should be a maest.Capability"}
            self._tester: Any = found()
        except BaseException as error:
            return {"problem": _described(error)}
        return {
            "capability": self._tester.capability.model_dump(mode="json"),
            "imports_code": bool(self._tester.imports_code),
            "libraries": [
                sys.prefix,
                sys.base_prefix,
                os.path.dirname(self._public.__file__ or ""),
            ],
            "home": getattr(module, "__path__", [module.__file__])[0],
        }

    def confine(self, roots: list[str], libraries: list[str], **policy: Any) -> None:
        """`libraries` are the project's, and come after the tester's own."""
        guard = Cell.enter(**policy).guard
        guard.enter_empty_folder()
        guard.watching = not policy["enforced"]
        sys.dont_write_bytecode = True
        warnings.simplefilter("ignore")
        loading.add_roots(roots)
        sys.path += [entry for entry in libraries if entry not in sys.path]

    def suggest(
        self, unit: dict[str, Any], seconds: float, seed: int, most: int, longest: int
    ) -> dict[str, Any]:
        cases, problem = [], ""
        parameters = tuple(self._public.Parameter(**p) for p in unit.pop("parameters"))
        given = self._public.Unit(**unit, parameters=parameters, seconds=seconds, seed=seed)

        def interrupt(*_: object) -> None:
            raise _OutOfTime

        signal.signal(signal.SIGALRM, interrupt)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds, _REPEAT_SECONDS)
                for case in itertools.islice(self._tester.generate(given) or (), most):
                    if not isinstance(case, self._public.Case) or case.unit != given:
                        problem = f"it yielded {printable(repr(case), 60)}, not a Case of the unit"
                    elif max(len(case.arguments), len(case.receiver)) > longest:
                        problem = f"a case is over the limit of {longest:,} characters"
                    else:
                        cases.append({"arguments": case.arguments, "on": case.receiver})
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except _OutOfTime:
            problem = problem if cases else f"it gave no case for {given.name} in {seconds:.2g} s"
        except BaseException as error:
            problem = _described(error)
        return {"cases": cases, "problem": problem}


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    last = next(
        (f for f in reversed(frames) if not f.filename.endswith("maest/testers.py")), frames[0]
    )
    is_known = not isinstance(error, OSError | SyntaxError) and last.filename != __file__
    place = f" ({os.path.basename(last.filename)}, line {last.lineno})" * is_known
    if type(error).__module__.startswith("pydantic"):
        first = cast("Any", error).errors()[0]
        return printable(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}", 500)
    return printable(f"{type(error).__name__}: {error}") + place
