"""LARTVAD's decomposition of a cube into background and anomalies, by ADMM.

With the cube Y, the dictionary D and the abundances B (atom, row, col), it minimises

    TNN(B) + SMOOTHNESS * |differences of B|_1 + sparsity * sum of |D'B - Y| over pixels.

Each of the three terms is a norm of a linear function of B. In a round, each term sets a target
for its function, and B becomes the least-squares fit to the three targets.
"""

from functools import partial
from operator import call

import numpy as np
from scipy import fft

from levar.engine.threads import run_all
from levar.progress import Progress, part

SMOOTHNESS = 2.0

_FIRST_PENALTY = 0.2
_GROWTH = 1.3  # faster than the published 1.2 from 0.01, and as good on real scenes
_MOST_ROUNDS = 36
_TOLERANCE = 0.02  # of the anomalies' size, for the gap between them and the residuals


def residual_norms(
    cube: np.ndarray, dictionary: np.ndarray, sparsity: float, progress: Progress
) -> np.ndarray:
    """(row, col): how far each spectrum of `cube` (band, row, col) is from its background."""
    grid = cube.shape[1:]
    spectra, atoms = _in_few_dimensions(cube.reshape(len(cube), -1), dictionary)
    fit = _LeastSquares(atoms, grid)
    abundances = np.zeros((len(atoms), *grid), np.float32)
    low_rank = np.zeros_like(abundances)
    smoothness = [_Smoothness(abundances, axis) for axis in (1, 2)]
    anomalies = _Anomalies(spectra, atoms)
    for done in range(_MOST_ROUNDS):
        step = 1 / (_FIRST_PENALTY * _GROWTH**done)
        slices = fft.rfft(_with_multiplier(abundances, low_rank), axis=0)
        tasks: list[partial] = [partial(anomalies.pull, abundances, sparsity * step)]
        tasks += [partial(term.pull, abundances, SMOOTHNESS * step) for term in smoothness]
        tasks += [partial(_cap_singular_values, matrix, step) for matrix in slices]
        pulls = run_all(call, tasks, part(progress, done / _MOST_ROUNDS, (done + 1) / _MOST_ROUNDS))
        if anomalies.settled:
            break
        low_rank = abundances - fft.irfft(slices, len(atoms), axis=0)
        abundances = fit.solve(sum(pulls[:3], low_rank))
    return anomalies.norms.reshape(grid)


def _in_few_dimensions(spectra: np.ndarray, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both in a basis of the atoms' span, plus one axis for the length of what lies outside it.

    No background reaches outside the span, so this changes no result, and bands cost nothing.
    """
    basis = np.linalg.qr(atoms.T)[0]
    inside = basis.T @ spectra
    outside = np.sqrt(np.maximum(_squares(spectra) - _squares(inside), 0))
    atoms = np.pad(atoms @ basis, ((0, 0), (0, 1)))
    return np.vstack([inside, outside], dtype=np.float32), atoms.astype(np.float32)


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def _with_multiplier(value: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A function's value plus its scaled multiplier, which is what it missed its target by."""
    result = value - target
    result *= 1 / _GROWTH
    result += value
    return result


def _cap_singular_values(matrix: np.ndarray, cap: float) -> None:
    """In place. The eigenvectors of the smaller Gram matrix cost far less than an SVD."""
    if np.linalg.norm(matrix) <= cap:
        return
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    squares, vectors = np.linalg.eigh(tall.conj().T @ tall)
    above = squares > cap**2
    vectors, excess = vectors[:, above], 1 - cap / np.sqrt(squares[above])
    tall -= (tall @ vectors * excess) @ vectors.conj().T


class _Smoothness:
    """The term of the differences along one axis.

    They do not wrap round as in the paper, which would flag the border of any shaded image.
    """

    def __init__(self, abundances: np.ndarray, axis: int) -> None:
        self.target, self.axis = np.diff(abundances, axis=axis), axis

    def pull(self, abundances: np.ndarray, cap: float) -> np.ndarray:
        """Set a new target, and give its part of the normal equations' right side."""
        differences = np.diff(abundances, axis=self.axis)
        self.target = differences - _with_multiplier(differences, self.target).clip(-cap, cap)
        zero = np.float32(0)
        return -np.diff(self.target, axis=self.axis, prepend=zero, append=zero)


class _Anomalies:
    """The term of the residuals, which are shrunk pixel by pixel."""

    def __init__(self, spectra: np.ndarray, atoms: np.ndarray) -> None:
        self.spectra, self.atoms = spectra, atoms
        self.target = -spectra
        self.norms, self.settled = np.zeros(0), False

    def pull(self, abundances: np.ndarray, cap: float) -> np.ndarray:
        """Set a new target, and give its part of the normal equations' right side."""
        residuals = self.atoms.T @ abundances.reshape(len(abundances), -1) - self.spectra
        shifted = _with_multiplier(residuals, self.target)
        capped = shifted * (cap / np.maximum(np.sqrt(_squares(shifted)), cap))
        self.target = residuals - capped
        self.norms = np.sqrt(_squares(residuals))
        gap = np.sqrt(_squares(shifted - capped - residuals)).sum()
        self.settled = bool(gap <= _TOLERANCE * self.norms.sum())
        return (self.atoms @ (self.target + self.spectra)).reshape(abundances.shape)


class _LeastSquares:
    """The normal equations: diagonal in the eigenvectors of D D' and in cosine waves."""

    def __init__(self, atoms: np.ndarray, grid: tuple[int, ...]) -> None:
        values, vectors = np.linalg.eigh(atoms.astype(float) @ atoms.T)
        down, across = (2 - 2 * np.cos(np.pi * np.arange(side) / side) for side in grid)
        self.vectors = vectors.astype(np.float32)
        self.inverse = (1 / (1 + values[:, None, None] + down[:, None] + across)).astype(np.float32)

    def solve(self, right: np.ndarray) -> np.ndarray:
        shape, flat = right.shape, (len(right), -1)
        turned = (self.vectors.T @ right.reshape(flat)).reshape(shape)
        waves = fft.dctn(turned, axes=(1, 2), overwrite_x=True)
        waves *= self.inverse
        solved = fft.idctn(waves, axes=(1, 2), overwrite_x=True)
        return (self.vectors @ solved.reshape(flat)).reshape(shape)
