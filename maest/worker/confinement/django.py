"""Keeps generated calls from Django's databases, at the point where pytest-django keeps tests."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from .guard import Guard


@functools.cache
def forbid_database(guard: Guard) -> None:
    """The project's own tests, and imports, still get whatever the kernel allows."""
    wrapper = importlib.import_module("django.db.backends.base.base").BaseDatabaseWrapper
    connect = wrapper.ensure_connection

    def ensure_connection(self: Any) -> None:
        if guard.watching and not guard.importing:
            guard.refuse("use Django's database")
        connect(self)

    wrapper.ensure_connection = ensure_connection
