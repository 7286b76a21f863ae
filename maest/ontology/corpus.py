"""What one job leaves for the next on the same targets."""

from __future__ import annotations

from .evidence import Candidate, Incident
from .model import Model


class Corpus(Model):
    """`settings` is a hash of those that bear on the search. Goals are not kept, as they move."""

    settings: str = ""
    budget: float = 0.0
    # By unit.
    digests: dict[str, str] = {}
    cases: tuple[Candidate, ...] = ()
    suspects: tuple[Candidate, ...] = ()
    starved: tuple[str, ...] = ()
    incidents: tuple[Incident, ...] = ()
