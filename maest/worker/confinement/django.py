"""Keeps generated calls from the parts of Django that the written tests would not have alike."""

from __future__ import annotations

import functools
import os
import pkgutil
import sys
from typing import Any

from .guard import Guard

_VARIABLE = "DJANGO_SETTINGS_MODULE"


def restrict_django(guard: Guard) -> None:
    """The project's own tests, and imports, still get whatever the kernel allows."""
    if "django.db" in sys.modules:
        # Where pytest-django refuses it.
        place = "django.db.backends.base.base:BaseDatabaseWrapper"
        _refuse(guard, place, "ensure_connection", "use Django's database")
    if "django.conf" in sys.modules and _VARIABLE not in os.environ:
        action = f"use Django's settings, which need {_VARIABLE}"
        _refuse(guard, "django.conf:LazySettings", "_setup", action)


@functools.cache
def _refuse(guard: Guard, place: str, name: str, action: str) -> None:
    method = getattr(cls := pkgutil.resolve_name(place), name)

    def guarded(*args: Any) -> Any:
        if guard.watching and not guard.importing:
            guard.refuse(action)
        return method(*args)

    setattr(cls, name, guarded)
