"""Real agents, and plain XMPP clients, on the real embedded server."""

import asyncio
import functools
import os

import psutil
import pytest
import slixmpp
from test_ontology import PAPER, PATH_TESTER

from maest import Capability, MaestError, UsageError
from maest.cluster.addresses import DOMAIN, jid_of
from maest.ontology import kqml
from maest.ontology.messages import Cancel, Message, Reason, Search
from maest.ontology.program import Job, Problem, Survey
from maest.ontology.tasks import Brief, Inspect, Task
from maest.roles import needs
from maest.roles.facilitator import Facilitator
from maest.society import connection
from maest.society.link import LinkedAgent
from maest.society.member import Member
from maest.society.society import Society
from maest.society.wire import Envelope

NEED = Capability(activity="test_execution")


class Asker(Member):
    role = "asker"

    def echo(self, text):
        brief = Brief(job=Job(id="1", root=text, python="", out=""), client=self.name)
        return self.delegate(NEED, brief, Inspect(), Survey, 30)


class Echo(Member):
    role = "echo"
    capabilities = (NEED,)

    async def perform(self, task):
        if task.brief.job.root == "fail":
            raise KeyError("broken")
        return Survey(problems=[Problem(target=self.name, message=task.brief.job.root)])


def in_society(test):
    @functools.wraps(test, assigned=["__name__"])
    def run():
        async def main():
            async with Society(most_clones=1) as society:
                await society.add(Facilitator)
                await asyncio.wait_for(test(society, await society.add(Asker)), 60)
                assert society.failures == []

        asyncio.run(main())

    del run.__wrapped__
    return run


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def plain_client(society, name, account="tester.own"):
    profile = society.server.admit(account)
    client = slixmpp.ClientXMPP(
        f"{account}@{DOMAIN}/{name}", profile.password, ssl_context=profile.trust
    )
    client.enable_direct_tls = False
    client.inbox = asyncio.Queue()
    client.add_event_handler("message", client.inbox.put_nowait)
    client.connect("127.0.0.1", society.server.port)
    await client.wait_until("session_start")
    return client


@in_society
async def test_any_text_of_any_size_goes_over_the_wire_unchanged(society, asker):
    echo = await society.add(Echo)
    stanzas = []
    echo.connection.client.add_event_handler("message", stanzas.append)
    for text in ["<a b='&'>\x1b\r\n\x00\ufffe é 🙂", "x" * 300_000]:
        assert (await asker.echo(text)).problems[0].message == text
    assert len(stanzas) == 2
    assert all(stanza["body"].isascii() and len(stanza["body"]) < 64_000 for stanza in stanzas)


@in_society
async def test_a_failing_task_is_answered_and_the_agent_lives_on(society, asker):
    await society.add(Echo)
    with pytest.raises(MaestError, match="broken"):
        await asker.echo("fail")
    assert (await asker.echo("again")).problems


@in_society
async def test_a_subscriber_hears_of_agents_that_come_and_go(society, asker):
    heard = []
    await asker.subscribe(NEED, lambda agents: heard.append([agent.name for agent in agents]))
    await (await society.add(Echo)).leave()
    await until(lambda: len(heard) == 3)
    assert heard == [[], ["echo"], []]


@in_society
async def test_a_task_waits_for_an_agent_that_lost_its_connection(society, asker):
    await society.add(Echo)
    (first := society.server.online[jid_of("echo")]).transport.abort()
    await until(lambda: first not in society.server.connections)
    assert (await asker.echo("held")).problems[0].message == "held"


def test_a_quiet_connection_is_kept_and_a_dead_one_is_replaced(monkeypatch):
    monkeypatch.setattr(connection, "_PING_SECONDS", 0.02)
    monkeypatch.setattr(connection, "_DEAD_SECONDS", 0.5)

    @in_society
    async def check(society, asker):
        first = society.server.online[jid_of("asker")]
        await asyncio.sleep(1.5)
        assert society.server.online[jid_of("asker")] is first
        first.transport.pause_reading()
        await until(lambda: society.server.online.get(jid_of("asker")) not in (first, None))

    check()


@in_society
async def test_a_plain_client_advertises_with_the_papers_message(society, asker):
    client = await plain_client(society, "outsider")
    client.send_message(jid_of("facilitator"), PAPER, mtype="chat")
    await client.inbox.get()
    need = Capability(activity="test_case_generation", method="structural", language="c")
    [found] = (await asker.ask("request", Search(need=need))).agents
    assert (found.name, found.capabilities) == ("outsider@tester.own", (PATH_TESTER,))


@in_society
async def test_an_invalid_message_is_not_understood_and_the_agent_lives_on(society, asker):
    await society.add(Echo)
    client = await plain_client(society, "outsider")
    unfit = "(inform :receiver x :content (done))"
    unknown_hash = f'(inform :receiver x :content (stored :digest "{"0" * 64}"))'
    for receiver in ("facilitator", "echo"):
        for body in ["hello", "(request", "(" * 5000, "x" * 70_000, unfit, unknown_hash]:
            client.send_message(jid_of(receiver), body, mtype="chat")
            assert ">not-understood<" in str(await client.inbox.get())
    with pytest.raises(MaestError, match="no use for"):
        await asker.ask("inform", Reason(text="hello"), receiver="echo")
    assert (await asker.echo("alive")).problems


@in_society
async def test_no_client_can_pose_as_another(society, asker):
    await society.add(Echo)
    client = await plain_client(society, "outsider")
    forged = '(request :sender "echo" :receiver facilitator :content (deregister))'
    client.send_message(jid_of("facilitator"), forged, mtype="chat", mfrom=jid_of("echo"))
    assert (await client.inbox.get())["to"].resource == "outsider"
    assert [agent.name for agent in (await asker.ask("request", Search(need=NEED))).agents] == [
        "echo"
    ]


@in_society
async def test_an_account_does_only_what_its_role_allows(society, asker):
    task = Task(
        need=NEED,
        brief=Brief(job=Job(id="1", root="", python=""), client=""),
        work=Inspect(),
        reply_within=9,
    )
    for account, performative, content, complaint in [
        ("worker.own", "request", task, "may not give out work"),
        ("user.own", "cancel", Cancel(job="1"), "may not give out work"),
        ("worker.own", "inform", needs.ORACLE, "may not do test_oracle_creation"),
        ("tester.own", "inform", NEED, "may not do test_execution"),
        ("tester.own", "inform", needs.searching_by("path_coverage"), "may not do test_coverage"),
    ]:
        client = await plain_client(society, "outsider", account)
        message = Message(performative=performative, receiver="facilitator", content=content)
        client.send_message(jid_of("facilitator"), kqml.dumps(message), mtype="chat")
        assert complaint in (await client.inbox.get())["body"]


@in_society
async def test_no_worker_can_answer_for_another(society, asker):
    honest, forger = [await plain_client(society, name, "worker.own") for name in ("a", "b")]

    def send(client, content, **thread):
        message = Message(performative="inform", receiver="facilitator", content=content, **thread)
        client.send_message(jid_of("facilitator"), kqml.dumps(message), mtype="chat")

    for client in (honest, forger):
        send(client, NEED if client is honest else needs.CASE_GENERATION)
        await client.inbox.get()
    asking = asyncio.ensure_future(asker.echo("text"))
    label = Envelope.read((await honest.inbox.get()).xml).metadata["reply-with"]
    send(forger, Survey(goal_count=666), in_reply_to=label)
    send(forger, needs.CASE_GENERATION)
    await forger.inbox.get()
    send(honest, Survey(goal_count=1), in_reply_to=label)
    assert (await asking).goal_count == 1


@in_society
async def test_an_agent_written_on_spade_reads_and_writes_the_same_stanzas(society, asker):
    import spade.message  # After maest's society, which spares it the import of pyjabber.

    client = await plain_client(society, "outsider")
    metadata = {"performative": "request", "language": "json", "reply-with": "7"}
    message = spade.message.Message(
        jid_of("facilitator"), body='{"kind": "search"}', metadata=metadata
    )
    message.prepare(client).send()
    answer = spade.message.Message.from_node(await client.inbox.get())
    assert (answer.get_metadata("in-reply-to"), '"asker"' in answer.body) == ("7", True)


@in_society
async def test_only_this_runs_agents_are_admitted(society, asker):
    known = society.server.admit("coordinator")
    for change in [{"account": "user.stranger"}, {"password": "wrong"}, {"account": "facilitator"}]:
        with pytest.raises(UsageError, match="refused the credentials"):
            await LinkedAgent("intruder", known.model_copy(update=change), {}).connect()

    client = slixmpp.ClientXMPP(f"newcomer@{DOMAIN}", "any", ssl_context=known.trust)
    client.enable_direct_tls = False
    request = "<iq type='set' id='1'><query xmlns='jabber:iq:register'><username>newcomer</username><password>any</password></query></iq>"  # noqa: E501
    client.register_feature(
        "mechanisms", lambda _: client.send_raw(request), restart=True, order=50
    )
    client.connect("127.0.0.1", society.server.port)
    await client.wait_until("disconnected")
    assert set(society.server.online) == {jid_of("facilitator"), jid_of("asker")}
    assert not society.server.password_hash("newcomer")


@in_society
async def test_the_server_listens_on_loopback_only_and_dials_nobody(society, asker):
    connections = psutil.Process(os.getpid()).net_connections()
    listening = [tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", society.server.port)]
    client = await plain_client(society, "outsider")
    client.send_message("asker@elsewhere.invalid", "hello", mtype="chat")
    assert (await client.wait_until("message_error"))["error"]["condition"] == "service-unavailable"


@in_society
async def test_garbage_and_endless_stanzas_end_only_their_own_connection(society, asker):
    header = (
        b"<stream:stream xmlns:stream='http://etherx.jabber.org/streams' xmlns='jabber:client'>"
    )
    for data in [
        b"GET / HTTP/1.1\r\n",
        b"<!DOCTYPE x [<!ENTITY a 'b'>]>",
        header + b"<a>" + b"x" * 300_000,
    ]:
        reader, writer = await asyncio.open_connection("127.0.0.1", society.server.port)
        writer.write(data)
        await asyncio.gather(reader.read(), return_exceptions=True)
        writer.close()
    assert (await asker.ask("request", Search(need=NEED))).agents == ()
