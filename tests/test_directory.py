from maest.ontology.capabilities import Capability
from maest.ontology.messages import Heartbeat, Register
from maest.ontology.tasks import Routing
from maest.society.directory import (
    HOLD_SECONDS,
    LEASE_SECONDS,
    AskToClone,
    AskToPrepare,
    Assign,
    Directory,
    GiveUp,
    Ticket,
)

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


def cluster_with(*names):
    directory = Directory(1, started=-100)
    for name in names:
        join(directory, name, prepares=True)
    return directory


def test_a_silent_agent_loses_its_task_and_its_late_answer_does_not_count():
    directory = cluster_with("frozen", "other")
    ticket, _ = submit(directory, "1")
    directory.beat("other", Heartbeat(), LEASE_SECONDS)
    assert directory.expire(LEASE_SECONDS + 1)
    assert (directory.advance(LEASE_SECONDS + 1), ticket.attempt) == ([Assign(ticket)], 2)
    assert not directory.beat("frozen", Heartbeat(working=("1",)), 12).known
    join(directory, "frozen", prepares=True)
    assert directory.beat("frozen", Heartbeat(working=("1",)), 12).dropped == ("1",)
    assert [directory.finish("1", name, True, 13) for name in ("frozen", "other")] == [False, True]


def test_a_task_that_keeps_losing_its_agents_is_given_up_with_their_names():
    directory = cluster_with(*"abcd")
    ticket, _ = submit(directory, "1")
    for _ in range(3):
        directory.mark_away(ticket.agent)
        last = directory.advance(0)
    assert last == [GiveUp(ticket, "test_execution was lost with a, then b, then c", True)]


def test_heartbeats_bring_back_what_went_astray_and_withdraw_what_nobody_awaits():
    directory = cluster_with("a")
    directory.register("asker", Register(role="asker"))
    assert directory.beat("asker", Heartbeat(awaiting=("1",)), 0).resend == ("1",)
    directory.submit(ticket := Ticket("1", NEED, 100, "asker"))
    directory.advance(0)
    directory.beat("a", Heartbeat(), 2)
    assert (directory.advance(2), ticket.attempt) == ([Assign(ticket)], 1)
    directory.beat("asker", Heartbeat(), 2)
    assert directory.beat("a", Heartbeat(working=("1",)), 3).dropped == ("1",)


def test_after_a_restart_a_task_stays_with_the_agent_that_is_working_on_it():
    directory = cluster_with("idle", "busy")
    directory.beat("busy", Heartbeat(working=("1",)), 0)
    assert submit(directory, "1")[0].agent == "busy"


def test_tasks_go_to_agents_that_are_ready_while_others_get_ready():
    directory = cluster_with(*"abc")
    directory.beat("b", Heartbeat(ready=("job",)), 0)
    for label in "12":
        directory.submit(Ticket(label, NEED, 100, job="job", routing=Routing(spread=2)))
    first, second = directory.tickets.values()
    assert directory.advance(0) == [Assign(first), AskToPrepare("a", first)]
    directory.beat("a", Heartbeat(ready=("job",)), 0.5)
    assert (directory.advance(0.5), second.agent) == ([Assign(second)], "a")


def test_users_share_the_agents_equally_however_much_each_asks_for():
    directory, served = cluster_with(*"abcd"), []
    for name in "abcd":
        directory.beat(name, Heartbeat(ready=("job",)), 0)
    for number, user in enumerate(["greedy"] * 100 + ["modest"] * 20):
        directory.submit(Ticket(str(number), NEED, 100, job="job", user=user))
    for second in range(10):
        for (ticket,) in directory.advance(second):
            served.append(ticket.user)
            directory.finish(ticket.id, ticket.agent, True, second + 1)
    assert served.count("modest") == served.count("greedy") == 20
