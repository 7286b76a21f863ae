"""The doctest examples in a module's source, with the lines that they stand on."""

from __future__ import annotations

import ast
import sys
from typing import Any, NamedTuple

from ...core.definitions import definitions
from .units import Source


class Example(NamedTuple):
    source: str
    want: str
    raises: str
    line: int


class Docstring(NamedTuple):
    module: str
    qualname: str  # empty for the module's own
    examples: list[Example]


def docstrings(source: Source) -> list[Docstring]:
    found = []
    for qualname, node in [("", source.tree), *definitions(source.tree)]:
        text = ast.get_docstring(node, clean=False)
        if text and ">>>" in text and (examples := _examples(text, node.body[0].lineno)):
            found.append(Docstring(source.module, qualname, examples))
    return found


def _examples(text: str, first_line: int) -> list[Example]:
    import doctest  # Slow to import, and most workers never need it.

    try:
        parsed = doctest.DocTestParser().get_examples(text)
    except ValueError:  # Laid out in a way that doctest itself refuses.
        return []
    return [
        Example(example.source, example.want, example.exc_msg or "", first_line + example.lineno)
        for example in parsed
        if not example.options.get(doctest.SKIP)
    ]


def example_names(module: str) -> dict[str, Any]:
    """The module's globals, and the names by which examples often refer to the module."""
    top, last = module.partition(".")[0], module.rpartition(".")[2]
    return {last: sys.modules[module], top: sys.modules[top], **vars(sys.modules[module])}
