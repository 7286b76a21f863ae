"""Puts a run's new failures down to modules."""

from __future__ import annotations

import numpy as np

from ..arrays import Flags, Floats
from .cases import Forecast, Situation


def broken_shares(
    situation: Situation, before: Forecast, failed: Floats, has_broken: Flags
) -> Floats:
    """By module, the share of the tests that it broke; NaN if no test that is tied to it ran."""
    links, count = situation.links, len(situation.modules)
    ran = ~np.isnan(failed)
    broken = np.bincount(before.suspects[has_broken & (before.suspects >= 0)], minlength=count)
    is_tested = np.bincount(links.modules[ran[links.tests]], minlength=count) > 0
    return np.where(is_tested, broken / max(len(failed), 1), np.nan)
