"""Gives each test its dependencies: what it ran and read, and what was made for it earlier."""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
import types
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import SourceFileLoader
from typing import Any

from ..hooks import as_import_system, unwatched
from .digests import Digests
from .fixtures import Fixtures
from .inheritance import Footprint, Inheritance
from .inputs import Inputs
from .outline import SEEN, add_probes, digest
from .versions import FORMAT, Version, Versions, swap_code

# Compiled, but they read no files of the project's.
_HARMLESS_EXTENSIONS = {
    "coverage",
    "markupsafe",
    "simplejson",
    "yaml",
    "pydantic_core",
    "hypothesis",
}


class Tracker:
    def __init__(self, root: str, cache: str) -> None:
        self.versions = Versions(root, cache)
        self.digests = Digests(root, self.versions)
        self.seen: dict[str, None] = {}
        self.inheritance = Inheritance(self.digests.outlines)
        # What every test depends on.
        self.shared: set[str] = {"setup:"}
        self.inputs = Inputs(root, self.seen, self.shared, self.digests)
        self._root = os.path.join(root, "")
        self._collecting = ""
        # By the prefix of their keys: what collecting each test file took.
        self._test_files: dict[str, set[str]] = defaultdict(set)
        self.fixtures = Fixtures(self.scope, self.shared)
        # By file or folder, what the test that wrote it depended on.
        self._writers: dict[str, set[str]] = {}
        self._imported: dict[str, Version] = {}
        self._modules_noted: set[str] = set()

    def install(self) -> None:
        vars(builtins)[SEEN] = self.seen
        self.inputs.install()
        get_code = SourceFileLoader.get_code

        def probed_code(loader: SourceFileLoader, name: str) -> Any:
            # A subclass may have its own way with source.
            if type(loader) is not SourceFileLoader or not self._is_own(loader.path):
                return get_code(loader, name)
            try:
                return self._load(loader.path, compiled=True)
            except (SyntaxError, ValueError, OSError, RecursionError):
                self.shared.add(f"file:{loader.path}")
            return get_code(loader, name)

        SourceFileLoader.get_code = probed_code  # type: ignore[method-assign,assignment]
        self._watch_imports(SourceFileLoader)

    def install_in_pytest(self, rewrite: Any) -> None:
        """pytest compiles test modules itself, and gets bytecode files of its own for these."""
        rewrite_asserts = rewrite.rewrite_asserts

        def probed(tree: Any, source: bytes, path: str | None = None, config: Any = None) -> None:
            if path and self._is_own(path):
                add_probes(tree, source, self.versions.prefix(path))
            rewrite_asserts(tree, source, path, config)

        rewrite.rewrite_asserts = probed
        rewrite.PYC_TAIL = f".{FORMAT}-{digest(os.fsencode(self._root))[:6]}{rewrite.PYC_TAIL}"
        self._watch_imports(rewrite.AssertionRewritingHook, is_compiled_elsewhere=True)

    def _is_own(self, file: str) -> bool:
        return file.startswith(self._root) and "-packages/" not in file

    def _load(self, file: str, compiled: bool) -> types.CodeType | None:
        with unwatched:
            version = self.versions.current(file, compiled)
        self.digests.outlines[prefix := self.versions.prefix(file)] = version.outline
        self._imported[file] = version
        self.seen[prefix] = None
        if os.path.basename(file) == "conftest.py":
            self.shared.add(f"file:{file[len(self._root) :]}")
        return version.code

    def _watch_imports(self, loaders: Any, is_compiled_elsewhere: bool = False) -> None:
        execute = loaders.exec_module

        def exec_module(loader: Any, module: Any) -> None:
            __tracebackhide__ = True
            file = getattr(module.__spec__, "origin", None) or ""
            if not self._is_own(file):
                return execute(loader, module)  # type: ignore[no-any-return]
            # A module runs once, for whichever test comes first, and then serves them all.
            prefix = self.versions.prefix(file)
            into = self._test_files[prefix] if file == self._collecting else self.shared
            with self.scope(into.update):
                if is_compiled_elsewhere:
                    with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
                        self._load(file, compiled=False)
                execute(loader, module)
            self.inheritance.watch(prefix, module)
            return None

        loaders.exec_module = as_import_system(exec_module)

    @contextlib.contextmanager
    def scope(self, keep: Callable[[list[str]], object]) -> Iterator[None]:
        """What is seen within is given to `keep`, and not to whatever encloses it."""
        outer = self.seen.copy()
        self.seen.clear()
        try:
            yield
        finally:
            keep(list(self.seen))
            self.seen.clear()
            self.seen.update(outer)

    @contextlib.contextmanager
    def collecting(self, file: str, is_test_module: bool) -> Iterator[None]:
        prefix = self.versions.prefix(file)
        self._collecting = file if is_test_module else ""
        keys = self._test_files[prefix]
        with self.scope(keys.update):
            yield
        self._collecting = ""
        # One that registers something, or changes it, may affect any other.
        outline = self.digests.outlines.get(prefix)
        if self.inheritance.changes(self._modules_of(keys) - {prefix}) or (
            outline and outline.has_effects
        ):
            self.shared |= keys

    def finish_collection(self) -> None:
        imported = {name for outline in self.digests.outlines.values() for name in outline.imports}
        for prefix, keys in self._test_files.items():
            if os.path.basename(prefix).removesuffix(".py:") in imported:
                self.shared |= keys
        self.shared.update(self.seen)
        self.seen.clear()
        self.inheritance.start_afresh()

    def catch_up(self, files: list[str]) -> bool:
        """Takes in edits made since the collection; False unless that is as good as a new one."""
        used = self.shared.union(*self._test_files.values())
        for file in files:
            prefix, old = self.versions.prefix(file), self._imported.get(file)
            if (
                old is None
                and not os.path.lexists(file)
                and not any(file[len(self._root) :] in key for key in used)
            ):
                continue  # An editor's temporary file.
            if old is None or old.code is None or f"file:{file[len(self._root) :]}" in used:
                return False
            try:
                new = self.versions.current(file, compiled=True)
            except (SyntaxError, ValueError, OSError, RecursionError):
                return False
            differing = old.outline.digests.items() ^ new.outline.digests.items()
            if any(prefix + name in used for name, _ in differing) or not swap_code(file, old, new):
                return False
            self.digests.outlines[prefix] = new.outline
        self.inheritance.start_afresh()
        return True

    def dependencies(
        self, seen: list[str], file: str, fixtures: list[str], seconds: float, is_probed: bool
    ) -> set[str]:
        """Of a test that has just run. More are added by the next `inheritance.settle`."""
        keys = set(seen)
        written, read, outputs = self.inputs.end_test()
        keys.update(*self.fixtures.made_by(fixtures), *(self._writers.get(p, ()) for p in read))
        self._writers.update(dict.fromkeys(written, keys))
        modules = self._modules_of(keys) | {self.versions.prefix(file)}
        keys.update(*(self._test_files.get(prefix, ()) for prefix in modules))
        # Its own output differs in every run, and would make all its heirs run too.
        sources = [key for key in seen if key not in outputs] if outputs else seen
        self.inheritance.add(Footprint(sources, keys, is_probed), modules, seconds)
        self.fixtures.used(fixtures, keys)
        return keys

    def _modules_of(self, keys: Iterable[str]) -> set[str]:
        return {key[: key.rindex(":") + 1] for key in keys if key.startswith("code:")}

    def shared_facts(self) -> list[str]:
        self.shared.update(self.seen)
        self.seen.clear()
        for name in sys.modules.keys() - self._modules_noted:
            self._modules_noted.add(name)
            self._note_module(name, sys.modules.get(name))
        return self.facts(sorted(self.shared))

    def _note_module(self, name: str, module: Any) -> None:
        package = name.partition(".")[0]
        file = vars(module).get("__file__") if type(module) is types.ModuleType else None
        if not isinstance(file, str) or package == "_maest" or self.inputs.is_scratch(file):
            return
        if file.startswith(os.path.dirname(os.__file__)) and "-packages/" not in file:
            return
        if not self._is_own(file):
            self.shared.add(f"stat:{file}")
        elif self.versions.prefix(file) not in self.digests.outlines:
            self.shared.add(f"file:{file}")
        # Native code reads files unseen.
        if file.endswith(".so") and package not in _HARMLESS_EXTENSIONS:
            self.shared.add("tree:data")

    def facts(self, keys: Iterable[str]) -> list[str]:
        with unwatched:
            return list(map(self.digests.fact, keys))
