import ast
import json
import signal
import subprocess
import textwrap
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maest
from maest.core.mutants import lines_of
from maest.worker.mutants.operators import mutants_of

SHOP = """
    def price(count, each=3):
        if count > 10:
            return count * each - 5
        return count * each

    def label(name):
        return name.upper()
"""
SHOP_TESTS = """
    from shop import price

    def test_few():
        assert price(2) == 6

    def test_many():
        assert price(20) > 0
"""


def mutate(project, *arguments, **options):
    return project.maest("mutate", "--json", "report.json", "--jobs", 1, *arguments, **options)


def mutants(outcome):
    return [m | {"file": name} for name, f in outcome.report["files"].items() for m in f["mutants"]]


def changes(outcome, *statuses):
    return {m["description"] for m in mutants(outcome) if m["status"] in statuses}


def is_detected_by_patch(project, mutant, *arguments):
    path, (start, end) = project.root / mutant["file"], mutant["location"].values()
    source = path.read_text()
    lines = source.split("\n")
    head = [*lines[: start["line"] - 1], lines[start["line"] - 1][: start["column"] - 1]]
    tail = [lines[end["line"] - 1][end["column"] - 1 :], *lines[end["line"] :]]
    path.write_text("\n".join(head) + mutant["replacement"] + "\n".join(tail))
    try:
        quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return project.pytest("-x", *(arguments or ["."]), **quick).returncode != 0
    finally:
        path.write_text(source)


@pytest.fixture
def shop(project):
    project.write("shop.py", SHOP)
    project.write("test_shop.py", SHOP_TESTS)
    return project


def replacements(source):
    source = textwrap.dedent(source)
    return [(m.original, m.replacement) for m in mutants_of("m.py", source, ast.parse(source))]


def test_types_prose_and_logging_are_left_alone():
    source = '''
        """A module."""
        from typing import Literal, TypeVar
        __all__ = ["f"]
        T = TypeVar("T")
        Mode = Literal["a", 1] | None

        def f(x: Literal[1] = None) -> "int":
            """Doubles."""
            y: "list[int]"
            log.info("got %s", x + 1)
            if x == 3:
                self._logger.debug("three")
            g(x + 1)  # pragma: no mutate
            assert x, "no x"
            assert sys.version_info[:2] < (3, 11)
    '''
    assert replacements(source) == []


def test_each_kind_of_mutant_is_made():
    source = """
        def f(a, é):
            é += 1
            return é < a and not a  # a < b
    """
    assert set(replacements(source)) == {
        *[("é += 1", "pass"), ("+=", "-="), ("1", "2"), ("<", "<="), ("<", ">=")],
        *[("and", "or"), ("not", ""), ("return é < a and not a", "return None")],
    }


_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "1", "'é'", "True", "2.5", "f(a)"]),
    lambda inner: (
        st.builds(
            "({}{}{}{}{})".format,
            inner,
            blank := st.sampled_from([" ", "\n  ", " # a + b\n"]),
            st.sampled_from(["+", "**", "//", "<", "is not", "not  in", "and", "or", "==", ">>"]),
            blank,
            inner,
        )
        | st.builds("(not {})".format, inner)
        | st.builds("({} if {} else -{})".format, inner, inner, inner)
    ),
    max_leaves=6,
)


@given(_EXPRESSIONS)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_every_mutant_is_valid_and_differs_from_the_original(expression):
    source = f"def g(a):\n    a = {expression}\n    return a\n"
    found = mutants_of("m.py", source, tree := ast.parse(source))
    patched = {b"".join(mutant.patched(lines_of(source))) for mutant in found}
    assert len(patched) == len({mutant.id for mutant in found}) == len(found)
    assert ast.dump(tree) not in {ast.dump(ast.parse(text)) for text in patched}


def test_every_verdict_is_that_of_the_real_patch(project):
    project.write(
        "lib.py",
        """
        import functools, re

        HANDLERS, SEEN, LIMIT = {}, [], 4

        def key(name):
            return name + "!"

        def register(function):
            HANDLERS[key(function.__name__)] = function
            return function

        @register
        def double(x, by=2):
            return x * by

        def call(name, x):
            return HANDLERS[key(name)](x)

        @functools.cache
        def square(x):
            return x**2

        def remember(x):
            SEEN.append(-x)

        @functools.cache
        def pattern():
            return re.compile("b")

        def shout():
            print(LIMIT)
        """,
    )
    project.write(
        "test_lib.py",
        """
        import subprocess, sys
        import lib

        def test_call():
            assert lib.call("double", 3) == 6

        def test_warms_the_cache():
            lib.square(3), lib.pattern()
            lib.remember(1)

        def test_reads_the_cache():
            assert lib.square(3) == 9 and lib.pattern().match("b")

        def test_reads_what_was_left():
            assert all(x < 0 for x in lib.SEEN)

        def test_in_another_process():
            said = subprocess.check_output([sys.executable, "-c", "import lib; lib.shout()"])
            assert said == b"4\\n"
        """,
    )
    outcome = mutate(project, "lib.py")
    assert outcome.status == 0
    for mutant in mutants(outcome):
        assert (mutant["status"] == "Killed") == is_detected_by_patch(project, mutant), mutant
    assert {"`**` becomes `*`", "`-` is dropped", "`4` becomes `5`"} <= changes(outcome, "Killed")
    assert "`\"!\"` becomes `'XX!'`" in changes(outcome, "Survived")


def test_code_is_followed_into_other_processes_and_late_fixtures(project):
    names = "started", "forked", "served", "shared", "unused"
    project.write("lib.py", "".join(f"def {name}():\n    return {name!r}\n" for name in names))
    project.write(
        "test_lib.py",
        """
        import multiprocessing, subprocess, sys
        import pytest
        import lib

        @pytest.fixture(scope="session")
        def word():
            return lib.shared()

        @pytest.fixture(scope="session")
        def server():
            loop = "import lib\\nwhile input(): print(lib.served(), flush=True)"
            return subprocess.Popen([sys.executable, "-Sc", loop], stdin=-1, stdout=-1, bufsize=0)

        def ask(server):
            server.stdin.write(b"?\\n")
            return server.stdout.readline()

        def test_started():
            script = "import lib; assert lib.started() == 'started'"
            subprocess.run([sys.executable, "-Sc", script], check=True)

        def test_forked():
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply(lib.forked) == "forked"

        def test_shared(request):
            assert request.getfixturevalue("word") == "shared"

        def test_the_server_answers(server):
            assert ask(server)

        def test_served(server):
            assert ask(server) == b"served\\n"
        """,
    )
    statuses = {m["function"]: m["status"] for m in mutants(mutate(project))}
    assert statuses == dict.fromkeys(names, "Killed") | {"unused": "NoCoverage"}


def test_mutants_wait_side_by_side_in_a_suite_that_sleeps(project):
    project.write("lib.py", "def pair():\n    return [1, 2]\n")
    project.write(
        "test_lib.py",
        """
        import time, lib
        def test_it():
            assert lib.pair()[0] == 1
            time.sleep(0.7)
        """,
    )
    said = []
    report = maest.mutate(root=project.root, jobs=1, on_message=said.append)
    assert [m.status for _, m in report.mutants] == ["Killed", "Killed", "Survived"]
    fates = [fate for m in said for fate in getattr(m.content, "fates", ())]
    assert len({fate.mutant for fate in fates if fate.is_put_off}) == 3


def test_a_frozen_clock_and_a_pattern_that_warns_change_no_verdict(project):
    project.write("lib.py", "import re\ndef nested():\n    return re.compile('[[a]')\n")
    tests = """
        import lib, pytest, time

        @pytest.fixture(scope="module", autouse=True)
        def frozen():
            time.monotonic = time.perf_counter = lambda: 0.0

        def test_it():
            time.sleep(0.02)
            pytest.warns(FutureWarning, lib.nested)

        def test_nothing_else():
            assert lib.nested
    """
    project.write("test_lib.py", tests)
    outcome = mutate(project)
    assert [m["status"] for m in mutants(outcome)] == ["Killed", "Survived"]
    assert not outcome.report["flaky"]


def test_an_interrupted_search_for_tests_keeps_the_verdicts(shop):
    process = shop.start("mutate", "--jobs", 1, "--fill", "--budget", 30)
    assert any("looking for tests" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert "goes on from here" in process.communicate()[0]
    outcome = mutate(shop)
    assert outcome.report["resumed"] == len(mutants(outcome)) > 0


def test_survivors_are_shown_as_diffs_and_gate_the_exit_status(shop):
    outputs = "--sarif", "r.sarif", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"
    outcome = mutate(shop, "--fail-under", 90, *outputs)
    assert outcome.status == 1 and "under the 90% asked for" in outcome.out
    assert "  - if count > 10:\n  + if count >= 10:" in outcome.out
    assert changes(outcome, "NoCoverage") == {"`return name.upper()` becomes `return None`"}
    assert {"schemaVersion", "thresholds"} <= outcome.report.keys()
    results = json.loads((shop.root / "r.sarif").read_text())["runs"][0]["results"]
    assert len(results) == len([m for m in mutants(outcome) if m["status"] != "Killed"])
    assert "if count &gt;= 10:" in (shop.root / "r.html").read_text()

    shop.write("test_more.py", "import shop\ndef test_it(): assert shop.price(11) == 28")
    again = mutate(shop, "--survivors")
    assert again.status == 0 and len(mutants(again)) == len(results)
    assert "`5` becomes `6`" in changes(again, "Killed")
    assert shop.maest("report").out == again.out


def test_a_red_suite_is_refused(shop):
    shop.write("test_red.py", "def test_red(): assert 1 == 2")
    outcome = mutate(shop)
    assert outcome.status == 2 and "test_red.py::test_red: " in outcome.err
    assert not outcome.report


def test_a_flaky_test_kills_nothing(shop):
    shop.write(
        "test_flaky.py",
        """
        import os, shop
        def test_label():
            shop.label("a"), shop.price(11), shop.price(1)
            assert os.urandom(1)[0] > 100
        """,
    )
    outcome = mutate(shop)
    assert outcome.status == 0
    assert not any("test_flaky" in test for m in mutants(outcome) for test in m["killedBy"])
    assert "`5` becomes `6`" in changes(outcome, "Survived")


def test_a_mutant_harms_nothing_and_a_hang_is_detected(project):
    precious = project.write("data.txt", "precious")
    project.write(
        "tidy.py",
        f"""
        import os

        def tidy(really=False):
            if really:
                os.remove("data.txt")
                os.remove({str(precious)!r})

        def count(n):
            while n > 0:
                n -= 1
        """,
    )
    project.write(
        "test_tidy.py",
        """
        import tidy
        def test_it():
            tidy.tidy(), tidy.count(2)
            assert open("data.txt").read()
        """,
    )
    outcome = mutate(project, "--timeout", 0.3)
    assert precious.read_text() == "precious"
    assert "`False` becomes `True`" in changes(outcome, "Killed")
    assert "`n -= 1` is dropped" in changes(outcome, "Timeout")
    assert "`>` becomes `>=`" in changes(outcome, "Survived")


def test_a_killed_run_changes_no_file_and_is_resumed(project):
    source = "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(8))
    tests = (f"def test_{n}():\n    time.sleep(0.03)\n    assert m.f{n}(1)\n" for n in range(8))
    project.write("m.py", source)
    project.write("test_m.py", "import time, m\n" + "".join(tests))
    process = project.start("mutate", "--jobs", 1)
    while not [f for f in project.root.glob(".maest/cache/mutants/*") if f.stat().st_size]:
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert not psutil.wait_procs(project.processes(), timeout=10)[1]
    assert (project.root / "m.py").read_text() == source
    outcome = mutate(project)
    assert 0 < outcome.report["resumed"] <= len(mutants(outcome)) == 24
    assert not changes(outcome, "Pending")


def test_changed_takes_only_the_diff(shop):
    assert "no repository" in mutate(shop, "--changed").err
    identity = "-c", "user.name=t", "-c", "user.email=t@example.com"
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "first"]):
        subprocess.run(["git", *step], cwd=shop.root, check=True, capture_output=True)
    assert mutate(shop, "--changed").status == 0
    shop.edit("shop.py", "count > 10", "count > 12")
    assert {m["location"]["start"]["line"] for m in mutants(mutate(shop, "--changed"))} == {2}


def test_fill_writes_tests_that_kill_the_survivors(shop):
    shop.write(
        "odd.py",
        """
        import warnings
        RATE = 7

        def tax(n: int):
            warnings.warn("old", DeprecationWarning)
            return max(n, n) * RATE if n >= n else 0
        """,
    )
    outcome = mutate(shop, "--fill", "--budget", 4)
    left = [m for m in mutants(outcome) if m["status"] != "Killed" and not m["filled"]]
    assert [m["description"] for m in left] == ["`0` becomes `1`"]
    assert "no difference found" in outcome.out
    shop.assert_green()
    assert "# Fails if, in price, " in shop.suite() and "pytest.warns(" in shop.suite()
    [boundary] = [m for m in mutants(outcome) if m["description"] == "`>` becomes `>=`"]
    assert is_detected_by_patch(shop, boundary, ".maest/tests")


def test_fill_says_what_it_could_not_search(project):
    project.write("conftest.py", "import builtins\nbuiltins.RATE = 2")
    project.write("tax.py", "FACTOR = RATE\ndef tax(n):\n    return n")
    project.write("test_tax.py", "import tax\ndef test_it(): tax.tax(1)")
    outcome = mutate(project, "tax.py", "--fill", "--budget", 0.5)
    assert outcome.status == 3 and "no tests could be found for tax" in outcome.out
    assert ": survived [" in outcome.out


def test_written_tests_kill_mutants_that_coverage_does_not_need(project):
    project.write(
        "sums.py",
        """
        class Tally:
            def __init__(self):
                self._total = 0

            def add(self, a: int, b: int):
                self._total += a * b - a % 7

            def doubled(self):
                return self._total * 2
        """,
    )
    project.test("sums.py", "--out", "tests", budget=3)
    report = maest.mutate("sums.py", root=project.root, jobs=2)
    assert report.score == 100


def test_kills_set_the_priorities_of_the_first_run(project):
    project.write("calc.py", "def add(a, b):\n    return a + b\n")
    weak = "".join(f"def test_add_{n}():\n    calc.add(1, 2)\n" for n in range(6))
    project.write(
        "test_calc.py", f"import calc\n{weak}def test_z():\n    assert calc.add(1, 2) == 3"
    )
    mutate(project)
    project.edit("calc.py", "a + b", "a + b + 1")
    outcome = project.run("--changed", "--jobs", 1)
    assert len(outcome.report["tests"]) == 7
    # The order also goes by times, which for such short tests are mostly the machine's noise.
    likeliest = max(outcome.report["tests"], key=lambda test: test["priority"])
    assert likeliest["id"] == "test_calc.py::test_z"


def test_an_object_that_poses_as_a_module_is_passed_over(project):
    project.write("app.py", "def double(n):\n    return n * 2\n")
    tests = """
        import sys, types, app
        class Library:
            __slots__ = ()
            __class__ = types.ModuleType
        sys.modules["library"] = Library()
        def test_it(): assert app.double(3) == 6
    """
    project.write("test_app.py", tests)
    outcome = project.maest("mutate", "--jobs", 1)
    assert (outcome.status, "Score 100" in outcome.out) == (0, True), outcome.err
