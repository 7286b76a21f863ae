"""The fault-proneness of the last release in a metrics file, learned from the earlier ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.errors import UsageError
from ..records.metrics import Release
from .agents.modules import ModuleAgents, Proneness
from .arrays import Columns, Floats, mean_of_known, ranks

# The columns that each input is taken from, as the mean of their ranks.
_SOURCES = {
    "size": "size loc sloc nloc lloc kloc lines lines_of_code",
    "complexity": "complexity cyclomatic cyclomatic_complexity cc wmc max_cc",
    "coupling": "coupling cbo rfc ce fan_out fanout",
    "change": "change changes churn effort commits revisions",
    "fault_history": "fault_history fixes previous_bugs prev_bugs",
}
_STATED = "criticality", "stated_complexity", "severity"
_TOP_OF_SCALE = 10


def assess_releases(
    agents: ModuleAgents, releases: Sequence[Release], seed: int = 0, learns: bool = True
) -> Proneness:
    known = {*_STATED, *" ".join(_SOURCES.values()).split()}
    if len(releases) == 1 and known.isdisjoint(releases[0].metrics):
        raise UsageError(f"no column is a metric that maest knows: {', '.join(sorted(known))}")
    for previous, release in zip([None, *releases], releases, strict=False):
        proneness = agents.predict(release.modules, _figures(release, previous))
        if release.bugs is not None:
            agents.observe_release(proneness, release.bugs)
            if learns:
                agents.learn(seed)
    return proneness


def _figures(release: Release, previous: Release | None) -> Columns:
    metrics, count = dict(release.metrics), len(release.modules)
    # Beside a criticality, a complexity on the same scale is a developer's too, as in the paper.
    is_rated = {"criticality", "complexity"} <= metrics.keys()
    if is_rated and not (metrics["complexity"] > _TOP_OF_SCALE).any():
        metrics.setdefault("stated_complexity", metrics.pop("complexity"))
    found = {
        name: [ranks(metrics[column]) for column in columns.split() if column in metrics]
        for name, columns in _SOURCES.items()
    }
    if previous and not found["change"]:
        found["change"] = _changes(release, previous)
    figures = {name: mean_of_known(columns, count) for name, columns in found.items()}
    for name in _STATED[:2]:
        if name in metrics:
            figures[name] = _on_scale(metrics[name], name)
    # The severity of a release's faults is known only once they are.
    if previous and "severity" in previous.metrics:
        worst = _on_scale(previous.metrics["severity"], "severity")
        figures["severity"] = np.append(worst, np.nan)[_places(release, previous)] / _TOP_OF_SCALE
    return figures


def _on_scale(values: Floats, name: str) -> Floats:
    if len(outside := values[(values < 0) | (values > _TOP_OF_SCALE)]):
        raise UsageError(f"a {name} is {outside[0]:g}; it should be from 0 to {_TOP_OF_SCALE}")
    return values


def _places(release: Release, previous: Release) -> list[int]:
    """Where each module is in the previous release, or -1."""
    places = {module: place for place, module in enumerate(previous.modules)}
    return [places.get(module, -1) for module in release.modules]


def _changes(release: Release, previous: Release) -> list[Floats]:
    """Ranks by how many of a module's metrics have moved, and by how far its size has."""
    places = _places(release, previous)
    moves = {
        name: np.abs(values - np.append(previous.metrics[name], np.nan)[places])
        for name, values in release.metrics.items()
        if name in previous.metrics and name not in _STATED
    }
    share = mean_of_known([np.sign(move) for move in moves.values()], len(places))
    return [ranks(share), *(ranks(moves[n]) for n in _SOURCES["size"].split() if n in moves)]
