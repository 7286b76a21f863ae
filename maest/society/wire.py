"""A message as an XMPP stanza: the ACL fields as SPADE metadata, the content as the body."""

from __future__ import annotations

import functools
import json
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import Field, TypeAdapter
from spade.message import Message as Stanza

from ..ontology import kqml
from ..ontology.messages import Content, Message, Stored
from ..store.blobs import Blobs
from .link import DOMAIN

LARGEST_BODY = 64 << 10
# Well before that, a content is quicker to pass by its hash than as XML.
_LARGEST_INLINE = 8 << 10
_FIELDS = (
    "performative",
    "force",
    "protocol",
    "ontology",
    "conversation_id",
    "reply_with",
    "in_reply_to",
)


@functools.cache
def _contents() -> TypeAdapter[Content]:
    return TypeAdapter(Annotated[Content, Field(discriminator="kind")])


def to_stanza(message: Message, blobs: Blobs) -> Stanza:
    body = message.content.model_dump_json()
    if len(body) > _LARGEST_INLINE:
        body = Stored(digest=blobs.put(body.encode())).model_dump_json()
    elif not body.isascii():
        # Some characters end an XMPP stream, and others are changed by it.
        body = json.dumps(json.loads(body))
    fields = {name.replace("_", "-"): getattr(message, name) for name in _FIELDS}
    # A JID's resource could not hold every test's id.
    host, _, guest = message.receiver.partition("/")
    fields["guest"] = quote(guest)
    return Stanza(
        to=f"{host}@{DOMAIN}",
        body=body,
        metadata={"language": "json", **{name: value for name, value in fields.items() if value}},
    )


def from_stanza(stanza: Stanza, blobs: Blobs, opens_answers: bool) -> Message:
    """Raises ValueError. The sender is the one that the server vouches for, whatever is claimed."""
    body = stanza.body or ""
    if len(body) > LARGEST_BODY:
        raise ValueError(f"a message may have {LARGEST_BODY} characters; send more by content hash")
    if stanza.get_metadata("language") == "json":
        stated = {name: stanza.get_metadata(name.replace("_", "-")) for name in _FIELDS}
        fields = {name: value for name, value in stated.items() if value}
        fields["content"] = _contents().validate_json(body)
    else:
        fields = dict(kqml.loads(body))
    if isinstance(fields["content"], Stored) and (opens_answers or not fields.get("in_reply_to")):
        fields["content"] = _contents().validate_json(blobs.get(fields["content"].digest))
    guest = unquote(stanza.get_metadata("guest") or "")
    receiver = f"{stanza.to.user}/{guest}" if guest else stanza.to.user
    return Message.model_validate(fields | {"sender": stanza.sender.user, "receiver": receiver})
