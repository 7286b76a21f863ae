"""Turns a case into the driver's instructions, and reads back what it gave."""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...core.cases import Node, Steps
from ...core.kinds import Function, Kind
from . import layout
from .layout import NUMBERS, Invalid

_BLOB, _LINK, _CALL, _SHOW = (struct.Struct(f"=c{rest}") for rest in ("II", "III", "IB", "II"))
_INTEGER, _FLOAT, _GUARD = struct.Struct("=BQ"), struct.Struct("=Bd"), struct.Struct("=cBq")
_MASK = (1 << 64) - 1
# Of a buffer of no stated size, and of any other.
_SHOWN_OF_ROOM, _MOST_SHOWN = 64, 1024
_HELPERS = {"path": 0, "file": 1}


class Outcome(NamedTuple):
    """Of one step: its result, and by parameter what it left in a buffer."""

    result: Any
    left: dict[int, Any]


class Lowering:
    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions
        # For functions of numbers alone, one call packs a whole case.
        self._plain = {
            name: (
                struct.Struct("=cIB" + "".join(f"x{_code(k)}" for k in f.parameters) + "c"),
                b"T" if f.result.form == "text" else b"R",
                [(k.low, k.high) for k in f.parameters],
            )
            for name, f in functions.items()
            if all(k.form == "int" and not (k.avoids_zero or k.is_small) for k in f.parameters)
            and f.result.form != "struct"
            and not f.opener
        }

    def code(self, steps: Steps) -> bytes:
        """Raises `Invalid`."""
        try:
            if len(steps) == 1 and (plain := self._plain.get(steps[0].name)):
                args: Any = steps[0].args
                for number, (low, high) in zip(args, plain[2], strict=True):
                    if not low <= number <= high:
                        raise Invalid
                return plain[0].pack(
                    b"C", self._functions[steps[0].name].number, len(args), *args, plain[1]
                )
            return _Code(self._functions, steps).data()
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, struct.error):
            raise Invalid from None

    def outcomes(self, steps: Steps, shown: bytes) -> list[Outcome]:
        """Fewer than the steps, if an object could not be made."""
        found, at = [], 0

        def take(size: int) -> bytes:
            nonlocal at
            return shown[at : (at := at + size)]

        def sized() -> bytes | None:
            size = int.from_bytes(take(4), "little", signed=True)
            return None if size < 0 else take(size)

        for step in steps:
            function, result = self._functions[step.name], None
            if at >= len(shown):
                break
            if (kind := function.result).form == "text":
                result = None if (text := sized()) is None else text.decode("latin-1")
            elif kind.form == "struct":
                result = layout.read(kind, sized() or bytes(kind.size))
            elif data := take(8):
                result = struct.unpack("d" if kind.form == "float" else _code(kind), data)[0]
            values = layout.resolved(function.parameters, step.args)
            left = {
                place: layout.read_items(own, sized() or b"")
                for place, own in _outputs(function, values)
            }
            found.append(Outcome(bool(result) if kind.form == "zero" else result, left))
        return found


def _code(kind: Kind) -> str:
    return "Q" if kind.code == "Q" else "q"


def _outputs(function: Function, values: list[Any]) -> Iterator[tuple[int, Kind]]:
    for place, kind in enumerate(function.parameters):
        if kind.is_writable and kind.form in ("array", "text") and values[place] is not None:
            yield place, kind


@functools.lru_cache(2000)
def _contents(kind: Kind, value: Any, size: int) -> tuple[bytearray, list[Any]]:
    """A variant of a case has most of its values."""
    assert kind.item
    given = len(layout.given_items(kind, value))
    memory, pointers = bytearray(min(size, given * kind.item.size)), list[Any]()
    layout.contents(kind, value, 0, memory, pointers)
    return memory, pointers


class _Code:
    def __init__(self, functions: Mapping[str, Function], steps: Steps) -> None:
        self._parts: list[bytes] = []
        self._slots = 0
        # By step: the struct that it makes, and the argument that passes it.
        self._objects: dict[int, tuple[str, bytes]] = {}
        opened: set[str] = {""}
        for index, step in enumerate(steps):
            if (function := functions[step.name]).opener not in opened or len(step.args) != len(
                function.parameters
            ):
                raise Invalid
            opened.add(step.name)
            self._call(function, step, index)

    def data(self) -> bytes:
        if self._slots > 4000:
            raise Invalid
        return b"".join(self._parts)

    def _slot(self, *parts: bytes) -> int:
        self._parts += parts
        self._slots += 1
        return self._slots - 1

    def _blob(self, size: int, data: bytes | bytearray = b"", is_roomy: bool = False) -> int:
        return self._slot(_BLOB.pack(b"A" if is_roomy else b"B", size, len(data)), bytes(data))

    def _buffer(self, kind: Kind, value: Any) -> int:
        size, is_roomy = layout.size_of(kind, value), kind.is_guessed and not kind.is_owned
        if type(value) is str and kind.is_bytes:
            return self._blob(size, value.encode("latin-1")[:size], is_roomy)
        memory, pointers = _contents(kind, value, size)
        return self._linked(self._blob(size, memory, is_roomy), pointers)

    def _linked(self, slot: int, pointers: list[tuple[int, Kind, Any]]) -> int:
        for offset, kind, value in pointers:
            inner = self._buffer(kind, value)
            self._parts.append(_LINK.pack(b"L", slot, offset, inner))
        return slot

    def _call(self, function: Function, step: Node, index: int) -> None:
        values = layout.resolved(function.parameters, step.args)
        arguments: list[bytes] = []
        slots: dict[int, int] = {}
        for place, (kind, value) in enumerate(zip(function.parameters, values, strict=True)):
            arguments.append(self._argument(kind, value, place, slots, function.parameters))
        if (result := function.result).form == "struct":
            slots[-1] = self._blob(result.size)
            arguments.append(_INTEGER.pack(1, slots[-1]))
        own = self._slot(_CALL.pack(b"C", function.number, len(arguments)), *arguments)
        self._parts.append(
            _SHOW.pack(b"S", slots[-1], result.size)
            if -1 in slots
            else b"T"
            if result.form == "text"
            else b"R"
        )
        for place, kind in _outputs(function, values):
            most = _SHOWN_OF_ROOM if kind.is_guessed else _MOST_SHOWN
            self._parts.append(
                _SHOW.pack(b"S", slots[place], min(layout.size_of(kind, values[place]), most))
            )
        self._note_objects(function, step, index, own, slots)

    def _argument(
        self, kind: Kind, value: Any, place: int, slots: dict[int, int], siblings: list[Kind]
    ) -> bytes:
        form = kind.form
        if form in NUMBERS or form == "callback":
            number = kind.item or Kind("int") if form == "callback" else kind
            layout.check(number, value)
            return (
                _FLOAT.pack(0, value) if number.form == "float" else _INTEGER.pack(0, value & _MASK)
            )
        if form == "end" and (item := siblings[kind.of].item):
            return _INTEGER.pack(1, slots[kind.of] | value * item.size << 16)
        if value is None and form not in ("fresh", "struct"):
            if not kind.is_nullable:
                raise Invalid
            return _INTEGER.pack(0, 0)
        if form == "object":
            record, argument = self._objects[int(value.name)]
            if record != kind.record:
                raise Invalid
            return argument
        if form in _HELPERS:
            given = (
                _INTEGER.pack(1, self._blob(len(value), value.encode("latin-1"))),
                _INTEGER.pack(0, len(value)),
            )
            slots[place] = self._slot(_CALL.pack(b"C", _HELPERS[form], 2), *given)
        elif form == "fresh" and kind.item:
            slots[place] = self._blob(kind.item.size)
        elif form == "struct":
            layout.image(kind, value, 0, memory := bytearray(kind.size), pointers := list[Any]())
            slots[place] = self._linked(self._blob(kind.size, memory), pointers)
        else:
            slots[place] = self._buffer(kind, value)
        return _INTEGER.pack(1, slots[place])

    def _note_objects(
        self, function: Function, step: Node, index: int, own: int, slots: dict[int, int]
    ) -> None:
        """Nothing is done with an object that could not be made, or that has been freed."""
        given = [
            int(a.name)
            for k, a in zip(function.parameters, step.args, strict=True)
            if k.form == "object" and isinstance(a, Node)
        ]
        if len(set(given)) < len(given):
            raise Invalid
        if function.ends or function.renews:
            for made in [
                m for m in given if function.renews or self._objects[m][0] == function.ends
            ][:1]:
                del self._objects[made]
        if function.renews or (function.makes and function.through < 0):
            self._parts.append(_GUARD.pack(b"G", 0, 0))
            self._objects[index] = (
                function.makes or function.parameters[0].record,
                _INTEGER.pack(1, own),
            )
        elif function.makes:
            item, slot = function.parameters[function.through].item, slots[function.through]
            if function.success is not None:
                self._parts.append(_GUARD.pack(b"G", 1, function.success))
            is_indirect = bool(item and item.is_owned)
            self._parts += [struct.pack("=cI", b"N", slot)] * is_indirect
            self._objects[index] = function.makes, _INTEGER.pack(1 + is_indirect, slot)
