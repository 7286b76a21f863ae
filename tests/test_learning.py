"""Module agents and test-case agents, as a library."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maest
from maest.prioritization.agents import plausibility
from maest.prioritization.agents.cases import Links, Situation, TestCaseAgents
from maest.prioritization.agents.modules import ModuleAgents
from maest.prioritization.arrays import pack, unpack
from maest.prioritization.fuzzy.rules import DEFAULT_RULES

TESTS = [f"{file}.py::t{number}" for file in "ab" for number in range(6)]


def run(agents, failed, seconds=None):
    before = agents.predict(Situation(TESTS), np.ones(1))
    agents.observe(before, (), np.array(failed, float), np.array(seconds or [1.0] * len(TESTS)))
    agents.learn()


def weights(agents, *names):
    return agents.swarm.weights(agents.roster.enrol(names))


def test_priority_is_the_mean_of_the_chances_weighted_by_proneness():
    links = Links(np.array([0, 1]), np.array([0, 1]), {"exposure": np.array([0.3, 0.3])})
    situation = Situation(["a", "b", "c"], {}, ["x", "y"], np.ones(2, bool), links)
    agents = TestCaseAgents(DEFAULT_RULES)
    in_x, in_y, mixed = (
        agents.predict(situation, np.array(proneness)).priorities
        for proneness in ([1.0, 0], [0, 1.0], [0.6, 0.2])
    )
    assert mixed == pytest.approx(0.75 * in_x + 0.25 * in_y)
    assert mixed[0] > mixed[1] > mixed[2]


def test_nothing_is_learned_from_too_few_faults():
    agents = TestCaseAgents(DEFAULT_RULES)
    for number in range(10):
        run(agents, [number in (2, 5)] + [0] * 11)
    assert (weights(agents, *TESTS) == agents.model.weights).all()
    run(agents, [1] + [0] * 11)
    assert (weights(agents, *TESTS) != agents.model.weights).any()


def test_a_test_that_did_not_run_teaches_and_remembers_nothing():
    agents = TestCaseAgents(DEFAULT_RULES)
    for _ in range(5):
        run(agents, [1] + [0] * 10 + [np.nan])
    absent = agents.roster.numbers[TESTS[-1]]
    assert absent not in agents.experience.notes["agent"]
    assert agents.roster.state["runs"][absent] == 0


def test_a_new_agent_starts_from_what_its_package_and_project_have_learned():
    agents, rng = TestCaseAgents(DEFAULT_RULES), np.random.default_rng(0)
    for _ in range(30):
        run(agents, [*(rng.random(6) < 0.4), *[0] * 6])
    in_a, in_b, elsewhere = weights(agents, "a.py::new", "b.py::new", "c.py::new")
    assert (elsewhere != agents.model.weights).any()
    assert (in_a != elsewhere).any()
    assert (in_b == elsewhere).all(), "that package has seen no fault"


def test_agents_wake_as_they_were_and_keep_their_weights_when_a_rule_is_added(tmp_path):
    agents = TestCaseAgents(DEFAULT_RULES)
    for number in range(8):
        run(agents, np.arange(12) == number % 3)
    saved = unpack(pack(agents.memory())), unpack(pack(agents.swarm.saved()))
    woken = TestCaseAgents(DEFAULT_RULES, *saved)
    first, second = (a.predict(Situation(TESTS), np.ones(1)).priorities for a in (agents, woken))
    assert (first == second).all()

    rule = '[test.rules]\n"if runs is few then chance is low" = 0.5\n'
    (tmp_path / "rules").write_text(DEFAULT_RULES.read_text().replace("[test.rules]\n", rule))
    edited = weights(TestCaseAgents(tmp_path / "rules", *saved), *TESTS)
    assert (edited[:, 1:] == weights(agents, *TESTS)).all()
    assert (edited[:, 0] == 0.5).all()


def test_a_module_unlike_the_others_is_an_outlier_and_its_stated_complexity_is_doubted():
    agents, names = ModuleAgents(DEFAULT_RULES), [f"app/m{i:02}.py" for i in range(20)]
    figures = {"size": np.arange(20.0), "stated_complexity": np.arange(20) / 2}
    for _ in range(40):
        before = agents.predict(names, figures)
        agents.observe_release(before, np.array([9.0] + [0] * 11 + [1] * 8))
        agents.learn()
    assert [doubt.subject for doubt in plausibility.outliers(agents)] == [names[0]]
    doubts = plausibility.contradicted_complexity(agents, before)
    assert next(doubts).message.startswith("app/m00.py has had 360 faults, where its stated")


def history(folder, rows, **options):
    lines = ["build,test,duration,failed,changed", *(",".join(map(str, row)) for row in rows)]
    (folder / "history.csv").write_text("\n".join(lines))
    return maest.order_by_history("history.csv", replay=True, root=folder, **options)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 9))
def test_a_replay_sees_neither_later_results_nor_the_order_of_rows(tmp_path_factory, seed, cut):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.getbasetemp()

    def rows(builds):
        return [
            (build, test, rng.random(), int(rng.random() < 0.3), "")
            for build in builds
            for test in TESTS
        ]

    past = rows(range(cut))
    one = history(folder, past + rows(range(cut, 10)))
    other = history(folder, rng.permutation(past + rows(range(cut, 10))).tolist())
    assert one.builds[: cut + 1] == other.builds[: cut + 1]


def test_recent_failures_short_tests_and_tests_named_for_the_change_come_first(tmp_path):
    seconds = {"slow": 50, "quick": 0.2, "failing": 1, "ParserTest": 1, "plain": 1}
    rows = [(b, t, s, int(t == "failing"), "") for b in range(12) for t, s in seconds.items()]
    rows += [(12, test, "", "", "src/Parser.java") for test in seconds]
    order = history(tmp_path, rows).order
    assert (set(order[:2]), order[2:]) == ({"failing", "ParserTest"}, ("quick", "plain", "slow"))


def test_learned_weights_beat_fixed_ones_where_the_default_rules_mislead(tmp_path):
    rng = np.random.default_rng(0)
    loc, wmc, cbo = rng.random((3, 4, 150))
    bugs = (wmc + rng.normal(0, 0.1, wmc.shape) > 0.7).astype(int)
    rows = [
        f"{r},m{r}x{m},{loc[r, m]},{wmc[r, m]},{cbo[r, m]},{bugs[r, m]}"
        for r, m in np.ndindex(4, 150)
    ]
    (tmp_path / "m.csv").write_text("\n".join(["release,module,loc,wmc,cbo,bugs", *rows]))

    def faults_in_the_riskiest(learn):
        modules = maest.risk(metrics="m.csv", learn=learn, root=tmp_path).modules
        return sum(bugs[3, int(found.module[3:])] for found in modules[:40])

    assert faults_in_the_riskiest(True) > faults_in_the_riskiest(False) + 5


@pytest.mark.parametrize("by_number", [False, True], ids=["by name", "as once stored"])
def test_forgetting_some_agents_changes_nothing_for_the_others(by_number):
    agents = TestCaseAgents(DEFAULT_RULES)
    agents.roster.enrol(["a.py::gone"])
    for number in range(12):
        run(agents, np.arange(12) == number % 2)
    agents.common["finds"] = {"app.py": {"a.py::gone": 1, TESTS[0]: 2}}
    before, saved = weights(agents, *TESTS), agents.swarm.saved()
    sampled = [agents.roster.names[int(n)] for n in agents.experience.notes["agent"]]
    names, genes = saved["genes"]["agent"]
    if by_number:
        saved["genes"]["agent"] = agents.roster.enrol(names).tolist(), genes
        agents = TestCaseAgents(DEFAULT_RULES, agents.memory(), saved)

    assert agents.keep_only(TESTS)
    assert sorted(agents.roster.names) == sorted(TESTS)
    assert agents.finds_in("app.py") == {TESTS[0]: 2}
    assert [agents.roster.names[int(n)] for n in agents.experience.notes["agent"]] == sampled
    # The GA may store what it learned from the agents as they were numbered before.
    woken = agents if by_number else TestCaseAgents(DEFAULT_RULES, agents.memory(), saved)
    assert (weights(woken, *TESTS) == before).all()
