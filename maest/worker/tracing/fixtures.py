"""A shared fixture is made once and taken down once, for all the tests that use it."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from .state import State

Scope = Callable[[Callable[[list[str]], object]], AbstractContextManager[None]]


class Fixtures:
    def __init__(self, scope: Scope, shared: set[str]) -> None:
        self._scope = scope
        self._shared = shared
        # By name: what each took to make and to take down, and the dependencies of its users.
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._users: dict[str, list[set[str]]] = defaultdict(list)
        self._states: dict[str, State] = {}

    @contextlib.contextmanager
    def setting_up(self, definition: Any, request: Any) -> Iterator[None]:
        name, teardown = definition.argname, contextlib.ExitStack()
        keys = self._keys[name]

        def torn_down(seen: list[str]) -> None:
            # The users of a session's fixture are in batches that have ended.
            is_lasting = definition.scope == "session"
            for user in [self._shared] if is_lasting else [keys, *self._users[name]]:
                user.update(seen)

        # Finalizers run in reverse, so these two enclose the fixture's own.
        definition.addfinalizer(teardown.close)
        with self._scope(keys.update):
            yield
        definition.addfinalizer(lambda: teardown.enter_context(self._scope(torn_down)))
        keys.update(*self.made_by([other for other in request.fixturenames if other != name]))

    def watch(self, name: str, value: Any) -> None:
        self._states[name] = State({name: value})

    def made_by(self, names: list[str]) -> list[set[str]]:
        return [self._keys[name] for name in names if name in self._keys]

    def used(self, names: list[str], keys: set[str]) -> None:
        """By a test with these dependencies, which may have left something in a fixture's value."""
        for name in self._keys.keys() & names:
            self._users[name].append(keys)
            if name in self._states and self._states[name].changes():
                self._keys[name] |= keys

    def end_batch(self) -> None:
        self._users.clear()
