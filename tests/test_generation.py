import json
import subprocess
import sys

HARD = '''
import dataclasses, enum, re

class Colour(enum.Enum):
    RED = 1
    GREEN = 2

@dataclasses.dataclass
class Point:
    x: int
    y: int

def threshold(n: int) -> str:
    if n == 86_400 * 7:
        return "week"
    return "other"

def version(text):
    if re.fullmatch(r"v\\d+\\.\\d+-rc\\d", text):
        return True
    return False

def paint(colour: Colour, at: Point) -> str:
    if colour is Colour.GREEN and at.x > at.y:
        return "below"
    return "above"

def options(**settings):
    if settings.get("verbose"):
        return 1
    return 0

def documented(text):
    """
    >>> documented("open sesame, please")
    True
    """
    if sum(map(ord, text)) == 1814:
        return True
    return False

class Stack:
    def __init__(self):
        self._items = []

    def push(self, item):
        self._items.append(item)

    @property
    def is_deep(self):
        if len(self._items) >= 3:
            return True
        return False

    def __add__(self, other):
        if isinstance(other, Stack) and other._items:
            return len(self._items) + len(other._items)
        return 0

    @classmethod
    def of(cls, items):
        stack = cls()
        for item in items:
            stack.push(item)
        return stack

def scaled(factor: int):
    def apply(value):
        if value == 0:
            return 0
        return value * factor
    return apply

async def ticks(n: int):
    for tick in range(n):
        yield tick

async def later(n: int) -> int:
    if n > 5:
        return 5
    return n
'''


def test_hard_branches_are_all_reached_and_coverage_py_agrees(project):
    project.write("app.py", HARD)
    outcome = project.test("app.py", budget=30)
    assert outcome.report["faults"] == []

    coverage = [sys.executable, "-m", "coverage"]
    here = {
        "cwd": project.root,
        "env": project.environment(),
        "check": True,
        "capture_output": True,
    }
    subprocess.run(
        [*coverage, "run", "--branch", "--include=app.py", "-m", "pytest", ".maest/tests"], **here
    )
    subprocess.run([*coverage, "json"], **here)
    totals = json.loads((project.root / "coverage.json").read_text())["totals"]
    assert outcome.report["coverage"] == {"covered": 22, "branches": 22}
    assert (totals["covered_branches"], totals["num_branches"]) == (22, 22)


def test_a_comparison_gets_a_test_at_its_boundary(project):
    project.write("app.py", "def is_adult(age: int) -> bool:\n    return age >= 18")
    project.test("app.py")
    assert "(18, True)" in project.suite()


def test_results_that_vary_are_not_asserted(project):
    project.write(
        "app.py",
        """
        import argparse, datetime, logging, os, random, sys, time, traceback, uuid, warnings
        _calls = 0

        def year(): return datetime.datetime.now().year
        def is_morning(): return time.localtime().tm_hour < 12
        def stamp(): return int(time.time() / 1e6)
        def token(): return uuid.uuid4().hex
        def coin(): return random.SystemRandom().random() < 0.99
        def roll(): return random.randint(1, 10**6)
        def order(): return list({"a", "b", "c", "d", "e"})
        def where(): return os.getcwd()
        def describe(callback=len): return str(callback), len(repr(callback))
        def old(): warnings.warn("old", DeprecationWarning); return 1
        def main(argv=None): return argparse.ArgumentParser().parse_args(argv) and 1
        def stream(): return type(sys.stdout).__name__
        def is_logged(): return logging.getLogger().hasHandlers()
        def caller(): return sys._getframe(1).f_code.co_name
        def depth(): return len(traceback.extract_stack())
        def outermost(): return traceback.extract_stack()[0].name
        def descriptor():
            with open("file.txt", "w") as file:
                return file.fileno()
        def count():
            global _calls
            _calls += 1
            return _calls
        """,
    )
    assert set(project.test("app.py", budget=2).verdicts.values()) == {"passed"}
    for name in ("is_morning", "token", "coin", "where", "outermost", "count"):
        assert f"assert isinstance({name}()," in project.suite()
    assert (
        "set_clock(monkeypatch, " in project.suite() and "assert year() == 202" in project.suite()
    )
    for seed in "123":
        project.assert_green(".maest/tests", "-W", "error", PYTHONHASHSEED=seed, TZ="Asia/Tokyo")


def test_what_only_differs_under_pytest_is_not_asserted(project):
    project.write(
        "app.py",
        """
        import ast, importlib.util, inspect, logging, sys, weakref
        from collections.abc import Callable

        def place(function: Callable[[], int]):
            try:
                return inspect.getsourcelines(function)[1]
            except (OSError, TypeError):
                return 0
        def kinds_of_text(): return len(str.__subclasses__())
        def complain(): return logging.getLogger("app").warning("%d", "many") or 1
        def is_installed(): return importlib.util.find_spec("") is not None
        def write(stream=sys.stdout): return stream is not None and not stream.closed
        def is_one_stream(): return sys.stdout is sys.stderr
        def empty(): vars(sys.modules["abc"]).clear()
        class Parent:
            def __init__(self): self._child = lambda: None
            def adopt(self):
                self._child = weakref.ref(child := Child())
                return child
            @property
            def has_child(self): return self._child() is not None
        class Child:
            age = property(lambda self: 1)
        def meddle():
            class Comparable:
                def __eq__(self, other): return True
            ast.Name.__bases__ += (Comparable,)
        """,
    )
    outcome = project.test("app.py", budget=2)
    assert outcome.verdicts["app.meddle"] == outcome.verdicts["app.empty"] == "blocked"
    assert "assert isinstance(kinds_of_text(), int)" in project.suite()
    project.assert_green()


def test_a_test_that_fails_under_real_pytest_is_left_out_and_its_table_kept(project):
    project.write(
        "app.py",
        """
        import os, sys

        WIDTH = os.environ.get("COLUMNS", "80")

        def width(): return WIDTH

        def size(n: int) -> str:
            if n > 100:
                return "large" if "pytest" in sys.modules else "huge"
            if n > 10:
                return "medium"
            return "small"

        def fatal():
            if "pytest" in sys.modules:
                os._exit(1)
            return 1
        """,
    )
    outcome = project.test("app.py", budget=2)
    assert "medium" in project.suite() and "small" in project.suite()
    assert outcome.verdicts["app.fatal"] == "not_run"
    project.assert_green(COLUMNS="100")


def test_a_result_that_holds_for_most_of_the_day_week_or_year_is_not_asserted(project):
    conditions = {
        **{f"hour_{n}": f"tm_hour // 3 == {n}" for n in range(8)},
        **{f"weekday_{n}": f"tm_wday == {n}" for n in range(7)},
        **{f"month_{n}": f"tm_mon % 12 // 2 == {n}" for n in range(6)},
    }
    project.write(
        "app.py",
        "import time, traceback\n"
        "def counted(): return len(traceback.extract_stack()) and 7\n"
        + "".join(f"def {name}(): return time.gmtime().{it}\n" for name, it in conditions.items()),
    )
    project.test("app.py", budget=2)
    assert [
        name for name in conditions if f"assert isinstance({name}()," not in project.suite()
    ] == []
    assert "assert counted() == 7" in project.suite()


def test_names_and_text_from_the_code_cannot_change_what_a_test_file_does(project):
    project.write(
        "app.py",
        """
        def test_connection(): return 1
        def pytest(): return 2
        def list(): return iter([3])
        def setup_module(): raise SystemExit("pytest ran this")
        class Result:
            def size(self): return 4
        def text(): return "\\"\\"\\"\\n'); import os; os.abort() #\\x00\\u2028\\ud800\\\\"
        """,
    )
    assert set(project.test("app.py").verdicts.values()) == {"passed"}
    result = project.pytest()
    assert f"{project.suite().count('def test_')} passed" in result.stdout
    assert result.returncode == 0


def test_a_slow_import_inside_a_function_is_waited_for(project):
    project.write(
        "heavy.py", "import os, time\nos.environ['THREADS'] = '1'\ntime.sleep(0.4)\nN = 2"
    )
    project.write("app.py", "def scaled(n: int):\n    import heavy\n    return n * heavy.N")
    assert project.test("app.py", budget=2).verdicts == {"app.scaled": "passed"}
