"""What every agent does: read and check messages, ask and answer, take tasks."""

from __future__ import annotations

import asyncio
import itertools
import traceback
from collections import defaultdict
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import ValidationError

from ..core.errors import MaestError, UsageError
from ..core.text import printable
from ..ontology.capabilities import Capability
from ..ontology.messages import (
    Cancel,
    Clone,
    Content,
    Deregister,
    Message,
    Performative,
    Progress,
    Provider,
    Providers,
    Reason,
    Register,
    Search,
)
from ..ontology.program import Survey
from ..ontology.tasks import Brief, Result, Task, Work
from .link import LinkedAgent
from .wire import from_stanza, to_stanza

if TYPE_CHECKING:
    from .society import Society

FACILITATOR = "facilitator"
_ANSWER_SECONDS = 30.0

T = TypeVar("T")


class NotUnderstood(Exception):
    """The message is well formed, but means nothing to this agent."""


class Member(LinkedAgent):
    role: ClassVar[str]
    capabilities: ClassVar[tuple[Capability, ...]] = ()
    # An agent that only coordinates takes many tasks at once; one that computes is cloned instead.
    clonable: ClassVar[bool] = False

    def __init__(self, society: Society, name: str) -> None:
        account = society.server.admit(name) if society.server else None
        super().__init__(name, account, society.members)
        self.society = society
        self.cancelled: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._serials = itertools.count(1)
        self._awaited: dict[str, tuple[str, asyncio.Future[Message]]] = {}
        self._subscriptions: dict[str, Callable[[tuple[Provider, ...]], None]] = {}
        self._running: set[asyncio.Task[None]] = set()

    async def perform(self, task: Task) -> Result:
        raise NotUnderstood

    def hear(self, message: Message) -> None:
        """Any message that is neither an awaited answer nor a task."""
        raise NotUnderstood

    async def join(self) -> None:
        await self.start()
        await self._register()

    async def _register(self) -> None:
        registration = Register(
            role=self.role, capacity=1 if self.clonable else 1000, clonable=self.clonable
        )
        advertisements = (self.ask("inform", capability) for capability in self.capabilities)
        await asyncio.gather(self.ask("request", registration), *advertisements)

    def on_reconnect(self) -> None:
        self.in_background(self._register())

    async def leave(self) -> None:
        await self.ask("request", Deregister())
        await self.stop()

    async def stop(self) -> None:
        for running in self._running:
            running.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await super().stop()

    def in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        running = asyncio.ensure_future(work)
        self._running.add(running)
        running.add_done_callback(self._finished)

    def _finished(self, running: asyncio.Task[None]) -> None:
        self._running.discard(running)
        if not running.cancelled() and (error := running.exception()):
            self.society.failures.append(f"{self.name}: {error!r}")

    def tell(
        self, receiver: str, performative: Performative, content: Content, **fields: Any
    ) -> None:
        message = Message(
            performative=performative,
            sender=self.name,
            receiver=receiver,
            content=content,
            **fields,
        )
        self.society.note(self.role, message)
        self.transmit(to_stanza(message, self.society.blobs))

    def reply(self, to: Message, performative: Performative, content: Content) -> None:
        thread = {"conversation_id": to.conversation_id, "in_reply_to": to.reply_with}
        self.tell(to.sender, performative, content, protocol=to.protocol, **thread)

    def new_id(self) -> str:
        return f"{self.name}-{next(self._serials)}"

    async def ask(
        self,
        performative: Performative,
        content: Content,
        receiver: str = FACILITATOR,
        within: float = _ANSWER_SECONDS,
        **fields: Any,
    ) -> Content:
        """Raises MaestError, or UsageError, unless the answer is `inform` or `agree`."""
        label = fields.setdefault("reply_with", self.new_id())
        # An agent that another hosts answers through its host.
        self._awaited[label] = receiver.partition("/")[0], (future := self.loop.create_future())
        try:
            self.tell(receiver, performative, content, **fields)
            answer: Message = await asyncio.wait_for(future, within)
        except asyncio.TimeoutError:
            raise MaestError(f"{receiver} did not answer {self.name} in {within:g} s") from None
        finally:
            del self._awaited[label]
        if isinstance(reason := answer.content, Reason):
            raise UsageError(reason.text) if reason.usage else MaestError(reason.text)
        return answer.content

    async def delegate(
        self, need: Capability, brief: Brief, work: Work, expected: type[T], within: float
    ) -> T:
        """Has the facilitator give the work to the most suitable agent."""
        task = Task(need=need, brief=brief, work=work, reply_within=within)
        result = await self.ask(
            "request", task, within=within + _ANSWER_SECONDS, conversation_id=brief.job.id
        )
        if not isinstance(result, expected):
            raise MaestError(f"{need} was answered with {result.kind}")
        return result

    async def subscribe(
        self, need: Capability, on_change: Callable[[tuple[Provider, ...]], None]
    ) -> None:
        """`on_change` is told who can meet the need now, and again whenever that changes."""
        self._subscriptions[label := self.new_id()] = on_change
        await self.ask("subscribe", Search(need=need), protocol="fipa-subscribe", reply_with=label)

    def report_progress(self, brief: Brief, progress: Progress) -> None:
        self.tell(brief.client, "inform", progress, conversation_id=brief.job.id)

    def survey(self, brief: Brief) -> Survey:
        return self.society.survey(brief.survey)

    def on_stanza(self, sender: str, stanza: Any) -> None:
        label = stanza.get_metadata("reply-with") or ""
        try:
            # The facilitator only passes an answer on, so a large one can stay where it is.
            message = from_stanza(
                stanza, self.society.blobs, opens_answers=self.name != FACILITATOR
            )
            label = message.reply_with
            self._dispatch(message)
        except (ValueError, NotUnderstood) as error:
            # Answering an answer could go on for ever.
            if stanza.get_metadata("performative") != "not-understood":
                self.tell(
                    sender, "not-understood", Reason(text=_complaint(error)), in_reply_to=label
                )
        except Exception as error:
            self.society.failures.append(f"{self.name}: {error!r}")

    def _dispatch(self, message: Message) -> None:
        content, label = message.content, message.in_reply_to
        from_facilitator = message.sender == FACILITATOR
        receiver, future = self._awaited.get(label, ("", None))
        if from_facilitator and label in self._subscriptions and isinstance(content, Providers):
            self._subscriptions[label](content.agents)
        if future and message.sender == receiver:
            if not future.done():
                future.set_result(message)
        elif from_facilitator and isinstance(content, Task):
            self.in_background(self._carry_out(message, content))
        elif from_facilitator and isinstance(content, Clone) and self.clonable:
            self.in_background(self.society.add(type(self)))
        elif from_facilitator and isinstance(content, Cancel):
            self.cancelled[content.job].set()
        elif not (from_facilitator and label) and message.performative != "not-understood":
            self.hear(message)

    async def _carry_out(self, request: Message, task: Task) -> None:
        try:
            self.reply(request, "inform", await self.perform(task))
        except NotUnderstood:
            self.reply(request, "refuse", Reason(text=f"{self.name} does not do {task.work.kind}"))
        except (UsageError, MaestError) as error:
            self.reply(
                request, "failure", Reason(text=str(error), usage=isinstance(error, UsageError))
            )
        except Exception:
            self.reply(
                request, "failure", Reason(text=f"{self.name} failed:\n{traceback.format_exc()}")
            )


def _complaint(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return printable(f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}")
    return printable(str(error)) or "this agent has no use for such a message"
