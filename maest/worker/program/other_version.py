"""The other version of the program, imported beside this one under the same names."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from .loading import Loader, ProbedLoader, explain, importing
from .units import Source


class Absent(BaseException):
    """The other version has no such function or class."""


class OtherVersion(MetaPathFinder):
    """`homes` has the folder that holds each top-level name of the other version."""

    def __init__(self, homes: dict[str, str], loader: Loader) -> None:
        self.homes = homes
        self.sources: dict[str, Source] = {}
        self.modules: dict[str, ModuleType] = {}
        # By module, why it cannot be imported.
        self.problems: dict[str, str] = {}
        self._loader = loader
        self._own: dict[str, ModuleType] = {}
        self._count = 0
        self._is_active = False
        self._resolved: dict[str, Any] = {}
        sys.meta_path.insert(0, self)
        with importing(loader.guard), self.active():
            for name in loader.loaded:
                try:
                    if name.partition(".")[0] in homes:
                        importlib.import_module(name)
                except BaseException as error:
                    self.problems[name] = explain(error)

    def _loaded(self) -> dict[str, ModuleType]:
        return {n: m for n, m in sys.modules.items() if n.partition(".")[0] in self.homes}

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Within it, an import or a pickle finds the other version."""
        if len(sys.modules) != self._count:
            self._own = self._loaded()
        count = _swap(self._own, self.modules)
        self._is_active = True
        try:
            yield
        finally:
            self._is_active = False
            if len(sys.modules) != count:
                self.modules = self._loaded()
            self._count = _swap(self.modules, self._own)

    def resolve(self, name: str) -> Any:
        if name not in self._resolved:
            module, _, qualname = name.partition(":")
            found: Any
            try:
                found = functools.reduce(
                    getattr, qualname.split("."), importlib.import_module(module)
                )
            except Exception:
                found = Absent
            is_new = module in self._loader.files and module.partition(".")[0] not in self.homes
            found = Absent if is_new else found
            self._resolved[name] = found
        if self._resolved[name] is Absent:
            raise Absent
        return self._resolved[name]

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not self._is_active:
            return None
        if name.partition(".")[0] not in self.homes:
            # What only the other version needs may lie beside it.
            others = (f.find_spec(name, path, target) for f in sys.meta_path if f is not self)
            folders = list(self.homes.values())
            return (
                None
                if path
                else next(filter(None, others), None) or PathFinder.find_spec(name, folders)
            )
        spec = PathFinder.find_spec(name, path or [self.homes[name]])
        if spec and spec.origin and spec.submodule_search_locations is not None:
            # Generated files, such as a version or an extension, are in no revision.
            spec.submodule_search_locations += getattr(self._own.get(name), "__path__", [])
        if spec and name in self._loader.loaded and (spec.origin or "").endswith(".py"):
            own, source = self._loader.source(name), Source.read(name, spec.origin or "")
            if os.path.realpath(source.file) != own.file:
                self.sources[name] = source
            if self._loader.probes and ast.dump(source.tree) != ast.dump(own.tree):
                spec.loader = loader = ProbedLoader(name, source.file)
                loader.code = self._loader.probes.instrument(source)
        return spec

    def files(self) -> Iterator[tuple[str, str]]:
        """Each Python file that both versions have imported: this one's, then the other's."""
        for name, module in self.modules.items():
            pair = [getattr(m, "__file__", None) or "" for m in (sys.modules.get(name), module)]
            if all(file.endswith(".py") for file in pair):
                yield pair[0], pair[1]


def _swap(out: dict[str, ModuleType], into: dict[str, ModuleType]) -> int:
    for name in out:
        sys.modules.pop(name, None)
    sys.modules.update(into)
    return len(sys.modules)
