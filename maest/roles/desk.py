"""A cluster's interface agent: takes users' jobs, sees each to its end, and says how it goes.

A job does not depend on its user's connection, and one that a restart cut short starts again.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

from ..cluster import locks
from ..cluster.addresses import FACILITATOR, INTERFACE, account_of, may
from ..cluster.copies import read_bundle, synchronise
from ..cluster.journal import Journal, submitted_id
from ..cluster.workshop import PROJECTS, project_key
from ..core.errors import MaestError, UsageError
from ..core.text import printable
from ..ontology.capabilities import Environment
from ..ontology.jobs import (
    Ending,
    Follow,
    JobLine,
    JobList,
    ListJobs,
    News,
    Progress,
    State,
    Submit,
)
from ..ontology.learning import Assess
from ..ontology.messages import Cancel, Done, Message, Reason, Release, Search
from ..ontology.program import Job
from ..ontology.rankings import RiskReport
from ..ontology.report import RunReport
from ..ontology.tasks import Brief, Conclusion, MutationResult, Plan
from ..prioritization.fuzzy.rules import PROJECT_RULES
from ..society.member import HEARTBEAT_SECONDS, Member, NotUnderstood
from ..society.transcript import Transcript
from . import needs
from .endings import outcome_of

_MOST_RUNNING, _MOST_RUNNING_EACH, _MOST_UNFINISHED_EACH = 12, 3, 100
_MOST_STARTS = 5
_FOLLOW_SECONDS = 1.5


@dataclass
class _Running:
    user: str
    progress: deque[Progress] = field(default_factory=lambda: deque(maxlen=100))
    count: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    def wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


def _may_follow(asker: str, line: JobLine) -> bool:
    return line.user == account_of(asker) or may(asker, "oversee")


class Desk(Member):
    role = INTERFACE
    is_public = True
    capabilities = (needs.REPORTING,)

    async def join(self) -> None:
        assert self.society.membership.state and self.society.journal
        self._state: Path = self.society.membership.state
        self._journal: Journal = self.society.journal
        self._jobs: dict[str, _Running] = {}
        await super().join()
        self._start_more()

    def hear(self, message: Message) -> None:
        user = account_of(message.sender)
        if isinstance(progress := message.content, Progress) and may(
            message.sender, "test_execution"
        ):
            if running := self._jobs.get(submitted_id(progress.job)):
                running.progress.append(progress)
                running.count += 1
                running.wake()
            return
        if not may(message.sender, "submit"):
            raise UsageError(f"the account {user} may not submit or see jobs; use a user's profile")
        match message.content:
            case Submit(job=job):
                self._submit(job.model_copy(update={"user": user}))
                self.reply(message, "agree", Done())
            case ListJobs(last=last):
                self.reply(message, "inform", self._list(message.sender, last))
            case Follow(job=name, seen=seen):
                self.in_background(self._follow(message, self._find(message, name), seen))
            case Cancel(job=name):
                self._cancel(self._find(message, name))
                self.reply(message, "inform", Done())
            case Assess():
                self.in_background(self._assess(message))
            case _:
                raise NotUnderstood

    def _list(self, asker: str, last: int) -> JobList:
        return JobList(
            jobs=tuple(
                line if _may_follow(asker, line) else line.model_copy(update={"outcome": ""})
                for line in self._journal.lines(last)
            )
        )

    def _find(self, message: Message, prefix: str) -> str:
        user = account_of(message.sender)
        if not (found := self._journal.lines(2, prefix, "" if prefix else user)):
            raise UsageError(
                f"the cluster has no job {printable(prefix) or 'of yours'};"
                " `maest jobs --cluster` lists them"
            )
        if prefix and found[1:]:
            raise UsageError(f"more than one job's id starts with {prefix}")
        if not _may_follow(message.sender, found[0]):
            raise UsageError(f"the job {found[0].id} is {found[0].user}'s")
        return found[0].id

    def _submit(self, job: Job) -> None:
        if not re.fullmatch(r"[0-9a-f]{8}", job.id) or not job.bundle:
            raise UsageError("a job needs an id of 8 hexadecimal digits, and a bundle")
        if known := self._journal.lines(1, job.id):
            if known[0].user != job.user:
                raise UsageError(f"the id {job.id} is taken; submit the job again")
            return
        if (
            sum(line.user == job.user for line in self._journal.unfinished())
            >= _MOST_UNFINISHED_EACH
        ):
            raise UsageError(
                f"{job.user} is at the limit of {_MOST_UNFINISHED_EACH} unfinished jobs"
            )
        self._journal.add(job)
        self._start_more()

    def _cancel(self, job: str) -> None:
        self._journal.cancel(job)
        if job in self._jobs:
            self._jobs[job].stop.set()
        self._start_more()

    def _start_more(self) -> None:
        """The user with the fewest jobs running goes first. A cancelled job ends at once."""
        waiting = [line for line in self._journal.unfinished() if line.id not in self._jobs]
        while waiting:
            busy = Counter(running.user for running in self._jobs.values())
            waiting.remove(line := min(waiting, key=lambda line: busy[line.user]))
            has_room = busy.total() < _MOST_RUNNING and busy[line.user] < _MOST_RUNNING_EACH
            if has_room or self._journal.is_cancelled(line.id):
                self._jobs[line.id] = _Running(line.user)
                self.in_background(self._see_through(line.id))

    async def _see_through(self, name: str) -> None:
        submitted, starts = self._journal.start(name)
        running, start = self._jobs[name], time.time()
        home = self._state / PROJECTS / project_key(submitted)
        job = submitted.model_copy(update={"id": f"{name}.{starts}", "root": str(home)})
        sent = self.society.sent_for[job.id] = Counter()
        transcript = self.society.transcripts[job.id] = Transcript()
        self.society.membership.log(
            f"job {name} of {job.user} {'goes on' if starts > 1 else 'starts'}"
        )
        fate: dict[str, object] = {}
        try:
            if starts > _MOST_STARTS:
                raise MaestError(f"the coordinator stopped {_MOST_STARTS} times during job {name}")
            if not self._journal.is_cancelled(name):
                fate["result"] = await self._plan(job, running.stop)
        except Exception as error:
            is_expected = isinstance(error, UsageError | MaestError)
            fate = {
                "failure": str(error) if is_expected else repr(error),
                "usage": isinstance(error, UsageError),
            }
        is_cancelled = self._journal.is_cancelled(name)
        details = {"interrupted": is_cancelled, "seconds": time.time() - start, "messages": sent}
        details["transcript"] = transcript.exchanges()
        ending = Ending.model_validate({"job": submitted, **details, **fate})
        state: State = "cancelled" if is_cancelled else "failed" if ending.failure else "finished"
        self._journal.end(name, state, ending, await self._outcome(ending))
        self.society.membership.log(f"job {name} {state}")
        self.tell(FACILITATOR, "request", Release(job=job.id))
        del self._jobs[name], self.society.sent_for[job.id], self.society.transcripts[job.id]
        running.wake()
        self._start_more()

    async def _outcome(self, ending: Ending) -> str:
        """Empty if it cannot be had: the job must end all the same, and its report says why."""
        try:
            return await outcome_of(self, ending)
        except Exception as error:
            self.society.membership.log(f"job {ending.job.id} cannot be summed up: {error!r}")
            return ""

    async def _plan(self, job: Job, stop: asyncio.Event) -> Conclusion | RunReport | MutationResult:
        bundle = read_bundle(await self.content(job.bundle))
        # C needs no Python package, so any agent will do.
        environment = Environment() if job.language == "c" else bundle.packages.environment()
        job = job.model_copy(update={"environment": environment})
        if job.suite or job.mutation:
            # The module agents measure the source, and the project may have rules of its own.
            files = {
                n: f for n, f in bundle.files.items() if n.endswith(".py") or n == PROJECT_RULES
            }
            await self.fetch(file.digest for file in files.values())
            async with locks.locked(Path(job.root)):
                await asyncio.to_thread(synchronise, Path(job.root), files, {}, self.society.blobs)

        async def cancel() -> None:
            await stop.wait()
            while True:
                self.tell(FACILITATOR, "cancel", Cancel(job=job.id), conversation_id=job.id)
                await asyncio.sleep(HEARTBEAT_SECONDS)

        cancelling, brief = self.in_background(cancel()), Brief(job=job, client=self.name)
        try:
            if job.suite:
                return await self.delegate(
                    needs.REGRESSION_PLANNING, brief, Plan(), RunReport, needs.NO_LIMIT
                )
            if job.mutation:
                return await self.delegate(
                    needs.MUTATION_PLANNING, brief, Plan(), MutationResult, needs.NO_LIMIT
                )
            return await self.delegate(needs.PLANNING, brief, Plan(), Conclusion, needs.NO_LIMIT)
        finally:
            cancelling.cancel()

    async def _follow(self, message: Message, job: str, seen: int) -> None:
        running = self._jobs.get(job)
        if running and running.count == seen:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(running.changed.wait(), _FOLLOW_SECONDS)
        try:
            ending = self._journal.ending(job)
        except UsageError as error:
            return self.reply(message, "failure", Reason(text=str(error), usage=True))
        if not running and not ending:
            await asyncio.sleep(_FOLLOW_SECONDS / 3)
        running = running or _Running("")
        # After a restart, the count starts again.
        fresh = running.count - seen if seen <= running.count else running.count
        progress = tuple(running.progress)[max(len(running.progress) - fresh, 0) :]
        return self.reply(
            message, "inform", News(job=job, seen=running.count, progress=progress, ending=ending)
        )

    async def _assess(self, message: Message) -> None:
        """Gathers the figures of the module agents that run where code lives."""
        brief = Brief(job=Job(id="risk", root="", python=""), client=self.name)
        try:
            agents = (await self.ask("request", Search(need=needs.FAULT_PRONENESS))).agents
            asked = (
                self.delegate(needs.FAULT_PRONENESS, brief, Assess(), RiskReport, 100, agent=a.name)
                for a in agents
                if a.role == needs.PRIVATE_MODULES
            )
            reports = await asyncio.gather(*asked)
            if not reports:
                raise UsageError(
                    "no module agent has joined; start `maest agent modules` beside the code"
                )
        except (UsageError, MaestError) as error:
            reason = Reason(text=str(error), usage=isinstance(error, UsageError))
            return self.reply(message, "failure", reason)
        modules = {found.module: found for report in reports for found in report.modules}
        merged = RiskReport(
            job="",
            modules=tuple(sorted(modules.values(), key=lambda found: (-found.risk, found.module))),
            warnings=tuple(dict.fromkeys(doubt for report in reports for doubt in report.warnings)),
        )
        return self.reply(message, "inform", merged)
