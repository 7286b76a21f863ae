"""The facilitator's state: who can do what, and who is doing what. Events in, instructions out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..ontology.capabilities import Capability
from ..ontology.messages import Provider, Register

# How long a task waits for an agent that could do it to arrive or come back.
HOLD_SECONDS = 5.0


@dataclass(eq=False)
class Ticket:
    id: str
    need: Capability
    deadline: float
    agent: str = ""
    started: float = 0.0
    held_since: float | None = None


class Assign(NamedTuple):
    ticket: Ticket


class AskToClone(NamedTuple):
    agent: str


class GiveUp(NamedTuple):
    ticket: Ticket
    reason: str


@dataclass
class _Entry:
    registration: Register
    capabilities: list[Capability] = field(default_factory=list)
    is_away: bool = False
    load: int = 0
    done: int = 0
    failed: int = 0
    seconds: float = 0.0

    @property
    def unsuitability(self) -> tuple[float, float, float]:
        finished = max(self.done + self.failed, 1)
        return (
            self.load / self.registration.capacity,
            self.failed / finished,
            self.seconds / finished,
        )


class Directory:
    def __init__(self, most_clones: int) -> None:
        """`most_clones` counts the original too."""
        self._most_clones = most_clones
        self._entries: dict[str, _Entry] = {}
        self._tickets: dict[str, Ticket] = {}
        # By role: how many agents there will be once the clones asked for have arrived.
        self._expected: dict[str, int] = {}

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def register(self, name: str, registration: Register) -> None:
        """An agent that comes back keeps its record and its tasks."""
        entry = self._entries.setdefault(name, _Entry(registration))
        entry.registration, entry.is_away = registration, False

    def advertise(self, name: str, capability: Capability) -> None:
        entry = self._entries.setdefault(name, _Entry(Register(role=name)))
        if capability not in entry.capabilities:
            entry.capabilities.append(capability)

    def mark_away(self, name: str) -> None:
        if entry := self._entries.get(name):
            entry.is_away, entry.load = True, 0
            for ticket in self._tickets.values():
                if ticket.agent == name:
                    ticket.agent = ""

    def deregister(self, name: str) -> None:
        self.mark_away(name)
        self._entries.pop(name, None)

    def search(self, need: Capability) -> list[Provider]:
        return [
            Provider(
                name=name, role=entry.registration.role, capabilities=tuple(entry.capabilities)
            )
            for name, entry in self._able(need).items()
        ]

    def _able(self, need: Capability) -> dict[str, _Entry]:
        return {
            name: entry
            for name, entry in self._entries.items()
            if not entry.is_away and any(offer.satisfies(need) for offer in entry.capabilities)
        }

    def submit(self, ticket: Ticket) -> None:
        self._tickets[ticket.id] = ticket

    def finish(self, ticket_id: str, agent: str, succeeded: bool, now: float) -> bool:
        """False for an answer that is late, repeated, or from an agent that was not asked."""
        ticket = self._tickets.get(ticket_id)
        if ticket is None or ticket.agent != agent:
            return False
        del self._tickets[ticket_id]
        entry = self._entries[agent]
        entry.load -= 1
        entry.seconds += now - ticket.started
        entry.done += succeeded
        entry.failed += not succeeded
        return True

    def advance(self, now: float) -> list[Assign | AskToClone | GiveUp]:
        instructions: list[Assign | AskToClone | GiveUp] = []
        for ticket in list(self._tickets.values()):
            if now > ticket.deadline:
                reason = f"{ticket.agent} did not finish {ticket.need} in time"
                if not self.finish(ticket.id, ticket.agent or "?", False, now):
                    del self._tickets[ticket.id]
                    reason = f"no agent was free in time for {ticket.need}"
                instructions.append(GiveUp(ticket, reason))
            elif not ticket.agent and (instruction := self._place(ticket, now)):
                instructions.append(instruction)
        return instructions

    def _place(self, ticket: Ticket, now: float) -> Assign | AskToClone | GiveUp | None:
        able = self._able(ticket.need)
        if not able:
            ticket.held_since = now if ticket.held_since is None else ticket.held_since
            if now - ticket.held_since <= HOLD_SECONDS:
                return None
            del self._tickets[ticket.id]
            return GiveUp(ticket, f"no agent can do {ticket.need}")
        ticket.held_since = None
        name, entry = min(able.items(), key=lambda item: item[1].unsuitability)
        if entry.load < entry.registration.capacity:
            entry.load += 1
            ticket.agent, ticket.started = name, now
            return Assign(ticket)
        return self._clone_one_of(able)

    def _clone_one_of(self, able: dict[str, _Entry]) -> AskToClone | None:
        for name, entry in able.items():
            role = entry.registration.role
            present = sum(
                e.registration.role == role and bool(e.capabilities) for e in self._entries.values()
            )
            if (
                entry.registration.clonable
                and self._expected.get(role, 0) <= present < self._most_clones
            ):
                self._expected[role] = present + 1
                return AskToClone(name)
        return None
