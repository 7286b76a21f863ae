"""`maest run --changed` must run every test that an edit breaks, and few others."""

import subprocess

import pytest

FILES = {
    "core.py": """
        def rate():
            return 2
        def for_import():
            return 3
        def for_fixture():
            return 4
        def for_memo():
            return 5
        def for_singleton():
            return 6
        def for_child():
            return 7
        def for_lazy_module():
            return 8
        def for_class_setup():
            return 9
        def for_fixture_memo():
            return 10
        def for_callback():
            return 14
        def for_cache_aside():
            return 15
        def close_session():
            assert "session"
        def close_module():
            assert "module"
        def for_file():
            return "built"
        def plain():
            return 11
        def documented():
            "Twelve."
            return 12
        def text():
            return '''
        # thirteen
        '''
        """,
    "app.py": """
        import dataclasses, functools, os, pathlib
        import core, store

        LIMIT = 10
        COMPUTED = core.for_import()
        _memo = {}

        @dataclasses.dataclass
        class Options:
            retries: int = 3

        class Shape:
            sides = 4

        @functools.cache
        def cached():
            return core.rate()

        def memoised():
            if "key" not in _memo:
                _memo["key"] = core.for_memo()
            return _memo["key"]

        def with_callback():
            return store.fetch("callback", core.for_callback)

        def cache_aside():
            if not store.has("aside"):
                store.put("aside", core.for_cache_aside())
            return store.fetch("aside", None)

        class Engine:
            _instance = None

            @classmethod
            def get(cls):
                if cls._instance is None:
                    cls._instance = core.for_singleton()
                return cls._instance

        class Lazy:
            @functools.cached_property
            def value(self):
                return core.for_fixture_memo()

        def data():
            return pathlib.Path(__file__).with_name("data.txt").read_text()

        def mode():
            return os.getenv("APP_MODE", "usual")

        def optional():
            try:
                import extra
            except ImportError:
                return "absent"
        """,
    "store.py": """
        _kept = {}
        def has(key):
            return key in _kept
        def put(key, value):
            _kept[key] = value
        def fetch(key, compute):
            if key not in _kept:
                _kept[key] = compute()
            return _kept[key]
        """,
    "late.py": "import core\nVALUE = core.for_lazy_module()",
    "data.txt": "one",
    "mocked.txt": "real",
    "plugins/first.cfg": "",
    "conftest.py": """
        import pytest, app, core

        @pytest.fixture(scope="session")
        def shared():
            return core.for_fixture()

        @pytest.fixture(scope="session")
        def lazy():
            return app.Lazy()

        @pytest.fixture(scope="session")
        def connection():
            yield
            core.close_session()

        @pytest.fixture(scope="module")
        def server():
            yield
            core.close_module()

        @pytest.fixture
        def built(tmp_path_factory):
            file = tmp_path_factory.getbasetemp() / "built.txt"
            if not file.exists():
                file.write_text(core.for_file())
            return file

        @pytest.fixture
        def greeting():
            return "hello"
        """,
    "pytest.ini": "[pytest]\n",
    "test_app.py": """
        import multiprocessing, os, subprocess, sys, unittest, warnings
        from unittest import mock
        import pytest, app, core, library

        twice = pytest.mark.parametrize("n", [1, 2])

        def test_connection(connection): pass
        def test_server(server): pass
        def test_link(): assert not os.path.lexists("link")
        @twice
        def test_built(built, n): assert built.read_text() == "built"
        def test_mocked():
            with mock.patch("os.path.abspath"), mock.patch("os.getcwd") as getcwd:
                assert open("mocked.txt").read() == "real"
            getcwd.assert_not_called()
        def test_constant(): assert app.LIMIT == 10
        def test_default(): assert app.Options().retries == 3
        def test_attribute(): assert app.Shape.sides == 4
        def test_import_time(): assert app.COMPUTED == 3
        def test_data(): assert app.data() == "one"
        def test_exists(): assert not os.path.exists("flag.txt")
        def test_listing(): assert os.listdir("plugins") == ["first.cfg"]
        def test_variable(): assert app.mode() == "usual"
        def test_optional(): assert app.optional() == "absent"
        def test_plain(): assert core.plain() == 11
        def test_docstring(): assert core.documented.__doc__ == "Twelve."
        def test_text(): assert "thirteen" in core.text()
        def test_greeting(greeting): assert greeting == "hello"
        def test_library(): assert library.answer() == 42
        def test_warning(): warnings.warn("old", DeprecationWarning)
        def test_itself():
            assert "right"
        @twice
        def test_cache(n): assert app.cached() == 2
        @twice
        def test_memo(n): assert app.memoised() == 5
        @twice
        def test_callback(n): assert app.with_callback() == 14
        @twice
        def test_cache_aside(n): assert app.cache_aside() == 15
        @twice
        def test_singleton(n): assert app.Engine.get() == 6
        @twice
        def test_fixture(shared, n): assert shared == 4
        @twice
        def test_fixture_memo(lazy, n): assert lazy.value == 10
        @twice
        def test_lazy_module(n): assert __import__("late").VALUE == 8

        def test_subprocess():
            program = "import core; exit(core.for_child())"
            assert subprocess.call([sys.executable, "-c", program]) == 7

        @pytest.mark.parametrize("method", ["fork", "spawn"])
        def test_multiprocessing(method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.apply(core.for_child) == 7

        class Case(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.value = core.for_class_setup()
            def test_first(self): assert self.value == 9
            def test_second(self): assert self.value == 9
        """,
}
CHILDREN = {"test_subprocess", "test_multiprocessing"}
# The file, what is replaced in it, the tests that then fail, and whether others may run too.
EDITS = {
    "function": ("core.py", "return 11", "return 0", {"test_plain"}, False),
    "test": ("test_app.py", '"right"', '""', {"test_itself"}, False),
    "comment_in_string": ("core.py", "# thirteen", "# other", {"test_text"}, False),
    "cache": ("core.py", "return 2", "return 0", {"test_cache"}, False),
    "memo": ("core.py", "return 5", "return 0", {"test_memo"}, False),
    "singleton": ("core.py", "return 6", "return 0", {"test_singleton"}, False),
    "fixture": ("core.py", "return 4", "return 0", {"test_fixture"}, False),
    "fixture_memo": ("core.py", "return 10", "return 0", {"test_fixture_memo"}, False),
    "class_setup": ("core.py", "return 9", "return 0", {"test_first", "test_second"}, False),
    "child": ("core.py", "return 7", "return 0", CHILDREN, False),
    "callback": ("core.py", "return 14", "return 0", {"test_callback"}, True),
    "cache_aside": ("core.py", "return 15", "return 0", {"test_cache_aside"}, True),
    "built_file": ("core.py", '"built"', '"other"', {"test_built"}, False),
    "lstat": ("link", None, "", {"test_link"}, False),
    "read_under_mocks": ("mocked.txt", "real", "other", {"test_mocked"}, False),
    "data": ("data.txt", "one", "two", {"test_data"}, False),
    "new_file": ("flag.txt", None, "", {"test_exists"}, False),
    "new_listed_file": ("plugins/second.cfg", None, "", {"test_listing"}, False),
    "new_module": ("extra.py", None, "", {"test_optional"}, True),
    "constant": ("app.py", "LIMIT = 10", "LIMIT = 11", {"test_constant"}, True),
    "default": ("app.py", "int = 3", "int = 4", {"test_default"}, True),
    "attribute": ("app.py", "sides = 4", "sides = 5", {"test_attribute"}, True),
    "docstring": ("core.py", "Twelve", "Dozen", {"test_docstring"}, True),
    "import_time": ("core.py", "return 3", "return 0", {"test_import_time"}, True),
    "lazy_module": ("core.py", "return 8", "return 0", {"test_lazy_module"}, True),
    "conftest": ("conftest.py", '"hello"', '"bye"', {"test_greeting"}, True),
    "config": ("pytest.ini", "\n", "\nfilterwarnings = error:old\n", {"test_warning"}, True),
    "dependency": ("../libraries/library.py", "42", "43", {"test_library"}, True),
    "meddling_test_file": (
        "test_zz.py",
        None,
        "import app\napp.LIMIT = 0",
        {"test_constant"},
        True,
    ),
}


@pytest.fixture
def recorded(project):
    for name, text in FILES.items():
        project.write(name, text)
    library = project.write("../libraries/library.py", "def answer(): return 42")

    def changed(**variables):
        return project.run("--changed", "--jobs", 1, PYTHONPATH=str(library.parent), **variables)

    assert set(changed().outcomes.values()) == {"passed"}
    return changed


def families(names):
    return {name.partition("[")[0] for name in names}


@pytest.mark.parametrize(("file", "old", "new", "broken", "is_broad"), EDITS.values(), ids=EDITS)
def test_every_test_that_an_edit_breaks_is_run(project, recorded, file, old, new, broken, is_broad):
    project.write(file, new) if old is None else project.edit(file, old, new)
    outcome = recorded()
    failed = {name for name, result in outcome.outcomes.items() if result != "passed"}
    assert (outcome.status, families(failed)) == (1, broken)
    assert (
        not families(test["id"].rpartition("::")[2] for test in outcome.report["not_run"]) & broken
    )
    assert is_broad or families(outcome.outcomes) == broken | CHILDREN


def test_a_changed_variable_runs_the_tests_that_read_it(recorded):
    outcome = recorded(APP_MODE="other")
    assert families(outcome.outcomes) == {"test_variable"} | CHILDREN
    assert outcome.of("test_variable")["reason"] == "changed: the variable APP_MODE"


def test_only_failed_and_new_tests_run_while_nothing_changes(project, recorded):
    nothing = recorded()
    assert (nothing.status, nothing.outcomes) == (0, {})
    project.edit("core.py", "def plain():\n", "# A comment moves every line.\n\ndef plain():\n")
    project.write("test_new.py", "def test_new(): pass\ndef test_red(): assert 0")
    assert families(recorded().outcomes) == {"test_new", "test_red"} | CHILDREN
    assert recorded().outcomes == {"test_red": "failed"}


def test_passes_survive_switching_branches(project, recorded):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True
        )

    git("init", "-b", "main")
    git("add", "*.py")
    git("commit", "-m", "first")
    git("switch", "-c", "other")
    project.edit("core.py", "return 11", "return 10 + 1")
    git("commit", "-am", "second")
    assert families(recorded().outcomes) == {"test_plain"} | CHILDREN
    for branch in ("main", "other"):
        git("switch", branch)
        assert recorded().outcomes == {}


@pytest.mark.parametrize("scope", ["session", "module"])
def test_a_shared_fixtures_teardown_counts_for_the_tests_that_use_it(project, recorded, scope):
    project.edit("core.py", f'assert "{scope}"', "assert 0")
    outcome = recorded()
    assert (outcome.status, list(outcome.outcomes.values()).count("error")) == (1, 1)


def test_what_a_suite_writes_into_the_project_is_no_change(project):
    project.write("data/kept.txt", "kept")
    project.write(
        "test_it.py",
        """
        import os, pathlib, shutil, sqlite3, pytest
        data, _cache = pathlib.Path("data"), {}

        def setting():
            return _cache.setdefault("setting", 1)
        def marker():
            return "data/marker"

        def test_output():
            assert setting()
            (data / "draft").write_text((data / "out").read_text() + "more")
            os.replace(data / "draft", data / "out")
            assert (data / "out").read_text()
        def test_heir(): assert setting()
        def test_restores():
            assert (data / "kept.txt").read_text() == "kept"
            (data / "kept.txt").write_text("kept")
        def test_makes():
            os.mkdir("data/folder")
            open(marker(), "w").close()
        def test_cleans_up():
            assert "folder" in os.listdir(data)
            shutil.rmtree("data/folder")
            os.remove("data/marker")
        @pytest.fixture(scope="session")
        def database():
            sqlite3.connect("test.db").execute("create table t (x)")
            yield
            os.remove("test.db")
        @pytest.mark.parametrize("n", [1, 2])
        def test_database(database, n): sqlite3.connect("test.db").execute("select * from t")
        def test_database_by_address():
            sqlite3.connect("file:empty.db?mode=ro", uri=True).execute("pragma schema_version")
        def test_reads_anothers(): assert (data / "out").read_text()
        """,
    )

    def changed():
        return project.run("--changed", "--jobs", 1).outcomes

    project.write("empty.db")
    project.write("data/out", "left by an earlier run")
    assert set(changed().values()) == {"passed"}
    assert changed() == {"test_output": "passed", "test_reads_anothers": "passed"}
    project.write("data/kept.txt", "edited")
    project.edit("test_it.py", 'return "data/marker"', 'return "data/other"')
    project.write("empty.db", "not a database")
    failed = {name for name, outcome in changed().items() if outcome == "failed"}
    assert failed == {"test_restores", "test_cleans_up", "test_database_by_address"}


def test_a_file_that_a_library_keeps_counts_for_later_tests_and_a_quoted_line_for_none(project):
    library = project.write(
        "../site-packages/templates.py",
        "import functools\nload = functools.cache(lambda name: open(name).read())",
    )
    project.write("page.html", "title body")
    project.write(
        "app.py",
        """
        import inspect, platform, traceback
        MADE_AT = traceback.extract_stack()[-1], inspect.stack()[0], platform.architecture()
        def rate():
            return 1
        """,
    )
    project.write(
        "test_it.py",
        """
        import app, templates
        def test_title(): assert "title" in templates.load("page.html")
        def test_body(): assert "body" in templates.load("page.html")
        def test_rate(): assert app.rate()
        """,
    )

    def changed():
        return project.run("--changed", "--jobs", 1, PYTHONPATH=str(library.parent)).outcomes

    changed()
    project.edit("app.py", "return 1", "return 2")
    assert changed() == {"test_rate": "passed"}
    project.edit("page.html", "body", "")
    assert changed()["test_body"] == "failed"
