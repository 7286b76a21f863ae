"""The facilitator's state: who can do what, and who is doing what. Events in, instructions out.

None of it is stored. Agents' heartbeats say what they hold and await, and so rebuild it.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ..ontology.capabilities import Capability
from ..ontology.messages import Heartbeat, Load, Provider, Pulse, Register
from ..ontology.tasks import Routing

# How long a task waits for an agent that could do it to arrive; and for one that has gone.
HOLD_SECONDS, RETURN_SECONDS = 5.0, 30.0
# An agent that is silent for so long has lost its tasks.
LEASE_SECONDS = 10.0
# A heartbeat and another message may cross on the way.
_CROSSING_SECONDS = 1.0
# A task that has waited so long for an agent that is ready has one more get ready.
_IMPATIENT_SECONDS = 1.0
_IDLE_JOB_SECONDS = 600.0
# What a user has had of the agents is forgotten over this time.
_USAGE_SECONDS = 20.0


@dataclass(eq=False)
class Ticket:
    id: str
    need: Capability
    deadline: float
    requester: str = ""
    job: str = ""
    user: str = ""
    routing: Routing = field(default_factory=Routing)
    agent: str = ""
    attempt: int = 1
    # When it was submitted, or last given out.
    since: float = 0.0
    held_since: float | None = None
    lost_by: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Tickets of one kind can go to the same agents.
        self.kind = self.need.model_dump_json(), self.routing.role, self.routing.agent


class Assign(NamedTuple):
    ticket: Ticket


class AskToClone(NamedTuple):
    agent: str


class AskToPrepare(NamedTuple):
    agent: str
    ticket: Ticket


class GiveUp(NamedTuple):
    ticket: Ticket
    reason: str
    is_lost: bool = False


Instruction = Assign | AskToClone | AskToPrepare | GiveUp


@dataclass
class _Entry:
    registration: Register
    heard: float
    capabilities: list[Capability] = field(default_factory=list)
    is_away: bool = False
    # The tickets that it has been given, and any others that it says it is working on.
    tasks: set[str] = field(default_factory=set)
    # Jobs.
    ready: set[str] = field(default_factory=set)
    asked_to_prepare: set[str] = field(default_factory=set)
    done: int = 0
    failed: int = 0
    seconds: float = 0.0

    @property
    def load(self) -> Load:
        capacity = self.registration.capacity
        return Load(tasks=len(self.tasks), capacity=capacity, done=self.done, failed=self.failed)

    @property
    def unsuitability(self) -> tuple[float, float, float]:
        finished = max(self.done + self.failed, 1)
        return (
            len(self.tasks) / self.registration.capacity,
            self.failed / finished,
            self.seconds / finished,
        )


class Directory:
    def __init__(self, most_clones: int, started: float | None = None) -> None:
        """`most_clones` counts the original too. Given when it `started`, agents hold leases."""
        self.tickets: dict[str, Ticket] = {}
        self._most_clones = most_clones
        self._started = started
        self._entries: dict[str, _Entry] = {}
        self._able_by_kind: dict[object, dict[str, _Entry]] = {}
        # By role: how many agents there will be once the clones asked for have arrived.
        self._expected: dict[str, int] = {}
        self._due: list[Instruction] = []
        self._last_task: dict[str, float] = {}
        self._usage: dict[str, float] = defaultdict(float)
        self._usage_time = 0.0

    @property
    def names(self) -> list[str]:
        return [name for name, entry in self._entries.items() if not entry.is_away]

    def register(self, name: str, registration: Register, now: float = 0) -> None:
        """An agent that comes back keeps its record."""
        entry = self._entries.setdefault(name, _Entry(registration, now))
        entry.registration, entry.is_away, entry.heard = registration, False, now
        self._able_by_kind.clear()

    def advertise(self, name: str, capability: Capability, now: float = 0) -> None:
        entry = self._entries.setdefault(name, _Entry(Register(role=name.partition("@")[0]), now))
        if capability not in entry.capabilities:
            entry.capabilities.append(capability)
        self._able_by_kind.clear()

    def mark_away(self, name: str, now: float = 0) -> None:
        """What it held is given out again. What it asked for, it will ask for again."""
        if (entry := self._entries.get(name)) and not entry.is_away:
            entry.is_away, entry.heard = True, now
            entry.tasks, entry.ready, entry.asked_to_prepare = set(), set(), set()
            self._able_by_kind.clear()
            for ticket in list(self.tickets.values()):
                if ticket.requester == name and self._started is not None:
                    del self.tickets[ticket.id]
                elif ticket.agent == name:
                    self._lose(ticket, now)
                elif ticket.routing.agent == name:
                    self._due.append(self._give_up(ticket, f"{name} has gone", is_lost=True))

    def _lose(self, ticket: Ticket, now: float, cause: str = "") -> None:
        ticket.lost_by.append(ticket.agent + cause)
        ticket.agent, ticket.since = "", now
        if ticket.attempt < ticket.routing.attempts:
            ticket.attempt += 1
        else:
            reason = f"{ticket.need.activity} was lost with {', then '.join(ticket.lost_by)}"
            self._due.append(self._give_up(ticket, reason, is_lost=True))

    def _give_up(self, ticket: Ticket, reason: str, is_lost: bool = False) -> GiveUp:
        del self.tickets[ticket.id]
        if ticket.agent and self._started is None:
            self._entries[ticket.agent].tasks.discard(ticket.id)
        return GiveUp(ticket, reason, is_lost)

    def search(self, need: Capability | None, with_load: bool = False) -> list[Provider]:
        return [
            Provider(
                name=name,
                role=e.registration.role,
                capabilities=tuple(e.capabilities),
                load=e.load if with_load else None,
            )
            for name, e in self._entries.items()
            if not e.is_away and (need is None or any(c.satisfies(need) for c in e.capabilities))
        ]

    def _able(self, ticket: Ticket) -> dict[str, _Entry]:
        """Those that are away too."""
        if ticket.kind not in self._able_by_kind:
            self._able_by_kind[ticket.kind] = {
                name: entry
                for name, entry in self._entries.items()
                if ticket.routing.agent in ("", name)
                and ticket.routing.role in ("", entry.registration.role)
                and any(offer.satisfies(ticket.need) for offer in entry.capabilities)
            }
        return self._able_by_kind[ticket.kind]

    def submit(self, ticket: Ticket, now: float = 0) -> None:
        self.tickets[ticket.id] = ticket
        ticket.since = self._last_task[ticket.job] = now

    def release(self, job: str) -> None:
        self._last_task.pop(job, None)
        for entry in self._entries.values():
            entry.ready.discard(job)
            entry.asked_to_prepare.discard(job)

    def finish(self, ticket_id: str, agent: str, succeeded: bool, now: float) -> bool:
        """False for an answer that is late, repeated, or from an agent that was not asked."""
        if (entry := self._entries.get(agent)) is None:
            return False
        entry.tasks.discard(ticket_id)
        ticket = self.tickets.get(ticket_id)
        if ticket is None or ticket.agent != agent:
            return False
        del self.tickets[ticket_id]
        entry.seconds += now - ticket.since
        entry.done += succeeded
        entry.failed += not succeeded
        if entry.registration.prepares:
            (entry.ready.add if succeeded else entry.ready.discard)(ticket.job)
            self._charge(ticket.user, now - ticket.since, now)
        return True

    def computes(self, name: str) -> bool:
        return name in self._entries and self._entries[name].registration.prepares

    def hand_back(self, ticket_id: str, agent: str, cause: str, now: float) -> None:
        """The agent is still there, but has lost the process that was doing the task."""
        if entry := self._entries.get(agent):
            entry.tasks.discard(ticket_id)
            if (ticket := self.tickets.get(ticket_id)) and ticket.agent == agent:
                entry.failed += 1
                entry.ready.discard(ticket.job)
                entry.asked_to_prepare.discard(ticket.job)
                self._lose(ticket, now, f" ({cause})")

    def _charge(self, user: str, seconds: float, now: float) -> None:
        left = math.exp((self._usage_time - now) / _USAGE_SECONDS)
        for other in self._usage:
            self._usage[other] *= left
        self._usage[user] += seconds
        self._usage_time = now

    def beat(self, name: str, beat: Heartbeat, now: float) -> Pulse:
        entry = self._entries.get(name)
        if entry is None or entry.is_away:
            return Pulse(known=False)
        working, awaiting = set(beat.working), set(beat.awaiting)
        entry.heard, entry.tasks, entry.ready = now, set(working), set(beat.ready)
        for ticket in list(self.tickets.values()):
            is_old = now - ticket.since > _CROSSING_SECONDS
            if ticket.requester == name and ticket.id not in awaiting and is_old:
                del self.tickets[ticket.id]
            elif ticket.agent == name:
                entry.tasks.add(ticket.id)
                self._last_task[ticket.job] = now
                # The task or its answer went astray. The agent knows which.
                if ticket.id not in working and is_old:
                    self._due.append(Assign(ticket))
        return Pulse(
            known=True,
            resend=tuple(awaiting - self.tickets.keys()),
            dropped=tuple(
                t for t in working if t not in self.tickets or self.tickets[t].agent != name
            ),
            idle=tuple(
                j for j in beat.jobs if now - self._last_task.setdefault(j, now) > _IDLE_JOB_SECONDS
            ),
        )

    def excuse(self, now: float) -> None:
        """The facilitator could not listen, so nobody's silence or absence counts."""
        for entry in self._entries.values():
            entry.heard = now
        for ticket in self.tickets.values():
            ticket.held_since = None

    def expire(self, now: float) -> bool:
        """Whether any agent's lease has run out."""
        silent = [n for n in self.names if now - self._entries[n].heard > LEASE_SECONDS]
        for name in silent:
            self.mark_away(name, now)
        for name, entry in list(self._entries.items()):
            if entry.is_away and now - entry.heard > 2 * RETURN_SECONDS:
                del self._entries[name]
                self._able_by_kind.clear()
        return bool(silent)

    def advance(self, now: float) -> list[Instruction]:
        for ticket in [ticket for ticket in self.tickets.values() if now > ticket.deadline]:
            reason = f"no agent was free in time for {ticket.need}"
            if ticket.agent:
                reason = f"{ticket.agent} did not finish {ticket.need} in time"
                self._entries[ticket.agent].failed += 1
            self._due.append(self._give_up(ticket, reason))

        # Of the users with tasks waiting, the one with the fewest agents at work goes first.
        waiting: dict[str, list[Ticket]] = defaultdict(list)
        running: Counter[str] = Counter()
        for ticket in reversed(self.tickets.values()):
            if not ticket.agent:
                waiting[ticket.user].append(ticket)
            elif self._entries[ticket.agent].registration.prepares:
                running[ticket.user] += 1
        stuck = set()
        while waiting:
            user = min(waiting, key=lambda user: (running[user], self._usage[user]))
            ticket = waiting[user].pop()
            if not waiting[user]:
                del waiting[user]
            if (ticket.kind, ticket.job) not in stuck and not self._place(ticket, now):
                stuck.add((ticket.kind, ticket.job))
            running[user] += bool(ticket.agent)
        due, self._due = self._due, []
        return [i for i in due if not isinstance(i, Assign) or i.ticket.id in self.tickets]

    def _place(self, ticket: Ticket, now: float) -> bool:
        """False if others like it need not be tried."""
        able = {name: entry for name, entry in self._able(ticket).items() if not entry.is_away}
        if not able:
            self._hold(ticket, now)
            return True
        ticket.held_since = None
        # After the facilitator's own restart, an agent may be working on it already.
        chosen = next((name for name, entry in able.items() if ticket.id in entry.tasks), None)
        if chosen is None:
            ready = {name: entry for name, entry in able.items() if ticket.job in entry.ready}
            free = [n for n, e in (ready or able).items() if len(e.tasks) < e.registration.capacity]
            chosen = min(free, key=lambda name: able[name].unsuitability, default=None)
        if chosen is None:
            self._clone_one_of(able)
        else:
            able[chosen].tasks.add(ticket.id)
            able[chosen].asked_to_prepare.add(ticket.job)
            ticket.agent, ticket.since = chosen, now
            self._due.append(Assign(ticket))
        self._spread(ticket, able, now)
        return chosen is not None

    def _hold(self, ticket: Ticket, now: float) -> None:
        ticket.held_since = now if ticket.held_since is None else ticket.held_since
        patience = HOLD_SECONDS
        if self._started is not None:
            # Agents may be starting, or on their way back.
            is_young = ticket.held_since < self._started + HOLD_SECONDS
            patience = RETURN_SECONDS if self._able(ticket) else patience + HOLD_SECONDS * is_young
        if pinned := ticket.routing.agent:
            if self._able(ticket) or now - ticket.held_since > patience:
                self._due.append(self._give_up(ticket, f"{pinned} has gone", is_lost=True))
        elif now - ticket.held_since > patience:
            self._due.append(self._give_up(ticket, f"no agent can do {ticket.need}"))

    def _spread(self, ticket: Ticket, able: dict[str, _Entry], now: float) -> None:
        cold = [
            name
            for name, entry in able.items()
            if entry.registration.prepares
            and ticket.job not in entry.ready
            and ticket.job not in entry.asked_to_prepare
        ]
        wanted = ticket.routing.spread + (now - ticket.since > _IMPATIENT_SECONDS)
        cold.sort(key=lambda name: able[name].unsuitability)
        for name in cold[: max(wanted - len(able) + len(cold), 0)]:
            able[name].asked_to_prepare.add(ticket.job)
            self._due.append(AskToPrepare(name, ticket))

    def _clone_one_of(self, able: dict[str, _Entry]) -> None:
        for name, entry in able.items():
            role = entry.registration.role
            if entry.registration.clonable:
                present = sum(
                    e.registration.role == role and bool(e.capabilities)
                    for e in self._entries.values()
                )
                if self._expected.get(role, 0) <= present < self._most_clones:
                    self._expected[role] = present + 1
                    return self._due.append(AskToClone(name))
        return None
