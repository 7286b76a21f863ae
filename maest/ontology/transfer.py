"""How contents move by their hash: in pieces, to and from the facilitator's store."""

from __future__ import annotations

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from .model import Model

LARGEST_CONTENT = 256 << 20
# Of data in one message, before base64; and of spans or hashes in one.
LARGEST_LOAD, MOST_SPANS, MOST_DIGESTS = 30_000, 60, 600

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Size = Annotated[int, Field(ge=0, le=LARGEST_CONTENT)]


class Span(NamedTuple):
    """A part of the content that has this SHA-256 and this size."""

    digest: Digest
    size: _Size
    start: _Size
    length: Annotated[int, Field(ge=0, le=LARGEST_LOAD)]


class Locate(Model):
    """Answered by `Sizes`."""

    kind: Literal["locate"] = "locate"
    digests: tuple[Digest, ...] = Field(max_length=MOST_DIGESTS)


class Sizes(Model):
    """-1 for a content that the store does not have."""

    kind: Literal["sizes"] = "sizes"
    sizes: tuple[int, ...]


class Fetch(Model):
    """Answered by `Pieces`."""

    kind: Literal["fetch"] = "fetch"
    spans: tuple[Span, ...] = Field(max_length=MOST_SPANS)


class Pieces(Model):
    """`data` is the spans' bytes, joined, in base64. The store answers it by `Sizes`."""

    kind: Literal["pieces"] = "pieces"
    spans: tuple[Span, ...] = Field(max_length=MOST_SPANS)
    data: str
