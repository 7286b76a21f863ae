"""Real agents, and plain XMPP clients, on the real embedded server."""

import asyncio
import functools
import os

import psutil
import pytest
import slixmpp
from test_ontology import PAPER, PATH_TESTER

from maest import Capability, MaestError
from maest.ontology.messages import Reason, Search
from maest.ontology.program import Job, Problem, Survey
from maest.ontology.tasks import Brief, Inspect
from maest.roles.facilitator import Facilitator
from maest.society.link import Account, LinkedAgent
from maest.society.member import Member
from maest.society.society import Society
from maest.society.tls import CONTEXTS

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


async def plain_client(society, name):
    client = slixmpp.ClientXMPP(
        f"{name}@localhost", society.server.admit(name).password, ssl_context=CONTEXTS.client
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
    echo.client.add_event_handler("message", stanzas.append)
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
    society.server.online["echo"].transport.abort()
    await until(lambda: "echo" not in society.server.online)
    assert (await asker.echo("held")).problems[0].message == "held"


@in_society
async def test_a_plain_client_advertises_with_the_papers_message(society, asker):
    client = await plain_client(society, "outsider")
    client.send_message("facilitator@localhost", PAPER, mtype="chat")
    await client.inbox.get()
    need = Capability(activity="test_case_generation", method="structural", language="c")
    [found] = (await asker.ask("request", Search(need=need))).agents
    assert (found.name, found.capabilities) == ("outsider", (PATH_TESTER,))


@in_society
async def test_an_invalid_message_is_not_understood_and_the_agent_lives_on(society, asker):
    await society.add(Echo)
    client = await plain_client(society, "outsider")
    unfit = "(inform :receiver x :content (done))"
    unknown_hash = f'(inform :receiver x :content (stored :digest "{"0" * 64}"))'
    for receiver in ("facilitator", "echo"):
        for body in ["hello", "(request", "(" * 5000, "x" * 70_000, unfit, unknown_hash]:
            client.send_message(f"{receiver}@localhost", body, mtype="chat")
            assert ">not-understood<" in str(await client.inbox.get())
    with pytest.raises(MaestError, match="no use for"):
        await asker.ask("inform", Reason(text="hello"), receiver="echo")
    assert (await asker.echo("alive")).problems


@in_society
async def test_no_client_can_pose_as_another(society, asker):
    await society.add(Echo)
    client = await plain_client(society, "outsider")
    forged = '(request :sender "echo" :receiver facilitator :content (deregister))'
    client.send_message("facilitator@localhost", forged, mtype="chat", mfrom="echo@localhost")
    assert (await client.inbox.get())["to"].user == "outsider"
    assert [agent.name for agent in (await asker.ask("request", Search(need=NEED))).agents] == [
        "echo"
    ]


@in_society
async def test_only_this_runs_agents_are_admitted(society, asker):
    for name, password in [
        ("stranger", "any"),
        ("asker", "wrong"),
        ("facilitator", asker.password),
    ]:
        with pytest.raises(MaestError, match="could not join"):
            account = Account(password, "127.0.0.1", society.server.port, CONTEXTS.client)
            await LinkedAgent(name, account, {}).start()

    client = slixmpp.ClientXMPP("newcomer@localhost", "any", ssl_context=CONTEXTS.client)
    client.enable_direct_tls = False
    request = "<iq type='set' id='1'><query xmlns='jabber:iq:register'><username>newcomer</username><password>any</password></query></iq>"  # noqa: E501
    client.register_feature(
        "mechanisms", lambda _: client.send_raw(request), restart=True, order=50
    )
    client.connect("127.0.0.1", society.server.port)
    await client.wait_until("disconnected")
    assert set(society.server.passwords) == set(society.server.online) == {"facilitator", "asker"}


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
