"""The annealing-genetic paper's examples, and the search against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from maest.prioritization.coverage import ALGORITHMS, Problem, search, upper_bound
from maest.prioritization.coverage.bits import transposed, unpacked
from maest.prioritization.coverage.operators import pmx, roulette

TABLE_1 = [
    "........XXXXXXXX.",
    "XXXX....XX.......",
    "....XXX..........",
    ".......X........X",
    "..........XXXXXXX",
]


def problem_of(matrix, **options):
    return Problem(np.packbits(matrix, axis=1, bitorder="little"), matrix.shape[1], **options)


def matrices(most_tests, most_elements):
    shapes = st.tuples(st.integers(1, most_tests), st.integers(1, most_elements))
    return arrays(bool, shapes, fill=st.nothing()).filter(np.any)


def apsc(matrix, order):
    """The paper's formula 1."""
    covered = matrix[list(order)][:, matrix.any(axis=0)]
    tests, statements = covered.shape
    return 1 - (covered.argmax(axis=0) + 1).sum() / (tests * statements) + 1 / (2 * tests)


@pytest.mark.parametrize(
    ("algorithm", "order", "percent"),
    [("additional", [1, 2, 3, 4, 5], 71.1765), ("ag", [5, 2, 3, 4, 1], 72.3529)],
)
def test_the_papers_table_1(algorithm, order, percent):
    found = search(problem_of(np.array(list(map(list, TABLE_1))) == "X"), algorithm, effort=0.1)
    assert ([test + 1 for test in found.order], round(100 * found.score, 4)) == (order, percent)


def test_the_papers_crossover():
    first = np.array([1, 5, 7, 2, 3, 4, 9, 6, 8, 10])
    second = np.array([10, 2, 8, 3, 6, 5, 9, 1, 7, 4])
    assert pmx(first, second, 2, 6).tolist() == [1, 4, 8, 3, 6, 5, 9, 2, 7, 10]
    assert pmx(second, first, 2, 6).tolist() == [10, 6, 7, 2, 3, 4, 9, 1, 8, 5]


@given(
    st.permutations(range(12)), st.permutations(range(12)), st.sets(st.integers(0, 12), min_size=2)
)
def test_a_child_is_an_order_with_the_donors_segment(parent, donor, loci):
    start, stop = min(loci), max(loci)
    child = pmx(np.array(parent), np.array(donor), start, stop).tolist()
    assert (sorted(child), child[start:stop]) == (list(range(12)), donor[start:stop])


def test_roulette_draws_in_proportion_to_fitness():
    draws = roulette(np.array([1.0, 0, 3]), 4000, np.random.default_rng(0))
    assert np.bincount(draws) / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (9, 65), (130, 7), (300, 70_000)])
def test_transposing_packed_bits(shape):
    matrix = np.random.default_rng(0).random(shape) < 0.5
    turned = transposed(np.packbits(matrix, axis=1, bitorder="little"), shape[1])
    assert (unpacked(turned, shape[0]) == matrix.T).all()


@settings(max_examples=30)
@given(matrices(12, 20))
def test_every_algorithm_gives_an_order_and_its_true_apsc(matrix):
    for algorithm in ALGORITHMS:
        found = search(problem_of(matrix), algorithm, effort=0.01)
        assert sorted(found.order) == list(range(len(matrix)))
        assert found.score == pytest.approx(apsc(matrix, found.order))
        assert found.progress == sorted(found.progress)


@settings(max_examples=40)
@given(matrices(6, 25))
def test_the_default_finds_the_best_order_and_the_bound_holds(matrix):
    best = max(apsc(matrix, order) for order in itertools.permutations(range(len(matrix))))
    assert search(problem_of(matrix), effort=0.1).score == pytest.approx(best)
    assert best - 1e-12 <= upper_bound(problem_of(matrix)) <= 1


@settings(max_examples=40)
@given(matrices(5, 10), st.integers(0, 1000))
def test_weights_durations_and_priorities_count(matrix, seed):
    rng = np.random.default_rng(seed)
    weights, (seconds, own) = rng.random(matrix.shape[1]), rng.random((2, len(matrix))) + 0.01
    own *= rng.random(len(own)) < 0.5

    def score(order):
        order, used = list(order), matrix.any(axis=0)
        middles = seconds[order].cumsum() - seconds[order] / 2
        waits = own[order] @ middles + (weights * middles[matrix[order].argmax(axis=0)])[used].sum()
        return 1 - waits / ((own.sum() + weights[used].sum()) * seconds.sum())

    found = search(problem_of(matrix, weights=weights, seconds=seconds, own=own), effort=0.1)
    assert found.score == pytest.approx(score(found.order))
    assert found.score == pytest.approx(max(map(score, itertools.permutations(found.order))))


def test_the_default_beats_greedy_and_the_paper_beats_a_plain_ga_and_a_seed_repeats():
    problem = problem_of(np.random.default_rng(1).random((80, 300)) < 0.08)
    found = {name: search(problem, name, 3, effort=0.3) for name in ALGORITHMS}
    assert found["ag"].score > found["additional"].score > found["total"].score
    generation = len(found["literal"].progress) - 1
    assert found["literal"].score > found["ga"].progress[generation] > found["random"].score
    assert all(search(problem, name, 3, effort=0.3) == found[name] for name in ALGORITHMS)
    assert search(problem, "random", 4).order != found["random"].order


def test_a_long_suite_is_searched_at_its_head():
    matrix = np.random.default_rng(2).random((3000, 400)) < 0.01
    found = search(problem_of(matrix), effort=0.05)
    assert sorted(found.order) == list(range(3000))
    assert found.progress[0] <= found.score == pytest.approx(apsc(matrix, found.order))


def test_after_full_coverage_the_rest_cover_it_again():
    matrix = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0], [0, 0, 0, 1]], bool)
    assert search(problem_of(matrix)).order == [0, 1, 3, 2]
