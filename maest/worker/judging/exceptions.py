"""An exception that the code did not raise itself is a fault only if the input is legitimate.

Most are Python refusing a wrong argument on the code's behalf. So each kind of exception is asked
for its own evidence: which values bring it on, and whether cases next to this one succeed.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import re
import types
from itertools import islice
from typing import TYPE_CHECKING, Any

from ...core.breaches import DOUBTFUL, Breach
from ...core.cases import Node, Steps, call, places, put, ref, without_argument
from ...core.flow import parameters_of
from ..program.naming import public_name
from ..program.shapes import ANY, Fit
from ..program.units import Unit
from ..replay.checks import exception_name
from ..running import is_within, message_of, origin
from . import hangs, inheritance, inputs

if TYPE_CHECKING:
    from ..search.trials import Trial
    from .lab import Lab

_LARGEST, _LONGEST, _MOST_VALUES_VARIED = 100_000, 100, 8
_WRONG_CALL = re.compile(r"\(\) (missing \d|takes (\d|no|from)|got (an unexpected|multiple))")
_LIMITED = re.compile(
    r"non-?empty|not be empty|at least one|must not|must be|non-?zero|undefined", re.IGNORECASE
)
_HANDLES_INFINITY = re.compile(r"isinf|isfinite|OverflowError|\binf\b")
# A case makes its plain calls outside any event loop, and awaits each other one in a new loop.
_NEEDS_LOOP = re.compile(r"no (running|current) event loop|loop is closed|different (event )?loop")
_PROTOCOLS = {
    LookupError: re.compile(
        r"__(get|set|del)item__|__missing__|(pop|peek|remove|index|get|move).*"
    ),
    ZeroDivisionError: re.compile(r"__r?i?(\w*div\w*|mod|pow)__"),
}

Verdict = tuple[int, str] | None


def unintended(lab: Lab, steps: Steps) -> Breach | None:
    trial = lab.trials.careful(steps)
    error = lab.trials.error
    if not (error and trial.site and trial.validity) or trial.validity.likeness is Fit.NO:
        return None
    if inputs.magnitude(trial.steps) > _LARGEST or inputs.length(trial.steps) > _LONGEST:
        return None
    failure = _Failure(lab, trial, error)
    if not (verdict := failure.verdict()):
        return None
    return lab.breach(
        trial,
        "unintended_exception",
        cause=trial.site,
        headline=f"raises {type(error).__name__}, and not on purpose",
        expected="a result, or an exception raised on purpose",
        actual=failure.message,
        grade=verdict[0],
        evidence=verdict[1],
        stack=(failure.place,),
        avoids=exception_name(error),
    )


class _Failure:
    def __init__(self, lab: Lab, trial: Trial, error: BaseException) -> None:
        assert trial.validity
        self._lab, self._trial, self._error, self._validity = lab, trial, error, trial.validity
        self._steps = trial.steps
        trace = origin(error)
        self._is_own = is_within(trace.tb_frame, lab.trials.packages) or isinstance(
            error, RecursionError
        )
        # Now, since the next trial drops this error's frames.
        self._base_calls = list(inheritance.overridden_calls(error, lab.trials.packages))
        self._code, self._offset = trace.tb_frame.f_code, trace.tb_lasti
        file, _, line = trial.site.partition(" ")[2].rpartition(":")
        self.place = file, int(line)
        self.message = message_of(error)
        self._holder = lab.catalog.unit_at(*self.place)
        self._entry = getattr(trial.operations[-1], "unit", None)
        self._is_specified = lab.trials.is_within_domain
        self._is_typed = self._validity.fit is Fit.YES
        self._given = [value for _, value in inputs.leaves(self._steps)]

    def verdict(self) -> Verdict:
        """A grade and its evidence; None for what is evidently the caller's doing."""
        error = self._error
        if (
            self._entry is None
            or self._is_documented()
            or isinstance(error, OSError | ImportError | NameError)
        ):
            return None
        if self._is_specified and self._validity.is_finite:
            return 0, "the input meets the specified preconditions"
        if not self._validity.is_finite and "infinite" in self._culprits:
            return self._on_infinity()
        if not self._is_own or "infinite" in self._culprits:
            return None
        for kinds, judge in (
            (TypeError | AttributeError, self._on_type),
            (ZeroDivisionError, self._on_division),
            (IndexError, self._on_index),
            (KeyError, self._on_key),
            (RuntimeError | AssertionError, self._on_inner_error),
            (ValueError, self._on_value),
        ):
            if isinstance(error, kinds):
                verdict = judge()
                return None if verdict and self._is_as_its_base_does() else verdict
        return None

    def _is_as_its_base_does(self) -> bool:
        trials = self._lab.trials
        return any(
            inheritance.is_alike(self._error, trials.timed(call_, trials.limit), trials.packages)
            for call_ in self._base_calls
        )

    def _docs(self) -> str:
        units = {self._entry, self._holder} - {None}
        return "".join(self._lab.docs(unit) for unit in units if unit)

    def _is_documented(self) -> bool:
        assert self._entry
        name = self._entry.qualname.rpartition(".")[2]
        is_protocol = any(
            isinstance(self._error, kind) and names.fullmatch(name)
            for kind, names in _PROTOCOLS.items()
        )
        is_mute = name.startswith("__get") or name == "__next__"
        return type(self._error).__name__ in self._docs() or (
            (is_protocol or is_mute) and "." in self._entry.qualname
        )

    def _fails_alike(self, steps: Steps) -> bool:
        return self._lab.trials.quick(steps).site == self._trial.site

    def _succeeds(self, steps: Steps) -> bool:
        trial = self._lab.trials.quick(steps)
        return not (trial.raised or trial.stopped)

    @functools.cached_property
    def _culprits(self) -> set[str]:
        """The kinds of odd value without which it does not fail."""
        found, steps = set(), self._steps
        for path, value in inputs.leaves(self._steps):
            if kind := inputs.oddity(value):
                mended = [put(steps, path, other) for other in inputs.ordinary(value)]
                if alike := next(filter(self._fails_alike, mended), None):
                    steps = alike
                else:
                    found.add(kind)
        return found

    def _success_with(self, kind: type) -> float:
        """The share of close neighbours that succeed, for the value whose change helps most."""
        groups = islice(inputs.neighbours(self._steps, kind), _MOST_VALUES_VARIED)
        return max((sum(map(self._succeeds, group)) / len(group) for group in groups), default=0.0)

    @functools.cached_property
    def _success(self) -> float:
        return self._success_with(object)

    def _grounds(self, share: float, enough_if_typed: float | None = None) -> Verdict:
        """A fault if so many neighbours succeed."""
        if not all(
            self._fails_alike(put(self._steps, path, text))
            for path in inputs.file_contents(self._steps)
            for text in ("", "{}", "a")
        ):
            return self._doubt("the file may not be of the format that it expects")
        types_ = (
            "the arguments fit their annotations"
            if self._is_typed
            else "the arguments are of the types in use"
        )
        types_ = types_ if self._given else "it is given nothing but defaults"
        needed = enough_if_typed if self._is_typed and enough_if_typed is not None else share
        if self._success >= needed:
            near = ", and close neighbours succeed" * (self._success > 0)
            return int(self._validity.likeness is not Fit.YES), types_ + near
        return DOUBTFUL + 2 - self._is_typed, f"{types_}, but most inputs like it fail too"

    def _doubt(self, why: str) -> Verdict:
        return DOUBTFUL + 1 + (self._validity.likeness is not Fit.YES), why

    def _on_oddity(self) -> Verdict:
        kinds = " or ".join(sorted(self._culprits))
        if self._culprits == {"empty"} and self._succeeds_without_an_option():
            return 0, "the same empty argument is accepted when an option is left out"
        if self._validity.likeness is not Fit.YES and not isinstance(
            self._error, ZeroDivisionError
        ):
            return None
        return self._doubt(f"it needs an argument that is {kinds}, which may be out of bounds")

    def _succeeds_without_an_option(self) -> bool:
        *before, last = self._steps
        options = range(len(last.args) - len(last.keywords), len(last.args))
        plain = [
            i
            for i in options
            if not any(inputs.oddity(v) for _, v in inputs.leaves((last.args[i],)))
        ]
        return any(self._succeeds((*before, without_argument(last, index))) for index in plain)

    def _on_infinity(self) -> Verdict:
        """Legitimate only where a public unit that this one calls provides for it."""
        assert self._entry
        endless = [v for v in self._steps[-1].args[:1] if inputs.oddity(v) == "infinite" and v == v]
        for callee in self._lab.knowledge.graph[self._entry] if endless else ():
            operation = next(iter(self._lab.catalog.entries.get(callee, ())), None)
            is_ready = any(_HANDLES_INFINITY.search(ast.unparse(d)) for d in callee.definitions)
            if (
                operation
                and operation.owner is None
                and is_ready
                and self._succeeds((call(operation.name, *endless),))
            ):
                return 1, f"{callee.name}, which it calls, provides for this value"
        return None

    def _was_made_with(self, cls: type) -> bool:
        """Whether an earlier call took one of a library's class; its methods may be for others."""
        reference = f"{cls.__module__}:{cls.__qualname__}"
        made = (getattr(value, "name", "") for _, value in places(self._steps[:-1]))
        return cls not in self._lab.catalog.classes and reference in made

    def _on_type(self) -> Verdict:
        passes_code = inputs.passes_code(self._steps)
        owner, name = getattr(self._error, "obj", None), getattr(self._error, "name", None)
        if (
            passes_code
            or "'NotImplementedType' object" in self.message  # It holds a place for a subclass.
            or re.search("format|%", self.message)
            or any(getattr(getattr(n, "func", n), "attr", "") == "format" for n in self._nodes())
            or (
                name
                and any(
                    str(v).lower() in name.lower() for v in self._given if isinstance(v, str) and v
                )
            )
        ):
            return None
        is_wrong_call = _WRONG_CALL.search(self.message)
        if is_wrong_call and not self._is_fixed_call():
            return None
        if is_wrong_call or isinstance(owner, types.ModuleType):
            return 0, "the line fails whatever the input"
        if name and self._was_made_with(type(owner)):
            return self._doubt(f"an object made with a {type(owner).__name__} may not be for this")
        if name and inheritance.is_left_to_others(owner, name, self._lab.catalog):
            return (
                self._doubt(f"{name} is for a subclass or a caller to set")
                if self._is_typed
                else None
            )
        if (
            name
            and type(owner) in self._lab.catalog.classes
            and self._is_misspelt(type(owner), name)
        ):
            return 0, f"nothing in the module ever sets {name}"
        if added := self._number_added_to_text():
            return 0, f"its default shows that {added} is a number"
        if not self._is_typed:
            return None
        exact = inputs.with_floats(self._steps, self._validity.promoted)
        if exact is not self._steps and self._succeeds(exact):
            return self._doubt("it needs an int where a float is annotated")
        if self._culprits and None not in self._steps[-1].args:
            return self._on_oddity()
        if "NoneType" in self.message and "none" not in self._culprits:
            return (
                self._doubt("the object may need setting up first")
                if self._steps[1:]
                else self._grounds(0.6)
            )
        if name and self._steps[1:] and type(owner) in self._lab.catalog.classes:
            return self._doubt("the object may need setting up first")
        return self._grounds(0)

    def _number_added_to_text(self) -> str:
        operations = self._lab.catalog.entries.get(self._holder) if self._holder else None
        numbers = {
            p.name
            for operation in operations or ()
            for p in operation.signature.parameters
            if type(p.default) in (int, float)
        }
        for node in self._nodes():
            match node:
                case ast.BinOp(
                    ast.Constant(str()) | ast.BinOp(_, ast.Add(), ast.Constant(str())),
                    ast.Add(),
                    ast.Name(name),
                ) | ast.BinOp(ast.Name(name), ast.Add(), ast.Constant(str())):
                    if name in numbers and re.search("[\"'](int|float)[\"']", self.message):
                        return name
        return ""

    def _is_past_its_own_end(self) -> bool:
        """As in `xs[i + 1]` for each `i in range(len(xs))`."""
        code = "".join(map(ast.unparse, self._holder.definitions if self._holder else ()))
        return any(
            f"for {index.left.id} in range(len({ast.unparse(node.value)}))" in code
            for node in self._nodes()
            if isinstance(node, ast.Subscript) and isinstance(index := node.slice, ast.BinOp)
            if isinstance(index.left, ast.Name) and isinstance(index.right, ast.Constant)
        )

    def _is_fixed_call(self) -> bool:
        """Whether the source alone says what is called, and with how many arguments."""
        for node in self._nodes():
            match node:
                case ast.Call(
                    ast.Name(name) | ast.Attribute(ast.Name("self"), name), args, keywords
                ):
                    is_spread = any(isinstance(a, ast.Starred) for a in args) or any(
                        not k.arg for k in keywords
                    )
                    if not is_spread and re.search(rf"\b{name}(\.__init__)?\(\)", self.message):
                        return True
        return False

    def _is_misspelt(self, cls: type, name: str) -> bool:
        source, qualname = self._lab.catalog.classes[cls]
        nodes = list(ast.walk(source.tree))
        is_set = any(
            (getattr(n, "attr", getattr(n, "id", "")) == name and isinstance(n.ctx, ast.Store))  # type: ignore[attr-defined]
            or name in (getattr(n, "name", ""), getattr(n, "value", ""))
            or getattr(n, "id", "") == "setattr"
            for n in nodes
        )
        is_partial = bool(cls.__subclasses__()) or re.search(
            "Mixin|Base|Abstract", qualname, re.IGNORECASE
        )
        is_on_self = any(ast.unparse(n) == f"self.{name}" for n in self._nodes())
        return (
            is_on_self
            and name[:2] != "__"
            and not (is_set or is_partial)
            and "__init__" in vars(cls)
        )

    def _nodes(self) -> list[ast.expr]:
        """The expression that failed; before Python 3.11, all those on its line."""
        nodes = [node for node in self._lab.nodes_at(*self.place) if isinstance(node, ast.expr)]
        with contextlib.suppress(AttributeError):
            _, last, _, end = next(islice(self._code.co_positions(), self._offset // 2, None))  # type: ignore[attr-defined,unused-ignore]
            return [n for n in nodes if (n.end_lineno, n.end_col_offset) == (last, end)]
        return nodes

    def _on_division(self) -> Verdict:
        if any(
            isinstance(n, ast.BinOp) and isinstance(n.right, ast.Constant) and not n.right.value
            for n in self._nodes()
        ):
            return None
        if self._culprits & {"zero", "negative", "none"}:
            return self._doubt(
                "it needs an argument that is zero or less, which may be out of bounds"
            )
        if not self._culprits and self._is_bare_maths():
            return self._doubt("nothing says which numbers it is defined for")
        if not self._culprits:
            return (
                self._grounds(0.5, 0.0)
                if self._given or not self._steps[1:]
                else self._on_empty_object()
            )
        if _LIMITED.search(self._docs()):
            return None
        if self._steps[1:]:
            return self._on_empty_object()
        last = self._steps[-1]
        is_option = any(map(inputs.oddity, last.args[len(last.args) - len(last.keywords) :]))
        return self._grounds(0.3) if self._is_typed and not is_option else self._on_oddity()

    def _is_bare_maths(self) -> bool:
        """A formula has poles. Code with types, or that refuses some numbers, claims the rest."""
        operation = self._trial.operations[-1]
        parameters = operation.signature.parameters if operation else []
        units = filter(None, (self._entry, self._holder))
        nodes = (node for unit in units for d in unit.definitions for node in ast.walk(d))
        return (
            bool(self._given)
            and all(
                type(v) in (int, float) or "Decimal" in getattr(v, "name", "") for v in self._given
            )
            and not self._is_typed
            and all(parameter.declared is ANY for parameter in parameters)
            and not any(isinstance(node, ast.Raise | ast.Assert) for node in nodes)
        )

    def _on_empty_object(self) -> Verdict:
        made = self._steps[:1]
        others = self._lab.catalog.operations_on(self._trial.classes[0])
        plain = [
            op for op in others if op.unit and not any(p.required for p in op.signature.parameters)
        ]
        working = sum(self._succeeds((*made, op.step(ref(0), [], []))) for op in plain)
        if working >= max(2, 0.75 * len(plain)) and not any(
            inputs.oddity(v) for v in self._steps[-1].args
        ):
            return 1, "the object's other methods work on it as it is"
        return self._doubt("it needs an empty object, which may be out of bounds")

    def _on_index(self) -> Verdict:
        indexes = [n.slice for n in self._nodes() if isinstance(n, ast.Subscript)]
        names = {
            getattr(n, "id", "") or getattr(n, "attr", "")
            for index in indexes
            for n in ast.walk(index)
        }
        numbers = [arg for step in self._steps for arg in step.args if type(arg) in (int, float)]
        is_looked_up = not any(
            isinstance(n, ast.BinOp) for index in indexes for n in ast.walk(index)
        )
        numbers += [
            value
            for value in self._given
            if isinstance(value, int) and is_looked_up and not self._is_typed
        ]
        is_computed = bool(names - {""})
        if self._success == 0 and self._is_past_its_own_end():
            return 0, "the code's own loop takes the index past the end"
        if not indexes or (is_computed and numbers):
            return (
                None
                if not indexes or names & _parameters(self._holder)
                else self._doubt("a number given may be out of range")
            )
        if is_computed and self._gives_a_helper_indexes():
            return self._doubt("an index given may not fit the container given beside it")
        if self._culprits:
            return self._on_oddity() if not self._steps[1:] else None
        lengths = {
            len(v if isinstance(v, str) else v.args)
            for v in self._given
            if isinstance(v, str | Node)
        }
        if is_computed and len(lengths) == 1 and not self._steps[1:]:
            # A text may have a format, of which its annotation says nothing.
            return self._grounds(0.7, None if any(isinstance(v, str) for v in self._given) else 0)
        # Text that is nearly always accepted has no format that this one breaks.
        if not is_computed and self._takes_any_text() and self._success_with(str) >= 0.7:
            return self._grounds(0.7)
        return self._doubt("an argument may be too short")

    def _gives_a_helper_indexes(self) -> bool:
        """The package's own calls of a class that it does not export keep the two in step."""
        unit = self._holder
        if not (unit and "." in unit.module and "." in unit.qualname):
            return False
        is_exported = not public_name(unit.module, unit.qualname).startswith(f"{unit.module}:")
        return not is_exported and any(
            len(node.args) > 1 and any(type(v) is int for _, v in inputs.leaves(node.args))
            for _, node in places(self._steps)
            if isinstance(node, Node) and node.kind in ("call", "method")
        )

    def _takes_any_text(self) -> bool:
        *before, last = self._steps
        if inputs.passes_code(self._steps) or any(
            isinstance(v, str) for _, v in inputs.leaves(tuple(before))
        ):
            return False
        emptied = (
            (*before, put((last,), (0, at), "")[0])
            for at, arg in enumerate(last.args)
            if isinstance(arg, str)
        )
        return any(not self._fails_alike(steps) for steps in emptied)

    def _on_key(self) -> Verdict:
        key: Any = self._error.args[0] if self._error.args else None
        nodes = [value for _, value in places(self._steps)]
        if any(isinstance(v, Node) and v.kind == "dict" for v in nodes) or self._steps[1:]:
            return None
        operation = self._trial.operations[-1]
        options = (
            [o for p in operation.signature.parameters for o in p.declared.values]
            if operation
            else []
        )
        if self._is_typed and (key in options or type(key) in self._lab.catalog.classes):
            return 0, "the annotation names this very value"
        texts = [str(v).lower() for v in self._given]
        is_given = isinstance(key, int | float | tuple) or any(
            str(key).lower() in t or t in str(key).lower() for t in texts
        )
        return None if is_given else self._doubt("the key is none that was given")

    def _on_inner_error(self) -> Verdict:
        if isinstance(self._error, NotImplementedError) or _NEEDS_LOOP.search(self.message):
            return None
        if "changed size" in self.message or "mutated during" in self.message:
            # An object may well be upset by being passed to its own method.
            return None if hangs.has_equal_arguments(self._steps[-1]) else self._grounds(0)
        if isinstance(self._error, AssertionError) and not self._is_inner_check():
            return None
        if self._culprits or inputs.magnitude(self._steps) > 20:
            return self._on_oddity() if self._culprits else None
        return (
            self._grounds(0.7, 0.0)
            if self._is_typed
            else self._doubt("nothing says which inputs it is for")
        )

    def _is_inner_check(self) -> bool:
        """An `assert` on a result is a claim about the code; one on an argument is a refusal."""
        checks = [n for n in self._lab.nodes_at(*self.place) if isinstance(n, ast.Assert)]
        names = {n.id for check in checks for n in ast.walk(check.test) if isinstance(n, ast.Name)}
        return bool(checks) and names.isdisjoint({*_parameters(self._holder), "isinstance"})

    def _on_value(self) -> Verdict:
        is_day = re.match(r"ValueError: day (is out of|\d+ must be in) range", self.message)
        if (
            is_day
            and self._is_typed
            and any(getattr(v, "name", "") in inputs.DATES for v in self._given)
        ):
            is_numbered = any(type(value) is int and value > 12 for value in self._given)
            return None if is_numbered else self._grounds(0.5)
        is_known = self._is_typed or "unpack" not in self.message
        if not (is_known and re.search("empty (seq|iter)|is empty|unpack|domain", self.message)):
            return None
        return (
            self._on_oddity()
            if self._culprits
            else self._doubt("it may be a way of refusing the input")
        )


def _parameters(unit: Unit | None) -> set[str]:
    return {arg.arg for d in (unit.definitions if unit else ()) for arg in parameters_of(d)}
