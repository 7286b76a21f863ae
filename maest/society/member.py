"""An agent that the facilitator knows: it takes tasks, and has others given out.

On a cluster any message may be lost, repeated or late. Heartbeats put that right: a task is asked
for until it is answered, and an agent that is given one again answers it from memory.
"""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from ..cluster.addresses import FACILITATOR
from ..core.errors import Lost, MaestError, UsageError
from ..ontology.capabilities import Capability
from ..ontology.jobs import Progress
from ..ontology.messages import (
    Cancel,
    Clone,
    Content,
    Deregister,
    Heartbeat,
    Message,
    Performative,
    Prepare,
    Provider,
    Providers,
    Pulse,
    Reason,
    Register,
    Release,
    Search,
)
from ..ontology.program import Job, Survey
from ..ontology.tasks import Brief, Result, Routing, Task, Work
from .messenger import ANSWER_SECONDS, Messenger, NotUnderstood, Unanswered

if TYPE_CHECKING:
    from .society import Society

__all__ = ["Member", "NotUnderstood"]

HEARTBEAT_SECONDS = 2.0
# A task is abandoned when so many pulses in a row say that it is no longer this agent's.
_PULSES_TO_DROP = 3
_REMEMBERED_SECONDS = 30.0

T = TypeVar("T")
OnChange = Callable[[tuple[Provider, ...]], None]


class Member(Messenger):
    capabilities: tuple[Capability, ...] = ()
    # An agent that only coordinates takes many tasks at once; one that computes takes one.
    computes: ClassVar[bool] = False

    def __init__(self, society: Society, name: str) -> None:
        super().__init__(society, name)
        self.cancelled: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.jobs: set[str] = set()
        self._subscriptions: dict[str, tuple[Capability, OnChange]] = {}
        # All by the labels of tasks.
        self._delegated: dict[str, Task] = {}
        self._working: dict[str, asyncio.Task[None]] = {}
        self._answers: dict[str, tuple[Performative, Content]] = {}
        self._dropped: Counter[str] = Counter()
        self._beat_now = asyncio.Event()

    async def perform(self, task: Task) -> Result:
        raise NotUnderstood

    async def prepare(self, job: Job) -> None:
        """Gets ready for the job's tasks."""

    def is_ready(self, job: str) -> bool:
        return False

    def forget(self, job: str) -> None:
        """Lets go of all that is kept for the job."""

    async def join(self) -> None:
        await super().join()
        await self._register()
        if self.society.is_cluster:
            self.in_background(self._keep_beating())

    async def _register(self) -> None:
        is_cluster = self.society.is_cluster
        registration = Register(
            role=self.role,
            capacity=1 if self.computes else 1000,
            clonable=self.computes and not is_cluster,
            prepares=self.computes and is_cluster,
        )
        self.be_watched()
        await self.insist("request", registration)
        # That presence is lost if the facilitator was not there yet.
        self.be_watched()
        await asyncio.gather(
            *(self.insist("inform", capability) for capability in self.capabilities),
            *map(self._renew, self._subscriptions),
        )

    def on_reconnect(self) -> None:
        self.be_watched()
        self._beat_now.set()
        if not self.society.is_cluster:
            self.in_background(self._register())

    async def leave(self) -> None:
        with contextlib.suppress(Unanswered):
            await self.ask("request", Deregister(), within=1)
        await self.stop()

    async def _keep_beating(self) -> None:
        while True:
            beat = Heartbeat(
                working=tuple(self._working),
                awaiting=tuple(self._delegated),
                jobs=tuple(self.jobs),
                ready=tuple(filter(self.is_ready, self.jobs)),
            )
            with contextlib.suppress(Unanswered):
                pulse = await self.ask("inform", beat, within=HEARTBEAT_SECONDS)
                if not pulse.known:
                    await self._register()
                    continue
                self._heed(pulse)
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._beat_now.wait(), HEARTBEAT_SECONDS)
                self._beat_now.clear()

    def _heed(self, pulse: Pulse) -> None:
        self.society.note_pulse()
        for label in self._delegated.keys() & pulse.resend:
            task = self._delegated[label]
            self.tell(
                FACILITATOR, "request", task, reply_with=label, conversation_id=task.brief.job.id
            )
        self._dropped = Counter({label: self._dropped[label] + 1 for label in pulse.dropped})
        for label in self._working.keys() & pulse.dropped:
            if self._dropped[label] >= _PULSES_TO_DROP:
                self._working[label].cancel()
        for job in pulse.idle:
            self._release(job)

    def _release(self, job: str) -> None:
        self.jobs.discard(job)
        self.cancelled.pop(job, asyncio.Event()).set()
        self.society.forget(job)
        self.forget(job)

    async def delegate(
        self,
        need: Capability,
        brief: Brief,
        work: Work,
        expected: type[T],
        within: float,
        **routing: Any,
    ) -> T:
        """Has the facilitator give the work to the most suitable agent. See `Routing`."""
        need = need.for_languages(brief.job.language)
        if need.activity == "test_execution":
            need = need.within(brief.job.environment)
        task = Task(
            need=need, brief=brief, work=work, reply_within=within, routing=Routing(**routing)
        )
        self._delegated[label := secrets.token_hex(12)] = task
        thread = {"conversation_id": brief.job.id, "reply_with": label}
        try:
            result = await self.ask("request", task, within=within + ANSWER_SECONDS, **thread)
        finally:
            del self._delegated[label]
        if not isinstance(result, expected):
            raise MaestError(f"{need} was answered with {result.kind}")
        return result

    async def subscribe(self, need: Capability, on_change: OnChange) -> None:
        """`on_change` is told who can meet the need now, and again whenever that changes."""
        self._subscriptions[label := secrets.token_hex(12)] = need, on_change
        await self._renew(label)

    async def _renew(self, label: str) -> None:
        search = Search(need=self._subscriptions[label][0])
        await self.insist("subscribe", search, protocol="fipa-subscribe", reply_with=label)

    def report_progress(self, brief: Brief, progress: Progress) -> None:
        self.tell(brief.client, "inform", progress, conversation_id=brief.job.id)

    async def survey(self, brief: Brief) -> Survey:
        surveys = self.society.surveys
        if brief.job.id not in surveys:
            surveys[brief.job.id] = Survey.model_validate_json(await self.content(brief.survey))
        return surveys[brief.job.id]

    def dispatch(self, message: Message) -> None:
        match message.content if message.sender == FACILITATOR else None:
            case Task() as task:
                self._accept(message, task)
            case Clone() if self.computes:
                self.in_background(self.society.add(type(self)))
            case Cancel(job=job) if not message.in_reply_to:
                self.cancelled[job].set()
            case Release(job=job):
                self._release(job)
            case Prepare(job=job):
                self.jobs.add(job.id)
                self.in_background(self._prepare(job))
            case Providers(agents=agents) if message.in_reply_to in self._subscriptions:
                self._subscriptions[message.in_reply_to][1](agents)
                super().dispatch(message)
            case _:
                super().dispatch(message)

    async def _prepare(self, job: Job) -> None:
        # If it cannot, it gets the job's tasks only when no other can, and says why then.
        with contextlib.suppress(UsageError, MaestError):
            await self.prepare(job)
            self._beat_now.set()

    def _accept(self, request: Message, task: Task) -> None:
        label = request.reply_with
        if label in self._answers:
            self.reply(request, *self._answers[label])
        elif label not in self._working:
            self.jobs.add(task.brief.job.id)
            self._working[label] = self.in_background(self._carry_out(request, task))
            self._working[label].add_done_callback(lambda _: self._working.pop(label))

    async def _carry_out(self, request: Message, task: Task) -> None:
        answer: tuple[Performative, Content]
        try:
            answer = "inform", await self.perform(task)
        except NotUnderstood:
            answer = "refuse", Reason(text=f"{self.name} does not do {task.work.kind}")
        except (UsageError, MaestError) as error:
            usage, lost = isinstance(error, UsageError), isinstance(error, Lost)
            answer = "failure", Reason(text=str(error), usage=usage, lost=lost)
        except Exception:
            answer = "failure", Reason(text=f"{self.name} failed:\n{traceback.format_exc()}")
        self.reply(request, *answer)
        if self.society.is_cluster and not (isinstance(answer[1], Reason) and answer[1].lost):
            self._answers[request.reply_with] = answer
            self.loop.call_later(_REMEMBERED_SECONDS, self._answers.pop, request.reply_with, None)
