"""The files that are mutated, with a probe in each block; and where a mutant lies in them."""

from __future__ import annotations

import ast
import os
import tokenize
from types import CodeType
from typing import Any

from ...core.mutants import Mutant, Span
from ..tracing.outline import COMPILERS
from .blocks import Block, add_probes, add_reporter, innermost
from .swapping import Definition, Living, Swap, Swapper


def read_source(file: str) -> tuple[str, str]:
    """With its encoding."""
    with tokenize.open(file) as stream:
        return stream.read(), stream.encoding


class Subject:
    def __init__(self, name: str, functions: list[tuple[str, str]]) -> None:
        """Adds to `functions` the file and the function of each of its blocks, by number."""
        self.name, self.path = name, os.path.abspath(name)
        source, self._encoding = read_source(name)
        tree = ast.parse(source, self.path)
        self._swapper = Swapper(source, tree)
        self.spans: dict[int, Span] = {}
        self._is_probed = not COMPILERS.search(source.encode())

        def reserve(function: str = "") -> int:
            functions.append((name, function))
            return len(functions) - 1

        def number(block: Block) -> int:
            self.spans[own := reserve(block.function)] = block.span
            return own

        # Blocks without probes: a reading of the file; and by line, of a function's defaults.
        self.reading = reserve()
        self.signatures = {definition.line: reserve() for definition in self._swapper.definitions}
        self.plain = compile(tree, self.path, "exec", dont_inherit=True)
        self.code: CodeType | None = None
        if self._is_probed:
            add_probes(tree.body, number)
            add_reporter(tree)
            self.code = compile(tree, self.path, "exec", dont_inherit=True)

    def patched(self, mutant: Mutant) -> bytes:
        return b"".join(mutant.patched(self._swapper.lines)).decode().encode(self._encoding)

    def swap(self, mutant: Mutant, living: Living) -> Swap | None:
        return self.code and self._swapper.swap(mutant, self.plain, living, is_probed=True)

    def place(self, mutant: Mutant) -> dict[str, Any]:
        """The blocks that a test must reach to meet it; and others that its effect may show in."""
        swapper = self._swapper
        if not self._is_probed:
            return {"blocks": [self.reading], "probe": None, "near": []}
        own = innermost(self.spans, mutant.span)
        if swapper.around(mutant):
            return {"blocks": [self.reading, own], "probe": own, "near": []}
        if definition := swapper.with_default(mutant):
            blocks = [self.reading, self.signatures[definition.line], *self._entry(definition)]
            return {"blocks": blocks, "probe": None, "near": []}
        return {"blocks": [self.reading, own], "probe": None, "near": self._users(mutant)}

    def _entry(self, definition: Definition) -> list[int]:
        within = (n for n, s in self.spans.items() if definition.body[:2] <= s[:2] < s[2:])
        return [n for n in [next(within, None)] if n and self.spans[n][2:] == definition.body[2:]]

    def _users(self, mutant: Mutant) -> list[int]:
        return [block for found in self._swapper.users(mutant) for block in self._entry(found)]
