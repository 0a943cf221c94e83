"""Which flagged pixels belong to rejected objects, after the threshold or the score changed."""

import math
from collections.abc import Sequence

import numpy as np

from levar.arrays import Array
from levar.objects.review import Mark
from levar.objects.runs import Runs, origin
from levar.progress import Progress

_REACH = 64  # an object that has grown further than this many pixels is no longer the same
_PROMINENCE = 0.25  # of the threshold's height over the background; lower bumps are noise


def rejected_part(
    flagged: Runs,
    rejections: Sequence[Mark],
    accepted: Runs,
    score: Array,
    threshold: float,
    progress: Progress,
) -> Runs:
    """The pixels that were rejected, and what each such object has grown by since.

    Where it has merged with other objects, they are parted along the valleys of the score.
    """
    if not rejections:
        return Runs()
    footprints = Runs.union(mark.runs for mark in rejections)
    touched = flagged.connected_to(footprints)
    growth = touched - footprints
    parts = [touched & footprints]
    if growth:
        grown = touched.connected_to(growth)
        for number, mark in enumerate(rejections):
            progress(number / len(rejections))
            if mark.runs.touches(grown).any():
                parts.append(_follow(mark, grown, footprints, accepted, score, threshold))
    return Runs.union(parts)


def _follow(
    mark: Mark, flagged: Runs, footprints: Runs, accepted: Runs, score: Array, threshold: float
) -> Runs:
    """The basin of one rejected object among the flagged pixels around it."""
    reach = mark.runs.bounds(_REACH + 1, score.shape)
    near = flagged.within(reach)[0].shifted(origin(reach)).connected_to(mark.runs)
    if near.area > math.prod(reach.shape) / 2:  # the threshold has sunk into the background
        return Runs()
    window = near.bounds(2, score.shape)
    inside = near.mask(window)
    values = np.nan_to_num(window.of(score).astype(float), nan=threshold)
    own = footprints.mask(window) & inside
    others = (accepted.mask(window) & inside) | _other_peaks(
        values, inside, own, mark.threshold, threshold
    )
    if others.any():
        from skimage.segmentation import watershed

        inside = watershed(-values, np.where(own, 1, 2 * others), 2, mask=inside) == 1
    basin = Runs.of_mask(inside, origin(window)).connected_to(mark.runs)
    in_reach, _ = basin.within(mark.runs.bounds(_REACH, score.shape))
    return basin if in_reach.area == basin.area else Runs()


def _other_peaks(
    values: np.ndarray, inside: np.ndarray, own: np.ndarray, then: float, now: float
) -> np.ndarray:
    """The tops of the hills that a valley parts from `own`, and that are objects themselves.

    Such a hill was apart and flagged at the threshold `then`, or is too high to be noise.
    """
    from skimage.morphology import reconstruction

    floor = values.min()
    hills = np.where(inside, values, floor)
    saddle = reconstruction(np.where(own, hills, floor), hills)
    level = max(min(then, values[own].max()), now)
    background = min(np.quantile(values, 0.1), now)
    was_apart = (hills > then) & (saddle <= then) & (hills > saddle)
    return inside & (was_apart | (hills - saddle > _PROMINENCE * (level - background)))
