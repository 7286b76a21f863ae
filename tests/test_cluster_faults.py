"""Agents, servers and messages that fail in the middle of a job."""

import contextlib

import pytest
from clusters import Bell, Cluster, wait_until
from fault_runs import Stormy


@pytest.fixture
def bell(project):
    project.write("bell.py", Bell.CODE)
    project.write(
        "test_it.py", "import bell\ndef test_calm(): pass\ndef test_rings(): bell.ring()\n"
    )
    with contextlib.closing(Bell()) as bell:
        yield bell


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        yield cluster.serve("--jobs", 0)


def submit(project, cluster, bell):
    options = "--cluster", cluster.user, "--env", "BELL", "--json", "report.json"
    return project.start("run", *options, BELL=bell.port)


@pytest.mark.parametrize("seeds", [(2, 3, 9), (5, 6, 11)])
def test_seeded_faults_lose_and_double_nothing(prosody, tmp_path, seeds):
    with Stormy(tmp_path / "cluster") as cluster:
        assert [cluster.run(seed)[0] for seed in seeds].count("run") >= 2


@pytest.mark.parametrize("fate", ["kill", "suspend"])
def test_the_test_of_a_dead_or_frozen_agent_runs_again_on_another(project, cluster, bell, fate):
    cluster.workers("a", "b")
    client = submit(project, cluster, bell)
    pid, first = bell.heard()
    getattr(cluster.processes[victim := cluster.owner_of(pid)], fate)()
    pid, second = bell.heard()
    assert cluster.owner_of(pid) != victim
    first.close(), second.close()
    outcome = project.finish(client)
    assert (outcome.status, len(outcome.report["tests"])) == (0, 2)
    assert outcome.of("test_rings")["attempt"] == 2


def test_a_test_that_keeps_killing_its_agents_is_named_and_the_rest_run(project, cluster, bell):
    cluster.workers(*"abcd")
    client = submit(project, cluster, bell)
    for _ in range(3):
        pid, caller = bell.heard()
        cluster.kill(cluster.owner_of(pid))
        caller.close()
    outcome = project.finish(client)
    assert (outcome.status, outcome.outcomes) == (3, {"test_calm": "passed"})
    assert "test_it.py::test_rings has no result: its agent was lost in all 3" in outcome.out


def test_a_restarted_coordinator_goes_on_from_its_journal(project, cluster, bell):
    rings = "".join(f"def test_{n}(): bell.ring(); time.sleep(0.5)\n" for n in range(3))
    project.write("test_it.py", f"import bell, time\n{rings}")
    cluster.workers("a")
    client = submit(project, cluster, bell)
    bell.heard()[1].close()
    with bell.heard()[1]:
        cluster.kill("serve")
    cluster.start("serve")
    for _ in range(2):
        bell.heard()[1].close()
    outcome = project.finish(client)
    assert (outcome.status, list(outcome.outcomes)) == (0, ["test_0", "test_1", "test_2"])


def test_a_job_outlives_its_client_and_can_be_listed_followed_and_cancelled(project, cluster, bell):
    cluster.workers("a")
    remote = "--cluster", cluster.user
    for is_cancelled in (False, True):
        client = submit(project, cluster, bell)
        with bell.heard()[1] as caller:
            client.kill(), client.communicate()
            job, *_, state = project.maest("jobs", *remote).out.splitlines()[0].split()
            assert state == "running"
            stranger = cluster.account("user", f"other{is_cancelled:d}")
            assert "is owner.serve's" in project.maest("cancel", job, "--cluster", stranger).err
            project.maest("cancel", job, *remote) if is_cancelled else caller.close()
            outcome = project.maest("report", job, *remote, "--json", "report.json")
        assert outcome.status == 130 * is_cancelled
        assert ("test_rings" in outcome.outcomes) != is_cancelled
    wait_until(lambda: not cluster.processes["a"].children())


def test_a_job_that_no_agent_can_do_says_what_is_missing(project, cluster):
    project.write("test_it.py", "def test_it(): pass")
    outcome = project.run("--cluster", cluster.user)
    assert outcome.status == 3
    assert "no agent can do test_execution for python with interpreter cpython-3." in outcome.err
