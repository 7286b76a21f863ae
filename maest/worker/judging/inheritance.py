"""What an exception owes to a class's bases, or to the subclasses that it expects."""

from __future__ import annotations

import ast
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..program.catalog import Catalog
from ..program.proxies import annotated_in
from ..running import message_of, own_frames

_PLAIN_MODULES = {"builtins", "abc", "typing", "collections", "collections.abc", "enum", "numbers"}


def overridden_calls(error: BaseException, packages: frozenset[str]) -> Iterator[Callable[[], Any]]:
    """For each method that the error came through, the same call of a built-in base class's."""
    for frame, _ in own_frames(error, packages):
        given, name = inspect.getargvalues(frame), frame.f_code.co_name
        values, count = given.locals, frame.f_code.co_argcount
        args = [values.get(parameter) for parameter in given.args[:count]]
        if not args or given.args[0] not in ("self", "cls"):
            continue
        named = {parameter: values.get(parameter) for parameter in given.args[count:]}
        if type(more := values.get(given.varargs or "")) is tuple:
            args += more
        if type(more := values.get(given.keywords or "")) is dict:
            named |= more
        cls: Any = args[0] if issubclass(type(args[0]), type) else type(args[0])
        for base in cls.__mro__[:-1]:
            method = vars(base).get(name)
            if type(method).__name__.endswith(("_descriptor", "builtin_function_or_method")):
                yield functools.partial(method, *args, **named)


def is_alike(error: BaseException, other: BaseException | None, packages: frozenset[str]) -> bool:
    """Whether the base raised the same, without coming back into the program."""
    return (
        other is not None
        and message_of(other) == message_of(error)
        and not own_frames(other, packages)
    )


def heirs_of(cls: type) -> list[type]:
    return type.__subclasses__(cls)  # It may be a metaclass.


def has_framework_base(cls: type, catalog: Catalog) -> bool:
    """Such a base sets attributes and calls methods in an order of its own, as a form's does."""
    bases = (b for b in cls.__mro__ if b not in catalog.classes and b not in catalog.akin)
    return any(base.__module__ not in _PLAIN_MODULES for base in bases)


def is_named_as_a_base(cls: type) -> bool:
    return bool(re.search("(Abstract|Bare|Base|Mixin)(?![a-z0-9])", cls.__name__))


def is_left_to_others(owner: Any, name: str, catalog: Catalog) -> bool:
    """Whether a missing attribute is only annotated, or is for a related class to give."""
    if type(owner) is super:  # A mixin expects to be put before another class.
        mixin: Any = vars(super)["__thisclass__"].__get__(owner)
        return mixin.__bases__ == (object,) or "Mixin" in mixin.__name__
    cls: Any = owner if issubclass(type(owner), type) else type(owner)
    bases = [base for base in cls.__mro__ if base in catalog.classes or base in catalog.akin]
    if any(name in annotated_in(base) for base in bases):
        return True
    if bases and cls.__init__ is object.__init__ and cls.__new__ is object.__new__:
        return True  # A bare record, which its makers fill.
    kin = (c for c in catalog.classes if c not in bases and any(b in c.__mro__ for b in bases))
    for other in kin:
        source, qualname = catalog.classes[other]
        if name in vars(other) or any(
            isinstance(node, ast.Attribute) and node.attr == name and type(node.ctx) is ast.Store
            for node in ast.walk(source.classes[qualname])
        ):
            return True
    return False
