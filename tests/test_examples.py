import pytest

from maest.languages.python.examples import example_failed
from maest.ontology.evidence import ExampleResult


@pytest.mark.parametrize(
    ("want", "got", "fails"),
    [
        ('"a"', "'a'", False),
        ("a", "'a'", False),
        ("u'a'", "'a'", False),
        ("{'b': 1, 'a': 2}", "{'a': 2, 'b': 1}", False),
        ("[1,\n 2]  # both", "[1, 2]", False),
        ("3.14", "3.14159", False),
        ("0.3", "0.30000000000000004", False),
        ("2", "2.0", False),
        ("[0, 1, ..., 9]", "[0, 1, 2, 9]", False),
        ("<Box at 0x7f001234>", "<Box at 0x7f999999>", False),
        ("shapes.Box(1)", "Box(1)", False),
        ("5\nSome prose follows.", "5", False),
        ("None", "", False),
        ("# returns 5", "6", False),
        ("5", "6", True),
        ("5", "", True),
        ("3", "3.4", True),
        ("2.5", "2.54", True),
        ("3.14", "3.17", True),
        ("'3.14'", "'3.141'", True),
        ("'a b'", "'a  b'", True),
        ("'5'", "5", True),
        ("5", "'5'", True),
        ("True", "False", True),
        ("[1, 2]", "[2, 1]", True),
        ("[1, 2]", "(1, 2)", True),
        ("[0, ..., 9]", "[0, 1, 8]", True),
        ("Box(1)", "Box(2)", True),
        ("'a.b(1)'", "'b(1)'", True),
    ],
)
def test_only_a_real_difference_fails_an_example(want, got, fails):
    result = ExampleResult(
        source="f()\n", want=want + "\n", raises="", line=1, got=got and got + "\n"
    )
    assert example_failed(result) is fails
