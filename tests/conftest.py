import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    report: dict

    @property
    def outcomes(self):
        return {test["id"].rpartition("::")[2]: test["outcome"] for test in self.report["tests"]}

    def of(self, name):
        [test] = [test for test in self.report["tests"] if test["id"].endswith(f"::{name}")]
        return test

    @property
    def verdicts(self):
        return {unit["name"]: unit["verdict"] for unit in self.report["units"]}


class Project:
    """A throwaway project, driven through the real command."""

    def __init__(self, base):
        self.root = base / "my projéct"
        self.temporary = base / "temporary"
        self.root.mkdir()
        self.temporary.mkdir()

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def environment(self, **variables):
        inherited = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith(("VIRTUAL_ENV", "PYTEST", "GITHUB_"))
        }
        return (
            inherited | {"TMPDIR": str(self.temporary), "PYTHONDONTWRITEBYTECODE": "1"} | variables
        )

    def start(self, *arguments, command=(sys.executable, "-m", "maest"), **variables):
        return subprocess.Popen(
            [*command, *map(str, arguments)],
            cwd=self.root,
            env=self.environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, report="report.json"):
        out, err = process.communicate(timeout=180)
        assert "Traceback (most recent" not in out + err, out + err
        file = self.root / report
        return Outcome(
            process.returncode, out, err, json.loads(file.read_text()) if file.exists() else {}
        )

    def maest(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def test(self, *arguments, budget=1.5, **options):
        usual = ["--budget", budget, "--jobs", 1, "--json", "report.json"]
        return self.maest("test", *usual, *arguments, **options)

    def run(self, *arguments, **options):
        return self.maest("run", "--json", "report.json", *arguments, **options)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def pytest(self, *arguments, python=sys.executable, **variables):
        command = [
            python,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            *(arguments or [".maest/tests"]),
        ]
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environment(**variables),
            capture_output=True,
            text=True,
        )

    def assert_green(self, *arguments, **options):
        result = self.pytest(*arguments, **options)
        assert result.returncode == 0, result.stdout

    def suite(self):
        return "".join(
            path.read_text() for path in sorted(self.root.glob(".maest/tests/test_*.py"))
        )

    def processes(self):
        """Workers are known by their scratch folders."""
        found = []
        for process in psutil.process_iter(["environ", "status"]):
            folder = (process.info["environ"] or {}).get("TMPDIR", "")
            if folder.startswith(str(self.temporary)) and process.info["status"] != "zombie":
                found.append(process)
        return found


def pytest_xdist_auto_num_workers():
    """The tests of clusters mostly wait, and a search takes its budget however busy the cores."""
    return os.cpu_count() + 2


@pytest.fixture(scope="session")
def prosody():
    if not shutil.which("prosody"):
        pytest.skip("needs Prosody: apt install prosody")


@pytest.fixture
def page():
    """In Chromium. It may load nothing from elsewhere, and log no error."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium: apt install chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(90_000)
        page.complaints, urls = [], []
        page.on("pageerror", lambda error: page.complaints.append(error))
        page.on("console", lambda said: said.type == "error" and page.complaints.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert not page.complaints
        assert all(url.startswith(("file:", "data:", "http://127.0.0.1:")) for url in urls)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    _, alive = psutil.wait_procs(project.processes(), timeout=10)
    assert not [process for process in alive if process.status() != "zombie"]
