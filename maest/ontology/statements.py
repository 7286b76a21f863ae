"""What developers state of their project. Names are paths, folders or patterns with `*`."""

from __future__ import annotations

import fnmatch
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from .model import Model


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Rating = Annotated[float, Field(ge=0, le=10, strict=True)]
_Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Ratings(Model):
    criticality: _Rating | None = None
    complexity: _Rating | None = None


class Requirement(Model):
    """The modules that implement it, and the tests that check it."""

    modules: _Patterns
    tests: _Patterns


class Statements(Model):
    modules: dict[str, Ratings] = {}
    requirements: dict[str, Requirement] = {}


def names(pattern: str, name: str) -> bool:
    """A folder, file, class or test names all that is within it."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    within = (f"{pattern}/", f"{pattern}::", f"{pattern}[")
    return name == pattern or name.startswith(within) or fnmatch.fnmatchcase(name, pattern)
