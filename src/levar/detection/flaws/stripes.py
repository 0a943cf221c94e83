"""Evening out stripes: a gain and an offset for each band of each column.

Both are found as steps from one column to the next, mostly where the scene is even, by iteratively
reweighted least squares. A Wiener filter then tells the sensor's part of a step from the scene's.
"""

from dataclasses import dataclass

import numpy as np

from levar.base.progress import checkpoint
from levar.blocks.threads import one_blas_thread
from levar.detection.background.components import Spectra
from levar.detection.flaws.elements import Elements
from levar.detection.flaws.repair import Correction

_WARM_UP = 2  # rounds in which the weights only learn where the targets and the edges are
_ROUNDS = 2  # each of which corrects the gains and then the offsets
_LARGEST = 20.0  # standard deviations: further out lies a target, which says nothing of stripes
_LEAST_CONTRAST = 0.2  # of the mean column's variance: an even column tells little of its gain
_LEAST_NOISE = 0.002  # of the stripes' variance; it keeps shading wider than 20 columns or so


@dataclass(frozen=True, eq=False)
class _Steps:
    """From each column to the next, in two interleaved halves of the rows: (half, band, col - 1).

    `offset` is the mean step, and `gain` its slope against the level. `weights` (row, col - 1)
    are low where the scene's own edges and targets make a step unlike the rest of its column.
    """

    offset: np.ndarray
    gain: np.ndarray
    weights: np.ndarray


def even_out(values: np.ndarray, found: Elements, spectra: Spectra) -> Correction:
    """What takes the stripes out of (band, row, col) values from all over a scene."""
    centre = spectra.centre[:, None]
    spread = spectra.spread[:, None]
    dead = found.dead | found.lost
    # A dead element repeats the one before it, so that no step is lost.
    sources = np.maximum.accumulate(np.where(dead, 0, np.arange(dead.shape[1])), axis=1)
    values = (np.take_along_axis(values, sources[:, None], 2) - centre[:, None]) / spread[:, None]
    with one_blas_thread():
        directions = np.linalg.eigh(spectra.covariance)[1]
    weights = np.ones((values.shape[1], values.shape[2] - 1))
    for _ in range(_WARM_UP):
        weights = _steps_in(values, weights).weights
    gain = np.ones(dead.shape)
    offset = np.zeros(dead.shape)
    for _ in range(_ROUNDS):
        steps = _steps_in(values, weights)
        factor = np.exp(-_stripes(steps.gain, directions).clip(-1, 1))
        values *= factor[:, None]
        steps = _steps_in(values, steps.weights)
        shift = _stripes(steps.offset, directions)
        values -= shift[:, None]
        gain *= factor
        offset = offset * factor - shift
        weights = steps.weights
    correction = Correction(gain, centre * (1 - gain) + offset * spread)
    return correction if found.striped.all() else _only_for(found.striped, correction)


def _only_for(columns: np.ndarray, correction: Correction) -> Correction:
    """Lone stripes are brought into line with the columns beside them, which stay as they are."""
    beside = np.pad(correction, ((0, 0), (0, 0), (1, 1)), mode="reflect")
    scale, shift = (beside[..., 2:] + beside[..., :-2]) / 2
    gain = np.where(columns, correction.gain / scale, 1.0)
    return Correction(gain, np.where(columns, (correction.offset - shift) / scale, 0.0))


def _steps_in(values: np.ndarray, weights: np.ndarray) -> _Steps:
    bands, rows, width = values.shape
    halves = np.arange(2)[:, None] == 4 * np.arange(rows) // rows % 2
    offset, covariance, variance = np.empty((3, 2, bands, width - 1))
    misfit = np.zeros(weights.shape)
    for number, band in enumerate(values):
        checkpoint()
        level = (band[:, 1:] + band[:, :-1]) / 2
        usable = abs(level) < _LARGEST
        level = np.where(usable, level, 0)
        step = np.nan_to_num(np.diff(band)).clip(-_LARGEST, _LARGEST)
        shares = halves[..., None] * (weights * usable)
        shares /= shares.sum(axis=1, keepdims=True).clip(1e-300)
        mean_step, mean_level, product, square = np.einsum(
            "hrc,krc->khc", shares, [step, level, step * level, level * level]
        )
        offset[:, number] = mean_step
        covariance[:, number] = product - mean_step * mean_level
        variance[:, number] = square - mean_level**2
        misfit += (step - mean_step.mean(axis=0)) ** 2 / bands
    variance += _LEAST_CONTRAST * variance.mean(axis=2, keepdims=True) + 1e-9
    misfit = (np.roll(misfit, 1, axis=0) + misfit + np.roll(misfit, -1, axis=0)) / 3
    return _Steps(offset, covariance / variance, 1 / (misfit + np.median(misfit) + 1e-6))


def _stripes(steps: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(band, col): the stripes that (half, band, col - 1) steps show, by a Wiener filter.

    What the halves share is stripes, and where they differ is the scene. That is weighed in each
    of the scene's principal `directions`, so that little of the scene is taken out.
    """
    from scipy.fft import dct, idct

    with one_blas_thread():
        first, second = directions.T @ steps
        signal = np.maximum((first * second).mean(axis=1, keepdims=True), 0) / 2
        noise = ((first - second) ** 2).mean(axis=1, keepdims=True) / 4 + _LEAST_NOISE * signal
        bends = -np.diff((first + second) / 2, axis=1, prepend=0, append=0)
        response = 2 - 2 * np.cos(np.pi * np.arange(bends.shape[1]) / bends.shape[1])
        return directions @ idct(dct(bends) * signal / (signal * response + noise + 1e-300))
