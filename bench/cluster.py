"""Measures a cluster on loopback, on Prosody and on `maest serve`. See docs/benchmarks.md."""

import argparse
import concurrent.futures
import contextlib
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from generation import HERE, show

sys.path.append(str(HERE.parent / "tests"))
from clusters import MAEST, Bell, Cluster, wait_until
from fault_runs import Stormy


def each_server(scratch, options):
    for server in options.servers:
        with Cluster(Path(tempfile.mkdtemp(dir=scratch))) as cluster:
            (project := cluster.base / "project").mkdir()
            started = cluster.on_prosody() if server == "prosody" else cluster.serve("--jobs", 0)
            yield server, started, project


def submit(cluster, project, *options, **variables):
    command = [*MAEST, "run", "--cluster", cluster.user, "--json", "../report.json", *options]
    with (cluster.base / "client.log").open("w") as log:
        env = cluster.variables | variables
        return subprocess.Popen(command, cwd=project, env=env, stdout=log, stderr=log)


def report_of(cluster, client):
    assert client.wait() == 0, cluster.log("client")
    return json.loads((cluster.base / "report.json").read_text())


def faults(scratch, options):
    """Mostly asleep, so several clusters run at once."""

    def some(first):
        found = Counter()
        with Stormy(scratch / f"faults{first}") as cluster:
            for seed in range(options.seed + first, options.seed + options.runs, options.clusters):
                try:
                    kind, suffered = cluster.run(seed)
                    found.update([f"right, {kind}", *suffered])
                except (AssertionError, subprocess.TimeoutExpired) as error:
                    found["WRONG"] += 1
                    print(f"seed {seed}: {error}")
        return found

    with concurrent.futures.ThreadPoolExecutor(options.clusters) as pool:
        show("fault runs", dict(sum(pool.map(some, range(options.clusters)), Counter())))


def recovery(scratch, options):
    """From the signal to the agent until its test has started on another."""
    for server, cluster, project in each_server(scratch, options):
        (project / "bell.py").write_text(Bell.CODE)
        (project / "test_it.py").write_text("import bell\ndef test_it(): bell.ring()\n")
        cluster.workers("a", "b")
        for fate, repeats in (("kill", 5), ("suspend", 2)):
            seconds = []
            for repeat in range(repeats):
                with contextlib.closing(Bell()) as bell:
                    client = submit(cluster, project, "--env", "BELL", BELL=bell.port)
                    pid, first = bell.heard()
                    time.sleep(repeat * 0.7)
                    getattr(cluster.processes[victim := cluster.owner_of(pid)], fate)()
                    start = time.monotonic()
                    bell.heard()[1].close()
                    seconds.append(time.monotonic() - start)
                    first.close()
                report_of(cluster, client)
                cluster.kill(victim)
                cluster.workers(victim)
            show(f"{server}, {fate}", {"most seconds": f"{max(seconds):.2f}"})


def resubmission(scratch, options):
    """From the command's start until a test has started. Each test file has 4 modules, 20 tests."""
    for server, cluster, project in each_server(scratch, options):
        cluster.workers("a")
        (project / "bell.py").write_text(Bell.CODE)
        (project / "test_bell.py").write_text(
            "import bell, m0\ndef test_it(): m0.f99(), bell.ring()"
        )
        for files in (10, 100):
            for n in range(4 * files):
                functions = (f"def f{i}():\n    return {n} + {i}\n" for i in range(100))
                (project / f"m{n}.py").write_text("".join(functions))
            for n in range(files):
                tests = (f"def test_{i}():\n    assert m{n}.f{i}() == {n + i}\n" for i in range(20))
                (project / f"test_{n}.py").write_text(f"import m{n}\n{''.join(tests)}")
            seconds = []
            for _ in range(6):
                with (project / "m0.py").open("a") as module, contextlib.closing(Bell()) as bell:
                    print("    return", file=module, flush=True)
                    start = time.monotonic()
                    client = submit(cluster, project, "--env", "BELL", BELL=bell.port)
                    bell.heard()[1].close()
                    seconds.append(time.monotonic() - start)
                report_of(cluster, client)
                time.sleep(2)
            show(
                f"{server}, {20 * files:,} tests",
                {"median": f"{statistics.median(seconds[1:]):.2f}"},
            )


def efficiency(scratch, options):
    """The tests' sleep over the agents and the whole command's time. Eight agents a process."""
    for server, cluster, project in each_server(scratch, options):
        names = [f"w{n}" for n in range(options.agents // 8)]
        for name in names:
            cluster.agent(name, "execution", "--jobs", 8, wait=False)
        cluster.await_joined(*names)
        for seconds in options.sleeps:
            tests = round(options.agents * 60 / seconds)
            test = f"@pytest.mark.parametrize('n', range({tests}))\n"
            test += f"def test_it(n): time.sleep({seconds})"
            (project / f"test_{tests}.py").write_text(f"import pytest, time\n{test}\n")
            central = [p for name, p in cluster.processes.items() if name not in names]
            before, start = [sum(p.cpu_times()[:2]) for p in central], time.monotonic()
            report = report_of(cluster, submit(cluster, project, f"test_{tests}.py"))
            wall = time.monotonic() - start
            assert len(report["tests"]) == tests
            busy = {
                f"{name} CPU s": sum(cluster.processes[name].cpu_times()[:2]) - earlier
                for name, earlier in zip(cluster.processes, before, strict=False)
            }
            figures = {
                "seconds": wall,
                "efficiency %": 6000 / wall,
                "batches": report["messages"]["planning"],
            }
            show(f"{server}, {tests:,} tests of {seconds} s", figures | busy)


def memory(scratch, options):
    """The coordinator's megabytes: idle, at each quarter of the tests, and at the peak."""
    for server, cluster, project in each_server(scratch, options):
        cluster.workers("a", "b")
        coordinator = cluster.processes["coordinator" if server == "prosody" else "serve"]
        for count in (5_000, 50_000):
            for n in range(count // 500):
                test = "@pytest.mark.parametrize('n', range(500))\ndef test_it(n): pass"
                (project / f"test_{n}.py").write_text(f"import pytest\n{test}\n")
            idle, start = coordinator.memory_info().rss / 1e6, time.monotonic()
            client, samples = submit(cluster, project), []
            wait_until(lambda: "running" in cluster.log("client"), 600)  # noqa: B023
            while client.poll() is None:
                samples.append(coordinator.memory_info().rss / 1e6)
                time.sleep(0.1)
            assert len(report_of(cluster, client)["tests"]) == count
            quarters = {f"{q}/4": samples[len(samples) * q // 4] for q in range(4)}
            figures = {
                "seconds": time.monotonic() - start,
                "idle": idle,
                **quarters,
                "peak": max(samples),
            }
            show(f"{server}, {count:,} tests", figures)


def main():
    parts = {part.__name__: part for part in (faults, recovery, resubmission, efficiency, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("what", nargs="+", choices=parts)
    option("--servers", nargs="+", choices=["prosody", "serve"], default=["prosody", "serve"])
    option("--runs", type=int, default=100)
    option("--seed", type=int, default=0, help="of the first fault run")
    option("--clusters", type=int, default=4, help="for fault runs at once")
    option("--agents", type=int, default=64)
    option("--sleeps", type=float, nargs="+", default=[1.0], help="a test's seconds")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.what:
            parts[name](Path(scratch), options)


if __name__ == "__main__":
    main()
