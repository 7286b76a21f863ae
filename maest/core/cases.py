"""A test case is a sequence of steps, each an expression tree.

One representation serves search, shrinking, replay and the written tests. Its JSON text is both
its identity and its form in messages.
"""

from __future__ import annotations

import ast
import json
import keyword
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from .operators import OPERATORS


class Node(NamedTuple):
    """An expression other than a JSON literal. The last `len(keywords)` arguments are named.

    | kind                | name              | args                      |
    |---------------------|-------------------|---------------------------|
    | list, tuple, set    |                   | the items                 |
    | dict                |                   | key, value, key, value... |
    | bytes               | Latin-1 text      |                           |
    | fixed               | text never varied |                           |
    | clock               | moment, modules   |                           |
    | name                | `module:qualname` |                           |
    | lambda              | its source        |                           |
    | returning           | its parameters    | what the function returns |
    | ref                 | an earlier step   |                           |
    | call                | `module:qualname` | the arguments             |
    | method, get, assign | the attribute     | the object, then the rest |
    | invoke              |                   | a callable, then the rest |
    | operator            | such as `__add__` | the operands              |
    """

    kind: str
    name: str = ""
    args: tuple[Value, ...] = ()
    keywords: tuple[str, ...] = ()

    @property
    def first_named(self) -> int:
        """The position of the first argument that is passed by keyword."""
        return len(self.args) - len(self.keywords)


Value: TypeAlias = "bool | int | float | str | Node | None"
Steps: TypeAlias = "tuple[Node, ...]"

COLLECTIONS = frozenset({"list", "tuple", "set", "dict"})
CALLS = frozenset({"call", "method", "invoke"})

# A step that gives an iterator takes at most this many items, since it may never end.
ITEMS_TAKEN = 20

# By their number, the parameters of a function that a case makes up.
SIGNATURES = {None: "", 0: " ", 1: "_", 2: "_a, _b", 3: "_a, _b, _c"}

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def ref(step: int) -> Node:
    return Node("ref", str(step))


def call(name: str, /, *args: Value, **named: Value) -> Node:
    return Node("call", name, (*args, *named.values()), tuple(named))


def with_args(node: Node, args: tuple[Value, ...]) -> Node:
    return Node(node.kind, node.name, args, node.keywords)


def replaced(items: tuple[Any, ...], index: int, item: Any) -> tuple[Any, ...]:
    return (*items[:index], item, *items[index + 1 :])


def without_argument(node: Node, index: int) -> Node:
    named = index - node.first_named
    keywords = node.keywords[:named] + node.keywords[named + 1 :] if named >= 0 else node.keywords
    return Node(node.kind, node.name, node.args[:index] + node.args[index + 1 :], keywords)


def walk(value: Value) -> Iterator[Value]:
    yield value
    if isinstance(value, Node):
        for arg in value.args:
            yield from walk(arg)


def places(steps: tuple[Value, ...]) -> Iterator[tuple[tuple[int, ...], Value]]:
    """Each step, and each value within one, with the positions that lead to it."""
    for index, value in enumerate(steps):
        yield (index,), value
        if isinstance(value, Node):
            yield from (((index, *path), part) for path, part in places(value.args))


def put(steps: tuple[Any, ...], path: tuple[int, ...], value: Value) -> tuple[Any, ...]:
    if path[1:]:
        value = with_args(steps[path[0]], put(steps[path[0]].args, path[1:], value))
    return replaced(steps, path[0], value)


def hoisted(steps: Steps, *positions: int) -> Steps:
    """With these arguments of the last step as steps of their own, so that they can be seen."""
    for position in positions:
        arg = steps[-1].args[position]
        if isinstance(arg, Node) and arg.kind != "ref":
            last = with_args(steps[-1], replaced(steps[-1].args, position, ref(len(steps) - 1)))
            steps = (*steps[:-1], arg, last)
    return steps


def refs_in(value: Value) -> set[int]:
    return {int(part.name) for part in walk(value) if isinstance(part, Node) and part.kind == "ref"}


def shifted(node: Node, start: int, by: int) -> Node:
    """The node with its references to steps from `start` on moved by `by`."""
    if node.kind == "ref":
        return ref(int(node.name) + by) if int(node.name) >= start else node
    if not node.args:
        return node
    args = [shifted(arg, start, by) if isinstance(arg, Node) else arg for arg in node.args]
    return with_args(node, tuple(args))


def related_steps(steps: Steps, chosen: Iterable[int]) -> tuple[Steps, list[int]]:
    """Only those that made or used the chosen ones' objects; and where the chosen ones then are."""
    positions = list(chosen)
    needed = set(positions)
    known = 0
    while len(needed) > known:
        known = len(needed)
        needed |= {r for index in needed for r in refs_in(steps[index])}
        needed |= {index for index, step in enumerate(steps) if refs_in(step) & needed}
    for index in sorted(set(range(len(steps))) - needed, reverse=True):
        if shorter := without_step(steps, index):
            steps, positions = shorter, [at - (at > index) for at in positions]
    return steps, positions


def without_step(steps: Steps, index: int) -> Steps | None:
    """The case without one step, or None if a later step needs it."""
    later = steps[index + 1 :]
    if any(index in refs_in(step) for step in later):
        return None
    return steps[:index] + tuple(shifted(step, index, -1) for step in later)


def decode(text: str) -> Steps:
    """Reads a case. Raises ValueError unless every name in it is safe to write as source."""
    data = json.loads(text)
    if not isinstance(data, list) or not data or not all(isinstance(s, list) for s in data):
        raise ValueError("a case is a list of one or more steps")
    return tuple(_node(step, index) for index, step in enumerate(data))


def decode_value(text: str, steps: int = 0) -> Value:
    return _value(json.loads(text), steps)


def is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)


def _value(data: Any, steps: int) -> Value:
    if data is None or isinstance(data, (bool, int, float, str)):
        return data
    return _node(data, steps)


def _node(data: Any, steps: int) -> Node:
    match data:
        case [str(kind), str(name), list(args), list(keywords)] if (
            len(keywords) <= (len(args) if kind in CALLS else 0)
            and all(map(is_name, keywords))
            and _is_well_formed(kind, name, len(args), steps)
        ):
            return Node(kind, name, tuple(_value(arg, steps) for arg in args), tuple(keywords))
    raise ValueError(f"not a step or a value: {str(data)[:80]}")


def _is_well_formed(kind: str, name: str, count: int, steps: int) -> bool:
    match kind:
        case "list" | "tuple" | "set":
            return True
        case "dict":
            return count % 2 == 0
        case "bytes":
            return max(name, default="") <= "\xff"
        case "name" | "call":
            module, _, qualname = name.partition(":")
            return all(map(is_name, [*module.split("."), *qualname.split(".")]))
        case "fixed" | "clock":
            return count == 0
        case "lambda":
            return _is_lambda(name)
        case "ref":
            return name.isdecimal() and int(name) < steps
        case "returning":
            return count == 1 and name in SIGNATURES.values()
        case "invoke":
            return count >= 1
        case "method":
            return is_name(name) and count >= 1
        case "get" | "assign":
            return is_name(name) and count == (1 if kind == "get" else 2)
        case "operator":
            return name in OPERATORS and count == OPERATORS[name].operands
    return False


def _is_lambda(source: str) -> bool:
    try:
        body = ast.parse(source, mode="eval").body
    except SyntaxError:
        return False
    return isinstance(body, ast.Lambda)
