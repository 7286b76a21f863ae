"""Every case that the testers have reported for a job, and the suite chosen from them."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence

from ..core.cases import decode, encode
from ..core.goals import Rank
from ..ontology.evidence import Candidate
from ..ontology.program import Survey

_SEEDS_A_UNIT, _SEEDS_A_CLASS, _SEEDS_A_MODULE = 60, 40, 25


class Pool:
    def __init__(self, survey: Survey, fills: bool = False) -> None:
        """If it `fills`, only the cases that kill mutants make the suite."""
        self._fills = fills
        # By mutant, the case that is kept for it.
        self.killers: dict[str, str] = {}
        self.ranks = bytearray([Rank.UNREACHED]) * survey.goal_count
        self.suspicions: set[str] = set()
        self._survey = survey
        self._chosen = {unit.name for unit in survey.chosen}
        self._cases: dict[str, Candidate] = {}
        self._by_entry: dict[str, list[str]] = defaultdict(list)
        self._by_owner: dict[str, list[str]] = defaultdict(list)
        self._makers: dict[str, list[str]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._cases)

    def merge(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Drops what is inconsistent with the program, or known. Returns the new suspects."""
        suspects = []
        for candidate in filter(self._is_consistent, candidates):
            # A step that only prepares an object may come upon a fault that was not asked about.
            is_asked = candidate.entry in self._chosen or candidate.oracle in ("", "differential")
            if is_asked and candidate.suspicion and candidate.suspicion not in self.suspicions:
                self.suspicions.add(candidate.suspicion)
                suspects.append(candidate)
            gains = [goal for goal in candidate.goals if candidate.rank < self.ranks[goal]]
            for goal in gains:
                self.ranks[goal] = candidate.rank
            is_known = candidate.case in self._cases
            kills = [mutant for mutant in candidate.kills if mutant not in self.killers]
            self.killers |= dict.fromkeys(kills, candidate.case)
            if (
                candidate.example
                or (kills and not is_known)
                or candidate.was_written
                or ((gains or candidate.stubs) and candidate.goals and not is_known)
            ):
                self._add(candidate)
            if kills and candidate.asserts:
                known = self._cases[candidate.case]
                asserts = tuple(sorted({*known.asserts, *candidate.asserts}))
                self._cases[candidate.case] = known.model_copy(update={"asserts": asserts})
        return suspects

    def _is_consistent(self, candidate: Candidate) -> bool:
        try:
            decode(candidate.case)
        except (ValueError, RecursionError):
            return False
        return candidate.entry in self._survey.unit and all(
            0 <= goal < len(self.ranks) for goal in candidate.goals
        )

    def _add(self, candidate: Candidate) -> None:
        if candidate.case not in self._cases:
            self._by_entry[candidate.entry].append(candidate.case)
            if candidate.rank.is_sound:
                unit = self._survey.unit[candidate.entry]
                if "." in unit.qualname:
                    self._by_owner[unit.name.rpartition(".")[0]].append(candidate.case)
                if candidate.makes_object:
                    self._makers[unit.module].append(candidate.case)
        elif (known := self._cases[candidate.case]).was_written:
            candidate = known.model_copy(update={"example": candidate.example or known.example})
        self._cases[candidate.case] = candidate

    def seeds(self, units: Sequence[str], turn: int) -> tuple[str, ...]:
        """What a tester builds on: cases of these units and their classes, and object makers."""
        groups = {f"unit {name}": (self._by_entry[name], _SEEDS_A_UNIT) for name in units}
        for name in units:
            owner, module = name.rpartition(".")[0], self._survey.unit[name].module
            groups[f"class {owner}"] = self._by_owner[owner], _SEEDS_A_CLASS
            groups[f"module {module}"] = self._makers[module], _SEEDS_A_MODULE
        # A different part of a long list each turn, so that every case gets built on.
        chosen = (
            cases[(turn * most + offset) % len(cases)]
            for cases, most in groups.values()
            for offset in range(min(most, len(cases)))
        )
        return tuple(dict.fromkeys(chosen))

    def written(self, units: Sequence[str]) -> list[str]:
        """The cases of these units that would be in the suite now."""
        wanted = set(units)
        return [candidate.case for candidate in self.suite() if candidate.entry in wanted]

    @property
    def cases(self) -> list[Candidate]:
        return list(self._cases.values())

    def suite(self, settled: Container[str] = ()) -> list[Candidate]:
        """The documented examples, and few other cases that kill mutants or reach each goal."""
        survey = self._survey
        fit = [c for c in self._cases.values() if c.rank < Rank.UNFIT and c.entry in self._chosen]
        existing, killers = set(survey.reached_by_suite), set(self.killers.values())
        if self._fills:
            return sorted((c for c in fit if c.case in killers), key=self._position)
        suite = [
            c
            for c in fit
            if (
                c.was_written
                if c.entry in settled
                else c.case in killers
                or (
                    c.example
                    and not (existing and existing >= survey.branches.intersection(c.goals))
                )
            )
        ]
        covered = existing.union(*(candidate.goals for candidate in suite))
        # What the project's own tests reach needs no other for its own sake.
        own = {goal for unit in survey.units for goal in unit.goals}
        for rank in Rank:
            options = [c for c in fit if c.rank is rank and c.entry not in settled]
            if existing:
                options = [c for c in options if not existing >= own.intersection(c.goals)]
            if rank is Rank.UNLIKELY:
                # From here on, only a branch or a handler is worth a test.
                covered |= set(range(len(self.ranks))) - survey.branches - set(survey.type_checks)
            if rank is Rank.ILL_TYPED:
                checks = set(survey.type_checks) - covered
                options = [c for c in options if not checks.isdisjoint(c.goals)]
            suite += _cover(options, covered)
        # A docstring's examples build on each other, and a test asserts each step on its way.
        starts = {
            encode(steps[:n])
            for c in suite
            if c.example
            for steps in [decode(c.case)]
            for n in range(1, len(steps))
        }
        return sorted(
            (c for c in suite if not (c.example and c.case in starts)),
            key=self._position,
        )

    def _position(self, candidate: Candidate) -> tuple[str, int, bool, int, int, str]:
        unit = self._survey.unit[candidate.entry]
        return (
            unit.module,
            unit.spans[0][0],
            not candidate.example,
            candidate.rank,
            len(candidate.case),
            candidate.case,
        )


def _cover(options: list[Candidate], covered: set[int]) -> list[Candidate]:
    """Greedy set cover, then without picks made redundant. Old tests and short cases win ties."""
    queue = [
        (-len(option.goals), len(option.case) * (not option.was_written), index)
        for index, option in enumerate(options)
    ]
    heapq.heapify(queue)
    before = set(covered)
    picks: list[Candidate] = []
    while queue:
        claimed, size, index = heapq.heappop(queue)
        new = set(options[index].goals) - covered
        if len(new) == -claimed and new:
            picks.append(options[index])
            covered |= new
        elif new:
            heapq.heappush(queue, (-len(new), size, index))

    reached_by = Counter(goal for pick in picks for goal in pick.goals if goal not in before)
    needed = []
    for pick in picks:
        own = [goal for goal in pick.goals if goal not in before]
        if all(reached_by[goal] > 1 for goal in own):
            reached_by.subtract(own)
        else:
            needed.append(pick)
    return needed
