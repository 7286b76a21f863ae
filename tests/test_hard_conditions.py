"""Damaged state, closed pipes, killed writers, missing tools, and a bounded state folder."""

import contextlib
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import maest
from maest.api.suite_jobs import SuiteJobs
from maest.cli.outputs import write_report
from maest.languages.python.versions import changed_lines
from maest.ontology.report import RunReport
from maest.prioritization.project.commits import gap_in_history, pasts
from maest.reports.formats import check_destination
from maest.store import cache, jobs
from maest.store.database import database_path, state_folder, transaction
from maest.store.files import write_sealed, write_whole
from maest.store.history import Result, add_results, read_history, read_standings
from maest.store.scratch import own_scratch


def finished(root, job, command="run"):
    (store := jobs.Jobs(root)).begin(job, command, [])
    store.finish(RunReport(job=job), 0)
    return store


def test_only_the_latest_jobs_of_each_command_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "JOBS_KEPT", 2)
    store = finished(tmp_path, "recorded", "record")
    for job in "abc":
        finished(tmp_path, job)
    for job in "xyz":
        store.begin(job, "run", [])
    assert [job.id for job in store.latest(99)] == [*"zycb", "recorded"]
    monkeypatch.setattr(jobs, "BYTES_KEPT", 1)
    finished(tmp_path, "d")
    assert [job.id for job in store.latest(99, finished=True)] == ["d", "recorded"]


def test_tests_and_cached_files_that_are_long_gone_are_forgotten(tmp_path, monkeypatch):
    with transaction(tmp_path) as database:
        for test in ("old", "new"):
            database.execute("UPDATE tests SET ran = 0")
            add_results(database, [Result(test, "passed", 0, "", "")])
        assert list(read_standings(database)) == ["new"]
    monkeypatch.setattr(cache, "SOURCES_KEPT", 1)
    kept, gone = ["b" * 16, "revisions/tree", "corpus"], ["a" * 16, "revisions/.killed"]
    for age, name in enumerate(gone + kept):
        (folder := tmp_path / ".maest/cache" / name).mkdir(parents=True)
        os.utime(folder, (age, age))
    finished(tmp_path, "a")
    assert [name for name in kept + gone if (tmp_path / ".maest/cache" / name).exists()] == kept


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE jobs SET report = x'0102'",
        "UPDATE jobs SET started = 'x'",
        "UPDATE jobs SET arguments = '['",
        "INSERT INTO facts VALUES ('a', x'0102')",
    ],
)
def test_damage_within_a_row_is_named_and_the_store_left_alone(tmp_path, damage):
    store = finished(tmp_path, "a")
    with contextlib.closing(sqlite3.connect(database_path(tmp_path))) as database:
        database.executescript(damage)
    before = database_path(tmp_path).read_bytes()
    with pytest.raises(maest.UsageError, match="is damaged"):
        store.latest(1)
        with transaction(tmp_path) as database:
            read_history(database)
    assert database_path(tmp_path).read_bytes() == before


def test_an_emptied_gitignore_is_written_again(tmp_path):
    (state_folder(tmp_path) / ".gitignore").write_text("")
    assert (state_folder(tmp_path) / ".gitignore").read_text() == "*\n"


def test_damaged_cached_code_is_not_run_and_an_edited_junit_file_is_kept(project):
    project.write("app.py", "def word():\n    return 'right'\n")
    project.write("test_it.py", "import app\ndef test_it(): assert app.word()[0] == 'r'")
    arguments = "--jobs", 1, "--junit", "r.xml"
    assert project.run(*arguments).status == 0
    for entry in project.root.glob(".maest/cache/*/*"):
        entry.write_bytes(entry.read_bytes().replace(b"right", b"wrong"))
    assert project.run(*arguments).status == 0
    project.edit("r.xml", "test_it", "mine")
    assert "not a report as maest wrote it" in project.run(*arguments).err


def test_a_run_whose_output_nobody_reads_ends_quietly(project):
    project.write("test_it.py", "def test_it(): pass")
    with project.start("run", "--jobs", 1) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_two_runs_do_not_measure_coverage_into_one_file(tmp_path):
    first, second = (SuiteJobs(tmp_path, {}, (), None, None).measuring_coverage() for _ in "ab")
    with first, pytest.raises(maest.UsageError, match="another run"), second:
        pass


def test_killed_writers_leave_one_draft_which_the_next_takes_over(tmp_path):
    script = (
        "import os, pathlib, sys; from maest.store.files import write_whole;"
        "pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9);"
        "write_whole(pathlib.Path(sys.argv[1]), b'x' * 99999)"
    )
    write_whole(file := tmp_path / "file", b"old")
    for _ in range(2):
        assert subprocess.run([sys.executable, "-c", script, file]).returncode == -signal.SIGKILL
    assert (file.read_bytes(), len(os.listdir(tmp_path))) == (b"old", 2)
    contents = [bytes([n]) * 100 * n for n in range(1, 60)]
    with ThreadPoolExecutor(4) as threads:
        seen = threads.map(lambda data: write_whole(file, data) or file.read_bytes(), contents)
        assert set(seen) <= set(contents)
    assert os.listdir(tmp_path) == ["file"]


def test_the_scratch_of_a_killed_command_goes_and_that_of_a_live_one_stays(tmp_path, monkeypatch):
    script = "import os, maest.store.scratch as s\nwith s.own_scratch(): os.kill(os.getpid(), 9)"
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "maest-mine").mkdir()
    with own_scratch():
        for _ in range(2):
            subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": tmp_path})
        assert len(os.listdir(tmp_path)) == 3
        assert os.path.isdir(tempfile.gettempdir())
    with own_scratch():
        pass
    assert os.listdir(tmp_path) == ["maest-mine"]


def test_a_report_that_does_not_fit_leaves_the_earlier_one(tmp_path):
    write_report("json", RunReport(job="0"), file := tmp_path / "r.json")
    before, limits = file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(maest.MaestError, match=r"cannot write --json .*r\.json: File too"):
            write_report("json", RunReport(job="1"), file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (file.read_bytes(), os.listdir(tmp_path)) == (before, ["r.json"])


def test_json_is_replaced_only_while_unedited_and_strict_readers_take_it(tmp_path):
    (link := tmp_path / "link.json").symlink_to(file := tmp_path / "r.json")
    write_report("json", report := RunReport(job="0", arguments=("a" * (2 << 20),)), link)
    data = file.read_bytes()
    assert RunReport.model_validate_json(data) == report
    check_destination("json", link)
    for edited in (data.replace(b'"0"', b'"1"'), data.rstrip()):
        file.write_bytes(edited)
        with pytest.raises(maest.UsageError, match="not a report as maest wrote it"):
            check_destination("json", link)


def commit(root, message):
    who = "-c", "user.name=a", "-c", "user.email=a@example.org"
    for step in (["init"], ["add", "."], [*who, "commit", "-m", message]):
        subprocess.run(["git", *step], cwd=root, check=True, capture_output=True)


def test_a_shallow_clone_blames_no_file_for_its_oldest_commit(project, tmp_path):
    for name, message in (("a.py", "Start"), ("b.py", "Fix a crash"), ("c.py", "Add")):
        project.write(name, "x = 1")
        commit(project.root, message)
    clone = "git", "clone", "-q", "--depth=2", project.root.as_uri(), tmp_path / "clone"
    subprocess.run(clone, check=True)
    assert list(pasts(tmp_path / "clone")) == ["c.py"]
    assert "shallow" in maest.risk(root=tmp_path / "clone").warnings[0].message
    assert not gap_in_history(project.root)


def test_a_missing_git_is_named(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "git is not on PATH" in gap_in_history(tmp_path)
    with pytest.raises(maest.UsageError, match="not on PATH"):
        changed_lines(tmp_path, None)


def read_only(project, *command):
    """A command that sees the project on a read-only mount, which holds for root too."""
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap: apt install bubblewrap")
    return "bwrap", "--dev-bind", "/", "/", "--ro-bind", project.root, project.root, *command


def test_a_read_only_project_keeps_its_state_and_tests_in_the_users_cache(project, tmp_path):
    project.write("app.py", "def sign(n: int):\n    return 1 if n > 0 else 0\n")
    project.write("test_it.py", "import app\ndef test_it(): assert app.sign(5)")
    finished(project.root, "earlier")
    before, home = database_path(project.root).read_bytes(), tmp_path / "cache"

    def run(*words, module="maest", home=home):
        command = read_only(project, sys.executable, "-m", module)
        return project.maest(*words, command=command, XDG_CACHE_HOME=str(home))

    assert "earlier" in run("jobs").out and not home.exists()
    outcome = run("test", "--budget", 1, "--jobs", 1)
    [written] = home.glob("maest/read-only/*/.maest/tests/test_app_maest.py")
    assert (outcome.status, outcome.err.count(str(written.parents[1]))) == (0, 1)
    assert str(written) in outcome.out and written.parents[2].stat().st_mode & 0o077 == 0
    assert run(written, module="pytest").status == 0
    strictly = "--cobertura", tmp_path / "c.xml", "--", "-W", "error::pytest.PytestCacheWarning"
    assert run("run", "--jobs", 1, *strictly).status == run("mutate", "--jobs", 1).status == 0
    commands = [line.split()[3].rstrip(":") for line in run("jobs").out.splitlines()]
    assert commands == ["mutate", "run", "test", "run"]
    assert database_path(project.root).read_bytes() == before
    refused = run("run", home=project.root / "cache")
    assert refused.status == 2 and "set XDG_CACHE_HOME" in refused.err


def test_the_state_of_old_read_only_projects_goes_unless_a_test_was_edited(project, tmp_path):
    states = tmp_path / "cache/maest/read-only"
    for age in range(cache.READ_ONLY_KEPT + 2):
        write_sealed(test := states / f"{age}/.maest/tests/test_a.py", "")
        if age == 1:
            test.write_text("mine")
        os.utime(states / str(age), (age, age))
    script = "import maest.store.jobs as j, pathlib; j.Jobs(pathlib.Path.cwd()).begin('a', '', [])"
    command = read_only(project, sys.executable, "-c", script)
    project.maest(command=command, XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert [name for name in "0123" if (states / name).exists()] == ["1", "3"]
