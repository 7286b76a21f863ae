def found(outcome, kind="faults"):
    return {(fault["unit"].partition(".")[2], fault["oracle"]) for fault in outcome.report[kind]}


def reproduced(project, outcome):
    reproducers = [fault["reproducer"] for fault in outcome.report["faults"] if fault["reproducer"]]
    return project.pytest(*reproducers).stdout


def test_an_exception_is_a_fault_only_with_evidence_that_the_input_is_legitimate(project):
    project.write(
        "app.py",
        '''
        import math
        from typing import Literal, Optional

        def average(values: list[int]) -> float:
            return sum(values) / len(values)

        def greet(name: Optional[str]) -> str:
            return name.upper()

        def steps(start, factor=2.0):
            if factor < 1:
                raise ValueError("factor")
            return math.log(start + 100, factor)

        def colour(name: Literal["red", "green"]) -> int:
            return {"red": 1}[name]

        def widths(rows, most=None):
            return [most] * len(rows[0]) if most is not None else len(rows)

        def divide(a: int, b: int) -> float:
            return a / b

        def parse(text: str) -> int:
            return int(text)

        def nth(items: list[int], n: int) -> int:
            return items[n]

        def lookup(table: dict[str, int], key: str) -> int:
            return table[key]

        def value(setting: str) -> str:
            return setting.split("=")[1]

        def mean(values: list[int]) -> float:
            """Raises ZeroDivisionError for no values."""
            return sum(values) / len(values)

        def add(a, b):
            return a + b

        class Stack:
            def __init__(self):
                self.items = []

            def top(self):
                return self.items[-1]
        ''',
    )
    outcome = project.test("app.py", budget=5)
    assert {unit for unit, _ in found(outcome)} == {"average", "greet", "steps", "colour", "widths"}
    assert ("divide", "unintended_exception") in found(outcome, "worth_a_look")
    assert "5 failed" in reproduced(project, outcome)
    assert "average([])" not in project.suite()
    project.assert_green()


def test_broken_laws_are_found_and_classes_that_keep_them_are_left_alone(project):
    project.write(
        "app.py",
        """
        import dataclasses, threading

        class Span:
            def __init__(self, hours: int = 0, days: int = 0):
                self.hours, self.days = hours, days
            def __eq__(self, other):
                return self.hours + 24 * self.days == other.hours + 24 * other.days
            def __hash__(self):
                return hash((self.hours, self.days))

        class Rank:
            def __init__(self, n: int):
                self.n = n
            def __lt__(self, other):
                return self.n <= other.n

        class Bag:
            def __init__(self, items: list[int]):
                self.items = items
            def __len__(self):
                return len(self.items)
            def __iter__(self):
                return iter(set(self.items))

        class Label:
            def __init__(self, text: str):
                self.text = text
            def __repr__(self):
                return "Label(%d)" % self.text

        class Pair(tuple):
            def __new__(cls, a: int, b: int):
                return super().__new__(cls, (a, b))

        def escape(text: str) -> str:
            return text.replace("<", "&lt;")

        def unescape(text: str) -> str:
            return text.replace("&lt;", "<")

        @dataclasses.dataclass(frozen=True, order=True)
        class Point:
            x: int
            def double(self):
                return Point(2 * self.x)

        class Guarded:
            def __init__(self):
                self.lock = threading.Lock()
        """,
    )
    outcome = project.test("app.py", budget=5)
    laws = {unit for unit, oracle in found(outcome) if oracle == "law"}
    assert laws == {
        "Span.__hash__",
        "Rank.__lt__",
        "Bag.__iter__",
        "Label.__repr__",
        "Pair",
        "escape",
    }
    assert "passed" not in reproduced(project, outcome)


def test_hangs_explosions_and_drift_are_found_and_what_is_meant_to_last_is_not(project):
    project.write(
        "app.py",
        """
        import itertools, re, time

        def down(n: int) -> int:
            while n != 0:
                n = n - 2 if n > 0 else n
            return n

        def is_words(text: str) -> bool:
            return bool(re.match(r"^(\\w+\\s?)*$", text))

        def collect(item: int, seen=[]) -> int:
            seen.append(item)
            return len(seen)

        def naturals(start: int):
            yield from itertools.count(start)

        def pause(seconds: int):
            time.sleep(seconds)

        _log = []
        def note(text: str):
            _log.append([text])
        """,
    )
    outcome = project.test("app.py", budget=8)
    assert found(outcome) == {
        ("down", "termination"),
        ("is_words", "performance"),
        ("collect", "reliability"),
    }
    assert found(outcome, "worth_a_look") == {("note", "reliability")}
    assert "3 failed" in reproduced(project, outcome)


def test_malformed_input_counts_only_on_request(project):
    project.write("app.py", "def value(setting: str):\n    return setting.split('=')[1]")
    assert project.test("app.py").status == 0
    assert found(project.test("app.py", "--robustness")) == {("value", "robustness")}
    assert project.test("app.py").status == 0


def test_an_accepted_finding_stays_quiet_when_the_code_around_it_moves(project):
    project.write("app.py", "def mean(xs: list[int]):\n    return sum(xs) / len(xs)\n")
    [fault] = project.test("app.py").report["faults"]
    mine = project.write("maest-accepted.txt", "# mine")
    assert project.maest("accept", "12345678").status == 2
    assert project.maest("accept", fault["id"]).status == 0
    assert mine.read_text().startswith(f"# mine\n{fault['id']}  # app.mean raises")
    project.edit("app.py", "def mean", "import math\n\ndef mean")
    outcome = project.test("app.py")
    assert (outcome.status, outcome.report["accepted"]) == (0, [fault["id"]])


def test_the_path_tester_solves_what_search_cannot_and_confirms_an_anomaly(project):
    project.write(
        "app.py",
        """
        def lock(a: int, b: int) -> str:
            if 37 * a + 11 * b != 987_654_297 or a - b != 1_000_005:
                state = "shut"
            return state
        """,
    )
    outcome = project.test("app.py", budget=8)
    [anomaly], [fault] = outcome.report["anomalies"], outcome.report["faults"]
    assert anomaly["confirmed_by"] == fault["call"] == "lock(20805299, 19805294)"


def test_def_use_pairs_are_covered_on_request(project):
    project.write(
        "app.py",
        """
        def f(a: bool, b: bool) -> int:
            x = 1
            if a:
                x = 2
            if b:
                return x
            return -x
        """,
    )
    assert project.test("app.py", "--criterion", "def-use").report["def_use"] == {
        "covered": 6,
        "pairs": 6,
    }
    assert "4 passed" in project.pytest().stdout


def test_slips_in_untyped_code_and_a_hash_that_minds_letter_case_are_found(project):
    project.write(
        "app.py",
        """
        import datetime

        def next_year(day: datetime.date):
            return day.replace(year=day.year + 1)

        def age(day: datetime.date):
            return (datetime.date(2020, 1, 1) - day).days

        def describe(name, count=1):
            return name + " x" + count if count > 100 else name.title()

        def gaps(numbers):
            return [numbers[i + 1] - numbers[i] for i in range(len(numbers))]

        class User:
            def __init__(self, name: str):
                self.name = name

            def __eq__(self, other):
                return isinstance(other, User) and self.name.lower() == other.name.lower()

            def __hash__(self):
                return hash(self.name)
        """,
    )
    units = {fault["unit"] for fault in project.test("app.py", budget=3).report["faults"]}
    assert units == {"app.next_year", "app.describe", "app.gaps", "app.User.__hash__"}


def test_misuse_that_fits_the_annotations_is_at_most_worth_a_look(project):
    project.write(
        "app.py",
        '''
        import ctypes, dataclasses, functools, pathlib, re
        from collections.abc import Hashable

        Self = None

        class Request:
            def __init__(self) -> None:
                self.headers = None

            @classmethod
            def new(cls) -> Self:
                return cls()

        def header_count(request: Request) -> int:
            return len(request.headers)

        class Group:
            def __init__(self) -> None:
                self.members = []

            def add(self, group: "Group") -> None:
                self.members.append(group)

            def size(self) -> int:
                return 1 + sum(member.size() for member in self.members)

            def __contains__(self, key: Hashable) -> bool:
                return (pathlib.PurePath("a") / key).name == "b"

            def __unicode__(self):
                return unicode(self.members)

        def wrap(text, brackets=None):
            pair = brackets or "()"
            return pair[0] + pair[1]

        def convert(n: int, _old: bool = False) -> str:
            return unicode(n) if _old else str(n)

        def decoded(line: str, encoding: str | None = None) -> str:
            return line if encoding is None else line.decode(encoding)

        def console_win():
            return ctypes.windll.kernel32

        def packed():
            """
            >>> packed()
            'ab'
            >>> print(packed())
            ab
            """
            return b"ab"

        class Missing: ...

        class Form:
            def __init__(self):
                self.fields = Missing()

            def title(self):
                return self.fields["title"]

            def render(self) -> str:
                """For subclasses."""

        class Least:
            def __lt__(self, other): return True

        class Words(str):
            def __iter__(self): return iter(self.split())

        class Table:
            def get(self, *args): return {}.get(*args)

        def chained(*functions):
            return functools.reduce(max, functions)

        def minutes(lines: list[str]) -> int:
            found = re.match(r"(\\d\\d):\\d\\d -->", "".join(lines))
            assert found is not None
            return int(found[1])

        @dataclasses.dataclass
        class Order:
            total: float

        def price(order: Order) -> str:
            return "EUR " + order.total

        class Amount:
            def __init__(self, cents: int = 0):
                self.cents = cents

            def __add__(self, other: "Amount") -> "Amount":
                return Amount(self.cents + other)
        ''',
    )
    project.write("_vendor/other.py", "def broken(): return missing")
    outcome = project.test(budget=4)
    assert {unit for unit, _ in found(outcome)} == {"Amount.__add__", "price"}
    assert ("header_count", "unintended_exception") in found(outcome, "worth_a_look")
