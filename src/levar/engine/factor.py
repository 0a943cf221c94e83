"""From a Gram matrix to weights that whiten the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from levar.blocks.jit import summing_kernel
from levar.blocks.tiles import Tile, reduce_tiles
from levar.engine.gram import Gram, gram_of, transformed_gram
from levar.engine.rows import Design

# A column is dependent when what the earlier columns leave of it is below this share of the
# data's own size: that is, when it is only rounding noise.
RANK_TOLERANCE = 1e-12

_ROUNDING = 16 * float(np.finfo(float).eps)  # of a long sum, relative to its terms
_MOST_PASSES = 4
_DEPENDENT_SPREAD = 1e-7  # what a dependent column is taken to vary by, for rows outside the fit


@dataclass(frozen=True, eq=False)
class Factor:
    """The inverse of a Cholesky factor of X'X.

    Row k of `weights`, applied to (x - centre, 1), gives what is left of column k after its
    regression on the earlier columns, scaled to a sum of squares of 1 over the fitted rows.
    Leverage is the sum of the squares of these, over the columns that are `kept`; the others
    are dependent.
    """

    weights: np.ndarray
    kept: np.ndarray
    centre: np.ndarray  # one value a column
    count: int
    scale: float = 1.0

    @property
    def rank(self) -> int:
        return int(self.kept.sum())

    @property
    def whitener(self) -> np.ndarray:
        """The lower triangular W with W X'X W' = I, over the kept columns."""
        return self.weights[np.ix_(self.kept, np.append(self.kept, False))]


def factor_of(design: Design, tolerance: float = 1e-9) -> Factor:
    """Factor X'X so that leverage has a relative error of about `tolerance` at most.

    It takes one pass over the data, and more only if they are ill-conditioned.
    """
    gram = gram_of(design)
    with np.errstate(over="ignore", invalid="ignore"):
        size = (gram.energy[:-1] + gram.centre**2).max()
    if not 1e-200 < size < 1e200 and design.scale == 1:
        largest = max(reduce_tiles(_largest_value, design.source, 0))
        design = replace(design, scale=2.0 ** -max(math.frexp(largest)[1], -1000))
        gram = gram_of(design)
    centre = gram.centre[:: len(design.offsets)].copy()

    def refine(matrix: np.ndarray) -> np.ndarray:
        return transformed_gram(design, centre, matrix)

    factor = whiten(gram, design.channel_of, refine, tolerance, centred=design.centred)
    return factor if design.scale == 1 else replace(factor, scale=design.scale)


def whiten(
    gram: Gram,
    channel_of: np.ndarray,
    refine: Callable[[np.ndarray], np.ndarray],
    tolerance: float,
    *,
    centred: bool = False,
) -> Factor:
    """Cholesky QR, repeated on the Gram matrix `refine(weights)` while that is not accurate."""
    width = len(channel_of)
    first = np.searchsorted(channel_of, channel_of)  # the first column of each column's channel
    partner, multiple = _safe_columns(gram, first, centred)
    weights = np.eye(width, width + 1)
    weights[np.arange(width), partner] = multiple
    half = gram.matrix[:-1] + multiple[:, None] * gram.matrix[partner]
    matrix = np.ascontiguousarray(half[:, :-1] + multiple * half[:, partner])

    # The size of the data in each column's channel.
    sizes = np.sqrt(np.abs(gram.matrix.diagonal()[:-1])) + gram.count**0.5 * np.abs(gram.centre)
    sizes = np.maximum.reduceat(sizes, first)[np.searchsorted(first, first, "right") - 1]

    kept = np.ones(width, bool)
    energy = 2 * (gram.energy[:-1] + multiple**2 * gram.energy[partner])
    for _ in range(_MOST_PASSES):
        if _orthonormalise(matrix, weights, energy, sizes, kept) <= tolerance:
            break
        matrix = refine(weights)
        energy = matrix.diagonal().copy()
    if not kept.all():
        noise = np.abs(weights[~kept, :-1]) @ sizes
        weights[~kept] /= _DEPENDENT_SPREAD * np.where(noise > 0, noise, 1.0)[:, None]
    return Factor(weights, kept, gram.centre, round(gram.count))


def _safe_columns(gram: Gram, first: np.ndarray, centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """Column k becomes u[k] + multiple[k] * u[partner[k]], which spans the same space as X.

    Each channel keeps its first column of X, and the rest become differences from it. So a large
    mean sits in one column, and not in all of them.
    """
    width = len(first)
    if centred:
        return np.full(width, width), -gram.matrix[-1, :-1] / gram.count
    is_first = first == np.arange(width)
    return np.where(is_first, width, first), np.where(is_first, gram.centre, -1.0)


def _largest_value(tile: Tile) -> float:
    return float(np.fmax.reduce(np.abs(tile.field.floats()), axis=None, initial=0.0))


@summing_kernel
def _orthonormalise(
    matrix: np.ndarray, weights: np.ndarray, energy: np.ndarray, sizes: np.ndarray, kept: np.ndarray
) -> float:
    """One Cholesky pass over the Gram `matrix` of `weights`, which it updates.

    `energy` is the size of the sums behind each row of `matrix`, and says how far a pivot can
    be trusted. Returns the largest relative doubt in a pivot.
    """
    width = len(matrix)
    worst = 0.0
    lower = np.zeros((width, width))
    sources = np.zeros((width, width))  # each new row of weights, in terms of the old rows
    for k in range(width):
        if not kept[k]:
            continue
        pivot = matrix[k, k]
        sources[k, k] = 1.0
        for j in range(k):
            if lower[j, j] > 0:
                shared = matrix[k, j]
                for i in range(j):
                    shared -= lower[k, i] * lower[j, i]
                lower[k, j] = share = shared / lower[j, j]
                pivot -= share * share
                for i in range(j + 1):
                    weights[k, i] -= share * weights[j, i]
                for i in range(j + 1):
                    sources[k, i] -= share * sources[j, i]
                weights[k, width] -= share * weights[j, width]
        doubt = noise = 0.0
        for i in range(len(energy)):
            doubt += _ROUNDING * sources[k, i] ** 2 * energy[i]
        for i in range(len(sizes)):
            noise += RANK_TOLERANCE * abs(weights[k, i]) * sizes[i]
        trusted = pivot > 100 * doubt
        # A pivot lost in rounding is only bounded here; the next pass measures it.
        norm = math.sqrt(pivot if trusted else 200 * doubt)
        if norm <= noise:
            kept[k] = False
            continue
        worst = max(worst, doubt / norm**2)
        lower[k, k] = norm if trusted else 0.0
        for rows in (weights, sources):
            for i in range(rows.shape[1]):
                rows[k, i] /= norm
    return worst
