"""A smooth surface through weighted values: a quadratic, fitted around every pixel.

Unlike a local mean, it follows a slope right up to the rim of a region, and bridges a gap.
"""

from functools import partial

import numpy as np

from levar.engine.field import Field
from levar.engine.tiles import Tile, map_tiles
from levar.progress import Progress

_POWERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))  # of the row and of the column
_RIDGE = (0, 1e-6, 1e-6, 1e-3, 1e-3, 1e-3)  # where the data cannot tell a bend, there is none
APRON = 2  # the cells beyond an image that `enlarge` needs


def quadratic_surface(
    values: np.ndarray, weights: np.ndarray, sigma: float, progress: Progress
) -> np.ndarray:
    """(height, slope down, slope across) of the fit in a Gaussian window of `sigma` pixels."""
    reach = min(int(4 * sigma), max(values.shape))
    fit = partial(_fit_tile, sigma, reach)
    field = Field(np.stack([weights, weights * values]))
    return map_tiles(fit, field, reach, 3, progress=progress, pixels=2**16)


def enlarge(cells: np.ndarray, step: int, shape: tuple[int, ...]) -> np.ndarray:
    """Cubic interpolation from cells of `step` pixels, with `APRON` more all round, to pixels."""
    place = (np.arange(step) + 0.5) / step - 0.5
    distance = abs(place[:, None] - np.arange(-APRON, APRON + 1))
    near = (distance**2 - 1) * (distance - 2) / 2
    far = -(distance - 1) * (distance - 2) * (distance - 3) / 6
    weights = np.where(distance < 1, near, np.where(distance < 2, far, 0))
    windows = partial(np.lib.stride_tricks.sliding_window_view, window_shape=2 * APRON + 1)
    wide = (windows(cells, axis=1) @ weights.T).reshape(len(cells), -1)[:, : shape[1]]
    return (weights @ windows(wide, axis=0).swapaxes(1, 2)).reshape(-1, shape[1])[: shape[0]]


def _fit_tile(sigma: float, reach: int, tile: Tile, out: np.ndarray) -> None:
    weights, weighted = tile.field.data
    moments = _moments(weights, 4, sigma, reach, tile.core)
    sums = _moments(weighted, 2, sigma, reach, tile.core)
    matrix = [[moments[a + c, b + d] for c, d in _POWERS] for a, b in _POWERS]
    right = [sums[power] for power in _POWERS]
    for term, ridge in enumerate(_RIDGE):
        matrix[term][term] = matrix[term][term] + ridge * moments[0, 0] + 1e-30
    # Gaussian elimination for all pixels at once, last term first, in the lower triangle.
    for term in reversed(range(1, len(_POWERS))):
        for row in range(term):
            factor = matrix[term][row] / matrix[term][term]
            right[row] = right[row] - factor * right[term]
            for column in range(row + 1):
                matrix[row][column] = matrix[row][column] - factor * matrix[term][column]
    for term in range(3):
        known = sum(matrix[term][earlier] * out[earlier] for earlier in range(term))
        out[term] = (right[term] - known) / matrix[term][term]
    out[1:] /= sigma


def _moments(
    image: np.ndarray, degree: int, sigma: float, reach: int, core: tuple[slice, ...]
) -> dict[tuple[int, int], np.ndarray]:
    """Gaussian-weighted sums of `image` times each power of the offset, in units of sigma."""
    from scipy.ndimage import correlate1d

    offset = np.arange(-reach, reach + 1) / sigma
    taps = [np.exp(-0.5 * offset**2) * offset**power for power in range(degree + 1)]
    sums = {}
    for down in range(degree + 1):
        rows = correlate1d(image, taps[down], 0, mode="constant")[core[0]]
        for across in range(degree + 1 - down):
            sums[down, across] = correlate1d(rows, taps[across], 1, mode="constant")[:, core[1]]
    return sums
