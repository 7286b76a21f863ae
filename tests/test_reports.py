"""Each format, as a program that consumes it reads it."""

import subprocess
import sys

import junitparser
import pycobertura
import pytest
import yaml
from clusters import REPOSITORY
from markdown_it import MarkdownIt
from playwright.sync_api import expect
from sarif_pydantic import Sarif

from maest.ontology.report import RanTest, RunReport
from maest.reports.formats import rendered

HOSTILE = "``` <img src=x> [a](b) ]]> 100%\\n::error::x \\x00"
APP = f"""
import contextlib

def total(items: list[int], limit: int) -> int:
    '''
    >>> total([1], 5)
    '{HOSTILE}'
    '''
    found = 0
    for item in items:
        if item < 0:
            continue
        if item * item == 2:
            break
        found += item
    else:
        found += 1
    while True:
        if found <= limit:
            return found
        found = limit
    return -1

def parse(text: str) -> int:
    try:
        value = int(text)
    except OSError:
        return -2
    except ValueError:
        return -1
    finally:
        text = ""
    match value:
        case 1:
            return 0
        case str():
            return 9
    with contextlib.nullcontext():
        return value
""".replace("    '''\n    >>>", "    r'''\n    >>>")
FILES = {
    "--html": "r.html",
    "--markdown": "r.md",
    "--junit": "r.xml",
    "--sarif": "r.sarif",
    "--cobertura": "c.xml",
}
OPTIONS = [word for pair in FILES.items() for word in pair]


def results(project):
    [run] = Sarif.model_validate_json((project.root / "r.sarif").read_text()).runs
    places = [(r, r.locations[0].physical_location) for r in run.results]
    return [(r.rule_id, p.artifact_location.uri, p.region.start_line) for r, p in places]


def cases(project, name="r.xml"):
    suites = junitparser.JUnitXml.fromfile(str(project.root / name))
    return {case.name: case.is_passed for suite in suites for case in suite}


def test_a_job_is_written_in_every_format_and_again_by_report(project, page):
    project.write("my app/app.py", APP)
    outcome = project.test("my app/app.py", *OPTIONS, GITHUB_ACTIONS="true", GITHUB_WORKSPACE="..")
    assert outcome.status == 1
    [command] = [line for line in outcome.out.splitlines() if line.lstrip().startswith("::error")]
    assert command.startswith("::error file=my projéct/my app/app.py,line=5,title=app.total does")
    assert "100%25" in command
    assert results(project)[0] == ("doctest", "my%20app/app.py", 5)
    assert cases(project) == {"total": False, "parse": True}
    html = MarkdownIt().render((project.root / "r.md").read_text())
    assert ("&lt;img" in html, "<img" in html, "<a " in html) == (True, False, False)

    coverage = [sys.executable, "-m", "coverage"]
    run = "run", "--branch", "--include=*/app.py", "-m", "pytest", ".maest/tests"
    for command in (run, ("xml", "-o", "theirs.xml")):
        subprocess.run([*coverage, *command], cwd=project.root, check=True, capture_output=True)
    ours, theirs = (pycobertura.Cobertura(str(project.root / n)) for n in ("c.xml", "theirs.xml"))
    name = "my app/app.py"
    # coverage.py does not count what the compiler drops.
    assert [s for s in ours.line_statuses(name) if s[0] != 21] == theirs.line_statuses(name)
    assert ours.branch_rate() == theirs.branch_rate()

    page.goto((project.root / "r.html").as_uri())
    expect(page.locator("#source-0 .miss").first).to_contain_text("break")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light

    project.edit("my app/app.py", "found = 0", "found = 1")
    assert project.maest("report", *OPTIONS).status == 0
    assert "no longer at hand as it was tested" in (project.root / "r.html").read_text()


@pytest.mark.parametrize("option", FILES)
def test_a_file_that_is_not_a_report_as_written_is_kept(project, option):
    report = RunReport(job="0", coverage=[{"file": "a.py", "covered": [1], "missed": []}])
    text = rendered(option[2:], report, project.root).decode() + "my remark"
    file = project.write("mine", text)
    outcome = project.test(option, "mine")
    assert (outcome.status, "choose another name" in outcome.err) == (2, True)
    assert file.read_text().endswith("my remark")
    file.write_text(text.removesuffix("my remark"))
    assert "one of the files to record" in project.maest("record", "mine", option, "mine").err


def test_a_run_shows_its_order_its_learning_and_its_coverage(project, page):
    project.write("app.py", "def one():\n    return 1\n\ndef unused():\n    return 0\n")
    passing = "".join(f"def test_{n}(): pass\n" for n in range(150))
    project.write("test_app.py", f"import app\n{passing}def test_one(): assert app.one() == 1\n")
    assert project.run().status == 0
    project.edit("app.py", "return 1", "return 2")
    outcome = project.run(*OPTIONS)
    assert (outcome.status, outcome.report["tests"][0]["position"]) == (1, 150), outcome.out
    assert results(project) == [("failed", "test_app.py", 152)]
    assert (len(cases(project)), cases(project)["test_one"]) == (151, False)
    assert pycobertura.Cobertura(str(project.root / "c.xml")).missed_statements("app.py") == [5]

    page.goto((project.root / "r.html").as_uri())
    for title in ("Failures found", "Prediction error"):
        expect(page.get_by_role("img", name=title).locator("polyline")).to_have_count(2)
    page.locator(".map summary", has_text="app.py").first.click()
    expect(page.locator(".map [open]")).to_contain_text("edited")
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.get_by_role("status")).to_have_text("101\N{EN DASH}151 of 151")

    for command in (
        ["risk"],
        ["prioritize"],
        ["analyze", "--sarif", "r.sarif", "--junit", "a.xml"],
    ):
        assert project.maest(*command, "--html", "r.html", "--markdown", "r.md").status == 0
        page.goto((project.root / "r.html").as_uri())
        expect(page.get_by_role("main")).to_contain_text("app")
    assert (results(project), cases(project, "a.xml")) == ([], {"no anomalies": True})


def test_of_50000_tests_one_page_is_in_the_document_and_any_can_be_found(tmp_path, page):
    tests = [
        RanTest(id=f"t.py::test[{n}]", outcome="passed" if n % 9 else "failed", position=n)
        for n in range(50_000)
    ]
    (file := tmp_path / "r.html").write_bytes(
        rendered("html", RunReport(job="0", tests=tests), tmp_path)
    )
    page.goto(file.as_uri())
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.get_by_label("Filter").fill("49999 PASSED")
    expect(page.locator(".long tbody tr")).to_have_text(["50000t.py::test[49999]passed0.000"])


def test_bash_completes_commands_options_and_files(project):
    project.write("completion", project.maest("completion", "bash").out)
    project.write("app.py")

    def completed(*words):
        script = 'source completion; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_maest'
        command = ["bash", "-c", script + '; echo "${COMPREPLY[@]}"', "-", "maest", *words]
        return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout

    assert [completed("ana"), completed("run", "--cha")] == ["analyze\n", "--changed\n"]
    assert completed("test", "--spec", "ap") == "app.py\n"


def test_the_pull_request_recipe_is_valid_and_shows_a_change_that_the_suite_misses(project):
    recipe = REPOSITORY / "examples/ci/pull-request.yml"
    check = "-m", "check_jsonschema", "--builtin-schema", "github-workflows", recipe
    subprocess.run([sys.executable, *check], check=True, capture_output=True)
    project.write("app.py", "def rate(age: int) -> int:\n    return 50 if age < 18 else 100\n")
    project.write("test_app.py", "import app\ndef test_child(): assert app.rate(3) == 50\n")
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init"], ["add", "."], ["commit", "-m", "Base"], ["commit", "-am", "Change"]):
        if "Change" in command:
            project.edit("app.py", "< 18", "<= 18")
        subprocess.run([*git, *command], cwd=project.root, check=True, capture_output=True)
    seen = []
    for step in yaml.safe_load(recipe.read_text())["jobs"]["maest"]["steps"]:
        if step.get("run", "").startswith("maest"):
            summary = project.write("summary")
            shell = "bash", "-c", f'"{sys.executable}" -m {step["run"]}'
            status = project.maest(command=shell, GITHUB_STEP_SUMMARY=str(summary)).status
            seen.append((status, "rate(18)" in summary.read_text()))
    assert seen == [(0, False), (1, True)]
