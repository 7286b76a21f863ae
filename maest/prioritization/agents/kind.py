"""What module agents and test-case agents have in common."""

from __future__ import annotations

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..fuzzy.inference import Mamdani
from ..fuzzy.rules import read_rules
from .experience import Experience
from .roster import Roster
from .swarm import Swarm


class Kind:
    name: ClassVar[str]
    newborn: ClassVar[dict[str, float]]

    def __init__(
        self,
        rules: Path,
        memory: Mapping[str, Any] | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        """The two are kept apart, since runs add to the memory while the GA sets the weights."""
        memory = memory or {}
        self.model = Mamdani(read_rules(rules, self.name))
        self.roster = Roster(self.newborn, memory.get("roster", {}))
        self.experience = Experience(memory.get("experience", {}))
        self.swarm = Swarm(self.model, self.roster, weights or {})
        # What is the whole kind's, and no one agent's.
        self.common: dict[str, Any] = memory.get("common", {})

    def memory(self) -> dict[str, Any]:
        return {
            "roster": self.roster.saved(),
            "experience": self.experience.saved(),
            "common": self.common,
        }

    def keep_only(self, names: Container[str]) -> bool:
        """And those that the sample of experience is about. Says whether any agent has gone."""
        is_kept = np.array([name in names for name in self.roster.names], bool)
        sampled = self.experience.notes["agent"].astype(np.intp)
        is_kept[sampled] = True
        if is_kept.all():
            return False
        weights = self.swarm.saved()
        self.roster.keep(is_kept)
        self.experience.notes["agent"] = (is_kept.cumsum() - 1)[sampled].astype(np.float32)
        self.swarm = Swarm(self.model, self.roster, weights)
        return True

    @property
    def has_lessons(self) -> bool:
        return self.experience.latest_run > self.swarm.learned_up_to

    def learn(self, seed: int = 0) -> None:
        self.swarm.learn(self.experience, seed)
