"""A profile: where a cluster is, whom to trust there, and one account."""

from __future__ import annotations

import functools
import json
import ssl
from pathlib import Path

from pydantic import Field, ValidationError

from ..core.errors import UsageError
from ..ontology.model import Model
from ..store.files import read_toml

HEADING = "# A maest cluster profile. Whoever has it can act as this account: keep it private."


class Profile(Model):
    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    account: str = Field(pattern=r"^[a-z]+(\.[a-z0-9_-]+)?$")
    password: str = Field(repr=False, min_length=1)
    ca: str = Field(repr=False, min_length=1)

    @functools.cached_property
    def trust(self) -> ssl.SSLContext:
        """Of this authority alone."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.ca)
        return context

    @property
    def place(self) -> str:
        return f"{self.host}:{self.port}"

    def text(self) -> str:
        fields = self.model_dump(exclude={"ca"})
        lines = (f"{name} = {json.dumps(value)}" for name, value in fields.items())
        return "\n".join([HEADING, *lines, f'ca = """\n{self.ca}"""\n'])


def read_profile(path: Path) -> Profile:
    try:
        profile = Profile.model_validate(read_toml(path))
        _ = profile.trust
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(
            f"{path} is no cluster profile: {first['loc'][0]}: {first['msg']}"
        ) from None
    except (ssl.SSLError, TypeError):
        raise UsageError(f"{path}: ca is not a certificate; copy the profile again") from None
    return profile
