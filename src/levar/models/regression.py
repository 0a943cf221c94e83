"""Least squares from the engine's factor, for a design whose last column is the response."""

import math
from typing import Any

import numpy as np

from levar.blocks.field import Field
from levar.engine.factor import RANK_TOLERANCE, Factor, factor_of
from levar.engine.gram import NothingToFitError
from levar.engine.rows import Design

_TOLERANCE = 1e-7  # a cautious bound on rounding error, and far below any standard error


def with_response(field: Field, offsets: np.ndarray) -> Design:
    """The design of `offsets`, and then the pixel itself. It fits the same pixels."""
    return Design(field, np.vstack([offsets, np.zeros(len(field.shape), np.int64)]))


def factored(design: Design) -> Factor:
    return factor_of(design, _TOLERANCE)


def check_enough(count: int, coefficients: int) -> None:
    if count <= coefficients:
        raise NothingToFitError(
            f"Only {count:,} value(s) can be fitted, and {coefficients:,} coefficients need more "
            "than that. Lower the order, or use more of the data."
        )


def residual_function(factor: Factor, column: int = -1) -> np.ndarray:
    """What is left of `column` by its regression on the earlier ones, as a row of weights."""
    column %= len(factor.kept)
    return factor.weights[column] / factor.weights[column, column]


def coefficients_of(factor: Factor, column: int = -1) -> np.ndarray:
    """The regression of `column` on the earlier ones; 0 for those that are dependent."""
    return np.where(factor.kept[:column], -residual_function(factor, column)[:-1][:column], 0.0)


def residual_norm(factor: Factor, column: int = -1) -> float:
    """The root of the residual sum of squares of `column`, in the factor's own scale."""
    return 1 / abs(float(factor.weights.diagonal()[column])) if factor.kept[column] else 0.0


def root_of(factor: Factor) -> np.ndarray:
    """A square R with R'R = X'X. Any regression among its columns is the one among X's."""
    from scipy.linalg.lapack import dtrtri

    kept = factor.kept
    weights = factor.weights[:, :-1]
    root = np.zeros(weights.shape)
    if factor.rank:
        upper = dtrtri(factor.whitener.T)[0]
        combinations = -weights[np.ix_(~kept, kept)].T / weights.diagonal()[~kept]
        root[: factor.rank, kept] = upper
        root[: factor.rank, ~kept] = upper @ combinations
    return root / factor.scale


class Chain:
    """The regressions of a root's last column on the first 0, 1, 2... of `columns`."""

    def __init__(self, root: np.ndarray, columns: np.ndarray) -> None:
        self._columns = columns
        self._used, self._upper = _triangulated(root, columns)
        # How many independent columns there are among the first 0, 1, 2...
        self.ranks = np.searchsorted(self._used, np.arange(len(columns) + 1))

    def squares(self) -> np.ndarray:
        """The residual sum of squares of each regression."""
        return np.cumsum(self._upper[::-1, -1] ** 2)[::-1][self.ranks]

    def squares_on(self, other: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The same for the regressions on `lengths` columns, over the rows of another root."""
        from scipy.linalg import solve_triangular

        rank = len(self._used)
        taken = np.arange(rank)[:, None] < self.ranks[lengths]
        solved = self._upper[:rank, -1:] * taken
        if rank:
            solved = solve_triangular(self._upper[:rank, :rank], solved, check_finite=False)
        errors = other[:, -1:] - other[:, self._columns[self._used]] @ solved
        return (errors**2).sum(axis=0)


def _triangulated(root: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `columns` are independent of those before, and R of these and the response."""
    from scipy.linalg.lapack import dgeqrf

    noise = RANK_TOLERANCE * np.abs(root).max()
    used = np.arange(len(columns))
    while True:
        taken = np.append(columns[used], -1)
        packed = dgeqrf(root.T[taken].T, 32 * len(taken), overwrite_a=True)[0]
        upper = np.triu(packed[: len(taken)])
        weak = np.flatnonzero(np.abs(upper.diagonal()[:-1]) <= noise)
        if not len(weak):
            return used, upper
        # Past a dependent column the triangle means nothing, so drop it and start again.
        first = weak[0]
        dependent = np.linalg.norm(upper[first:, first:-1], axis=0) <= noise
        used = np.delete(used, first + np.flatnonzero(dependent))


def criteria(log_variance: Any, rank: Any, count: int) -> tuple[Any, Any]:
    """AIC and BIC of a Gaussian model; the noise variance counts as one more parameter."""
    deviance = count * (log_variance + math.log(2 * math.pi) + 1)
    return deviance + 2 * (rank + 1), deviance + math.log(count) * (rank + 1)
