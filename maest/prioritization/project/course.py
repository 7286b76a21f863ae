"""How well a kind of agent predicted its latest runs, and with what weights."""

from __future__ import annotations

import numpy as np

from ...ontology.reasoning import Course
from ..agents.kind import Kind
from ..arrays import Floats

_RUNS_KEPT, _RULES_REPORTED = 60, 5


def note_run(agents: Kind, predicted: Floats, outcomes: Floats) -> tuple[Course, ...]:
    """Outcomes are NaN for what was not tested. Gives the course so far, if there is one."""
    known = agents.common.get("course", {"errors": [], "weights": {}})
    errors, weights = known["errors"], known["weights"]
    if (is_tested := ~np.isnan(outcomes)).any():
        error = float(np.mean((predicted[is_tested] - outcomes[is_tested]) ** 2))
        weights = {
            rule: [*weights.get(rule, [weight] * len(errors)), weight][-_RUNS_KEPT:]
            for rule, weight in agents.swarm.project_weights().items()
        }
        errors = [*errors, round(error, 6)][-_RUNS_KEPT:]
        agents.common["course"] = {"errors": errors, "weights": weights}
    moves = {rule: 1 - min(w) / max(w) for rule, w in weights.items() if min(w) < max(w)}
    moved = sorted(moves, key=lambda rule: -moves[rule])[:_RULES_REPORTED]
    course = Course(agents=agents.name, errors=errors, weights={r: weights[r] for r in moved})
    return (course,) if errors else ()
