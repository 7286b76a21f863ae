"""Reads the command line, and turns every way of ending into a message and an exit status."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from ..core.errors import MaestError, UsageError

_STATUS = (
    "exit status: 0 nothing wrong; 1 faults or failed tests; 2 bad usage or input,"
    " or nothing to test; 3 maest failed or left work undone; 130 interrupted"
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version

        print(f"maest {version('maest')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="maest",
        description="Finds faults in Python code and writes its tests.",
        epilog=_STATUS,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary.capitalize(), epilog=_STATUS
        )

    test = command("test", "generate, run and judge tests")
    option = test.add_argument
    option(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a file, folder, module, package or module:name (default: the project's packages)",
    )
    option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="time for the search (default: by size, up to 60)",
    )
    option("--out", metavar="DIR", help="where tests are written (default: .maest/tests)")
    option(
        "--env", action="append", metavar="NAME", help="let the code see this environment variable"
    )
    option("--read", action="append", metavar="PATH", help="let the code read this file or folder")
    option(
        "--unconfined",
        action="store_true",
        help="run generated calls without the kernel's protection",
    )

    run = command("run", "run the existing suite, likeliest failures first")
    run.usage = "maest run [options] [-- PYTEST_ARGS]"
    option = run.add_argument
    option("--changed", action="store_true", help="leave out tests that nothing can have affected")
    option("--budget", type=float, metavar="SECONDS", help="run the most valuable tests that fit")
    option("-x", "--exitfirst", action="store_true", help="stop at the first real failure")
    option("--watch", action="store_true", help="after each change, run what it may affect")
    option(
        "--replay",
        nargs="?",
        const="",
        metavar="JOB",
        help="repeat a run's order (default: the latest)",
    )
    option("--junit", metavar="FILE", help="also have pytest write JUnit XML")

    record = command("record", "take in JUnit XML, lcov and Cobertura from another runner")
    record.add_argument("files", nargs="+", metavar="FILE")

    prioritize = command("prioritize", "order any runner's tests, from coverage or past results")
    option = prioritize.add_mutually_exclusive_group().add_argument
    option("--coverage", metavar="FILE", help="a matrix of tests by elements, as CSV or npz")
    option(
        "--history",
        metavar="FILE",
        help="CSV of build,test,duration,failed[,changed] (default: this project's results)",
    )
    option = prioritize.add_argument
    option(
        "--algorithm",
        metavar="NAME",
        help="for --coverage: ag (default), literal, ga, additional, total or random",
    )
    option("--replay", action="store_true", help="order each build from the earlier ones only")

    risk = command("risk", "rank modules by how prone they are to faults, and say why")
    option = risk.add_argument
    option("name", nargs="?", metavar="NAME", help="show the agent of this module or test instead")
    option("--metrics", metavar="FILE", help="rank the last release in this CSV, not this project")
    option("--top", type=int, default=20, metavar="N", help="how many to show (default: 20)")

    command("rules", "print the default fuzzy rules, to be edited as maest-rules.toml")

    jobs = command("jobs", "list this project's jobs")
    jobs.add_argument("--last", type=int, default=20, metavar="N", help="how many (default: 20)")

    report = command("report", "show a job's report again")
    report.add_argument(
        "job", nargs="?", default="", metavar="JOB", help="its id (default: the latest)"
    )

    for each in (test, run):
        option = each.add_argument
        option(
            "--python",
            metavar="PATH",
            help="the project's interpreter (default: the active virtual environment, else .venv,"
            " else maest's own)",
        )
        option(
            "--jobs",
            type=int,
            metavar="N",
            help="how many processes work at once (default: every core)",
        )
        option("--trace", action="store_true", help="show the agents' messages on standard error")
    for each in (test, run, prioritize, risk):
        each.add_argument(
            "--seed", type=int, metavar="N", help="for maest's own random choices (default: 0)"
        )
    for each in (prioritize, risk):
        each.add_argument(
            "--fixed-weights", action="store_true", help="do not learn rule weights from the file"
        )
    for each in (run, report):
        each.add_argument(
            "--explain", action="store_true", help="say why each test ran when it did"
        )
    for each in (test, run, record, prioritize, risk, report):
        each.add_argument("--json", metavar="FILE", help="also write the report as JSON")
    return parser


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = _parser()
    split = (
        arguments.index("--") if arguments[:1] == ["run"] and "--" in arguments else len(arguments)
    )
    options, extra = parser.parse_known_args(arguments[:split])
    # argparse takes positional arguments from one place only; they may follow options too.
    listed = {"test": "targets", "run": "pytest_arguments", "record": "files"}.get(options.command)
    if extra and (not listed or any(word.startswith("-") for word in extra)):
        hint = "; pytest's own go after --" if options.command == "run" else ""
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    if listed:
        setattr(options, listed, [*getattr(options, listed, ()), *extra, *arguments[split + 1 :]])
    return options


def main(arguments: Sequence[str]) -> int:
    options = _options(list(arguments))
    try:
        from . import commands

        commands.check_destinations(options)
        status: int = getattr(commands, options.command)(options)
    except UsageError as error:
        print(f"maest: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("maest: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        cause = error if isinstance(error, MaestError | OSError) else traceback.format_exc()
        print(f"maest failed, which says nothing about your code: {cause}", file=sys.stderr)
        return 3
    return status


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
