"""What any agent does with messages: reads and checks them, asks and answers."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Coroutine, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import ValidationError

from ..cluster.addresses import FACILITATOR, account_of
from ..core.errors import Lost, MaestError, UsageError
from ..core.text import printable
from ..ontology.messages import Content, Message, Performative, Reason, Stored
from ..ontology.transfer import Fetch, Locate, Pieces
from . import transfer
from .link import LinkedAgent
from .wire import Envelope, opened, sealed, stored_content

if TYPE_CHECKING:
    from .society import Society

ANSWER_SECONDS = 30.0
# A question that does no harm when repeated is asked again after this long, up to so long in all.
_REPEAT_SECONDS, _INSIST_SECONDS = 2.5, 120.0
_ANSWERS = "inform", "agree", "refuse", "failure", "not-understood"


class NotUnderstood(Exception):
    """The message is well formed, but means nothing to this agent."""


class Unanswered(MaestError):
    pass


class Messenger(LinkedAgent):
    role: ClassVar[str]
    # Whether it hears from others than the facilitator and the coordinating agents.
    is_public: ClassVar[bool] = False

    def __init__(self, society: Society, name: str) -> None:
        super().__init__(name, society.profile_for(name, self.is_public), society.neighbours)
        self.society = society
        self._awaited: dict[str, tuple[str, asyncio.Future[Message]]] = {}
        # By sender and label, the messages whose large content is being fetched.
        self._arriving: set[tuple[str, str]] = set()
        self._running: set[asyncio.Task[Any]] = set()

    def hear(self, message: Message) -> None:
        """Any message but an awaited answer."""
        raise NotUnderstood

    def on_reconnect(self) -> None:
        """Messages sent to this agent meanwhile were not delivered."""

    async def join(self) -> None:
        await self.connect(self.society.patience)
        if self.connection:
            self.in_background(self.connection.keep_open(self.on_reconnect))

    async def stop(self) -> None:
        for running in self._running:
            running.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await super().stop()

    def in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        running = asyncio.ensure_future(work)
        self._running.add(running)
        running.add_done_callback(self._finished)
        return running

    def _finished(self, running: asyncio.Task[Any]) -> None:
        self._running.discard(running)
        if not running.cancelled() and (error := running.exception()):
            self.society.fail(self.name, error)

    def tell(
        self, receiver: str, performative: Performative, content: Content, **fields: Any
    ) -> None:
        fields |= {"sender": self.name, "receiver": receiver, "content": content}
        message = Message(performative=performative, **fields)
        self.society.note(self.role, message)
        envelope, digest = sealed(message, self.society.blobs)

        async def send_when_stored() -> None:
            await self.share([digest])
            self.transmit(envelope)

        if digest and not self.society.has_store:
            self.in_background(send_when_stored())
        else:
            self.transmit(envelope)

    def reply(self, to: Message, performative: Performative, content: Content) -> None:
        thread = {"conversation_id": to.conversation_id, "in_reply_to": to.reply_with}
        self.tell(to.sender, performative, content, protocol=to.protocol, **thread)

    async def ask(
        self,
        performative: Performative,
        content: Content,
        receiver: str = FACILITATOR,
        within: float = ANSWER_SECONDS,
        **fields: Any,
    ) -> Any:
        """Raises MaestError, or UsageError, unless the answer is `inform` or `agree`."""
        # Unguessable, so that only an agent that has been given a task can answer it.
        label = fields.setdefault("reply_with", secrets.token_hex(12))
        # An agent that another hosts answers through its host.
        self._awaited[label] = receiver.partition("/")[0], (future := self.loop.create_future())
        try:
            self.tell(receiver, performative, content, **fields)
            await asyncio.wait([future], timeout=within)
        finally:
            del self._awaited[label]
        if not future.done():
            raise Unanswered(f"{receiver} did not answer {self.name} in {within:g} s")
        if isinstance(reason := future.result().content, Reason):
            raise (UsageError if reason.usage else Lost if reason.lost else MaestError)(reason.text)
        return future.result().content

    async def insist(
        self,
        performative: Performative,
        content: Content,
        receiver: str = FACILITATOR,
        within: float = _INSIST_SECONDS,
        **fields: Any,
    ) -> Any:
        """Asks until it is answered. A late answer to an earlier try counts too."""
        label = fields.setdefault("reply_with", secrets.token_hex(12))
        asking = asyncio.ensure_future(self.ask(performative, content, receiver, within, **fields))
        try:
            pause = _REPEAT_SECONDS
            while not (await asyncio.wait([asking], timeout=pause))[0]:
                if label in self._awaited and (receiver, label) not in self._arriving:
                    self.tell(receiver, performative, content, **fields)
                pause = min(pause * 1.3, 3 * _REPEAT_SECONDS)
            return asking.result()
        finally:
            asking.cancel()

    async def share(self, digests: Iterable[str]) -> int:
        """Makes these contents of this machine's available to all. Says how many bytes it sent."""
        society = self.society
        if society.has_store or not (fresh := set(filter(None, digests)) - society.shared):
            return 0
        sent = await transfer.upload(self._ask_store, society.blobs, fresh)
        society.shared |= fresh
        return sent

    async def stored(self, data: bytes) -> str:
        await self.share([digest := self.society.blobs.put(data)])
        return digest

    async def fetch(self, digests: Iterable[str]) -> None:
        """Brings these contents to this machine."""
        if not self.society.has_store:
            await transfer.download(self._ask_store, self.society.blobs, filter(None, digests))

    async def content(self, digest: str) -> bytes:
        await self.fetch([digest])
        return self.society.blobs.get(digest)

    async def _ask_store(self, content: Locate | Fetch | Pieces) -> Any:
        return await self.insist("request", content)

    def on_envelope(self, envelope: Envelope) -> None:
        try:
            if account_of(envelope.sender) and not self.is_public:
                raise NotUnderstood
            message = opened(envelope)
        except (ValueError, RecursionError, NotUnderstood) as error:
            return self._complain(envelope, envelope.metadata.get("reply-with", ""), error)
        # The facilitator only passes an answer on, so a large one can stay where it is.
        if isinstance(message.content, Stored) and not (
            self.name == FACILITATOR and message.in_reply_to
        ):
            self.in_background(self._open_stored(envelope, message, message.content.digest))
        else:
            self._take(envelope, message)
        return None

    async def _open_stored(self, envelope: Envelope, message: Message, digest: str) -> None:
        if (label := (message.sender, message.in_reply_to or message.reply_with)) in self._arriving:
            return None
        self._arriving.add(label)
        try:
            content = stored_content(await self.content(digest))
        except (ValueError, MaestError) as error:
            if message.in_reply_to not in self._awaited:
                return self._complain(envelope, message.reply_with, error)
            content = Reason(text=f"the answer cannot be read: {_complaint(error)}")
        finally:
            self._arriving.discard(label)
        return self._take(envelope, message.model_copy(update={"content": content}))

    def _take(self, envelope: Envelope, message: Message) -> None:
        if message.sender not in self.society.members:
            self.society.transcribe(message)
        try:
            self.dispatch(message)
        except (ValueError, NotUnderstood) as error:
            self._complain(envelope, message.reply_with, error)
        except UsageError as error:
            self.reply(message, "refuse", Reason(text=str(error), usage=True))
        except Exception as error:
            self.society.fail(self.name, error)

    def dispatch(self, message: Message) -> None:
        receiver, future = self._awaited.get(message.in_reply_to, ("", None))
        if future and message.sender == receiver:
            if not future.done():
                future.set_result(message)
        elif message.performative not in _ANSWERS or not message.in_reply_to:
            if message.performative != "not-understood":
                self.hear(message)
        else:
            self.hear_answer(message)

    def hear_answer(self, message: Message) -> None:
        """An answer that this agent does not await, or no longer."""

    def _complain(self, envelope: Envelope, label: str, error: Exception) -> None:
        # Answering an answer could go on for ever.
        if envelope.metadata.get("performative") != "not-understood":
            reason = Reason(text=_complaint(error))
            self.tell(envelope.sender, "not-understood", reason, in_reply_to=printable(label, 100))


def _complaint(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return printable(f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}")
    return printable(str(error)) or "this agent has no use for such a message"
