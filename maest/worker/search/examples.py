"""Turns doctest examples into cases, as far as they are plain calls on plain values."""

from __future__ import annotations

import ast
import builtins
import sys
import types
from collections import ChainMap
from collections.abc import Iterable, MutableMapping
from typing import Any

from ...core.cases import Node, Steps, Value, ref, refs_in, related_steps
from ...core.flow import names_bound
from ...core.operators import OPERATORS
from ..program.docstrings import Docstring, example_names
from ..program.literals import NotLiteral, literal
from ..program.naming import name_of
from ..program.proxies import held_by, plain

_MOST_STEPS = 8
# By how the operator is written, which is how `ast.unparse` gives it.
_BY_TEMPLATE = {operator.template: name for name, operator in OPERATORS.items()}
_A, _B = ast.Name("{0}"), ast.Name("{1}")
# These only show a value; the case is the call inside them.
_SHOWING = ("print", "pprint", "list", "tuple", "sorted")


def example_cases(docstring: Docstring) -> list[tuple[Steps, int]]:
    """Each case with the line of the example that states its result, or 0 if none does."""
    reader = Reader(example_names(docstring.module))
    cases = []
    for example in docstring.examples:
        before = len(reader.steps)
        try:
            is_read = reader.read(*ast.parse(example.source).body)
        except (SyntaxError, ValueError):
            is_read = reader.is_exact = False
        if not is_read:
            continue
        if len(reader.steps) > before and len(steps := reader.case()) <= _MOST_STEPS:
            cases.append((steps, example.line if example.want and reader.is_exact else 0))
    return cases


class Reader:
    def __init__(self, names: dict[str, Any]) -> None:
        self.steps: list[Node] = []
        # False once an example has been left out or changed, so that results may differ.
        self.is_exact = True
        self._names: MutableMapping[str, Any] = ChainMap({}, names, vars(builtins))
        self._variables: dict[str, Value] = {}
        self._made_by_steps: set[str] = set()

    def within(self, hidden: Iterable[str]) -> Reader:
        """For the body of a function with these parameters."""
        inner, unknown = Reader({}), set(hidden)
        inner._names = ChainMap(dict.fromkeys(unknown), self._names)
        inner._variables = {
            name: value
            for name, value in self._variables.items()
            if name not in unknown and name not in self._made_by_steps
        }
        return inner

    def read(self, *statements: ast.stmt) -> bool:
        """False, with no step added, unless they are plain calls on plain values."""
        before = len(self.steps)
        try:
            for statement in statements:
                self.statement(statement)
        except (NotLiteral, ValueError):
            del self.steps[before:]
            self.is_exact = False
            for name in names_bound(*statements):
                self._variables.pop(name, None)
                self._names[name] = None
            return False
        return True

    def case(self) -> Steps:
        """The last step, after the steps that made or used the objects that it uses."""
        return related_steps(tuple(self.steps), [len(self.steps) - 1])[0]

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    name = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._names[alias.asname or name] = sys.modules.get(name)
            case ast.ImportFrom(str(module), aliases):
                for alias in aliases:
                    found = held_by(sys.modules.get(module)).get(alias.name)
                    self._names[alias.asname or alias.name] = found
            case ast.Assign([ast.Name(name)], value):
                made = self._value(value)
                self._variables[name] = self._step(made) if _is_action(made) else made
                if refs_in(self._variables[name]):
                    self._made_by_steps.add(name)
            case ast.Assign([ast.Subscript(owner, key)], value):
                operands = self._receiver(owner), self._value(key), self._value(value)
                self._step(Node("operator", "__setitem__", operands))
            case ast.Assign([ast.Attribute(owner, name)], value):
                self._step(Node("assign", name, (self._receiver(owner), self._value(value))))
            case ast.Delete([ast.Subscript(owner, key)]):
                self._step(
                    Node("operator", "__delitem__", (self._receiver(owner), self._value(key)))
                )
            case ast.Expr(ast.Call(ast.Name(name), [ast.Call() as inner], [])) if name in _SHOWING:
                self.statement(ast.Expr(inner))
            case ast.Expr(value):
                if _is_action(made := self._value(value)):
                    self._step(made)
            case _:
                raise NotLiteral

    def _step(self, value: Value) -> Node:
        if not isinstance(value, Node):
            raise NotLiteral
        self.steps.append(value)
        return ref(len(self.steps) - 1)

    def _receiver(self, node: ast.expr) -> Value:
        value = self._value(node)
        return self._step(value) if _is_action(value) else value

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
                return literal(ast.literal_eval(node))
            case ast.Name(name) if name in self._variables:
                return self._variables[name]
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return Node(type(node).__name__.lower(), "", tuple(map(self._value, items)))
            case ast.Dict(keys, values) if all(keys):
                parts = [part for pair in zip(keys, values, strict=True) for part in pair if part]
                return Node("dict", "", tuple(map(self._value, parts)))
            case ast.Lambda(arguments) if _names_in(node) <= _bound_names(arguments):
                return Node("lambda", ast.unparse(node))
            case ast.Call():
                return self._call(node)
            case ast.Name() | ast.Attribute() if reference := self._global(node):
                return Node("name", reference)
            case ast.Attribute(owner, name):
                return Node("get", name, (self._receiver(owner),))
            case ast.Subscript(owner, key):
                return Node("operator", "__getitem__", (self._receiver(owner), self._value(key)))
            case ast.BinOp(left, operator, right):
                return self._binary(ast.BinOp(_A, operator, _B), left, right)
            case ast.Compare(left, [ast.In()], [right]):
                return Node("operator", "__contains__", (self._receiver(right), self._value(left)))
            case ast.Compare(left, [comparison], [right]):
                return self._binary(ast.Compare(_A, [comparison], [_B]), left, right)
        raise NotLiteral

    def _binary(self, pattern: ast.expr, left: ast.expr, right: ast.expr) -> Node:
        if (template := ast.unparse(pattern)) not in _BY_TEMPLATE:
            raise NotLiteral
        return Node("operator", _BY_TEMPLATE[template], (self._receiver(left), self._value(right)))

    def _call(self, node: ast.Call) -> Node:
        keywords = tuple(keyword.arg or "" for keyword in node.keywords)
        if not all(keywords):
            raise NotLiteral
        function = node.func
        if name := self._global(function):
            head = Node("call", name)
        elif isinstance(function, ast.Attribute):
            head = Node("method", function.attr, (self._receiver(function.value),))
        else:
            head = Node("invoke", "", (self._receiver(function),))
        args = map(self._value, [*node.args, *(keyword.value for keyword in node.keywords)])
        return Node(head.kind, head.name, (*head.args, *args), keywords)

    def _global(self, node: ast.expr) -> str | None:
        """The importable name of a function, a class, or an attribute of a class."""
        if name := name_of(self._object(node)):
            return name
        if isinstance(node, ast.Attribute) and isinstance(owner := self._object(node.value), type):
            return (name := name_of(owner)) and f"{name}.{node.attr}"
        return None

    def _object(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name) and node.id not in self._variables:
            return plain(self._names.get(node.id))
        if isinstance(node, ast.Attribute):
            owner = self._object(node.value)
            if isinstance(owner, types.ModuleType):
                return plain(vars(owner).get(node.attr))
        return None


def _is_action(value: Value) -> bool:
    return isinstance(value, Node) and value.kind in ("call", "method", "invoke", "get", "operator")


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _bound_names(arguments: ast.arguments) -> set[str]:
    return {a.arg for a in ast.walk(arguments) if isinstance(a, ast.arg)} | set(vars(builtins))
