"""Makes values of a given shape, and the arguments of an operation."""

from __future__ import annotations

import datetime
import decimal
import enum
import os
import pathlib
import sys
from collections import defaultdict
from random import Random

from ...core.cases import SIGNATURES, Node, Value, call, encode
from ..program.catalog import Catalog
from ..program.literals import NotLiteral, literal
from ..program.naming import name_of
from ..program.operations import Operation, Parameter
from ..program.shapes import ANY, BOOL, BYTES, CALLABLE, DICT, FLOAT, INT, LIST, NONE, STR, Shape
from ..program.usage import NUMBERS, PAIRS, ROWS
from . import stand_ins
from .scalars import Scalars
from .standard import MAKERS

_SCALARS = (INT, INT, INT, INT, STR, STR, STR, FLOAT, BOOL, NONE)
_ANYTHING = (
    *_SCALARS * 2,
    *(LIST, LIST, LIST, NUMBERS, PAIRS, ROWS, DICT, DICT, CALLABLE, CALLABLE, BYTES),
    *(Shape(kind, (ANY,)) for kind in ("tuples", "iterator", "set")),
    *(Shape("class", cls=cls) for cls in (datetime.timedelta, datetime.datetime, decimal.Decimal)),
    Shape("class", cls=datetime.date),
    Shape("own"),
)
_BODIES = {
    "x": ("x", "x", "x % 2", "x > 1", "x * 2", "x[0]", "-x", "x + 1"),
    "a, b": ("a + b", "a + b", "a < b", "a * b", "b"),
    "a, b, c": ("c + 1", "c + 3", "(a, b, c)", "b"),
}
# By the number of their arguments.
_FUNCTIONS: dict[int | None, list[Node]] = {
    count: [Node("lambda", f"lambda {names}: {body}") for body in bodies]
    for count, (names, bodies) in enumerate(_BODIES.items(), 1)
}
_FUNCTIONS[1] += [
    Node("name", f"builtins:{name}") for name in ("len", "str", "int", "list", "bool")
]
# Each call gives a later number, as a clock or a source of ids would.
_FUNCTIONS[0] = [Node("get", "__next__", (call("itertools:count", 1, n),)) for n in (1, 1, 10)]
_FUNCTIONS[0] += [Node("name", "builtins:list")]
_FUNCTIONS[None] = [
    *_FUNCTIONS[1],
    _FUNCTIONS[2][0],
    *[Node("lambda", "lambda *args, **kwargs: args")] * 2,
]
_CLASSES = tuple(Node("name", f"builtins:{name}") for name in ("int", "str", "list", "dict"))
_PATTERNS = ("a", r"\d+", r"(\w+)", r"(a)(b)", r"(?P<word>\w+)", r"(?P<first>a)(b)")
_LENGTHS = (0, 1, 1, 2, 2, 3, 3, 4, 5, 8)
_DEPTH = 4
_REMEMBERED = 24
# Code that compares two arguments has a boundary where they are equal.
_EQUAL_ARGUMENTS = 0.15


class Values(Scalars):
    def __init__(self, catalog: Catalog, rng: Random) -> None:
        super().__init__(rng)
        self.catalog = catalog
        self.own_classes: list[type] = []
        # Arguments that a parameter has taken without complaint, and calls that gave a class.
        self.accepted: dict[Parameter, list[Value]] = defaultdict(list)
        self.instances: dict[type, list[Node]] = defaultdict(list)
        self._subclasses: dict[type, list[Operation]] = {}

    def remember(self, known: list[Value] | list[Node] | list[str], value: Value) -> None:
        if len(known) < _REMEMBERED:
            known.append(value)  # type: ignore[arg-type]
        else:
            known[self.below(_REMEMBERED)] = value  # type: ignore[assignment]

    def step(self, operation: Operation, receiver: Value = None, depth: int = 0) -> Node:
        signature = operation.signature
        args: list[Value] = []
        named: dict[str, Value] = {}
        optional = self.pick((0.0, 0.2, 0.5, 0.9))
        more = self.pick((0, 1, 1, 2, 2, 3)) if signature.more else 0
        unbroken = True
        for parameter in signature.parameters:
            needs_position = parameter.by_position and (more > 0 or not parameter.by_name)
            if not (parameter.required or (more and needs_position) or self.random() < optional):
                unbroken = False
            elif unbroken and parameter.by_position and (parameter.required or needs_position):
                args.append(self.argument(parameter, depth))
            elif parameter.by_name:
                named[parameter.name] = self.argument(parameter, depth)
        if signature.more:
            args += [self.argument(signature.more, depth) for _ in range(more)]
        while signature.more_named and self.random() < 0.3:
            named[self.keyword()] = self.argument(signature.more_named, depth)
        if len(args) > 1 and self.random() < _EQUAL_ARGUMENTS:
            one, other = self.pick(args), self.below(len(args))
            if getattr(one, "name", type(one)) == getattr(args[other], "name", type(args[other])):
                args[other] = one
        return operation.step(receiver, args + list(named.values()), list(named))

    def keyword(self) -> str:
        return self.constant("keys", ("a", "b")) if self.random() < 0.8 else self.pick("ab")

    def argument(self, parameter: Parameter, depth: int = 0) -> Value:
        roll = self.random()
        if roll < 0.3 and (accepted := self.accepted.get(parameter)):
            return self.pick(accepted)
        if parameter.place and roll < 0.7:
            options = (
                parameter.declared.parts
                if parameter.declared.kind == "union"
                else [parameter.declared]
            )
            made = self.make(parameter.place)
            if any(shape in (ANY, STR) for shape in options) and (
                parameter.declared is not ANY or roll < 0.6
            ):
                return made
            if parameter.declared is ANY or any(
                shape.cls in (pathlib.Path, os.PathLike) for shape in options
            ):
                return call("pathlib:Path", made)
        if parameter.declared is not ANY:
            # Now and then the wrong type, to reach the code's own check for it.
            return self.make(parameter.declared if roll < 0.97 else ANY, depth)
        if parameter.guesses and roll < 0.82:
            return self.make(self.pick(parameter.guesses), depth)
        return self.make(ANY, depth)

    def make(self, shape: Shape, depth: int = 0) -> Value:
        match shape.kind:
            case "int":
                return self.integer()
            case "str":
                return self.text()
            case "any":
                return self.make(self.pick(_ANYTHING if depth < 2 else _SCALARS), depth)
            case "float":
                return self.real() if self.random() < 0.65 else self.integer()
            case "bool":
                return self.random() < 0.5
            case "none":
                return None
            case "union":
                return self.make(self.pick(shape.parts), depth)
            case "bytes":
                return Node("bytes", self.text().encode(errors="replace").decode("latin-1"))
            case "literal":
                return as_value(self.pick(shape.values))
            case "class":
                return self.instance(shape.cls, depth)
            case "own":
                return self.instance(self.pick(self.own_classes), depth) if self.own_classes else 0
            case "callable":
                count = shape.values[0] if shape.values and shape.values[0] in _FUNCTIONS else None
                if self.random() < (0.65 if shape.parts[0] is ANY else 0.3):
                    return self.pick(_FUNCTIONS[count])
                return Node("returning", SIGNATURES[count], (self.make(shape.parts[0], depth + 2),))
            case "returning":
                return Node("returning", "", (self.make(shape.parts[0], depth + 1),))
            case "pattern":
                return self.pick(_PATTERNS)
            case "file" | "folder":
                return stand_ins.a_file(self, shape.kind == "folder")
            case "look-alike":
                return stand_ins.look_alike(
                    self, dict(zip(shape.values, shape.parts, strict=True)), depth, shape.cls
                )
            case "type":
                name = shape.parts[0].kind == "class" and name_of(shape.parts[0].cls)
                return Node("name", name) if name else self.pick(_CLASSES)
        return self._collection(shape, depth + 1)

    def _collection(self, shape: Shape, depth: int) -> Node:
        if shape.kind == "tuple":
            return Node("tuple", "", tuple(self.make(part, depth) for part in shape.parts))
        if shape.kind == "record":
            fields = zip(shape.values, shape.parts, strict=True)
            kept = self.pick((1.0, 1.0, 0.6))
            return _dictionary(
                [(name, self.make(part, depth)) for name, part in fields if self.random() < kept]
            )
        length = self.pick(_LENGTHS[: 10 if depth == 1 else 6]) if depth <= _DEPTH else 0
        item = self._uniform(shape.parts[-1], depth)
        if shape.kind == "dict":
            pairs = [(self.key(shape.parts[0]), self.make(item, depth)) for _ in range(length)]
            return _dictionary(pairs[:4])
        if shape.kind in ("set", "frozenset"):
            members = {
                encode(key): key for key in (self.key(shape.parts[0]) for _ in range(length))
            }
            # Only integers keep their order in a set from one run to the next.
            ordered = all(type(member) is int for member in members.values())
            made = Node("set", "", tuple(members.values())[: None if ordered else 1])
            return made if shape.kind == "set" else call("builtins:frozenset", made)
        items = tuple(self.make(item, depth) for _ in range(length))
        made = Node("tuple" if shape.kind == "tuples" else "list", "", items)
        return call("builtins:iter", made) if shape.kind == "iterator" else made

    def _uniform(self, item: Shape, depth: int) -> Shape:
        """Real collections mostly hold one type."""
        if item is ANY and self.random() < 0.85:
            return self.pick(_SCALARS[:8] if self.random() < 0.8 or depth > 1 else _ANYTHING)
        return item

    def key(self, shape: Shape) -> Value:
        if shape.kind not in ("any", "str"):
            return self.make(shape, _DEPTH)
        roll = self.random()
        if shape.kind == "any" and roll < 0.3:
            return self.below(4)
        return self.keyword() if roll < 0.85 else self.token()

    def instance(self, cls: type, depth: int = 0) -> Value:
        if factory := self.catalog.factories.get(cls):
            return self.step(factory, depth=depth + 1)
        if maker := MAKERS.get(cls) or stand_ins.SCIENTIFIC.get(
            (cls.__module__.partition(".")[0], cls.__name__)
        ):
            return maker(self)
        if getattr(cls, "_is_protocol", False) and depth <= _DEPTH:
            return stand_ins.for_protocol(self, cls, depth)
        if issubclass(cls, enum.Enum):
            return as_value(self.pick(list(cls) or [None]))
        known = self.instances.get(cls)
        if known and (self.random() < 0.5 or depth > _DEPTH):
            return self.pick(known)
        if depth > _DEPTH or not (makers := self._makers(cls)):
            is_abstract = depth <= _DEPTH and self.catalog.needs_completing(cls)
            return stand_ins.for_abstract(self, cls, depth) if is_abstract else None
        return self.step(self.pick(makers), depth=depth + 1)

    def _makers(self, cls: type) -> list[Operation]:
        if cls not in self._subclasses:
            is_standard = cls.__module__.partition(".")[0] in sys.stdlib_module_names
            is_foreign = is_standard and cls not in self.catalog.classes
            family = [other for other in self.catalog.classes if cls in other.__mro__[1:]]
            if not is_foreign or issubclass(cls, Exception):
                family += [cls] * (1 + len(family))
            constructors = [op for op in map(self.catalog.constructor, family) if op]
            producers = self.catalog.producers.get(cls, [])
            self._subclasses[cls] = constructors * (1 + len(producers)) + producers
        return self._subclasses[cls]

    def receiver(self, cls: type) -> Node | None:
        """A step that is meant to give an instance of exactly this class."""
        known = self.instances.get(cls)
        if known and self.random() < 0.5:
            return self.pick(known)
        constructor = self.catalog.factories.get(cls) or self.catalog.constructor(cls)
        made = (
            self.step(constructor) if constructor and self.random() < 0.85 else self.instance(cls)
        )
        return made if isinstance(made, Node) else None


def as_value(value: object) -> Value:
    try:
        return literal(value)
    except NotLiteral:
        return None


def _dictionary(pairs: list[tuple[Value, Value]]) -> Node:
    return Node("dict", "", tuple(part for pair in dict(pairs).items() for part in pair))
