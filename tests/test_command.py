import contextlib
import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import psutil
import pytest
from conftest import REPOSITORY

from maest.ontology import kqml

DOUBLE = """
def double(n: int) -> int:
    return n * 2 if n > 0 else 0
"""
# The search goes on for seconds, as the branch cannot be reached.
ENDLESS = """
def digest(n: int) -> int:
    if n * n == -1:
        return 0
    return n + 1
"""
ROLES = """facilitator interface planning dynamic generation
random partition search execution oracle validation
static anomalies inspection laws performance reliability"""


def copy_example(project, name):
    shutil.copy(REPOSITORY / "examples" / name, project.root / "triangle.py")


def wait_for_search(project, process):
    """Gives a worker that is in the middle of a turn."""
    assert any("class C0" in line for line in process.stderr)
    while process.poll() is None:
        for worker in project.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                if worker.pid != process.pid and worker.children():
                    return worker
    pytest.fail("the search was never seen")


def test_the_right_triangle_is_fully_covered_by_every_role_and_nothing_is_wrong(project):
    copy_example(project, "triangle.py")
    outcome = project.test("triangle.py", budget=5)

    assert outcome.status == 0
    assert [(u["name"], u["level"], u["verdict"]) for u in outcome.report["units"]] == [
        ("triangle.is_triangle", 0, "passed"),
        ("triangle.classify", 1, "passed"),
    ]
    assert outcome.report["coverage"] == {"covered": 8, "branches": 8}
    assert set(outcome.report["messages"]) >= set(ROLES.split())
    testers = {tester["name"]: tester for tester in outcome.report["testers"]}
    assert all(testers[n]["cases"] > testers[n]["kept"] for n in ("random", "partition", "search"))
    assert f"{sum(tester['kept'] for tester in testers.values())} passed" in project.pytest().stdout
    assert '(3, 4, 5, "scalene")' in project.suite()
    assert 0 < project.suite().count('"""Verified."""') < project.suite().count("def test_")
    assert "import maest" not in project.suite()
    project.assert_green()
    assert not list(project.temporary.glob("maest-*")) + list(project.temporary.glob("pyjabber*"))


def test_the_wrong_triangle_gets_reproducers_that_pass_and_go_once_it_is_mended(project):
    copy_example(project, "triangle_wrong.py")
    outcome = project.test("triangle.py", budget=3)

    assert outcome.status == 1
    flat, unbound = outcome.report["faults"]
    assert (flat["unit"], flat["oracle"], flat["call"]) == (
        "triangle.is_triangle",
        "doctest",
        "is_triangle(1, 2, 3)",
    )
    assert (flat["expected"], flat["actual"], flat["also"]) == (
        "False",
        "True",
        ["classify(1, 2, 3)"],
    )
    assert (unbound["unit"], unbound["oracle"], unbound["line"]) == (
        "triangle.classify",
        "defined_names",
        37,
    )
    assert "triangle.py:37" in outcome.out
    assert "is_triangle(1, 2, 3)" not in project.suite()
    project.assert_green()
    reproducers = [fault["reproducer"] for fault in outcome.report["faults"]]
    assert "2 failed" in project.pytest(*reproducers).stdout

    copy_example(project, "triangle.py")
    project.assert_green(*reproducers)
    assert project.test("triangle.py").status == 0
    assert not list(project.root.glob(".maest/tests/faults/*.py"))


def test_each_bad_target_gets_one_message_and_the_others_go_on(project):
    project.write("good.py", DOUBLE)
    project.write("syntax.py", "x = 1\ndef f(:\n")
    project.write("raises.py", "raise ValueError('no \\x1b[31m luck')")
    project.write("needs.py", "import not_installed")
    project.write("dies.py", "import os; os._exit(7)")
    project.write("empty.py", "LIMIT = 3")
    project.write("random.py", DOUBLE)
    project.write("notes.txt")
    targets = "syntax.py raises.py needs.py dies.py good.py empty.py random.py notes.txt gone.py"
    outcome = project.test(*targets.split(), "good:nope")

    assert outcome.status == 2
    assert outcome.verdicts == {"good.double": "passed"}
    messages = [line for line in outcome.out.splitlines() if line.startswith("Cannot test")]
    causes = [
        *("syntax.py:2", "ValueError", "needs not_installed", "status 7", "nothing to test"),
        *("standard library", "not Python source", "no such file", "no function or class nope"),
    ]
    assert len(messages) == len(causes)
    assert all(sum(cause in message for message in messages) == 1 for cause in causes)
    assert "\x1b" not in outcome.out


def test_with_no_target_the_projects_own_packages_are_tested(project):
    project.write("src/shop/__init__.py", "from ._prices import double")
    project.write("src/shop/_prices.py", DOUBLE)
    project.write(
        "src/plugins/extra/tool.py", "from shop import double\ndef twice(n: int): return double(n)"
    )
    project.write("src/shop/tests/test_it.py", "def test_it(): assert 0")
    project.write("setup.py", "raise SystemExit")
    outcome = project.test()

    assert outcome.verdicts == {
        "shop._prices.double": "passed",
        "plugins.extra.tool.twice": "passed",
    }
    assert "from shop import double" in project.suite()
    project.assert_green()


def test_one_reexported_name_is_tested_alone(project):
    project.write("shop/__init__.py", "from .prices import double as twice")
    project.write("shop/prices.py", DOUBLE + "def other(): return 1")
    assert project.test("shop:twice").verdicts == {"shop.prices.double": "passed"}
    assert "other(" not in project.suite()


def test_source_with_a_byte_order_mark_or_another_encoding_is_read_as_python_reads_it(project):
    source = "def greet(name: str) -> str:\r\n    return 'é' + name\r\n"
    (project.root / "marked.py").write_bytes(source.encode("utf-8-sig"))
    (project.root / "latin.py").write_bytes(b"# coding: latin-1\n" + source.encode("latin-1"))
    assert set(project.test().verdicts.values()) == {"passed"}
    assert project.suite().count('== "éabc"') == 2


def test_files_that_maest_did_not_write_or_that_were_edited_are_kept(project):
    project.write("app.py", DOUBLE)
    theirs = project.write("out/test_app_maest.py", "mine = 1\n")
    project.test("app.py", "--out", "out")
    ours = project.root / "out/test_app_maest_2.py"
    edited = ours.read_text() + "# a note\n"
    ours.write_text(edited)

    for _ in range(2):
        outcome = project.test("app.py", "--out", "out")
    assert (theirs.read_text(), ours.read_text()) == ("mine = 1\n", edited)
    assert len(list(ours.parent.iterdir())) == 3
    assert "test_app_maest_3.py" in outcome.out


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        (["--budget", "0"], "", "budget is 0.0"),
        (["--budget", "nan"], "", "budget is nan"),
        (["--jobs", "100000"], "", "jobs is 100000"),
        (["--python", "nowhere"], "", "not an interpreter"),
        (["--python", "/bin/true"], "", "no use as --python"),
        (["--out", "app.py/tests"], "", "not a folder"),
        (["--json", "app.py"], "", "not a report"),
        ([], "[tool.maest]\nbudgit = 3", "no setting 'budgit'"),
        ([], "[tool.maest]\nunconfined = true", "no setting 'unconfined'"),
        ([], "[tool.maest]\nbudget = 'soon'", "budget in [tool.maest] is 'soon'"),
        ([], "[tool.maest", "cannot read"),
    ],
)
def test_bad_usage_is_refused_by_name(project, arguments, settings, complaint):
    source = project.write("app.py", DOUBLE)
    project.write("pyproject.toml", settings)
    outcome = project.maest("test", "app.py", *arguments)
    assert outcome.status == 2
    assert complaint in outcome.err
    assert source.read_text() == DOUBLE.lstrip()


def test_settings_come_from_pyproject_unless_the_command_gives_them(project):
    project.write("app.py", DOUBLE)
    project.write("other.py", DOUBLE)
    project.write(
        "pyproject.toml", "\ufeff[tool.maest]\ntargets = 'app.py'\nout = 'made'\nseed = 4"
    )
    outcome = project.test("--seed", "9")
    assert (list(outcome.verdicts), outcome.report["seed"]) == (["app.double"], 9)
    assert (project.root / "made/test_app_maest.py").exists()


def test_jobs_are_stored_and_a_report_can_be_shown_again(project):
    project.write("app.py", DOUBLE)
    first = project.test("app.py")
    assert first.report["job"] in project.maest("jobs").out
    again = project.maest("report", first.report["job"][:4], "--json", "again.json")
    assert again.out == first.out
    assert json.loads((project.root / "again.json").read_text()) == first.report
    assert project.maest("report", "zzz").status == 2
    assert (project.root / ".maest/.gitignore").read_text() == "*\n"


def test_a_newer_or_damaged_store_is_refused_and_left_alone(project):
    project.write("app.py", DOUBLE)
    store = project.write(".maest/jobs.sqlite", "not a database" * 100)
    assert "is damaged" in project.test("app.py").err
    store.unlink()
    sqlite3.connect(store).execute("PRAGMA user_version = 99").connection.close()
    before = store.read_bytes()
    assert "schema version 99" in project.test("app.py").err
    assert store.read_bytes() == before


def test_trace_shows_the_conversation_as_kqml_and_busy_agents_are_cloned(project):
    project.write("app.py", ENDLESS + ENDLESS.replace("digest", "other"))
    process = project.start("test", "app.py", "--trace", "--jobs", "2", "--budget", "60")
    lines = []
    # A clone is made once two turns of one tester meet, which a busy machine may put off.
    for line in process.stderr:
        lines.append(line)
        if ':sender "search-2"' in line and '(METHOD type="branch_coverage")' in line:
            process.send_signal(signal.SIGINT)
            break
    lines += process.stderr
    project.finish(process)
    registrations = [kqml.loads(line) for line in lines if "(register" in line]
    names = {message.sender for message in registrations}
    assert {"search", "search-2"} <= names
    assert not any(name.endswith("-3") for name in names)
    assert any('(METHOD type="branch_coverage")' in line for line in lines)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_results_so_far(project, stop):
    project.write("app.py", ENDLESS)
    process = project.start("test", "app.py", "--budget", "100", "--json", "report.json")
    wait_for_search(project, process)
    process.send_signal(stop)
    outcome = project.finish(process)
    assert (outcome.status, outcome.verdicts) == (130, {"app.digest": "passed"})
    assert not project.processes()
    project.assert_green()


def test_an_interrupt_does_not_wait_for_an_import_that_hangs(project):
    project.write("app.py", "while True: pass")
    process = project.start("test", "app.py", "--json", "report.json")
    assert "importing" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    outcome = project.finish(process)
    assert (outcome.status, outcome.report["problems"]) == (130, [])


def test_workers_end_when_maest_is_killed(project):
    project.write("app.py", ENDLESS)
    process = project.start("test", "app.py", "--budget", "100")
    wait_for_search(project, process)
    process.kill()
    process.communicate()
    deadline = time.monotonic() + 30
    while project.processes() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not project.processes()


def test_a_worker_that_is_killed_is_replaced_and_is_no_verdict_on_the_code(project):
    project.write("app.py", ENDLESS)
    process = project.start(
        "test", "app.py", "--budget", "6", "--jobs", "1", "--json", "report.json"
    )
    wait_for_search(project, process).kill()
    outcome = project.finish(process)
    assert outcome.report["faults"] == []
    assert outcome.verdicts == {"app.digest": "passed"}
    assert outcome.status == (3 if outcome.report["undone"] else 0)


def test_two_runs_at_once_do_not_collide(project):
    for name in "ab":
        project.write(f"{name}.py", DOUBLE)
    runs = {name: project.start("test", f"{name}.py", "--json", f"{name}.json") for name in "ab"}
    for name, process in runs.items():
        assert project.finish(process, f"{name}.json").verdicts == {f"{name}.double": "passed"}
    assert len(project.maest("jobs").out.splitlines()) == 2


def test_progress_is_live_on_a_terminal_and_plain_elsewhere(project):
    project.write("app.py", ENDLESS)
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "maest", "test", "app.py", "--budget", "1"],
        cwd=project.root,
        env=project.environment(CI="", TERM="xterm"),
        stdout=subprocess.DEVNULL,
        stderr=theirs,
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert process.wait() == 0
    assert b"\r\x1b[2K" in shown
    assert b"branches" in shown

    lines = project.test("app.py").err.splitlines()
    assert lines
    assert all(re.fullmatch(r"\[ *[\d.]+ s\] [\w ,/-]+", line) for line in lines)


def test_scripts_of_one_name_in_two_folders_each_get_their_tests(project):
    project.write("first/util.py", "def one(): return 1")
    project.write("second/util.py", "def two(): return 2")
    assert project.test().verdicts == {"util.one": "passed", "second.util.two": "passed"}
    project.assert_green()
