"""The rules behind the agents' predictions, for reports."""

from __future__ import annotations

import numpy as np

from ..ontology.rankings import Profile
from ..ontology.reasoning import Firing, ModuleRisk
from .agents.kind import Kind
from .agents.modules import ModuleAgents, Proneness
from .arrays import Columns, Floats, Ints


def _firings(kind: Kind, agents: Ints, inputs: Columns, least: float) -> list[tuple[Firing, ...]]:
    strengths = kind.model.strengths(inputs, len(agents)).T.astype(float)
    weights = kind.swarm.weights(agents).astype(float)
    orders = np.argsort(-strengths * weights, axis=1, kind="stable").tolist()
    return [
        tuple(
            Firing(rule=kind.model.rules[i].text, strength=strength[i], weight=weight[i])
            for i in order
            if strength[i] >= least
        )
        for order, strength, weight in zip(
            orders, strengths.round(3).tolist(), weights.round(5).tolist(), strict=True
        )
    ]


def module_risks(
    agents: ModuleAgents, proneness: Proneness, most: int | None = None
) -> tuple[ModuleRisk, ...]:
    rows = np.argsort(-proneness.values, kind="stable")[:most]
    inputs = {name: values[rows] for name, values in proneness.inputs.items()}
    proneness = Proneness(proneness.agents[rows], inputs, proneness.values[rows])
    firings = _firings(agents, proneness.agents, proneness.inputs, 0.001)
    risks = (
        ModuleRisk(module=agents.roster.names[agent], risk=round(risk, 6), rules=rules)
        for agent, risk, rules in zip(
            proneness.agents.tolist(), proneness.values.tolist(), firings, strict=True
        )
    )
    return tuple(sorted(risks, key=lambda found: (-found.risk, found.module)))


def profile(
    job: str, kind: Kind, agents: Ints, inputs: Columns, predictions: Floats, row: int
) -> Profile:
    own = {name: values[[row]] for name, values in inputs.items() if not np.isnan(values[row])}
    return Profile(
        job=job,
        address=kind.roster.names[agents[row]],
        prediction=predictions[row],
        inputs={name: round(float(value), 5) for name, [value] in own.items()},
        rules=_firings(kind, agents[[row]], own, 0)[0],
    )
