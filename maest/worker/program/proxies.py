"""Reads modules and classes without tripping over lazy objects, such as Django's `settings`.

Even `isinstance` makes such an object work out what it stands for, which may fail.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import FunctionType
from typing import Any


def is_lazy(value: Any) -> bool:
    """Whether it poses as something else, or raises when it is asked what it is."""
    cls: Any = type(value)
    # A metaclass may make its classes unhashable.
    hooks = (_hooks if type(cls) is type else _hooks.__wrapped__)(cls)
    # With `__get__`, it is a decorator's wrapper around a function that is there already.
    if "__class__" in hooks and "__get__" not in hooks:
        return True
    return bool(hooks - {"__get__"}) and raises_when_asked(value)


def raises_when_asked(value: Any) -> bool:
    try:
        isinstance(value, FunctionType)
        getattr(value, "__dict__", None)
        getattr(value, "__wrapped__", None)
        getattr(value, "fget", None)
    except Exception:
        return True
    return False


@functools.cache
def _hooks(cls: type) -> frozenset[str]:
    names = "__class__", "__get__", "__getattr__", "__getattribute__"
    bases = [base for base in cls.__mro__ if base.__module__ != "builtins"]
    return frozenset(name for base in bases for name in names if name in vars(base))


def plain(value: Any) -> Any:
    return None if is_lazy(value) else value


def without_lazy(names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in list(names.items()) if not is_lazy(value)}


def held_by(owner: Any) -> Mapping[str, Any]:
    """Like `vars`, but leaves a lazy module unloaded."""
    try:
        return object.__getattribute__(owner, "__dict__")  # type: ignore[no-any-return]
    except Exception:
        return {}


def member(cls: type, name: str) -> Any:
    """As the class or a base holds it, before any descriptor runs."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def annotated_in(cls: type) -> dict[str, Any]:
    """A proxy class may have a property by this name."""
    found = vars(cls).get("__annotations__")
    return found if type(found) is dict else {}
