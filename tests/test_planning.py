from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from maest.core.cases import call, encode
from maest.core.goals import Rank, pack
from maest.generation.pool import Pool
from maest.ontology.evidence import Candidate, Effort
from maest.ontology.program import Module, Survey, Unit
from maest.planning.budget import Ledger
from maest.planning.classes import classes_of

names = st.sampled_from("abcdefgh")


def survey_of(**goals):
    units = [
        Unit(module="m", qualname=name, spans=[(1, 1)], goals=own, branches=own)
        for name, own in goals.items()
    ]
    count = sum(map(len, goals.values()))
    return Survey(modules=[Module(name="m", file="m.py")], units=units, goal_count=count)


def reachable(calls, start):
    found = [start]
    for unit in found:
        found += [callee for callee in set(calls[unit]) if callee in calls and callee not in found]
    return set(found)


@given(st.dictionaries(names, st.lists(names, max_size=3)))
def test_a_unit_is_one_class_above_the_highest_that_its_recursive_group_calls(calls):
    classes = classes_of(calls)
    level = {unit: index for index, units in enumerate(classes) for unit in units}
    assert sorted(unit for units in classes for unit in units) == sorted(calls)
    for unit in calls:
        below = [
            level[other] for other in reachable(calls, unit) if unit not in reachable(calls, other)
        ]
        assert level[unit] == max(below, default=-1) + 1


def test_a_very_long_chain_of_calls_is_classed():
    assert len(classes_of({str(n): [str(n + 1)] for n in range(20_000)})) == 20_000


def spend(ledger, units, seconds, gains):
    """Plays a search in which `gains(unit, tester)` says whether a turn finds something."""
    spent = Counter()
    while turn := ledger.next_turn(units, seconds - spent.total(), lanes=1):
        total = sum(assignment.share for assignment in turn.assignments)
        efforts = []
        for assignment in turn.assignments:
            unit, took = assignment.unit, turn.seconds * assignment.share / total
            spent[unit, turn.tester] += took
            runs = 1 + int(took * 20_000)
            efforts.append(
                Effort(
                    unit=unit,
                    runs=runs,
                    completed=runs,
                    seconds=took,
                    gained=gains(unit, turn.tester),
                )
            )
        ledger.settle(turn, efforts, None)
    return spent


def test_time_moves_to_the_unit_and_the_tester_that_still_gain():
    ledger = Ledger(survey_of(rich=[0, 1], stuck=[2, 3]))
    ledger.testers = {"lucky": 1.0, "unlucky": 1.0}
    spent = spend(ledger, ["m.rich", "m.stuck"], 10, lambda *arm: arm == ("m.rich", "lucky"))
    assert len(spent) == 4
    assert spent["m.rich", "lucky"] > 0.8 * spent.total()


def test_the_search_ends_early_once_everything_is_reached():
    ledger = Ledger(survey_of(done=[0, 1]))
    ledger.testers = {"search": 1.0}
    ledger.ranks[:] = bytes(2)
    assert 0 < spend(ledger, ["m.done"], 60, lambda *_: False).total() < 1


def test_turns_at_the_same_time_take_different_units():
    ledger = Ledger(survey_of(a=[0], b=[1]))
    ledger.testers = {"search": 1.0}
    turns = [ledger.next_turn(["m.a", "m.b"], 5, lanes=2) for _ in range(2)]
    assert [[assignment.unit for assignment in turn.assignments] for turn in turns] == [
        ["m.a"],
        ["m.b"],
    ]


def test_turns_grow_until_they_outweigh_what_each_costs():
    ledger = Ledger(survey_of(a=[0]))
    assert ledger.sweep("laws", ["m.a"], 0.01).seconds == 0.01
    for _ in range(20):
        ledger.note_overhead(0.05)
    assert 0.09 < ledger.sweep("laws", ["m.a"], 0.01).seconds <= 0.1


def candidate(number, goals, rank=Rank.RICH, **fields):
    usual = {
        "case": encode([call("m:f", number)]),
        "entry": "m.f",
        "rank": rank,
        "goals": sorted(goals),
    }
    return Candidate(**usual | fields)


@given(st.lists(st.tuples(st.sets(st.integers(0, 11)), st.sampled_from(list(Rank)[:4]))))
def test_the_suite_reaches_every_goal_at_its_best_rank_with_no_case_to_spare(found):
    pool = Pool(survey_of(f=range(12)))
    pool.merge(candidate(number, goals, rank) for number, (goals, rank) in enumerate(found))
    suite = pool.suite()

    def best(cases):
        return [
            min((rank for goals, rank in cases if g in goals), default=Rank.UNFIT)
            for g in range(12)
        ]

    chosen = [(case.goals, case.rank) for case in suite]
    assert best(chosen) == best(found)
    assert all(
        best(chosen[:index] + chosen[index + 1 :]) != best(found) for index in range(len(chosen))
    )


def test_cases_that_do_not_fit_the_program_are_dropped():
    pool = Pool(survey_of(f=[0]))
    injected = encode([call("m:f(); import os; f")])
    pool.merge(
        [candidate(1, [5]), candidate(2, [0], entry="m.gone"), candidate(3, [0], case=injected)]
    )
    assert (pool.suite(), pack(pool.ranks)) == ([], "7")
