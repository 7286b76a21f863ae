"""The base of every term in the ontology."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Built on first use, as most commands need only a few of the models.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
