"""Spectral components, measured by how much they change from one pixel to the next.

The differences between adjacent pixels are the innovations of the simplest vector autoregression,
a random walk. Components are whitened against them, so that the squared distance between two
pixels is the (weighted) leverage of their difference among those of all adjacent pairs, in units
of the mean. Outliers stay out of that fit, or a strong target would make its colour look common.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.blocks.field import Field
from levar.blocks.tiles import Tile, reduce_tiles
from levar.detection.detectors.components import Components, principal_components
from levar.engine.channels import spectra_of
from levar.engine.products import cross_products, rows_of

COMPONENTS = 16
HALF_WEIGHT = 4  # the component that counts half as much as the first

_RIDGE = 1e-8  # for a component that is constant over the ordinary pixels
_ORDINARY = 4.0  # a pixel is ordinary within this many standard deviations in every component
_LEAST_ORDINARY = 0.25  # refit while the ordinary pixels hold less of the variance than this
_MOST_REFITS = 3
_TILE_PIXELS = 2**13


@dataclass(frozen=True, eq=False)
class Whitening:
    """`freedom` is the number of components that the scene really varies in, at least 1."""

    components: Components
    freedom: float
    left_out: int  # pixels that the principal components had to be refitted without


@dataclass(frozen=True, eq=False)
class _Survey:
    """The covariance of the ordinary pixels and of their differences; where the others are."""

    spread: np.ndarray
    change: np.ndarray
    outliers: np.ndarray


def whitening_of(field: Field) -> Whitening:
    """It takes two passes, and two more for each refit without hot pixels."""
    design = spectra_of(field)
    principal = principal_components(design, COMPONENTS)
    survey = _survey(principal, field)
    left_out = 0
    for _ in range(_MOST_REFITS):
        ordinary = _weights(len(survey.spread)) @ survey.spread.diagonal()
        if ordinary >= _LEAST_ORDINARY or not len(survey.outliers):
            break
        refit = principal_components(replace(design, left_out=survey.outliers), COMPONENTS)
        if refit.rank < principal.rank:  # spots on a ground that has none of their colours
            break
        principal, left_out = refit, len(survey.outliers)
        survey = _survey(principal, field)

    # A triangular whitener keeps the components' order, which the weights rely on.
    count = len(survey.change)
    lower = np.linalg.cholesky(survey.change + _RIDGE * np.eye(count))
    whitener = np.sqrt(_weights(count))[:, None] * np.linalg.inv(lower)
    spread = whitener @ survey.spread @ whitener.T
    freedom = spread.trace() ** 2 / (spread**2).sum() if spread.any() else 1.0
    return Whitening(replace(principal, matrix=whitener @ principal.matrix), freedom, left_out)


def _weights(count: int) -> np.ndarray:
    """Late components are mostly noise, but a faint target may show nowhere else."""
    weights = 1 / (1 + (np.arange(count) / HALF_WEIGHT) ** 2)
    return weights / weights.sum()


def _survey(principal: Components, field: Field) -> _Survey:
    parts = reduce_tiles(partial(_survey_tile, principal), field, 1, pixels=_TILE_PIXELS)
    pixels, pairs, outliers = zip(*parts, strict=True)
    own, change = (gram[:-1] / max(gram[-1, -1], 1) for gram in np.sum([pixels, pairs], axis=1))
    spread = own[:, :-1] - np.outer(own[:, -1], own[:, -1])
    places = np.concatenate(outliers)
    return _Survey(spread, change[:, :-1], places[np.argsort(places[:, 0], kind="stable")])


def _survey_tile(principal: Components, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # A tile owns the pairs whose upper or left pixel is in its core.
    height, width = tile.shape
    planes = principal.of(tile.field.window(tuple(slice(side.start, None) for side in tile.core)))
    outlying = np.maximum(planes.max(axis=0), -planes.min(axis=0)) > _ORDINARY
    planes[:, outlying] = np.nan
    own = _gram(planes[:, :height, :width].copy())
    down, across = np.diff(planes[:, :, :width], axis=1), np.diff(planes[:, :height], axis=2)
    return own, _gram(down) + _gram(across), np.argwhere(outlying[:height, :width]) + tile.origin


def _gram(planes: np.ndarray) -> np.ndarray:
    """U'U, where a row of U is a pixel that is not NaN, followed by a 1. It zeroes the others."""
    lines = planes.reshape(len(planes), -1)
    missing = np.flatnonzero(np.isnan(lines[0]))
    lines[:, missing] = 0.0
    gram = np.full((len(lines) + 1,) * 2, float(lines.shape[1] - len(missing)))
    gram[:-1, :-1] = cross_products(*rows_of(lines, len(lines)), 0, lines.shape[1])
    gram[:-1, -1] = gram[-1, :-1] = lines.sum(axis=1)
    return gram
