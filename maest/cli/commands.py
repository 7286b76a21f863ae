"""What each command does. Each returns the exit status."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

from .. import api
from ..core.errors import UsageError
from ..core.text import counted, printable
from ..ontology import kqml
from ..ontology.messages import Message
from ..ontology.report import Report
from ..reports import json_file, terminal
from ..store.jobs import Jobs
from .progress import progress_display


def test(options: Namespace) -> int:
    if options.json:
        json_file.check_destination(Path(options.json))
    with progress_display(plain=options.trace) as show:
        result = api.test(
            *options.targets,
            budget=options.budget,
            out=options.out,
            python=options.python,
            jobs=options.jobs,
            seed=options.seed,
            env=options.env,
            read=options.read,
            unconfined=options.unconfined,
            on_progress=show,
            on_message=_trace if options.trace else None,
        )
    _deliver(result, options)
    return result.exit_status


def _trace(message: Message) -> None:
    print(kqml.dumps(message, most_items=3), file=sys.stderr)


def _deliver(result: Report, options: Namespace) -> None:
    try:
        if options.json:
            json_file.write(result, Path(options.json))
    finally:
        terminal.show(result)


def jobs(options: Namespace) -> int:
    if options.last < 1:
        raise UsageError(f"--last is {options.last}: it should be 1 or more")
    records = Jobs(Path.cwd()).latest(options.last)
    for record in records:
        outcome = "running, or ended without a report"
        if result := record.report:
            outcome = (
                f"{counted(len(result.units), 'unit')}, {counted(len(result.faults), 'fault')}"
            )
            outcome += ", interrupted" if result.interrupted else ""
        targets = printable(" ".join(record.targets)) or "(the project)"
        print(f"{record.id}  {record.started.astimezone():%Y-%m-%d %H:%M}  {targets}  {outcome}")
    if not records:
        print("No jobs yet; start one with `maest test`.")
    return 0


def report(options: Namespace) -> int:
    if options.json:
        json_file.check_destination(Path(options.json))
    found = Jobs(Path.cwd()).latest(1, options.job, finished=True)
    if not found or not (result := found[0].report):
        which = f"job {options.job}" if options.job else "job"
        raise UsageError(f"no finished {which} in this folder; `maest jobs` lists them")
    _deliver(result, options)
    return 0
