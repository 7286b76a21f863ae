"""A message as an XMPP stanza: the ACL fields as SPADE's metadata, the content as the body."""

from __future__ import annotations

import functools
import json
import zlib
from typing import Annotated, NamedTuple
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from pydantic import Field, TypeAdapter

from ..cluster.addresses import jid_of, name_of
from ..ontology import kqml
from ..ontology.messages import Content, Message, Stored
from ..ontology.transfer import LARGEST_CONTENT
from ..store.blobs import Blobs

LARGEST_BODY = 64 << 10
# Escaped for XML, even a body of nothing but `&` then stays within a server's 256 KiB.
_LARGEST_INLINE = 50_000
_FIELDS = "performative force protocol ontology conversation-id reply-with in-reply-to".split()  # noqa: SIM905
_FORM, _TITLE = "jabber:x:data", "spade:x:metadata"


class Envelope(NamedTuple):
    """SPADE's message, which its own classes take ten times as long to write and read."""

    sender: str
    receiver: str
    body: str
    metadata: dict[str, str]

    def xml(self) -> str:
        fields = "".join(
            f"<field var='{name}' type='text-single'><value>{escape(value)}</value></field>"
            for name, value in self.metadata.items()
        )
        return (
            f"<message type='chat' to='{jid_of(self.receiver)}'><body>{escape(self.body)}</body>"
            f"<x xmlns='{_FORM}' type='form'><title>{_TITLE}</title>{fields}</x></message>"
        )

    @classmethod
    def read(cls, stanza: Element) -> Envelope:
        """The sender is the one that the server vouches for, whatever the body claims."""
        metadata = {
            field.get("var", ""): field.findtext(f"{{{_FORM}}}value", "")
            for form in stanza.findall(f"{{{_FORM}}}x")
            if form.findtext(f"{{{_FORM}}}title") == _TITLE
            for field in form.findall(f"{{{_FORM}}}field")
        }
        sender, receiver = name_of(stanza.get("from", "")), name_of(stanza.get("to", ""))
        return cls(sender, receiver, stanza.findtext("{jabber:client}body", ""), metadata)


@functools.cache
def _contents() -> TypeAdapter[Content]:
    return TypeAdapter(Annotated[Content, Field(discriminator="kind")])


def sealed(message: Message, blobs: Blobs) -> tuple[Envelope, str]:
    """Also the hash of a content that is too large to go with it."""
    body, digest = message.content.model_dump_json(), ""
    if len(body) <= _LARGEST_INLINE and not body.isascii():
        # Some characters end an XMPP stream, and others are changed by it.
        body = json.dumps(json.loads(body))
    if len(body) > _LARGEST_INLINE:
        body = Stored(
            digest=(digest := blobs.put(zlib.compress(body.encode(), 1)))
        ).model_dump_json()
    # A JID's resource could not hold every test's id.
    host, _, guest = message.receiver.partition("/")
    fields = {name: getattr(message, name.replace("-", "_")) for name in _FIELDS}
    fields |= {"language": "json", "guest": quote(guest)}
    metadata = {name: value for name, value in fields.items() if value}
    return Envelope(message.sender, host, body, metadata), digest


def stored_content(data: bytes) -> Content:
    """Raises ValueError."""
    try:
        return _contents().validate_json(zlib.decompressobj().decompress(data, LARGEST_CONTENT))
    except zlib.error as error:
        raise ValueError(f"a stored content is JSON compressed with zlib: {error}") from None


def opened(envelope: Envelope) -> Message:
    """Raises ValueError."""
    sender, receiver, body, metadata = envelope
    if len(body) > LARGEST_BODY:
        raise ValueError(
            f"a message may have {LARGEST_BODY:,} characters, and this has {len(body):,};"
            " send more by content hash"
        )
    if metadata.get("language") == "json":
        stated = {name.replace("-", "_"): metadata[name] for name in _FIELDS if metadata.get(name)}
        fields = {**stated, "content": _contents().validate_json(body)}
    else:
        fields = dict(kqml.loads(body))
    if guest := unquote(metadata.get("guest", "")):
        receiver = f"{receiver}/{guest}"
    return Message.model_validate(fields | {"sender": sender, "receiver": receiver})
