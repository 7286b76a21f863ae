"""Agents' names, and what each may do.

An account is `ROLE.NAME`, and any number of agents share it. The one with the JID
`worker.rack2@maest.internal/execution-1f3a` is named `execution-1f3a@worker.rack2`. The server
vouches for that. Only the facilitator and the coordinating agents have names with no account.
"""

from __future__ import annotations

import re

DOMAIN = "maest.internal"
FACILITATOR, COORDINATOR, INTERFACE = "facilitator", "coordinator", "interface"

# By role, what an account is for.
RIGHTS = {
    "user": {"submit"},
    "worker": {
        "test_execution",
        "test_coverage_measurement",
        "test_case_generation",
        "static_testing",
    },
    "tester": {"test_case_generation"},
    "modules": {"fault_proneness_prediction"},
}
RIGHTS["owner"] = {"oversee"}.union(*RIGHTS.values())

_JID = re.compile(rf"([a-z0-9._-]+)@{re.escape(DOMAIN)}(?:/([A-Za-z0-9._+=-]{{1,100}}))?")


def name_at(account: str, resource: str) -> str:
    if account == FACILITATOR:
        return FACILITATOR
    return resource if account == COORDINATOR else f"{resource}@{account}"


def name_of(jid: str) -> str:
    """Empty for what is no agent's JID."""
    match = _JID.fullmatch(jid)
    return name_at(match[1], match[2]) if match and (match[2] or match[1] == FACILITATOR) else ""


def jid_of(name: str) -> str:
    if name == FACILITATOR:
        return f"{FACILITATOR}@{DOMAIN}"
    resource, _, account = name.partition("@")
    return f"{account or COORDINATOR}@{DOMAIN}/{resource}"


def account_of(name: str) -> str:
    """Empty for the facilitator and the coordinating agents."""
    return name.partition("@")[2]


def may(name: str, right: str) -> bool:
    account = account_of(name)
    return not account or right in RIGHTS.get(account.partition(".")[0], ())
