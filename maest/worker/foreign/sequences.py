"""Builds and varies sequences of C calls, in which each object is made before it is used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.cases import Node, Steps, ref, shifted, without_step
from ...core.kinds import Function
from .values import Values

_MOST_STEPS, _DEEPEST = 48, 3
_DERIVED = ("length", "end", "fresh", "zero", "object")


class Sequences:
    def __init__(
        self, functions: Mapping[str, Function], declared: Mapping[str, Sequence[str]]
    ) -> None:
        self._functions, self._declared = (
            functions,
            {module: set(names) for module, names in declared.items()},
        )
        self._makers: dict[str, list[Function]] = defaultdict(list)
        self._users: dict[str, list[Function]] = defaultdict(list)
        self._enders: dict[str, list[Function]] = defaultdict(list)
        self._free = {
            name: [at for at, kind in enumerate(function.parameters) if kind.form not in _DERIVED]
            for name, function in functions.items()
        }
        for function in functions.values():
            self._makers[function.makes].append(function)
            for record in {kind.record for kind in function.parameters} - {""}:
                (self._enders if function.ends else self._users)[record].append(function)
        self._is_alone = {
            name: f.is_tidy and not (f.opener or any(k.record for k in f.parameters))
            for name, f in functions.items()
        }

    def _among(self, options: list[Function], last: Function) -> list[Function]:
        known = self._declared.get(last.name.partition(":")[0], ())
        return [function for function in options if function.bare in known]

    def fresh(self, last: Function, values: Values, given: Sequence[Any] | None = None) -> Steps:
        """With `given` arguments, no more comes before than must."""
        if self._is_alone[last.name]:
            return (Node("call", last.name, tuple(given or map(values.make, last.parameters))),)
        steps: list[Node] = []
        for name in last.stubs if given is None else ():
            if (stub := self._functions.get(f"stub:{name}")) and values.random() < 0.8:
                self._add(steps, stub, last, values)
        self._add(steps, last, last, values, given)
        found = tuple(steps)
        for _ in range(values.pick((0, 0, 1, 2, 3, 6)) if given is None else 0):
            found = self._grown(found, values)
        return found

    def _add(
        self,
        steps: list[Node],
        function: Function,
        last: Function,
        values: Values,
        given: Sequence[Any] | None = None,
        live: dict[str, int] | None = None,
        depth: int = 0,
    ) -> None:
        """`live` has, by struct, the step whose object is to be used."""
        if function.opener and all(step.name != function.opener for step in steps):
            self._add(steps, self._functions[function.opener], last, values, depth=depth + 1)
        args, live = list(given or map(values.make, function.parameters)), dict(live or {})
        for at, kind in enumerate(function.parameters):
            if kind.form == "object":
                makers = self._among(self._makers[kind.record], last)
                if (
                    kind.record not in live
                    and makers
                    and depth < _DEEPEST
                    and not (kind.is_nullable and values.random() < 0.15)
                ):
                    self._add(steps, values.pick(makers), last, values, depth=depth + 1)
                    live[kind.record] = len(steps) - 1
                args[at] = ref(live.pop(kind.record)) if kind.record in live else None
        steps.append(Node("call", function.name, tuple(args)))

    def _grown(self, steps: Steps, values: Values) -> Steps:
        """With another call before the last, on one of its objects or on its variables."""
        last, start = self._functions[steps[-1].name], len(steps) - 1
        live = {
            k.record: int(a.name)
            for k, a in zip(last.parameters, steps[-1].args, strict=False)
            if k.record and isinstance(a, Node)
        }
        options = [self._functions[name] for name in last.peers] + [last] * (
            not (last.ends or (last.is_tidy and not live))
        )
        options += self._among([user for record in live for user in self._users[record]], last)
        if not options or len(steps) >= _MOST_STEPS:
            return steps
        grown, final = list(steps[:-1]), steps[-1]
        self._add(grown, function := values.pick(options), last, values, live=live)
        if function.renews and (old := grown[-1].args[0]):
            final = final._replace(
                args=tuple(ref(len(grown) - 1) if arg == old else arg for arg in final.args)
            )
        return (*grown, final) if len(grown) > start else steps

    def varied(self, steps: Steps, values: Values) -> Steps:
        random = values.random
        at, roll = len(steps) - 1, random()
        if not self._is_alone[steps[at].name]:
            if roll < 0.2:
                return self._grown(steps, values)
            if roll < 0.27 and 0 < at < _MOST_STEPS - 16:
                # Again and again, as to fill something up.
                again, times = values.below(at), values.pick((1, 1, 2, 4, 8, 16))
                later = (shifted(step, again + 1, times) for step in steps[again + 1 :])
                return (*steps[: again + 1], *[steps[again]] * times, *later)
            if roll < 0.3 and at:
                return without_step(steps, values.below(at)) or steps
            at = at if roll < 0.6 else values.below(len(steps))
        step, free = steps[at], self._free[steps[at].name]
        kinds, args = self._functions[step.name].parameters, list(step.args)
        for _ in range(len(free) and (1 if random() < 0.7 else 2)):
            place, other = free[int(random() * len(free))], free[int(random() * len(free))]
            if type(args[other]) is str or (type(args[other]) is Node and random() < 0.6):
                place = other  # There is more to vary in it than in a number.
            is_copy = place != other and kinds[place].c == kinds[other].c and random() < 0.2
            args[place] = args[other] if is_copy else values.varied(kinds[place], args[place])
        return (*steps[:at], Node("call", step.name, tuple(args)), *steps[at + 1 :])

    def finished(self, steps: Steps) -> Steps:
        """With each object freed at the end, the latest first, where the program has a way to."""
        last, live = self._functions[steps[-1].name], dict[int, str]()
        for index, step in enumerate(steps):
            function = self._functions[step.name]
            if function.ends or function.renews:
                for arg in [
                    arg for arg in step.args if isinstance(arg, Node) and arg.kind == "ref"
                ][:1]:
                    live.pop(int(arg.name), None)
            if function.makes or function.renews:
                live[index] = function.makes or function.parameters[0].record
        # One that was given to another may be that one's to free.
        shared = any(
            sum(isinstance(a, Node) and a.kind == "ref" for a in s.args)
            + bool(self._functions[s.name].makes)
            > 1
            for s in steps
        )
        endings = (
            Node("call", ender.name, (ref(index),))
            for index, record in reversed(live.items())
            for ender in [
                e for e in self._among(self._enders[record], last) if len(e.parameters) == 1
            ][:1]
        )
        return steps if shared else (*steps, *endings)
