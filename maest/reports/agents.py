"""A cluster's agents as a person reads them."""

from __future__ import annotations

from collections import defaultdict

from ..ontology.messages import Provider


def skills_of(agent: Provider) -> dict[str, str]:
    """Each thing that it can do, and the environments in which it can."""
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for capability in agent.capabilities:
        skill, _, place = str(capability).partition(" with ")
        places[skill][place.replace("interpreter ", "").replace("packages *", "builds")] = None
    return {skill: "; ".join(filter(None, found)) for skill, found in places.items()}
