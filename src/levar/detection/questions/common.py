"""What the three questions share: fewer bands, and a whitening that outliers do not sway."""

from dataclasses import replace

import numpy as np

from levar.base.arrays import Array
from levar.blocks.field import Field
from levar.detection.preparation import Prepared
from levar.engine.channels import project, spectra_of
from levar.engine.products import line_products

_USUAL = 2.0  # times the median leverage: a row beyond this weighs less in a fit
_FAINTEST = 1e-9  # of the largest variance: a direction with less is rounding noise


def narrowed(prepared: Prepared, kept: np.ndarray) -> Prepared:
    """With only those of its bands for which `kept` is True."""
    if kept.all():
        return prepared
    field = prepared.field.with_bands(kept)
    return replace(prepared, bands=prepared.bands[kept], field=field, known_mean=None)


def binning(bands: int, most: int) -> np.ndarray:
    """(group, band): the matrix that averages adjacent bands into at most so many groups."""
    groups = min(bands, most)
    members = np.arange(bands) * groups // bands == np.arange(groups)[:, None]
    return members / members.sum(axis=1, keepdims=True)


def binned(field: Field, groups: np.ndarray) -> Array:
    """(group, row, col): the averages of a `binning`, with NaN where the field is not valid."""
    matrix = np.pad(groups, ((0, 0), (0, 1)))
    return project(spectra_of(field), np.zeros(field.channels), matrix, np.float32)


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and covariance of (channel, pixel) values."""
    centre = values @ weights / weights.sum()
    scaled = np.subtract(values, centre[:, None], order="C", dtype=float)
    scaled *= np.sqrt(weights / weights.sum())
    return centre, line_products(scaled)


def whitener_of(covariance: np.ndarray) -> np.ndarray:
    """(direction, channel): it gives unit variances. Directions that do not vary are left out."""
    spread = np.sqrt(covariance.diagonal())
    varies = spread > _FAINTEST * spread.max()
    unit = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    variances, directions = np.linalg.eigh(covariance * np.outer(unit, unit))
    real = variances > _FAINTEST * variances[-1]
    return (directions[:, real] / np.sqrt(variances[real])).T * unit


def squared_lengths(vectors: np.ndarray) -> np.ndarray:
    """Along the first axis."""
    return np.einsum("k...,k...->...", vectors, vectors)


def weights_for(leverage: np.ndarray, usual: float = _USUAL) -> np.ndarray:
    """For the next round of a robust fit: the further out a row lies, the less it weighs."""
    limit = usual * np.median(leverage)
    if limit == 0:  # most rows are equal, and only the others tell how the data vary
        return np.ones(len(leverage))
    return (limit / np.maximum(leverage, limit)) ** 2
