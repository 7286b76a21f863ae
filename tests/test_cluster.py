"""Jobs on a cluster give what they give at home, and what should stay out stays out."""

import asyncio
import json
import re
import shutil
import socket
import subprocess
import sys

import pytest
from clusters import REPOSITORY, Cluster, wait_until
from test_ordering import git

from maest import UsageError
from maest.api.remote import connected
from maest.cluster.certificates import new_identity
from maest.cluster.profiles import read_profile
from maest.ontology.jobs import Submit
from maest.ontology.program import Job, SuiteRequest
from maest.society.wire import Envelope


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("served")) as cluster:
        cluster.serve("--jobs", 0).workers("a", "b", role="worker")
        yield cluster


@pytest.fixture(scope="module", params=["serve", "prosody"])
def either(request, tmp_path_factory):
    if request.param == "serve":
        yield request.getfixturevalue("served")
        return
    request.getfixturevalue("prosody")
    with Cluster(tmp_path_factory.mktemp("prosody")) as cluster:
        cluster.on_prosody().workers("a", role="worker")
        yield cluster


def test_a_suite_has_the_same_outcomes_as_at_home(project, served):
    project.write(
        "tests/test_kinds.py",
        """
        import os, time, pytest
        STATE = []

        @pytest.fixture
        def broken():
            raise OSError("no fixture")

        @pytest.mark.parametrize("word", [*{"set", "order", "differs"}, __file__], ids=str)
        def test_slow(word): time.sleep(0.4)
        def test_fails(): print("a clue \\x1b[2J"); assert 1 + 1 == 3
        def test_errs(broken): pass
        def test_skips(): pytest.skip("no")
        @pytest.mark.xfail
        def test_xfails(): assert False
        def test_crashes(): os._exit(7)
        def test_first(): STATE.append(1)
        def test_second(): assert STATE
        """,
    )
    here, there = project.run(), project.run("--cluster", served.user, "--junit", "junit.xml")
    # pytest escapes the accent in the project's path, but a copy's path has none.
    outcomes = {test.replace("\\xe9", "é"): outcome for test, outcome in here.outcomes.items()}
    assert (there.status, there.outcomes) == (here.status, outcomes)
    assert "assert (1 + 1) == 3" in there.out and "a clue \\x1b[2J" in there.out
    assert all(test["agent"].endswith("@owner.serve") for test in there.report["tests"])
    assert project.maest("record", "junit.xml").out.startswith("11 tests, 3 failed")


def test_a_coverage_gate_and_a_collection_error_are_pytests_own(project, served):
    project.write("app.py", "def used(): pass\ndef unused():\n    return 1\n")
    project.write("test_app.py", "import app\ndef test_it(): app.used()\n")
    gate = "--cluster", served.user, "--", "--cov=app"
    assert [project.run(*gate, f"--cov-fail-under={n}").status for n in (50, 90)] == [0, 1]
    project.write("test_app.py", "import absent\n")
    broken = project.run("--cluster", served.user)
    assert (broken.status, "No module named 'absent'" in broken.out) == (1, True)


def test_nothing_that_stays_at_home_makes_a_suite_pass_in_silence(project, served):
    remote = "--cluster", served.user
    project.write("src/app.py")
    project.write("tests/test_app.py", "import app\ndef test_it(): pass")
    project.write(".gitignore", "test_made.py")
    project.write("tests/test_made.py", "def test_made(): assert 0")
    (project.root / "test_far.py").symlink_to(
        project.write("../far.py", "def test_far(): assert 0")
    )
    outcome = project.run(*remote, PYTHONPATH="src")
    unsent = {doubt["subject"] for doubt in outcome.report["warnings"]}
    assert (outcome.status, unsent) == (0, {"test_far.py", "tests/test_made.py"})
    outcome = project.run(*remote, "--read", "test_far.py", PYTHONPATH="src")
    assert outcome.outcomes == {"test_far": "failed", "test_it": "passed"}

    project.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    assert project.run(*remote, PYTHONPATH="src").status == 1
    project.root /= "tests"
    assert "conftest.py, which is outside this folder" in project.run(*remote).err


def test_generated_tests_and_faults_are_the_same_as_at_home(project, either):
    shutil.copy(REPOSITORY / "examples/triangle_wrong.py", project.root)
    here = project.test("triangle_wrong.py", budget=3)
    there = project.test("triangle_wrong.py", "--cluster", either.user, "--out", "far", budget=3)

    def faults(outcome):
        return sorted(
            (f["unit"], f["oracle"], f["file"], f["line"]) for f in outcome.report["faults"]
        )

    assert (there.status, there.verdicts, faults(there)) == (1, here.verdicts, faults(here))
    project.assert_green("far")


def test_only_what_changed_travels_and_runs_and_secrets_stay(project, served):
    names = ".env", "ignored.txt", "server.pem", ".hidden", "profile.toml", "wanted.key", "data.txt"
    for name in names:
        project.write(
            name, served.user.read_text() if name == "profile.toml" else f"text of {name}"
        )
    project.write(".gitignore", "ignored.txt\nreport.json\n")
    project.write("big.txt", "".join(map(str, range(100_000))))
    project.write("app.py", "def one():\n    return 1\n\ndef two():\n    return 2\n")
    project.write(
        "test_app.py",
        f"""
        import app, os
        def test_one(): assert app.one() == 1
        def test_two(): assert app.two() == 2
        def test_files(): assert list(filter(os.path.exists, {names})) == ["wanted.key", "data.txt"]
        def test_variables(): assert (os.getenv("NAMED"), os.getenv("OTHER")) == ("yes", None)
        """,
    )
    git(project, "init")
    git(project, "add", "app.py", ".env")

    def run():
        options = "--changed", "--cluster", served.user, "--read", "wanted.key", "--env", "NAMED"
        outcome = project.run(*options, NAMED="yes", OTHER="no")
        return outcome, float(re.search(r"sent ([\d.]+) kB", outcome.err)[1])

    first, size = run()
    assert (first.status, size > 400, "kept at home: " in first.err) == (0, True, True), first.out
    project.edit("app.py", "return 2", "return 3")
    second, size = run()
    assert (second.outcomes, size < 20) == ({"test_two": "failed"}, True)
    stored = b"".join(file.read_bytes() for file in served.home.glob("state/contents/*"))
    assert b"text of data.txt" in stored and b"text of .env" not in stored


def test_a_suite_is_confined_to_its_copy_and_to_loopback(project, served, tmp_path):
    (outside := tmp_path / "outside").write_text("private")
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(served.base / "socket"))
        service.listen()
        project.write(
            "test_jail.py",
            f"""
            import os, socket, subprocess, sys, multiprocessing, shutil, pytest

            @pytest.mark.parametrize("attempt", [
                lambda: open({str(outside)!r}),
                lambda: open({str(outside)!r}, "a"),
                lambda: os.chmod({str(outside)!r}, 0),
                lambda: os.utime({str(outside)!r}),
                lambda: open({str(served.worker)!r}),
                lambda: open("/proc/{served.processes["a"].pid}/environ"),
                lambda: socket.socket(socket.AF_UNIX).connect({service.getsockname()!r}),
            ], ids=str.split("read write chmod touch profile environ socket"))
            def test_refused(attempt):
                with pytest.raises(PermissionError):
                    attempt()

            def test_allowed(tmp_path):
                (script := tmp_path / "script").write_text("#!/bin/sh\\necho hello > made")
                script.chmod(0o755)
                subprocess.run([shutil.copy2(script, ".")], check=True)
                with socket.create_server(("127.0.0.1", 0)) as server:
                    socket.create_connection(("localhost", server.getsockname()[1])).close()
                with multiprocessing.Pool(1) as pool:
                    assert pool.apply(abs, [-1]) == 1
            """,
        )
        outcome = project.run("--cluster", served.user)
    assert (outcome.status, len(outcome.outcomes)) == (0, 8), outcome.out
    assert not (project.root / "made").exists()


def test_an_agent_builds_the_projects_environment_once(project, served):
    subprocess.run([sys.executable, "-m", "venv", project.root / ".venv"], check=True)
    project.write("pyproject.toml", "[project]\nname = 'own'\nversion = '4.5'\n")
    project.write("src/own.py", "NUMBER = 1")
    pip = project.root / ".venv/bin/python", "-m", "pip", "install", "-q"
    subprocess.run([*pip, "pytest", "six==1.16.0", "-e", project.root], check=True)
    project.write(
        "test_it.py",
        """
        import importlib.metadata, importlib.util, own, six
        def test_it():
            assert (six.__version__, importlib.metadata.version("own")) == ("1.16.0", "4.5")
            assert not importlib.util.find_spec("spade")
        """,
    )
    built = []
    for is_first in (True, False):
        outcome = project.run("--cluster", served.user)
        assert outcome.status == 0, outcome.out + outcome.err
        assert ("building an environment" in outcome.err) == is_first
        built += [
            path.stat().st_mtime for path in served.base.glob("cache/maest/environments/*/complete")
        ]
    assert built == built[:1] * 2


def test_a_module_agent_beside_private_code_sends_only_figures(project, served):
    project.write(
        "vault/crown.py", "def jewels(x):\n    return 'the private text' if x else None\n"
    )
    served.agent("m", "modules", profile=served.account("modules", "vault"), cwd=project.root)
    report = project.maest("risk", "--cluster", served.user, "--json", "report.json").report
    assert [found["module"] for found in report["modules"]] == ["my_proj_ct/vault/crown.py"]
    stored = b"".join(file.read_bytes() for file in served.home.glob("state/contents/*"))
    assert b"the private text" not in stored + json.dumps(report).encode()

    # It also makes the predictions for that project's runs, and learns from them.
    project.write("test_it.py", "from vault import crown\ndef test_it(): assert crown.jewels(1)\n")
    assert project.run("--cluster", served.user).status == 0
    project.edit("vault/crown.py", "if x", "if not x")
    assert project.run("--cluster", served.user).status == 1
    served.kill("m")
    assert (
        project.maest("risk", "vault/crown.py", "--json", "report.json").report["inputs"][
            "severity"
        ]
        == 1
    )


def test_wrong_credentials_a_wrong_ca_and_a_wrong_role_are_refused(project, either):
    good = read_profile(either.worker)
    changes = {
        "refused the credentials": {"password": "guess"},
        "not from this profile's CA": {"ca": new_identity().authority},
    }
    for complaint, change in changes.items():
        project.write("bad.toml", good.model_copy(update=change).text())
        for command in (["agents"], ["agent", "execution"]):
            outcome = project.maest(
                *command, "--cluster", "bad.toml", XDG_CACHE_HOME=str(either.base)
            )
            assert (outcome.status, complaint in outcome.err) == (2, True), outcome.err
    outcome = project.run("--cluster", either.account("worker", "rack"))
    assert (outcome.status, "may not submit" in outcome.err) == (2, True)


def test_a_revoked_profile_is_thrown_out(either):
    either.agent("gone", "execution", "--jobs", 1, profile=either.account("worker", "gone"))
    assert "@worker.gone" in either.maest("agents", "--cluster", either.user)
    either.maest("cluster", "revoke", "worker.gone")
    assert either.processes["gone"].wait(60) == 2
    assert "has been revoked" in either.log("gone")
    wait_until(lambda: "@worker.gone" not in either.maest("agents", "--cluster", either.user))


def test_an_oversized_message_and_a_bundle_that_leaves_its_folder_are_refused(either):
    async def main():
        async with connected(read_profile(either.user)) as client:

            async def answer_to(size, event):
                answer = asyncio.ensure_future(client.connection.client.wait_until(event))
                await asyncio.sleep(0)
                client.transmit(Envelope("", "facilitator", "x" * size, {}))
                return str(await answer)

            assert "may have 65,536 characters" in await answer_to(70_000, "message")
            assert "policy-violation" in await answer_to(600_000, "stream_error")

            file = [await client.stored(b"harm")]
            for number, parts in enumerate(
                [
                    {"files": {"../out": file}},
                    {"files": {"/out": file}},
                    {"files": {}, "links": {"up": ".."}},
                ]
            ):
                bundle = json.dumps({"packages": {"python": "cpython-3.11"}, **parts})
                digest = await client.stored(bundle.encode())
                job = Job(
                    id=f"{number:08}", root="", python="", suite=SuiteRequest(), bundle=digest
                )
                await client.request(Submit(job=job))
                assert "leaves the project's folder" in (await client.follow(job.id, None)).failure
            with pytest.raises(UsageError, match="8 hexadecimal digits"):
                await client.request(Submit(job=job.model_copy(update={"id": "../x"})))

    asyncio.run(main())


def test_a_specification_another_version_and_an_analysis_travel(project, served):
    remote = "--cluster", served.user
    project.write("app.py", "def rate(age: int) -> int:\n    return 50 if age <= 18 else 100\n")
    project.write("spec.py", "SPEC = {'rate': {'reference': lambda age: 100 - 50 * (age < 18)}}")
    (old := project.root.parent / "old").mkdir()
    (old / "app.py").write_text((project.root / "app.py").read_text().replace("<=", "<"))
    for judge in (("--spec", "spec.py"), ("--against", old)):
        outcome = project.test("app.py", *judge, *remote, budget=3)
        assert [fault["call"] for fault in outcome.report["faults"]] == ["rate(18)"], outcome.err
    project.write("app.py", "def f():\n    return missing\n")
    outcome = project.maest("analyze", "app.py", *remote)
    assert (outcome.status, "app.py:2: undefined name" in outcome.out) == (1, True)


def test_mutants_are_tried_and_filled_as_at_home(project, served):
    project.write("app.py", "def is_adult(age: int):\n    return age >= 18\n")
    project.write("test_app.py", "import app\ndef test_it(): assert app.is_adult(40)")
    arguments = "mutate", "--fill", "--budget", 2, "--json", "report.json"
    outcome = project.maest(*arguments, "--cluster", served.user)
    assert outcome.status == 0, outcome.err
    mutants = outcome.report["files"]["app.py"]["mutants"]
    assert {m["replacement"]: (m["status"], m["filled"]) for m in mutants} == {
        "return None": ("Killed", False),
        "<": ("Killed", False),
        ">": ("Survived", True),
        "19": ("Survived", True),
    }
    project.assert_green()


def test_c_is_tested_as_at_home(project, served):
    project.write("inc/limit.h", "#define LIMIT 3\n")
    project.write("a.c", '#include "limit.h"\nint f(int n) { return n > 0 ? 9 / (n - LIMIT) : 0; }')
    # No agent has this package, or could get it.
    project.write("site/own-1.dist-info/direct_url.json", '{"url": "file:///elsewhere"}')
    site = str(project.root / "site")
    outcome = project.test("a.c", "--cluster", served.user, budget=2, PYTHONPATH=site)
    assert [fault["call"] for fault in outcome.report["faults"]] == ["f(3);"], outcome.out
    assert outcome.report["files"][0]["command"].startswith("gcc -w -Iinc -I. ")
