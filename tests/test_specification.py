import pytest

SHOP = """
import datetime

def rate(age: int) -> int:
    if age < 0:
        raise ValueError("negative")
    if age <= 18:
        return 50
    return 80 if age >= 65 else 100

def price(age: int, tickets: int) -> int:
    return rate(age) * tickets

def total(age: int) -> int:
    return price(age, 2) + (age == 40)

def is_weekend(day: datetime.date, code: str, share: float = 1.0) -> bool:
    return day.weekday() >= 5 and code == "007" and share > 1
"""
SPEC = """
def expected_rate(age):
    return 50 if age < 18 else 80 if age >= 65 else 100

SPEC = {
    "shop.rate": {"reference": expected_rate, "raises": {ValueError: lambda age: age < 0}},
    "price": {
        "requires": lambda age, tickets: age >= 0 and tickets > 0,
        "ensures": lambda age, tickets, result: result == expected_rate(age) * tickets,
    },
    "total": {"requires": lambda age: age >= 0, "ensures": [lambda result: result % 2 == 0]},
}
"""


def faults(outcome):
    return {fault["unit"]: fault for fault in outcome.report["faults"]}


def test_a_faulty_unit_is_stubbed_so_that_its_callers_get_verdicts_of_their_own(project):
    project.write("shop.py", SHOP)
    project.write("spec.py", SPEC)
    outcome = project.test("shop.py", "--spec", "spec.py", budget=4)
    found = faults(outcome)
    assert {unit: fault["call"] for unit, fault in found.items()} == {
        "shop.rate": "rate(18)",
        "shop.total": "total(40)",
    }
    units = {unit["name"]: unit for unit in outcome.report["units"]}
    assert (units["shop.price"]["verdict"], units["shop.price"]["stubs"]) == (
        "passed",
        ["shop.rate"],
    )
    assert [units[f"shop.{n}"]["context"] for n in ("rate", "price", "total")] == [
        "unit",
        "unit",
        "system",
    ]
    assert "rate(18)" not in project.suite() and "Verified" in project.suite()
    project.assert_green()
    reproducers = [fault["reproducer"] for fault in found.values()]
    assert "2 failed" in project.pytest(*reproducers).stdout
    project.edit("shop.py", "<= 18", "< 18")
    project.edit("shop.py", " + (age == 40)", "")
    project.assert_green(*reproducers)
    assert project.test("shop.py", "--spec", "spec.py").status == 0


def test_invariants_old_values_time_limits_and_a_caller_that_breaks_a_precondition(project):
    project.write(
        "bank.py",
        """
        import time

        class Account:
            def __init__(self, balance: int = 0):
                self.balance = balance

            def deposit(self, amount: int):
                self.balance += amount + (amount == 7)

            def withdraw(self, amount: int):
                if amount > self.balance + 1:
                    raise ValueError("too much")
                self.balance -= amount

        def root(x: float) -> float:
            return x**0.5

        def spread(x: int) -> float:
            return root(x - 3)

        def slow(n: int) -> int:
            time.sleep(0.2 if n == 12 else 0)
            return n
        """,
    )
    project.write(
        "spec.py",
        """
        SPEC = {
            "Account": {"invariant": lambda self: self.balance >= 0},
            "Account.deposit": {
                "requires": lambda amount: amount > 0,
                "ensures": lambda self, amount, old: self.balance == old.self.balance + amount,
            },
            "root": {"requires": lambda x: x >= 0},
            "spread": {"requires": lambda x: x >= 0},
            "slow": {"seconds": 0.1},
        }
        """,
    )
    found = faults(project.test("bank.py", "--spec", "spec.py", budget=6))
    assert {unit: fault["message"].partition(":")[0] for unit, fault in found.items()} == {
        "bank.Account.deposit": "breaks a postcondition",
        "bank.Account.withdraw": "breaks its class's invariant",
        "bank.spread": "calls bank.root against its precondition",
        "bank.slow": "misses its time limit",
    }
    assert "3 failed" in project.pytest(".maest/tests/faults/reproduce_bank.py").stdout


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rate.csv", "age,result,raises\n<0,,ValueError\n0..17,50,\n>=18 and <65,100,\n>=65,80,\n"),
        ("t.csv", "Ticket rates\n\nFunction;AGE;Expected\nrate;0 to 17;50\n\nshop.rate;18;100,0\n"),
        ("t.toml", "[[shop.rate]]\nage = {from = 18, below = 65}\nresult = 100\n"),
    ],
)
def test_a_table_drives_the_search_to_its_boundaries(project, name, text):
    project.write("shop.py", SHOP)
    project.write(name, text)
    [fault] = project.test("shop.py", "--spec", name).report["faults"]
    assert (fault["oracle"], fault["call"], fault["actual"]) == ("specification", "rate(18)", "50")


def test_a_cell_is_read_by_the_type_of_its_parameter(project):
    project.write("shop.py", SHOP)
    project.write("t.csv", "day;code;share;result\n15.06.2024;007;1,5;YES\n15.06.2024;007;;no\n")
    outcome = project.test("shop.py", "--spec", "t.csv")
    assert outcome.status == 0
    assert 'is_weekend(date(2024, 6, 15), "007", share=1.5)' in project.suite()


def test_a_contradiction_is_reported_and_not_held_against_the_code(project):
    project.write("shop.py", SHOP)
    project.write("rate.csv", "age,result\n0..18,50\n18..64,100\n")
    project.write("spec.py", "SPEC = {'total': {'requires': lambda age: 5 < age < 3}}")
    outcome = project.test("shop.py", "--spec", "rate.csv", "--spec", "spec.py")
    assert (outcome.status, outcome.report["faults"]) == (2, [])
    overlap, unmet = outcome.report["contradictions"]
    assert (
        overlap["call"] == "rate(18)"
        and "line 2 says 50, but rate.csv, line 3" in overlap["message"]
    )
    assert (unmet["unit"], "preconditions" in unmet["message"]) == ("shop.total", True)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("s.py", "SPEC = {'rat': {}}", "the targets have no rat; is it rate?"),
        ("s.py", "SPEC = {'rate': {'ensure': 1}}", "'ensure', which is none of"),
        ("s.py", "SPEC = {'rate': {'requires': lambda years: 1}}", "takes years"),
        ("s.py", "SPEC = {", "syntax error"),
        ("s.csv", "function,years,result\nrate,1,2\n", "rate has no parameter years"),
        ("rate.csv", "age,result\nten,2\n", "line 2, age: 'ten' is not int"),
        ("s.py", "SPEC = {'rate': {'ensures': lambda result: reslt}}", "uses reslt"),
        ("rate.csv", "age,result,raises\n-1,,ValueErorr\n", "no exception is named ValueErorr"),
        ("s.toml", "[[rate]]\nage = {from = 1, bellow = 9}\nresult = 1\n", "meant to be below"),
        ("s.csv", "day,code,result\n01/02/2024,a,no\n", "could be two"),
        ("s.toml", "[[rate]]\nage = 1\n", "it has no result"),
    ],
)
def test_a_bad_specification_is_refused_with_its_cause(project, name, text, said):
    project.write("shop.py", SHOP)
    project.write(name, text)
    outcome = project.test("shop.py", "--spec", name)
    assert outcome.status == 2 and said in outcome.err


def test_icontract_and_deal_contracts_are_oracles_and_limit_the_inputs(project):
    project.write(
        "app.py",
        """
        import deal, icontract

        @icontract.require(lambda n: n > 0)
        @icontract.ensure(lambda result: result < 70)
        def capped(n: int) -> int:
            return min(n, 70)

        @icontract.require(lambda n: n != 0)
        def share(n: int) -> float:
            return 1 / n

        @deal.pre(lambda n: n > 0)
        @deal.post(lambda result: result > 0)
        def less(n: int) -> int:
            return n - 1

        @deal.pre(lambda items: len(items) > 0)
        def mean(items: list[int]) -> float:
            return sum(items) / len(items)
        """,
    )
    found = faults(project.test("app.py", budget=3))
    assert {unit: f["call"] for unit, f in found.items()} == {
        "app.capped": "capped(70)",
        "app.less": "less(1)",
    }
    project.assert_green()
