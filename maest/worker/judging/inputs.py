"""What is unusual about a case's values, and the cases next to it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any, cast

from ...core.cases import COLLECTIONS, Node, Steps, Value, call, places, put, walk, with_args
from ...core.helpers import MODULE
from ..program.loading import resolve

Path = tuple[int, ...]

DATES = ("datetime:date", "datetime:datetime", "datetime:time")
_VALUE = re.compile(r"(datetime|decimal|fractions|pathlib|uuid|re):|builtins:(?!slice)")


def leaves(steps: tuple[Value, ...]) -> Iterator[tuple[Path, Value]]:
    """Numbers, texts and collections. A date or a decimal is one value, not its parts."""
    whole: Path = (-1,)
    for path, value in places(steps):
        if path[: len(whole)] != whole:
            whole = (
                path
                if getattr(value, "name", "") in (*DATES, "decimal:Decimal", "datetime:timedelta")
                else whole
            )
            if (
                path == whole
                or not isinstance(value, Node)
                or value.kind in (*COLLECTIONS, "bytes")
            ):
                yield path, value


def oddity(value: Value) -> str:
    """Empty for an ordinary value."""
    match value:
        case None:
            return "none"
        case bool():
            return ""
        case int() | float():
            return (
                "infinite"
                if value != value or value in (math.inf, -math.inf)
                else "zero"
                if not value
                else "negative" * (value < 0)
            )
        case str(text) | Node("bytes", text):
            return "empty" * (not text.strip())
        case Node("call", "decimal:Decimal", [str(text)]):
            return "zero" if not text.strip("+-0._ ") else "negative" * text.startswith("-")
        case Node("call", "datetime:timedelta", parts):
            return "zero" if not any(parts) else "negative" * ("negative" in map(oddity, parts))
    return "empty" * (value.kind in COLLECTIONS and not value.args)


def ordinary(value: Value) -> list[Value]:
    """What may stand in for an odd value."""
    match value:
        case int() | float():
            return [type(value)(2)]
        case str():
            return ["abc"]
        case Node("bytes"):
            return [Node("bytes", "abc")]
        case Node("call", name):
            return [call(name, "2" if "Decimal" in name else 2)]
        case Node(kind):
            items: list[Value] = [1, "a", Node("list", "", (1,))]
            return [
                with_args(value, ("a", item) if kind == "dict" else (item, item)) for item in items
            ]
    return []


def passes_code(steps: Steps) -> bool:
    """Whether it hands over a function or a class, or calls one of which nothing is known."""
    nodes = (value for _, value in places(steps) if isinstance(value, Node))
    return any(
        n.kind in ("lambda", "returning", "invoke")
        or n.name == "__next__"
        or (n.kind == "name" and n.name.startswith("builtins:"))
        for n in nodes
    )


def passes_objects(steps: Steps) -> bool:
    """Whether an argument is more than a value. Nothing says which objects go together.

    The object that a step acts on is no argument, and nor is its like across `+` or `<`.
    """

    def is_object(part: Value) -> bool:
        is_made = isinstance(part, Node) and part.kind in ("ref", "call", "method", "get")
        return is_made and not _makes_a_value(origin_of(part))

    def origin_of(part: Any) -> Node:
        return steps[int(part.name)] if part.kind == "ref" else cast(Node, part)

    for step in steps:
        args = step.args if step.kind in ("call", *COLLECTIONS) else step.args[1:]
        is_between_peers = step.kind == "operator" and not re.search("item|contains", step.name)
        if is_between_peers and all(map(is_object, step.args)):
            args = args if len({origin_of(arg).name for arg in step.args}) > 1 else ()
        if any(is_object(part) for arg in args for part in walk(arg)):
            return True
    return False


def _makes_a_value(node: Node) -> bool:
    """A record is one, as its annotations say all that it may hold."""
    made = resolve(node.name) if node.kind == "call" else None
    is_record = isinstance(made, type) and (is_dataclass(made) or issubclass(made, tuple))
    return is_record or bool(_VALUE.match(node.name))


def file_contents(steps: Steps) -> list[Path]:
    """Where the text of each file that it makes is."""
    makers = f"{MODULE}:file_with", f"{MODULE}:folder_with"
    return [(*path, 0) for path, value in places(steps) if getattr(value, "name", "") in makers]


def with_floats(steps: Steps, promoted: set[tuple[str, int, int]]) -> Steps:
    """With a float for each int that stands for one; see `Validity.promoted`."""
    calls = [(path, node) for path, node in places(steps) if isinstance(node, Node)]
    for path, node in calls:
        for index, arg in enumerate(node.args):
            if type(arg) is int and (node.name, index, arg) in promoted:
                steps = put(steps, (*path, index), float(arg))
    return steps


def magnitude(steps: Steps) -> float:
    """The largest of its finite numbers."""
    numbers = (abs(value) for _, value in leaves(steps) if isinstance(value, int | float))
    return max((number for number in numbers if number < math.inf), default=0)


def length(steps: Steps) -> int:
    sizes = (
        len(v) if isinstance(v, str) else len(v.args or v.name * (v.kind == "bytes"))
        for _, v in leaves(steps)
        if isinstance(v, str | Node)
    )
    return max(sizes, default=0)


def _next_to(value: Value) -> list[Value]:
    match value:
        case None | bool():
            return []
        case int() | float():
            return [
                n
                for n in (value + 1, value - 1, value * 2, value + 2)
                if n and (n > 0 or value < 0)
            ]
        case str(text):
            changed = [
                text + "a",
                text + "1",
                text[:-1],
                text[1:],
                "a" + text[1:],
                text[:-1] + "a",
                "abc",
            ]
            return [other for other in dict.fromkeys(changed) if other and other != text]
        case Node("bytes", text):
            return [Node("bytes", str(other)) for other in _next_to(text)]
        case Node("call", name, args) if name in DATES and args[2:]:
            return [with_args(value, (*args[:2], day, *args[3:])) for day in _next_to(args[2])[:2]]
        case Node(kind, _, args) if args and kind in ("list", "tuple"):
            return [
                with_args(value, items) for items in (args * 2, args + args[:1], args[1:]) if items
            ]
    return ordinary(value)


def neighbours(steps: Steps, kind: type = object) -> Iterator[list[Steps]]:
    """For each value of the case, the cases that differ a little in that one."""
    for path, value in leaves(steps):
        if isinstance(value, kind) and (others := _next_to(value)):
            yield [put(steps, path, other) for other in others]
