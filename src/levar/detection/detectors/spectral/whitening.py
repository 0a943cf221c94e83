"""Spectral components, measured by how much they change from one pixel to the next.

The differences between adjacent pixels are the innovations of the simplest vector autoregression,
a random walk. Components are whitened against them, so that the squared distance between two
pixels is the (weighted) leverage of their difference among those of all adjacent pairs, in units
of the mean. Outliers stay out of that fit, or a strong target would make its colour look common.
"""

from dataclasses import dataclass, replace

import numpy as np

from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.detection.background.components import Components, fit_spectra
from levar.detection.background.strips import strips_of

COMPONENTS = 12
HALF_WEIGHT = 3  # the component that counts half as much as the first

_RIDGE = 1e-8  # for a component that is constant over the ordinary pixels
_ORDINARY = 4.0  # a pixel is ordinary within this many standard deviations in every component
_APART = 12  # pixels, about as far as a target's surroundings reach


@dataclass(frozen=True, eq=False)
class Whitening:
    """The first component is the brightness. `freedom` is how many the scene really varies in.

    `quantum` is the least squared distance between unequal neighbours: the step of rounding.
    `variation` is the median one between pixels that lie further apart.
    """

    components: Components
    freedom: float
    quantum: float
    variation: float


def whitening_of(field: Field) -> Whitening:
    """It is fitted on the field's strips, so it takes no pass over the data."""
    strips = strips_of(field)
    sample = strips.thinned()
    principal = fit_spectra(sample.floats()).components(COMPONENTS)
    planes = principal.of(sample)
    ordinary = np.maximum(planes.max(axis=0), -planes.min(axis=0)) <= _ORDINARY
    steps = _differences(np.where(ordinary, planes, np.nan), strips.rows, 1)
    apart = max(min(_APART, max(sample.shape) // 3), 1)
    with one_blas_thread():
        # The rim of a wide target can pass for ordinary, but its steps are among the longest.
        whitener = _whitener(_usual(steps, _lengths(_whitener(steps) @ steps)))
        whitener *= np.sqrt(_weights(len(planes)))[:, None]
        near, far = _lengths(whitener @ steps), whitener @ _differences(planes, strips.rows, apart)
        distances = _lengths(far)
        freedom = _freedom(_usual(far, distances))
    quantum = float(near.min(initial=np.inf, where=near > _RIDGE))
    variation = float(np.median(distances)) if far.size else 0.0
    components = replace(principal, matrix=whitener @ principal.matrix)
    return Whitening(components, freedom, quantum, variation)


def _whitener(steps: np.ndarray) -> np.ndarray:
    """It is triangular, and so keeps the components' order, which the weights rely on."""
    change = steps @ steps.T / max(steps.shape[1], 1) + _RIDGE * np.eye(len(steps))
    return np.linalg.inv(np.linalg.cholesky(change))


def _weights(count: int) -> np.ndarray:
    """Late components are mostly noise, but a faint target may show nowhere else."""
    weights = 1 / (1 + (np.arange(count) / HALF_WEIGHT) ** 2)
    return weights / weights.sum()


def _differences(planes: np.ndarray, rows: np.ndarray, apart: int) -> np.ndarray:
    """(component, pair), of the valid pixels that lie so far `apart` along a row or a column."""
    upper = np.flatnonzero(rows[apart:] - rows[:-apart] == apart)
    down = planes[:, upper + apart] - planes[:, upper]
    across = planes[:, :, apart:] - planes[:, :, :-apart]
    pairs = np.concatenate([each.reshape(len(planes), -1) for each in (down, across)], axis=1)
    return pairs.compress(~np.isnan(pairs[0]), axis=1)


def _lengths(differences: np.ndarray) -> np.ndarray:
    return np.einsum("kn,kn->n", differences, differences)


def _usual(differences: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """All but the longest hundredth. Those of rounded values tie, and stay together."""
    longest = 1.000001 * np.quantile(lengths, 0.99) if len(lengths) else 0
    return differences.compress(lengths <= longest, axis=1)


def _freedom(differences: np.ndarray) -> float:
    """The degrees of freedom of their squared lengths."""
    moments = differences @ differences.T
    return float(moments.trace() ** 2 / (moments**2).sum()) if moments.any() else 1.0
