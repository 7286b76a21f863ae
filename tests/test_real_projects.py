"""Things that real projects do, and that must cause neither a crash nor a false alarm."""

import ast
import ctypes.util
from unittest.mock import Mock

from maest.analysis.anomalies import _brief
from maest.core.cases import call, encode
from maest.worker.replay import observing


def test_lazy_objects_migrations_and_probes_of_the_machine_are_no_obstacle(project):
    project.write("shop/__init__.py")
    project.write("shop/migrations/0001_initial.py", "def forwards(): pass")
    project.write("shop/models.py", "raise type('AppRegistryNotReady', (Exception,), {})")
    project.write("django/db/base.py", "import sqlite3\ndef query(): sqlite3.connect(':memory:')")
    project.write("shop/orders.py", "from django.db.base import query\ndef count(): query()")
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
    outcome = project.test("shop", budget=0.5)
    assert outcome.verdicts["shop.core.Cart.total"] == "passed"
    assert outcome.verdicts["shop.orders.count"] == "blocked"
    assert "0001" not in outcome.out and "--env DJANGO_SETTINGS_MODULE" in outcome.out
    assert "shop.starts: importing it tries to start a process" in outcome.out


def test_an_error_that_the_input_or_a_base_class_explains_is_no_fault(project):
    project.write("kit/__init__.py")
    project.write(
        "kit/parts.py",
        """
        import asyncio, json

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

        class Pair(tuple):
            def __new__(cls, a: int, b: int):
                return super().__new__(cls, (a, b))
        """,
    )
    faults = project.test("kit", budget=8).report["faults"]
    assert [fault["unit"] for fault in faults] == ["kit.parts.Pair"], faults


def test_a_slow_case_that_draws_entropy_is_repeated_less_often(monkeypatch):
    observer, seen = Mock(), {"outcome": "returned", "checks": []}
    observer._once.return_value = seen
    monkeypatch.setattr(observing, "_processor_seconds", lambda: observer._once.call_count / 10)
    assert observing.Observer.observe(observer, encode((call("app:f"),)), Mock()) == seen
    assert observer._once.call_count == 3


def test_analyze_evaluates_paths_only_on_request_and_passes_over_migrations(project):
    project.write("shop/__init__.py", "def f(): pass\ndef g(): pass")
    project.write("shop/0001_initial.py")
    outcome = project.maest("analyze", "--json", "report.json")
    assert outcome.status == 0 and not outcome.report["evaluations"]


def test_a_long_condition_is_cut_to_its_last_tests():
    text = _brief(ast.parse(" and ".join(f"value_{n} > {n}" for n in range(50)), mode="eval").body)
    assert len(text) < 110 and text.startswith("... and ") and "value_49 > 49" in text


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
