"""A source file's lines, with their syntax and their coverage."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import pygments
from markupsafe import Markup
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.c_cpp import CLexer
from pygments.lexers.python import PythonLexer

from ...ontology.report import SourceCoverage
from ..sources import source_of

_LINES_AROUND = 3


class Line(NamedTuple):
    """`state` is hit, part, miss or empty."""

    number: int
    state: str
    html: Markup


class Listing:
    """`lines` is empty if the source is not at hand as it was tested."""

    def __init__(self, coverage: SourceCoverage, index: int, root: Path) -> None:
        self.coverage = coverage
        self.anchor = f"source-{index}"
        self.statements = len(coverage.covered) + len(coverage.missed)
        states = dict.fromkeys(coverage.covered, "hit")
        states |= {at: "part" for at, (taken, total) in coverage.branches.items() if taken < total}
        states |= dict.fromkeys(coverage.missed, "miss")
        self.lines: list[Line] = []
        if source := source_of(coverage, root):
            lexer = CLexer if coverage.file.endswith((".c", ".h")) else PythonLexer
            formatter = HtmlFormatter(nowrap=True)
            html = pygments.highlight(source, lexer(stripnl=False), formatter)
            texts = enumerate(html.split("\n")[:-1], 1)
            self.lines = [Line(at, states.get(at, ""), Markup(text)) for at, text in texts]

    def around(self, number: int) -> list[Line]:
        return self.lines[max(number - 1 - _LINES_AROUND, 0) : number + _LINES_AROUND]
