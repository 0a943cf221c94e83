"""Gram matrices: of one patch, of listed rows, and of a whole design."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from levar.engine.jit import inlined, summing_kernel
from levar.engine.products import Weights, batches, cross_products, gathered, padded, rows_of
from levar.engine.rows import TOUCHED, Design, Loader, Patch
from levar.engine.tiles import Tile, reduce_tiles
from levar.progress import Progress

# Past this ratio of a patch's energy to a column's, taking rows away has cost too many digits.
_MOST_CANCELLED = 1e8


class NothingToFitError(ValueError):
    """Too few pixels are valid together with their neighbours."""


@dataclass(frozen=True, eq=False)
class Gram:
    """U'U, where a row of U is a row of X less `centre`, followed by a 1.

    `energy` bounds, for each column, the sums that went into it: it sets the rounding error.
    """

    matrix: np.ndarray
    centre: np.ndarray  # one value a column
    energy: np.ndarray

    @property
    def count(self) -> float:
        return self.matrix[-1, -1]

    def about(self, centre: np.ndarray) -> "Gram":
        """The same rows, taken about another centre."""
        shift = np.append(self.centre - centre, 0.0)
        moved = np.outer(shift, self.matrix[-1] + 0.5 * self.count * shift)
        return Gram(self.matrix + moved + moved.T, centre, self.energy + self.count * shift**2)

    def covariance(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns' means, and their covariance matrix (divided by the count)."""
        mean = self.centre + self.matrix[-1, :-1] / self.count
        return mean, self.about(mean).matrix[:-1, :-1] / self.count


def gram_of(design: Design, progress: Progress) -> Gram:
    """Sum the Gram matrix of the fitted rows, in one pass."""
    loader = design.loader()
    parts = reduce_tiles(
        partial(_tile_gram, loader), design.source, loader.halo, progress, pixels=design.tile_pixels
    )
    grams = [part for part in parts if part is not None]
    if not grams:
        valid = "valid together with all its neighbours" if any(design.reach) else "valid"
        raise NothingToFitError(
            f"No pixel can be fitted: none is {valid}. "
            "Check the region, the bands and the no-data value."
        )
    centre = np.sort([gram.centre for gram in grams], axis=0)[len(grams) // 2]
    matrix, energy = np.zeros_like(grams[0].matrix), np.zeros_like(grams[0].energy)
    with np.errstate(over="ignore", invalid="ignore"):  # `factor_of` rescales and tries again
        for gram in grams:
            moved = gram.about(centre)
            matrix += moved.matrix
            energy += moved.energy
    return Gram(matrix, centre, energy)


def transformed_gram(
    design: Design, centre: np.ndarray, matrix: np.ndarray, progress: Progress
) -> np.ndarray:
    """Z'Z for Z = U matrix', summed from the transformed rows themselves."""
    loader = design.loader()
    one = partial(_tile_transformed_gram, loader, centre, Weights.of(matrix))
    parts = reduce_tiles(one, design.source, loader.halo, progress, pixels=design.tile_pixels)
    return sum(parts[1:], parts[0])


def listed_gram(
    values: np.ndarray,
    columns: np.ndarray,
    positions: np.ndarray,
    transform: Weights | None = None,
    row_scales: np.ndarray | None = None,
) -> np.ndarray:
    """U'U over the rows at `positions`, or the Gram matrix of a transform of them."""
    size = len(columns) + 1 if transform is None else transform.count
    total = np.zeros((size, size))
    for batch in batches(len(positions), len(columns)):
        count = len(positions[batch])
        panel = gathered(values, columns, positions[batch])
        if transform is not None:
            panel = transform.apply(*rows_of(panel, len(columns)), 0, count, padded(count))
        if row_scales is not None:
            panel[:, :count] *= row_scales[batch]
        total += cross_products(*rows_of(panel, size), 0, count)
    return total


def _tile_transformed_gram(
    loader: Loader, centre: np.ndarray, transform: Weights, tile: Tile
) -> np.ndarray:
    patch = loader(tile, centre)
    return listed_gram(patch.values, patch.columns, np.flatnonzero(patch.in_fit()), transform)


def _tile_gram(loader: Loader, tile: Tile) -> Gram | None:
    patch = loader(tile)
    in_fit = patch.in_fit()
    count = np.count_nonzero(in_fit)
    if not count:
        return None
    centre = patch.centre.repeat(len(patch.steps))
    # Summing one unbroken run is far cheaper than gathering. Rows without a valid entry are
    # zero and do no harm there; the other rows that are not fitted are taken away again.
    unwanted = np.flatnonzero((patch.kinds & TOUCHED) > in_fit)
    with np.errstate(over="ignore", invalid="ignore"):
        if len(unwanted) < count:
            matrix, energy = _run_gram(patch)
            matrix -= listed_gram(patch.values, patch.columns, unwanted)
            matrix[-1, -1] = energy[-1] = count
            if (energy <= _MOST_CANCELLED * matrix.diagonal()).all():
                return Gram(matrix, centre, energy)
        matrix = listed_gram(patch.values, patch.columns, np.flatnonzero(in_fit))
    return Gram(matrix, centre, matrix.diagonal())


def _run_gram(patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """U'U over every position from start to stop, and each column's energy."""
    width, run = len(patch.columns), (patch.start, patch.stop)
    matrix, energy = np.zeros((width + 1, width + 1)), np.zeros(width + 1)
    if len(patch.steps) == 1:
        matrix[:-1, :-1] = cross_products(patch.values, patch.columns, *run)
    else:
        pairs = _pairs_by_lag(patch.columns.tobytes(), len(patch.steps))
        _lag_products(patch.values, patch.columns, pairs, *run, matrix)
    _column_sums(patch.values, patch.stride, patch.steps, *run, matrix, energy)
    return matrix, energy


@lru_cache(maxsize=8)
def _pairs_by_lag(column_bytes: bytes, offsets: int) -> np.ndarray:
    """Every pair (i, j, follows) of columns, those with the same lag side by side.

    A pair that follows another sums the same products, over a window that has moved a little.
    """
    columns = np.frombuffer(column_bytes, np.int64)
    i, j = np.nonzero(columns[:, None] <= columns)
    lag, channel = columns[j] - columns[i], i // offsets
    order = np.lexsort((columns[i], lag, channel))
    follows = np.append(False, (np.diff(lag[order]) == 0) & (np.diff(channel[order]) == 0))
    return np.stack([i[order], j[order], follows], axis=1)


@inlined
def _dot(values: np.ndarray, first: int, second: int, length: int) -> float:
    total = 0.0
    for p in range(np.uintp(length)):
        total += values[np.uintp(first) + p] * values[np.uintp(second) + p]
    return total


@summing_kernel
def _lag_products(
    values: np.ndarray,
    columns: np.ndarray,
    pairs: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    for first in range(start, stop, 1024):
        for k in range(len(pairs)):
            if not pairs[k, 2]:
                i, j, length = pairs[k, 0], pairs[k, 1], min(1024, stop - first)
                out[i, j] += _dot(values, first + columns[i], first + columns[j], length)
    for k in range(len(pairs)):
        i, j = pairs[k, 0], pairs[k, 1]
        if pairs[k, 2]:
            out[i, j] = out[pairs[k - 1, 0], pairs[k - 1, 1]]
            a, b = columns[pairs[k - 1, 0]], columns[pairs[k - 1, 1]]
            for end, sign in ((start, -1.0), (stop, 1.0)):
                out[i, j] += sign * _dot(values, end + a, end + b, columns[i] - a)
        out[j, i] = out[i, j]


@summing_kernel
def _column_sums(
    values: np.ndarray,
    stride: int,
    steps: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Fill the last row and column of `out`: a channel's total, less what each column misses."""
    last = len(out) - 1
    for channel in range(last // len(steps)):
        plane = values[channel * stride : (channel + 1) * stride]
        total = squares = 0.0
        for p in range(stride):
            total += plane[p]
            squares += plane[p] * plane[p]
        for k in range(len(steps)):
            missed = 0.0
            for part in (plane[: start + steps[k]], plane[stop + steps[k] :]):
                for p in range(len(part)):
                    missed += part[p]
            j = channel * len(steps) + k
            out[j, last] = out[last, j] = total - missed
            energy[j] = squares
