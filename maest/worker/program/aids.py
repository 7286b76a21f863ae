"""The help that a project gives in its settings: set-up hooks, factories and fakes."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..confinement.guard import Guard
from .loading import explain, importing


class BadAid(Exception):
    """The message is for the user."""


@contextmanager
def _using(setting: str, name: str, guard: Guard) -> Iterator[None]:
    try:
        with importing(guard):
            yield
    except BaseException as error:
        raise BadAid(
            f"{name}, which {setting} names in [tool.maest], failed: {explain(error)}"
        ) from None


def set_up(hooks: list[str], guard: Guard) -> None:
    for hook in hooks:
        with _using("setup", hook, guard):
            pkgutil.resolve_name(hook)()


def put_fakes(fakes: dict[str, str], guard: Guard) -> None:
    for place, fake in fakes.items():
        owner, _, name = place.rpartition(".")
        with _using("fakes", place, guard):
            getattr(holder := pkgutil.resolve_name(owner), name)
        with _using("fakes", fake, guard):
            setattr(holder, name, pkgutil.resolve_name(fake))


def factories_of(named: dict[str, str], guard: Guard) -> dict[Any, str]:
    found = {}
    for cls, factory in named.items():
        with _using("factories", factory, guard):
            pkgutil.resolve_name(factory)
        with _using("factories", cls, guard):
            found[pkgutil.resolve_name(cls)] = factory
    return found
