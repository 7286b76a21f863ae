import shutil
import signal

import pytest
from conftest import REPOSITORY

from maest.core.cases import Node
from maest.worker.foreign.commands import Commands
from maest.worker.foreign.described import Command
from maest.worker.foreign.launching import Launcher


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_node_program_is_held_to_its_specification(project):
    shutil.copytree(REPOSITORY / "examples" / "command", project.root, dirs_exist_ok=True)
    outcome = project.test("--spec", "leap_spec.py", budget=5)
    [fault] = outcome.report["faults"]
    assert int(fault["call"].removeprefix("node leap.js ")) % 400 == 0
    project.assert_green()
    assert project.pytest(fault["reproducer"]).returncode == 1


def test_a_reference_command_judges_and_the_input_is_shrunk(project):
    entry = {"command": "sort", "reference": "sort -n", "stdin": "lambda"}
    text = f"""
        COMMANDS = {{"sort": {entry} | {{
            "parameters": {{"xs": list[range(100)]}},
            "stdin": lambda xs: "".join(f"{{x}}\\n" for x in xs),
        }}}}
    """
    project.write("spec.py", text)
    [fault] = project.test("--spec", "spec.py").report["faults"]
    assert fault["call"].count("\\n") == 2


def test_a_command_cannot_write_in_the_project(project):
    project.write("spec.py", 'COMMANDS = {"rm": {"command": "rm spec.py", "status": 0}}')
    assert project.test("--spec", "spec.py").verdicts == {"spec.rm": "blocked"}
    assert (project.root / "spec.py").exists()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"command": "no-such-program"}, "no program here"),
        ({"command": "echo {yaer}", "parameters": {"year": [1]}}, "no such parameter"),
        ({"command": "echo", "output": ""}, "the keys are"),
    ],
)
def test_a_wrong_description_is_explained(project, entry, message):
    project.write("spec.py", f"COMMANDS = {{'it': {entry}}}")
    outcome = project.test("--spec", "spec.py")
    assert (outcome.status, message in outcome.err) == (2, True)


def test_output_with_carriage_returns_makes_a_test_that_passes(project):
    project.write("spec.py", r'COMMANDS = {"two": {"command": ["printf", "a\r\nb"]}}')
    assert project.test("--spec", "spec.py", budget=0.5).status == 0
    assert "a\\r\\nb" in project.suite().partition("assert")[2]
    project.assert_green()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGRTMIN + 1])
def test_death_by_any_signal_is_a_crash(tmp_path, number):
    (file := tmp_path / "spec.py").touch()
    command = Command(str(file), "it", {"command": ["sh", "-c", f"kill -{number:d} $$"]}, ".")
    subject = Commands([command], Launcher(str(tmp_path), enforced=False))
    assert subject.run((Node("call", command.name, ()),)).breach.headline == "crashes"
