"""How long a job searches, and how much of that each class gets at first."""

from __future__ import annotations

from collections.abc import Sequence

from ..ontology.program import Survey

LONGEST_DEFAULT_BUDGET = 60.0
# The rest goes, once every class has had its turn, to whichever units still gain.
_FIRST_PASS = 0.4
# Mostly the fork in which each case runs alone.
_SECONDS_TO_REPLAY_A_CASE = 0.005
_SECONDS_ALLOWED_OVER = 0.5
_SECONDS_A_COMMAND = 8


def default_budget(survey: Survey) -> float:
    size = len(survey.branches) + len(survey.chosen)
    return min(LONGEST_DEFAULT_BUDGET, 2 + size / 25 + _SECONDS_A_COMMAND * survey.commands)


def first_shares(classes: Sequence[Sequence[str]], survey: Survey, budget: float) -> list[float]:
    sizes = [
        sum(4 + len(survey.unit[name].goals) for name in names if survey.unit[name].is_entry)
        for names in classes
    ]
    share = _FIRST_PASS / (4 if any(unit.is_changed for unit in survey.units) else 1)
    return [budget * share * size / (sum(sizes) or 1) for size in sizes]


def time_to_replay(survey: Survey, cases: int, slow: int, lanes: int, budget: float) -> float:
    """What a large job leaves of its budget, so that settling the suite does not make it late.

    Each `slow` suspect takes a second to confirm.
    """
    cases += sum(len(module.documented) for module in survey.modules)
    estimate = (cases * _SECONDS_TO_REPLAY_A_CASE + slow) / lanes + 2 * survey.import_seconds
    return min(max(estimate - _SECONDS_ALLOWED_OVER, 0.0), budget / 3)
