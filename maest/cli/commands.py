"""What each command does. Each returns the exit status, and imports only what it needs."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import UsageError
from ..core.text import counted, printable
from ..reports import styles
from .outputs import deliver, present, seal_pytests

if TYPE_CHECKING:
    from ..ontology.jobs import Progress
    from ..ontology.messages import Message
    from ..ontology.rankings import CoverageOrder, HistoryOrder
    from ..ontology.report import RunReport
    from ..store.jobs import StoredReport


def test(options: Namespace) -> int:
    from ..api import testing
    from .progress import progress_display

    with progress_display(plain=options.trace) as show:
        result = testing.test(
            *options.targets,
            spec=options.spec,
            against=options.against,
            methods=options.methods,
            robustness=options.robustness,
            criterion=options.criterion,
            ignore_suite=options.ignore_suite,
            cflags=options.cflags,
            budget=options.budget,
            out=options.out,
            python=options.python,
            jobs=options.jobs,
            seed=options.seed,
            env=options.env,
            read=options.read,
            unconfined=options.unconfined,
            testers=options.tester,
            cluster=options.cluster,
            on_progress=show,
            on_message=_trace if options.trace else None,
        )
    deliver(result, options)
    return result.exit_status


def analyze(options: Namespace) -> int:
    from ..api import analyzing

    trace = _trace if options.trace else None
    result = analyzing.analyze(
        *options.targets,
        python=options.python,
        cflags=options.cflags,
        paths=options.paths,
        cluster=options.cluster,
        on_message=trace,
    )
    deliver(result, options)
    return result.exit_status


def mutate(options: Namespace) -> int:
    from ..api import mutating
    from .progress import progress_display

    names = "pytest_arguments changed since survivors only fill fail_under timeout budget out"
    names += " python jobs seed env read unconfined cluster"
    with progress_display(plain=options.trace) as show:
        result = mutating.mutate(
            *options.targets,
            **{name: getattr(options, name) for name in names.split()},
            on_progress=show,
            on_message=_trace if options.trace else None,
        )
    deliver(result, options)
    return result.exit_status


def accept(options: Namespace) -> int:
    from ..api import analyzing
    from ..store.accepted import FILE

    lines = [f"Accepted {id_}: {what}" for id_, what in analyzing.accept(*options.ids).items()]
    styles.show((text, "") for text in [*lines, f"Commit {FILE} to keep it so for everyone."])
    return 0


def run(options: Namespace) -> int:
    from ..api import running

    junit = None
    if options.cluster is None:
        # pytest's own has all that its plugins add.
        junit, options.junit = options.junit, None

    def seal() -> None:
        if junit:
            seal_pytests(Path(junit))

    def show_and_wait(result: RunReport) -> None:
        seal()
        deliver(result, options)
        styles.show([("Watching for changes; Ctrl-C stops.", "")])

    try:
        result = running.run(
            *["-x"] * options.exitfirst,
            *[f"--junit-xml={junit}"] * bool(junit),
            *options.pytest_arguments,
            changed=options.changed,
            coverage=bool(options.cobertura),
            budget=options.budget,
            replay=options.replay,
            python=options.python,
            jobs=options.jobs,
            seed=options.seed,
            cluster=options.cluster,
            env=options.env,
            read=options.read,
            watch=show_and_wait if options.watch else None,
            on_progress=_say if options.cluster is None else _say_plainly,
            on_message=_trace if options.trace else None,
        )
    finally:
        seal()
    if not options.watch:
        deliver(result, options)
    return result.exit_status


def record(options: Namespace) -> int:
    from ..api import recording

    result = recording.record(*options.files)
    repeats = (f"{name} was recorded before, and is left out" for name in result.already_recorded)
    present(result, options, ((text, "") for text in (_summary(result), *repeats)))
    return 0


def prioritize(options: Namespace) -> int:
    from ..api.prioritizing import order_by_coverage, order_by_history
    from ..reports.rankings import order_lines, order_summary

    result: CoverageOrder | HistoryOrder
    if options.coverage is not None:
        if options.replay or options.fixed_weights:
            raise UsageError("--replay and --fixed-weights go with --history FILE")
        algorithm = options.algorithm or "ag"
        result = order_by_coverage(options.coverage, algorithm=algorithm, seed=options.seed)
    elif options.algorithm:
        raise UsageError("--algorithm goes with --coverage FILE")
    else:
        result = order_by_history(
            options.history,
            replay=options.replay,
            seed=options.seed,
            learn=not options.fixed_weights,
        )
    present(result, options, order_lines(result))
    styles.show(order_summary(result), sys.stderr)
    return 0


def risk(options: Namespace) -> int:
    from ..api import assessing
    from ..reports.rankings import profile_lines, risk_lines

    if options.top < 1:
        raise UsageError(f"--top is {options.top}: it should be 1 or more")
    if options.name and options.metrics is not None:
        raise UsageError("NAME is for this project's agents; with --metrics, --json has every rule")
    if options.cluster is not None:
        from ..api import remote

        if options.name or options.metrics is not None:
            raise UsageError("--cluster asks its module agents; leave out NAME and --metrics")
        result = remote.risk(options.cluster)
        present(result, options, risk_lines(result, options.top))
    elif options.name:
        profile = assessing.describe(options.name)
        present(profile, options, profile_lines(profile))
    else:
        learn = not options.fixed_weights
        result = assessing.risk(metrics=options.metrics, seed=options.seed, learn=learn)
        present(result, options, risk_lines(result, options.top))
    return 0


def rules(_: Namespace) -> int:
    from ..prioritization.fuzzy.rules import DEFAULT_RULES

    sys.stdout.write(DEFAULT_RULES.read_text(encoding="utf-8"))
    return 0


def completion(options: Namespace) -> int:
    import shtab

    from .options import parser

    print(shtab.complete(parser(paths=shtab.FILE), options.shell))
    return 0


def jobs(options: Namespace) -> int:
    from ..store.jobs import Jobs

    if options.last < 1:
        raise UsageError(f"--last is {options.last}: it should be 1 or more")
    if options.cluster is not None:
        from .cluster_commands import cluster_jobs

        return cluster_jobs(options)
    records = Jobs(Path.cwd()).latest(options.last)
    for job in records:
        outcome = _summary(job.report) if job.report else "running, or ended without a report"
        command = printable(" ".join([job.command, *job.arguments]))
        print(f"{job.id}  {job.started.astimezone():%Y-%m-%d %H:%M}  {command}: {outcome}")
    if not records:
        print("No jobs yet; start one with `maest test` or `maest run`.")
    return 0


def report(options: Namespace) -> int:
    from ..store.jobs import Jobs

    if options.cluster is not None:
        from ..api.submitting import attach

        deliver(
            ended := attach(options.job, cluster=options.cluster, on_progress=_say_plainly), options
        )
        return ended.exit_status
    found = Jobs(Path.cwd()).latest(1, options.job, finished=True)
    if not found or not (result := found[0].report):
        which = f"job {options.job}" if options.job else "job"
        raise UsageError(f"no finished {which} in this folder; `maest jobs` lists them")
    deliver(result, options)
    return 0


def _summary(result: StoredReport) -> str:
    if result.kind == "mutation-report":
        parts = [counted(len(result.mutants), "mutant"), f"{len(result.survivors):,} undetected"]
    elif result.kind == "report":
        parts = [counted(len(result.units), "unit"), counted(len(result.faults), "fault")]
    else:
        parts = [counted(len(result.tests), "test"), f"{len(result.failures):,} failed"]
        parts += [f"coverage of {counted(len(result.coverage), 'file')}"] * bool(result.coverage)
    return ", ".join(parts + ["interrupted"] * result.interrupted)


def _say(progress: Progress) -> None:
    print(f"\nmaest: {progress.stage}", file=sys.stderr, flush=True)


def _say_plainly(progress: Progress) -> None:
    if progress.stage:
        print(f"maest: {printable(progress.stage, 2000)}", file=sys.stderr, flush=True)


def _trace(message: Message) -> None:
    from ..ontology import kqml

    print(kqml.dumps(message, most_items=3), file=sys.stderr)
