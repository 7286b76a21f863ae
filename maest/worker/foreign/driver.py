"""The C driver, from the outside. `languages/c/runtime.c` is its other end.

A request is four numbers (flags, cases, milliseconds for each, bytes) and the cases, each after its
length. A record is three numbers (its letter, the case, bytes) and its data:

| N | The case reached something new      | L | It did not free all that it allocated       |
| O | What it gave                        | A | A stub asks for a result, and waits for it  |
| G | Its goals                           | D | How it died, in the child's own words       |
| W | A comparison that it may get past   | K | The status of a child that could not say    |
| E | The end of the batch                | T | It ran too long for a hasty batch           |
"""

from __future__ import annotations

import os
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence

SHOW, CAREFUL, RETIRE, _STUB, FORGET, HASTY = 1, 2, 4, 8, 16, 32
_REQUEST, _RECORD, _LENGTH = struct.Struct("4I"), struct.Struct("3I"), struct.Struct("I")
_OPTIONS = (
    "detect_leaks=0:symbolize=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_sigill=0"
    ":use_sigaltstack=0:quarantine_size_mb=16:malloc_context_size=0:max_allocation_size_mb=48"
    ":detect_stack_use_after_return=1:max_malloc_fill_size=65536:detect_odr_violation=0"
)

Record = tuple[str, int, bytes]


class Driver:
    def __init__(self, path: str, seccomp: bytes) -> None:
        (requests, self._requests), (replies, written) = os.pipe(), os.pipe()
        self._process = subprocess.Popen(
            [path, str(requests), str(written)],
            env=os.environ | {"ASAN_OPTIONS": _OPTIONS, "UBSAN_OPTIONS": "symbolize=0"},
            pass_fds=[requests, written],
        )
        os.close(requests)
        os.close(written)
        self._replies = open(replies, "rb")  # noqa: SIM115
        self.answer: Callable[[bytes], bytes] = lambda _: bytes(16)
        self._stubbed, self._is_told = b"", True
        self._send(_LENGTH.pack(len(seccomp)) + seccomp)
        self._record()

    def _send(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._requests, data) :]

    def _record(self) -> Record:
        if len(head := self._replies.read(_RECORD.size)) < _RECORD.size:
            raise RuntimeError(f"the driver ended with status {self._process.wait()}")
        letter, case, size = _RECORD.unpack(head)
        return chr(letter), case, self._replies.read(size) if size else b""

    def stub(self, flags: bytes) -> None:
        """By function, whether a stub answers for it."""
        if flags != self._stubbed and any(flags + self._stubbed):
            self._stubbed, self._is_told = flags, False

    def retire(self) -> None:
        """The next case runs in a fresh process."""
        self._send(_REQUEST.pack(RETIRE, 0, 0, 0))
        self._record()
        self._is_told = not self._stubbed

    def run(self, cases: Sequence[bytes], flags: int, seconds: float) -> Iterator[Record]:
        """Up to the first that dies. It must be read to its end."""
        if not self._is_told:
            self._send(_REQUEST.pack(_STUB, 0, 0, len(self._stubbed)) + self._stubbed)
            self._is_told = bool(self._record())
        data = b"".join([_LENGTH.pack(len(case)) + case for case in cases])
        self._send(_REQUEST.pack(flags, len(cases), int(seconds * 1000), len(data)) + data)
        while (record := self._record())[0] != "E":
            if record[0] == "A":
                self._send(self.answer(record[2]))
                continue
            yield record
            if record[0] in "DK":
                self._is_told = not self._stubbed
                return
