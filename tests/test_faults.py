def faults(outcome):
    return {fault["unit"]: fault for fault in outcome.report["faults"]}


def test_a_fault_is_reported_once_at_its_holder_with_the_smallest_call(project):
    project.write(
        "app.py",
        """
        import ctypes

        def _spell(word):
            return lenn(word)

        def first(text: str) -> int:
            return _spell(text) if text.startswith("zq") else 0

        def second(text: str) -> int:
            return first(text)

        def grade(score: int) -> str:
            if score < 500:
                return "low"

        def label(score: int) -> str:
            return grade(score)

        def peek(address: int) -> bytes:
            return ctypes.string_at(0) if address > 40 else b""

        class Tank:
            def __init__(self) -> None:
                self.level = 0

            def fill(self) -> None:
                self.level += 1

            @property
            def state(self) -> str:
                if self.level < 2:
                    state = "low"
                return state
        """,
    )
    outcome = project.test("app.py", budget=5)
    found = faults(outcome)

    assert len(outcome.report["faults"]) == 4
    assert {unit: (f["oracle"], f["entry"], f["call"]) for unit, f in found.items()} == {
        "app._spell": ("defined_names", "app.first", 'first("zq")'),
        "app.grade": ("return_annotation", "app.grade", "grade(500)"),
        "app.peek": ("no_crash", "app.peek", "peek(41)"),
        "app.Tank.state": (
            "defined_names",
            "app.Tank.state",
            "tank = Tank()\ntank.fill()\ntank.fill()\ntank.state",
        ),
    }
    assert (found["app._spell"]["line"], found["app.peek"]["line"]) == (4, 20)
    assert outcome.verdicts["app.first"] == outcome.verdicts["app.label"] == "affected"
    project.assert_green()
    for fault in found.values():
        assert project.pytest(fault["reproducer"]).returncode in (1, -11)


def test_a_fault_in_a_module_that_is_no_target_is_put_down_to_that_module(project):
    project.write("shop/__init__.py")
    project.write("shop/tax.py", "def rate(): return RATE")
    project.write("shop/cart.py", "from .tax import rate\ndef total(n: int): return n * rate()")
    [fault] = project.test("shop/cart.py").report["faults"]
    assert (fault["unit"], fault["entry"]) == ("shop.tax.rate", "shop.cart.total")


def test_correct_code_raises_no_alarm(project):
    project.write(
        "app.py",
        '''
        import contextlib, datetime, functools, random
        from typing import Iterator, Literal, Optional, Protocol

        class Sized(Protocol):
            def size(self) -> int: ...

        def checked(n: int) -> int:
            if n < 0:
                raise NameError("on purpose")
            assert n != 3
            return n

        def same(x) -> int:
            return x

        def total(xs: list) -> float:
            return sum(xs)

        def sign(x: float) -> int:
            if x > 0:
                return 1
            if x <= 0:
                return 0

        def mode(name: Literal["a", "b"]) -> int:
            if name == "a":
                code = 1
            elif name == "b":
                code = 2
            return code

        def find(n: int) -> Optional[int]:
            if n > 3:
                return n

        def calculate(text: str):
            return eval(text, {"__builtins__": {}})

        @contextlib.contextmanager
        def opened() -> Iterator[int]:
            yield 1

        def as_text(function):
            return functools.wraps(function)(lambda n: str(function(n)))

        @as_text
        def wrapped(n: int) -> int:
            return n

        def connected():
            return connection

        def connect():
            global connection
            connection = 1

        class Money:
            def __eq__(self, other: object) -> bool:
                return NotImplemented

        def loose(n):
            """
            >>> loose(1)  # an illustration, with no output shown
            >>> loose(2)
            {"third": 0.667, 'names': {'b', 'a'}}
            >>> loose(0)
            Traceback (most recent call last):
            builtins.ArithmeticError: in other words
            >>> loose(3)  # doctest: +SKIP
            42
            >>> loose(undefined)
            42
            """
            1 / n
            return {"third": 0.667, "names": {"a", "b"}}

        def varying():
            """
            >>> varying()
            1999
            """
            return datetime.date.today().year

        def lucky():
            """
            >>> lucky()
            -1
            """
            return random.randrange(3)
        ''',
    )
    outcome = project.test("app.py", budget=3)
    assert outcome.report["faults"] == []
    assert outcome.verdicts["app.wrapped"] == "passed"
    assert "with pytest.raises(NameError)" in project.suite()
    project.assert_green()


def test_each_kind_of_failing_example_has_a_reproducer_that_passes_once_mended(project):
    source = '''
        class Counter:
            """
            >>> counter = Counter()
            >>> counter.add(2)
            >>> counter
            Counter(2)
            """
            total = 0

            def add(self, n):
                self.total += n + {bug}

            def __repr__(self):
                return "Counter(%d)" % self.total

        def greet(name):
            """
            >>> greet("Ada")
            Hello, Ada
            """
            print("Hello,", name + "?" * {bug})

        def root(n):
            """
            >>> root(-1)
            Traceback (most recent call last):
            ValueError: negative
            """
            if n < 0 - {bug}:
                raise ValueError("negative")
            return 0

        def last(items):
            """
            >>> last([1, 2])
            2
            """
            return items[len(items) - 1 + {bug}]
        '''
    project.write("app.py", source.format(bug=1))
    found = faults(project.test("app.py"))
    assert sorted(name.split(".")[1] for name in found) == ["Counter", "greet", "last", "root"]
    reproducers = [fault["reproducer"] for fault in found.values()]
    assert "4 failed" in project.pytest(*reproducers).stdout
    project.write("app.py", source.format(bug=0))
    project.assert_green(*reproducers)


def test_a_broken_annotation_is_found_behind_a_caller_and_behind_a_generator(project):
    project.write(
        "app.py",
        """
        def _name(n: int) -> int:
            if n == 9:
                return "nine"
            return n

        def show(n: int) -> str:
            return str(_name(n))

        def upto(n: int) -> list[int]:
            return (i for i in range(n))
        """,
    )
    found = faults(project.test("app.py"))
    assert {unit: fault["call"] for unit, fault in found.items()} == {
        "app._name": "_name(9)",
        "app.upto": "upto(0)",
    }
    assert "2 failed" in project.pytest(*(fault["reproducer"] for fault in found.values())).stdout


def test_a_known_fault_is_tried_again_however_short_the_search(project):
    project.write(
        "app.py", "def f(text: str):\n    if text == 'sesame'[::-1]:\n        return nope"
    )
    [first] = project.test("app.py", budget=20).report["faults"]
    assert project.test("app.py", budget=0.001).report["faults"] == [first]
