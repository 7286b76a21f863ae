from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maest.ontology import kqml
from maest.ontology.capabilities import Artefact, Capability, Environment, Hardware, Software
from maest.ontology.evidence import Candidate, Effort, Incident
from maest.ontology.messages import Message, Reason, Register, Search
from maest.ontology.program import Job
from maest.ontology.tasks import Brief, Exercise, Proposals, Task

# The example message of the MAEST paper, with the marks that its typesetting left.
PAPER = Path(__file__).with_name("paper_capability.kqml").read_text(encoding="utf-8")
PATH_TESTER = Capability(
    activity="test_case_generation",
    method="path_coverage",
    language="c",
    outputs=[Artefact(type="test_suite", format="list")],
)

words = st.from_regex(r"[a-z][a-z0-9.]{0,5}", fullmatch=True)
capabilities = st.builds(
    Capability,
    activity=st.sampled_from(["test_planning", "test_execution"]),
    method=st.sampled_from(["method", "data_flow", "error_guessing"]),
    environment=st.builds(
        Environment,
        hardware=st.lists(st.builds(Hardware, category=words, model=st.none() | words), max_size=2),
        software=st.lists(st.builds(Software, type=words, version=st.none() | words), max_size=2),
    ),
    inputs=st.lists(st.builds(Artefact, type=st.just("specification"), format=st.none() | words)),
)
texts = st.text() | st.text('"“”|•()\\: =nil')
contents = st.one_of(
    capabilities,
    st.builds(Search, need=capabilities),
    st.builds(Register, role=texts),
    st.builds(Reason, text=texts, usage=st.booleans()),
    st.builds(
        Task,
        need=capabilities,
        brief=st.builds(
            Brief, job=st.builds(Job, id=texts, root=texts, python=texts, out=texts), client=texts
        ),
        work=st.builds(Exercise, units=st.lists(texts), seconds=st.floats(-1e30, 1e30)),
        reply_within=st.just(1.5),
    ),
    st.builds(
        Proposals,
        candidates=st.lists(
            st.builds(
                Candidate,
                case=texts,
                entry=texts,
                rank=st.integers(0, 4),
                goals=st.lists(st.integers()),
            ),
            max_size=2,
        ),
        efforts=st.lists(st.builds(Effort, unit=texts, stops=st.just({"blocked": 2})), max_size=2),
        incidents=st.lists(
            st.builds(Incident, unit=texts, kind=st.just("lost"), detail=texts, case=texts),
            max_size=2,
        ),
    ),
)


def test_the_papers_example_is_read_as_printed():
    message = kqml.loads(PAPER)
    assert (message.force, message.performative, message.receiver) == (
        "expressive",
        "inform",
        "facilitator",
    )
    assert message.content == PATH_TESTER


def test_a_capability_is_printed_in_the_papers_form():
    text = kqml.dumps(Message(performative="inform", receiver="facilitator", content=PATH_TESTER))
    assert text.startswith('(inform :force "expressive" :receiver "facilitator"')
    assert '(CAPABILITY_DATA type="input" (ARTEFACT type="object_under_test" format="c"))' in text


@given(contents, texts)
def test_any_message_survives_kqml(content, label):
    message = Message(performative="request", receiver="a", reply_with=label, content=content)
    assert kqml.loads(kqml.dumps(message)) == message


@given(
    st.lists(
        st.sampled_from(
            [*kqml._TOKEN.findall(PAPER), "(", ")", '"', "list", "map", ":content", "1"]
        )
    )
)
def test_scrambled_kqml_is_read_or_refused_with_a_value_error(tokens):
    for text in (" ".join(tokens), f"(inform :receiver a :content ({' '.join(tokens)}))"):
        try:
            assert isinstance(kqml.loads(text), Message)
        except ValueError as error:
            assert str(error)


def test_deep_nesting_is_refused():
    with pytest.raises(ValueError, match="nested"):
        kqml.loads("(" * 100_000)


@pytest.mark.parametrize(
    ("need", "is_met"),
    [
        ({"method": "path_coverage"}, True),
        ({"method": "control_flow"}, True),
        ({"method": "structural"}, True),
        ({"method": "branch_coverage"}, False),
        ({"method": "functional"}, False),
        ({"language": "python"}, False),
        ({"context": "system_test"}, False),
        ({"activity": "test_execution"}, False),
        ({"outputs": [{"type": "artefact"}]}, True),
        ({"outputs": [{"type": "error_report"}]}, False),
        ({"environment": {"software": [{"type": "compiler"}]}}, False),
    ],
)
def test_capabilities_match_by_subsumption(need, is_met):
    usual = {"activity": "test_case_generation", "language": "c"}
    assert PATH_TESTER.satisfies(Capability(**usual | need)) is is_met


def test_an_environment_meets_a_need_that_states_less():
    gcc = Environment(software=[Software(type="compiler", product="gcc", version="12")])
    assert gcc.provides(Environment(software=[Software(type="compiler", product="GCC")]))
    assert not gcc.provides(Environment(software=[Software(type="compiler", product="clang")]))


def test_an_unknown_term_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"'guesswork' is none of: .*error_guessing"):
        Capability(activity="test_case_generation", method="guesswork")
