"""Any program that a specification describes, as a subject of the search."""

from __future__ import annotations

import ast
import os
import re
import shlex
import signal
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.breaches import Breach
from ...core.cases import Node, Steps, encode
from ...core.text import printable
from .contracts import within_time
from .described import Command
from .launching import Ending, Launcher
from .layout import Invalid
from .search import INVALID, Result
from .values import Values

# A command has no branches to see, so its goals are its kinds of output.
GOALS = 16
_SIGNALS = {known.value: known.name for known in signal.Signals}
_BLOCKED = re.compile(r"Permission denied|Operation not permitted|EACCES|EPERM")


class Commands:
    rate = 25.0

    def __init__(self, commands: list[Command], launcher: Launcher) -> None:
        self._units = {command.unit: command for command in commands}
        self._first_goals = {command.unit: at * GOALS for at, command in enumerate(commands)}
        self._launcher = launcher
        self._results: dict[str, Result] = {}

    def begin(self, unit: str, values: Values, suspicions: set[str]) -> None:
        values.numbers, values.texts = self._units[unit].numbers, self._units[unit].texts

    def _case(self, unit: str, values: Iterable[Any]) -> Steps:
        return (Node("call", self._units[unit].name, tuple(values)),)

    def fresh(self, unit: str, values: Values) -> Steps:
        def made(kind: Any) -> Any:
            is_anywhere = (
                kind.form == "int" and values.random() < 0.5 and kind.high - kind.low < 1 << 31
            )
            return (
                kind.low + values.below(kind.high - kind.low + 1)
                if is_anywhere
                else values.make(kind)
            )

        return self._case(unit, map(made, self._units[unit].kinds))

    def varied(self, steps: Steps, values: Values) -> Steps:
        unit, args = self.entry(steps), list(steps[0].args)
        if args:
            at = values.below(len(args))
            args[at] = values.varied(self._units[unit].kinds[at], args[at])
        return self._case(unit, args)

    def rows(self, unit: str, values: Values) -> tuple[list[list[Any]], Any]:
        return list(map(values.boundaries, self._units[unit].kinds)), lambda row: self._case(
            unit, row
        )

    def examples(self, unit: str, values: Values) -> Iterator[Steps]:
        return (self._case(unit, args) for args in self._units[unit].examples)

    def given(self, unit: str, arguments: str, values: Values) -> Steps:
        return self._case(unit, ast.literal_eval(f"[{arguments}]"))

    def entry(self, steps: Steps) -> str:
        return steps[-1].name.replace(":", ".")

    def sift(self, cases: list[Steps]) -> Iterable[Steps]:
        return [steps for steps in cases if encode(steps) not in self._results]

    def reject(self, steps: Steps, result: Result) -> None:
        """Every case is looked at, so none hides another."""

    def run(self, steps: Steps, is_confirming: bool = False) -> Result:
        if is_confirming or (key := encode(steps)) not in self._results:
            try:
                self._results[key := encode(steps)] = self._run(steps)
            except Invalid:
                self._results[key] = INVALID
        return self._results[key]

    def _run(self, steps: Steps) -> Result:
        if not (command := self._units.get(self.entry(steps))):
            raise Invalid
        given = command.given(steps[-1].args)
        words, stdin = command.words(command.command, given), command.stdin(given)
        ending = self._launcher.run(words, stdin, command.seconds)
        line = shlex.join(words)
        call = (f"printf %s {_quoted(stdin)} | {line}" if stdin else line,)
        start = [f"done = run({words!r}{f', {stdin!r}' * bool(stdin)})"]

        def breach(
            oracle: str, cause: str, headline: str, expected: str, actual: str, check: str
        ) -> Result:
            found = Breach(
                oracle, f"{command.unit}:{cause}", headline, printable(expected), printable(actual)
            )
            source = (*start, f"assert {check}") if check else ()
            return Result(
                breach=found._replace(
                    unit=command.unit, case=encode(steps), call=call, source=source
                )
            )

        if ending.status is None:
            return breach(
                "termination",
                "",
                "does not finish",
                "",
                f"no end within {command.seconds:g} s",
                "done",
            )
        if _BLOCKED.search(ending.stderr):
            return Result(
                stop=("blocked", f"do what it may not: {printable(ending.complaint, 100)}")
            )
        if ending.status < 0:
            name = _SIGNALS.get(-ending.status, f"signal {-ending.status}")
            return breach(
                "specification", "crash", "crashes", "an exit status", name, "done.returncode >= 0"
            )
        try:
            status, stdout, source = self._wanted(command, given, stdin)
            with within_time():
                failed = next((c for c in command.ensures if not c(given | ending._asdict())), None)
        except (TimeoutError, Invalid):
            raise Invalid from None
        except Exception as error:
            actual = f"{type(error).__name__}: {error}"
            return breach(
                "contradiction",
                "",
                "has a specification that raises",
                "a result from it",
                actual,
                "",
            )
        if status is not None and ending.status != status:
            actual = f"status {ending.status}" + f": {ending.complaint}" * bool(ending.complaint)
            return breach(
                "specification",
                "status",
                f"exits otherwise than {source} says",
                f"status {status}",
                actual,
                f"done.returncode == {status}",
            )
        output = ending.stdout.rstrip()
        if stdout is not None and output != stdout:
            return breach(
                "specification",
                "output",
                f"prints other than {source} says",
                repr(stdout),
                repr(output),
                f"done.stdout.rstrip() == {stdout!r}",
            )
        if failed:
            check = f"(done.returncode, done.stdout.rstrip()) != {(ending.status, output)!r}"
            return breach(
                "specification",
                failed.label,
                "breaks a postcondition",
                f"{failed.label} to hold",
                repr(output),
                check,
            )
        kind = zlib.crc32(f"{ending.status} {re.sub('[0-9]+', '0', output)[:40]}".encode()) % GOALS
        # Values that the user passed with --env stay out of the written tests too.
        local = (self._launcher.folder, *(text for text in os.environ.values() if len(text) > 4))
        is_portable = len(output) < 2000 and not any(text in output for text in local)
        lines = [*start, f"assert done.returncode == {ending.status}"]
        lines += [f"assert done.stdout.rstrip() == {output!r}"] * is_portable
        return Result(
            frozenset({self._first_goals[command.unit] + kind}),
            is_vouched=stdout is not None,
            shown=lines,
        )

    def _wanted(
        self, command: Command, given: dict[str, Any], stdin: str
    ) -> tuple[int | None, str | None, str]:
        """The status and the output, where they are stated; and what states them."""
        if command.reference:
            other: Ending = self._launcher.run(
                command.words(command.reference, given), stdin, command.seconds
            )
            if (
                other.status is None
                or other.status < 0
                or (other.status and _BLOCKED.search(other.stderr))
            ):
                raise Invalid
            return other.status, other.stdout.rstrip(), "its reference"
        with within_time():
            return *command.expected(given), "its specification"

    def source(self, steps: Steps, result: Result) -> list[str]:
        return list(result.shown)


def _quoted(text: str) -> str:
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + text.encode("unicode_escape").decode().replace("'", "\\'") + "'"
