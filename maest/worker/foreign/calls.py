"""The functions of a C program, as a subject of the search."""

from __future__ import annotations

import ast
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.cases import Steps
from ..specification.rows import inputs_for
from .judging import Judge
from .layout import NUMBERS, Invalid
from .running import Runner
from .search import INVALID, Result
from .values import Values
from .writing import Writer

# So often a unit's goals are looked for again, when the case that reached them made no test.
_MOST_FORGOTTEN = 40


class Calls:
    rate = 5000.0

    def __init__(self, runner: Runner, judge: Judge) -> None:
        self._runner, self._judge, self._sequences = runner, judge, runner.sequences
        chosen = {d["unit"] for d in runner.model["definitions"] if d["is_chosen"]}
        self._units = {f.unit: f for f in runner.functions.values() if f.unit in chosen}
        self._deaths: Counter[tuple[str, object]] = Counter()
        self._forgotten: Counter[str] = Counter()

    def begin(self, unit: str, values: Values, suspicions: set[str]) -> None:
        values.numbers, values.texts = self._units[unit].numbers, self._units[unit].texts
        self._judge.begin(self._units[unit], suspicions)

    def fresh(self, unit: str, values: Values) -> Steps:
        return self._sequences.fresh(self._units[unit], values)

    def varied(self, steps: Steps, values: Values) -> Steps:
        return self._sequences.varied(steps, values)

    def rows(self, unit: str, values: Values) -> tuple[list[list[Any]], Any]:
        function = self._units[unit]
        columns = list(map(values.boundaries, function.parameters))
        return columns, lambda row: self._sequences.fresh(function, values, row)

    def examples(self, unit: str, values: Values) -> Iterator[Steps]:
        function = self._units[unit]
        contract = self._judge.contracts.get(function.name)
        usual = {kind.name: values.boundaries(kind) for kind in function.parameters}
        for row in contract.rows if contract else ():
            for given in inputs_for((row,), usual):
                yield self._sequences.fresh(function, values, list(given.values()))

    def given(self, unit: str, arguments: str, values: Values) -> Steps:
        return self._sequences.fresh(self._units[unit], values, ast.literal_eval(f"[{arguments}]"))

    def entry(self, steps: Steps) -> str:
        return steps[-1].name.replace(":", ".")

    def sift(self, cases: list[Steps]) -> Iterable[Steps]:
        """Those that deserve a closer look."""
        judge, prepare = self._judge, self._runner.prepared
        valid, wholes, codes = [], [], []
        for steps in cases:
            try:
                whole, code = prepare(steps)
            except Invalid:
                continue
            if not judge.is_watching or judge.admits(steps):
                valid.append(steps)
                wholes.append(whole)
                codes.append(code)
        found: dict[int, None] = {}
        shown: dict[int, bytes] = {}
        for letter, at, data in self._runner.batch(codes, judge.is_watching):
            if letter == "O":
                shown[at] = data
            elif letter == "N" or self._is_news(valid[at], letter, data):
                found[at] = None
        if judge.is_watching:
            found |= dict.fromkeys(judge.suspects(wholes, shown))
        return [valid[at] for at in found]

    def _is_news(self, steps: Steps, letter: str, data: bytes) -> bool:
        """Ever more seldom for one way to die, as a later case may show it with less doubt."""
        how: object = data
        if letter != "T":
            death = self._runner.coroner.death(letter, data)
            how = death.kind, death.kind == "timed_out" or death.stack[:1]
        self._deaths[key := (steps[-1].name, how)] += 1
        return (count := self._deaths[key]) < 4 or not count & (count - 1)

    def run(self, steps: Steps, is_confirming: bool = False) -> Result:
        with contextlib.suppress(Invalid):
            if self.entry(steps) in self._units:
                return self._judge.judged(steps, is_confirming)
        return INVALID

    def reject(self, steps: Steps, result: Result) -> None:
        if result.goals:
            self._forgotten[unit := self.entry(steps)] += 1
            if self._forgotten[unit] < _MOST_FORGOTTEN:
                self._runner.run(self._runner.prepared(steps), forgets=True)

    def source(self, steps: Steps, result: Result) -> list[str]:
        run = result.shown
        functions, last = self._runner.functions, len(steps) - 1
        if any(functions[step.name].is_unsteady for step in steps):
            return []
        outcomes = [
            o
            if at == last or functions[step.name].result.form in NUMBERS
            else o._replace(result=None)
            for at, (step, o) in enumerate(zip(steps, run.outcomes, strict=False))
        ]
        return Writer(functions, run.steps[: len(run.outcomes)]).write(outcomes, last)
