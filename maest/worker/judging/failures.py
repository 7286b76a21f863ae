"""An exception that is under suspicion, and the experiments on the cases next to its own."""

from __future__ import annotations

import ast
import functools
from itertools import islice
from typing import TYPE_CHECKING

from ...core.breaches import DOUBTFUL
from ...core.cases import Node, Steps, places, put, refs_in, without_argument
from ...core.flow import parameters_of
from ..program.shapes import Fit
from ..running import failed_nodes, is_within, message_of, origin
from . import inheritance, inputs

if TYPE_CHECKING:
    from ..search.trials import Trial
    from .lab import Lab

_MOST_VALUES_VARIED = 8

# A grade and its evidence; None for what is evidently the caller's doing.
Verdict = tuple[int, str] | None


class Failure:
    def __init__(self, lab: Lab, trial: Trial, error: BaseException) -> None:
        assert trial.validity
        self.lab, self.trial, self.error, self.validity = lab, trial, error, trial.validity
        self.steps = trial.steps
        trace = origin(error)
        self.is_own = is_within(trace.tb_frame, lab.trials.packages) or isinstance(
            error, RecursionError
        )
        # Now, since the next trial drops this error's frames.
        self.base_calls = list(inheritance.overridden_calls(error, lab.trials.packages))
        self._code, self._offset = trace.tb_frame.f_code, trace.tb_lasti
        self.variables = dict(trace.tb_frame.f_locals)
        file, _, line = trial.site.partition(" ")[2].rpartition(":")
        self.place = file, int(line)
        self.message = message_of(error)
        self.holder = lab.catalog.unit_at(*self.place)
        self.entry = trial.last_unit
        self.is_specified = lab.trials.is_within_domain
        self.is_typed = self.validity.fit is Fit.YES
        self.given = [value for _, value in inputs.leaves(self.steps)]

    def docs(self) -> str:
        units = {self.entry, self.holder} - {None}
        return "".join(self.lab.docs(unit) for unit in units if unit)

    def nodes(self) -> list[ast.expr]:
        return failed_nodes(self.lab.nodes_at(*self.place), self._code, self._offset)

    def fails_alike(self, steps: Steps) -> bool:
        return self.lab.trials.quick(steps).site == self.trial.site

    def succeeds(self, steps: Steps) -> bool:
        trial = self.lab.trials.quick(steps)
        return not (trial.raised or trial.stopped)

    @functools.cached_property
    def culprits(self) -> set[str]:
        """The kinds of odd value without which it does not fail."""
        found, steps = set(), self.steps
        for path, value in inputs.leaves(self.steps):
            if kind := inputs.oddity(value):
                mended = [put(steps, path, other) for other in inputs.ordinary(value)]
                if alike := next(filter(self.fails_alike, mended), None):
                    steps = alike
                else:
                    found.add(kind)
        return found

    @functools.cached_property
    def _failing_part(self) -> Steps:
        """If an argument cannot even be made, a neighbour that does without it shows nothing."""
        calls = (n for _, n in places(self.steps) if isinstance(n, Node) and n.kind == "call")
        parts = ((node,) for node in calls if not refs_in(node) and (node,) != self.steps)
        return next(filter(self.fails_alike, parts), self.steps)

    def success_with(self, kind: type) -> float:
        """The share of close neighbours that succeed, for the value whose change helps most."""
        groups = islice(inputs.neighbours(self._failing_part, kind), _MOST_VALUES_VARIED)
        return max((sum(map(self.succeeds, group)) / len(group) for group in groups), default=0.0)

    @functools.cached_property
    def success(self) -> float:
        return self.success_with(object)

    def grounds(self, share: float, enough_if_typed: float | None = None) -> Verdict:
        """A fault if so many neighbours succeed."""
        if not all(
            self.fails_alike(put(self.steps, path, text))
            for path in inputs.file_contents(self.steps)
            for text in ("", "{}", "a")
        ):
            return self.doubt("the file may not be of the format that it expects")
        if inputs.passes_objects(self.steps):
            return self.doubt("annotations do not say which objects go together")
        if self._needs_a_made_up_option():
            return self.doubt("an option that is text has rules which its type does not state")
        types_ = (
            "the arguments fit their annotations"
            if self.is_typed
            else "the arguments are of the types in use"
        )
        types_ = types_ if self.given else "it is given nothing but defaults"
        needed = enough_if_typed if self.is_typed and enough_if_typed is not None else share
        if self.success >= needed:
            near = ", and close neighbours succeed" * (self.success > 0)
            return int(self.validity.likeness is not Fit.YES), types_ + near
        return DOUBTFUL + 2 - self.is_typed, f"{types_}, but most inputs like it fail too"

    def doubt(self, why: str) -> Verdict:
        return DOUBTFUL + 1 + (self.validity.likeness is not Fit.YES), why

    def on_oddity(self) -> Verdict:
        kinds = " or ".join(sorted(self.culprits))
        if self.culprits == {"empty"} and self._succeeds_without_an_option():
            return 0, "the same empty argument is accepted when an option is left out"
        if self.validity.likeness is not Fit.YES and not isinstance(self.error, ZeroDivisionError):
            return None
        return self.doubt(f"it needs an argument that is {kinds}, which may be out of bounds")

    def _needs_a_made_up_option(self) -> bool:
        """Such as an encoding or a delimiter. One that the code itself names is not made up."""
        *before, last = self.steps
        units = filter(None, (self.entry, self.holder))
        nodes = (node for unit in units for d in unit.definitions for node in ast.walk(d))
        named = {node.value for node in nodes if isinstance(node, ast.Constant) and node.value}
        return any(
            isinstance(text, str)
            and text not in named
            and not self.fails_alike((*before, without_argument(last, index)))
            for index, text in enumerate(last.args)
            if index >= last.first_named
            and self._is_optional(last.keywords[index - len(last.args)])
        )

    def _is_optional(self, name: str) -> bool:
        operation = self.trial.operations[-1]
        parameters = operation.signature.parameters if operation else []
        return any(p.name == name and not p.required for p in parameters)

    def _succeeds_without_an_option(self) -> bool:
        *before, last = self.steps
        options = range(last.first_named, len(last.args))
        if not any(inputs.oddity(v) for _, v in inputs.leaves(last.args[: last.first_named])):
            return False  # The empty one is itself an option, which has rules of its own.
        plain = [
            i
            for i in options
            if not any(inputs.oddity(v) for _, v in inputs.leaves((last.args[i],)))
        ]
        return any(self.succeeds((*before, without_argument(last, index))) for index in plain)

    @property
    def parameters(self) -> set[str]:
        """Those of the unit in which it failed."""
        definitions = self.holder.definitions if self.holder else ()
        return {arg.arg for definition in definitions for arg in parameters_of(definition)}
