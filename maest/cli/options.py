"""The commands and their options."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn

from ..reports.formats import FORMATS

_STATUS = (
    "exit status: 0 nothing wrong; 1 faults or failed tests; 2 bad usage or input,"
    " or nothing to test; 3 maest failed or left work undone; 130 interrupted"
)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version

        print(f"maest {version('maest')}")
        parser.exit()


def parser(paths: object = None) -> argparse.ArgumentParser:
    """`paths` is how shtab is to complete an argument that is one."""
    top = argparse.ArgumentParser(
        prog="maest",
        description="Finds faults in Python code and writes its tests.",
        epilog=_STATUS,
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:], epilog=_STATUS
        )

    test = command("test", "generate, run and judge tests")
    analyze = command("analyze", "look for anomalies, and run none of the code")
    analyze.add_argument(
        "--paths", action="store_true", help="show each path's condition and outputs"
    )
    for each in (test, analyze):
        each.add_argument(
            "--cflags",
            action="append",
            metavar="FLAGS",
            help="for C, such as --cflags='-Iinc -DX -lz'",
        )
    mutate = _add_mutate(command)
    for each in (test, analyze, mutate):
        each.add_argument(
            "targets",
            nargs="*",
            metavar="TARGET",
            help="a file, folder, module, package or module:name (default: the project's packages)",
        )
    accept = command("accept", "keep a finding quiet from now on")
    accept.add_argument("ids", nargs="+", metavar="ID", help="as the report shows it")

    option = test.add_argument
    option("--spec", action="append", metavar="FILE", help="a specification in Python, CSV or TOML")
    option("--against", metavar="REV_OR_DIR", help="report only how this version differs from that")
    option("--robustness", action="store_true", default=None, help="also try malformed input")
    option(
        "--ignore-suite",
        action="store_true",
        default=None,
        help="write tests also for what the existing ones cover",
    )
    option("--methods", metavar="LIST", help="use only these built-in testers, such as random,path")
    option("--criterion", metavar="NAME", help="what to cover: branch (default), or def-use too")
    option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="time for the search (default: by size, up to 60)",
    )
    option("--tester", action="append", metavar="FILE.py:CLASS", help="also ask this tester")
    for option in (test.add_argument, mutate.add_argument):
        option("--out", metavar="DIR", help="where tests are written (default: .maest/tests)")
        option(
            "--env",
            action="append",
            metavar="NAME",
            help="let the code see this environment variable",
        )
        option(
            "--read", action="append", metavar="PATH", help="let the code read this file or folder"
        )
        option(
            "--unconfined", action="store_true", help="run the code without the kernel's protection"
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
    option("--env", action="append", metavar="NAME", help="send this variable to the cluster")
    option("--read", action="append", metavar="PATH", help="send this ignored or secret file too")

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

    jobs = command("jobs", "list this project's jobs, or a cluster's")
    jobs.add_argument("--last", type=int, default=20, metavar="N", help="how many (default: 20)")

    report = command("report", "show a job's report again; on a cluster, follow it to its end")
    report.add_argument(
        "job", nargs="?", default="", metavar="JOB", help="its id (default: the latest)"
    )

    for each in (test, analyze, mutate, run):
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
    for each in (test, analyze, mutate, run, prioritize, risk):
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
    unable = {"junit": [prioritize, risk], "sarif": [prioritize, risk]}
    unable["cobertura"] = [prioritize, risk, analyze, mutate]
    for each in (test, analyze, mutate, run, record, prioritize, risk, report):
        for name, form in FORMATS.items():
            if each not in unable.get(name, ()):
                each.add_argument(f"--{name}", metavar="FILE", help=f"also write {form.title}")
    _add_cluster_commands(command, (test, analyze, mutate, run, risk, jobs, report))

    completion = command("completion", "print a shell's completion script")
    completion.add_argument("shell", choices=["bash", "zsh", "tcsh"])
    for action in (action for each in commands.choices.values() for action in each._actions):
        if paths and str(action.metavar).startswith(("FILE", "DIR", "PATH", "TARGET", "REV")):
            vars(action)["complete"] = paths
    return top


def _add_mutate(command: Callable[[str, str], argparse.ArgumentParser]) -> argparse.ArgumentParser:
    mutate = command("mutate", "find the small faults that the existing suite would miss")
    mutate.usage = "maest mutate [TARGET ...] [options] [-- PYTEST_ARGS]"
    option = mutate.add_argument
    option("--changed", action="store_true", help="mutate only lines changed since the last commit")
    option(
        "--since", metavar="REV", help="mutate only lines changed since parting from this branch"
    )
    option("--survivors", action="store_true", help="try again only what survived last time")
    option("--only", action="append", metavar="ID", help="try only this mutant")
    option("--fill", action="store_true", help="write tests that kill the survivors")
    option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="time for --fill's search (default: by size, up to 60)",
    )
    option("--fail-under", type=float, metavar="PERCENT", help="exit with 1 if the score is lower")
    option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="what a test may take on a mutant, beyond ten times its usual time (default: 1)",
    )
    return mutate


def _add_cluster_commands(
    command: Callable[[str, str], argparse.ArgumentParser],
    others: Sequence[argparse.ArgumentParser],
) -> None:
    serve = command(
        "serve", "keep a society and its web page running; others join by .maest/cluster.toml"
    )
    serve.add_argument(
        "--listen", metavar="HOST[:PORT]", help="default: as last time, or a free port of 127.0.0.1"
    )

    web = command("web", "serve the web page of a cluster that runs elsewhere")
    web.add_argument("--token", action="store_true", help="only print the page's token")
    web.add_argument(
        "--python", action="append", metavar="PATH", help="the environment that uploads are run in"
    )
    for each in (serve, web):
        each.add_argument(
            "--web",
            default="127.0.0.1",
            metavar="HOST[:PORT]",
            help="where the page listens (default: a free port of %(default)s)",
        )
        each.add_argument(
            "--web-host", action="append", metavar="NAME", help="a further name to answer to"
        )

    agent = command("agent", "run one role, or an add-on tester, for a cluster")
    agent.add_argument(
        "role",
        metavar="ROLE",
        help="worker (execution and tester), execution, tester, modules, coordinator, facilitator;"
        " or an add-on, as FILE.py:CLASS or by its installed name",
    )
    for each in (serve, agent):
        option = each.add_argument
        option(
            "--jobs",
            type=int,
            metavar="N",
            help="how many agents of each working role (default: one a core)",
        )
        option(
            "--python",
            action="append",
            metavar="PATH",
            help="offer this environment, and build others from it",
        )
        option("--no-build", action="store_true", help="take only jobs whose environment is here")
        option(
            "--state",
            metavar="DIR",
            help="for copies of projects, and environments (default: ~/.cache/maest)",
        )
        option(
            "--unconfined",
            action="store_true",
            help="run others' code without the kernel's protection",
        )
        option("--health-file", metavar="FILE", help="touch this file while all is well")

    agents = command("agents", "list a cluster's agents")
    cancel = command("cancel", "stop a job on a cluster")
    cancel.add_argument("job", metavar="JOB", help="its id")
    check = command("check-tester", "try an add-on tester on a job, and say whether it conforms")
    check.add_argument(
        "tester",
        metavar="TESTER",
        help="FILE.py:CLASS; with --cluster, the role of one that has joined",
    )
    check.add_argument("targets", nargs="*", metavar="TARGET", help="default: a sample program")
    for each in (agent, agents, cancel, web):
        each.add_argument(
            "--cluster",
            default=".maest/cluster.toml",
            metavar="FILE",
            help="a profile (default: %(default)s)",
        )
    for each in (*others, check):
        each.add_argument("--cluster", metavar="FILE", help="use the cluster of this profile")
    agents.add_argument("--json", metavar="FILE", help="also write them as JSON")

    cluster = command("cluster", "make, list and revoke a cluster's credentials")
    actions = cluster.add_subparsers(dest="action", required=True, metavar="ACTION")
    init = actions.add_parser("init", help="make the CA, the accounts and their profiles")
    init.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="HOST[:PORT]",
        help="where others reach the server (default: %(default)s)",
    )
    add = actions.add_parser("add", help="make an account and its profile")
    add.add_argument("role", metavar="ROLE", help="user, worker, tester, modules or owner")
    add.add_argument("name", metavar="NAME")
    revoke = actions.add_parser("revoke", help="end an account, and its connections")
    revoke.add_argument("account", metavar="ROLE.NAME")
    for each in (serve, init, add, revoke, actions.add_parser("list", help="list the accounts")):
        each.add_argument(
            "--dir",
            default=".maest/cluster",
            metavar="DIR",
            help="of the credentials (default: %(default)s)",
        )
