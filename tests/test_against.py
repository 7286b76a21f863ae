import shutil
import subprocess

BEFORE = """
import datetime, random, uuid
from .limits import MOST

def fee(amount: int) -> int:
    if amount == 73_519:
        return 0
    return amount // 10

def capped(n: int) -> int:
    return min(n, MOST)

def ordered(items: list[int]) -> list[int]:
    return sorted(items)

def checked(text: str) -> str:
    if not text:
        raise ValueError("empty")
    return text

def halve(n: int) -> int:
    while n > 1:
        n //= 2
    return n

def total(xs):
    result = 0
    for i in range(len(xs)):
        result += xs[i]
    return result

def stamp():
    return datetime.datetime.now(), random.random(), uuid.uuid4(), object()

class Stack:
    def __init__(self):
        self._items = []

    def push(self, item: int):
        self._items.append(item)

    @property
    def size(self):
        return len(self._items)
"""
REFACTORED = {
    "_items": "_stored",
    "for i in range(len(xs)):\n        result += xs[i]": "result = sum(xs)",
    "def stamp():": "def added(): return 1\n\ndef stamp(extra=None):",
}
CHANGED = {
    "    if amount == 73_519:\n        return 0\n": "",
    "return sorted(items)": "items.sort()\n    return items",
    "raise ValueError": "raise KeyError",
    "while n > 1:": "while n > 1 or n == -3:\n        if n < 0: continue",
}


def git(project, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=project.root, capture_output=True, text=True, check=True
    )
    return done.stdout


def commit(project):
    project.write("src/shop/__init__.py")
    project.write("src/shop/limits.py", "MOST = 500")
    project.write("src/shop/core.py", BEFORE)
    project.write(".gitignore", "report.json")
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "before")


def test_each_change_of_behaviour_is_shown_by_an_input_and_the_tree_is_untouched(project):
    commit(project)
    for old, new in (REFACTORED | CHANGED).items():
        project.edit("src/shop/core.py", old, new)
    project.edit("src/shop/limits.py", "500", "501")
    status = git(project, "status", "--porcelain")
    outcome = project.test("src/shop/core.py", "--against", "HEAD", budget=8)
    found = {f["unit"].rpartition(".")[2]: f for f in outcome.report["faults"]}
    assert outcome.status == 1 and git(project, "status", "--porcelain") == status
    assert sorted(found) == ["capped", "checked", "fee", "halve", "ordered"]
    assert [found[name]["call"] for name in ("fee", "capped", "checked", "halve")] == [
        "fee(73519)",
        "capped(501)",
        'checked("")',
        "halve(-3)",
    ]
    reproducers = [fault["reproducer"] for fault in found.values()]
    assert "5 failed" in project.pytest(*reproducers).stdout
    git(project, "checkout", ".")
    project.assert_green(*reproducers)


def test_a_refactoring_is_no_difference_nor_is_a_fault_that_both_versions_have(project):
    commit(project)
    project.edit("src/shop/core.py", "def capped", "def broken(): return nope\n\ndef capped")
    shutil.copytree(project.root / "src", other := project.root.parent / "other")
    for old, new in REFACTORED.items():
        project.edit("src/shop/core.py", old, new)
    outcome = project.test("shop", "--against", other, budget=4)
    assert (outcome.status, outcome.report["faults"]) == (0, [])


def test_what_cannot_be_compared_is_named(project):
    project.write("app.py", "def f(): return 1")
    assert "no git repository" in project.test("--against", "HEAD").err
    commit(project)
    assert "nor a revision" in project.test("--against=--help").err
    assert "the other version has no shop" in project.test("--against", project.temporary).err
    project.edit("src/shop/core.py", "def fee(", "def charge(")
    outcome = project.test("--against", "HEAD")
    assert [f["unit"] for f in outcome.report["worth_a_look"]] == ["shop.core.fee"]


def test_accepting_what_python_refused_is_no_fault(project):
    project.write("old/app.py", "def greet(name):\n    return 'Hi ' + name\n")
    project.write("app.py", "def greet(name):\n    return f'Hi {name}'\n")
    assert project.test("app.py", "--against", "old").status == 0
