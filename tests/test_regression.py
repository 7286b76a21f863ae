"""The engines behind `maest run`, with no processes."""

import ast
from random import Random

from hypothesis import given
from hypothesis import strategies as st
from test_probes import behaviour, blocks, indented

from maest.ontology.suite import Attempt, Order
from maest.regression.queue import Queue
from maest.worker.tracing.outline import SEEN, add_probes, outline_of


@given(st.lists(st.lists(st.floats(-1, 2), min_size=1, max_size=4), max_size=30), st.integers())
def test_the_queue_gives_each_test_once_and_never_splits_a_group(durations, seed):
    rng, numbers = Random(seed), iter(range(1000))
    groups = [tuple(next(numbers) for _ in group) for group in durations]
    seconds = [duration for group in durations for duration in group]
    tests = [f"{rng.choice('ab')}.py::test" for _ in seconds]
    order = Order(groups=groups, urgent=rng.randint(0, 3), seconds=seconds, reasons=())
    queue, ran = Queue(tests, order, lambda: rng.randint(1, 12)), []
    while queue:
        batch, _ = queue.take()
        begun = batch[: rng.randint(1, len(batch))]
        ran += begun
        queue.settle(
            batch, [Attempt(i, "", "passed", "", 0, rng.random()) for g in begun for i in g]
        )
    assert ran == groups


def module_with(body, other="return 1"):
    return (
        f"LIMIT = 1\ndef f(a, b, c, log):\n 'doc'\n{indented(body)}\ndef g():\n {other}\n".encode()
    )


def digests(source):
    return outline_of(ast.parse(source), source).digests


@given(blocks, blocks)
def test_an_edit_to_a_body_changes_that_bodys_digest_and_no_other(before, after):
    old, new = digests(module_with(before)), digests(module_with(after))
    assert {name for name in old if old[name] != new[name]} == ({"f"} if before != after else set())


def test_what_shows_without_running_a_function_is_outside_its_body():
    usual = module_with("return a")
    for edited in [
        usual.replace(b"doc", b"text"),
        usual.replace(b"log", b"log=1"),
        module_with("yield a"),
    ]:
        assert digests(edited)[""] != digests(usual)[""]


@given(blocks, st.tuples(*[st.integers(0, 2)] * 3))
def test_a_probe_notes_its_function_and_changes_nothing(monkeypatch, block, numbers):
    source = module_with(block)
    add_probes(tree := ast.parse(source), source, "code:m.py:")
    monkeypatch.setattr(f"builtins.{SEEN}", seen := {}, raising=False)
    assert behaviour(compile(tree, "m.py", "exec"), numbers) == behaviour(
        compile(source, "m.py", "exec"), numbers
    )
    assert list(seen) == ["code:m.py:f"]
