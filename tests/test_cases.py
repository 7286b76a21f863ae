"""The one representation of a case: as text, as source, when run and when shrunk."""

import json
import math
import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maest.core.cases import Node, call, decode, encode, ref, walk
from maest.core.operators import OPERATORS
from maest.core.shrinking import shrink
from maest.languages.python.source import CaseSource, Imports
from maest.worker.program.literals import literal
from maest.worker.running import Run
from maest.worker.search.patterns import matching_text

scalars = st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=5)
# Powers and shifts of small numbers are the only results that can grow out of hand.
EXPRESSIONS = [
    n for n, op in OPERATORS.items() if not op.is_statement and n not in ("__lshift__", "__mul__")
]


def compound(values):
    items = st.lists(values, max_size=3).map(tuple)
    return st.one_of(
        st.builds(Node, st.sampled_from(["list", "tuple"]), st.just(""), items, st.just(())),
        st.tuples(st.text(max_size=2), values).map(lambda pair: Node("dict", "", pair)),
        st.binary(max_size=3).map(literal),
        values.map(lambda value: Node("invoke", "", (Node("returning", "", (value,)),))),
        values.map(lambda value: Node("get", "real", (value,))),
        st.builds(lambda a, b: call("builtins:dict", a=a, b=b), values, values),
        st.builds(
            lambda name, a, b: Node("operator", name, (a, b)[: OPERATORS[name].operands]),
            st.sampled_from(EXPRESSIONS),
            values,
            scalars,
        ),
    )


values = st.recursive(scalars, compound, max_leaves=4)


def outcome(action):
    try:
        return repr(action())
    except Exception as error:
        return type(error)


@pytest.mark.filterwarnings("ignore")
@given(compound(values))
def test_a_case_does_the_same_as_text_as_source_and_when_run(node):
    steps = decode(encode([node]))
    assert encode(steps) == encode([node])
    source = CaseSource(steps, [], Imports()).step(0)
    assert outcome(lambda: eval(source)) == outcome(lambda: Run().evaluate(node))


def test_statements_do_the_same_as_source_and_when_run():
    steps = (
        call("builtins:list", "abc"),
        Node("operator", "__setitem__", (ref(0), -1, 5)),
        Node("operator", "__delitem__", (ref(0), 0)),
        Node("operator", "__iadd__", (ref(0), Node("tuple", "", (1,)))),
        call("builtins:reversed", ref(0)),
    )
    run, names = Run(), {}
    run.steps(steps)
    source = CaseSource(steps, [run.finishes.get(index, "") for index in range(5)], Imports())
    exec("\n".join(source.statement(index, is_used=True) for index in range(5)), names)
    assert names["result"] == run.results[-1] == [1, 5, "b"]


@pytest.mark.parametrize(
    "step",
    [
        ["call", "os:system('x')", [], []],
        ["call", "m:f", [1], ["a=1, b"]],
        ["method", "a.b", [1], []],
        ["lambda", "print(1)", [], []],
        ["ref", "0", [], []],
        ["operator", "__add__", [1], []],
        ["dict", "", [1], []],
        ["exec", "", [], []],
        5,
    ],
)
def test_a_case_that_could_become_other_code_is_refused(step):
    with pytest.raises(ValueError):
        decode(json.dumps([step]))


@given(st.lists(values, max_size=4), st.booleans())
def test_shrinking_keeps_what_must_hold_within_its_tries(noise, minimal):
    tried = []

    def holds(steps):
        tried.append(decode(encode(steps)))
        return any(part == "needle" for step in steps for part in walk(step))

    start = (call("m:Box", *noise), Node("method", "put", (ref(0), "needle", *noise)), call("m:f"))
    shrunk = shrink(start, holds, 60, minimal)
    assert len(tried) <= 60
    assert holds(shrunk)
    assert len(shrunk) == 2


@pytest.mark.parametrize(
    ("start", "fails", "smallest"),
    [
        (10**12, lambda n: n > 777, 778),
        (-5000, lambda n: n < -3, -4),
        (1234.5678, lambda x: x > 2, 3.0),
        (math.inf, lambda x: x > 0, 1.0),
        ("some [text] here", lambda s: re.search(r"\[.+\]", s), "[a]"),
        (literal([4, 9, 9, 2]), lambda xs: 9 in xs.args, literal([9])),
    ],
)
def test_a_fault_shrinks_to_its_smallest_call(start, fails, smallest):
    def holds(steps):
        return bool(steps[0].args and fails(steps[0].args[0]))

    assert shrink((call("m:f", start),), holds, 600, minimal=True) == (call("m:f", smallest),)


atoms = st.sampled_from(["a", r"\d", r"\W", r"\s", "[^a-y]", "[x-z_]", ".", r"\."])
patterns = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map(lambda pair: "({}|{})".format(*pair)),
        st.tuples(inner, st.sampled_from(["?", "{2}", "{1,2}?"])).map(
            lambda p: "(?:{}){}".format(*p)
        ),
    ),
    max_leaves=5,
)


@given(patterns, st.integers())
def test_text_made_from_a_pattern_matches_it(pattern, seed):
    assert re.fullmatch(pattern, matching_text(pattern, Random(seed)))
