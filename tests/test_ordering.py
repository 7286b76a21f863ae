"""`maest run`, `risk`, `prioritize` and `rules`, through the command."""

import asyncio
import gzip
import sqlite3
import subprocess
import sys

import numpy as np
import psutil
import pytest
from test_coverage_search import TABLE_1

from maest.prioritization.project.commits import pasts
from maest.roles.team import assemble_for_suites
from maest.settings import suite_job_for
from maest.society.society import Society

SETTINGS = "[tool.pytest.ini_options]\npythonpath = ['.']\n"


@pytest.fixture
def shop(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("shop/__init__.py")
    project.write("shop/cart.py", "def total(prices):\n    return sum(prices)\n")
    project.write("shop/tax.py", "def vat(price):\n    return price * 0.2\n")
    project.write(
        "tests/test_shop.py",
        """
        import time
        from shop import cart, tax

        def test_total():
            assert cart.total([1, 2]) == 3

        def test_checkout():
            time.sleep(0.3)
            assert tax.vat(cart.total([5, 5])) == 2

        def test_vat():
            assert tax.vat(10) == 2
        """,
    )
    return project


def git(project, *arguments):
    identity = "-c", "user.name=tests", "-c", "user.email=tests@localhost"
    subprocess.run(
        ["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True
    )


def ask(project, *arguments):
    outcome = project.maest(*arguments, "--json", "report.json")
    assert outcome.status == 0, outcome.err
    return outcome.report


def ranking(report):
    return [module["module"] for module in report["modules"]]


def test_each_run_is_ordered_by_the_agents_and_teaches_them(shop):
    requirement = (
        "[tool.maest.requirements.R1]\nmodules = 'shop/cart.py'\ntests = '*::test_checkout'"
    )
    shop.write("pyproject.toml", SETTINGS + requirement)
    shop.run("--jobs", 1)
    for _ in range(3):
        shop.edit("shop/tax.py", "0.2", "0.35")
        broken = shop.run("--jobs", 1)
        assert list(broken.outcomes) == ["test_vat", "test_checkout", "test_total"]
        assert broken.of("test_vat")["priority"] > 100 * broken.of("test_total")["priority"]
        assert [doubt["kind"] for doubt in broken.report["warnings"]] == ["outside-requirement"]
        shop.edit("shop/tax.py", "0.35", "0.2")
        assert shop.run("--jobs", 1).status == 0
    psutil.wait_procs(shop.processes(), timeout=60)

    report = ask(shop, "risk")
    assert ranking(report)[0] == "shop/tax.py"
    assert [doubt["kind"] for doubt in report["warnings"]] == ["outside-requirement"]
    test = ask(shop, "risk", "tests/test_shop.py::test_vat")
    assert (test["inputs"]["runs"], test["inputs"]["failures"]) == (7, 3)
    learned = {rule["rule"]: rule["weight"] for rule in test["rules"]}
    assert learned["if runs is not many then chance is fair"] != 0.1
    order = ask(shop, "prioritize")
    priority = dict(zip(order["order"], order["priorities"], strict=True))
    assert priority["tests/test_shop.py::test_vat"] > priority["tests/test_shop.py::test_total"]


@pytest.mark.parametrize(
    ("file", "old", "new", "first"),
    [
        ("shop/rates.py", "REDUCED = 5", "REDUCED = 6", "test_books"),
        ("shop/rates.py", "limit=100", "limit=1", "test_large"),
        ("tests/test_rates.py", "CASES = [1]", "CASES = [0]", "test_cases[only]"),
    ],
)
def test_an_edit_outside_functions_puts_its_users_first(shop, file, old, new, first):
    shop.write(
        "shop/rates.py",
        """
        REDUCED = 5
        BY_KIND = {"book": REDUCED}

        def rate(kind):
            return BY_KIND[kind]

        def allowed(price, limit=100):
            return price < limit
        """,
    )
    shop.write(
        "tests/test_rates.py",
        """
        import time, pytest
        from shop import rates

        CASES = [1]

        @pytest.fixture(autouse=True)
        def equally_slow():
            time.sleep(0.05)

        def test_nothing():
            assert rates

        def test_books():
            assert rates.rate("book") == 5

        def test_large():
            assert rates.allowed(50)

        @pytest.mark.parametrize("case", CASES, ids=["only"])
        def test_cases(case):
            assert case
        """,
    )
    shop.run("--jobs", 1, "--", "tests/test_rates.py")
    shop.edit(file, old, new)
    outcome = shop.run("--jobs", 1, "--", "tests/test_rates.py")
    assert next(iter(outcome.outcomes.items())) == (first, "failed")


def test_a_failure_that_no_known_change_explains_is_flagged(project):
    project.write("test_nice.py", "import os\ndef test_it(): assert os.nice(0) < 15\n")
    assert project.run().status == 0
    outcome = project.run(command=("nice", "-n", "19", sys.executable, "-m", "maest"))
    assert [doubt["kind"] for doubt in outcome.report["warnings"]] == ["outside-coverage"]
    assert "--changed would have left it out" in outcome.out


def test_risk_follows_git_and_statements_and_writes_nothing(shop):
    git(shop, "init")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Start")
    shop.edit("shop/cart.py", "sum(prices)", "sum(prices) + 0")
    git(shop, "commit", "-am", "Fix a crash on an empty cart")
    git(shop, "mv", "shop/cart.py", "shop/basket.py")
    shop.edit("shop/tax.py", "0.2", "0.20")
    git(shop, "commit", "-am", "Fix a typo")
    past = pasts(shop.root)
    assert past["shop/basket.py"].severity > 0.9
    assert past["shop/tax.py"].fault_history == 0 < past["shop/tax.py"].change

    before = ask(shop, "risk")
    assert ranking(before) == ["shop/basket.py", "shop/tax.py", "shop/__init__.py"]
    shop.write(
        "pyproject.toml",
        "[tool.maest.modules]\n'shop/tax.py'.criticality = 10\n'shop/cart.py'.complexity = 2",
    )
    after = ask(shop, "risk")
    assert after["modules"][1]["risk"] > before["modules"][1]["risk"]
    assert [(d["kind"], d["subject"]) for d in after["warnings"]] == [("gone", "shop/cart.py")]
    assert not (shop.root / ".maest").exists()


def test_edited_rules_decide_and_a_mistake_in_them_stops_a_run(shop):
    shop.write("maest-rules.toml", shop.maest("rules").out)
    assert ranking(ask(shop, "risk"))[-1] == "shop/__init__.py"
    shop.edit("maest-rules.toml", 'small then risk is low" = 0.03', 'small then risk is high" = 1')
    shop.edit("maest-rules.toml", 'large then risk is high" = 0.03', 'large then risk is low" = 1')
    assert ranking(ask(shop, "risk"))[0] == "shop/__init__.py"
    shop.edit("maest-rules.toml", "if runs is none", "if walks is none")
    outcome = shop.maest("run")
    assert (outcome.status, "'walks', which is none of" in outcome.err) == (2, True)


def test_a_history_of_schema_version_1_is_taken_over(shop):
    shop.edit("shop/cart.py", "sum(", "1 + sum(")
    shop.run("--jobs", 1)
    psutil.wait_procs(shop.processes(), timeout=60)
    with sqlite3.connect(shop.root / ".maest/jobs.sqlite") as database:
        database.executescript("DROP TABLE knowledge; PRAGMA user_version = 1")
    database.close()
    assert list(shop.run("--changed", "--jobs", 1).outcomes) == ["test_total", "test_checkout"]
    assert ask(shop, "risk", "tests/test_shop.py::test_total")["inputs"]["runs"] == 2
    assert len(shop.maest("jobs").out.splitlines()) == 2


def test_a_hosted_agent_answers_at_its_own_address_over_xmpp(shop):
    async def main():
        async with Society(1) as society:
            interface = await assemble_for_suites(society)
            job = suite_job_for(shop.root, {}, None)
            return [await interface.describe(job, f"modules/shop/{n}.py") for n in ("tax", "cart")]

    tax, cart = asyncio.run(main())
    assert (tax.address, cart.address) == ("modules/shop/tax.py", "modules/shop/cart.py")
    assert tax.inputs["coupling"] < cart.inputs["coupling"]


def test_a_matrix_gives_the_same_order_in_any_format(project):
    matrix = np.array(list(map(list, TABLE_1))) == "X"
    np.savez(project.root / "m.npz", coverage=matrix, faults=matrix[:, :2])
    rows = [[f"t{i + 1}", *map(str, row.astype(int))] for i, row in enumerate(matrix)]
    header = ["Test", *(f"line {i}" for i in range(17))]
    text = "Coverage of March\r\n\r\n" + "\r\n".join(map(";".join, [header, *rows]))
    (project.root / "m.csv.gz").write_bytes(gzip.compress(text.encode()))

    report = ask(project, "prioritize", "--coverage", "m.npz")
    assert (report["order"], round(report["apsc"], 4)) == ([4, 1, 2, 3, 0], 72.3529)
    assert report["start_apsc"] < report["apsc"] <= report["upper_bound"]
    assert project.maest("prioritize", "--coverage", "m.csv.gz").out == "t5\nt2\nt3\nt4\nt1\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("prioritize", "give --coverage FILE or --history FILE"),
        ("prioritize --coverage absent.csv", "cannot read"),
        ("prioritize --coverage m.csv --algorithm best", "none of: ag, literal"),
        ("prioritize --coverage m.csv --replay", "go with --history"),
        ("prioritize --coverage m.csv --json m.csv", "is not a report"),
        ("prioritize --coverage m.csv", "covers anything"),
        ("prioritize --history m.csv", "has no column 'build'"),
        ("risk --metrics m.csv", "has no column 'module'"),
        ("risk", "has no Python modules"),
        ("risk nothing", "nothing is no file"),
    ],
)
def test_bad_usage_is_named(project, arguments, cause):
    project.write("m.csv", "test,a,b\nt1,0,0\nt2,0,0\n")
    outcome = project.maest(*arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
