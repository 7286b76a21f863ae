"""What an add-on tester is asked, and what it answers. It says which calls to try, and no more."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from .model import Model

MOST_SUGGESTIONS, LONGEST_SUGGESTION = 1000, 10_000


class Parameter(Model):
    """`annotation` and `default` are source text, or empty."""

    name: str
    annotation: str = ""
    default: str = ""


class UnitView(Model):
    """`parameters` are those that a caller gives, so without `self`."""

    name: str
    module: str
    qualname: str
    parameters: tuple[Parameter, ...] = ()
    docstring: str = ""
    source: str = ""


class ShowUnits(Model):
    """Answered by `UnitViews`."""

    kind: Literal["show-units"] = "show-units"
    units: tuple[str, ...]


class UnitViews(Model):
    kind: Literal["unit-views"] = "unit-views"
    units: tuple[UnitView, ...]


class Suggest(Model):
    """Answered by `Suggestions`, within about these seconds."""

    kind: Literal["suggest"] = "suggest"
    unit: UnitView
    seconds: float
    seed: int = 0


class Suggestion(Model):
    """In Python's syntax: what goes between the brackets of a call, and a method's object."""

    arguments: str = Field(max_length=LONGEST_SUGGESTION)
    on: str = Field(default="", max_length=LONGEST_SUGGESTION)


class Suggestions(Model):
    """`problem` is what went wrong after these were made."""

    kind: Literal["suggestions"] = "suggestions"
    cases: tuple[Suggestion, ...] = Field(default=(), max_length=MOST_SUGGESTIONS)
    problem: str = Field(default="", max_length=2000)
