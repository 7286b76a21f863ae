import pytest

import maest

JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="cart">
    <testcase classname="shop.CartTest" name="adds" time="0.25"/>
    <testcase classname="shop.CartTest" name="removés" time="1,234.5">
      <failure message="was 2"/>
    </testcase>
    <testsuite name="inner"><testcase name="pays"><skipped/></testcase></testsuite>
    <testcase classname="shop.CartTest" name="retries"><flakyFailure message="once"/></testcase>
  </testsuite>
</testsuites>
"""
LCOV = "TN:adds\nSF:{root}/src/cart.c\nFN:1,add\nDA:1,3\nDA:2,0\nDA:3,1,checksum\nend_of_record\n"
COBERTURA = """<?xml version="1.0"?>
<!DOCTYPE coverage SYSTEM "coverage-04.dtd">
<coverage><sources><source>src</source></sources><packages><package><classes>
<class name="cart" filename="cart.c">
<lines><line number="1" hits="3"/><line number="2" hits="0"/></lines></class>
</classes></package></packages></coverage>
"""


def record(project, *contents):
    for number, content in enumerate(contents):
        (project.root / f"{number}.out").write_bytes(
            content if type(content) is bytes else content.encode()
        )
    return maest.record(*(f"{number}.out" for number in range(len(contents))), root=project.root)


@pytest.mark.parametrize(
    "saved",
    [
        JUNIT,
        "\ufeff\n\n" + JUNIT.replace("\n", "\r\n"),
        JUNIT.replace("UTF-8", "UTF-16").encode("utf-16"),
        JUNIT.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        JUNIT.replace("0.25", "0,25").replace("1,234.5", "1.234,5"),
        JUNIT.replace("<testsuites>", '<testsuites xmlns="urn:runner">').replace(
            "testcase", "TestCase"
        ),
    ],
    ids=["plain", "windows", "utf-16", "latin-1", "decimal-comma", "namespace"],
)
def test_junit_gives_the_same_results_however_it_was_saved(project, saved):
    assert [(t.id, t.outcome, t.seconds, t.instability) for t in record(project, saved).tests] == [
        ("shop.CartTest::adds", "passed", 0.25, ""),
        ("shop.CartTest::removés", "failed", 1234.5, ""),
        ("inner::pays", "skipped", 0.0, ""),
        ("shop.CartTest::retries", "passed", 0.0, "flaky"),
    ]


def test_lcov_and_cobertura_name_files_as_the_project_does(project):
    project.write("src/cart.c")
    report = record(project, LCOV.format(root=project.root).replace("\n", "\r\n"), COBERTURA)
    assert [(c.test, c.file, c.covered, c.missed) for c in report.coverage] == [
        ("adds", "src/cart.c", (1, 3), (2,)),
        ("", "src/cart.c", (1,), (2,)),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("hello", "not JUnit XML"),
        (b"\x89PNG\xff", "not JUnit XML"),
        ("<html/>", "<html>"),
        (JUNIT[:-40], "line"),
        (JUNIT.replace("0.25", "1,250"), "ambiguous"),
        (JUNIT.replace("0.25", "soon"), "not a number"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite name="&b;"/>', "entities"),
        (LCOV.replace("DA:2,0", "DA:two"), "line 5"),
        (LCOV.replace("end_of_record", ""), "cut short"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_nothing_is_recorded(project, content, cause):
    with pytest.raises(maest.UsageError, match=f"1.out: .*{cause}"):
        record(project, JUNIT, content)
    assert len(record(project, JUNIT).tests) == 4


def test_a_failure_from_another_runner_goes_first_in_the_next_run(project):
    project.write(
        "tests/test_it.py",
        """
        import os, time
        def test_first(): time.sleep(0.2)
        class TestLast:
            def test_on_ci(self): assert not os.getenv("ELSEWHERE")
        """,
    )
    project.pytest("--junit-xml=ci.xml", ELSEWHERE="1")
    assert project.maest("record", "ci.xml").out == "2 tests, 1 failed\n"
    assert "recorded before" in project.maest("record", "ci.xml").out
    first, second = project.run("--changed", "--jobs", 1).report["tests"]
    assert (first["id"], first["reason"]) == (
        "tests/test_it.py::TestLast::test_on_ci",
        "failed last time",
    )
    assert second["reason"] == "nothing is known of what it depends on"


def test_ids_that_differ_in_every_run_do_not_pile_up(project):
    def known_after(*names):
        cases = "".join(f'<testcase classname="{c}" name="{n}"/>' for c, n in names)
        record(project, f"<testsuite>{cases}</testsuite>")
        return set(maest.order_by_history(root=project.root).order)

    others = known_after(*(("Other", number) for number in range(300)))
    known = [known_after(*(("Token", f"{run}-{n}") for n in range(50))) for run in range(12)]
    assert len(known[-1]) == len(known[-3])
    assert others | {"Token::11-0"} <= known[-1]
    assert "Token::0-0" not in known[-1]
