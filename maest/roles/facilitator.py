"""Knows every agent's capabilities, and routes each task to the most suitable one."""

from __future__ import annotations

import asyncio

from ..ontology.capabilities import Capability
from ..ontology.messages import (
    Cancel,
    Clone,
    Deregister,
    Done,
    Message,
    Providers,
    Reason,
    Register,
    Search,
)
from ..ontology.tasks import Task
from ..society.directory import AskToClone, Assign, Directory, GiveUp, Ticket
from ..society.member import FACILITATOR, Member, NotUnderstood

_TICK_SECONDS = 0.25


class Facilitator(Member):
    role = FACILITATOR

    async def join(self) -> None:
        self._directory = Directory(self.society.most_clones)
        self._requests: dict[str, Message] = {}
        # Each subscription, with what its agent was last told.
        self._subscribers: list[tuple[Message, Capability, Providers | None]] = []
        await self.start()
        self.in_background(self._keep_time())

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._advance()

    def on_reconnect(self) -> None:
        pass

    def on_bounce(self, receiver: str) -> None:
        self._directory.mark_away(receiver)
        self._announce()
        self._advance()

    def hear(self, message: Message) -> None:
        directory, sender = self._directory, message.sender
        match message.performative, message.content:
            case "inform" | "failure" | "refuse", _ if message.in_reply_to:
                self._relay(message)
            case "request", Task(need=need, reply_within=seconds):
                ticket = Ticket(self.new_id(), need, self.loop.time() + seconds)
                self._requests[ticket.id] = message
                directory.submit(ticket)
            case "request", Search(need=need):
                self.reply(message, "inform", Providers(agents=tuple(directory.search(need))))
            case "subscribe", Search(need=need):
                self._subscribers.append((message, need, None))
                self._announce()
            case "cancel", Cancel() as cancel:
                for name in directory.names:
                    self.tell(name, "cancel", cancel, conversation_id=cancel.job)
            case "request", Register() as registration:
                directory.register(sender, registration)
                self._acknowledge(message)
            case "inform", Capability() as capability:
                directory.advertise(sender, capability)
                self._acknowledge(message)
            case "request", Deregister():
                directory.deregister(sender)
                self._subscribers = [s for s in self._subscribers if s[0].sender != sender]
                self._acknowledge(message)
            case _:
                raise NotUnderstood
        self._advance()

    def _acknowledge(self, message: Message) -> None:
        self._announce()
        self.reply(message, "inform", Done())

    def _announce(self) -> None:
        for index, (subscription, need, told) in enumerate(self._subscribers):
            providers = Providers(agents=tuple(self._directory.search(need)))
            if providers != told:
                self._subscribers[index] = subscription, need, providers
                self.reply(subscription, "inform", providers)

    def _relay(self, answer: Message) -> None:
        succeeded = answer.performative == "inform"
        if self._directory.finish(answer.in_reply_to, answer.sender, succeeded, self.loop.time()):
            self.reply(self._requests.pop(answer.in_reply_to), answer.performative, answer.content)

    def _advance(self) -> None:
        for instruction in self._directory.advance(self.loop.time()):
            match instruction:
                case Assign(ticket):
                    request = self._requests[ticket.id]
                    thread = {"conversation_id": request.conversation_id, "reply_with": ticket.id}
                    self.tell(ticket.agent, "request", request.content, **thread)
                case AskToClone(agent):
                    self.tell(agent, "request", Clone())
                case GiveUp(ticket, reason):
                    self.reply(self._requests.pop(ticket.id), "failure", Reason(text=reason))
