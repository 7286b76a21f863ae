"""Makes values that have no constructor to call: files, look-alikes, arrays and frames."""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING

from ...core.cases import Node, Value, call
from ...core.helpers import MODULE
from ..program.naming import name_of
from ..program.proxies import annotated_in, plain
from ..program.shapes import ANY, FLOAT, INT, STR, Shape, shape_of
from ..program.usage import guesses_by_name

if TYPE_CHECKING:
    from .values import Values

_SUFFIXES = (".txt", ".txt", ".csv", ".json")


def _content(values: Values, suffix: str) -> str:
    keys = list(dict.fromkeys(values.keyword() for _ in range(6)))
    if suffix == ".json":
        return json.dumps({key: values.pick((values.integer(), values.token())) for key in keys})
    if suffix == ".csv":
        rows = [[str(values.integer()) for _ in keys] for _ in range(values.below(3))]
        return "".join(",".join(row) + "\n" for row in [keys, *rows])
    return "\n".join(values.text() for _ in range(1 + values.below(3)))


def a_file(values: Values, in_folder: bool = False) -> Value:
    mentioned = [t for t in values.near.texts if t[:1] == "." and t[1:].isalnum()]
    suffix = values.pick([*_SUFFIXES, *mentioned * 2])
    if values.random() < 0.15:
        return "absent" + suffix * (not in_folder)
    helper = "folder_with" if in_folder else "file_with"
    return call(f"{MODULE}:{helper}", _content(values, suffix), Node("fixed", f"data{suffix}"))


def look_alike(
    values: Values, members: dict[str, Shape], depth: int, cls: type = SimpleNamespace
) -> Node:
    made = tuple(values.make(shape, depth + 1) for shape in members.values())
    return Node("call", name_of(cls) or "types:SimpleNamespace", made, tuple(members))


def members_of(cls: type, names: list[str]) -> dict[str, Shape]:
    scope = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    found = {}
    for name in names:
        member = plain(inspect.getattr_static(cls, name, None))
        function = getattr(member, "fget", member)
        result = shape_of(getattr(function, "__annotations__", {}).get("return", object), scope)
        if inspect.isfunction(member):
            found[name] = Shape("returning", (result,))
        else:
            stated = getattr(cls, "__annotations__", {}).get(name)
            found[name] = shape_of(stated, scope) if stated else result
    return found


def for_protocol(values: Values, cls: type, depth: int) -> Value:
    bases = [base for base in cls.__mro__ if getattr(base, "_is_protocol", False)]
    names = [n for base in bases for n in (*vars(base), *annotated_in(base))]
    public = [name for name in dict.fromkeys(names) if name[0] != "_"]
    fitting = [
        c
        for c in values.catalog.classes
        if c not in bases and public and all(hasattr(c, n) for n in public)
    ]
    if fitting and values.random() < 0.6:
        return values.instance(values.pick(fitting), depth)
    if "__call__" in names:
        return values.make(members_of(cls, ["__call__"])["__call__"], depth)
    return look_alike(values, members_of(cls, public), depth) if public else values.make(ANY, 1)


def for_abstract(values: Values, cls: type, depth: int) -> Value:
    if not (name := name_of(cls)):
        return None
    members = members_of(cls, sorted(cls.__abstractmethods__))  # type: ignore[attr-defined]
    parts = [
        part
        for key, shape in members.items()
        for part in (Node("fixed", key), values.make(shape, depth + 1))
    ]
    made = values.step(values.catalog.construction(cls), depth=depth)
    args = Node("name", name), Node("dict", "", tuple(parts)), *made.args
    return Node("call", f"{MODULE}:completed", args, made.keywords)


def _column(values: Values, shape: Shape, length: int) -> Node:
    return Node("list", "", tuple(values.make(shape) for _ in range(length)))


def _array(values: Values) -> Node:
    shape, length = values.pick((FLOAT, FLOAT, INT)), values.pick((0, 1, 2, 3, 3, 4, 5))
    rows = tuple(_column(values, shape, length) for _ in range(values.pick((length, 2, 3))))
    return call(
        "numpy:array",
        Node("list", "", rows) if values.random() < 0.35 else _column(values, shape, length),
    )


def _frame(values: Values) -> Node:
    length = values.pick((0, 1, 2, 3, 3, 4))
    known = [*values.near.keys, *(text for text in values.near.texts if text.isidentifier())]
    names = [name for name in dict.fromkeys(known) if values.random() < 0.9][:8] or ["a", "b"]
    columns = (
        _column(
            values, values.pick(guesses_by_name(n) or (INT, INT, INT, FLOAT, FLOAT, STR)), length
        )
        for n in names
    )
    parts = tuple(part for pair in zip(names, columns, strict=True) for part in pair)
    return call("pandas:DataFrame", Node("dict", "", parts))


# By top-level package and class, as the worker must not import these itself.
SCIENTIFIC: dict[tuple[str, str], Callable[[Values], Value]] = {
    ("numpy", "ndarray"): _array,
    ("pandas", "DataFrame"): _frame,
    ("pandas", "Series"): lambda v: call(
        "pandas:Series", _column(v, v.pick((INT, FLOAT)), v.below(5))
    ),
}
