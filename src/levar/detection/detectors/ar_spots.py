"""`ar` after robust flattening: the spots are kept out of the fit.

Smooth spots all raise the same direction of the fit, so many or strong ones hide the faint ones.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from levar.base.progress import checkpoint
from levar.blocks.field import Field
from levar.detection.blur import block_sums
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import chi_square_threshold, fitted, pooled_leverage
from levar.engine.gram import NothingToFitError
from levar.engine.rows import Design
from levar.engine.scoring import pooled_map
from levar.engine.support import offsets_of
from levar.recipe.settings import Recipe

# The detector's threshold is set for single pixels. By chance, wider objects reach less than that
# in white noise, and more in blotchy texture. Measured on a megapixel of clean, simulated texture:
_PERSISTENCE = (0.26, 0.33, 0.5)
_FACTOR = (0.75, 1.05, 1.45)
_FLOOR = 0.015  # of the typical spot's score; below it lie skirts, and errors of the background
_LEAST_SPOT = 5  # pixels


def score_spots(field: Field, plain: np.ndarray, recipe: Recipe) -> Scored:
    """Fit the `plain` pixels alone, unless they are too few or too even, and score them all."""
    design = Design(field.within(plain), offsets_of(recipe.support, recipe.order, 2))
    try:
        fit = fitted(design, recipe)
    except NothingToFitError:
        fit = None
    if fit is None or fit.factor.rank < design.width or fit.factor.count < 10 * design.width:
        return pooled_leverage(field, recipe)
    everywhere = replace(fit, design=replace(fit.design, source=field))
    score, _ = pooled_map(everywhere)

    threshold = chi_square_threshold(fit.factor.rank)
    persistence = _persistence(np.where(plain, field.data[0], np.nan))
    checkpoint()
    factor = float(np.interp(persistence, _PERSISTENCE, _FACTOR))
    factor = max(factor * math.log(fit.factor.count, 1e6), _FACTOR[0])  # more pixels, more chances
    return Scored(score, factor * threshold + _FLOOR * _typical_peak(score, threshold))


def _persistence(image: np.ndarray) -> float:
    """The variance of 6 x 6 means over that of 3 x 3 means: 1/4 for white noise, 1 if smooth."""
    small = block_sums(image, 3) / 9
    small, large = (means[~np.isnan(means)] for means in (small, block_sums(small, 2) / 4))
    return float(np.mean(large**2) / np.mean(small**2)) if large.any() else 0.0


def _typical_peak(score: np.ndarray, threshold: float) -> float:
    """The median peak of what lies above `threshold` and is larger than a speck, or 0."""
    above = score > threshold
    labels, count = ndimage.label(above, np.ones((3, 3)))
    peaks = np.zeros(count + 1)
    np.maximum.at(peaks, labels[above], score[above])
    peaks = peaks[np.bincount(labels[above], minlength=count + 1) >= _LEAST_SPOT]
    return float(np.median(peaks)) if len(peaks) else 0.0
