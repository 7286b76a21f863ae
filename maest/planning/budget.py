"""Decides whose turn it is: time moves to the units and testers that still gain. No I/O."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.goals import Rank, unpack
from ..ontology.evidence import Assignment, Effort, Stop
from ..ontology.program import Survey
from .resuming import with_callers

_LONGEST_TURN, _SHORTEST_TURN = 0.4, 0.004
# Messages and a fork cost some milliseconds a turn, so a turn takes in several units.
_SECONDS_A_UNIT, _MOST_UNITS = 0.02, 40
_CASE_LIMITS = (0.05, 0.25, 1.25)
# Runs without gain after which a unit is left: with branches missing, with only lesser goals
# missing, and with nothing missing, when faults may still lie on paths already covered.
_PATIENCE_RUNS = (400_000, 25_000, 3_000)
_PATIENCE_SECONDS = (20.0, 1.0, 0.3)
_FAIR_TRIAL, _WORK_TO_OVERHEAD = 200, 2
_MOST_BLOCKED, _MOST_DEATHS = 3000, 30
# A unit that leads to changed code counts as if it lacked so many branches.
_WANTED = 25


class Turn(NamedTuple):
    tester: str
    assignments: tuple[Assignment, ...]
    seconds: float


@dataclass
class _Arm:
    """One tester on one unit."""

    tried: bool = False
    exhausted: bool = False
    idle_seconds: float = 0.0


@dataclass
class _Account:
    goals: list[int]
    branches: list[int]
    arms: dict[str, _Arm] = field(default_factory=lambda: defaultdict(_Arm))
    stops: Counter[Stop] = field(default_factory=Counter)
    runs: int = 0
    completed: int = 0
    idle_runs: int = 0
    idle_seconds: float = 0.0
    slowness: int = 0
    # Whether a difference or a fault is expected of it, that is not found yet.
    is_wanted: bool = False
    is_solved: bool = False

    @property
    def limit(self) -> float:
        return _CASE_LIMITS[min(self.slowness, len(_CASE_LIMITS) - 1)]


class Ledger:
    def __init__(self, survey: Survey, is_comparing: bool = False) -> None:
        self._survey, self._is_comparing = survey, is_comparing
        # By name, each tester's claim on the time, and the order of their first turns.
        self.testers: Mapping[str, float] = {}
        self.ranks = bytearray([Rank.UNREACHED]) * survey.goal_count
        for goal in survey.reached_by_suite:
            self.ranks[goal] = Rank.RICH
        self._hazardous = {unit.name for unit in survey.units if unit.has_hazards}
        self._accounts = {name: _account(survey, name) for name in survey.unit}
        self._busy: set[str] = set()
        self._shortest = _SHORTEST_TURN
        # Goals of private units with no known caller: any unit of the module may lead to them.
        self._strays: dict[str, list[int]] = defaultdict(list)
        self._module = {unit.name: unit.module for unit in survey.units}
        claimed = {g for u in survey.units if u.is_entry for g in self._accounts[u.name].branches}
        for unit in survey.chosen:
            self._strays[unit.module] += [goal for goal in unit.branches if goal not in claimed]
        self.want(unit.name for unit in survey.units if unit.is_changed)

    def want(self, units: Iterable[str]) -> None:
        """These, and whatever calls them, get the most time until something is found in them."""
        self._wanted = set(units)
        leading = with_callers(self._wanted, self._survey)
        for name, account in self._accounts.items():
            account.is_wanted = name in leading

    def note_found(self, unit: str) -> None:
        if unit in self._wanted:
            self.want(self._wanted - {unit})

    def stalled(self, units: Sequence[str], idle_seconds: float) -> list[str]:
        """Those that the solver has not had, and where the search has stopped gaining."""
        return [
            unit
            for unit in units
            if not (account := self._accounts[unit]).is_solved
            and (account.is_wanted or unit in self._hazardous or self._missing(account.branches))
            and account.idle_seconds >= idle_seconds
        ]

    def tried(self, units: Sequence[str]) -> list[str]:
        return [unit for unit in units if self._accounts[unit].runs]

    def starved(self, units: Sequence[str]) -> list[str]:
        """Those that the search has had too little time for to say anything of them."""
        accounts = ((unit, self._accounts[unit]) for unit in units)
        return [u for u, account in accounts if account.runs < _FAIR_TRIAL and self._need(u, 0)]

    def sweep(
        self, tester: str, units: Sequence[str], seconds: float, solves: bool = False
    ) -> Turn:
        for unit in units if solves else ():
            self._accounts[unit].is_solved = True
        return self._turn(tester, dict.fromkeys(units, 1.0), seconds)

    @property
    def is_idle(self) -> bool:
        return not self._busy

    def next_turn(self, units: Sequence[str], seconds_left: float, lanes: int) -> Turn | None:
        """None when no unit is worth more time now. Each turn must be `settle`d."""
        # A turn this short would be all overhead; but a unit's first is better than none.
        is_tried = all(self._accounts[unit].runs for unit in units)
        if seconds_left <= (_SECONDS_A_UNIT if is_tried else 0):
            return None
        strays = {module: self._missing(goals) for module, goals in self._strays.items()}
        needs = {u: need for u in units if (need := self._need(u, strays.get(self._module[u], 0)))}
        free = {u: need for u, need in needs.items() if self._can_run(u, seconds_left)}
        if len(needs) >= lanes:
            free = {u: need for u, need in free.items() if u not in self._busy}
        turn = self._opening(free, len(needs), seconds_left, lanes) or self._best(
            free, seconds_left, lanes
        )
        self._busy.update(assignment.unit for assignment in (turn.assignments if turn else ()))
        return turn

    def _opening(
        self, free: dict[str, float], needy: int, seconds_left: float, lanes: int
    ) -> Turn | None:
        """Every tester tries every unit once; when time is short, the strongest goes first."""
        order = list(self.testers)
        if seconds_left * lanes < (needy / 4 + 2) * _SECONDS_A_UNIT:
            order.sort(key=lambda tester: -self.testers[tester])
        for tester in order:
            fresh = [unit for unit in free if not self._accounts[unit].arms[tester].tried]
            if fresh:
                batch = fresh[: min(_MOST_UNITS, -(-len(fresh) // lanes))]
                claim = self.testers[tester] / sum(self.testers.values())
                fair = seconds_left * min(1, lanes * len(batch) / len(fresh))
                seconds = min(fair * claim, len(batch) * _SECONDS_A_UNIT * (1 + 2 * claim))
                return self._turn(tester, dict.fromkeys(batch, 1.0), seconds)
        return None

    def _best(self, free: dict[str, float], seconds_left: float, lanes: int) -> Turn | None:
        worth = {
            (unit, tester): need * claim / (arm.idle_seconds + _SECONDS_A_UNIT)
            for unit, need in free.items()
            for tester, claim in self.testers.items()
            if not (arm := self._accounts[unit].arms[tester]).exhausted
        }
        if not worth:
            return None
        ranked = sorted(worth, key=worth.__getitem__, reverse=True)
        best = ranked[0]
        rivals = [k for k in ranked if k[1] == best[1] and worth[k] > worth[best] / 8]
        most = min(int(_LONGEST_TURN / _SECONDS_A_UNIT), -(-len(rivals) // lanes))
        shares = {unit: worth[unit, tester] ** 0.5 for unit, tester in rivals[:most]}
        idle = sum(self._accounts[unit].arms[best[1]].idle_seconds for unit in shares)
        seconds = min(_LONGEST_TURN, seconds_left, len(shares) * 2 * _SECONDS_A_UNIT + idle / 2)
        return self._turn(best[1], shares, seconds)

    def _turn(self, tester: str, shares: dict[str, float], seconds: float) -> Turn:
        assignments = []
        for unit, share in shares.items():
            account = self._accounts[unit]
            cautious = account.stops["timed_out"] + account.stops["out_of_memory"] > 0
            limit = account.limit
            assignments.append(Assignment(unit=unit, share=share, limit=limit, cautious=cautious))
        return Turn(tester, tuple(assignments), max(seconds, self._shortest))

    def _missing(self, goals: list[int]) -> int:
        return sum(self.ranks[goal] > Rank.ILL_TYPED for goal in goals)

    def _need(self, unit: str, strays: int) -> float:
        account = self._accounts[unit]
        branches = self._missing(account.branches) + min(strays, 1) / 2 + (not account.completed)
        lesser = sum(self.ranks[goal] > Rank.REFUSED for goal in account.goals)
        level = 0 if branches else 1 if lesser else 2
        if account.is_wanted:
            level, branches = (0, _WANTED) if self._is_comparing else (min(level, 1), branches)
        elif self._is_comparing:
            # A change may reach it by a way that the call graph does not show.
            level = 1 if self._wanted else 2
        untried = any(not account.arms[tester].tried for tester in self.testers)
        is_spent = (
            account.idle_runs > _PATIENCE_RUNS[level]
            or account.idle_seconds > _PATIENCE_SECONDS[level]
        )
        stops = account.stops
        is_hopeless = not account.completed and (
            account.slowness == len(_CASE_LIMITS)
            or stops["blocked"] > _MOST_BLOCKED
            or stops.total() - stops["blocked"] > _MOST_DEATHS
        )
        if is_hopeless or (is_spent and not untried):
            return 0.0
        return float((branches**0.5, 0.15, 0.1)[level])

    def _can_run(self, unit: str, seconds_left: float) -> bool:
        account = self._accounts[unit]
        return not account.slowness or 2 * account.limit < seconds_left

    def note_overhead(self, seconds: float) -> None:
        """What a turn took beside its work grows with the program, and turns must outweigh it."""
        wanted = min(max(_WORK_TO_OVERHEAD * seconds, _SHORTEST_TURN), _LONGEST_TURN)
        self._shortest += (wanted - self._shortest) / 4

    def settle(self, turn: Turn, efforts: Iterable[Effort], ranks: str | None) -> None:
        self._busy.difference_update(assignment.unit for assignment in turn.assignments)
        if ranks is not None:
            self.ranks = bytearray(map(min, self.ranks, unpack(ranks)))
        limits = {assignment.unit: assignment.limit for assignment in turn.assignments}
        for effort in efforts:
            account = self._accounts[effort.unit]
            arm = account.arms[turn.tester]
            arm.tried, arm.exhausted = True, effort.exhausted
            account.runs += effort.runs
            account.completed += effort.completed
            account.stops.update(effort.stops)
            if effort.gained:
                # Not to zero: a unit that once took long to gain will do so again.
                arm.idle_seconds /= 3
                account.idle_runs, account.idle_seconds = 0, 0.0
            else:
                arm.idle_seconds += effort.seconds
                account.idle_runs += effort.runs
                account.idle_seconds += effort.seconds
            # A unit that has never finished a case may simply be slow.
            if not account.completed and effort.stops.get("timed_out"):
                account.slowness = _CASE_LIMITS.index(limits[effort.unit]) + 1


def _account(survey: Survey, name: str) -> _Account:
    """A unit answers for its own goals, and for those of the private units that it leads to."""
    units = {name: survey.unit[name]}
    waiting = [name]
    while waiting:
        for callee in map(survey.unit.__getitem__, units[waiting.pop()].calls):
            if not callee.is_entry and callee.name not in units:
                units[callee.name] = callee
                waiting.append(callee.name)
    return _Account(
        [goal for unit in units.values() for goal in unit.goals],
        [goal for unit in units.values() for goal in unit.branches],
    )
