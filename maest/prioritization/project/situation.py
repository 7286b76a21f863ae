"""Ties tests to modules and to changes, from what each test depended on when it passed."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.names import NameIndex, subject_of
from ...core.text import printable
from ...ontology.suite import Clues
from ..agents.cases import Links, Situation
from ..arrays import Columns, Floats, Ints
from ..impact import Impact, code_of, key_of, stale_code

# Beyond these, functions share a column of the coverage matrix.
_MOST_COLUMNS = 4096
# Beyond these, a change is near to everything.
_MOST_SUBJECTS = 200
_TESTS_AT_ONCE = 1000
# The values of the input `change`. A neighbour's file has changed in a part that it does not use.
_NOTHING, _SHARED, _NEIGHBOUR, _USED, _OWN_FILE, _OWN_CODE = 0, 1, 1.5, 2, 2.5, 3


class Trace(NamedTuple):
    """The facts of one table that a test depended on."""

    table: str
    mask: int


class Coverage(NamedTuple):
    """Tests by functions, in packed bits; and each function's module."""

    bits: NDArray[np.uint8]
    modules: Ints

    def column_weights(self, by_module: Floats) -> Floats:
        """A module's weight, spread over its functions."""
        by_function = by_module[self.modules] / np.bincount(self.modules)[self.modules]
        return np.bincount(np.arange(len(self.modules)) % _MOST_COLUMNS, by_function).astype(float)


class Survey:
    """`traces` are by position in `tests`; `tables` have their facts."""

    def __init__(
        self,
        tests: Sequence[str],
        test_files: set[str],
        impacts: Sequence[Impact | None],
        traces: Mapping[int, Trace],
        tables: Mapping[str, Sequence[str]],
        clues: Clues,
    ) -> None:
        self._tests = tests
        self._test_files = test_files
        self._functions: dict[tuple[str, str], int] = {}
        self._numbers: dict[str, int] = {}
        # By module, the functions that have changed; "" is its top level.
        self._edits: dict[str, set[str]] = defaultdict(set)
        subjects = (f"{key}\t" for key in clues.subjects)
        for file, function in filter(None, map(code_of, [*stale_code(impacts), *subjects])):
            if file not in test_files:
                self._edits[file].add(function)
        self._modules = {file: number for number, file in enumerate(sorted(self._edits))}

        self.coverage, links = self._link(traces, tables)
        inputs = {"change": np.array(list(map(_change, tests, impacts)), float)}
        if clues.users or clues.echoes:
            self._follow(clues, traces, tables, inputs)
        self.situation = Situation(
            tests,
            inputs,
            [printable(module, 4096) for module in self._modules],
            np.arange(len(self._modules)) < len(self._edits),
            links._replace(inputs=links.inputs | {"nearness": self._nearness(links)}),
            [
                printable(f"{file}:{name}", 4096)
                for file, names in self._edits.items()
                for name in names
            ],
        )

    def _number(self, fact: str) -> int:
        """Of the function that a fact is about, or -1."""
        if (number := self._numbers.get(fact)) is None:
            code = code_of(fact)
            number = -1
            if code and code[0] not in self._test_files:
                self._modules.setdefault(code[0], len(self._modules))
                number = self._functions.setdefault(code, len(self._functions))
            self._numbers[fact] = number
        return number

    def _link(
        self, traces: Mapping[int, Trace], tables: Mapping[str, Sequence[str]]
    ) -> tuple[Coverage, Links]:
        members: dict[str, list[int]] = defaultdict(list)
        for test, trace in traces.items():
            members[trace.table].append(test)
        numbers = {t: np.array(list(map(self._number, tables[t])), np.intp) for t in members}
        homes = np.array([self._modules[file] for file, _ in self._functions], np.intp)
        is_edited = np.array([f in self._edits.get(file, ()) for file, f in self._functions], bool)
        sizes, width = np.bincount(homes), min(len(homes), _MOST_COLUMNS)
        bits = np.zeros((len(self._tests), -(-width // 8)), np.uint8)
        parts = [(np.zeros(0, np.intp),) * 2 + (np.zeros(0),) * 2]
        for table, everyone in members.items():
            for start in range(0, len(everyone), _TESTS_AT_ONCE):
                tests = np.array(everyone[start : start + _TESTS_AT_ONCE])
                rows, functions = _pairs([traces[test].mask for test in tests], numbers[table])
                covered = np.zeros((len(tests), width), bool)
                covered[rows, functions % _MOST_COLUMNS] = True
                bits[tests] = np.packbits(covered, axis=1, bitorder="little")
                keys, link = np.unique(rows * len(sizes) + homes[functions], return_inverse=True)
                row, module = np.divmod(keys, max(len(sizes), 1))
                reach = np.bincount(link) / sizes[module]
                exposure = np.bincount(link, is_edited[functions]) / np.bincount(rows)[row]
                parts.append((tests[row], module, reach, exposure))
        tests, module, reach, exposure = map(np.concatenate, zip(*parts, strict=True))
        return Coverage(bits, homes), Links(tests, module, {"reach": reach, "exposure": exposure})

    def _follow(
        self,
        clues: Clues,
        traces: Mapping[int, Trace],
        tables: Mapping[str, Sequence[str]],
        inputs: Columns,
    ) -> None:
        users, subjects = set(clues.users), set(clues.subjects)
        explained = {key.removeprefix("code:").rpartition(":")[0] for key in subjects}

        @functools.cache
        def marks(table: str) -> tuple[int, int, dict[float, int]]:
            """Masks of the users, of the tests that are redefined, and of each echo in a test."""
            used, redefined, echoes = 0, 0, defaultdict[float, int](int)
            for place, fact in enumerate(tables[table]):
                key = key_of(fact)
                used |= (key in users) << place
                if self._number(fact) < 0:
                    redefined |= (key in users and key in subjects) << place
                    echoes[clues.echoes.get(key, 0)] |= 1 << place
            return used, redefined, dict(sorted(echoes.items(), reverse=True))

        inputs["use"], inputs["echo"] = np.full((2, len(self._tests)), np.nan)
        for test, (table, mask) in traces.items():
            used, redefined, echoes = marks(table)
            if inputs["change"][test] > _NOTHING:
                inputs["use"][test] = (mask & used).bit_count() / max(mask.bit_count(), 1)
                inputs["echo"][test] = next((e for e, bits in echoes.items() if mask & bits), 0)
                if mask & redefined:
                    inputs["change"][test] = _OWN_CODE
                elif inputs["change"][test] == _OWN_FILE and not mask & used:
                    file = self._tests[test].partition("::")[0]
                    inputs["change"][test] = _NEIGHBOUR if file in explained else _OWN_FILE

    def _nearness(self, links: Links) -> Floats:
        nearness = np.zeros(len(links.tests))
        if not 0 < sum(map(len, self._edits.values())) <= _MOST_SUBJECTS:
            return nearness
        exposed = np.flatnonzero(links.modules < len(self._edits))
        index = NameIndex((test, self._tests[test]) for test in set(links.tests[exposed].tolist()))
        for file, functions in self._edits.items():
            by_test = np.zeros(len(self._tests))
            for function in functions:
                shares = index.nearness(subject_of(file, function))
                by_test[list(shares)] = np.maximum(by_test[list(shares)], list(shares.values()))
            own = exposed[links.modules[exposed] == self._modules[file]]
            nearness[own] = by_test[links.tests[own]]
        return nearness


def _pairs(masks: list[int], functions: Ints) -> tuple[Ints, Ints]:
    """Each mask's position, with each function that it picks out."""
    size = len(functions) // 8 + 1
    packed = np.frombuffer(b"".join(mask.to_bytes(size, "little") for mask in masks), np.uint8)
    picked = np.unpackbits(packed.reshape(-1, size), axis=1, bitorder="little").view(bool)
    wanted = np.flatnonzero(functions >= 0)
    rows, places = np.nonzero(picked[:, wanted])
    return rows, functions[wanted][places]


def _change(test: str, impact: Impact | None) -> float | None:
    if impact is None or impact.holding:
        return impact and _NOTHING
    prefix = f"code:{test.partition('::')[0]}:"
    if own := [fact for fact in impact.own if fact.startswith(prefix)]:
        return _OWN_FILE if all(fact.startswith(f"{prefix}\t") for fact in own) else _OWN_CODE
    return _USED if impact.own else _SHARED
