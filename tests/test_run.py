import json
import re
import signal
import sys
import time
from xml.etree import ElementTree

import pytest

import maest

EVERY_OUTCOME = """
import logging, unittest, warnings, pytest

@pytest.fixture
def broken_setup():
    raise RuntimeError("in setup")

@pytest.fixture
def broken_teardown():
    yield
    raise RuntimeError("in teardown")

def test_passes(tmp_path, record_property):
    record_property("folder", tmp_path)
    warnings.warn("careful", UserWarning)
def test_fails():
    print("said this")
    logging.warning("logged this")
    assert [1, 2] == [1, 3]
def test_setup(broken_setup): pass
def test_teardown(broken_teardown): pass
def test_skips(): pytest.skip("not today")
@pytest.mark.xfail
def test_xfails(): assert 0
@pytest.mark.xfail
def test_xpasses(): pass
@pytest.mark.xfail(strict=True)
def test_strict(): pass

class Old(unittest.TestCase):
    def test_subtests(self):
        for n in range(2):
            with self.subTest(n=n):
                self.assertEqual(n, 0)
"""
NOTE = """
import os
def note(text):
    with open(os.environ["NOTES"], "a") as file:
        file.write(text + "\\n")
"""


def sections(output):
    """pytest's own report, from its errors to its totals, without what varies."""
    report = output[output.index("= ERRORS =") : re.search(r"\d+ failed.* in ", output).end()]
    return sorted(re.sub(r"0x[0-9a-f]+", "", report).splitlines())


def test_outcomes_and_failure_output_are_pytests(project):
    project.write("test_all.py", EVERY_OUTCOME)
    outcome = project.run(
        "--jobs", 2, "--junit", "junit.xml", "--", "-q", "-rA", "-p", "no:cacheprovider"
    )

    assert outcome.status == 1
    assert outcome.outcomes == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_setup": "error",
        "test_teardown": "error",
        "test_skips": "skipped",
        "test_xfails": "xfailed",
        "test_xpasses": "xpassed",
        "test_strict": "failed",
        "test_subtests": "failed",
    }
    assert "Old.test_subtests (n=1)" in outcome.out
    # pytest captures its own progress marks during subtests, and reports them as the test's output.
    options = ["-q", "-rA", "-k", "not subtests"]
    assert sections(project.run("--", *options).out) == sections(
        project.pytest(*options[1:]).stdout
    )
    assert len(list(ElementTree.parse(project.root / "junit.xml").iter("testcase"))) == 9
    assert {"planning", "prioritization", "execution"} <= set(outcome.report["messages"])
    assert not any(test["instability"] for test in outcome.report["tests"])


def test_each_test_runs_once_on_some_agent_and_no_fixture_is_multiplied(project, tmp_path):
    project.write("notes.py", NOTE)
    for name in "ab":
        project.write(
            f"test_{name}.py",
            f"""
            import os, time, unittest, pytest
            from notes import note

            @pytest.fixture(scope="module", params=[1, 2])
            def server(request): note(f"server {name} {{request.param}}")

            @pytest.mark.parametrize("n", range(3))
            def test_served(server, n): time.sleep(0.03)

            @pytest.mark.parametrize("pid", [os.getpid() + n for n in range(6)])
            def test_free(pid):
                note(f"free {name} {{pid}}")
                time.sleep(0.1)

            class Case(unittest.TestCase):
                @classmethod
                def setUpClass(cls): note("class {name}")
                def test_one(self): time.sleep(0.1)
                def test_two(self): time.sleep(0.1)
            """,
        )
    for attempt in range(2):
        notes = tmp_path / f"notes{attempt}"
        outcome = project.run("--jobs", 2, NOTES=str(notes))
        lines = notes.read_text().splitlines()
        assert len(lines) == len(set(lines)) == 18
        assert (outcome.status, len(outcome.report["tests"])) == (0, 28)
        assert {test["agent"] for test in outcome.report["tests"]} == {"execution", "execution-2"}


def test_a_crashing_test_fails_alone(project):
    project.write(
        "test_crash.py",
        """
        import ctypes, os
        def test_before(): pass
        def test_segfault(): ctypes.string_at(0)
        def test_between(): pass
        def test_exit(): os._exit(0)
        def test_after(): pass
        """,
    )
    outcome = project.run()
    failed = {name for name, result in outcome.outcomes.items() if result != "passed"}
    assert (outcome.status, len(outcome.outcomes), failed) == (1, 5, {"test_segfault", "test_exit"})
    assert "SIGSEGV" in outcome.of("test_segfault")["message"]
    assert "2 failed, 3 passed" in outcome.out


def test_failures_come_first_and_x_stops_there(project):
    project.write("app.py", "def double(n):\n    return n * 2")
    project.write(
        "test_a.py", "import pytest\n@pytest.mark.parametrize('n', range(30))\ndef test_n(n): pass"
    )
    project.write(
        "test_z.py", "from app import double\ndef test_double():\n    assert double(3) == 6"
    )
    assert project.run().status == 0
    project.edit("app.py", "* 2", "+ 2")

    outcome = project.run("-x", "--jobs", 1, "--explain")
    assert (outcome.status, outcome.outcomes) == (1, {"test_double": "failed"})
    assert "test_double failed: changed: double in app.py" in outcome.out
    assert "rechecking" not in outcome.err
    assert len(outcome.report["not_run"]) == 30
    again = project.run("--jobs", 1).report["tests"]
    assert (again[0]["reason"], len(again)) == ("failed last time", 31)


def test_a_recheck_in_pytests_order_stops_where_x_would(project):
    project.write("test_a.py", "import os\ndef test_a(): assert not os.path.exists('broken')")
    project.write("test_m.py", "def test_m(): open('reached', 'w').close()")
    project.run("--jobs", 1)
    (project.root / "reached").unlink()
    project.write("broken")
    project.write("test_z.py", "def test_z(): assert 0")
    (project.root / "z.xml").write_text(
        '<testsuite><testcase classname="test_z" name="test_z"><failure/></testcase></testsuite>'
    )
    maest.record("z.xml", root=project.root)

    outcome = project.run("-x", "--jobs", 1)
    assert "rechecking" in outcome.err
    assert (outcome.status, outcome.outcomes) == (1, {"test_a": "failed"})
    assert not (project.root / "reached").exists()


def test_a_test_that_needs_an_earlier_one_is_rechecked_named_and_remembered(project):
    project.write("app.py", "users = []\ndef count():\n    return len(users)")
    project.write("test_a.py", "import app\ndef test_add(): app.users.append(1)")
    project.write("test_b.py", "import app\ndef test_count(): assert app.count() == 1")
    project.run("--jobs", 1)
    project.edit("app.py", "len(users)", "len(users) + 0")

    outcome = project.run("--changed", "-x")
    test = outcome.of("test_count")
    assert (outcome.status, test["outcome"], test["attempt"]) == (0, "passed", 2)
    assert "ORDER-DEPENDENT test_b.py::test_count passes in pytest's order" in outcome.out
    assert project.run("--jobs", 1).of("test_count")["instability"] == "order-dependent"

    replayed = project.run("--replay", outcome.report["job"])
    assert (replayed.status, replayed.outcomes) == (1, {"test_count": "failed"})


def test_a_test_that_fails_only_in_pytests_order_keeps_failing(project):
    project.write("app.py", "users = []")
    project.write("test_a.py", "import app\ndef test_add(): app.users.append(1)")
    project.write("test_b.py", "import app\ndef test_empty(): assert not app.users")
    for _ in range(2):
        outcome = project.run("--jobs", 1)
        test = outcome.of("test_empty")
        assert (outcome.status, test["outcome"], test["instability"]) == (
            1,
            "failed",
            "order-dependent",
        )
        assert "1 failed, 1 passed" in outcome.out


def test_a_flaky_test_is_named_and_remembered(project, tmp_path):
    project.write(
        "test_flaky.py",
        f"""
        import pathlib
        def test_first_time():
            marker = pathlib.Path({str(tmp_path / "marker")!r})
            existed = marker.exists()
            marker.touch()
            assert existed
        def test_steady(): pass
        """,
    )
    for _ in range(2):
        outcome = project.run("-x")
        assert (outcome.status, set(outcome.outcomes.values()), len(outcome.outcomes)) == (
            0,
            {"passed"},
            2,
        )
        assert "FLAKY test_flaky.py::test_first_time" in outcome.out


def test_tests_that_clash_only_in_parallel_pass(project, tmp_path):
    for name in "ab":
        project.write(
            f"test_{name}.py",
            f"""
            import os, time, pytest
            @pytest.mark.parametrize("n", range(3))
            def test_{name}(n):
                os.mkdir({str(tmp_path / "lock")!r})
                time.sleep(0.2)
                os.rmdir({str(tmp_path / "lock")!r})
            """,
        )
    outcome = project.run("--jobs", 2)
    assert (outcome.status, set(outcome.outcomes.values())) == (0, {"passed"})
    assert any(test["attempt"] == 2 for test in outcome.report["tests"])


def test_a_budget_runs_what_is_worth_most_and_lists_the_rest(project):
    project.write(
        "test_it.py", "import time\ndef test_slow(): time.sleep(3)\ndef test_quick(): pass"
    )
    project.run()
    outcome = project.run("--budget", 2)
    assert (outcome.status, outcome.outcomes) == (0, {"test_quick": "passed"})
    assert outcome.report["not_run"] == [
        {"id": "test_it.py::test_slow", "reason": "did not fit the budget"}
    ]
    assert "  test_it.py::test_slow" in outcome.out


def test_branch_coverage_is_the_same_as_under_pytest(project):
    project.write(
        "app.py",
        '''
        def sign(n):
            """Has a docstring."""
            if n > 0:
                return 1
            return 0
        def once(): return 1
        def unused():
            for n in range(3):
                yield n
        ''',
    )
    for name, n in (("a", 1), ("b", -1)):
        project.write(
            f"test_{name}.py", f"import app, time\ndef test_it(): app.sign({n}); time.sleep(0.3)"
        )
    options = ["--cov=app", "--cov-branch", "--cov-report=json:coverage.out", "--cov-fail-under=50"]

    def measured():
        return json.loads((project.root / "coverage.out").read_text())["files"]

    project.assert_green(*options)
    expected = measured()
    assert project.run("--jobs", 2, "--", *options).status == 0
    assert measured() == expected
    unchanged = project.run("--changed", "--", *options)
    assert (unchanged.status, unchanged.outcomes) == (0, {})


@pytest.mark.parametrize(
    ("test_file", "arguments", "status", "said"),
    [
        ("import missing", [], 1, "No module named 'missing'"),
        ("x = 1", [], 2, "no tests ran"),
        ("def test_it(): pass", ["--", "--no-such-option"], 2, "unrecognized arguments"),
        ("def test_it(): pass", ["-k", "it"], 2, "pytest's own go after --"),
        ("def test_it(): pass", ["--budget", "-1"], 2, "budget is -1"),
        ("def test_it(): pass", ["--replay"], 2, "no finished run"),
        ("def test_it(): pass", ["--junit", "test_it.py"], 2, "not a report as maest wrote it"),
        ("def test_it(): pass", ["--", "-n", "2"], 0, "1 passed"),
        ("def test_it(): pass", ["--", "--collect-only"], 0, "1 test collected"),
        ("import os; os._exit(9)", [], 3, "ended unexpectedly"),
        ("import pytest\ndef test_a(): pytest.exit('enough')\ndef test_b(): pass", [], 1, "enough"),
    ],
)
def test_each_way_of_ending_has_its_status_and_message(project, test_file, arguments, status, said):
    project.write("test_it.py", test_file)
    outcome = project.run(*arguments)
    assert outcome.status == status
    assert said in outcome.out + outcome.err


def test_an_interpreter_without_pytest_is_named(project):
    project.write("test_it.py", "def test_it(): pass")
    project.maest("-m", "venv", "--without-pip", ".venv", command=[sys.executable])
    outcome = project.run()
    assert outcome.status == 2
    assert "cannot import pytest" in outcome.err


def test_an_error_in_a_session_fixtures_teardown_fails_the_run(project):
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.fixture(scope="session")
        def database():
            yield
            raise RuntimeError("would not close")
        def test_it(database): pass
        """,
    )
    outcome = project.run()
    assert (outcome.status, outcome.outcomes) == (1, {"test_it": "error"})
    assert "would not close" in outcome.out


def test_a_suite_that_starts_a_thread_on_import_runs_without_forking(project):
    project.write(
        "test_it.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        def test_pool(): assert pool.submit(int, "3").result(timeout=20) == 3
        def test_fails(): assert 0
        """,
    )
    outcome = project.run()
    assert outcome.outcomes == {"test_pool": "passed", "test_fails": "failed"}
    assert "1 failed, 1 passed" in outcome.out
    assert "Ran in one process" in outcome.out


def test_an_interrupt_tears_fixtures_down_and_keeps_the_results(project, tmp_path):
    project.write("notes.py", NOTE)
    project.write(
        "test_it.py",
        """
        import time, pytest
        from notes import note
        @pytest.fixture
        def resource():
            yield
            note("released")
        def test_quick(): pass
        def test_endless(resource):
            note("started")
            time.sleep(600)
        """,
    )
    notes = tmp_path / "notes"
    process = project.start("run", "--jobs", 1, "--json", "report.json", NOTES=str(notes))
    while not notes.exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    outcome = project.finish(process)
    assert (outcome.status, outcome.outcomes) == (130, {"test_quick": "passed"})
    assert notes.read_text().split() == ["started", "released"]


def test_watch_runs_what_each_edit_affects(project, tmp_path):
    project.write("notes.py", NOTE)
    project.write("app.py", "def one():\n    return 1\ndef two():\n    return 2\nTWO = two()")
    project.write(
        "test_it.py",
        """
        import app, notes
        notes.note("collected")
        def test_one(): assert app.one() == 1
        def test_two(): assert app.TWO == 2
        """,
    )
    notes = tmp_path / "notes"
    process = project.start(
        "run", "--watch", "--jobs", 1, "--json", "report.json", NOTES=str(notes)
    )
    collections = 0

    def next_run(new_collections):
        """Also waits for the collection that is made ahead of the next edit."""
        nonlocal collections
        assert any(line.startswith("Watching") for line in process.stdout)
        collections += new_collections + 1
        while len(notes.read_text().split()) < collections:
            time.sleep(0.02)
        assert len(notes.read_text().split()) == collections
        tests = json.loads((project.root / "report.json").read_text())["tests"]
        return {test["id"].rpartition("_")[2]: test["outcome"] for test in tests}

    assert next_run(1) == {"one": "passed", "two": "passed"}
    project.edit("app.py", "return 1", "pass\n    return 0")
    assert next_run(0) == {"one": "failed"}
    project.edit("app.py", "return 0", "return 1")
    assert next_run(0) == {"one": "passed"}
    # This function ran on import, so the collection made ahead is of no use.
    project.edit("app.py", "return 2", "return 0")
    assert next_run(1) == {"one": "passed", "two": "failed"}
    process.send_signal(signal.SIGINT)
    assert project.finish(process).status == 130


def test_the_library_runs_a_suite_too(project):
    project.write("test_it.py", "def test_yes(): pass\ndef test_no(): assert 0")
    report = maest.run("-k", "yes", root=project.root, python=sys.executable)
    assert ([test.id for test in report.tests], report.exit_status) == (["test_it.py::test_yes"], 0)
    assert report.job in project.maest("report").out


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_to_a_full_disk_is_named_without_a_traceback(project):
    project.write("test_it.py", "def test_it(): pass")
    command = "sh", "-c", '"$0" -m maest "$@" > /dev/full', sys.executable
    outcome = project.maest("run", command=command)
    assert outcome.status == 3
    assert "pytest cannot write its output: No space left on device" in outcome.err
