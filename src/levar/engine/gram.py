"""Gram matrices: of one patch, of listed rows, and of a whole design."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from levar.blocks.jit import summing_kernel
from levar.blocks.tiles import Tile, sum_tiles
from levar.engine.products import Weights, batches, cross_products, gathered, padded, rows_of
from levar.engine.rows import Design, Loader, Patch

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

    def __add__(self, other: "Gram") -> "Gram":
        """Both sets of rows, about the smaller of the centres, in case one is a hot pixel's."""
        centre = np.where(abs(other.centre) < abs(self.centre), other.centre, self.centre)
        shifts = np.zeros((2, len(centre) + 1))
        counts = np.array([[self.count], [other.count]])
        with np.errstate(over="ignore", invalid="ignore"):  # `factor_of` rescales and tries again
            shifts[:, :-1] = self.centre - centre, other.centre - centre
            sums = 0.5 * counts * shifts + (self.matrix[-1], other.matrix[-1])
            moved = np.einsum("ti,tj->ij", shifts, sums)
            matrix = self.matrix + other.matrix
            matrix += moved
            matrix += moved.T
            return Gram(matrix, centre, self.energy + other.energy + (counts * shifts**2).sum(0))

    def covariance(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns' means, and their covariance matrix (divided by the count)."""
        shift = self.matrix[-1, :-1] / self.count
        return self.centre + shift, self.matrix[:-1, :-1] / self.count - np.outer(shift, shift)


def gram_of(design: Design) -> Gram:
    """Sum the Gram matrix of the fitted rows, in one pass."""
    loader = design.loader()
    gram = sum_tiles(
        partial(_tile_gram, loader), design.source, loader.halo, pixels=design.tile_pixels
    )
    if gram is None:
        valid = "valid together with all its neighbours" if any(design.reach) else "valid"
        raise NothingToFitError(
            f"No pixel can be fitted: none is {valid}. "
            "Check the region, the bands and the no-data value."
        )
    return gram


def transformed_gram(design: Design, centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Z'Z for Z = U matrix', summed from the transformed rows themselves."""
    loader = design.loader()
    one = partial(_tile_transformed_gram, loader, centre, Weights(matrix))
    return sum_tiles(one, design.source, loader.halo, pixels=design.tile_pixels)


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
        with np.errstate(over="ignore", invalid="ignore"):
            total += cross_products(*rows_of(panel, size), 0, count)
    return total


def _tile_transformed_gram(
    loader: Loader, centre: np.ndarray, transform: Weights, tile: Tile
) -> np.ndarray:
    patch = loader(tile, centre)
    return listed_gram(*patch.run[:2], np.flatnonzero(patch.in_fit()), transform)


def _tile_gram(loader: Loader, tile: Tile) -> Gram | None:
    patch = loader(tile)
    count = patch.validity.count
    stray = patch.validity.stray
    if not count:
        return None
    centre = patch.centre.repeat(len(patch.layout.steps))
    # Summing one unbroken run is far cheaper than gathering. Rows without a valid entry are
    # zero and do no harm there; the other rows that are not fitted are taken away again.
    if len(stray) < count and not len(patch.left_out):
        matrix, energy = _run_gram(patch)
        with np.errstate(over="ignore", invalid="ignore"):
            if len(stray):
                matrix -= listed_gram(*patch.run[:2], stray)
            matrix[-1, -1] = energy[-1] = count
            if (energy <= _MOST_CANCELLED * matrix.diagonal()).all():
                return Gram(matrix, centre, energy)
    matrix = listed_gram(*patch.run[:2], np.flatnonzero(patch.in_fit()))
    return Gram(matrix, centre, matrix.diagonal()) if matrix[-1, -1] else None


def _run_gram(patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """U'U over every position from start to stop, and each column's energy."""
    layout = patch.layout
    width = len(patch.layout.columns)
    matrix = np.zeros((width + 1, width + 1))
    energy = np.zeros(width + 1)
    if len(layout.steps) == 1:
        matrix[:-1, :-1] = cross_products(*patch.run)
    else:
        _lag_products(*patch.run, *_lag_plan(layout.columns.tobytes(), len(layout.steps)), matrix)
    _column_sums(patch.values, layout.stride, layout.steps, *patch.run[2:], matrix, energy)
    return matrix, energy


@lru_cache(maxsize=4)
def _lag_plan(column_bytes: bytes, offsets: int) -> tuple[np.ndarray, np.ndarray]:
    """The sums that make up a Gram matrix, as (leads, pairs).

    Each row of `leads` is a position, and five others whose products with it are summed over the
    whole run. Each row of `pairs` is (i, j, lead): the columns i and j have the lag of that lead,
    and so the same sum over a window that has moved a little.
    """
    columns = np.frombuffer(column_bytes, np.int64)
    rising = np.argsort(columns).astype(np.int32)
    i, j = (rising[ranks] for ranks in np.triu_indices(len(columns)))
    leads: list[tuple[int, ...]] = []
    pairs = np.stack([i, j, i], axis=1)
    for channel, first in enumerate(columns.reshape(-1, offsets).min(axis=1)):
        own = i // offsets == channel
        own_lags = columns[j[own]] - columns[i[own]]
        lags = np.unique(own_lags)
        pairs[own, 2] = 5 * len(leads) + np.searchsorted(lags, own_lags)
        leads += [(first, *first + np.resize(lags[k:], 5)) for k in range(0, len(lags), 5)]
    return np.array(leads), pairs


@summing_kernel
def _lag_products(
    values: np.ndarray,
    columns: np.ndarray,
    start: int,
    stop: int,
    leads: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    sums = np.zeros(5 * len(leads))
    for first in range(start, stop, 1024):
        for k in range(len(leads)):
            at = np.uintp(first + leads[k, 0])
            j0 = leads[k, 1] + first
            j1 = leads[k, 2] + first
            j2 = leads[k, 3] + first
            j3 = leads[k, 4] + first
            j4 = leads[k, 5] + first
            a = b = c = d = e = 0.0
            for p in range(np.uintp(min(1024, stop - first))):
                x = values[at + p]
                a = a + x * values[np.uintp(j0) + p]
                b = b + x * values[np.uintp(j1) + p]
                c = c + x * values[np.uintp(j2) + p]
                d = d + x * values[np.uintp(j3) + p]
                e += x * values[np.uintp(j4) + p]
            for lead, total in enumerate((a, b, c, d, e), 5 * k):
                sums[lead] += total
    slid = np.zeros(len(sums), np.int64)  # how far each sum's window has moved
    for k in range(len(pairs)):
        i = pairs[k, 0]
        j = pairs[k, 1]
        lead = pairs[k, 2]
        at = leads[lead // 5, 0] + slid[lead]
        other = at + columns[j] - columns[i]
        move = columns[i] - at
        gained = 0.0
        for p in range(np.uintp(move)):
            gained += values[np.uintp(stop + at) + p] * values[np.uintp(stop + other) + p]
            gained -= values[np.uintp(start + at) + p] * values[np.uintp(start + other) + p]
        sums[lead] += gained
        slid[lead] += move
        out[i, j] = out[j, i] = sums[lead]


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
