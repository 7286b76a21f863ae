"""Interpreters: what one has installed, and building another like it."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from ..core.errors import MaestError, UsageError
from ..core.text import counted
from ..ontology.bundles import ENVIRONMENT, INTERPRETER, Packages
from ..ontology.capabilities import Environment
from ..sandbox.jail import Jail
from .locks import locked

_DESCRIBE = """import sys; del sys.path[0]; import json, sysconfig
print(json.dumps(['%s-%d.%d' % (sys.implementation.name, *sys.version_info[:2]), sys.path,
    [sys.prefix, sys.base_prefix], sysconfig.get_path('purelib'), sysconfig.get_path('stdlib')]))"""
_RECORD = re.compile(r"([A-Za-z0-9][\w.]*)-([A-Za-z0-9][A-Za-z0-9.!+_]*)\.dist-info", re.ASCII)
# No test's result depends on these.
_TOOLS = {"maest", "pip", "uv", "wheel"}
_BUILD_SECONDS = 3600


class Interpreter(NamedTuple):
    executable: str
    version: str
    path: list[Path]
    prefixes: list[Path]
    # By the names that stand for them in messages.
    folders: dict[str, str]

    @classmethod
    def of(cls, executable: str, folder: Path = Path("/")) -> Interpreter:
        """As it is when started in that folder."""
        try:
            found = subprocess.run(
                [executable, "-c", _DESCRIBE],
                cwd=folder,
                capture_output=True,
                check=True,
                timeout=60,
            )
            version, path, prefixes, *folders = json.loads(found.stdout.splitlines()[-1])
        except (OSError, subprocess.SubprocessError, ValueError, IndexError):
            raise UsageError(f"{executable} is no use as --python") from None
        path, prefixes = ([Path(p).resolve() for p in paths] for paths in (path, prefixes))
        named = zip((ENVIRONMENT, INTERPRETER), map(os.path.realpath, folders), strict=True)
        return cls(executable, version, path, prefixes, dict(named))

    def packages(self, project: Path | None = None) -> tuple[Packages, list[Path]]:
        """Apart from them, the records of whatever was installed from within the project."""
        pins: dict[str, str] = {}
        local: dict[str, str] = {}
        own = []
        for folder in reversed(self.path):
            for record in sorted(folder.glob("*.dist-info")):
                if not (match := _RECORD.fullmatch(record.name)):
                    continue
                name, origin = re.sub(r"[_.]+", "-", match[1]).lower(), _origin(record)
                if origin and project and origin.is_relative_to(project):
                    own.append(record)
                elif name not in _TOOLS:
                    (local if origin else pins)[name] = match[2]
        return Packages(python=self.version, pins=pins, local=local), own

    def editable(self) -> list[Path]:
        """The folders from which packages were installed."""
        origins = (_origin(record) for folder in self.path for record in folder.glob("*.dist-info"))
        return [origin for origin in origins if origin and origin.is_absolute() and origin.is_dir()]


def _origin(record: Path) -> Path | None:
    """Where it came from, if not from an index; see PEP 610."""
    with contextlib.suppress(OSError, ValueError, LookupError):
        url = urlparse(json.loads((record / "direct_url.json").read_bytes())["url"])
        return Path(unquote(url.path)).resolve() if url.scheme == "file" else Path(url.netloc)
    return None


class Environments:
    """Those that this machine was given, and those that it has built from them."""

    def __init__(self, folder: Path, pythons: Sequence[str], can_build: bool, jail: Jail) -> None:
        self._folder = folder
        self._jail = jail
        self._can_build = can_build
        self.given = [Interpreter.of(python) for python in pythons]
        self._built: dict[Path, Interpreter] = {}
        installed = [interpreter.packages()[0] for interpreter in self.given]
        offers = (p.environment(builds) for builds in {False, can_build} for p in installed)
        self.offers: tuple[Environment, ...] = tuple(dict.fromkeys(offers))

    async def matching(self, wanted: Packages, say: Callable[[str], None]) -> Interpreter:
        for interpreter in self.given:
            # Its packages may have changed since this agent started.
            if interpreter.packages()[0].environment().provides(wanted.environment()):
                return interpreter
        bases = [found for found in self.given if found.version == wanted.python]
        if not bases or wanted.local or not self._can_build:
            raise MaestError("this agent neither has the job's environment nor can build it")
        home = self._folder / wanted.key
        async with locked(home):
            if not (home / "complete").exists():
                say(f"building an environment of {counted(len(wanted.pins), 'package')}")
                await self._build(bases[0], wanted, home)
        if home not in self._built:
            self._built[home] = await asyncio.to_thread(
                Interpreter.of, str(home / "bin" / "python")
            )
        return self._built[home]

    async def _build(self, base: Interpreter, wanted: Packages, home: Path) -> None:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        pins = [f"{name}=={version}" for name, version in wanted.pins.items()]
        install = [str(home / "bin" / "python"), "-m", "pip", "install", "-q", "--no-deps"]
        with tempfile.TemporaryDirectory(prefix="maest-") as scratch:
            # pip needs this machine's own settings for its index, wherever they are.
            variables = {n: v for n, v in os.environ.items() if not n.startswith("PYTHON")}
            variables |= {"TMPDIR": scratch, "PIP_NO_CACHE_DIR": "1", "PIP_NO_INPUT": "1"}
            launch = self._jail.launch(variables, [Path("/")], [home, Path(scratch)], network=True)
            for command in [
                [base.executable, "-m", "venv", str(home)],
                *[install + pins] * bool(pins),
            ]:
                process = await asyncio.create_subprocess_exec(
                    *launch.prefix, *command, cwd=scratch, env=launch.variables,
                    stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                )  # fmt: skip
                try:
                    said, _ = await asyncio.wait_for(process.communicate(), _BUILD_SECONDS)
                finally:
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()
                if process.returncode:
                    last = said.decode(errors="replace").strip().rpartition("\n")[2]
                    raise UsageError(
                        f"an agent could not build the project's environment: {_public(last)};"
                        " start agents with --python for one that has its packages"
                    )
        (home / "complete").touch()


def _public(text: str) -> str:
    """Without the password of an index."""
    return re.sub(r"://[^/\s]*@", "://", text)[:500]
