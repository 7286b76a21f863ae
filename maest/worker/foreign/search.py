"""A tester's turn on a program that is run from outside. It proposes; a subject runs."""

from __future__ import annotations

import itertools
import math
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Protocol

from ...core.breaches import Breach
from ...core.cases import Node, Steps, decode, encode, places, put, with_args
from ...core.goals import Rank, unpack
from ...core.shrinking import shrink
from .values import Values

_SHRINK_TRIES, _SHRINK_SECONDS, _FAULT_TRIES, _FAULT_SECONDS = 60, 0.02, 1500, 1.0
_BATCH_SECONDS, _MOST_SAMPLES, _MOST_ROWS, _MOST_HINTED = 0.008, 300, 3000, 150


# In times as long as the subject usually takes.
_SLOW_CASE = 25
_LONGEST_LIST = 300


@dataclass
class Result:
    """`hints` are pairs that the code compared, where it might have gone another way."""

    goals: frozenset[int] = frozenset()
    breach: Breach | None = None
    # Why it does not count: its kind and detail; or "invalid", if no caller would make it.
    stop: tuple[str, str] | None = None
    hints: Sequence[tuple[Any, Any]] = ()
    stubs: tuple[str, ...] = ()
    is_vouched: bool = False
    # What its test asserts, in the subject's own terms.
    shown: Any = None


INVALID = Result(stop=("invalid", ""))


class Subject(Protocol):
    # How many calls a second it can be expected to take.
    rate: float

    def begin(self, unit: str, values: Values, suspicions: set[str]) -> None: ...
    def fresh(self, unit: str, values: Values) -> Steps: ...
    def rows(self, unit: str, values: Values) -> tuple[list[list[Any]], Any]: ...
    def examples(self, unit: str, values: Values) -> Iterable[Steps]: ...
    def given(self, unit: str, arguments: str, values: Values) -> Steps: ...
    def varied(self, steps: Steps, values: Values) -> Steps: ...
    def entry(self, steps: Steps) -> str: ...
    def sift(self, cases: list[Steps]) -> Iterable[Steps]: ...
    def run(self, steps: Steps, is_confirming: bool = False) -> Result: ...
    def reject(self, steps: Steps, result: Result) -> None: ...
    def source(self, steps: Steps, result: Result) -> list[str]: ...


@dataclass
class Memory:
    """What a worker keeps between turns, which is more than is worth reporting."""

    corpus: dict[str, list[Steps]] = field(default_factory=lambda: defaultdict(list))
    hinted: dict[str, deque[Steps]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=20_000))
    )
    known: set[str] = field(default_factory=set)
    samples: list[str] = field(default_factory=list)


class Turn:
    def __init__(self, subject: Subject, memory: Memory, request: dict[str, Any]) -> None:
        self._subject, self._memory, self._request = subject, memory, request
        self._values = Values(Random(request["seed"]))
        self._values.samples = memory.samples
        self._ranks, self._suspicions = unpack(request["ranks"]), set(request["suspicions"])
        self._candidates: list[dict[str, Any]] = []
        self._incidents: dict[tuple[str, str], dict[str, str]] = {}
        self._refusals: list[str] = []
        self._effort: dict[str, Any] = {"stops": {}, "gained": 0}

    def take(self) -> dict[str, Any]:
        request, efforts = self._request, []
        deadline, waiting = time.monotonic() + request["seconds"], request["assignments"]
        for stored in request["recalled"]:
            if (
                not (result := self._subject.run(steps := decode(stored["case"]))).stop
                and not result.breach
            ):
                self._keep(
                    steps, result, tester=stored["tester"], was_written=stored["was_written"]
                )
        for seed in set(request["seeds"]) - self._memory.known:
            self._remember(steps := decode(seed), self._subject.run(steps))
        for at, assignment in enumerate(waiting):
            share = assignment["share"] / sum(later["share"] for later in waiting[at:])
            efforts.append(self._spend(assignment, (deadline - time.monotonic()) * share))
        found = {"candidates": self._candidates, "efforts": efforts, "refusals": self._refusals[:3]}
        return found | {"incidents": list(self._incidents.values())}

    def _spend(self, assignment: dict[str, Any], seconds: float) -> dict[str, Any]:
        subject, unit, start = self._subject, assignment["unit"], time.monotonic()
        effort = self._effort = {"unit": unit, "runs": 0, "completed": 0, "gained": 0, "stops": {}}
        subject.begin(unit, self._values, self._suspicions)
        if unit not in self._memory.known:
            self._memory.known.add(unit)
            for steps in subject.examples(unit, self._values):
                self._consider(steps)
        proposals, size = (
            self._proposals(unit, assignment["given"]),
            min(8, math.ceil(subject.rate / 100)),
        )
        while batch := list(itertools.islice(proposals, size)):
            before = time.monotonic()
            effort["runs"] += len(batch)
            for steps in subject.sift(batch):
                self._consider(steps)
            if (now := time.monotonic()) - start >= seconds:
                break
            size = min(2 * size, 500) if now - before < _BATCH_SECONDS else -(-size // 2)
        else:
            effort["exhausted"] = True
        completed = effort["runs"] * bool(self._memory.corpus[unit])
        return effort | {"completed": completed, "seconds": time.monotonic() - start}

    def _proposals(self, unit: str, solved: list[dict[str, str]]) -> Iterator[Steps]:
        subject, values, tester = self._subject, self._values, self._request["tester"]
        if tester == "random":
            values.numbers = values.texts = ()
            while True:
                yield subject.fresh(unit, values)
        if tester == "partition":
            columns, case_of = subject.rows(unit, values)
            yield from map(case_of, _rows(columns, values))
        elif tester == "search":
            corpus, hinted, random = (
                self._memory.corpus[unit],
                self._memory.hinted[unit],
                values.random,
            )
            while True:
                roll = random()
                if hinted and roll < 0.5:
                    yield hinted.pop()
                elif corpus and roll < 0.93:
                    # The latest have gone the furthest.
                    yield subject.varied(corpus[-1 - int(random() ** 2 * len(corpus))], values)
                else:
                    yield subject.fresh(unit, values)
        for suggestion in solved or self._request["given"]:
            try:
                yield subject.given(unit, suggestion["arguments"], values)
            except ValueError as error:
                self._refusals.append(f"{unit}({suggestion['arguments'][:80]}): {error}")

    def _consider(self, steps: Steps) -> None:
        subject = self._subject
        start, result = time.monotonic(), subject.run(steps)
        # Its variants would be as slow.
        is_quick = time.monotonic() - start < _SLOW_CASE / subject.rate
        if breach := result.breach:
            if breach.is_news(self._suspicions):
                self._report(steps, breach)
            subject.reject(steps, result)
        elif stop := result.stop:
            if stop[0] != "invalid":
                stops, unit = self._effort["stops"], subject.entry(steps)
                stops[stop[0]] = stops.get(stop[0], 0) + 1
                incident = {"unit": unit, "kind": stop[0], "detail": stop[1], "case": ""}
                self._incidents.setdefault((unit, stop[0]), incident)
        elif gains := {goal for goal in result.goals if self._ranks[goal] > Rank.RICH}:

            def holds(smaller: Steps) -> bool:
                nonlocal result
                if time.monotonic() > deadline or subject.entry(smaller) != subject.entry(steps):
                    return False
                found = subject.run(smaller)
                result = (
                    found if gains <= found.goals and not (found.stop or found.breach) else result
                )
                return result is found

            # A longer input has room for the next thing that the code looks for.
            if is_quick:
                self._remember(steps, result)
            deadline = time.monotonic() + max(_SHRINK_SECONDS, 5 / subject.rate)
            self._keep(shrink(steps, holds, _SHRINK_TRIES, minimal=False), result)
        elif is_quick:
            self._remember(steps, result)

    def _report(self, steps: Steps, found: Breach) -> None:
        subject, deadline = (
            self._subject,
            time.monotonic() + max(_FAULT_SECONDS, 60 / self._subject.rate),
        )

        def holds(smaller: Steps) -> bool:
            nonlocal found
            other = subject.run(smaller).breach if time.monotonic() < deadline else None
            found = (
                other
                if other and other.cause == found.cause and other.grade <= found.grade
                else found
            )
            return found is other

        steps = shrink(steps, holds, _FAULT_TRIES, minimal=True)
        if found.is_news(self._suspicions):
            self._suspicions.add(found.suspicion)
            suspect = {
                "case": encode(steps),
                "entry": subject.entry(steps),
                "rank": Rank.UNFIT,
                "goals": [],
            }
            self._candidates.append(suspect | {"suspicion": found.suspicion, "stubs": found.stubs})

    def _keep(self, steps: Steps, result: Result, **more: Any) -> None:
        for goal in result.goals:
            self._ranks[goal] = Rank.RICH
        self._remember(steps, result)
        self._effort["gained"] += 1
        candidate = {"case": encode(steps), "entry": self._subject.entry(steps), "rank": Rank.RICH}
        self._candidates.append(
            candidate | {"goals": sorted(result.goals), "stubs": result.stubs} | more
        )

    def _remember(self, steps: Steps, result: Result) -> None:
        memory, unit = self._memory, self._subject.entry(steps)
        if (text := encode(steps)) not in memory.known and not (result.stop or result.breach):
            memory.known.add(text)
            memory.corpus[unit].append(steps)
            memory.hinted[unit].extend(_hinted(steps, result.hints, self._values))
            memory.samples += (v for _, v in places(steps) if type(v) is str and len(v) > 3)
            del memory.samples[:-_MOST_SAMPLES]


def _rows(columns: list[list[Any]], values: Values) -> Iterator[Sequence[Any]]:
    """Every combination if they are few; else each among ordinary values, then at random."""
    if math.prod(map(len, columns)) <= _MOST_ROWS:
        yield from itertools.product(*columns)
        return
    plain = [column[0] for column in columns]
    for at, column in enumerate(columns):
        yield from ([*plain[:at], value, *plain[at + 1 :]] for value in column)
    yield from (list(map(values.pick, columns)) for _ in range(_MOST_ROWS))


def _hinted(steps: Steps, hints: Sequence[tuple[Any, Any]], values: Values) -> list[Steps]:
    """The case with one side of a comparison put wherever the other side seems to come from."""
    leaves = [(p, v) for p, v in places(steps) if not isinstance(v, Node) or v.kind == "list"][:200]
    found: list[Steps] = []
    for old, new in {pair for hint in hints for pair in (hint, hint[::-1]) if pair[0] != pair[1]}:
        for path, value in leaves:
            if type(value) is int and type(old) is int:
                near = (
                    (new, new + 1, new - 1)
                    if value == old
                    else (value + new - old,) * (len(leaves) < 6)
                )
                found += (put(steps, path, number) for number in near)
            elif isinstance(value, Node) and old == len(value.args) > 0 and 0 < new < _LONGEST_LIST:
                longer = (value.args * (new + 1))[: new + 1]
                found += (
                    put(steps, path, with_args(value, items)) for items in (longer, longer[:-1])
                )
            elif type(value) is str:
                found += (put(steps, path, text) for text in _replaced(value, old, new, values))
    return (
        found if len(found) <= _MOST_HINTED else [values.pick(found) for _ in range(_MOST_HINTED)]
    )


def _replaced(text: str, old: Any, new: Any, values: Values) -> Iterator[str]:
    pairs = [(old, new)]
    if type(old) is int:
        width = next(w for w in (1, 2, 4, 8) if max(abs(old), abs(new)) < 1 << 8 * w)
        orders: Any = ("little", "big")[: 1 + (width > 1)]
        pairs = [
            tuple(
                (n % (1 << 8 * width)).to_bytes(width, order).decode("latin-1") for n in (old, new)
            )
            for order in orders
        ]
        pairs += [(str(old), str(new))] * (str(old) in text)
        if old == len(text) and 0 <= new < 2000:
            yield (text + "a" * (new + 1))[: new + 1]
            yield (text + "a" * new)[:new]
    for before, after in pairs:
        starts, at = list[int](), text.find(before)
        while at >= 0 and len(starts) < 64 and before:
            starts.append(at)
            at = text.find(before, at + 1)
        for at in starts if len(starts) <= 4 else [values.pick(starts) for _ in range(4)]:
            yield text[:at] + after + text[at + len(before) :]
        # Code that reads past the end is often given zeros.
        if not before.strip("\0"):
            yield from (text + "\0" * gap + after for gap in (0, values.below(8)))
