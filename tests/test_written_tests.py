APP = """
def grade(score: int) -> str:
    if not isinstance(score, int):
        raise TypeError("score")
    if score < 0:
        raise ValueError("negative")
    if score >= 90:
        return "gold"
    return "silver" if score >= 70 else "none"

def third(total: float) -> dict[str, float]:
    if total > 5:
        return {"share": total / 7}
    return {}

def mean(values: list[int]) -> float:
    return sum(values) / len(values)
"""


def test_like_cases_share_one_test_that_is_named_for_the_behaviour(project):
    project.write("app.py", APP)
    project.test("app.py", budget=3)
    suite = project.suite()
    assert "def test_grade_raises_value_error_when_score_is_negative():" in suite
    assert '("score", "expected")' in suite and '(90, "gold")' in suite
    assert "assert grade(score) == expected" in suite and '{"share": pytest.approx(' in suite
    # The one wrong type is there for the code's own check.
    assert suite.count("TypeError") == 1
    project.assert_green()


def test_a_second_run_changes_nothing_and_after_an_edit_redoes_only_that(project):
    project.write("app.py", APP)
    first, suite = project.test("app.py", budget=3), project.suite()
    second = project.test("app.py", budget=3)
    assert project.suite() == suite and second.report["faults"] == first.report["faults"] != []
    assert sum(tester["cases"] for tester in second.report["testers"]) == 0

    project.edit(
        "app.py", "if total > 5:", "if total == 77:\n        return {'x': 1.0}\n    if total > 5:"
    )
    third = project.test("app.py", budget=3)
    assert third.report["coverage"]["covered"] == third.report["coverage"]["branches"]
    untouched = suite[suite.index("def test_grade") : suite.index("third(")].rpartition("\n\n\n")[0]
    assert untouched in project.suite() and len(third.report["faults"]) == 1

    for file in project.root.glob(".maest/cache/corpus/*"):
        file.write_text("damaged")
    assert project.test("app.py").status == 1


def test_tests_are_written_for_what_the_existing_suite_leaves_out_and_build_on_its_calls(project):
    project.write(
        "app.py",
        """
        import zlib

        def sign(n: int) -> int:
            if n < 0:
                return -1
            return 1

        def unlock(key: str, twice: bool = False) -> int:
            if zlib.crc32(key.encode()) == 907060870 and twice:
                return 2
            return 0
        """,
    )
    project.write(
        "tests/test_app.py",
        """
        import pathlib, pytest
        from app import sign, unlock

        @pytest.mark.parametrize("n", [-5, 0, 5])
        def test_sign(n): assert sign(n)

        def test_unlock(): assert unlock("hello") == 0

        def test_writes(): pathlib.Path(__file__).with_name("left.txt").write_text("x")
        """,
    )
    report = project.test("app.py", budget=3).report
    assert (report["coverage"]["covered"], report["covered_by_suite"]) == (4, 3)
    assert 'unlock("hello", twice=True)' in project.suite() and "sign(" not in project.suite()
    assert not (project.root / "tests" / "left.txt").exists()
    project.test("app.py", "--ignore-suite")
    assert "sign(" in project.suite()


def test_the_report_names_the_help_that_would_unlock_code_and_the_tests_use_it(project):
    project.write("framework.py", "READY = []\ndef setup(): READY.append(1)")
    project.write(
        "app.py",
        """
        import subprocess, framework
        assert framework.READY

        class Session:
            def __init__(self, token):
                assert hash(token) == hash(frozenset("secret"))
                self.age = 0

        def is_old(session: Session, limit: int) -> bool:
            if session.age > limit:
                return True
            return False

        def is_clean() -> bool:
            if subprocess.getoutput("git status"):
                return False
            return True
        """,
    )
    project.write(
        "helpers.py",
        """
        def session(age: int):
            import types
            return types.SimpleNamespace(age=age)

        def output(command): return ""
        """,
    )
    settings = '[tool.maest]\nsetup = "framework:setup"\n'
    project.write("pyproject.toml", settings)
    hints = project.test("app.py").report["hints"]
    assert {(h["setting"], h["subject"]) for h in hints} == {
        ("factories", "app.Session"),
        ("fakes", "app.subprocess.getoutput"),
    }
    settings += 'factories = {"app.Session" = "helpers:session"}\n'
    settings += 'fakes = {"app.subprocess.getoutput" = "helpers:output"}\n'
    project.write("pyproject.toml", settings)
    outcome = project.test("app.py")
    assert outcome.report["coverage"] == {"covered": 3, "branches": 4}
    project.assert_green()
    project.edit("pyproject.toml", "helpers:output", "helpers:absent")
    assert "helpers:absent, which fakes names" in project.test("app.py").err


def test_no_test_depends_on_equal_constants_the_order_of_operands_or_an_objects_life(project):
    project.write(
        "app.py",
        """
        def joined(one: tuple[int], other: tuple[int]) -> tuple:
            if one == other:
                return one if one is other else one + other
            return ()

        class Size:
            def __init__(self, n: int):
                if n < 0:
                    raise ValueError("negative")
                if n > 9:
                    raise OverflowError("large")

        class Spool:
            def __init__(self):
                self._lines = Lines()

            def lines(self):
                return self._lines

            def __del__(self):
                self._lines.is_open = False

        class Lines:
            def __init__(self):
                self.is_open = True

        class Table:
            def __setitem__(self, key: Size, value: Size):
                self.last = 1
        """,
    )
    assert project.test("app.py", budget=2).report["files"]
    project.assert_green()
