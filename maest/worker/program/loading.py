"""Imports the modules under test, with or without probes, and explains a failure."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from ...core.errors import NEEDS_DJANGO
from ...core.text import printable
from ..confinement.django import restrict_django
from ..confinement.guard import Guard
from .probes import Probes
from .proxies import held_by
from .units import Source


def add_roots(roots: list[str]) -> None:
    """After the standard library, which the worker needs, and before installed packages."""
    library = os.path.dirname(os.__file__)
    ends = [i + 1 for i, p in enumerate(sys.path) if p == library or p.endswith("lib-dynload")]
    position = max(ends, default=0)
    sys.path[position:position] = roots


@functools.cache
def resolve(name: str) -> Any:
    module, _, qualname = name.partition(":")
    found = functools.reduce(getattr, qualname.split("."), importlib.import_module(module))
    # While a case has the clock set, the module holds stand-ins for its classes.
    return getattr(found, "real", found) if module == "datetime" else found


@contextmanager
def importing(guard: Guard) -> Iterator[None]:
    guard.attempts, guard.culprits, guard.output.size = [], [], 0
    guard.watching = guard.importing = True
    try:
        yield
    finally:
        guard.watching = guard.importing = False
        guard.attempts = []


def definition(module: str, qualname: str) -> dict[str, str]:
    """Where `module:qualname` is really defined, following re-exports."""
    found: Any = importlib.import_module(module)
    for part in qualname.split("."):
        if isinstance(found, type) and part.startswith("__") and not part.endswith("__"):
            part = f"_{found.__name__.lstrip('_')}{part}"
        if not hasattr(found, part):
            return {"problem": f"{module} has no function or class {qualname}"}
        found = getattr(found, part)
    target = inspect.unwrap(getattr(found, "fget", found))
    home = getattr(target, "__module__", None) or ""
    name = getattr(target, "__qualname__", "")
    if not callable(target) or not name:
        return {"problem": f"{qualname} is not a function or a class"}
    if "<locals>" in name:  # A decorator that does not keep the name.
        home, name = module, qualname
    file = getattr(sys.modules.get(home), "__file__", None) or ""
    return {"module": home, "qualname": name, "file": os.path.realpath(file) if file else ""}


class Loader:
    def __init__(self, files: dict[str, str], guard: Guard, probes: Probes | None) -> None:
        self.files = files
        self.probes = probes
        self.warning: list[str] = []
        self.loaded: list[str] = []
        self.guard = guard
        self._sources: dict[str, Source] = {}
        self._problems: dict[str, str] = {}
        for name in files:
            # The worker may use a module under test; it keeps its own copy.
            sys.modules.pop(name, None)
        if probes:
            sys.meta_path.insert(0, _ProbedFinder(files, self._instrument(probes)))

    def _instrument(self, probes: Probes) -> dict[str, CodeType]:
        codes = {}
        for name in self.files:
            try:
                codes[name] = probes.instrument(self.source(name))
            except (SyntaxError, ValueError, OSError) as error:
                self._problems[name] = explain(error)
            except (RecursionError, MemoryError):
                self._problems[name] = "its code is nested too deeply to be instrumented"
        return codes

    def source(self, name: str) -> Source:
        if name not in self._sources:
            self._sources[name] = Source.read(name, self.files[name])
        return self._sources[name]

    def load(self, name: str) -> str:
        """Why the module cannot be tested; empty if it can."""
        if name not in self._problems:
            self._import(name)
        restrict_django(self.guard)
        if name not in self._problems:
            self.loaded.append(name)
        return self._problems.get(name, "")

    def _import(self, name: str) -> None:
        guard = self.guard
        with importing(guard), warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            try:
                names = held_by(importlib.import_module(name))
            except BaseException as error:
                self._problems[name] = explain(error)
            else:
                # A module may copy another's globals, or put an object in its own place.
                found = names.get("__file__") if names.get("__name__") == name else None
                if found and os.path.realpath(found) != os.path.realpath(self.files[name]):
                    self._problems[name] = f"the name {name} imports {found} instead; rename one"
            attempts = self._own_attempts()
        # A later module may import the one that warned.
        if self.warning or any("-packages" not in each.filename for each in warned):
            self.warning.append(name)
        for culprit, attempt in attempts:
            self._problems[name] = f"importing it tries to {attempt}, which is blocked"
            self._forget(culprit)

    def set_up_django(self, settings: str) -> str:
        """Why it cannot be; empty if it is."""
        os.environ["DJANGO_SETTINGS_MODULE"] = settings
        with importing(self.guard):
            try:
                importlib.import_module("django").setup()
            except BaseException as error:
                return explain(error)
            blocked = (f"it tries to {what}, which is blocked" for _, what in self._own_attempts())
            return next(blocked, "")

    def _own_attempts(self) -> list[tuple[str, str]]:
        """The written tests would import it unconfined.

        What installed libraries probe for is their own affair, and a failed read does no harm.
        """
        return [
            (culprit, attempt)
            for culprit, attempt in zip(self.guard.culprits, self.guard.attempts, strict=True)
            for file in [getattr(sys.modules.get(culprit), "__file__", None) or ""]
            if culprit in self.files or (file and "-packages" not in file)
            if not attempt.startswith("read ")
        ]

    def _forget(self, name: str) -> None:
        """So that each module that imports this one meets its attempt too."""
        for other in [*self.files, name]:
            if other not in self.loaded:
                sys.modules.pop(other, None)


def explain(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return printable(f"syntax error at {error.filename}:{error.lineno or 1}: {error.msg}")
    frames = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name == "<module>"
    ]
    place = f" at {frames[-1]}" if frames else ""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return printable(
            f"it needs {error.name}{place}, which {sys.executable} cannot import;"
            " install it there, or choose an interpreter with --python",
            limit=1000,
        )
    hint = ""
    if isinstance(error, KeyError) and "environ" in "".join(traceback.format_exception(error)):
        hint = f"; if that is an environment variable, pass it with --env {error.args[0]}"
    if isinstance(error, PermissionError) and "blocked an attempt to read" in str(error):
        hint = "; if that is safe, allow it with --read"
    if type(error).__name__ in ("AppRegistryNotReady", "ImproperlyConfigured") and re.search(
        "settings are not configured|aren't loaded yet", str(error)
    ):
        return NEEDS_DJANGO
    return printable(f"importing it raised {type(error).__name__}{place}: {error}{hint}", 1000)


class ProbedLoader(SourceFileLoader):
    code: CodeType

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class _ProbedFinder(MetaPathFinder):
    """Lets the other finders decide what a name means, then swaps in the probed code."""

    def __init__(self, files: dict[str, str], codes: dict[str, CodeType]) -> None:
        self._files = files
        self._codes = codes

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._codes:
            return None
        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(name, path, target)
            if spec and os.path.realpath(spec.origin or "") == os.path.realpath(self._files[name]):
                spec.loader = loader = ProbedLoader(name, self._files[name])
                loader.code = self._codes[name]
                return spec
        return None
