"""Reads the command line, and turns every way of ending into a message and an exit status."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import select
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from ..core.errors import MaestError, UsageError
from .options import parser as make_parser

_LOCAL_JOBS = "test", "run", "mutate", "analyze", "risk"
_STORING = "test", "run", "mutate", "record"


def options_of(arguments: list[str]) -> argparse.Namespace:
    parser = make_parser()
    runs_pytest = arguments[:1] in (["run"], ["mutate"])
    split = arguments.index("--") if runs_pytest and "--" in arguments else len(arguments)
    options, extra = parser.parse_known_args(arguments[:split])
    # argparse takes positional arguments from one place only; they may follow options too.
    listed = {
        "test": "targets",
        "analyze": "targets",
        "mutate": "targets",
        "run": "pytest_arguments",
        "record": "files",
        "check-tester": "targets",
    }.get(options.command)
    if extra and (not listed or any(word.startswith("-") for word in extra)):
        hint = "; pytest's own go after --" * runs_pytest
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    if listed:
        setattr(options, listed, [*getattr(options, listed, ()), *extra])
    options.pytest_arguments = [*getattr(options, "pytest_arguments", ()), *arguments[split + 1 :]]
    return options


def main(arguments: Sequence[str]) -> int:
    options = options_of(list(arguments))
    try:
        from ..store.scratch import own_scratch
        from . import cluster_commands, commands, outputs

        outputs.check_destinations(options)
        name = options.command.replace("-", "_")
        if name in _STORING:
            outputs.announce_state()
        command = getattr(commands, name, None) or getattr(cluster_commands, name)
        with own_scratch() if name in _LOCAL_JOBS else contextlib.nullcontext():
            status: int = command(options)
    except UsageError as error:
        return _ending(f"maest: {error}", 2)
    except KeyboardInterrupt:
        return _ending("maest: interrupted", 130)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        # pytest has the same output, and ends when nobody reads it.
        if isinstance(error, MaestError) and _is_unread():
            return 128 + signal.SIGPIPE
        cause = error if isinstance(error, MaestError | OSError) else traceback.format_exc()
        return _ending(f"maest failed, which says nothing about your code: {cause}", 3)
    return status


def _ending(message: str, status: int) -> int:
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr)
    return status


def _is_unread() -> bool:
    """Whether standard output is a pipe whose reader has gone."""
    (poll := select.poll()).register(1, 0)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def run() -> NoReturn:
    # Collecting during the imports, and tearing them down at the end, would cost half a second.
    gc.set_threshold(300_000)
    # A CI system that stops the job gets the results so far too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    status = main(sys.argv[1:])
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
