"""What a statement that does not branch does to the state of a path."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ..core.flow import names_bound
from .expressions import State, stamped


class Effects:
    """`value` gives an expression in terms of the inputs. The state is changed in place."""

    def __init__(
        self, value: Callable[[ast.expr, State], ast.expr], variables: set[str], for_proof: bool
    ) -> None:
        self._value, self._variables, self._for_proof = value, variables, for_proof

    def after(self, node: ast.stmt, state: State) -> State:
        match node:
            case ast.Assign(targets, value):
                made = self._value(value, state)
                for target in targets:
                    self.assign(target, made, state)
            case ast.AnnAssign(target, _, value):
                if value:
                    self.assign(target, self._value(value, state), state)
            case ast.AugAssign(target, kind, value):
                made = self._value(ast.copy_location(ast.BinOp(target, kind, value), node), state)
                self.assign(target, made, state)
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

    def assign(self, target: ast.expr, value: ast.expr, state: State) -> None:
        match target:
            case ast.Name(name) if name in self._variables:
                state.values[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                is_starred = any(
                    isinstance(p, ast.Starred) for p in (*parts, *getattr(value, "elts", ()))
                )
                for index, part in enumerate(parts):
                    if is_starred:
                        state.values |= state.without(part).values
                    elif isinstance(value, ast.Tuple) and len(value.elts) == len(parts):
                        self.assign(part, value.elts[index], state)
                    else:
                        self.assign(
                            part,
                            stamped(ast.Subscript(value, ast.Constant(index)), state.moment),
                            state,
                        )
            case _:
                earlier, state.changes = state.changes, {}
                place = ast.unparse(self._value(target, state))
                state.changes = earlier | {place: value}
                state.pass_time()
