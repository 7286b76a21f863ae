"""Seeded faults in the middle of a job on Prosody. The tests run a few; bench/cluster.py, many."""

import json
import subprocess
import time
from pathlib import Path
from random import Random

from clusters import MAEST, Cable, Cluster, is_listening, wait_until

FAULTS = (
    "killed worker",
    "frozen worker",
    "killed coordinator",
    "killed facilitator",
    "restarted server",
    "partition",
    "duplicate and late messages",
)
SUITE = """
import time, pytest

@pytest.mark.parametrize("n", range(45))
def test_it(n):
    time.sleep(0.2)
    if n == 7:
        pytest.skip("never")
    assert n % 20 != 13
"""
OUTCOMES = {n: "skipped" if n == 7 else "failed" if n % 20 == 13 else "passed" for n in range(45)}
PROGRAM = """
def sign(number: int) -> int:
    if number == 1234:
        return missing
    return -1 if number < 0 else 1

def hard(text: str) -> bool:
    import zlib
    if zlib.crc32(text.encode(errors="replace")) == 12345678:
        return True
    return False
"""
WORKERS = "w0", "w1", "w2"


class Stormy(Cluster):
    def __enter__(self):
        self.on_prosody([Path(__file__).with_name("mod_meddle.lua")])
        self._cable = Cable(self.port)
        self.agent("w0", "worker", "--jobs", 1, profile=self.moved(self.worker, self._cable.port))
        self.workers(*WORKERS[1:], role="worker")
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._cable.close()

    def suffer(self, fault, rng):
        # Some outlast a lease, and some do not.
        seconds = rng.choice([1, 3, 13])
        match fault.split():
            case ["frozen", _]:
                (victim := self.processes[rng.choice(WORKERS)]).suspend()
                time.sleep(seconds)
                victim.resume()
            case ["partition"]:
                self._cable.is_whole.clear()
                time.sleep(seconds)
                self._cable.is_whole.set()
            case ["duplicate", *_]:
                (switch := self.base / "prosody/meddle").write_text(str(rng.randrange(10**6)))
                time.sleep(6)
                switch.unlink()
            case [_, what]:
                name = {"worker": rng.choice(WORKERS), "server": "prosody"}.get(what, what)
                self.kill(name)
                time.sleep(rng.random())
                self.start(name)
                wait_until(lambda: is_listening(self.port))
                self.await_joined(*[name] * (name != "prosody"))

    def run(self, seed):
        """Raises AssertionError unless every result is there, once, and right. Says what it did."""
        rng, is_suite = Random(seed), seed % 5 != 4
        faults = [FAULTS[seed % len(FAULTS)], *rng.sample(FAULTS, rng.random() < 0.3)]
        (project := self.base / f"project{seed}").mkdir()
        (project / "test_it.py").write_text(SUITE)
        (project / "program.py").write_text(PROGRAM)
        job = ["run"] if is_suite else ["test", "program.py", "--budget", "4"]
        command = [*MAEST, *job, "--cluster", self.user, "--json", "report.json"]
        said = self.base / f"client{seed}.log"
        with said.open("w") as log:
            client = subprocess.Popen(
                command, cwd=project, env=self.variables, stdout=log, stderr=log
            )
        try:
            wait_until(lambda: any(word in said.read_text() for word in ("running", "class C0")))
            for fault in faults:
                time.sleep(rng.uniform(0.2, 1.5))
                assert fault != faults[0] or faults[1:] or client.poll() is None, (
                    "it ended too soon"
                )
                self.suffer(fault, rng)
            assert client.wait(150) == 1, said.read_text()
        finally:
            client.kill()
        report = json.loads((project / "report.json").read_text())
        if is_suite:
            found = sorted((int(t["id"][20:-1]), t["outcome"]) for t in report["tests"])
            assert found == list(OUTCOMES.items()), said.read_text()
        else:
            assert [f["call"] for f in report["faults"]] == ["sign(1234)"], said.read_text()
            verdicts = [unit["verdict"] for unit in report["units"]]
            assert verdicts == ["failed", "passed"], said.read_text()
        return job[0], faults
