import ast
import textwrap
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maest.analysis.anomalies import in_flow, on_paths
from maest.analysis.program import Program
from maest.analysis.symbolic import Evaluation
from maest.analysis.witnesses import arguments
from maest.core.flow import Flow

REST = """
class Size(Enum): S = 1; M = 2; L = 3
def digits(n): return count(n) + 1
def found(n): return table.get(n)
"""


def anomalies(body):
    tree = ast.parse(f"def f(a: int, b: int, items, self):\n{textwrap.indent(body, ' ')}{REST}")
    flow = Flow(function := tree.body[0])
    return [*in_flow(function, flow), *on_paths(function, flow, Program(tree), 5)]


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
    assert [found for _, found, _ in anomalies(body)] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("body", "real", "harmless"),
    [
        ("g(items{})\nfor x in items: pass", "", "[0]"),
        ("n = 0\nfor n, x in enumerate(items, 1): pass\n{}(n)", "show", "check_count"),
        ("if self is Size.S: x = 1\nelif self in ({}): x = 2", "Size.M,", "Size.M, Size.L"),
        ("if self == Way.UP: x = 1\nelif self == {}: x = 2", "3", "Way.DOWN"),
        ("match self:\n case Up(): x = 1\n case Down(){}: x = 2", " if a", ""),
        ("if {}(a) is not None: x = 1", "found", "digits"),
        ("if ({}) is not None: x = 1", "g(a)", "g(a) + 1"),
        ("if self is not None: x = 1\nif not {}: return", "items", "self"),
        ("s = [i for i in items]\nif s: x = g()\n{}\nif not s: return", "g(s)", "g()"),
    ],
)
def test_a_path_that_the_code_itself_rules_out_raises_no_alarm(body, real, harmless):
    [(_, kind, _)] = anomalies(body.format(real) + "\nreturn x")
    assert kind == "possibly_unbound"
    assert not anomalies(body.format(harmless) + "\nreturn x")


def test_a_long_condition_gives_way_to_the_line_that_is_skipped():
    [(_, _, message)] = anomalies(f"if a: x = 1\nif self.{'n' * 99}: return x")
    assert message == "x has no value here on a path that skips line 2"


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
        solved = ast.literal_eval(
            arguments(found, found.solver.solve(path.state.conditions), False)
        )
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
    project.write("shop/old.py", "try: unicode\nexcept NameError: pass\nelse: print(unicode)")
    project.write("shop/made.py", "# Generated by a tool\ndef f():\n    unread = 1\n")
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


def test_a_remainder_by_an_attribute_or_an_item_is_evaluated(project):
    project.write(
        "app.py",
        """
        def fits(n: int, block, sizes):
            if n % block.size != 0 or n % sizes[0] != 0:
                return False
            return True
        """,
    )
    assert project.maest("analyze", "--paths", "app.py").status == 0
