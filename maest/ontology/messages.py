"""A message: the FIPA ACL fields, the paper's illocutionary force, and a content."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from .capabilities import Capability
from .learning import Describe
from .model import Model
from .rankings import Profile
from .tasks import Result, Task

Performative = Literal[
    "request", "agree", "refuse", "inform", "failure", "cancel", "subscribe", "not-understood"
]
Force = Literal[
    "assertive", "directive", "commissive", "permissive", "prohibitive", "declarative", "expressive"
]


class Register(Model):
    """`capacity` is how many tasks the agent takes at once."""

    kind: Literal["register"] = "register"
    role: str
    capacity: int = Field(default=1, ge=1)
    clonable: bool = False


class Deregister(Model):
    kind: Literal["deregister"] = "deregister"


class Search(Model):
    """Asked once with `request`, or for every change with `subscribe`."""

    kind: Literal["search"] = "search"
    need: Capability


class Provider(Model):
    name: str
    role: str
    capabilities: tuple[Capability, ...]


class Providers(Model):
    kind: Literal["providers"] = "providers"
    agents: tuple[Provider, ...]


class Clone(Model):
    kind: Literal["clone"] = "clone"


class Cancel(Model):
    kind: Literal["cancel"] = "cancel"
    job: str


class Progress(Model):
    kind: Literal["progress"] = "progress"
    job: str
    stage: str
    covered: int = 0
    branches: int = 0
    cases: int = 0
    suspects: int = 0


class Done(Model):
    kind: Literal["done"] = "done"


class Reason(Model):
    """`usage` when the user can put it right."""

    kind: Literal["reason"] = "reason"
    text: str
    usage: bool = False


class Stored(Model):
    """Stands in for a content too large for a message."""

    kind: Literal["stored"] = "stored"
    digest: str = Field(pattern="^[0-9a-f]{64}$")


Content = (
    Register | Deregister | Capability | Search | Providers | Clone | Cancel | Progress
    | Done | Reason | Stored | Describe | Profile | Task | Result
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
