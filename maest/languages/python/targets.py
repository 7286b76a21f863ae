"""Turns what the user named into modules, without importing any of them."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...core.cases import is_name
from ...ontology.program import Module, Problem
from ...store.files import is_written_by_maest

_TESTS = re.compile(r"test_.*\.py|.*_tests?\.py|tests?\.py|conftest\.py|tests?")
_NOT_CODE = {"__pycache__", "node_modules", "site-packages", "_vendor", "__main__.py"}
# Left out only beside a project's packages; within one, these are ordinary names.
_PROJECT_FURNITURE = {
    *("setup.py", "noxfile.py", "manage.py", "tasks.py", "fabfile.py", "versioneer.py"),
    *("build", "dist"),
}
_NOT_THE_PRODUCT = {"docs", "doc", "examples", "example", "bench", "benchmarks", "scripts", "tools"}
# Left out at the top of a project that has other code, unless it is a package.
_BESIDE_THE_PRODUCT = re.compile(
    r"(example|sample|demo|fuzz|perf)s?([_-].*)?|.*tests|bin|ci|packaging"
)
_MOST_TEST_FILES = 500
_RELATIVE_IMPORT = re.compile(rb"^\s*from \.", re.MULTILINE)


@dataclass
class Targets:
    root: Path
    sys_path: list[Path]
    stdlib: Path
    stdlib_names: list[str]
    # Gives the file or the folders of a dotted name, looking first in the given roots.
    find: Callable[[str, list[str]], Awaitable[list[str]]]
    modules: dict[str, Module] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    # The modules of each target, and for each `module:name`, the module and the name.
    members: dict[str, list[str]] = field(default_factory=dict)
    named: dict[str, tuple[Module, str]] = field(default_factory=dict)
    # Targets with a file that has a problem of its own.
    refused: set[str] = field(default_factory=set)

    @property
    def _project_roots(self) -> list[Path]:
        return _roots_of(self.root)

    async def add(self, target: str) -> None:
        where, name = target, ""
        if ":" in target and not (self.root / target).exists():
            where, name = re.split("::?", target, maxsplit=1)
        places, is_dotted = await self._places(where)
        if not places:
            hint = "no such file or folder"
            hint += ", and no importable module" if is_dotted else ""
            return self._refuse(target, hint)
        if unfit := [place for place in places if place.suffix != ".py" and not place.is_dir()]:
            return self._refuse(target, f"{unfit[0].name} is not Python source")
        if where != target:
            file = places[0] / "__init__.py" if places[0].is_dir() else places[0]
            if not file.exists() or not all(map(is_name, name.split("."))):
                return self._refuse(target, "expected module:function or module:Class")
            if module := self._module(file, target, where if is_dotted else ""):
                self.named[target] = module, name
            return None
        self.members[target] = []
        for place in places:
            for file in _sources(place):
                self._add_file(file, target, _dotted(where, place, file) if is_dotted else "")
        return None

    def add_project(self) -> None:
        target = str(self.root)
        self.members[target] = []
        for file in project_sources(self.root):
            self._add_file(file, target, "")

    def reach_project(self) -> None:
        """Lets the tests of a package that is installed import the project's own helpers."""

        def widened(module: Module) -> Module:
            roots = dict.fromkeys([*module.roots, *map(str, self._project_roots)])
            return module.model_copy(update={"roots": tuple(roots)})

        self.modules = {name: widened(module) for name, module in self.modules.items()}
        self.named = {target: (widened(m), name) for target, (m, name) in self.named.items()}

    def select(self, target: str, module: Module, qualname: str) -> None:
        """Adds one function or class of a module."""
        known = self.modules.get(module.name)
        if known is None or known.only:
            only = (*(known.only if known else ()), qualname)
            self.modules[module.name] = module.model_copy(update={"only": only})
        self.members[target] = [module.name]

    async def _places(self, where: str) -> tuple[list[Path], bool]:
        path = self.root / os.path.expanduser(where)
        if where and os.path.exists(path):
            return [path.resolve()], False
        if where.endswith(".py") or not all(map(is_name, where.split("."))):
            return [], False
        found = await self.find(where, list(map(str, self._project_roots)))
        return [Path(place).resolve() for place in found], True

    def _add_file(self, file: Path, target: str, name: str) -> None:
        if module := self._module(file, target, name):
            self.modules[module.name] = module
            self.members[target].append(module.name)

    def _module(self, file: Path, target: str, name: str) -> Module | None:
        parts = file.parent.parts if file.name == "__init__.py" else file.with_suffix("").parts
        base = Path(*parts[: -len(name.split("."))]) if name else self._import_root(file)
        name = name or ".".join(parts[len(base.parts) :])
        shown = str(file.relative_to(self.root) if file.is_relative_to(self.root) else file)
        is_taken = name in self.modules and self.modules[name].file != str(file)
        if is_taken and base != self.root and base.is_relative_to(self.root):
            name = ".".join([*base.relative_to(self.root).parts, name])
        top = name.partition(".")[0]
        if "." in file.stem or not all(map(is_name, name.split("."))):
            self._refuse(shown, f"Python cannot import a module named {name!r}; rename it")
        elif top in self.stdlib_names and base != self.stdlib:
            self._refuse(shown, f"the standard library already has the name {top}; rename it")
        elif name in self.modules and self.modules[name].file != str(file):
            other = self.modules[name].file
            self._refuse(shown, f"{other} is also named {name}; test them in separate runs")
        else:
            is_own = file.is_relative_to(self.root) and "-packages" not in base.name
            wanted = [base, *self._project_roots] if is_own else [base]
            roots = [str(root) for root in dict.fromkeys(wanted) if root not in self.sys_path]
            return Module(name=name, file=str(file), roots=tuple(roots))
        self.refused.add(target)
        return None

    def _import_root(self, file: Path) -> Path:
        folder = file.parent
        while (folder / "__init__.py").exists() and folder != folder.parent:
            folder = folder.parent
        known = [*self.sys_path, *self._project_roots]
        above = [root for root in known if folder.is_relative_to(root)]
        nearest = max(above, key=lambda root: len(root.parts), default=folder)
        between = folder.relative_to(nearest).parts
        if not between or not all(map(is_name, between)):
            return folder
        # Folders without `__init__.py` are namespace packages, unless they only sort scripts.
        if nearest != self.root or _is_used_as_package(folder, between[0]):
            return nearest
        return folder

    def _refuse(self, target: str, message: str) -> None:
        self.problems.append(Problem(target=target, message=message))


def _roots_of(root: Path) -> list[Path]:
    source = root / "src"
    return [source, root] if source.is_dir() and not (source / "__init__.py").exists() else [root]


def project_sources(root: Path) -> Iterator[Path]:
    """The packages and modules in `src/`, or else those at the top of the project."""
    top = _roots_of(root)[0]
    is_package = (top / "__init__.py").exists()
    places = _children(top)
    has_others = any(place.is_file() or (place / "__init__.py").exists() for place in places)
    for place in places:
        is_aside = (
            has_others
            and not (place / "__init__.py").exists()
            and _BESIDE_THE_PRODUCT.fullmatch(place.name)
        )
        if is_package or not (is_aside or place.name in _NOT_THE_PRODUCT):
            yield from _sources(place)


def tests_of(root: Path, modules: Sequence[Module]) -> list[str]:
    """The project's own test files that mention these modules, those named after one first."""
    names = {part for module in modules for part in module.name.split(".")}
    tops = {module.name.partition(".")[0].encode() for module in modules}
    found = []
    for folder, folders, files in os.walk(root):
        is_barren = "pyvenv.cfg" in files or folder.count(os.sep) > len(root.parts) + 3
        folders[:] = sorted(
            f for f in folders if not (is_barren or f.startswith(".") or f in _NOT_CODE)
        )
        found += [
            Path(folder, f)
            for f in sorted(files)
            if _TESTS.fullmatch(f) and f.endswith(".py") and "_maest" not in f
        ]
    chosen = []
    for file in sorted(found, key=lambda file: names.isdisjoint(file.stem.split("_", 1)))[
        :_MOST_TEST_FILES
    ]:
        text = file.read_bytes() if os.access(file, os.R_OK) and file.is_file() else b""
        if any(top in text for top in tops) and file.name != "conftest.py":
            chosen.append(str(file))
    return chosen


def _is_used_as_package(folder: Path, top: str) -> bool:
    absolute = re.compile(rb"^\s*(from|import) " + top.encode() + rb"\.", re.MULTILINE)
    texts = (file.read_bytes() for file in folder.glob("*.py") if os.access(file, os.R_OK))
    return any(_RELATIVE_IMPORT.search(text) or absolute.search(text) for text in texts)


def _children(folder: Path) -> list[Path]:
    left_out = _NOT_CODE if (folder / "__init__.py").exists() else _NOT_CODE | _PROJECT_FURNITURE
    return [
        child
        for child in (sorted(folder.iterdir()) if os.access(folder, os.R_OK) else [])
        if not (
            child.name.startswith(".") or child.name in left_out or _TESTS.fullmatch(child.name)
        )
        and not child.is_symlink()
        and (not os.path.exists(child / "pyvenv.cfg") if child.is_dir() else child.suffix == ".py")
    ]


def _sources(place: Path) -> Iterator[Path]:
    if place.is_dir():
        for child in _children(place):
            if not (is_written_by_maest(child) or _is_loaded_by_path(child)):
                yield from _sources(child)
    else:
        yield place


def _is_loaded_by_path(file: Path) -> bool:
    """Such as `0001_initial.py`, or a package's `zh-Hant.py`, whose name is meant."""
    if file.suffix != ".py" or is_name(file.stem):
        return False
    is_migration = file.name[0].isdigit() and file.parent.name in ("migrations", "versions")
    return is_migration or (file.parent / "__init__.py").exists()


def _dotted(name: str, place: Path, file: Path) -> str:
    inner = file.relative_to(place).with_suffix("").parts if place != file else ()
    return ".".join([name, *(part for part in inner if part != "__init__")])
