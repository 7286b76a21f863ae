"""`maest serve` and `maest agent`: agents that stay, and work for a cluster."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..cluster.addresses import COORDINATOR, FACILITATOR, may
from ..cluster.environments import Environments
from ..cluster.home import DEFAULT_HOME, Home, hashed, host_and_port, write_private
from ..cluster.journal import Journal
from ..cluster.locks import try_lock
from ..cluster.profiles import Profile, read_profile
from ..cluster.workshop import ENVIRONMENTS, Equipment
from ..core.errors import UsageError
from ..languages.python.addons import AddOn, installed
from ..project import project_python
from ..roles import team
from ..roles.addon import role_for
from ..sandbox.jail import Jail
from ..sandbox.process import obstacle_to_confinement
from ..settings import MOST_JOBS, cores, suite_job_for
from ..society.messenger import Messenger
from ..society.server import LOOPBACK, EmbeddedServer
from ..society.society import Membership, Society
from ..store.database import STATE_FOLDER, state_folder
from .host import host
from .submitting import project_name

OWNER = "owner.serve"
_CONNECT_SECONDS = 15


class Machine(NamedTuple):
    """What this process's agents have to work with; see `maest agent --help`."""

    jobs: int | None = None
    pythons: Sequence[str] = ()
    state: Path | None = None
    can_build: bool = True
    confined: bool = True
    health_file: Path | None = None
    log: Callable[[str], None] = lambda _: None

    def count(self, least: int) -> int:
        if self.jobs is not None and not least <= self.jobs <= MOST_JOBS:
            raise UsageError(f"jobs is {self.jobs}: it should be from {least} to {MOST_JOBS}")
        return cores() if self.jobs is None else self.jobs


def _folder(path: Path) -> Path:
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot make {path}: {error.strerror}; name a folder with --state"
        ) from None
    return path.resolve()


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "maest")


# What runs beside a cluster, as the user with this profile. It gives its society.
Companion = Callable[[Profile], contextlib.AbstractAsyncContextManager[Society]]


def attend(profile: Profile, companion: Companion) -> None:
    """Until Ctrl-C, or until the profile is revoked."""

    async def main(interrupted: asyncio.Event) -> None:
        async with companion(profile) as society:
            await _stay(society, interrupted, society.keep_tidy())

    host(main)


def serve(
    root: Path, listen: str | None, home: Path | None, machine: Machine, companion: Companion
) -> None:
    """Until Ctrl-C. The address stays as it was last time, unless one is given."""
    count, folder = machine.count(least=0), Home(root / (home or DEFAULT_HOME))
    owners = state_folder(root) / "cluster.toml"
    if owners.exists() and not _is_as_written(owners):
        raise UsageError(f"{owners} is not as `maest serve` wrote it; move it away")
    if not folder.exists():
        folder.create(LOOPBACK, 0)
    before = folder.settings()
    address = host_and_port(listen, before.port) if listen else (before.interface, before.port)
    server, state = EmbeddedServer(folder, *address), _folder(folder.folder / "state")
    membership = Membership(None, server, state, 0, machine.log, machine.health_file)

    async def main(interrupted: asyncio.Event) -> None:
        with _sole_use(state) as journal:
            async with Society(membership=membership) as society:
                society.journal = journal
                name = server.host
                if name in ("0.0.0.0", "::"):
                    name = socket.gethostname() if before.host == LOOPBACK else before.host
                folder.change(interface=server.host, host=name, port=server.port)
                roles = [
                    *team.cast(FACILITATOR),
                    *team.cast(COORDINATOR),
                    *team.cast("worker") * count,
                ]
                roles += await _add_ons(list(installed()), root, machine.log)
                if count:
                    _equip(society, root, machine, [folder.folder, root / STATE_FOLDER])
                await team.join(society, roles)
                _write_owners_profile(folder, owners, server)
                async with companion(read_profile(owners)) as beside:
                    machine.log(f"serving at {server.host}:{server.port}; the profile is {owners}")
                    await _stay(society, interrupted, society.keep_tidy(), beside.keep_tidy())

    host(main)


def _is_as_written(path: Path) -> bool:
    with contextlib.suppress(UsageError):
        profile = read_profile(path)
        return profile.account == OWNER and profile.text() == path.read_text()
    return False


def _write_owners_profile(home: Home, path: Path, server: EmbeddedServer) -> None:
    """Copies of it stay good from one start to the next."""
    old = None
    with contextlib.suppress(UsageError):
        old = read_profile(path)
    is_good = old and home.password_hash(OWNER) == hashed(old.password)
    profile = home.profile(OWNER, old.password) if old and is_good else home.open_account(OWNER)
    write_private(path, profile.model_copy(update={"host": server.admit(COORDINATOR).host}).text())


def agent(what: str, cluster: Path, root: Path, machine: Machine) -> None:
    """Runs a role, or an add-on tester, until Ctrl-C."""
    profile, count = read_profile(cluster), machine.count(least=1)
    is_central = what in (FACILITATOR, COORDINATOR)
    right = team.RIGHTS_NEEDED.get(what, "test_case_generation")
    if what != profile.account if is_central else not may(f"@{profile.account}", right):
        raise UsageError(f"the account {profile.account} may not run {what}; use another profile")
    state = machine.state or _cache()
    state = _folder(state / what if is_central else state)
    membership = Membership(
        profile, None, state, _CONNECT_SECONDS, machine.log, machine.health_file
    )

    async def main(interrupted: asyncio.Event) -> None:
        with _sole_use(state) if what == COORDINATOR else contextlib.nullcontext() as journal:
            async with Society(membership=membership) as society:
                society.journal = journal
                await _stay(society, interrupted, join(society))

    async def join(society: Society) -> None:
        runs_code = not is_central and what != "modules"
        if what == "modules":
            home = suite_job_for(root, {}, None).model_copy(update={"project": project_name(root)})
            roles = [team.beside_code(home)]
        elif what in team.RIGHTS_NEEDED or is_central:
            roles = team.cast(what) * (count if runs_code else 1)
        elif ":" in what or what in installed():
            add_on = await AddOn.named(what, root)
            roles, runs_code = [role_for(add_on)], add_on.imports_code
        else:
            known = ", ".join([FACILITATOR, COORDINATOR, *team.RIGHTS_NEEDED, *installed()])
            raise UsageError(f"{what!r} is not FILE.py:CLASS, and none of: {known}")
        if runs_code:
            _equip(society, root, machine, [cluster.resolve()])
        await team.join(society, roles)
        machine.log(f"joined {profile.place} as {', '.join(society.members)}")
        await society.keep_tidy()

    host(main)


async def _add_ons(
    names: Sequence[str], root: Path, log: Callable[[str], None]
) -> list[type[Messenger]]:
    roles: list[type[Messenger]] = []
    for name in names:
        try:
            roles.append(role_for(await AddOn.named(name, root)))
        except UsageError as error:
            log(str(error))
    return roles


@contextlib.contextmanager
def _sole_use(state: Path) -> Iterator[Journal]:
    if not (lock := try_lock(state / "journal")):
        raise UsageError(f"another coordinator, or `maest serve`, is using {state}")
    with lock, contextlib.closing(Journal(state / "journal.sqlite")) as journal:
        yield journal


def _equip(society: Society, root: Path, machine: Machine, private: list[Path]) -> None:
    if machine.confined and (obstacle := obstacle_to_confinement()):
        raise UsageError(
            f"others' code cannot be confined here: {obstacle}."
            " To run it all the same, pass --unconfined"
        )
    state = _folder(machine.state or _cache())
    jail = Jail([*private, state], machine.confined)
    pythons = [project_python(root, python) for python in machine.pythons]
    pythons = pythons or [project_python(root, None), sys.executable]
    environments = Environments(
        state / ENVIRONMENTS, list(dict.fromkeys(pythons)), machine.can_build, jail
    )
    society.workshop.equipment = Equipment(
        state, environments, jail, society.blobs, machine.count(0) or 1
    )


async def _stay(society: Society, interrupted: asyncio.Event, *chores: Awaitable[None]) -> None:
    work = list(map(asyncio.ensure_future, chores))
    stopping = asyncio.ensure_future(interrupted.wait())
    waiting: set[asyncio.Future[Any]] = {stopping, society.refusal, *work}
    try:
        while not stopping.done():
            done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            for finished in done:
                if isinstance(refusal := finished.result(), UsageError):
                    raise refusal
    finally:
        stopping.cancel()
        for unfinished in work:
            unfinished.cancel()
