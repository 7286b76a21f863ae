"""Symbolic evaluation: the paths through a function, each with its condition and its outputs."""

from __future__ import annotations

import ast
import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import z3

from ..core.flow import (
    Function,
    matches_anything,
    may_not_return,
    names_bound,
    parameters_of,
)
from .effects import Effects
from .expressions import (
    State,
    Substitution,
    conjunction,
    instantiated,
    negated,
    stamped,
    unsteady_names,
)
from .likelihood import Likelihood
from .program import Program
from .solver import Solver

MOST_PATHS, MOST_ROUNDS = 200, 3
_LARGEST_EXPRESSION, _DEEPEST_CALL, _MOST_PATHS_OF_A_CALLEE = 120, 2, 16


class Path(NamedTuple):
    """`end` is returns, raises or unbound; or, within a function, next, break or continue."""

    end: str
    state: State
    value: ast.expr | None = None
    line: int = 0


class _TooLong(Exception):
    pass


class Evaluation:
    """For a proof, every real path is among those found, unless the evaluation was `cut_short`."""

    def __init__(
        self,
        function: Function,
        program: Program,
        deadline: float,
        for_proof: bool = False,
        depth: int = 0,
        doubted: Iterable[ast.expr] = (),
    ) -> None:
        """It stops early once each of the `doubted` tests has proved possible."""
        self._doubted = set(doubted)
        self.function = function
        self.solver = Solver(function, for_proof)
        self.paths: list[Path] = []
        self.cut_short = ""
        # By test, whether it was ever possible.
        self.possible: dict[ast.expr, bool] = {}
        # Conditions that lead to each path of a function that this one calls.
        self.inner: list[tuple[ast.expr, ...]] = []
        self._program, self._deadline = program, deadline
        self._for_proof, self._depth = for_proof, depth
        shared = {
            n
            for g in ast.walk(function)
            if isinstance(g, ast.Global | ast.Nonlocal)
            for n in g.names
        }
        given: dict[str, ast.expr] = {arg.arg: ast.Name(arg.arg) for arg in parameters_of(function)}
        self._variables = (names_bound(*function.body) | given.keys()) - shared
        self._unsteady = self._variables if for_proof else unsteady_names(function)
        self._effects = Effects(self._value, self._variables, for_proof)
        self._likelihood = Likelihood(function, program)
        try:
            for path in self._block(function.body, State(given)):
                last = Path("returns", path.state, ast.Constant(None), function.end_lineno or 0)
                self._found(last if path.end == "next" else path)
        except _TooLong as why:
            self.cut_short = str(why)
        except (RecursionError, ValueError, z3.Z3Exception):
            self.cut_short = "its expressions are beyond the solver"

    def _found(self, path: Path) -> None:
        if len(self.paths) == MOST_PATHS:
            raise _TooLong(f"it has over {MOST_PATHS} paths")
        self.paths.append(path)

    def _note_possible(self, test: ast.expr) -> None:
        self.possible[test] = True
        if self._doubted == {test}:
            raise _TooLong("every condition in doubt can hold")
        self._doubted.discard(test)

    def _assuming(self, state: State, test: ast.expr, place: ast.stmt) -> Iterator[State]:
        if time.process_time() > self._deadline:
            raise _TooLong("it ran out of time")
        state = state.fork()
        if self._for_proof:
            test = self.solver.dated(test, state.moment)
        is_fixed = not any(isinstance(node, ast.Name) for node in ast.walk(test))
        if (model := self.solver.solve((*state.conditions, test))) is False:
            state.give_up(place, "z3 could not decide the condition")
        if model is not None:
            state.conditions += (test,) * (not is_fixed)
            state.is_likely &= self._likelihood.may_hold(test)
            yield state

    def _explain(self, node: ast.expr, state: State) -> ast.expr | None:
        match node:
            case ast.Name(name) if not self._for_proof:
                return self._program.constants.get(name)
            case ast.Call(ast.Name(name), args, []) if name in self._program.functions:
                names = [arg.arg for arg in parameters_of(self._program.functions[name])]
                if self._for_proof or self._depth >= _DEEPEST_CALL or len(names) != len(args):
                    return None
                meaning, values = None, dict(zip(names, args, strict=True))
                for path in reversed(self._returns(name)):
                    assert path.value
                    test = instantiated(conjunction(path.state.conditions), values)
                    value = instantiated(path.value, values)
                    meaning = ast.IfExp(test, value, meaning) if meaning else value
                    self.inner.append((*state.conditions, test))
                return meaning
        return None

    def _returns(self, name: str) -> list[Path]:
        """Empty unless the function only computes a value from its arguments."""
        known, function = self._program.paths, self._program.functions[name]
        if name not in known:
            known[name] = []
            found = Evaluation(function, self._program, self._deadline, depth=self._depth + 1)
            is_plain = all(
                p.end == "returns" and not (p.state.limits or p.state.changes or p.state.moment)
                for p in found.paths
            )
            if is_plain and not found.cut_short and len(found.paths) <= _MOST_PATHS_OF_A_CALLEE:
                known[name] = found.paths
        return known[name]

    def _value(self, node: ast.expr, state: State) -> ast.expr:
        rewrite = Substitution(
            state,
            self._variables,
            self._unsteady,
            lambda n: self._explain(n, state),
            self._for_proof,
        )
        value: ast.expr = rewrite.visit(node)
        for name, guards in rewrite.unbound:
            if self.solver.solve(conditions := state.conditions + guards) is not None:
                self._found(
                    Path("unbound", replace(state, conditions=conditions), name, name.lineno)
                )
            if not guards:
                raise UnboundLocalError
        if sum(1 for _ in ast.walk(value)) > 3 * _LARGEST_EXPRESSION:
            state.give_up(node, "the expression grew too large")
            state.pass_time()
            return stamped(ast.Name(f"<value at line {node.lineno}>"), state.moment)
        vars(value).setdefault("made_at", state.moment)
        return value

    def _block(self, body: list[ast.stmt], state: State) -> Iterator[Path]:
        waiting = [(0, iter([Path("next", state)]))]
        while waiting:
            index, paths = waiting[-1]
            if (path := next(paths, None)) is None:
                waiting.pop()
            elif path.end != "next" or index == len(body):
                yield path
            else:
                waiting.append((index + 1, self._guarded(body[index], path.state)))

    def _guarded(self, node: ast.stmt, state: State) -> Iterator[Path]:
        with contextlib.suppress(UnboundLocalError):
            yield from self._statement(node, state)

    def _statement(self, node: ast.stmt, state: State) -> Iterator[Path]:
        match node:
            case ast.Return(value):
                yield Path(
                    "returns", state, self._value(value or ast.Constant(None), state), node.lineno
                )
            case ast.Raise(error):
                yield Path("raises", state, getattr(error, "func", error), node.lineno)
            case ast.Break() | ast.Continue():
                yield Path(type(node).__name__.lower(), state)
            case ast.If(test, body, otherwise):
                yield from self._choice(node, test, body, otherwise, state)
            case ast.Assert(test):
                failure = ast.copy_location(ast.Raise(ast.Name("AssertionError")), node)
                yield from self._choice(node, test, [], [failure], state)
            case ast.While() | ast.For() | ast.AsyncFor():
                source = None if isinstance(node, ast.While) else self._value(node.iter, state)
                yield from self._loop(node, source, state, 0)
            case ast.Match(subject, cases):
                yield from self._cases(node, self._value(subject, state), cases, state)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self._value(item.context_expr, state)
                yield from self._block(body, state.without(*items))
                if self._for_proof:
                    yield Path("next", state.without(node))
            case _ if hasattr(node, "handlers"):
                yield from self._attempt(node, state)  # type: ignore[arg-type]
            case _ if may_not_return(node, self._program.refusing) and not self._for_proof:
                state.give_up(node, "the call is taken not to return")
                yield Path("raises", state, None, node.lineno)
            case _:
                (state := state.fork()).is_likely &= self._likelihood.may_pass(node, state)
                yield Path("next", self._effects.after(node, state))

    def _choice(
        self,
        node: ast.stmt,
        test: ast.expr,
        body: list[ast.stmt],
        otherwise: list[ast.stmt],
        state: State,
    ) -> Iterator[Path]:
        value = self._value(test, state := state.fork())
        self.possible.setdefault(test, False)
        for taken in self._assuming(state, value, node):
            self._note_possible(test)
            yield from self._block(body, taken)
        for skipped in self._assuming(state, negated(value), node):
            skipped.is_likely &= self._likelihood.may_fall_through(node)
            yield from self._block(otherwise, skipped)

    def _cases(
        self, node: ast.stmt, subject: ast.expr, cases: list[ast.match_case], state: State
    ) -> Iterator[Path]:
        if not cases:
            state.is_likely &= self._likelihood.may_fall_through(node)
            yield Path("next", state)
            return
        case, state = cases[0], state.without(cases[0].pattern)
        options = (
            getattr(case.pattern, "patterns", ())
            if isinstance(case.pattern, ast.MatchOr)
            else [case.pattern]
        )
        test: ast.expr = stamped(ast.Name(f"<matches {ast.unparse(case.pattern)}>"), state.moment)
        if matches_anything(case.pattern):
            test = ast.Constant(True)
        elif values := [o.value for o in options if isinstance(o, ast.MatchValue)]:
            test = (
                ast.Compare(subject, [ast.In()], [ast.Tuple(values)])
                if len(values) == len(options)
                else test
            )
        test = conjunction((test, self._value(case.guard, state))) if case.guard else test
        for taken in self._assuming(state, test, node):
            yield from self._block(case.body, taken)
        for skipped in self._assuming(state, negated(test), node):
            yield from self._cases(node, subject, cases[1:], skipped)

    def _loop(
        self,
        node: ast.While | ast.For | ast.AsyncFor,
        source: ast.expr | None,
        state: State,
        done: int,
    ) -> Iterator[Path]:
        """After some rounds, one more stands for all the rest."""
        is_last = done >= (1 if self._for_proof else MOST_ROUNDS)
        state = state.without(*node.body) if is_last else state.fork()
        if is_last:
            state.give_up(node, f"the loop may run over {MOST_ROUNDS} times")
        if isinstance(node, ast.While):
            test, item = self._value(node.test, state), None
            self.possible.setdefault(node.test, False)
        elif is_last or self._for_proof:
            state.pass_time()
            test = stamped(ast.Name(f"<more of {ast.unparse(node.iter)}>"), state.moment)
            item = stamped(ast.Name(f"<{ast.unparse(node.target)}>"), state.moment)
        else:
            assert source
            test, item = _next_item(source, done)
        for skipped in self._assuming(state, negated(test), node):
            skipped.is_likely &= bool(done) or self._likelihood.may_skip(node, test)
            yield from self._block(node.orelse, skipped)
        for taken in self._assuming(state, test, node):
            if isinstance(node, ast.While):
                self._note_possible(node.test)
            elif item:
                self._effects.assign(node.target, item, taken)
            for path in self._block(node.body, taken):
                if path.end not in ("next", "continue"):
                    yield Path("next", path.state) if path.end == "break" else path
                elif not is_last:
                    yield from self._loop(node, source, path.state, done + 1)

    def _attempt(self, node: ast.Try, state: State) -> Iterator[Path]:
        def ends() -> Iterator[Path]:
            for path in self._block(node.body, state):
                if path.end == "next":
                    yield from self._block(node.orelse, path.state)
                elif path.end != "raises" or not node.handlers:
                    yield path
            for handler in node.handlers:
                caught = state.without(*node.body)
                # What the last statement would have assigned, it did not.
                for name in (
                    names_bound(node.body[-1]) - names_bound(*node.body[:-1]) - state.values.keys()
                ):
                    if not hasattr(node.body[-1], "body"):
                        del caught.values[name]
                caught.forget(handler.name or "")
                what = ast.unparse(handler.type) if handler.type else "an exception"
                caught.conditions += (
                    stamped(ast.Name(f"<{what} at line {node.lineno}>"), caught.moment),
                )
                yield from self._block(handler.body, caught)
            if self._for_proof and node.finalbody:
                yield Path("raises", state.without(node), None, node.lineno)

        for path in ends():
            for last in self._block(node.finalbody, path.state):
                yield path._replace(state=last.state) if last.end == "next" else last


def _next_item(source: ast.expr, index: int) -> tuple[ast.expr, ast.expr]:
    """The condition that there is one, and the item."""
    count = ast.Constant(index)
    match source:
        case ast.Call(ast.Name("range"), [stop]):
            return ast.Compare(stop, [ast.Gt()], [count]), count
        case ast.Call(ast.Name("range"), [start, stop]):
            item = ast.BinOp(start, ast.Add(), count) if index else start
            return ast.Compare(stop, [ast.Gt()], [item]), item
        case ast.Call(ast.Name("enumerate"), [items, *first], []):
            test, item = _next_item(items, index)
            return test, ast.Tuple(
                [ast.BinOp(first[0], ast.Add(), count) if first else count, item]
            )
        case ast.Tuple(items) | ast.List(items) if not any(
            isinstance(i, ast.Starred) for i in items
        ):
            return ast.Constant(index < len(items)), items[index] if index < len(items) else count
    length = ast.Call(ast.Name("len"), [source], [])
    return ast.Compare(length, [ast.Gt()], [count]), ast.Subscript(source, count)
