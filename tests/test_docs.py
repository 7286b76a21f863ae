"""The manual's links lead somewhere, its commands parse, and those that need no cluster run."""

import ast
import re
import shlex
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from conftest import REPOSITORY
from markdown_it import MarkdownIt
from test_hard_conditions import commit

from maest.cli.main import options_of
from maest.settings import Settings
from maest.society.wire import Envelope, opened
from maest.store.files import read_toml

PAGES = ["README.md", "CHANGELOG.md", "ontology/README.md"]
PAGES += sorted(f"docs/{page.name}" for page in (REPOSITORY / "docs").glob("*.md"))
# These need a server, or a value from the reader, or zsh. The tests of clusters run their like.
NOT_SELF_CONTAINED = re.compile(r"--cluster|maest (serve|web)|\b(FILE|JOB|PROFILE)\b|zsh")
OPTIONAL = re.compile(r" \[[^][]*\]")


def tokens(page):
    found = MarkdownIt().enable("table").parse((REPOSITORY / page).read_text())
    return [inner for token in found for inner in (token, *(token.children or ()))]


def blocks(page, *languages):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info in languages]


def lines(page, *languages):
    """Without their comments, and the explanations beside them."""
    every = (line for block in blocks(page, *languages) for line in block.splitlines())
    return [re.split(r"  | #", line.removeprefix("./run "))[0] for line in every]


def anchors(page):
    found = tokens(page)
    titles = (found[at + 1].content for at, t in enumerate(found) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    links = (t.attrGet("href") or t.attrGet("src") for t in tokens(page))
    for link in (unquote(link) for link in links if link and "://" not in link):
        file, _, anchor = link.partition("#")
        target = Path(page).parent / file if file else Path(page)
        assert (REPOSITORY / target).exists(), link
        assert not anchor or anchor in anchors(target), link


def refusal(words, capsys):
    try:
        options_of(words)
    except SystemExit as stop:
        return capsys.readouterr().err if stop.code else ""
    return ""


@pytest.mark.parametrize("page", PAGES)
def test_every_command_is_one_that_the_parser_takes(page, capsys):
    for line in (line for line in lines(page, "sh", "") if line.startswith("maest ")):
        if "," in line:
            names = set(re.findall(r"[\w-]+", line)) - {"maest"}
            assert not any(refusal([name, "--help"], capsys) for name in names), line
        else:
            whole = re.sub(r"\[options\]|[][]|\.\.\.| > .*", "", line)
            assert not refusal(shlex.split(re.sub(r"\b(N|SECONDS)\b", "1", whole))[1:], capsys)
    for span in (t.content for t in tokens(page) if t.type == "code_inline"):
        if span.startswith("maest "):
            # A sentence may name a command, or an option, without what it takes.
            words = shlex.split(re.sub(r"\b(N|SECONDS)\b", "1", span.partition(" > ")[0]))[1:]
            endings = [[], ["1"], *[["--help"]] * ("-" not in span)]
            assert not all(refusal([*words, *ending], capsys) for ending in endings), span


@pytest.mark.parametrize("page", PAGES)
def test_every_setting_is_one_that_maest_takes(page, tmp_path):
    for block in blocks(page, "toml"):
        (file := tmp_path / "pyproject.toml").write_text(block)
        stated = read_toml(file).get("tool", {}).get("maest", {})
        assert Settings.model_validate(stated).model_fields_set == stated.keys()
    assert all(ast.parse(block).body for block in blocks(page, "python"))


def test_the_first_screen_of_the_readme_does_what_it_says(project):
    screen = (REPOSITORY / "README.md").read_text().partition("\n## ")[0]
    code = "".join(re.findall(r"```sh\n(.*?)```", screen, re.DOTALL))
    lines = re.findall(r"^(?:\./run )?((?:maest|pytest) [^#\n]+)", code, re.MULTILINE)
    commands = [words for line in lines if len(words := shlex.split(line)) > 1]
    assert len(commands) > 5
    (project.root / "examples").mkdir()
    shutil.copy(REPOSITORY / "examples/triangle_wrong.py", project.root / "examples")
    project.write("src/app/__init__.py")
    project.write("src/app/parser.py", "def is_empty(text: str):\n    return not text\n")
    project.write("src/parser.c", "int is_zero(int n) { return n == 0; }\n")
    project.write(
        "tests/test_it.py", "from app.parser import *\ndef test_it(): assert is_empty('')"
    )
    project.write(
        "pyproject.toml",
        """
        [tool.pytest.ini_options]
        pythonpath = ["src"]
        [tool.maest]
        targets = ["src/app"]
        budget = 1
        jobs = 1
        """,
    )
    commit(project.root, "Start")
    for program, *arguments in commands:
        needs_compiler = arguments[-1].endswith(".c") and not shutil.which("cc")
        if program == "pytest":
            project.assert_green(*arguments)
        # test_web.py starts the server, which does not end.
        elif arguments != ["serve"] and not needs_compiler:
            outcome = project.maest(*arguments)
            assert outcome.status == ("wrong" in arguments[-1]), (arguments, outcome)


@pytest.fixture
def shop(project):
    """Has the files that the pages name, with their own examples in them."""
    shutil.copytree(REPOSITORY / "examples", project.root / "examples")
    for folder in ("app", "../old/site-packages/app"):
        project.write(f"{folder}/__init__.py", "def parse_date(text: str):\n    return text[:4]\n")
    project.write(
        "shop.py",
        """
        def rate(age: int):
            if age < 0:
                raise ValueError(age)
            return 50 if age < 18 else 80 if age >= 65 else 100

        class Account:
            balance = 0

            def deposit(self, amount: int):
                self.balance += amount
        """,
    )
    project.write("src/parser.c", "int is_zero(int n) { return n == 0; }\n")
    for name, page, language in (
        ("spec.py", "specifications", "python"),
        ("rate.csv", "specifications", "csv"),
        ("rate.toml", "specifications", "toml"),
        ("leap.py", "testers", "python"),
        ("c_spec.py", "c", "python"),
        ("examples/command/leap_spec.py", "commands", "python"),
    ):
        project.write(name, blocks(f"docs/{page}.md", language)[0])
    settings = "[tool.maest]\nbudget = 0.3\njobs = 1\n"
    project.write("pyproject.toml", f"{settings}targets = ['app']")
    project.write("examples/command/pyproject.toml", settings)
    (project.root.parent / "home/.local/share/bash-completion/completions").mkdir(parents=True)
    commit(project.root, "Start")
    return project


def commands_of(page):
    every = (OPTIONAL.sub("", line) for line in lines(page, "sh"))
    return [
        c for c in every if c.startswith(("maest ", "cd ")) and not NOT_SELF_CONTAINED.search(c)
    ]


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if commands_of(page)])
def test_the_commands_of_a_page_run(shop, page):
    needed = {"docs/c.md": "gcc", "docs/commands.md": "node"}.get(page)
    if needed and not shutil.which(needed):
        pytest.skip(f"needs {needed}")
    start = f'maest() {{ {shlex.quote(sys.executable)} -m maest "$@"; }}'
    for line in commands_of(page):
        if line.startswith("cd "):
            start += f"; {line}"
            continue
        home = str(shop.root.parent / "home")
        outcome = shop.maest(command=["bash", "-c", f"{start}; {line}"], HOME=home)
        said = line, outcome.out, outcome.err
        # A planted fault, or one in what a specification describes, may be found in so little time.
        assert outcome.status == 0 or "FAULT" in outcome.out or "CONTRADICTION" in outcome.out, said
        assert outcome.status == 0 or "--spec" in line, said
        assert "Cannot" not in outcome.out, said


def test_the_table_in_toml_is_an_oracle(shop):
    shop.edit("shop.py", "else 100", "else 99")
    [fault] = shop.test("shop.py:rate", "--spec", "rate.toml").report["faults"]
    assert fault["oracle"] == "specification"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_specification_of_c_is_an_oracle(shop):
    shop.write("a.c", "int gcd(int a, int b) { return a; }\nvoid sort(int *xs, int n) { xs[0]; }")
    faults = shop.test("a.c", "--spec", "c_spec.py", budget=2).report["faults"]
    assert {f["unit"] for f in faults if f["oracle"] == "specification"} == {"a.gcd", "a.sort"}


def test_the_paths_shown_are_those_that_analyze_prints(shop):
    [shown] = blocks("docs/analysis.md", "")
    assert shown in shop.maest("analyze", "examples/triangle.py:is_triangle").out


def test_the_sample_of_written_tests_passes(project):
    grade = """
        import pytest

        def grade(score):
            if score < 0:
                raise ValueError(score)
            return "gold" if score >= 90 else "silver"
    """
    file = project.write("test_it.py", grade)
    file.write_text("\n".join([file.read_text(), *blocks("docs/tests.md", "python")]))
    project.assert_green(file)


def test_the_stanza_of_the_protocol_is_understood():
    [stanza] = blocks("ontology/README.md", "xml")
    stream = ElementTree.fromstring(f"<stream xmlns='jabber:client'>{stanza}</stream>")
    stream[0].set("from", "tester.default@maest.internal/mine")
    message = opened(Envelope.read(stream[0]))
    assert (message.content.kind, message.reply_with) == ("heartbeat", "1")
