import asyncio
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import REPOSITORY

import maest


def test_the_example_in_the_manual_runs(project):
    shutil.copytree(REPOSITORY / "examples", project.root / "examples")
    [code] = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/usage.md").read_text(), re.DOTALL
    )
    outcome = project.maest(command=[sys.executable, "-c", code])
    assert (outcome.status, outcome.err) == (0, "")
    assert "triangle_wrong.is_triangle is_triangle(1, 2, 3)" in outcome.out


def test_jobs_run_side_by_side_and_inside_an_event_loop(project):
    def job(name):
        async def inside_a_loop():
            return maest.test(name, root=project.root, python=sys.executable, budget=1, jobs=1)

        project.write(f"{name}.py", "def one(): return 1")
        return asyncio.run(inside_a_loop())

    policy = asyncio.get_event_loop_policy()
    with ThreadPoolExecutor() as threads:
        reports = list(threads.map(job, ["first", "second"]))
    assert [[unit.name for unit in report.units] for report in reports] == [
        ["first.one"],
        ["second.one"],
    ]
    assert [report.exit_status for report in reports] == [0, 0]
    assert asyncio.get_event_loop_policy() is policy
    assert "first" not in sys.modules


def test_bad_arguments_raise_a_usage_error(project):
    with pytest.raises(maest.UsageError, match="budget is -1"):
        maest.test("app.py", root=project.root, budget=-1)
    with pytest.raises(maest.UsageError, match="its own argument"):
        maest.test(["app.py"], root=project.root)


def test_a_project_in_another_environment_is_tested_with_its_own_packages(project):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    [packages] = project.root.glob(".venv/lib/*/site-packages")
    # Names that maest has too, to show that neither side sees the other's.
    (packages / "pydantic.py").write_text("ANSWER = 42")
    (packages / "maest.py").write_text("import pydantic\ndef answer(): return pydantic.ANSWER")
    assert project.test("maest").verdicts == {"maest.answer": "passed"}
    assert "assert answer() == 42" in project.suite()
    assert "sys.path" not in project.suite()


def test_the_worker_and_core_import_only_the_standard_library():
    program = (
        "import importlib, pkgutil, sys, types;"
        "package = sys.modules['other'] = types.ModuleType('other');"
        f"package.__path__ = [{str(REPOSITORY / 'maest')!r}];"
        "parts = [importlib.import_module(f'other.{name}') for name in ('core', 'worker')];"
        "found = [m.name for p in parts"
        " for m in pkgutil.walk_packages(p.__path__, p.__name__ + '.')"
        # These run inside pytest. What the search needs of them, it imports.
        " if not {'suite', 'mutants'} & set(m.name.split('.'))];"
        "print(len(list(map(importlib.import_module, found))))"
    )
    imported = subprocess.check_output([sys.executable, "-I", "-S", "-c", program], text=True)
    assert int(imported) > 30
