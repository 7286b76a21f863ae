"""Waits for the user to change something in the project."""

from __future__ import annotations

import asyncio
import re
from pathlib import Path

import watchfiles

_BY_PRODUCT = re.compile(r"\.maest|\.venv|\.coverage(\..*)?|htmlcov|.*\.log")
# An editor's save is several events, this close together.
_QUIET_MILLISECONDS = 10
_LATE_EVENT_SECONDS = 0.1


class Watcher:
    def __init__(self, root: Path, stopped: asyncio.Event) -> None:
        self._root = root
        self._stopped = stopped
        self._changed = asyncio.Event()
        self._files: set[str] = set()
        self._is_running_tests = True

    async def __aenter__(self) -> Watcher:
        self._watching = asyncio.ensure_future(self._watch())
        await asyncio.sleep(0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watching.cancel()
        await asyncio.gather(self._watching, return_exceptions=True)

    async def _watch(self) -> None:
        usual = watchfiles.DefaultFilter()

        def matters(change: watchfiles.Change, path: str) -> bool:
            inside = Path(path).relative_to(self._root)
            return usual(change, str(inside)) and not any(map(_BY_PRODUCT.fullmatch, inside.parts))

        try:
            async for changes in watchfiles.awatch(
                self._root, watch_filter=matters, step=_QUIET_MILLISECONDS, stop_event=self._stopped
            ):
                # What the tests themselves write must not start them again, and again.
                if not self._is_running_tests or any(path.endswith(".py") for _, path in changes):
                    self._files.update(path for _, path in changes)
                    self._changed.set()
        finally:
            self._changed.set()

    async def next_changes(self) -> list[str]:
        """The files that have changed; none once stopped."""
        loop = asyncio.get_running_loop()
        settling = loop.call_later(_LATE_EVENT_SECONDS, setattr, self, "_is_running_tests", False)
        await self._changed.wait()
        settling.cancel()
        self._changed.clear()
        self._is_running_tests = True
        if self._watching.done():
            self._watching.result()
        files, self._files = sorted(self._files), set()
        return [] if self._stopped.is_set() else files
