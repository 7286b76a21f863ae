"""The agents of one kind: each one's name, package and state."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Columns, Flags, Ints


def package_of(name: str) -> str:
    """A test's file, a path's folder, or a dotted name's package."""
    if "::" in name:
        return name.partition("::")[0]
    if "/" in name or "\\" in name:
        return name.replace("\\", "/").rpartition("/")[0]
    return name.rpartition(".")[0] if name.count(".") > 1 else ""


class Roster:
    def __init__(self, newborn: Mapping[str, float], saved: Mapping[str, Any]) -> None:
        self._newborn = newborn
        self.names: list[str] = saved.get("names", [])
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.packages = {name: number for number, name in enumerate(saved.get("packages", []))}
        self.package: Ints = saved.get("package", np.zeros(0, np.int32))
        self.state: Columns = {
            name: np.full(len(self.names), value, float) for name, value in newborn.items()
        } | saved.get("state", {})

    def enrol(self, names: Sequence[str]) -> Ints:
        """The number of each name's agent, which is made if there is none."""
        if fresh := sorted(set(names).difference(self.numbers)):
            self.numbers.update((name, len(self.names) + i) for i, name in enumerate(fresh))
            self.names += fresh
            homes = [self.packages.setdefault(package_of(n), len(self.packages)) for n in fresh]
            self.package = np.append(self.package, np.array(homes, np.int32))
            for name, value in self._newborn.items():
                self.state[name] = np.append(self.state[name], np.full(len(fresh), value, float))
        return np.fromiter(map(self.numbers.__getitem__, names), np.intp, len(names))

    def keep(self, is_kept: Flags) -> None:
        """The rest go, so the agents after them get lower numbers."""
        self.names = list(itertools.compress(self.names, is_kept))
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.package = self.package[is_kept]
        self.state = {name: values[is_kept] for name, values in self.state.items()}

    def saved(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "packages": list(self.packages),
            "package": self.package,
            "state": self.state,
        }
