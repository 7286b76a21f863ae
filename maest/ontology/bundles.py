"""A project as it travels: its files by content hash, and the environment that it needs."""

from __future__ import annotations

import hashlib
import posixpath
from typing import Annotated, NamedTuple

from pydantic import Field, model_validator

from .capabilities import Environment, Software
from .model import Model
from .transfer import Digest

MOST_FILES = 200_000
# These stand for folders that are in a different place on each machine.
PROJECT, ENVIRONMENT, INTERPRETER = "/<project>", "/<environment>", "/<interpreter>"
OTHER = "/<other>"

_Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$")]
_Version = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.!+_]*$")]


class File(NamedTuple):
    digest: Digest
    is_executable: bool = False


class Packages(Model):
    """What an interpreter has installed. The `local` ones came from no index, so none is asked."""

    python: str = Field(pattern=r"^[a-z]+-\d+\.\d+$")
    pins: dict[_Name, _Version] = {}
    local: dict[_Name, _Version] = {}

    @property
    def key(self) -> str:
        return hashlib.sha256(repr([self.python, sorted(self.pins.items())]).encode()).hexdigest()[
            :16
        ]

    def environment(self, can_build: bool = False) -> Environment:
        """What a job needs, or an agent offers."""
        local = () if can_build else self.local.items()
        software = [
            Software(type="interpreter", product=self.python),
            Software(type="packages", product="*" if can_build else self.key),
            *(Software(type="package", product=name, version=version) for name, version in local),
        ]
        return Environment(software=tuple(software))


def check_inside(path: str) -> None:
    """Raises ValueError unless it is a plain relative path that is the project's to write."""
    parts = path.split("/")
    if "\0" in path or parts[0] == ".maest" or not {"", ".", "..", ".git"}.isdisjoint(parts):
        raise ValueError(f"the path {path!r} leaves the project's folder")


class Bundle(Model):
    """`roots` go on sys.path. `metadata` are the files that say the project is installed."""

    files: dict[str, File] = Field(max_length=MOST_FILES)
    links: dict[str, str] = {}
    metadata: dict[str, File] = {}
    # The files of the version to compare with.
    other: dict[str, File] = Field(default={}, max_length=MOST_FILES)
    roots: tuple[str, ...] = ()
    variables: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str] = {}
    packages: Packages

    @model_validator(mode="after")
    def _stays_inside(self) -> Bundle:
        for path in (
            *self.files,
            *self.links,
            *self.metadata,
            *self.other,
            *set(self.roots) - {"."},
        ):
            check_inside(path)
            folder = path
            while folder := posixpath.dirname(folder):
                if folder in self.links or folder in self.files:
                    raise ValueError(
                        f"the path {path!r} leaves the project's folder, by {folder!r}"
                    )
        for link, target in self.links.items():
            # Only at the start, since after another link `..` could lead anywhere.
            ups = len(parts := target.split("/")) - len(rest := [p for p in parts if p != ".."])
            if link in self.files or ups > link.count("/") or parts[ups:] != rest or "" in parts:
                raise ValueError(f"the link {link!r} leaves the project's folder")
        return self
