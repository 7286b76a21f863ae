"""The commands that set up, join and ask a cluster. Each returns the exit status."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.text import printable
from ..reports import styles
from ..store.scratch import own_scratch
from .outputs import write_report

if TYPE_CHECKING:
    from ..api.serving import Machine
    from ..web.server import Page


def _machine(options: Namespace) -> Machine:
    from ..api.serving import Machine

    return Machine(
        jobs=options.jobs,
        pythons=options.python or (),
        state=options.state and Path(options.state),
        can_build=not options.no_build,
        confined=not options.unconfined,
        health_file=options.health_file and Path(options.health_file),
        log=_log,
    )


def _log(text: str) -> None:
    print(f"maest: {text}", file=sys.stderr, flush=True)


@own_scratch()
def serve(options: Namespace) -> int:
    from ..api import serving

    page = _page(options)
    serving.serve(Path.cwd(), options.listen, Path(options.dir), _machine(options), page.served)
    return 0


def _page(options: Namespace) -> Page:
    from ..project import project_python
    from ..web.server import Page

    python = project_python(Path.cwd(), options.python[0] if options.python else None)
    return Page(options.web, options.web_host or (), python, _log)


@own_scratch()
def web(options: Namespace) -> int:
    from ..api import serving
    from ..cluster.profiles import read_profile
    from ..web.guard import token_of

    profile = read_profile(Path(options.cluster))
    if options.token:
        print(token_of(profile))
        return 0
    serving.attend(profile, _page(options).served)
    return 0


@own_scratch()
def agent(options: Namespace) -> int:
    from ..api import serving

    serving.agent(options.role, Path(options.cluster), Path.cwd(), _machine(options))
    return 0


def agents(options: Namespace) -> int:
    from ..api import remote
    from ..ontology.messages import Providers
    from ..reports.agents import skills_of

    found = remote.agents(options.cluster)
    if options.json:
        write_report("json", Providers(agents=found), Path(options.json))
    width = max((len(one.name) for one in found), default=0)
    for one in sorted(found, key=lambda one: (one.name.partition("@")[2], one.name)):
        skills = (f"{s} ({p})" if p else s for s, p in skills_of(one).items())
        styles.show([(f"{one.name:<{width}}  {', '.join(skills)}", "")])
    return 0


def cluster_jobs(options: Namespace) -> int:
    from ..api import remote

    lines = remote.jobs(options.cluster, options.last)
    for job in lines:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(job.submitted))
        standing = "; ".join(filter(None, (job.state, job.outcome)))
        print(printable(f"{job.id}  {when}  {job.user}  {job.command} {job.project}: {standing}"))
    if not lines:
        print("No jobs yet; submit one with `maest test --cluster` or `maest run --cluster`.")
    return 0


def cancel(options: Namespace) -> int:
    from ..api import remote

    remote.cancel(options.job, options.cluster)
    print(f"Asked the cluster to stop job {printable(options.job)}")
    return 0


def check_tester(options: Namespace) -> int:
    from ..api.checking import check_tester

    findings = check_tester(options.tester, options.targets, options.cluster)
    styles.show(
        (f"ok    {text}", "") if holds else (f"FAIL  {text}", styles.RED)
        for holds, text in findings
    )
    return int(not all(holds for holds, _ in findings))


def cluster(options: Namespace) -> int:
    from ..cluster.home import XMPP_PORT, Home, host_and_port

    home = Home(Path(options.dir))
    match options.action:
        case "init":
            home.create(*host_and_port(options.host, XMPP_PORT))
            home.add_services()
            print(f"Made the CA and the accounts in {home.folder}. Profiles to hand out:")
            print(f"  {home.add('user', 'default')}    submits jobs")
            print(f"  {home.add('worker', 'default')}  joins another machine")
        case "add":
            print(home.add(options.role, options.name))
        case "revoke":
            home.revoke(options.account)
            print(f"Revoked {options.account}; its connections end within two seconds")
        case "list":
            home.settings()
            print(*home.accounts(), sep="\n")
    return 0
