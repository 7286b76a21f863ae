"""Says what the death of a C call amounts to: a fault, a doubt, or nothing."""

from __future__ import annotations

import itertools
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.breaches import DOUBTFUL
from ...core.cases import Steps
from ...core.kinds import Function, Kind
from ...core.text import printable
from .layout import items_of

_MEMORY = {
    "heap-buffer-overflow": "{}s outside a buffer",
    "stack-buffer-overflow": "{}s outside a local array",
    "stack-buffer-underflow": "{}s outside a local array",
    "dynamic-stack-buffer-overflow": "{}s outside a local array",
    "global-buffer-overflow": "{}s outside a global array",
    "use-after-poison": "{}s outside a buffer",
    "heap-use-after-free": "{}s memory that has been freed",
    "stack-use-after-return": "{}s a local of a function that has returned",
    "stack-use-after-scope": "{}s a local whose block has ended",
    "double-free": "frees memory twice",
    "bad-free": "frees what was not allocated",
    "negative-size-param": "passes a negative size",
    "null": "dereferences a null pointer",
    "wild": "dereferences an invalid pointer",
    "stack-overflow": "overflows the stack",
}
_TOO_MUCH = ("out_of_memory", "allocation-size-too-big", "out-of-memory", "calloc-overflow")
# In the messages of UBSan.
_ABOUT_MEMORY = re.compile(
    "out of bounds|null pointer|insufficient space|pointer index|misaligned", re.IGNORECASE
)
_LAST_ADDRESS = 1 << 32


class Death(NamedTuple):
    """`stack` has the files and lines in the program, innermost first."""

    kind: str
    detail: str
    allocated: int = 0
    stack: tuple[tuple[str, int], ...] = ()
    is_recursive: bool = False


class Finding(NamedTuple):
    oracle: str
    headline: str
    actual: str
    grade: int = 0
    evidence: str = ""


class Coroner:
    def __init__(self, driver: str, definitions: list[dict[str, Any]]) -> None:
        self._driver, self._definitions = driver, definitions
        self._places: dict[int, tuple[str, int] | None] = {}
        self._lookup: subprocess.Popen[str] | None = None

    def definition_at(self, place: tuple[str, int]) -> dict[str, Any] | None:
        own = (d for d in self._definitions if d["file"] == place[0])
        return next((d for d in own if d["lines"][0] <= place[1] <= d["lines"][1]), None)

    def death(self, letter: str, data: bytes) -> Death:
        if letter == "K":
            status = os.waitstatus_to_exitcode(int.from_bytes(data, "little"))
            if status == -signal.SIGSYS:
                return Death(
                    "blocked", "start a process, use the network, or remove or move a file"
                )
            return Death("exited", f"end the process with status {status}")
        kind, detail, file, line, allocated, frames = map(os.fsdecode, data.split(b"\0"))
        stated = [(os.path.normpath(file), int(line))] * bool(file)
        addresses = (
            [int(frame, 16) for frame in frames.split()]
            if kind not in (*_TOO_MUCH, "beyond", "retired")
            else []
        )
        # After a signal, the first frame below the handler's is the instruction itself.
        is_signal = kind in ("null", "wild", "stack-overflow", "timed_out")
        own = (
            a - (not is_signal or at != 3) for at, a in enumerate(addresses) if a < _LAST_ADDRESS
        )
        stack = [
            place
            for place in (*stated, *map(self._place, own))
            if place and self.definition_at(place)
        ]
        return Death(
            kind,
            detail,
            int(allocated),
            tuple(dict.fromkeys(stack)),
            len(addresses) - len(set(addresses)) > 2,
        )

    def _place(self, address: int) -> tuple[str, int] | None:
        if address not in self._places:
            pipes: Any = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "errors": "surrogateescape",
            }
            self._lookup = self._lookup or subprocess.Popen(
                ["addr2line", "-e", self._driver], **pipes
            )
            assert self._lookup.stdout
            print(hex(address), file=self._lookup.stdin, flush=True)
            found = re.match(r"(.*):(\d+)", self._lookup.stdout.readline())
            self._places[address] = found and (os.path.normpath(found[1]), int(found[2]))
        return self._places[address]

    def finding(
        self, death: Death, called: list[Function], steps: Steps
    ) -> Finding | tuple[str, str]:
        """Or else the kind and detail of a stop. The last of the `called` is under test."""
        kind, detail = death.kind, printable(re.sub(r"0x[0-9a-f]{6,}", "0x...", death.detail))
        if kind in ("blocked", "exited"):
            return kind, detail
        if kind in _TOO_MUCH:
            return "out_of_memory", "use more memory than a case may"
        if kind in ("beyond", "retired") or self._breaks_precondition(death, called):
            return "invalid", ""
        if kind == "timed_out":
            return Finding("termination", "does not finish", "no result within 1 s")
        if kind == "assertion":
            found = Finding("assertion", "fails an assertion", f"assert({detail}) fails")
        elif kind == "returned":
            found = Finding("memory", f"returns {detail}", detail)
        elif kind == "undefined":
            is_memory = _ABOUT_MEMORY.search(detail)
            found = Finding(
                "memory" if is_memory else "undefined_behaviour",
                "has undefined behaviour",
                detail[:1].lower() + detail[1:],
            )
        else:
            headline = _MEMORY.get(kind, "misuses memory").format(detail)
            found = Finding(
                "memory",
                headline,
                kind.replace("use-after-poison", "heap-buffer-overflow")
                if "-" in kind
                else "SIGSEGV",
            )
        doubts = itertools.chain(_doubts(called, steps, found.oracle), self._misuse(death, called))
        doubt = next(doubts, "")
        return found._replace(grade=DOUBTFUL, evidence=doubt) if doubt else found

    def _misuse(self, death: Death, called: list[Function]) -> Iterator[str]:
        """An assertion that relates a number from the caller to an object's state."""
        owner = death.kind == "assertion" and death.stack and self.definition_at(death.stack[0])
        words = set(re.findall(r"(?<![.>\w])\w+", death.detail))
        for function in called:
            kinds = function.parameters
            if owner and owner["unit"] == function.unit and any(kind.record for kind in kinds):
                for name in (k.name for k in kinds if k.form == "int" and k.name in words):
                    yield f"the assertion may be a condition on {name} that callers must meet"

    def _breaks_precondition(self, death: Death, called: list[Function]) -> bool:
        """An assertion on what the case passed, or on what was passed on from there."""
        owners = [self.definition_at(place) for place in death.stack]
        if death.kind != "assertion" or not owners or not (inner := owners[0]):
            return False
        words = set(re.findall(r"\w+", death.detail))
        places = [at for at, name in enumerate(inner["parameters"]) if name in words]
        for callee, caller in itertools.pairwise(filter(None, owners)):
            name = callee["unit"].rpartition(".")[2]
            places = [caller["relays"].get(f"{name} {place}", -1) for place in places]
        is_about_the_case = places or not owners[1:] or any(function.stubs for function in called)
        return (
            death.stack[0][1] in inner["preconditions"]
            and -1 not in places
            and bool(is_about_the_case)
        )


def _doubts(called: list[Function], steps: Steps, oracle: str) -> Iterator[str]:
    """Why the fault may be the generated call's own."""
    for function, step in zip(called, steps, strict=True):
        kinds = function.parameters
        arrays = [k for k in kinds if k.form == "array" and k.is_writable and k.count != 1]
        for kind in arrays:
            has_records = kind.item and kind.item.form == "struct" and any(k.record for k in kinds)
            if has_records and called.count(function) > 1:
                yield f"each call of {function.bare} may need the same {kind.name}"
            if function.makes and not items_of(kind, step.args[kinds.index(kind)]):
                yield f"{function.bare} may need some {kind.name} to work with"
        sizes = [k.name for k in kinds if k.form == "int"]
        if sizes[1:] and (roomy := [k.name for k in kinds if k.is_guessed and k.form == "array"]):
            yield f"nothing says how {sizes[0]} and {sizes[1]} bear on {roomy[-1]}"
        if function.stubs and oracle != "undefined_behaviour":
            yield f"it ran with a stub for {function.stubs[0]}, which is not defined"
        if (
            function.through >= 0
            and function.result.size
            and function.success is None
            and function is not called[-1]
        ) and (function.result.form != "int" or function.may_fail):
            yield f"{function.bare} may have failed, and nothing says how it would tell"
        for kind in function.parameters:
            if oracle in ("memory", "assertion") and _is_made_up(kind, 0):
                yield f"nothing says what {kind.name} of {function.bare} must be like"


def _is_made_up(kind: Kind, depth: int) -> bool:
    if kind.form == "struct" and not kind.is_guessed:
        has_buffer = any(
            member.form in ("array", "text") and member.count != 1 for member in kind.members
        )
        is_loose = (
            has_buffer
            and any(m.form == "int" for m in kind.members)
            and not any(m.of >= 0 for m in kind.members)
        )
        return (is_loose and any(m.form == "array" for m in kind.members)) or any(
            _is_made_up(m, depth + 1) for m in kind.members
        )
    # Going past the end of a roomy argument is told apart from any other access.
    is_unknown = kind.is_guessed and (bool(depth) or kind.form != "array")
    return is_unknown or bool(
        kind.item and kind.form == "array" and _is_made_up(kind.item, depth + 1)
    )
