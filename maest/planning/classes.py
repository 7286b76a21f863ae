"""The paper's classes of units: C0 calls nothing, and Ci calls only units of earlier classes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence


def classes_of(calls: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Units that call each other, however indirectly, count as one. Unknown callees are ignored."""
    level: dict[str, int] = {}
    for group in _recursive_groups(calls):
        below = [level[callee] for unit in group for callee in calls[unit] if callee in level]
        level.update(dict.fromkeys(group, max(below, default=-1) + 1))
    classes: list[list[str]] = [[] for _ in set(level.values())]
    for unit in calls:
        classes[level[unit]].append(unit)
    return classes


def _recursive_groups(calls: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Strongly connected components, callees first, by Tarjan's algorithm without recursion.

    networkx has it, but importing that would lengthen every job.
    """
    number: dict[str, int] = {}
    lowest: dict[str, int] = {}  # Only for units that are in no group yet.
    unplaced: list[str] = []
    for start in calls:
        path = [] if start in number else [(start, iter(calls[start]))]
        while path:
            unit, callees = path[-1]
            if unit not in number:
                number[unit] = lowest[unit] = len(number)
                unplaced.append(unit)
            for callee in callees:
                if callee in calls and callee not in number:
                    path.append((callee, iter(calls[callee])))
                    break
                if callee in lowest:
                    lowest[unit] = min(lowest[unit], number[callee])
            else:
                path.pop()
                if lowest[unit] < number[unit]:
                    caller = path[-1][0]
                    lowest[caller] = min(lowest[caller], lowest[unit])
                    continue
                group = [unplaced.pop()]
                while group[-1] != unit:
                    group.append(unplaced.pop())
                for member in group:
                    del lowest[member]
                yield group
