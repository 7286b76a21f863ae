import ast
import textwrap
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maest.analysis.anomalies import in_flow, on_paths
from maest.analysis.symbolic import Evaluation, Program
from maest.analysis.witnesses import arguments
from maest.core.flow import Flow


def kinds(body):
    tree = ast.parse(f"def f(a: int, b: int, items, self):\n{textwrap.indent(body, ' ')}")
    flow = Flow(function := tree.body[0])
    return [
        kind
        for _, kind, _ in [*in_flow(function, flow), *on_paths(function, flow, Program(tree), 5)]
    ]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("possibly_unbound", "if a: x = 1\nreturn x"),
        ("possibly_unbound", "for x in items: pass\nreturn x"),
        ("possibly_unbound", "try: x = g()\nexcept OSError: pass\nreturn x"),
        ("unreachable_code", "if a: return 1\nelse: return 2\ng()"),
        ("endless_loop", "while a < b: items.append(a)"),
        ("endless_loop", "while a < b: a -= 1"),
        ("endless_loop", "while True: a += 1"),
        ("impossible_condition", "if a > 5 and a < 3: g()"),
        ("impossible_condition", "if a > 5: return\nif a == 9: g()"),
        ("impossible_condition", "if len(items) < 0: g()"),
        ("impossible_condition", "if items == 'a' and items == 'b': g()"),
        ("unused_value", "x = g()\nx = 2\nreturn x"),
        (None, "if a: x = 1\ng()\nif a: return x"),
        (None, "if self.on: x = 1\ng()\nreturn self.on and x"),
        (None, "if a: x = 1\nelse: self.error('no')\nreturn x"),
        (None, "with g(): return 1\nreturn 2"),
        (None, "while True: serve()"),
        (None, "while not items(): pass"),
        (None, "if not items: return\nfor x in items: pass\nreturn x"),
        (None, "n = len(items)\nitems.pop()\nif len(items) < n: g()"),
        (None, "while items: items.pop()"),
        (None, "if self.n > 5: return\ng()\nif self.n > 5: g()"),
        (None, "if a in items: return\nitems.add(a)\nif a in items: g()"),
        (None, "if items > 1 and items < 2: g()"),
        (None, "if not items and items != 0: g()"),
        (None, "n = 0\nfor x in items:\n if n > 9: g()\n n += 1"),
        (None, "seen = []\nfor x in items: seen.append(x)\nif len(seen) > 9: g()"),
        (None, "x = 1\ntry:\n x = g()\n g()\n x = 3\nexcept OSError: pass\nreturn x"),
    ],
)
def test_an_anomaly_is_found_and_its_harmless_twin_is_not(kind, body):
    assert kinds(body) == [kind] * bool(kind)


numbers = st.recursive(
    st.sampled_from(["a", "b", "x", "2", "-3", "7"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-"), inner)
        | st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(["*", "//", "%"]),
            st.sampled_from(["3", "-2"]),
        )
        | inner.map("abs({})".format)
    ),
    max_leaves=3,
)
tests = st.builds("{} {} {}".format, numbers, st.sampled_from(["<", "==", ">=", "!="]), numbers)
blocks = st.recursive(
    numbers.map("x = {}".format) | numbers.map("return {}".format),
    lambda inner: (
        st.builds("{}\n{}".format, inner, inner)
        | st.builds(
            "if {}:\n{}".format, tests, inner.map(lambda block: textwrap.indent(block, " "))
        )
    ),
    max_leaves=5,
)


@settings(max_examples=60)
@given(blocks, st.integers(-9, 9), st.integers(-9, 9))
def test_paths_agree_with_running_the_function(block, a, b):
    tree = ast.parse(f"def f(a: int, b: int):\n x = 0\n{textwrap.indent(block, ' ')}")
    exec(compile(tree, "f", "exec"), names := {})
    found = Evaluation(tree.body[0], Program(tree), time.process_time() + 10)

    def on(path, a, b):
        holds = all(eval(ast.unparse(test), {"a": a, "b": b}) for test in path.state.conditions)
        return [eval(ast.unparse(path.value), {"a": a, "b": b})] if holds else []

    assert [value for path in found.paths for value in on(path, a, b)] == [names["f"](a, b)]
    for path in found.paths:
        solved = ast.literal_eval(arguments(found, found.solve(path.state.conditions), False))
        assert on(path, *solved) == [names["f"](*solved)]


def test_analyze_runs_none_of_the_code_and_says_where_it_gave_up(project):
    project.write("shop/__init__.py", "from .core import count\nopen('ran', 'w')")
    project.write(
        "shop/core.py",
        """
        def count(n: int):
            total = 0
            while n > 0:
                n, total = n - 1, total + 2
            return total

        def other():
            return nope
        """,
    )
    outcome = project.maest("analyze", "shop", "--json", "report.json")
    [anomaly] = outcome.report["anomalies"]
    assert (outcome.status, anomaly["line"], anomaly["kind"]) == (1, 8, "undefined_name")
    one = project.maest("analyze", "shop:count")
    assert one.status == 0 and "when n > 0 and n - 1 <= 0\n      return 2\n" in one.out
    assert "gave up at line 3: the loop may run over 3 times" in one.out
    assert project.maest("accept", anomaly["id"]).status == project.maest("analyze").status == 0
    assert not (project.root / "ran").exists()
    project.write("bad.py", "def f(:")
    outcome = project.maest("analyze", "bad.py", "absent")
    assert outcome.status == 2 and "syntax error" in outcome.out and "absent" in outcome.out
