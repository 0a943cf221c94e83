"""A band average that no band takes over."""

import numpy as np

from levar.base.arrays import Array
from levar.blocks.chunks import keep
from levar.blocks.field import Field
from levar.detection.background.strips import read_strips, strips_of
from levar.engine.channels import channel_mean

_ROWS = 4  # that are looked at, and of those at most so many pixels
_PIXELS = 2048
_LEAST_PAIRS = 32
_PATTERNLESS = 0.6  # in noise, neighbours differ about as much as pixels far apart
_LOUD = 3  # times the median band's change between neighbours
_OTHER_UNITS = 1.5  # powers of ten
_LEAST_SHARE = 0.2  # of the bands, for their unit to be the scene's: water absorbs fewer


def band_weights(field: Field) -> np.ndarray:
    """For each band: 0 for loud noise, a power of ten if it is in other units, and else 1."""
    sample = strips_of(field).field
    rows = np.unique(np.linspace(0, sample.shape[0] - 1, _ROWS + 2).astype(int)[1:-1])
    values = read_strips(sample, rows).field.floats().reshape(sample.channels, -1)
    values = values.compress(~np.isnan(values[0]), axis=1)[:, :_PIXELS]
    weights = np.ones(sample.channels)
    if (half := values.shape[1] // 2) < _LEAST_PAIRS:
        return weights
    near = np.median(abs(values[:, 1 : half + 1] - values[:, :half]), axis=1)
    far = np.median(abs(values[:, half : 2 * half] - values[:, :half]), axis=1)
    patternless = near > _PATTERNLESS * far
    if (patterned := ~patternless & (far > 0)).any():
        powers = _powers_of_ten(np.log10(far[patterned]))
        weights = 10 ** -powers[(np.cumsum(patterned) - 1).clip(0)]
    if 2 * patternless.sum() < len(patternless):
        near = near * weights
        weights[patternless & (near > _LOUD * np.median(near))] = 0
    return weights


def weighted_mean(field: Field, weights: np.ndarray) -> Array:
    """(row, col): the mean of the weighted bands, over those whose weight is not 0."""
    shares = weights / np.count_nonzero(weights)
    groups = [shares == share for share in np.unique(shares[shares > 0])]
    return keep(sum(channel_mean(field.with_bands(each)) * shares[each].sum() for each in groups))


def _powers_of_ten(contrasts: np.ndarray) -> np.ndarray:
    """How far each band's unit is off, by where the log `contrasts` leap and then stay high."""
    steps = np.diff(contrasts, prepend=contrasts[0])
    powers = np.cumsum(np.where(abs(steps) > _OTHER_UNITS, steps.round(), 0))
    levels = {power: np.median(contrasts[powers == power]) for power in np.unique(powers)}
    common = [power for power in levels if (powers == power).mean() >= _LEAST_SHARE]
    base = min(common or levels, key=levels.__getitem__)
    louder = [power for power in levels if levels[power] - levels[base] > _OTHER_UNITS]
    return np.where(np.isin(powers, louder), powers - base, 0).clip(0)
