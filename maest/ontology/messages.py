"""A message: the FIPA ACL fields, the paper's illocutionary force, and a content."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from .capabilities import Capability
from .jobs import Follow, JobList, ListJobs, News, Progress, Submit
from .learning import Assess, Describe
from .model import Model
from .program import Job
from .rankings import Profile
from .tasks import Result, Task
from .transfer import Digest, Fetch, Locate, Pieces, Sizes

Performative = Literal[
    "request", "agree", "refuse", "inform", "failure", "cancel", "subscribe", "not-understood"
]
Force = Literal[
    "assertive", "directive", "commissive", "permissive", "prohibitive", "declarative", "expressive"
]


class Register(Model):
    """`capacity` is how many tasks it takes at once; it `prepares` if it heeds `Prepare`."""

    kind: Literal["register"] = "register"
    role: str = Field(max_length=100)
    capacity: int = Field(default=1, ge=1)
    clonable: bool = False
    prepares: bool = False


class Deregister(Model):
    kind: Literal["deregister"] = "deregister"


class Search(Model):
    """Asked once with `request`, or for every change with `subscribe`. No need means all."""

    kind: Literal["search"] = "search"
    need: Capability | None = None


class Load(Model):
    """Tasks: those that it has now, how many it takes at once, and those that it has ended."""

    tasks: int
    capacity: int
    done: int
    failed: int


class Provider(Model):
    """A subscriber is not told the `load`, which changes with every task."""

    name: str
    role: str
    capabilities: tuple[Capability, ...]
    load: Load | None = None


class Providers(Model):
    kind: Literal["providers"] = "providers"
    agents: tuple[Provider, ...]


class Clone(Model):
    kind: Literal["clone"] = "clone"


class Cancel(Model):
    kind: Literal["cancel"] = "cancel"
    job: str


class Release(Model):
    """The job has ended, so whatever is kept for it can go."""

    kind: Literal["release"] = "release"
    job: str


class Prepare(Model):
    """Tasks of this job are coming. It gets no answer but the next `Heartbeat`."""

    kind: Literal["prepare"] = "prepare"
    job: Job


class Heartbeat(Model):
    """Sent to the facilitator every two seconds, and answered by a `Pulse`.

    It has the labels of the tasks that the agent is `working` on and of those that it has asked
    for and is `awaiting`; and the jobs that it keeps anything for, and is `ready` for.
    """

    kind: Literal["heartbeat"] = "heartbeat"
    working: tuple[str, ...] = ()
    awaiting: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    ready: tuple[str, ...] = ()


class Pulse(Model):
    """An agent that is not `known` has to register again.

    Of its heartbeat, these tasks are to be asked for again, or are no longer its to do; and these
    jobs have had no task for a long time.
    """

    kind: Literal["pulse"] = "pulse"
    known: bool
    resend: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()


class Done(Model):
    kind: Literal["done"] = "done"


class Reason(Model):
    """`usage` when the user can put it right; `lost` when an agent went before it answered."""

    kind: Literal["reason"] = "reason"
    text: str
    usage: bool = False
    lost: bool = False


class Stored(Model):
    """Stands in for a content too large for a message: its JSON, compressed with zlib."""

    kind: Literal["stored"] = "stored"
    digest: Digest


Content = (
    Register | Deregister | Capability | Search | Providers | Clone | Cancel | Progress
    | Done | Reason | Stored | Describe | Profile | Task | Result
    | Release | Prepare | Heartbeat | Pulse | Locate | Sizes | Fetch | Pieces
    | Submit | ListJobs | JobList | Follow | News | Assess
)  # fmt: skip

_FORCE_OF_PERFORMATIVE = {
    "request": "directive",
    "subscribe": "directive",
    "agree": "commissive",
    "refuse": "prohibitive",
    "cancel": "prohibitive",
}
_FORCE_OF_CONTENT: dict[type, str] = {
    Register: "declarative",
    Deregister: "declarative",
    Capability: "expressive",
    Clone: "permissive",
    Release: "permissive",
}


class Message(Model):
    performative: Performative
    force: Force = "assertive"
    sender: str = ""
    receiver: str
    protocol: Literal["fipa-request", "fipa-subscribe"] = "fipa-request"
    ontology: Literal["testing ontology"] = "testing ontology"
    conversation_id: str = ""
    reply_with: str = ""
    in_reply_to: str = ""
    content: Annotated[Content, Field(discriminator="kind")]

    @model_validator(mode="before")
    @classmethod
    def _infer_force(cls, data: Any) -> Any:
        if isinstance(data, dict) and "force" not in data:
            usual = _FORCE_OF_PERFORMATIVE.get(str(data.get("performative")), "assertive")
            return data | {"force": _FORCE_OF_CONTENT.get(type(data.get("content")), usual)}
        return data
