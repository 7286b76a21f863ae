"""The plan as a graph, and messages as a sequence diagram: where each part is drawn."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...ontology.report import Exchange, UnitResult

BOX_WIDTH, BOX_HEIGHT, _COLUMN, _ROW, _HEADING = 190, 28, 250, 36, 30
_MOST_UNITS, _LONGEST_LABEL = 120, 23
_LANE, _STEP, _MARGIN, _MOST_LANES = 104, 24, 116, 24


class Box(NamedTuple):
    unit: UnitResult
    label: str
    x: int
    y: int


class Graph(NamedTuple):
    boxes: list[Box]
    # SVG paths, each from a caller to its callee.
    edges: list[str]
    # By class, where its column starts.
    columns: dict[int, int]
    width: int
    height: int


def plan(units: Sequence[UnitResult]) -> Graph:
    """Of a large plan: the units that did not pass, then those that call or are called."""
    called = {name for unit in units for name in unit.calls}
    shown = sorted(units, key=lambda u: (u.verdict == "passed", not (u.calls or u.name in called)))
    levels: dict[int, list[UnitResult]] = defaultdict(list)
    for unit in shown[:_MOST_UNITS]:
        levels[unit.level].append(unit)
    shared = len(posixpath.commonpath([u.name.rpartition(".")[0].replace(".", "/") for u in units]))
    columns = {level: 1 + at * _COLUMN for at, level in enumerate(sorted(levels))}
    boxes: dict[str, Box] = {}

    def height_of_callees(unit: UnitResult) -> float:
        heights = [boxes[name].y for name in unit.calls if name in boxes]
        return sum(heights) / len(heights) if heights else 1e9 * (unit.name not in called)

    for level, x in columns.items():
        for row, unit in enumerate(sorted(levels[level], key=height_of_callees)):
            label = _shortened(unit.name[shared:].lstrip("."), _LONGEST_LABEL)
            boxes[unit.name] = Box(unit, label, x, _HEADING + row * _ROW)
    edges = [
        _edge(box, boxes[name])
        for box in boxes.values()
        for name in box.unit.calls
        if name in boxes and boxes[name] is not box
    ]
    height = _HEADING + _ROW * max(map(len, levels.values()))
    return Graph(list(boxes.values()), edges, columns, len(columns) * _COLUMN - 20, height)


def _shortened(text: str, most: int) -> str:
    while len(text) > most and "." in text:
        text = text.partition(".")[2]
    return text if len(text) <= most else "\N{HORIZONTAL ELLIPSIS}" + text[1 - most :]


def _edge(caller: Box, callee: Box) -> str:
    y1, y2, end = caller.y + BOX_HEIGHT // 2, callee.y + BOX_HEIGHT // 2, callee.x + BOX_WIDTH + 2
    # Units that call each other share a class.
    start, bend = (end, 32) if caller.x == callee.x else (caller.x, -32)
    return f"M{start},{y1} C{start + bend},{y1} {end + 32},{y2} {end},{y2}"


class Arrow(NamedTuple):
    exchange: Exchange
    start: int
    end: int
    y: int
    # How many messages were left out before it.
    skipped: int


class Conversation(NamedTuple):
    # By agent: its short name, and where its line stands.
    lanes: dict[str, tuple[str, int]]
    arrows: list[Arrow]
    width: int
    height: int


def sequence(transcript: Sequence[Exchange]) -> Conversation:
    """Past so many agents, the rest share the last line."""
    names = dict.fromkeys(name for e in transcript for name in (e.sender, e.receiver))
    lanes = {
        name: (name.partition("@")[0][:16], _MARGIN + at * _LANE)
        if at < _MOST_LANES
        else ("others", _MARGIN + _MOST_LANES * _LANE)
        for at, name in enumerate(names)
    }
    arrows, y, last = [], 0, 0
    for exchange in transcript:
        skipped, last = exchange.number - last - 1, exchange.number
        y += _STEP * (1 + bool(skipped))
        ends = lanes[exchange.sender][1], lanes[exchange.receiver][1]
        arrows.append(Arrow(exchange, *ends, y, skipped))
    return Conversation(lanes, arrows, max(x for _, x in lanes.values()) + _LANE, y + _STEP)
