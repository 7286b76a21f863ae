from maest.ontology.capabilities import Capability
from maest.ontology.messages import Register
from maest.society.directory import HOLD_SECONDS, AskToClone, Assign, Directory, GiveUp, Ticket

NEED = Capability(activity="test_execution")


def directory_with(*names, most_clones=1, **registration):
    directory = Directory(most_clones)
    for name in names:
        join(directory, name, **registration)
    return directory


def join(directory, name, **registration):
    directory.register(name, Register(role="execution", **registration))
    directory.advertise(name, NEED)


def submit(directory, label, now=0.0):
    directory.submit(ticket := Ticket(label, NEED, now + 100))
    return ticket, directory.advance(now)


def test_a_task_goes_to_the_least_loaded_agent():
    directory = directory_with("a", "b", capacity=5)
    assert [submit(directory, str(n))[0].agent for n in range(4)] == ["a", "b", "a", "b"]


def test_among_idle_agents_the_reliable_one_comes_first_and_then_the_quick_one():
    directory = directory_with("failing", "slow", "quick")
    for name in ("failing", "slow", "quick"):
        assert submit(directory, name)[0].agent == name
    for name, succeeded, seconds in [("failing", False, 1), ("slow", True, 9), ("quick", True, 2)]:
        assert directory.finish(name, name, succeeded, seconds)
    assert [submit(directory, str(n))[0].agent for n in range(3)] == ["quick", "slow", "failing"]


def test_a_task_is_held_for_an_agent_that_is_briefly_away():
    directory = directory_with("a")
    ticket, _ = submit(directory, "1")
    directory.mark_away("a")
    assert directory.advance(1) == directory.advance(HOLD_SECONDS) == directory.search(NEED) == []
    directory.register("a", Register(role="execution"))
    assert directory.advance(HOLD_SECONDS + 0.5) == [Assign(ticket)]


def test_a_task_that_nobody_can_do_fails_with_the_missing_capability():
    directory = Directory(1)
    ticket, _ = submit(directory, "1")
    assert directory.advance(HOLD_SECONDS + 1) == [GiveUp(ticket, "no agent can do test_execution")]


def test_only_one_answer_counts_and_only_from_the_agent_that_was_asked():
    directory = directory_with("a", "b")
    submit(directory, "1")
    assert [directory.finish("1", name, True, 1) for name in "baa"] == [False, True, False]


def test_an_overdue_task_is_given_up_and_its_agent_is_freed():
    directory = directory_with("a")
    ticket, _ = submit(directory, "1")
    assert directory.advance(101) == [GiveUp(ticket, "a did not finish test_execution in time")]
    assert submit(directory, "2", now=101)[0].agent == "a"


def test_a_busy_agent_is_cloned_once_at_a_time_up_to_the_limit():
    directory = directory_with("a", most_clones=2, clonable=True)
    submit(directory, "1")
    waiting, instructions = submit(directory, "2")
    assert instructions == [AskToClone("a")]
    assert submit(directory, "3")[1] == []
    join(directory, "a-2", clonable=True)
    assert directory.advance(0) == [Assign(waiting)]
