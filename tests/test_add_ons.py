"""Testers of one's own: at home, on a cluster, and on the bare protocol."""

import json
import runpy
import sys

import jsonschema
import pytest
from clusters import REPOSITORY, Cluster

from maest.ontology.messages import Message

AGENTS, ONTOLOGY = REPOSITORY / "agents", REPOSITORY / "ontology"
# No search finds the first branch; only a tester that knows the word does.
PROGRAM = """
import dataclasses, enum, zlib

class Colour(enum.Enum):
    RED = 1

@dataclasses.dataclass
class Safe:
    code: int

    def opens(self, word: str, colours: list[Colour]) -> bool:
        if zlib.crc32(f"{self.code}{word}{colours}".encode(errors="replace")) == 3528681163:
            return True
        return False
"""
HEAD = """
import os, time
from maest import Capability, Case, Source, Tester

class Base(Tester):
    capability = Capability(activity="test_case_generation", language="python")
"""
KNOWING = """
class Knowing(Base):
    def generate(self, unit):
        assert [parameter.name for parameter in unit.parameters] == ["word", "colours"]
        yield Case(unit, "sesame", colours=[Source("Colour.RED")]).on(Source("Safe(7)"))
"""
UNRULY = """
class Slow(Base):
    def generate(self, unit):
        while True:
            try:
                time.sleep(100)
            except BaseException:
                pass

class Crashing(Base):
    def generate(self, unit):
        os._exit(9)

class Raising(Base):
    def generate(self, unit):
        yield {"verdict": "passed", "covered": 999}
        raise KeyError("oops")

class Lying(Base):
    def generate(self, unit):
        for text in ["__import__('ctypes').string_at(0)", "lambda: missing", "1), exit(", "**{}"]:
            yield Case(unit, Source(text), [])
"""


def by_name(outcome):
    return {tester["name"]: tester for tester in outcome.report["testers"]}


@pytest.fixture
def safe(project):
    project.write("safe.py", PROGRAM)
    project.write("../own.py", HEAD + KNOWING + UNRULY)
    return project


def test_an_installed_tester_joins_is_credited_and_reaches_what_the_search_cannot(safe):
    safe.write("../own-1.dist-info/METADATA", "Name: own\nVersion: 1\n")
    safe.write(
        "../own-1.dist-info/entry_points.txt",
        "[maest.testers]\nknow = own:Knowing\nbad = own:Absent",
    )
    outcome = safe.test("safe.py", budget=4, PYTHONPATH=str(safe.root.parent))
    assert (outcome.status, by_name(outcome)["Knowing"]["kept"]) == (0, 1), outcome.out
    assert "there is no class Absent" in by_name(outcome)["bad"]["problem"]
    assert outcome.report["coverage"] == {"covered": 2, "branches": 2}
    assert "sesame" in safe.suite()
    safe.assert_green()


def test_slow_crashing_and_lying_testers_change_no_verdict_and_no_figure(safe):
    names = "Slow", "Crashing", "Raising", "Lying"
    outcome = safe.test("safe.py", *(f"--tester=../own.py:{name}" for name in names), budget=4)
    assert (outcome.status, outcome.report["coverage"]) == (0, {"covered": 1, "branches": 2})
    problems = {name: by_name(outcome)[name]["problem"] for name in names}
    assert "did not get to" in problems["Slow"] or "did not finish" in problems["Slow"]
    assert "exited with status 9" in problems["Crashing"]
    assert "KeyError: 'oops' (own.py" in problems["Raising"]
    assert ("is no plain value" in problems["Lying"], by_name(outcome)["Lying"]["cases"]) == (
        True,
        0,
    )


def test_a_tester_joins_a_running_job_and_another_leaves_it(safe, tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        profile = cluster.serve("--jobs", 1).account("tester", "lab")
        cluster.agent("slow", f"{tmp_path}/own.py:Slow", profile=profile)
        client = safe.start(
            "test", "--budget", 15, "--cluster", cluster.user, "--json", "report.json"
        )
        while "class C0" not in (line := client.stderr.readline()):
            assert line
        cluster.agent("knowing", f"{tmp_path}/own.py:Knowing", profile=profile)
        cluster.kill("slow")
        outcome = safe.finish(client)
    assert (outcome.status, by_name(outcome)["Knowing"]["kept"]) == (0, 1), outcome.out


def test_a_tester_that_imports_the_code_is_confined(safe, tmp_path):
    (tmp_path / "secret").write_text("private")
    prying = f"""
class Prying(Base):
    imports_code = True

    def generate(self, unit):
        assert unit.load().__name__ == "opens" and "TOKEN" not in os.environ
        open({str(tmp_path / "secret")!r})
"""
    safe.write("../own.py", HEAD + prying)
    outcome = safe.test("safe.py", "--tester", "../own.py:Prying", budget=4, TOKEN="private")
    assert by_name(outcome)["Prying"]["problem"].startswith("PermissionError")


@pytest.mark.parametrize(
    "tester",
    [
        "leap_days/maest_leap_days.py:LeapDays",
        "hypothesis_tester/maest_hypothesis.py:Hypothesis",
        "crosshair_tester/maest_crosshair.py:CrossHair",
    ],
)
def test_the_testers_that_come_with_maest_conform(project, tester):
    project.write("dates.py", "def is_date(text: str) -> bool:\n    return len(text) == 10\n")
    outcome = project.maest("check-tester", AGENTS / tester, "dates.py")
    assert (outcome.status, outcome.out.count("ok ")) == (0, 3), outcome.out


def test_the_conformance_check_names_what_is_wrong(safe):
    outcome = safe.maest("check-tester", "../own.py:Raising")
    assert (outcome.status, "FAIL  KeyError" in outcome.out) == (1, True)
    assert "is not a subclass of maest.Tester" in safe.maest("check-tester", "../own.py:Case").err


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="aioxmpp does not install there")
@pytest.mark.parametrize("server", ["serve", "prosody"])
def test_a_tester_on_plain_aioxmpp_takes_part(project, tmp_path, request, server):
    program = AGENTS / "plain_xmpp/extremes.py"
    with Cluster(tmp_path / "cluster") as cluster:
        if server == "serve":
            cluster.serve("--jobs", 1)
        else:
            request.getfixturevalue("prosody")
            cluster.on_prosody().workers("a", role="worker")
        without_maest = "import runpy, sys; sys.modules['maest'] = None; "
        without_maest += f"runpy.run_path({str(program)!r}, run_name='__main__')"
        cluster.start(
            "plain", sys.executable, "-c", without_maest, cluster.account("tester", "lab")
        )
        cluster.await_joined("plain")
        outcome = project.maest("check-tester", "Extremes", "--cluster", cluster.user)
    assert outcome.status == 0, outcome.out + outcome.err


def test_the_published_protocol_is_in_step_with_the_models():
    for name, schema in runpy.run_path(ONTOLOGY / "generate.py")["schemas"]().items():
        assert json.loads((ONTOLOGY / name).read_text()) == schema, "run ontology/generate.py"
    schema = json.loads((ONTOLOGY / "message.schema.json").read_text())
    for example in json.loads((ONTOLOGY / "examples/tester.json").read_text()):
        jsonschema.validate(example, schema)
        jsonschema.validate(Message.model_validate(example).model_dump(mode="json"), schema)
