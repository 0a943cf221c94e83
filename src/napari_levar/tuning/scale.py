"""The scale that the slider and the histogram share: even steps through the histogram's bins."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from levar.objects.thresholds import ScoreSummary


def position_of(summary: "ScoreSummary", value: float) -> float:
    """Where a score lies on the scale, from 0 to 1."""
    return float(np.interp(value, summary.edges, np.linspace(0, 1, len(summary.edges))))


def value_at(summary: "ScoreSummary", position: float, step: float = 0.001) -> float:
    """The score at a position, with no more digits than tell it from the next `step`."""
    positions = [position - step, position, position + step]
    before, value, after = np.interp(
        positions, np.linspace(0, 1, len(summary.edges)), summary.edges
    )
    if after == before or not 0 < position < 1:
        return float(value)
    return round(float(value), -math.floor(math.log10((after - before) / 2)))
