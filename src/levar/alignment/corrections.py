"""From the correlations of two nearly aligned images to the shifts that align them better."""

import numpy as np
from scipy import ndimage

from levar.alignment.matching import CELL, peaks
from levar.alignment.warping import Mapping

_WINDOW = 3  # cells a side: enough pixels that a chance match is weak
_MATCHES_WITHIN = 1.5  # pixels
_LEAST_CORRELATION = 0.25  # the best shift of two unrelated windows has about half of this

_AGREES_WITHIN = 1.0  # pixels between a window's shift and the fitted one
_DRAWS = 300  # of three windows: finds the fit if a quarter of all agree with it
_REFITS = 4
_WINDOWS_TO_BEND = 40  # fewer cannot tell a bend from noise
_BEND_GAIN = 0.8  # a bent fit must leave less than this share of the straight one's misfit

# Sigmas, in cells.
_NEAR = 0.8
_SMOOTHING = 0.7
_BLANK = 1e-3  # of the mean weight: cells with less than this hardly move


def rigid_correction(correlations: np.ndarray) -> Mapping:
    """The one affine map that most windows agree on, by RANSAC (Fischler and Bolles, 1981).

    It bends to second order, as a change of perspective does, if that fits clearly better.
    """
    shifts, strength = peaks(_summed(correlations, _WINDOW))
    known = strength > 0
    if np.count_nonzero(known) < 3:
        return lambda places: places
    size = max(known.shape) * _WINDOW * CELL
    terms = _terms((np.argwhere(known).T + 0.5) * _WINDOW * CELL / size)
    shifts = shifts[:, known].T
    straight = terms[:, :3]
    drawn = np.random.default_rng(0).integers(len(shifts), size=(_DRAWS, 3))
    fits = straight @ np.linalg.pinv(straight[drawn]) @ shifts[drawn]
    model = _refitted(straight, shifts, fits[_misfit(fits, shifts).argmin()])
    if len(shifts) >= _WINDOWS_TO_BEND:
        bent = _refitted(terms, shifts, straight @ model)
        if _misfit(terms @ bent, shifts) < _BEND_GAIN * _misfit(straight @ model, shifts):
            model = bent
    return lambda at: at + np.moveaxis(_terms(at / size)[..., : len(model)] @ model, -1, 0)


def flexible_correction(correlations: np.ndarray) -> Mapping:
    """A shift for each cell, chosen with its neighbours and smoothed by how sure each is."""
    pooled = _blurred(correlations, _NEAR)
    shifts, strength = peaks(pooled)
    weight = (strength - pooled.mean(axis=(2, 3))) ** 2
    if not weight.any():
        return lambda places: places
    total = _blurred(weight, _SMOOTHING) + _BLANK * weight.mean()
    shifts = ndimage.median_filter(shifts, (1, 3, 3))
    smooth = [_blurred(shift * weight, _SMOOTHING) / total for shift in shifts]

    def corrected(places: np.ndarray) -> np.ndarray:
        cells = places / CELL - 0.5
        return places + [
            ndimage.map_coordinates(shift, cells, order=1, mode="nearest") for shift in smooth
        ]

    return corrected


def matched_windows(correlations: np.ndarray, moved: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """For each window that both images show, whether its detail is the same and in its place.

    `moved` and `fixed` are the directions from which the `correlations` were made.
    """
    side = _WINDOW * CELL
    both = (moved != 0) & (fixed != 0)
    energies = [_summed(np.abs(each) ** 2 * both, side) for each in (moved, fixed)]
    shifts, strength = peaks(_summed(correlations, _WINDOW))
    alike = strength > _LEAST_CORRELATION * np.sqrt(energies[0] * energies[1])
    shown = _summed(both.astype(np.float32), side) > side**2 / 2
    return (alike & (np.hypot(*shifts) < _MATCHES_WITHIN))[shown]


def _summed(values: np.ndarray, side: int) -> np.ndarray:
    """Over squares of the first two axes."""
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], side), axis)
    return values


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(values, sigma, axes=(0, 1), truncate=2.5)


def _terms(places: np.ndarray) -> np.ndarray:
    """Those of a polynomial of second order, on a last axis. The first three are affine."""
    row, col = places
    return np.stack([np.ones_like(row), row, col, row * row, row * col, col * col], axis=-1)


def _misfit(fitted: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """A window that does not agree counts the same, however far off it is."""
    return np.minimum(((fitted - shifts) ** 2).sum(axis=-1), _AGREES_WITHIN**2).sum(axis=-1)


def _refitted(terms: np.ndarray, shifts: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    for _ in range(_REFITS):
        agrees = np.linalg.norm(fitted - shifts, axis=1) < _AGREES_WITHIN
        model = np.linalg.lstsq(terms[agrees], shifts[agrees])[0]
        fitted = terms @ model
    return model
