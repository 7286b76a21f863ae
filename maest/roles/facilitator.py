"""Knows every agent's capabilities, routes each task to the fittest, and keeps contents."""

from __future__ import annotations

import asyncio

from ..cluster.addresses import FACILITATOR, account_of, may
from ..core.errors import UsageError
from ..ontology.capabilities import Capability
from ..ontology.messages import (
    Cancel,
    Clone,
    Content,
    Deregister,
    Done,
    Heartbeat,
    Message,
    Performative,
    Prepare,
    Providers,
    Reason,
    Register,
    Release,
    Search,
)
from ..ontology.tasks import Task
from ..ontology.transfer import Fetch, Locate, Pieces, Sizes
from ..society.directory import AskToClone, AskToPrepare, Assign, Directory, GiveUp, Ticket
from ..society.messenger import Messenger, NotUnderstood
from ..society.transfer import Assembly, pieces_of

_TICK_SECONDS, _STALL_SECONDS = 0.25, 2.0
# A subscriber is told again this often, as the news may have been lost.
_REMINDER_TICKS = 20


class Facilitator(Messenger):
    role = FACILITATOR
    is_public = True

    async def join(self) -> None:
        started = self.loop.time() if self.society.is_cluster else None
        self._directory = Directory(self.society.most_clones, started)
        self._requests: dict[str, Message] = {}
        # By requester and label: answers that may not have arrived.
        self._answers: dict[str, dict[str, tuple[Message, Performative, Content]]] = {}
        # By agent and need: each subscription, with what its agent was last told.
        self._subscribers: dict[
            tuple[str, Capability | None], tuple[Message, Providers | None]
        ] = {}
        self._assemblies: dict[str, Assembly] = {}
        await super().join()
        self.in_background(self._keep_time())

    async def _keep_time(self) -> None:
        ticks = 0
        while True:
            before, ticks = self.loop.time(), ticks + 1
            await asyncio.sleep(_TICK_SECONDS)
            if self.society.is_cluster:
                self._watch_leases(self.loop.time() - before > _STALL_SECONDS, ticks)
            self._advance()

    def _watch_leases(self, has_stalled: bool, ticks: int) -> None:
        directory = self._directory
        if has_stalled or (self.connection and self.connection.is_doubtful):
            return directory.excuse(self.loop.time())
        self.society.note_pulse()
        self._requests = {label: self._requests[label] for label in directory.tickets}
        if directory.expire(self.loop.time()) or ticks % _REMINDER_TICKS == 0:
            self._announce(again=True)
            self._assemblies = {n: a for n, a in self._assemblies.items() if a.is_unfinished()}
        return None

    def on_gone(self, name: str) -> None:
        self._directory.mark_away(name, self.loop.time())
        self._announce()
        self._advance()

    def hear(self, message: Message) -> None:
        match message.performative, message.content:
            case "request", Locate() | Fetch() | Pieces() as request:
                return self.reply(message, "inform", self._store(message.sender, request))
            case "request", Search(need=need):
                agents = tuple(self._directory.search(need, with_load=True))
                return self.reply(message, "inform", Providers(agents=agents))
            case "request" | "cancel" | "subscribe", Task() | Cancel() | Release() | Search():
                if account := account_of(message.sender):
                    raise UsageError(f"{account} may not give out work; jobs go to the interface")
                self._coordinate(message)
            case _:
                self._enrol(message)
        return self._advance()

    def _store(self, sender: str, request: Locate | Fetch | Pieces) -> Sizes | Pieces:
        blobs = self.society.blobs
        match request:
            case Fetch(spans=spans):
                return pieces_of(spans, blobs)
            case Pieces(spans=spans):
                self._assemblies.setdefault(sender, Assembly(blobs)).take(request)
                return Sizes(sizes=tuple(blobs.size(span.digest) for span in spans))
        return Sizes(sizes=tuple(map(blobs.size, request.digests)))

    def _coordinate(self, message: Message) -> None:
        label, now = message.reply_with, self.loop.time()
        match message.content:
            case Task() if answer := self._answers.get(message.sender, {}).get(label):
                self.reply(*answer)
            case Task(need=need, brief=brief, routing=routing, reply_within=seconds):
                if label not in self._directory.tickets:
                    self._requests[label], job = message, brief.job
                    ticket = Ticket(
                        label, need, now + seconds, message.sender, job.id, job.user, routing
                    )
                    self._directory.submit(ticket, now)
            case Search(need=need):
                self._subscribers[message.sender, need] = message, None
                self._announce()
            case Cancel(job=job) | Release(job=job) as news:
                if isinstance(news, Release):
                    self._directory.release(job)
                for name in self._directory.names:
                    self.tell(name, message.performative, news, conversation_id=job)

    def _enrol(self, message: Message) -> None:
        directory, sender, now = self._directory, message.sender, self.loop.time()
        match message.performative, message.content:
            case "inform", Heartbeat(awaiting=awaiting) as beat:
                answers = self._answers.get(sender, {})
                self._answers[sender] = {a: answers[a] for a in awaiting if a in answers}
                return self.reply(message, "inform", directory.beat(sender, beat, now))
            case "request", Register() as registration:
                directory.register(sender, registration, now)
            case "inform", Capability() as capability:
                _check_right(sender, capability)
                directory.advertise(sender, capability, now)
            case "request", Deregister():
                directory.mark_away(sender, now)
                self._subscribers = {k: s for k, s in self._subscribers.items() if k[0] != sender}
            case _:
                raise NotUnderstood
        self._announce()
        return self.reply(message, "inform", Done())

    def _announce(self, again: bool = False) -> None:
        for key, (subscription, told) in self._subscribers.items():
            providers = Providers(agents=tuple(self._directory.search(key[1])))
            if (again or providers != told) and key[0] in self._directory.names:
                self._subscribers[key] = subscription, providers
                self.reply(subscription, "inform", providers)

    def hear_answer(self, message: Message) -> None:
        label, succeeded = message.in_reply_to, message.performative == "inform"
        reason = message.content
        # A coordinating agent's loss is that of a task which has had its attempts already.
        if isinstance(reason, Reason) and reason.lost and self._directory.computes(message.sender):
            self._directory.hand_back(label, message.sender, reason.text, self.loop.time())
        elif self._directory.finish(label, message.sender, succeeded, self.loop.time()):
            self._answer(label, message.performative, message.content)
        self._advance()

    def _answer(self, label: str, performative: Performative, content: Content) -> None:
        request = self._requests.pop(label)
        self.reply(request, performative, content)
        if self.society.is_cluster:
            self._answers.setdefault(request.sender, {})[label] = request, performative, content

    def _advance(self) -> None:
        for instruction in self._directory.advance(self.loop.time()):
            match instruction:
                case Assign(ticket):
                    task = self._task(ticket).model_copy(update={"attempt": ticket.attempt})
                    thread = {"conversation_id": ticket.job, "reply_with": ticket.id}
                    self.tell(ticket.agent, "request", task, **thread)
                case AskToClone(agent):
                    self.tell(agent, "request", Clone())
                case AskToPrepare(agent, ticket):
                    prepare = Prepare(job=self._task(ticket).brief.job)
                    self.tell(agent, "request", prepare, conversation_id=ticket.job)
                case GiveUp(ticket, reason, is_lost):
                    self._answer(ticket.id, "failure", Reason(text=reason, lost=is_lost))

    def _task(self, ticket: Ticket) -> Task:
        task = self._requests[ticket.id].content
        assert isinstance(task, Task)
        return task


def _check_right(sender: str, offer: Capability) -> None:
    rights = [offer.activity]
    rights += ["test_coverage_measurement"] * any(
        o.type == "coverage_measurement" for o in offer.outputs
    )
    # Mutants are code, which others will run.
    rights += ["test_execution"] * any(o.type == "object_under_test" for o in offer.outputs)
    rights += ["dynamic_testing"] * (offer.method == "static_coordination")
    for right in rights:
        if not may(sender, right):
            raise UsageError(f"the account {account_of(sender)} may not do {right}")
