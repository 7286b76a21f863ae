"""Progress on standard error: one live line on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from ..core.text import counted
from ..ontology.jobs import Progress

_PLAIN_LINE_SECONDS = 5.0


class _State:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self.stage = "starting"
        self._figures = ""

    def update(self, progress: Progress) -> None:
        self.stage = progress.stage or self.stage
        if progress.mutants:
            self._figures = (
                f", {progress.tried:,}/{progress.mutants:,} tried, {progress.detected:,} detected"
            )
        elif progress.cases:
            branches = f", {progress.covered}/{progress.branches} branches"
            self._figures = (
                f"{branches * bool(progress.branches)}, {counted(progress.cases, 'case')}"
            )
            if progress.suspects:
                self._figures += f", {counted(progress.suspects, 'suspected fault')}"

    def __str__(self) -> str:
        return f"[{time.monotonic() - self._start:4.1f} s] {self.stage}{self._figures}"


@contextlib.contextmanager
def progress_display(plain: bool) -> Iterator[Callable[[Progress], None]]:
    state = _State()
    if plain or not sys.stderr.isatty() or os.environ.get("CI") or os.environ.get("TERM") == "dumb":
        last = time.monotonic()

        def print_line(progress: Progress) -> None:
            nonlocal last
            is_new = progress.stage not in ("", state.stage)
            state.update(progress)
            if is_new or time.monotonic() - last > _PLAIN_LINE_SECONDS:
                last = time.monotonic()
                print(state, file=sys.stderr, flush=True)

        yield print_line
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def line() -> Spinner:
        spinner.update(text=Text(str(state)))
        return spinner

    with Live(
        console=Console(stderr=True), get_renderable=line, transient=True, refresh_per_second=8
    ):
        yield state.update
