"""Things that real projects do, and that must cause neither a crash nor a false alarm."""

import ast
import ctypes.util
import types
import typing
from unittest.mock import Mock

import pytest

from maest.core.cases import Node, call, encode, refs_in
from maest.core.goals import Rank
from maest.worker.judging.comparing import fingerprint
from maest.worker.program.shapes import shape_of
from maest.worker.replay import observing
from maest.worker.running import Run
from maest.worker.search import killing
from maest.worker.search.sightings import sighted_cases


def test_lazy_objects_migrations_and_probes_of_the_machine_are_no_obstacle(project):
    project.write("shop/__init__.py")
    project.write("shop/migrations/0001_initial.py", "def forwards(): pass")
    project.write("shop/models.py", "from django.conf import settings\nRATE = settings.RATE")
    project.write("shop/rates.py", "from django.conf import settings\ndef rate(): settings.RATE")
    project.write("shop/use.py", "from .rates import rate\ndef one(): return 1 or rate()")
    project.write("shop/starts.py", "import os\ntry: os.system('true')\nexcept OSError: pass")
    project.write(
        "shop/core.py",
        f"""
        import ctypes.util, platform, uuid

        MACHINE = platform.architecture(), platform.processor(), platform.platform(), uuid.getnode()
        assert ctypes.util.find_library("m") == {ctypes.util.find_library("m")!r}
        assert not ctypes.util.find_library("absent")

        class _Lazy:
            __class__ = property(lambda self: 1 / 0)

        class _Unbound:
            def __getattr__(self, name):
                raise RuntimeError("outside a request")
            def __call__(self): pass

        settings, request = _Lazy(), _Unbound()

        @lambda function: _Unbound()
        def user(): pass

        class Cart:
            options, current = settings, request

            def total(self, n: int, config=settings):
                if n == 123456:
                    return settings.RATE, request.get(n), request(n), self.current(n)
                return n
        """,
    )
    outcome = project.test("shop/use.py", budget=0.1)
    assert outcome.status == 0, outcome.out
    outcome = project.test("shop", budget=0.5)
    assert outcome.verdicts["shop.core.Cart.total"] == "passed"
    assert outcome.verdicts["shop.rates.rate"] == "blocked"
    assert "0001" not in outcome.out and "DJANGO_SETTINGS_MODULE" in outcome.out
    assert "shop.starts: importing it tries to start a process" in outcome.out


def test_an_error_that_the_input_or_a_base_class_explains_is_no_fault(project):
    project.write("kit/__init__.py")
    project.write(
        "kit/parts.py",
        """
        import argparse, asyncio, json, numbers, typing, unicodedata

        def now() -> float:
            return asyncio.get_running_loop().time()

        def cut(where: slice) -> list[int]:
            return [1, 2][where]

        def read(path: str):
            with open(path) as file:
                return json.load(file)["name"]

        def slope(x):
            return 1 / (x - 1)

        class Text(str):
            def __new__(cls, text: str, encoding: str):
                return super().__new__(cls, text, encoding)

        class Real(float):
            def __init__(self, value: float):
                self.value = value
            def __repr__(self):
                return self.value.hex()

        class Plugin:
            name: str
            def __init__(self):
                self.title = self.name

        class Store:
            def __init__(self, path: str):
                with open(path) as file:
                    self.text = file.read()
            def __repr__(self):
                return str(json.loads(self.text))

        class Paged:
            def page(self):
                return super().page()

        class View:
            def __init__(self, rows: list[str], indexes: tuple[int, ...]):
                self.rows = [rows[i] for i in indexes]

        class Signup(argparse.Action):
            def __init__(self): pass
            def check(self):
                return self.required

        class ExtraMixin:
            def __init__(self):
                super().__init__(extra=1)

        class Node:
            def __init__(self):
                self.root = self
            @property
            def kind(self):
                return self.root.kind

        class Leaf(Node):
            kind = "leaf"

        class Account:
            @staticmethod
            def is_padded(code: str) -> bool:
                return code[0] == "0" and code[1] == "0"
            def check(self, number: int) -> bool:
                return self.is_padded(f"{number:010}")

        def width(char: str) -> int:
            return ord(char)

        def load(name: str):
            return __import__(name).Parser if name == "abc" else None

        class _Check(type):
            def __instancecheck__(cls, value):
                return isinstance(value, str)

        class Word(metaclass=_Check): pass

        def shout(word: Word) -> str:
            return "!".join([word])

        def found(text: typing.AnyStr, part: typing.AnyStr) -> int:
            return text.count(part)

        def known(name: str | None) -> str:
            return typing.cast(str, name)

        def place():
            '''
            >>> place()
            {'y': 0.3, 'x': 1}
            '''
            return {"x": 1, "y": 0.1 + 0.2}

        HAS_SPEEDUPS = False

        def use_speedups():
            assert HAS_SPEEDUPS, "install them first"

        class Handle:
            def __eq__(self, other):
                return self is other
            def __reduce_ex__(self, protocol):
                return numbers.Complex.conjugate(self)  # A library raises NotImplementedError.

        class Token:
            def __repr__(self):
                return self.text

        class Both:
            def __init__(self, parts: typing.Sequence[int]):
                self.parts = parts
            def __hash__(self):
                return hash(self.parts)

        def steps(start: int, end: int, size: float):
            done = 0.0
            while size > 0 and done < 1:
                yield start + (end - start) * done
                done += size

        class Limit:
            unit: str
            def __repr__(self):
                return self.unit

        def kind_of(char: str) -> str:
            return unicodedata.category(char)

        def binary(n: int):
            '''
            >>> print(binary(3))
            '0b11'
            '''
            return bin(n)

        try:
            from not_installed import sign
        except ImportError:
            pass

        def signed(data: bytes):
            return sign(data)

        class Pair(tuple):
            def __new__(cls, a: int, b: int):
                return super().__new__(cls, (a, b))
        """,
    )
    faults = project.test("kit", budget=8).report["faults"]
    assert [fault["unit"] for fault in faults] == ["kit.parts.Pair"], faults


def test_a_mixin_that_cannot_be_made_is_no_fault_as_an_argument_either(project):
    project.write(
        "kit.py",
        """
        class ExtraMixin:
            def __init__(self):
                super().__init__(extra=1)

        def size(items: list) -> int:
            return len(items)
        """,
    )
    project.write(
        "mixer.py",
        """
        from maest import Capability, Case, Source, Tester

        class Mixer(Tester):
            capability = Capability(activity="test_case_generation", language="python")

            def generate(self, unit):
                if unit.qualname == "size":
                    yield Case(unit, [Source("ExtraMixin()"), 1])
        """,
    )
    report = project.test("kit.py", "--tester", "mixer.py:Mixer").report
    assert [tester["cases"] for tester in report["testers"] if tester["name"] == "Mixer"] == [1]
    assert report["faults"] == []


def test_a_function_that_uses_what_its_module_computed_gives_no_case_with_a_missing_step():
    source = "import math\nA = [1][0]\nB = A + 1\ndef f():\n    math.floor(B)\n    math.ceil(2.5)"
    cases = [steps for steps, _ in sighted_cases(ast.parse(source), {})]
    assert all(max(refs_in(step), default=-1) < at for c in cases for at, step in enumerate(c))
    assert (call("math:ceil", 2.5),) in cases


def test_a_callback_builds_its_result_only_when_it_is_called():
    failing = Node("returning", "", (call("builtins:int", "x"),))
    callback = Run().evaluate(failing)
    with pytest.raises(ValueError):
        callback()


@pytest.mark.parametrize("bare", [typing.Union, types.UnionType])
def test_a_union_of_nothing_offers_no_empty_choice(bare):
    assert shape_of(bare, {}).kind != "union"


def test_whatever_supports_int_is_partitioned_as_an_int(project):
    project.write(
        "app.py",
        """
        from typing import SupportsInt

        def is_adult(age: SupportsInt) -> bool:
            return int(age) >= 4711
        """,
    )
    report = project.test("app.py", "--methods", "partition").report
    assert "4711" in project.suite() and report["faults"] == []


@pytest.mark.parametrize(("seconds_left", "tried"), [(1, 3), (-1, 0)])
def test_mutants_are_not_tried_once_the_turn_is_well_over(monkeypatch, seconds_left, tried):
    campaign, contrast = Mock(), Mock()
    campaign.values.random.return_value = 0.5
    campaign.knowledge.variants.of.return_value = [Mock(goals=[7]) for _ in range(3)]
    monkeypatch.setattr(killing, "Contrast", lambda *_: contrast)
    quarry = {"fills": False, "killed": [], "survivors": [], "covered": [], "revisited": []}
    hunt = killing.Hunt(campaign, {"app"}, quarry, lambda: seconds_left)
    hunt._attack(Mock(rank=Rank.RICH), frozenset([7]), is_known=False)
    assert sum(made.args[1] is not None for made in contrast.state.call_args_list) == tried


def test_objects_that_all_refer_to_each_other_are_each_looked_at_once():
    objects = [types.SimpleNamespace(size=0) for _ in range(20)]
    for one in objects:
        vars(one).update({f"other_{n}": other for n, other in enumerate(objects)})
    before = fingerprint(objects[0])
    assert len(before) == 1 + 20 * 21 and fingerprint(objects[0]) == before
    objects[-1].size = 1
    assert fingerprint(objects[0]) != before


def test_a_slow_case_that_draws_entropy_is_repeated_less_often(monkeypatch):
    observer, seen = Mock(), {"outcome": "returned", "checks": []}
    observer._once.return_value = seen
    observer._surroundings.repeats = lambda run: iter(run, None)
    monkeypatch.setattr(observing, "process_time", lambda: observer._once.call_count / 10)
    for among, runs in [(1, 3), (100, 2)]:
        observer._once.reset_mock()
        assert observing.Observer.observe(observer, encode((call("app:f"),)), Mock(), among) == seen
        assert observer._once.call_count == runs


def test_analyze_evaluates_paths_only_on_request_and_passes_over_migrations(project):
    project.write("shop/__init__.py", "def f(): pass\ndef g(): pass")
    project.write("shop/0001_initial.py")
    outcome = project.maest("analyze", "--json", "report.json")
    assert outcome.status == 0 and not outcome.report["evaluations"]


def test_a_module_that_warns_on_import_gets_tests_that_pass_where_warnings_are_errors(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    project.write("old/__init__.py")
    project.write("old/zh-Hant.py", "WORDS = []\n")
    source = """
        import datetime, warnings
        warnings.warn("use the new one", DeprecationWarning, stacklevel=2)
        class Calendar:
            parser = NotImplemented
            def date(self, text: str):
                return self.parser.parse(text)
        class Format:
            def __init__(self, value: datetime.date | datetime.time):
                self.value = value
            def year(self):
                return self.value.year
    """
    project.write("old/api.py", source)
    outcome = project.test("old", budget=1)
    assert outcome.status == 0, outcome.out
    project.assert_green()


def test_objects_that_raise_when_looked_at_cost_no_test(project):
    project.write("kit/__init__.py", "from . import about\nglobals().update(vars(about))")
    project.write("kit/about.py", "VERSION = 1")
    project.write("kit/tables/rates.txt", "3")
    source = """
        import os, pathlib, subprocess, sys

        def _refuse(*_):
            raise RuntimeError("no connection")

        class _Query:
            __bool__ = __len__ = __iter__ = __eq__ = __hash__ = __repr__ = __call__ = _refuse

        class _Rows(list):
            __bool__ = __len__ = __iter__ = _refuse

        class _Cached:
            __get__ = _refuse

        EVERYTHING, ROWS = _Query(), _Rows()

        class View:
            queryset, rows, zero = _Query(), _Rows(), _Cached()

            def __init__(self, size: int, source=EVERYTHING, rows=ROWS):
                self.size = size

            def doubled(self):
                if self.size == 987654:
                    return self.queryset, self.rows, self.zero, EVERYTHING, EVERYTHING(1), ROWS
                return View(self.size * 2)

        class Log:
            def __init__(self):
                self.stream, self.level = sys.stderr, 2

        PROGRAM = os.path.basename(sys.argv[0])

        def usage():
            return f"usage: {PROGRAM}"

        class Proxy:
            __annotations__ = __module__ = property(_refuse)

        def unwrap(proxy: Proxy, other=None):
            return other

        class _Original(int): pass
        _Copy = type("_Copy", (int,), dict(vars(_Original)))

        class Header:
            def __init__(self):
                self.flags = _Copy(1)
            def size(self):
                return 4

        def callers_names():
            return list(sys._getframe(1).f_globals)[:50]

        class Empty:
            def __next__(self):
                raise StopIteration

        def version():
            return subprocess.run(["git", "version"], capture_output=True).stdout

        def rates():
            folder = pathlib.Path(__file__).parent / "tables"
            return [int(file.read_text()) for file in folder.iterdir()]

        def tidy():
            for file in (pathlib.Path(__file__).parent / "tables").glob("*.tmp"):
                os.remove(file)
    """
    project.write("kit/views.py", source)
    for aside in ("typetests/usage.py", "example_plugin/plugin.py", "property_tests.py"):
        project.write(aside, "import not_installed")
    outcome = project.test(budget=1)
    assert "kit.views.version tried to start a process" in outcome.out
    assert not outcome.report["problems"] and not outcome.report["undone"]
    assert outcome.verdicts["kit.views.tidy"] == "blocked"
    assert "pytest.raises(StopIteration)" in project.suite()
    assert "Header().size() == 4" in project.suite()
    assert "rates() == [3]" in project.suite() and ".doubled().size ==" in project.suite()
    project.assert_green()


def test_a_django_project_needs_no_settings(project):
    script = 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")'
    project.write("manage.py", script)
    project.write("shop/__init__.py")
    databases = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    project.write(
        "shop/settings.py", f"INSTALLED_APPS = ['shop']\nRATE = 3\nDATABASES = {databases}"
    )
    project.write("shop/days.py", "import time\ndef today(): return int(time.time() // 86400)")
    source = """
        from django.conf import settings
        from django.db import models
        from django.db.models import Count

        class Order(models.Model):
            everything = None

            def tax(self, price: int):
                return price * settings.RATE

        Order.everything = Order.objects.all()

        def first():
            return list(Order.objects.annotate(n=Count("id")))
    """
    project.write("shop/models.py", source)
    outcome = project.test(budget=1)
    assert outcome.status == 0, outcome.out
    assert outcome.verdicts["shop.models.Order.tax"] == "passed"
    assert outcome.verdicts["shop.models.first"] == "blocked"
    project.assert_green()
    assert project.test("shop.models:Order", budget=0.3).status == 0

    project.write("shop/settings.py", "import os\nKEY = os.environ['SHOP_KEY']")
    outcome = project.test(budget=0.3)
    assert outcome.verdicts == {"shop.days.today": "passed"}
    assert "--env SHOP_KEY" in outcome.out


def test_modules_that_lack_one_library_share_one_message(project):
    for name in "abc":
        project.write(f"app/{name}.py", f"import not_installed.{name}")
    [problem] = project.test("app").report["problems"]
    assert "(and 2 more)" in problem["target"] and "not_installed" in problem["message"]


def test_a_second_run_keeps_the_test_of_a_slow_call(project):
    project.write("slow.py", "import time\ndef wait():\n    time.sleep(0.1)\n    return 7")
    for _ in range(2):
        assert project.test("slow.py", budget=3).verdicts == {"slow.wait": "passed"}


def test_a_unit_that_time_ran_out_for_is_not_said_to_need_a_factory(project):
    classes = (
        f"class C{n}:\n    def get(self):\n        time.sleep(0.02)\n        return {n}\n"
        for n in range(60)
    )
    project.write("many.py", "import time\n" + "".join(classes))
    outcome = project.test("many.py", budget=0.1)
    assert outcome.report["out_of_time"] and not outcome.report["hints"]
    assert "a larger --budget" in outcome.out


def test_code_that_wears_out_its_process_is_stopped_and_arrays_are_not_taken_as_typed(project):
    source = """
        import ctypes, os
        import numpy as np

        def hoard():
            while True:
                os.open("log.txt", os.O_CREAT | os.O_WRONLY)

        def sandbox():
            return ctypes.CDLL(None).syscall(446, -1, 0)

        def low_bits(values: np.ndarray):
            return values & 3
    """
    project.write("heavy.py", source)
    outcome = project.test("heavy.py", budget=1)
    assert outcome.status == 0, outcome.out
    assert outcome.verdicts["heavy.sandbox"] == "blocked"


def test_a_class_that_cannot_be_looked_at_costs_only_itself(project):
    project.write("app/plain.py", "def double(n: int): return 2 * n")
    source = """
        class _Shy(type):
            def __dir__(cls):
                raise RuntimeError("go away")
        class Secret(metaclass=_Shy):
            def tell(self): return 1
    """
    project.write("app/shy.py", source)
    outcome = project.test("app", budget=0.3)
    assert "passed" in outcome.verdicts.values() and "go away" in outcome.out
