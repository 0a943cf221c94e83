"""The one robust fit of a scene's spectra, and the components that it gives.

It does not depend on any band's unit, and no pixel can weigh much in it, however far out it lies.
"""

from dataclasses import dataclass

import numpy as np

from levar.blocks.field import Field
from levar.blocks.jit import summing_kernel
from levar.blocks.threads import one_blas_thread
from levar.detection.background.strips import strips_of
from levar.engine.gram import NothingToFitError
from levar.engine.products import line_products
from levar.engine.projection import Projection

FAR = 6.0  # standard deviations, in any one band
_MOST_ROUNDS = 8
_FAINTEST = 1e-9  # a share of the variance below this is rounding noise
# No band is trusted as if its noise were below these shares of its variance.
_LEAST_NOISE = 1e-3
_LEAST_NOISE_IN_MEAN = 1e-2


@dataclass(frozen=True, eq=False)
class Components:
    """Linear functions of a spectrum: `matrix @ (spectrum - centre, 1)`.

    With an `averaging` matrix, which is applied like that, they are functions of its averages.
    """

    centre: np.ndarray
    matrix: np.ndarray
    averaging: np.ndarray | None = None

    @property
    def of_bands(self) -> np.ndarray:
        """(component, band): what a change in each band does."""
        weights = self.matrix[:, :-1]
        return weights if self.averaging is None else weights @ self.averaging[:, :-1]

    @property
    def projection(self) -> Projection:
        return Projection(self.centre, self.matrix, self.averaging)

    def after(self, averages: "Components") -> "Components":
        """These functions of the `averages`, as functions of a spectrum."""
        averaging = averages.matrix.copy()
        averaging[:, -1] -= self.centre
        return Components(averages.centre, self.matrix, averaging)


@dataclass(frozen=True, eq=False)
class Spectra:
    """Each band's `centre` and `spread`, and the `covariance` of the bands in those units.

    `noise` is the part of a band's variance that neither the other bands nor the next pixel tell.
    """

    centre: np.ndarray
    spread: np.ndarray
    covariance: np.ndarray
    noise: np.ndarray

    def components(self, count: int) -> Components:
        """Up to `count` uncorrelated ones, each with variance 1 unless the scene is constant.

        The first is the brightness: a mean of the bands in which the noisy ones count for little.
        The others are the principal components of what it leaves, by their signal over noise.
        """
        with one_blas_thread():
            mean = 1 / (self.noise + _LEAST_NOISE_IN_MEAN)
            mean /= mean.sum()
            mean /= np.sqrt(max(mean @ self.covariance @ mean, _FAINTEST))
            along = self.covariance @ mean
            weights = 1 / np.sqrt(self.noise + _LEAST_NOISE)
            rest = (self.covariance - np.outer(along, along)) * np.outer(weights, weights)
            variances, directions = np.linalg.eigh(rest)
            real = variances > _FAINTEST * (weights**2).sum()
            chosen = np.flatnonzero(real)[::-1][: count - 1]
            others = (directions[:, chosen] / np.sqrt(variances[chosen])).T * weights
            rows = np.vstack([mean, others - np.outer(others @ along, mean)]) / self.spread
        return Components(self.centre, np.pad(rows, ((0, 0), (0, 1))))


def principal_components(field: Field, count: int) -> Components:
    """The first `count` components of the field, fitted on its strips."""
    return fit_spectra(strips_of(field).thinned().floats()).components(count)


def fit_spectra(values: np.ndarray) -> Spectra:
    """Fit `values`, as `Field.floats` gives them. They are overwritten."""
    pixels = values.reshape(len(values), -1)
    valid = ~np.isnan(pixels[0])
    if not valid.any():
        raise NothingToFitError(
            "No pixel can be fitted: none is valid. Check the region, the bands and the no-data "
            "value."
        )
    centre, spread, reach = _without_outliers(pixels, valid)
    # A far pixel is drawn in, not dropped: a strong target's colour is worth a component.
    shrink = np.where(valid, FAR / np.maximum(reach, FAR), 0.0)
    mean = _standardise(pixels, centre, spread, shrink) / valid.sum()
    covariance = line_products(pixels) / valid.sum() - np.outer(mean, mean)
    with one_blas_thread():
        unique = 1 / np.linalg.inv(covariance + _FAINTEST * np.eye(len(mean))).diagonal()
    grid = valid.reshape(values.shape[1:])
    across = np.pad(grid[:, 1:] & grid[:, :-1], ((0, 0), (0, 1))).ravel()
    down = (grid[1:] & grid[:-1]).ravel()
    if pairs := across.sum() + down.sum():
        steps = _squared_steps(pixels, 1, across) + _squared_steps(pixels, grid.shape[1], down)
        rough = np.minimum(steps / (2 * pairs), 1.0)
        # A band with no pattern in space is noise, even if a band beside it shares that noise.
        unique = np.clip(unique, rough**8, rough)
    return Spectra(centre + mean * spread, spread, covariance, unique)


def _without_outliers(pixels: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each band's mean and deviation, and how far each pixel reaches in those units."""
    centre, spread = _moments(pixels, valid)
    size = np.max(np.abs(centre) + spread)
    if size != 0 and not 1e-100 < size < 1e100:
        raise ValueError(
            f"The values (about {np.abs(centre).max():.0e}) are too large or too small to square. "
            "Rescale them to between 1e-100 and 1e100, or declare the no-data value."
        )
    varies = spread > 1e-12 * np.abs(centre)
    spread[~varies] = np.median(spread[varies]) if varies.any() else size or 1.0
    reach = _reach(pixels, centre, spread)
    for _ in range(_MOST_ROUNDS):
        near = valid & (reach <= FAR)
        if not 0 < near.sum() < valid.sum():
            break
        centre, narrower = _moments(pixels, near)
        # A band that varies only in its outliers is a constant ground with spots.
        before = spread
        spread = np.where(narrower > 1e-12 * np.abs(centre), narrower, spread)
        reach = _reach(pixels, centre, spread)
        if (spread > before / 2).all():
            break
    return centre, spread, reach


@summing_kernel
def _moments(pixels: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = np.empty(len(pixels))
    deviations = np.empty(len(pixels))
    count = 0
    for i in range(len(used)):
        count += used[i]
    for k in range(len(pixels)):
        band = pixels[k]
        total = 0.0
        squares = 0.0
        for i in range(len(used)):
            value = band[i]  # read whether used or not, so that the loop has no branch
            total += value if used[i] else 0.0
        mean = total / count
        for i in range(len(used)):
            square = (band[i] - mean) ** 2
            squares += square if used[i] else 0.0
        means[k] = mean
        deviations[k] = np.sqrt(squares / count)
    return means, deviations


@summing_kernel
def _reach(pixels: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    reach = np.zeros(pixels.shape[1])
    for k in range(len(pixels)):
        band = pixels[k]
        middle = centre[k]
        unit = 1 / spread[k]
        for i in range(len(reach)):
            distance = abs(band[i] - middle) * unit
            reach[i] = distance if distance > reach[i] else reach[i]
    return reach


@summing_kernel
def _standardise(
    pixels: np.ndarray, centre: np.ndarray, spread: np.ndarray, shrink: np.ndarray
) -> np.ndarray:
    """In place. Returns each band's sum."""
    sums = np.empty(len(pixels))
    for k in range(len(pixels)):
        band = pixels[k]
        middle = centre[k]
        unit = 1 / spread[k]
        total = 0.0
        for i in range(len(shrink)):
            value = (band[i] - middle) * unit * shrink[i]
            band[i] = value = value if shrink[i] > 0 else 0.0
            total += value
        sums[k] = total
    return sums


@summing_kernel
def _squared_steps(pixels: np.ndarray, step: int, used: np.ndarray) -> np.ndarray:
    sums = np.empty(len(pixels))
    for k in range(len(pixels)):
        here = pixels[k]
        there = pixels[k, step:]
        total = 0.0
        for i in range(len(there)):
            total += (here[i] - there[i]) ** 2 * used[i]
        sums[k] = total
    return sums
