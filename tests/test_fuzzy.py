"""Rule files, inference against scikit-fuzzy's, and the GA on the weights."""

import functools
import operator

import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from skfuzzy import control

from maest import UsageError
from maest.prioritization.fuzzy.genetic import Lessons, errors, evolve, weighted
from maest.prioritization.fuzzy.inference import Mamdani
from maest.prioritization.fuzzy.rules import DEFAULT_RULES, read_rules

RULES = """
[module.terms]
risk = { low = 0.05, fair = 0.3, high = 0.9 }
size = { small = 0, middling = [0.2, 0.4, 0.6, 0.9], large = 1 }
[module.rules]
"if size is small then risk is low" = 0.9
"If  Size is middling and change is not little then risk is FAIR" = 0.5
"if size is large and change is much then risk is high" = 1
"if change is much then risk is high" = 0.6
"if change is little then risk is low" = 0.3
"if coupling is tight then risk is high" = 0.2
"""


@pytest.fixture
def rules(tmp_path):
    def read(text, model="module"):
        (tmp_path / "rules.toml").write_text(text, encoding="utf-8")
        return read_rules(tmp_path / "rules.toml", model)

    return read


def predict(model, inputs):
    strengths = model.strengths(inputs, len(next(iter(inputs.values()))))
    return model.log_odds(model.concludes @ (strengths * model.weights[:, None]))


def reference(base, model, row):
    """The same system in scikit-fuzzy's own terms."""
    inputs = {}
    for name, variable in model.variables.items():
        inputs[name] = control.Antecedent(variable.universe, name)
        for term, corners in base.inputs[name].items():
            shape = variable.scaled(np.array(corners, float))
            inputs[name][term] = skfuzzy.trapmf(variable.universe, shape)
    output = control.Consequent(np.arange(-17, 3, 0.01), "output")
    output.accumulation_method = lambda a, b: np.minimum(a + b, 1)
    for term, centre in zip(base.outcomes, model.centres.tolist(), strict=True):
        output[term] = skfuzzy.trimf(output.universe, [centre - 0.5, centre, centre + 0.5])

    def condition(name, term, is_negated):
        return ~inputs[name][term] if is_negated else inputs[name][term]

    system = control.ControlSystem(
        control.Rule(
            functools.reduce(operator.and_, (condition(*c) for c in rule.conditions)),
            output[rule.outcome] % float(rule.weight),
        )
        for rule in base.rules
    )
    simulation = control.ControlSystemSimulation(system, cache=False)
    simulation.inputs({name: model.variables[name].scaled(x) for name, x in row.items()})
    simulation.compute()
    return simulation.output["output"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("text", "kind"), [(RULES, "module"), ("", "module"), ("", "test")])
def test_batched_inference_agrees_with_scikit_fuzzy(rules, text, kind):
    model, rng = Mamdani(base := rules(text, kind)), np.random.default_rng(0)
    inputs = {}
    for name in model.variables:
        corners = sorted({x for shape in base.inputs[name].values() for x in shape})
        inputs[name] = rng.choice(corners, 4) * rng.uniform(0.3, 1.2, 4)
    expected = [reference(base, model, {n: x[i] for n, x in inputs.items()}) for i in range(4)]
    assert predict(model, inputs) == pytest.approx(expected, abs=0.02)


def test_what_is_unknown_fires_no_rule_and_gives_no_stale_answer(rules):
    model = Mamdani(rules(RULES))
    inputs = {"size": np.array([1, np.nan]), "change": np.array([1, np.nan])}
    assert not model.strengths(inputs, 2)[:, 1].any()
    assert predict(model, inputs) == pytest.approx([model.centres[2], model.centres.mean()])


def test_what_a_file_leaves_out_is_the_default(rules):
    assert rules(RULES, "test") == read_rules(DEFAULT_RULES, "test")
    assert rules("\N{BYTE ORDER MARK}" + RULES.replace("\n", "\r\n")) == rules(RULES)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("if size is small", "if sise is small", "'sise', which is none of: size"),
        ("is small then", "is tiny then", "'tiny', which is none of: small"),
        ("large and change", "large or change", "write two rules"),
        ('low" = 0.9', 'low" = 2', "from 0 to 1"),
        ("0.4, 0.6, 0.9", "0.6, 0.4, 0.9", "rising numbers"),
        ("high = 0.9", "high = 1", "between 0 and 1"),
        ("[module.rules]", "[modules.rules]", "'modules', which is none of"),
        ("[module.rules]", "[module.rules", "line 5"),
    ],
)
def test_a_mistake_is_named(rules, old, new, cause):
    with pytest.raises(UsageError, match=cause):
        rules(RULES.replace(old, new))


@given(st.integers(0, len(RULES)), st.integers(0, 9), st.sampled_from([*'"[]{}=,\n 0-x', "nan"]))
def test_any_edit_gives_numbers_or_a_message(tmp_path_factory, at, cut, piece):
    file = tmp_path_factory.getbasetemp() / "edited.toml"
    file.write_text(RULES[:at] + piece + RULES[at + cut :])
    try:
        model = Mamdani(read_rules(file, "module"))
    except UsageError as error:
        assert "edited.toml" in str(error)
    else:
        assert np.isfinite(predict(model, {"size": np.linspace(-1, 2, 9)})).all()


def test_the_ga_lowers_the_error_and_locks_the_rules_that_did_not_fire(rules):
    model, rng = Mamdani(rules(RULES)), np.random.default_rng(0)
    inputs = {"size": rng.random(200), "change": rng.random(200)}
    faults = (inputs["size"] > 0.7).astype(np.float32)
    lessons = Lessons(model.strengths(inputs, 200)[None], faults[None], np.ones((1, 200)))
    before = np.array([[0, 0, 0, 0, 0, 0.25]], np.float32)
    after = evolve(model, model.weights[None], before, lessons, 0.2, 40, rng)
    old, new = (errors(model, weighted(model.weights, g)[None], lessons) for g in (before, after))
    assert new < 0.8 * old
    assert after[0, 3] < 0, "change says nothing of these faults"
    assert after[0, 5] == 0.25, "coupling was never known"
