"""What the agents saw before recent runs, and what then happened: a sample, of bounded size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Columns, Flags, Floats, Ints

# In all, and from one run.
MOST_ROWS, RUN_ROWS = 2500, 24


class Experience:
    """`notes` has each row's agent, run, outcome from 0 to 1, and importance."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        empty = np.zeros(0, np.float32)
        self.inputs: Columns = saved.get("inputs", {})
        self.notes: Columns = saved.get(
            "notes", dict.fromkeys(("agent", "run", "outcome", "importance"), empty)
        )

    def __len__(self) -> int:
        return len(self.notes["run"])

    @property
    def latest_run(self) -> int:
        return int(self.notes["run"][-1]) if len(self) else 0

    def add(
        self,
        agents: Ints,
        inputs: Columns,
        predicted: Floats,
        outcomes: Floats,
        importance: float,
        most_rows: int,
    ) -> None:
        """Outcomes are NaN for what was not tested. Without a fault, nothing can be told apart."""
        is_faulty, is_clean = outcomes > 0, outcomes == 0
        if not is_faulty.any() or np.nanmin(outcomes) == np.nanmax(outcomes):
            return
        run = self.latest_run + 1
        # A false alarm has more to teach than a pass that was expected.
        odds = _odds_of_keeping(np.ones(len(agents)), is_faulty, most_rows / 3)
        odds += _odds_of_keeping(np.sqrt(predicted), is_clean, most_rows * 2 / 3)
        kept = np.flatnonzero(np.random.default_rng(run).random(len(agents)) < odds)
        notes = {
            "agent": agents[kept],
            "run": np.full(len(kept), run),
            "outcome": outcomes[kept],
            "importance": importance / odds[kept],
        }
        picked = {name: values[kept] for name, values in inputs.items()}
        self.inputs = _joined(self.inputs, len(self), picked, len(kept))
        self.notes = _joined(self.notes, len(self), notes, len(kept))

    def saved(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "notes": self.notes}


def _odds_of_keeping(interest: Floats, among: Flags, rows: float) -> Floats:
    if among.sum() <= rows:
        return among.astype(float)
    return np.minimum(interest * among * rows / float(interest[among].sum()), 1)


def _joined(old: Columns, old_rows: int, new: Mapping[str, Any], new_rows: int) -> Columns:
    before, after = np.full(old_rows, np.nan), np.full(new_rows, np.nan)
    return {
        name: np.concatenate([old.get(name, before), new.get(name, after)], dtype=np.float32)[
            -MOST_ROWS:
        ]
        for name in {**old, **new}
    }
