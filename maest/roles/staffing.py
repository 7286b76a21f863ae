"""Sorts the testers that are there by how a job can use them."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..ontology.capabilities import Capability, subsumes
from ..ontology.messages import Provider
from ..ontology.program import Job
from . import needs

# By method, a tester's claim on the time, in the order of first turns. Partitions go first because
# the first case to reach a goal is the one that is kept, and theirs are the plainest.
_CLAIMS = {
    "equivalence_partitioning": 0.2,
    "random_testing": 0.04,
    "structural": 1.0,
    "method": 0.3,
}
# These go over each unit once, building on what the others have found.
SOLVING = "path_coverage"
_CHECKING = ("property_testing", "non_functional", needs.KILLING)


class Staff(NamedTuple):
    """`offers` has, by role, what to ask of each built-in tester; `lanes` turns run at once."""

    offers: dict[str, Capability]
    claims: dict[str, float]
    solver: str
    checkers: list[str]
    add_ons: dict[str, Capability]
    lanes: int


def staff_for(providers: tuple[Provider, ...], job: Job, is_cluster: bool) -> Staff:
    offers, add_ons, agents = {}, {}, Counter[str]()
    anywhere, searching = needs.CASE_GENERATION, needs.SEARCHING.for_languages(job.language)
    for provider in providers:
        for offer in provider.capabilities:
            # An agent that names no environment runs none of the code.
            need = anywhere.within(job.environment) if offer.environment.software else anywhere
            if offer.satisfies(searching.within(job.environment)):
                offers[provider.role] = needs.searching_by(offer.method).within(job.environment)
                agents[provider.role] += 1
                break
            if (
                job.language == "python"
                and offer.satisfies(need)
                and not offer.satisfies(needs.SEARCHING)
            ):
                add_ons[provider.role] = need
    add_ons = {role: need for role, need in add_ons.items() if role not in offers}
    # With no tester there, the facilitator is left to say what is missing.
    offers = {role: need for role, need in offers.items() if role in job.methods} or {
        job.methods[0]: needs.SEARCHING.within(job.environment)
    }
    solver = next((role for role, need in offers.items() if need.method == SOLVING), "")
    checkers = [r for r, need in offers.items() if any(subsumes(m, need.method) for m in _CHECKING)]
    claims = {
        role: claim
        for method, claim in _CLAIMS.items()
        for role, need in offers.items()
        if role not in (solver, *checkers)
        and method == next(m for m in _CLAIMS if subsumes(m, need.method))
    }
    lanes = min(job.jobs, max(agents.values(), default=1)) if is_cluster else job.jobs
    # Against another version, only differences are faults.
    return Staff(offers, claims, solver, [] if job.against else sorted(checkers), add_ons, lanes)
