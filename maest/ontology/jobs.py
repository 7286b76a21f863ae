"""What a user asks of a cluster's interface agent. Asking twice does no harm."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from .model import Model
from .program import Job
from .report import Exchange, RunReport
from .tasks import Conclusion, MutationResult

State = Literal["waiting", "running", "finished", "cancelled", "failed"]


class Progress(Model):
    kind: Literal["progress"] = "progress"
    job: str
    stage: str
    covered: int = 0
    branches: int = 0
    cases: int = 0
    suspects: int = 0
    mutants: int = 0
    tried: int = 0
    detected: int = 0


class Submit(Model):
    kind: Literal["submit"] = "submit"
    job: Job


class ListJobs(Model):
    """Answered by `JobList`."""

    kind: Literal["list-jobs"] = "list-jobs"
    last: int = Field(default=20, ge=1)


class JobLine(Model):
    """`outcome` is its result in a few words, once it has one, for those who may follow it."""

    id: str
    user: str
    project: str
    command: str
    submitted: float
    state: State
    outcome: str = ""


class JobList(Model):
    kind: Literal["job-list"] = "job-list"
    jobs: tuple[JobLine, ...]


class Follow(Model):
    """Answered by `News`, at once if there is any after what has been `seen`, or else soon.

    `job` may be the start of an id; if it is empty, it means the user's latest.
    """

    kind: Literal["follow"] = "follow"
    job: str
    seen: int = 0


class Ending(Model):
    """With no `result`, `failure` says why; `usage` when the user can put it right."""

    job: Job
    result: Conclusion | RunReport | MutationResult | None = Field(
        default=None, discriminator="kind"
    )
    failure: str = ""
    usage: bool = False
    interrupted: bool = False
    seconds: float = 0.0
    messages: dict[str, int] = {}
    transcript: tuple[Exchange, ...] = ()

    @property
    def has_failed(self) -> bool:
        """A job that was cancelled has a report, whatever else befell it."""
        return bool(self.failure) and not self.interrupted


class News(Model):
    kind: Literal["news"] = "news"
    job: str
    seen: int = 0
    progress: tuple[Progress, ...] = ()
    ending: Ending | None = None
