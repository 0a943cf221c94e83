"""The score after each object has been raised or sunk as a whole."""

import numpy as np

from levar.base.arrays import Array
from levar.objects.outlines import Outlines
from levar.objects.runs import Runs
from levar.objects.scanning import draw, values_at

_SKIRT = 3  # pixels around an object that sink with it, or it would leave a ring behind
_CLEAR = 1 + 1e-9  # times the threshold; no rounding takes this back below it


def rescored(
    score: Array,
    threshold: float,
    outlines: Outlines,
    edges: np.ndarray,
    peaks: np.ndarray,
    gains: np.ndarray,
) -> Array:
    """`score`, with the peak of each of `outlines` multiplied by the exponential of its gain.

    `edges` has the score at which each was outlined. An object that ends above `threshold` has
    exactly its outline there, and no other pixel passes.
    """
    moved = np.flatnonzero(gains)
    if not len(moved):
        return score
    places, owners = outlines.only(moved).pixels()
    objects = moved[owners]
    before = values_at(score, places)
    after = before * np.exp(gains[objects])

    # Between its edge and its peak, a listed object's score is stretched on a logarithmic scale.
    tops = peaks * np.exp(gains)
    listed = tops[objects] > threshold
    its = objects[listed]
    share = np.log(before[listed] / edges[its]) / np.log(peaks[its] / edges[its])
    after[listed] = np.maximum(threshold * (tops[its] / threshold) ** share, threshold * _CLEAR)

    skirt, skirt_gains = _skirts(outlines, gains, score)
    under = np.nan_to_num(values_at(score, skirt)).clip(min=0)
    places = np.append(places, skirt)
    changes = np.append(after - before, under * np.expm1(skirt_gains))
    order = np.argsort(places)
    return score + draw(Runs(places, places + 1)[order], changes[order], like=score)


def _skirts(outlines: Outlines, gains: np.ndarray, score: Array) -> tuple[np.ndarray, np.ndarray]:
    """The pixels around the objects that sink, and the lowest gain of those beside each."""
    sunk = np.flatnonzero(gains < 0)
    batches = outlines.only(sunk).in_batches(score)
    rings = Outlines.joined(near.rings(0, _SKIRT, score.shape) for _, near in batches)
    objects = np.concatenate([sunk[:0], *(sunk[some] for some, _ in batches)])
    places, owners = rings.pixels()
    free = Runs.union([outlines.runs]).holding(places) < 0
    places, pixel = np.unique(places[free], return_inverse=True)
    lowest = np.zeros(len(places))
    np.minimum.at(lowest, pixel, gains[objects[owners[free]]])
    return places, lowest
