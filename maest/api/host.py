"""Runs a society on its own thread, so the caller may have an event loop, and gets Ctrl-C."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

_POLL_SECONDS = 0.05

T = TypeVar("T")


def host(main: Callable[[asyncio.Event], Awaitable[T]], patience: int = 1) -> T:
    """So many Ctrl-Cs only set the event that `main` gets; the next cancels it, and is raised."""
    interrupts = 0

    async def supervise() -> list[T]:
        interrupted = asyncio.Event()
        running = asyncio.ensure_future(main(interrupted))
        while not running.done() and interrupts <= patience:
            if interrupts:
                interrupted.set()
            await asyncio.wait([running], timeout=_POLL_SECONDS)
        if running.cancel():
            await asyncio.gather(running, return_exceptions=True)
            return []
        return [running.result()]

    with concurrent.futures.ThreadPoolExecutor(1, "maest") as thread:
        future = thread.submit(asyncio.run, supervise())
        (running := threading.Lock()).acquire()
        future.add_done_callback(lambda _: running.release())
        while not future.done():
            try:
                # A signal that the kernel gives to another thread is seen only once this one wakes.
                running.acquire(timeout=_POLL_SECONDS)
            except KeyboardInterrupt:
                interrupts += 1
    if results := future.result():
        return results[0]
    raise KeyboardInterrupt
