"""Answers requests, one JSON line each, on what were standard input and output."""

from __future__ import annotations

import gc
import json
import os
import traceback
from collections.abc import Callable
from typing import Any

from ..core.cases import encode
from .confinement import kernel
from .forks import Forks
from .session import Session


def serve(make_session: Callable[[Forks], object] = Session) -> None:
    kernel.die_with_parent()
    # Reading a program makes many objects and no garbage.
    gc.set_threshold(20_000)
    private = [kernel.out_of_the_way(os.dup(descriptor)) for descriptor in (0, 1)]
    for descriptor in (0, 1, 2):
        os.dup2(null := os.open(os.devnull, os.O_RDWR), descriptor)
        os.close(null)

    with open(private[0], "rb") as requests, open(private[1], "w") as replies:

        def send(message: dict[str, Any]) -> None:
            replies.write(encode(message) + "\n")
            replies.flush()

        def kill(child: int) -> None:
            """A confined worker cannot signal, so its parent does it, and says when it has."""
            send({"kill": child})
            requests.readline()

        session = make_session(Forks(kill, private))
        for line in requests:
            request = json.loads(line)
            try:
                send({"result": getattr(session, request["do"])(**request["with"])})
            except Exception:
                send({"error": traceback.format_exc()})
    # Threads and exit handlers of the code under test must not keep the worker alive.
    os._exit(0)
