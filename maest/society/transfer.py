"""Moves contents between this machine and the facilitator's store, within ordinary messages.

So they are as private as the messages are, and need no other port or password.
"""

from __future__ import annotations

import asyncio
import base64
import hashlib
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..core.errors import MaestError
from ..ontology.transfer import (
    LARGEST_CONTENT,
    LARGEST_LOAD,
    MOST_DIGESTS,
    MOST_SPANS,
    Fetch,
    Locate,
    Pieces,
    Sizes,
    Span,
)
from ..store.blobs import Blobs

_AT_ONCE, _ROUNDS = 8, 4
_ABANDONED_SECONDS = 120

T = TypeVar("T")
Ask = Callable[[Locate | Fetch | Pieces], Awaitable[Any]]


def _loads(sizes: Mapping[str, int]) -> Iterator[tuple[Span, ...]]:
    load: list[Span] = []
    room = LARGEST_LOAD
    for digest, size in sizes.items():
        for start in range(0, size or 1, LARGEST_LOAD):
            length = min(size - start, LARGEST_LOAD)
            if length > room or len(load) == MOST_SPANS:
                yield tuple(load)
                load, room = [], LARGEST_LOAD
            load.append(Span(digest, size, start, length))
            room -= length
    if load:
        yield tuple(load)


async def _each(items: Iterable[T], do: Callable[[T], Awaitable[None]]) -> None:
    waiting = iter(items)

    async def lane() -> None:
        for item in waiting:
            await do(item)

    lanes = [asyncio.ensure_future(lane()) for _ in range(_AT_ONCE)]
    try:
        await asyncio.gather(*lanes)
    finally:
        for running in lanes:
            running.cancel()


def pieces_of(spans: tuple[Span, ...], blobs: Blobs) -> Pieces:
    """Raises ValueError."""
    if sum(span.length for span in spans) > LARGEST_LOAD:
        raise ValueError(f"a message may carry {LARGEST_LOAD:,} bytes")
    data = b"".join(blobs.get(span.digest, span.start, span.length) for span in spans)
    return Pieces(spans=spans, data=base64.b64encode(data).decode())


@dataclass
class _Partial:
    pieces: dict[int, bytes] = field(default_factory=dict)
    size: int = 0
    touched: float = 0.0


class Assembly:
    """Joins one sender's pieces, and keeps each content that turns out to have its hash."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._partial: dict[str, _Partial] = {}

    def take(self, pieces: Pieces) -> None:
        """Raises ValueError."""
        data, place = base64.b64decode(pieces.data, validate=True), 0
        for digest, size, start, length in pieces.spans:
            partial = self._partial.setdefault(digest, _Partial())
            piece, place = data[place : place + length], place + length
            partial.size += len(piece) - len(partial.pieces.get(start, b""))
            partial.pieces[start], partial.touched = piece, time.monotonic()
            if partial.size >= size:
                whole = b"".join(piece for _, piece in sorted(partial.pieces.items()))
                del self._partial[digest]
                if hashlib.sha256(whole).hexdigest() != digest:
                    raise ValueError(f"what was sent does not have the hash {digest}")
                self._blobs.put(whole)
        if sum(partial.size for partial in self._partial.values()) > 2 * LARGEST_CONTENT:
            self._partial.clear()
            raise ValueError("too much has been sent that is not yet whole")

    def is_unfinished(self) -> bool:
        oldest = time.monotonic() - _ABANDONED_SECONDS
        self._partial = {d: p for d, p in self._partial.items() if p.touched > oldest}
        return bool(self._partial)


async def _located(ask: Ask, digests: list[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}

    async def locate(start: int) -> None:
        some = tuple(digests[start : start + MOST_DIGESTS])
        sizes.update(zip(some, (await ask(Locate(digests=some))).sizes, strict=True))

    await _each(range(0, len(digests), MOST_DIGESTS), locate)
    return sizes


async def upload(ask: Ask, blobs: Blobs, digests: Iterable[str]) -> int:
    """Sends those that the store lacks, and says how many bytes that took."""
    missing, sent = list(dict.fromkeys(digests)), 0

    async def send(spans: tuple[Span, ...]) -> None:
        nonlocal sent
        answer: Sizes = await ask(pieces_of(spans, blobs))
        sent += sum(span.length for span in spans)
        for span, size in zip(spans, answer.sizes, strict=True):
            if size >= 0:
                sizes.pop(span.digest, None)

    if len(missing) != 1 or blobs.size(missing[0]) > LARGEST_LOAD:
        missing = [digest for digest, size in (await _located(ask, missing)).items() if size < 0]
    sizes = {digest: blobs.size(digest) for digest in missing}
    if max(sizes.values(), default=0) > LARGEST_CONTENT:
        raise MaestError(f"a content is past the limit of {LARGEST_CONTENT >> 20} MB")
    # A store that restarts forgets what was not yet whole.
    for _ in range(_ROUNDS):
        await _each(_loads(dict(sizes)), send)
        if not sizes:
            return sent
    raise MaestError("the cluster's store does not keep what it is sent")


async def download(ask: Ask, blobs: Blobs, digests: Iterable[str]) -> None:
    sizes = await _located(ask, [d for d in dict.fromkeys(digests) if blobs.size(d) < 0])
    if absent := [digest for digest, size in sizes.items() if size < 0]:
        raise MaestError(f"the cluster's store has no content with the hash {absent[0]}")
    assembly = Assembly(blobs)

    async def fetch(spans: tuple[Span, ...]) -> None:
        assembly.take(await ask(Fetch(spans=spans)))

    await _each(_loads(sizes), fetch)
