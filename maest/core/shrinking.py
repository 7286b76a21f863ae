"""Makes a case smaller while it still does what it was kept for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from .cases import (
    CALLS,
    COLLECTIONS,
    Node,
    Steps,
    Value,
    encode,
    replaced,
    with_args,
    without_argument,
    without_step,
)
from .helpers import MODULE

# A test reads better, and catches more, with a few ordinary values than with zeros and blanks.
NATURAL_NUMBER = 100
NATURAL_LENGTH = 6
NATURAL_ITEMS = 3
_VALUE_CLASSES = ("decimal:", "pathlib:", "pandas:", "io:", "builtins:")
_MOMENTS = ("datetime:date", "datetime:datetime")


def shrink(steps: Steps, holds: Callable[[Steps], bool], tries: int, minimal: bool) -> Steps:
    """Calls `holds` at most `tries` times. Unless `minimal`, values that are small stay."""
    tried = {encode(steps)}
    resume = 0
    while True:
        for position, candidate in enumerate(_smaller_cases(steps, minimal)):
            if position < resume or (key := encode(candidate)) in tried:
                continue
            if len(tried) > tries:
                return steps
            tried.add(key)
            if holds(candidate):
                # Going on from here spares retrying the changes that have just failed.
                steps, resume = candidate, position
                break
        else:
            if resume == 0:
                return steps
            resume = 0


def _smaller_cases(steps: Steps, minimal: bool) -> Iterator[Steps]:
    for length in range(1, len(steps)):
        yield steps[:length]
    for index in range(len(steps) - 1):
        if shorter := without_step(steps, index):
            yield shorter
    for index, step in enumerate(steps):
        for smaller in _smaller_nodes(step, minimal):
            yield replaced(steps, index, smaller)


def _smaller_values(value: Value, minimal: bool) -> Iterator[Value]:
    if isinstance(value, Node):
        if value.kind in ("lambda", "returning", "bytes") or value.name.startswith("builtins:"):
            yield 3
        yield from _smaller_nodes(value, minimal)
    elif isinstance(value, str):
        yield from _shorter_texts(value, minimal)
    elif isinstance(value, float):
        yield from _simpler_floats(value, minimal)
    elif isinstance(value, int) and not isinstance(value, bool):
        yield from _smaller_integers(value, minimal)


def _smaller_nodes(node: Node, minimal: bool) -> Iterator[Node]:
    args = node.args
    if node.name in _MOMENTS:
        # The year 2 is no simpler to read than 2024.
        yield from (without_argument(node, index) for index in reversed(range(3, len(args))))
        usual = zip(range(len(args)), (2024, 1, 1), strict=False)
        yield from (with_args(node, replaced(args, index, part)) for index, part in usual)
        return
    if node.kind == "bytes":
        yield from (Node("bytes", text) for text in _shorter_texts(node.name, minimal))
    elif node.kind in COLLECTIONS:
        width = 2 if node.kind == "dict" else 1
        if minimal or len(args) > NATURAL_ITEMS * width:
            for start, stop in _cuts(len(args) // width):
                yield with_args(node, args[: start * width] + args[stop * width :])
    elif node.kind in CALLS and not node.name.startswith(MODULE):
        # Named arguments may go, and the last positional one; the receiver stays.
        first = max(node.first_named - 1, node.kind != "call")
        first += node.name.startswith(_VALUE_CLASSES) and len(args) == 1
        for index in range(first, len(args)):
            yield without_argument(node, index)
    for index, arg in enumerate(args):
        for smaller in _smaller_values(arg, minimal):
            yield with_args(node, replaced(args, index, smaller))


def _cuts(length: int) -> Iterator[tuple[int, int]]:
    size = length
    while size:
        for start in range(0, length, size):
            yield start, start + size
        size //= 2


def _shorter_texts(text: str, minimal: bool) -> Iterator[str]:
    if not minimal and len(text) <= NATURAL_LENGTH and text.isascii() and text.isprintable():
        return
    if not minimal:
        yield "abc"
    for start, stop in _cuts(len(text)):
        if (shorter := text[:start] + text[stop:]) or minimal:
            yield shorter
    if minimal:
        yield from (text[:i] + "a" + text[i + 1 :] for i, c in enumerate(text) if c != "a")


def _smaller_integers(number: int, minimal: bool) -> Iterator[int]:
    size, sign = abs(number), -1 if number < 0 else 1
    if not minimal and size <= NATURAL_NUMBER:
        return
    candidates = [0, 1, 2] if minimal else [2, 10]
    candidates += [10 ** (len(str(size)) // 2), 10 ** (len(str(size)) - 1)]
    if minimal:
        candidates += [size - (size >> shift) for shift in range(1, size.bit_length())]
    yield from (sign * candidate for candidate in candidates if candidate < size)
    if minimal and number < 0:
        yield size


def _simpler_floats(number: float, minimal: bool) -> Iterator[float]:
    if not math.isfinite(number):
        yield 1.0
    elif number != round(number):
        yield from (round(number, n) for n in (0, 1, 2, 4) if round(number, n) != number)
    elif abs(number) < 1e15:
        yield from map(float, _smaller_integers(int(number), minimal))
    else:
        yield from (1.0, 1e6)
