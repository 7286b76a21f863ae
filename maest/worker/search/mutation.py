"""Small changes to a case: to a value, to a call's arguments, or to the sequence of calls."""

from __future__ import annotations

from typing import Any

from ...core.cases import (
    CALLS,
    COLLECTIONS,
    Node,
    Steps,
    Value,
    ref,
    refs_in,
    replaced,
    shifted,
    walk,
    with_args,
    without_argument,
    without_step,
)
from ...core.helpers import MODULE
from ..program.literals import NotLiteral, literal
from ..program.operations import Operation
from ..program.shapes import ANY, INT, STR, Shape
from .trials import Trial, Trials
from .values import Values

MOST_STEPS = 10
_MOST_ITEMS = 24


class Mutator:
    def __init__(self, values: Values, trials: Trials) -> None:
        self._values = values
        self._trials = trials
        self._catalog = values.catalog
        self._random, self._pick, self._below = values.random, values.pick, values.below
        self._on_class: dict[type, list[Operation]] = {}

    def mutated(self, parent: Trial) -> Steps:
        steps, roll = parent.steps, self._random()
        if roll < 0.3 and (grown := self._with_new_step(parent)):
            return grown
        if roll < 0.33 and 1 < len(steps) < MOST_STEPS and steps[-1].kind != "call":
            # The same again, as when something is added twice.
            return (*steps, steps[1 + self._below(len(steps) - 1)])
        if roll < 0.37 and len(steps) > 2:
            return without_step(steps, self._below(len(steps) - 1)) or steps
        for _ in range(self._pick((1, 1, 1, 2, 2, 4))):
            index = len(steps) - 1 if self._random() < 0.5 else self._below(len(steps))
            operation = self._trials.operation(parent.steps[index], parent.classes)
            steps = replaced(
                steps, index, self._call(steps[index], operation, steps[: index + 1], 0)
            )
        return steps

    def followed_by(self, steps: Steps, operation: Operation, receiver: int) -> Steps:
        step = self._values.step(operation, ref(receiver))
        # What is put in under a key is mostly looked up under the same.
        keyed = [s.args[1] for s in steps if s.kind in ("method", "operator") and len(s.args) > 1]
        if len(step.args) > 1 and (roll := self._random()) < 0.6:
            is_key = keyed and roll < 0.4 and not operation.reflected
            step = (
                with_args(step, replaced(step.args, 1, self._pick(keyed)))
                if is_key
                else self._reusing(step, operation, steps)
            )
        return (*steps, step)

    def prepared(self, made: Node, cls: type, last: Operation) -> Steps:
        """A new object, filled by a few of its other operations before the last."""
        steps: Steps = (made,)
        for _ in range(self._pick((1, 2, 2, 3, 4)) if self._operations(cls) else 0):
            steps = self.followed_by(steps, self._pick(self._operations(cls)), 0)
        return self.followed_by(steps, last, 0)

    def _with_new_step(self, parent: Trial) -> Steps | None:
        steps = parent.steps
        objects = [index for index, cls in enumerate(parent.classes) if self._operations(cls)]
        if not objects or len(steps) >= MOST_STEPS:
            return None
        receiver = self._pick(objects)
        operation = self._pick(self._operations(parent.classes[receiver]))
        finished = len(parent.classes)
        last = finished if receiver == len(steps) - 1 or self._random() < 0.2 else len(steps) - 1
        position = last if self._random() < 0.6 else receiver + 1 + self._below(last - receiver)
        later = (shifted(step, position, 1) for step in steps[position:])
        return (*self.followed_by(steps[:position], operation, receiver), *later)

    def _operations(self, cls: type) -> list[Operation]:
        if cls not in self._on_class:
            operations = self._catalog.operations_on(cls)
            # Steps that take a value are the ones that build up state.
            takers = [op for op in operations if len(op.signature.parameters) > 0]
            setters = [op for op in takers if op.kind == "assign" or op.name == "__setitem__"]
            self._on_class[cls] = operations + takers + setters * (len(operations) // 3)
        return self._on_class[cls]

    def _reusing(self, step: Node, operation: Operation | None, steps: Steps) -> Node:
        """Passes a value that the case already has, as when a key is set and then read."""
        index = self._below(len(step.args))
        if _is_receiver(step, operation, index):
            index = len(step.args) - 1 - index
            if _is_receiver(step, operation, index):
                return step
        source = self._pick(steps)
        if not source.args:
            return step
        value = self._pick(source.args)
        if isinstance(value, Node) and value.kind in COLLECTIONS and self._random() < 0.7:
            value = self._pick(list(walk(value)))
        return with_args(step, replaced(step.args, index, value))

    def _call(self, step: Node, operation: Operation | None, steps: Steps, depth: int) -> Node:
        values, roll = self._values, self._random()
        if operation and step.kind in CALLS and (roll < 0.2 or not step.args):
            return self._with_other_arguments(step, operation, depth)
        if not step.args:
            return step
        if step.name.startswith(MODULE):
            # Neither a file's name nor a class is to be varied.
            index = 0 if step.name.endswith("_with") else 1 + self._below(len(step.args) - 1)
            return (
                step
                if refs_in(step)
                else with_args(
                    step, replaced(step.args, index, self._value(step.args[index], ANY, depth))
                )
            )
        if roll < 0.28 and steps:
            return self._reusing(step, operation, steps)
        index = self._below(len(step.args))
        if _is_receiver(step, operation, index):
            index = self._below(len(step.args))
            if _is_receiver(step, operation, index):
                return step
        parameter = operation.parameter_at(step, index) if operation else None
        if parameter and roll < 0.58:
            value = values.argument(parameter, depth)
        else:
            value = self._value(step.args[index], parameter.declared if parameter else ANY, depth)
        return with_args(step, replaced(step.args, index, value))

    def _with_other_arguments(self, step: Node, operation: Operation, depth: int) -> Node:
        """Adds or drops an optional argument."""
        values, signature = self._values, operation.signature
        given = [operation.parameter_at(step, index) for index in range(len(step.args))]
        absent = [p for p in signature.parameters if p.by_name and p not in given]
        roll = self._random()
        if step.keywords and roll < 0.25:
            return without_argument(step, len(step.args) - 1 - self._below(len(step.keywords)))
        if (absent or signature.more_named) and roll < 0.8:
            parameter = self._pick([*absent, *filter(None, [signature.more_named])])
            name = values.keyword() if parameter is signature.more_named else parameter.name
            if name not in step.keywords:
                args = (*step.args, values.argument(parameter, depth))
                return Node(step.kind, step.name, args, (*step.keywords, name))
        receiver = step.args[0] if operation.owner else None
        return values.step(operation, receiver, depth)

    def _value(self, value: Value, shape: Shape, depth: int) -> Value:
        values = self._values
        if shape.kind == "union":
            shape = self._pick(shape.parts)
        if isinstance(value, bool):
            return not value
        if shape.kind == "literal" or value is None:
            return values.make(shape, depth)
        if isinstance(value, str):
            return values.varied_text(value)
        if not isinstance(value, Node):
            return values.varied_number(value)
        if value.kind in COLLECTIONS:
            return self._collection(value, shape, depth + 1)
        if value.kind == "bytes":
            text = values.varied_text(value.name).encode("latin-1", "replace")
            return Node("bytes", text.decode("latin-1"))
        if value.kind == "fixed":
            return value
        if value.kind == "get":
            return values.make(shape, depth)
        if value.args:
            return self._call(value, self._catalog.operation(value, ()), (), depth + 1)
        return values.make(shape, depth)

    def _collection(self, node: Node, shape: Shape, depth: int) -> Node:
        args, roll, values = node.args, self._random(), self._values
        width = 2 if node.kind == "dict" else 1
        start = self._below(len(args) // width) * width
        is_fixed = shape.kind in ("tuple", "record") and len(shape.parts) * width == len(args)
        parts = shape.parts if shape.kind not in ("class", "callable", "type") else ()
        item = (parts[start // width] if is_fixed else parts[-1]) if parts else ANY
        if args and (is_fixed or roll < 0.45):
            index = start + width - 1
            return with_args(node, replaced(args, index, self._value(args[index], item, depth)))
        if args and (roll < 0.6 or len(args) >= _MOST_ITEMS):
            return with_args(node, args[:start] + args[start + width :])
        if node.kind == "set":
            return with_args(node, (*args, values.integer())) if item is INT else node
        added = args[start + width - 1] if args else values.make(item, depth)
        if args and roll < 0.88:
            added = self._value(added, item, depth)
        if node.kind == "dict":
            key = values.key(parts[0] if parts and not is_fixed else self._pick((ANY, STR)))
            return node if key in args[::2] else with_args(node, (*args, key, added))
        position = self._below(len(args) + 1)
        return with_args(node, (*args[:position], added, *args[position:]))

    def toward(self, trial: Trial) -> Steps | None:
        """Swaps one side of a comparison, where the case holds it, for the other side."""
        one, other = self._pick(trial.operands)[:: self._pick((1, -1))]
        if type(other) in (list, tuple, set, frozenset, dict) and type(one) is not type(other):
            other = self._pick(_first_items(other) or [None])
        try:
            old, new = literal(one), literal(other)
        except NotLiteral:
            return None
        if isinstance(new, int) and not isinstance(new, bool):
            new = self._values.bounded(new + self._pick((0, 0, 1, -1)))
        places = [
            (index, path)
            for index, step in enumerate(trial.steps)
            for path in _places(step, old, new)
        ]
        if not places:
            return None
        index, path = self._pick(places)
        return replaced(trial.steps, index, _rewritten(trial.steps[index], path, old, new))


def _first_items(items: Any) -> list[Any]:
    return [item for item, _ in zip(items, range(_MOST_ITEMS), strict=False)]


def _is_receiver(step: Node, operation: Operation | None, index: int) -> bool:
    if operation:
        return operation.owner is not None and index == int(operation.reflected)
    return index == 0 and step.kind != "returning" and bool(refs_in(step.args[0]))


def _places(value: Value, old: Value, new: Value) -> list[tuple[int, ...]]:
    if _swapped(value, old, new) is not value:
        return [()]
    if not isinstance(value, Node):
        return []
    return [(i, *path) for i, arg in enumerate(value.args) for path in _places(arg, old, new)]


def _rewritten(value: Value, path: tuple[int, ...], old: Value, new: Value) -> Value:
    if not path or not isinstance(value, Node):
        return _swapped(value, old, new)
    arg = _rewritten(value.args[path[0]], path[1:], old, new)
    return with_args(value, replaced(value.args, path[0], arg))


def _swapped(value: Value, old: Value, new: Value) -> Value:
    """The same object if `old` is nowhere to be seen in it."""
    if isinstance(value, str) and isinstance(old, str) and isinstance(new, str):
        for spelling in (old, old.lower(), old.upper()):
            if spelling in value and (spelling or not value):
                return value.replace(spelling, new, 1)
    elif isinstance(value, str) and type(old) is int and type(new) is int:
        if str(old) in value:
            return value.replace(str(old), str(new), 1)
        if 8 < old < 0x110000 and 8 < new < 0x110000 and chr(old) in value:
            return value.replace(chr(old), chr(new), 1)
        if len(value) == old and 0 <= new < 400:
            return value[:new].ljust(new, value[-1:] or "a")
    elif isinstance(value, Node):
        if (
            value.kind == "bytes"
            and isinstance(old, Node)
            and isinstance(new, Node)
            and old.kind == new.kind == "bytes"
            and old.name in value.name
        ):
            return Node("bytes", value.name.replace(old.name, new.name, 1))
        if (
            value.kind == "list"
            and type(new) is int
            and 0 < len(value.args) == old
            and 0 <= new < 80
        ):
            return with_args(value, (value.args * new)[:new])
    elif value == old and not isinstance(value, bool):
        return new
    return value
