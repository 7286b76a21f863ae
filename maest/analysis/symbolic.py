"""Symbolic evaluation: the paths through a function, each with its condition and its outputs."""

from __future__ import annotations

import ast
import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import z3

from ..core.flow import (
    Function,
    matches_anything,
    may_not_return,
    names_bound,
    own_nodes,
    parameters_of,
)
from .expressions import State, Substitution, conjunction, instantiated, negated, stamped
from .terms import Terms

MOST_PATHS, MOST_ROUNDS = 200, 3
_LARGEST_EXPRESSION, _DEEPEST_CALL, _MOST_PATHS_OF_A_CALLEE = 120, 2, 16
# z3's own count of work, which unlike a timeout gives the same answer on every machine.
_SOLVER_WORK = 300_000
_TYPES = {"int": "int", "float": "float", "bool": "bool", "str": "str"}
_TYPES |= dict.fromkeys(["list", "List", "Sequence"], "list")


class Path(NamedTuple):
    """`end` is returns, raises or unbound; or, within a function, next, break or continue."""

    end: str
    state: State
    value: ast.expr | None = None
    line: int = 0


class _TooLong(Exception):
    pass


class Program:
    """What a module's functions and constants mean."""

    def __init__(self, tree: ast.Module) -> None:
        self.functions = {
            n.name: n for n in tree.body if isinstance(n, ast.FunctionDef) and not n.decorator_list
        }
        self.constants: dict[str, ast.expr] = {}
        for node in tree.body:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, value
                ) if value and name.isupper():
                    if all(
                        isinstance(n, ast.Constant | ast.Tuple | ast.BinOp | ast.UnaryOp)
                        for n in ast.walk(value)
                        if isinstance(n, ast.expr)
                    ):
                        self.constants[name] = value
        self.refusing = {
            node.name
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef)
            and isinstance(node.body[-1], ast.Raise)
            and "NotImplemented" not in ast.unparse(node.body[-1])
            and not any(isinstance(inner, ast.Return) for inner in ast.walk(node))
        }
        self._returns: dict[str, list[Path]] = {}

    def returns(self, name: str, depth: int, deadline: float) -> list[Path]:
        """Empty unless the function only computes a value from its arguments."""
        if name not in self._returns:
            self._returns[name] = []
            found = Evaluation(self.functions[name], self, deadline, depth=depth + 1)
            is_plain = all(
                p.end == "returns" and not (p.state.limits or p.state.changes or p.state.moment)
                for p in found.paths
            )
            if is_plain and not found.cut_short and len(found.paths) <= _MOST_PATHS_OF_A_CALLEE:
                self._returns[name] = found.paths
        return self._returns[name]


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
        self.types = {
            arg.arg: kind
            for arg in parameters_of(function)
            if arg.annotation and arg not in (function.args.vararg, function.args.kwarg)
            if (kind := _TYPES.get(ast.unparse(arg.annotation).strip("'").partition("[")[0]))
            if kind != "list" or not for_proof
        }
        self.terms = Terms(self.types, for_proof)
        self.paths: list[Path] = []
        self.cut_short = ""
        # By test, whether it was ever possible.
        self.possible: dict[ast.expr, bool] = {}
        # Conditions that lead to each path of a function that this one calls.
        self.inner: list[tuple[ast.expr, ...]] = []
        self._program, self._deadline, self._for_proof, self._depth = (
            program,
            deadline,
            for_proof,
            depth,
        )
        shared = {
            n
            for g in ast.walk(function)
            if isinstance(g, ast.Global | ast.Nonlocal)
            for n in g.names
        }
        given: dict[str, ast.expr] = {arg.arg: ast.Name(arg.arg) for arg in parameters_of(function)}
        self._variables = (names_bound(*function.body) | given.keys()) - shared
        self._parameters = list(given)
        self._truths: dict[ast.expr, Any] = {}
        self._solver = z3.SimpleSolver()
        self._solver.set(rlimit=_SOLVER_WORK, timeout=1000)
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

    def solve(self, conditions: tuple[ast.expr, ...], *wishes: Any) -> Any:
        """A model; None if there is none; or False if z3 cannot say."""
        for test in conditions:
            if test not in self._truths:
                self._truths[test] = self.terms.truth(test)
        self._solver.push()
        try:
            self._solver.add(*map(self._truths.get, conditions), *self.terms.facts, *wishes)
            answer = self._solver.check()
            return (
                self._solver.model() if answer == z3.sat else None if answer == z3.unsat else False
            )
        finally:
            self._solver.pop()

    def _assuming(self, state: State, test: ast.expr, place: ast.stmt) -> Iterator[State]:
        if time.process_time() > self._deadline:
            raise _TooLong("it ran out of time")
        state = state.fork()
        if self._for_proof:
            # Whether a container is empty, or holds an item, changes with time.
            test = _dated(test, state.moment, self.types)
        is_fixed = not any(isinstance(node, ast.Name) for node in ast.walk(test))
        if (model := self.solve((*state.conditions, test))) is False:
            state.give_up(place, "z3 could not decide the condition")
        if model is not None:
            state.conditions += (test,) * (not is_fixed)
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
                for path in reversed(self._program.returns(name, self._depth, self._deadline)):
                    assert path.value
                    test = instantiated(conjunction(path.state.conditions), values)
                    value = instantiated(path.value, values)
                    meaning = ast.IfExp(test, value, meaning) if meaning else value
                    self.inner.append((*state.conditions, test))
                return meaning
        return None

    def _value(self, node: ast.expr, state: State) -> ast.expr:
        rewrite = Substitution(
            state, self._variables, lambda n: self._explain(n, state), self._for_proof
        )
        value: ast.expr = rewrite.visit(node)
        for name, guards in rewrite.unbound:
            if self.solve(conditions := state.conditions + guards) is not None:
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
                yield from self._block(body, self._lost(state, *items))
                if self._for_proof:
                    yield Path("next", self._lost(state, node))
            case _ if hasattr(node, "handlers"):
                yield from self._attempt(node, state)  # type: ignore[arg-type]
            case _ if may_not_return(node, self._program.refusing) and not self._for_proof:
                state.give_up(node, "the call is taken not to return")
                yield Path("raises", state, None, node.lineno)
            case _:
                yield Path("next", self._effect(node, state.fork()))

    def _effect(self, node: ast.stmt, state: State) -> State:
        match node:
            case ast.Assign(targets, value):
                made = self._value(value, state)
                for target in targets:
                    self._assign(target, made, state)
            case ast.AnnAssign(target, _, value):
                if value:
                    self._assign(target, self._value(value, state), state)
            case ast.AugAssign(target, kind, value):
                made = self._value(ast.copy_location(ast.BinOp(target, kind, value), node), state)
                self._assign(target, made, state)
                if self._for_proof and not isinstance(getattr(value, "value", None), int):
                    state.pass_time()
            case ast.Expr(ast.Yield() | ast.YieldFrom() as value):
                state.changes[f"yield {len(state.changes) + 1}"] = self._value(
                    value.value or ast.Constant(None), state
                )
                state.pass_time()
            case ast.Expr(value):
                self._value(value, state)
            case ast.Delete(targets):
                for target in (t for t in targets if isinstance(t, ast.Subscript)):
                    state.lose_contents(self._value(target.value, state))
                state.pass_time()
                state.values = {n: v for n, v in state.values.items() if n not in names_bound(node)}
            case _:
                state.values |= {name: ast.Name(name) for name in names_bound(node)}
        return state

    def _assign(self, target: ast.expr, value: ast.expr, state: State) -> None:
        match target:
            case ast.Name(name) if name in self._variables:
                state.values[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                is_starred = any(
                    isinstance(p, ast.Starred) for p in (*parts, *getattr(value, "elts", ()))
                )
                for index, part in enumerate(parts):
                    if is_starred:
                        state.values |= self._lost(state, part).values
                    elif isinstance(value, ast.Tuple) and len(value.elts) == len(parts):
                        self._assign(part, value.elts[index], state)
                    else:
                        self._assign(
                            part,
                            stamped(ast.Subscript(value, ast.Constant(index)), state.moment),
                            state,
                        )
            case _:
                earlier, state.changes = state.changes, {}
                place = ast.unparse(self._value(target, state))
                state.changes = earlier | {place: value}
                state.pass_time()

    def _lost(self, state: State, *nodes: ast.AST) -> State:
        """With nothing known of what these may have assigned."""
        state = state.fork()
        state.pass_time()
        for name in names_bound(*nodes):
            state.forget(name)
        return state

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
            yield from self._block(otherwise, skipped)

    def _cases(
        self, node: ast.stmt, subject: ast.expr, cases: list[ast.match_case], state: State
    ) -> Iterator[Path]:
        if not cases:
            yield Path("next", state)
            return
        case, state = cases[0], self._lost(state, cases[0].pattern)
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
        state = self._lost(state, *node.body) if is_last else state.fork()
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
            # What the function works out for itself to go through is seldom empty.
            is_given = all(
                n.id in (*self._parameters, "len", "range", "enumerate")
                for n in ast.walk(test)
                if isinstance(n, ast.Name)
            )
            is_plain = not any(isinstance(n, ast.Attribute) for n in ast.walk(test))
            skipped.is_likely &= bool(done) or (is_given and is_plain)
            yield from self._block(node.orelse, skipped)
        for taken in self._assuming(state, test, node):
            if isinstance(node, ast.While):
                self._note_possible(node.test)
            elif item:
                self._assign(node.target, item, taken)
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
                caught = self._lost(state, *node.body)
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
                yield Path("raises", self._lost(state, node), None, node.lineno)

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
        case ast.Call(ast.Name("enumerate"), [items]):
            test, item = _next_item(items, index)
            return test, ast.Tuple([count, item])
        case ast.Tuple(items) | ast.List(items) if not any(
            isinstance(i, ast.Starred) for i in items
        ):
            return ast.Constant(index < len(items)), items[index] if index < len(items) else count
    length = ast.Call(ast.Name("len"), [source], [])
    return ast.Compare(length, [ast.Gt()], [count]), ast.Subscript(source, count)


def _dated(test: ast.expr, moment: int, types: dict[str, str]) -> ast.expr:
    match test:
        case ast.BoolOp(kind, values):
            return ast.BoolOp(kind, [_dated(value, moment, types) for value in values])
        case ast.UnaryOp(ast.Not(), operand):
            return ast.UnaryOp(test.op, _dated(operand, moment, types))
        case ast.Compare(
            _, [ast.Is() | ast.IsNot() | ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_]
        ):
            return test
        case ast.Compare(_, _, rights) if all(
            isinstance(n, ast.Constant | ast.Tuple) for n in rights
        ):
            return test
    untyped = {n.id for n in own_nodes(test) if isinstance(n, ast.Name) and n.id not in types}
    return instantiated(
        test,
        {
            n: stamped(
                ast.Name(
                    n
                    + "".join(
                        f"@{p.moment}"
                        for p in ast.walk(test)
                        if getattr(p, "id", "") == n and hasattr(p, "moment")
                    )
                ),
                moment,
            )
            for n in untyped
        },
    )
