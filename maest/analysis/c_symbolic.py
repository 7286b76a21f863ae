"""Follows the paths of a C function of integers, in bit-vectors. See `languages/c/integers.py`."""

from __future__ import annotations

import operator
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import z3

_MOST_PATHS, _MOST_ROUNDS, _DEEPEST_CALL, _SOLVER_MILLISECONDS, _SMALL = 200, 6, 4, 150, 100
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
# Each for signed numbers, and for unsigned ones.
_ORDER = {
    "<": (operator.lt, z3.ULT), "<=": (operator.le, z3.ULE), ">": (operator.gt, z3.UGT),
    ">=": (operator.ge, z3.UGE), "==": (operator.eq, operator.eq), "!=": (operator.ne, operator.ne),
}  # fmt: skip


class Number(NamedTuple):
    term: Any
    is_signed: bool
    text: str

    @property
    def operand(self) -> str:
        return self.text if re.fullmatch(r"-?\w+", self.text) else f"({self.text})"

    def cast(self, bits: int, is_signed: bool) -> Number:
        term, more = self.term, bits - self.term.size()
        if bits == 1:
            term = _truth(term != 0, 1)
        elif more:
            extend = z3.SignExt if self.is_signed else z3.ZeroExt
            term = extend(more, term) if more > 0 else z3.Extract(bits - 1, 0, term)
        return Number(term, is_signed, self.text)


class State(NamedTuple):
    """`facts` hold on the path; `decisions` are those that the code asked about, in its words."""

    variables: Mapping[str, Number] = {}
    facts: tuple[Any, ...] = ()
    decisions: tuple[str, ...] = ()
    notes: Mapping[str, str] = {}
    depth: int = 0


class End(NamedTuple):
    """`how` is next, break, continue, return or beyond."""

    how: str
    state: State
    value: Number | None = None
    line: int = 0
    text: str = ""


class Hazard(NamedTuple):
    """Undefined behaviour, or a failed assertion, under these facts."""

    line: int
    what: str
    facts: tuple[Any, ...]


Values = Iterator[tuple[Number, State]]


def _truth(condition: Any, bits: int = 32) -> Any:
    return z3.If(condition, z3.BitVecVal(1, bits), z3.BitVecVal(0, bits))


class Evaluation:
    def __init__(self, code: dict[str, Any], callees: Mapping[str, Any], deadline: float) -> None:
        self._callees, self._deadline = callees, deadline
        self.solver = z3.SolverFor("QF_BV")
        self.solver.set(timeout=_SOLVER_MILLISECONDS)
        self.parameters = {
            n: Number(z3.BitVec(n, bits), signed, n) for n, bits, signed in code["parameters"]
        }
        self.hazards: dict[tuple[int, str], Hazard] = {}
        self.paths: list[End] = []
        self.cut_short = ""
        for end in self._statement(code["body"], State(self.parameters)):
            self.paths.append(end)
            if len(self.paths) == _MOST_PATHS:
                self.cut_short = f"it has more than {_MOST_PATHS} paths"
                break

    def _may_hold(self, facts: tuple[Any, ...]) -> bool:
        if z3.is_false(last := z3.simplify(facts[-1])):
            return False
        if time.process_time() > self._deadline:
            self.cut_short = "its time ran out"
            return False
        if not z3.is_true(last) and (answer := self.solver.check(*facts)) != z3.sat:
            self.cut_short = self.cut_short or "z3 could not decide a condition" * (
                answer == z3.unknown
            )
            return False
        return True

    def arguments(self, facts: tuple[Any, ...]) -> str | None:
        """Small ones, if there are any."""
        numbers = self.parameters.values()
        small = [
            z3.ULE(n.cast(64, True).term + _SMALL * n.is_signed, _SMALL * (1 + n.is_signed))
            for n in numbers
        ]
        if self.solver.check(*facts, *small) != z3.sat and self.solver.check(*facts) != z3.sat:
            return None
        found = (
            (self.solver.model().eval(n.term, model_completion=True), n.is_signed) for n in numbers
        )
        return ", ".join(
            str(value.as_signed_long() if signed else value.as_long()) for value, signed in found
        )

    def _unless(self, wrong: Any, what: str, node: list[Any], state: State) -> State:
        """No path goes on through undefined behaviour."""
        if z3.is_false(z3.simplify(wrong)):
            return state
        if (key := (node[3], f"{node[4]} {what}")) not in self.hazards and self._may_hold(
            facts := (*state.facts, wrong)
        ):
            self.hazards[key] = Hazard(*key, facts)
        return state._replace(facts=(*state.facts, z3.Not(wrong)))

    def _ways(self, node: list[Any], state: State) -> Iterator[tuple[bool, State]]:
        if node[0] == "cast" and node[1] >= node[5][1]:
            yield from self._ways(node[5], state)
        elif node[0] == "unary!":
            yield from ((not way, after) for way, after in self._ways(node[5], state))
        elif node[0] in ("&&", "||"):
            for way, after in self._ways(node[5], state):
                yield from (
                    [(way, after)] if way == (node[0] == "||") else self._ways(node[6], after)
                )
        else:
            for value, after in self._value(node, state):
                yield from self._decided(value.term != 0, value, after)

    def _decided(self, condition: Any, value: Number, state: State) -> Iterator[tuple[bool, State]]:
        options = [(True, condition, value.text), (False, z3.Not(condition), f"!{value.operand}")]
        possible = [option for option in options if self._may_hold((*state.facts, option[1]))]
        for way, fact, text in possible:
            decisions = (*state.decisions, *[text] * (len(possible) > 1))
            yield way, state._replace(facts=(*state.facts, fact), decisions=decisions)

    def _all(self, nodes: list[Any], state: State) -> Iterator[tuple[list[Number], State]]:
        if not nodes:
            yield [], state
            return
        for first, after in self._value(nodes[0], state):
            yield from (([first, *rest], last) for rest, last in self._all(nodes[1:], after))

    def _value(self, node: list[Any], state: State) -> Values:
        kind, bits, is_signed, _, text, *parts = node
        if kind == "constant":
            yield Number(z3.BitVecVal(parts[0], bits), is_signed, text), state
        elif kind in ("variable", "step", "assign"):
            yield from self._of_variable(node, state)
        elif kind in ("&&", "||", "unary!"):
            for way, after in self._ways(node, state):
                yield Number(z3.BitVecVal(way, bits), is_signed, str(int(way))), after
        elif kind == "?":
            for way, after in self._ways(parts[0], state):
                yield from self._value(parts[2 - way], after)
        elif kind == "call":
            for given, after in self._all(parts[1:], state):
                yield from self._called(node, given, after)
        else:
            for operands, after in self._all(parts, state):
                yield self._computed(kind, node, operands, after)

    def _of_variable(self, node: list[Any], state: State) -> Values:
        kind, bits, is_signed, _, _, name, *parts = node

        def stored(value: Number, after: State) -> tuple[Number, State]:
            value = value.cast(bits, is_signed)
            return value, after._replace(variables={**after.variables, name: value})

        if kind == "assign" and not parts[0]:
            yield from (stored(*each) for each in self._value(parts[1], state))
        elif (old := state.variables.get(name)) is None:
            self._unless(z3.BoolVal(True), "is used before it is set", node, state)
        elif kind == "variable":
            yield old, state
        else:
            sign = parts[0] if kind == "assign" else "+" if parts[0] > 0 else "-"
            one = Number(z3.BitVecVal(1, 32), True, "1")
            for other, after in (
                self._value(parts[1], state) if kind == "assign" else [(one, state)]
            ):
                # The usual arithmetic conversions.
                sides = [n.cast(32, True) if n.term.size() < 32 else n for n in (old, other)]
                wide = (
                    sides[0]
                    if sign in ("<<", ">>")
                    else max(sides, key=lambda n: (n.term.size(), not n.is_signed))
                )
                type_ = wide.term.size(), wide.is_signed
                new, after = stored(
                    *self._computed(
                        sign, [sign, *type_, *node[3:5]], [n.cast(*type_) for n in sides], after
                    )
                )
                yield old if kind == "step" and not parts[1] else new, after

    def _computed(
        self, kind: str, node: list[Any], operands: list[Number], state: State
    ) -> tuple[Number, State]:
        (_, bits, is_signed, *_), left, right = node, operands[0], operands[-1]
        if kind in ("cast", "unary+", ","):
            return right.cast(bits, is_signed), state
        a, b, least = left.term, right.cast(left.term.size(), left.is_signed).term, -1 << bits - 1
        text = f"{left.operand} {kind} {right.operand}" if operands[1:] else kind[-1] + left.operand
        wrongs = []
        if kind in _ORDER:
            term = _truth(_ORDER[kind][not left.is_signed](a, b), bits)
        elif kind in _BITWISE or kind == "unary~":
            term = ~a if kind == "unary~" else _BITWISE[kind](a, b)
        elif kind == "unary-":
            term, wrongs = -a, [(a == least, "overflows")] * is_signed
        elif kind in _ARITHMETIC:
            term, more = _ARITHMETIC[kind](a, b), bits if kind == "*" else 1
            exact = _ARITHMETIC[kind](z3.SignExt(more, a), z3.SignExt(more, b))
            wrongs = [(exact != z3.SignExt(more, term), "overflows")] * is_signed
        elif kind in ("/", "%"):
            term = {"/": (z3.UDiv, operator.truediv), "%": (z3.URem, z3.SRem)}[kind][is_signed](
                a, b
            )
            wrongs = [
                (b == 0, "divides by zero"),
                *[(z3.And(a == least, b == -1), "overflows")] * is_signed,
            ]
        else:
            term = a << b if kind == "<<" else a >> b if is_signed else z3.LShR(a, b)
            wrongs = [(z3.UGE(right.cast(64, False).term, bits), "shifts too far")]
            wrongs += [(z3.Or(a < 0, term < 0, term >> b != a), "overflows")] * (
                is_signed and kind == "<<"
            )
        for wrong, what in wrongs:
            state = self._unless(wrong, what, node, state)
        if z3.is_bv_value(term := z3.simplify(term)):
            text = str(term.as_signed_long() if is_signed else term.as_long())
        return Number(term, is_signed, text[:300]), state

    def _called(self, node: list[Any], given: list[Number], state: State) -> Values:
        code = self._callees.get(node[5])
        if not code or state.depth >= _DEEPEST_CALL or len(given) != len(code["parameters"]):
            self.cut_short = self.cut_short or f"it calls {node[5]}"
            return
        variables = {
            name: value.cast(*type_)
            for (name, *type_), value in zip(code["parameters"], given, strict=True)
        }
        for end in self._statement(
            code["body"], state._replace(variables=variables, depth=state.depth + 1)
        ):
            if end.value:
                yield end.value, end.state._replace(variables=state.variables, depth=state.depth)
            else:
                self.cut_short = self.cut_short or f"it calls {node[5]}"

    def _block(self, nodes: list[Any], state: State) -> Iterator[End]:
        if not nodes:
            yield End("next", state)
            return
        for end in self._statement(nodes[0], state):
            yield from self._block(nodes[1:], end.state) if end.how == "next" else [end]

    def _statement(self, node: list[Any], state: State) -> Iterator[End]:
        match node:
            case ["block", *parts]:
                yield from self._block(parts, state)
            case ["let", name, None]:
                yield End(
                    "next",
                    state._replace(
                        variables={n: v for n, v in state.variables.items() if n != name}
                    ),
                )
            case ["let", name, value]:
                for number, after in self._value(value, state):
                    yield End("next", after._replace(variables={**after.variables, name: number}))
            case ["do", value]:
                yield from (End("next", after) for _, after in self._value(value, state))
            case ["note", place, text]:
                yield End("next", state._replace(notes={**state.notes, place: text}))
            case ["assert", test]:
                for way, after in self._ways(test, state):
                    if way:
                        yield End("next", after)
                    else:
                        self._unless(z3.BoolVal(True), "is asserted, and is false", test, after)
            case ["if", test, then, otherwise]:
                for way, after in self._ways(test, state):
                    yield from self._statement(then if way else otherwise, after)
            case ["loop", *_]:
                yield from self._loop(node, state, 0)
            case ["switch", value, *arms]:
                for number, after in self._value(value, state):
                    for end in self._switch(number, arms, 0, after):
                        yield End("next", end.state) if end.how == "break" else end
            case ["return", value, line, text]:
                for given, after in self._value(value, state) if value else [(None, state)]:
                    yield End(
                        "return",
                        after,
                        given,
                        line,
                        given.text if given else state.notes.get(text, text),
                    )
            case ["beyond", line, text]:
                yield End("beyond", state, None, line, text)
            case [kind, *_]:
                yield End(kind if kind in ("break", "continue") else "next", state)

    def _loop(self, node: list[Any], state: State, rounds: int) -> Iterator[End]:
        _, test, body, step, tests_last = node
        is_tested = test and not (tests_last and not rounds)
        # Going round once more comes last, so that the shortest paths are the first.
        for way, after in (
            sorted(self._ways(test, state), key=lambda w: w[0]) if is_tested else [(True, state)]
        ):
            if not way:
                yield End("next", after)
            elif rounds >= _MOST_ROUNDS * (1 if len(after.decisions) > len(state.decisions) else 6):
                self.cut_short = self.cut_short or f"a loop runs more than {rounds} times"
            else:
                for end in self._statement(body, after):
                    if end.how in ("next", "continue"):
                        for stepped in self._statement(step, end.state):
                            yield from (
                                self._loop(node, stepped.state, rounds + 1)
                                if stepped.how == "next"
                                else [stepped]
                            )
                    else:
                        yield End("next", end.state) if end.how == "break" else end

    def _switch(self, value: Number, arms: list[Any], start: int, state: State) -> Iterator[End]:
        at = next((n for n in range(start, len(arms)) if arms[n][0] == "case"), None)
        if at is None:
            yield from self._block(
                arms[arms.index(["default"]) :] if ["default"] in arms else [], state
            )
            return
        for label, _ in self._value(arms[at][1], state):
            is_it = value.term == label.cast(value.term.size(), value.is_signed).term
            for way, after in self._decided(
                is_it, value._replace(text=f"{value.operand} == {label.text}"), state
            ):
                yield from (
                    self._block(arms[at:], after)
                    if way
                    else self._switch(value, arms, at + 1, after)
                )
