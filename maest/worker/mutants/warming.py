"""Work that is the same in every fork, whatever the mutant, and so is done once before them."""

from __future__ import annotations

import contextlib
import importlib
import re
import sys
import warnings

Pattern = tuple[str | bytes, int]


def standard_modules() -> list[str]:
    return [name for name in sys.modules if name.partition(".")[0] in sys.stdlib_module_names]


def compiled_patterns() -> list[Pattern]:
    cached = vars(re)["_cache"]
    return [(text, int(flags)) for kind, text, flags in cached if kind in (str, bytes)]


def warm_up(modules: list[str], patterns: list[Pattern]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in modules:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        # A pattern warns only when it is first compiled, which must be left to the tests.
        warnings.simplefilter("error")
        for text, flags in patterns:
            with contextlib.suppress(Exception):
                re.compile(text, flags)
