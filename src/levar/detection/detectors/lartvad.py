"""`lartvad`: what a low-rank, smooth mixture of typical spectra leaves of each pixel.

After Sun, Liu, Chen, Li and Li, IEEE TNNLS 34 (2023). The score's unit is its mean over the scene.
"""

import itertools
import math
from functools import partial
from operator import call

import numpy as np
from scipy import fft, ndimage
from skimage.segmentation import slic

from levar.base.limits import check_memory
from levar.base.progress import checkpoint, in_turn
from levar.blocks.chunks import in_memory
from levar.blocks.threads import one_blas_thread, run_all
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.detectors import Scored
from levar.detection.detectors.ar import chi_square_threshold
from levar.detection.preparation import Prepared
from levar.engine.gram import NothingToFitError
from levar.recipe.settings import Recipe

ATOMS = 80
LARGEST_BLOCK = 256  # time per pixel grows with the side, so a larger image is cut into blocks

_OVERLAP = 8
_HOT = 5.0  # a value this many times the usual range beyond it is a hot pixel
_COMPACTNESS = 0.1
_POWER_STEPS = 8
_FAINTEST = 1e-3  # of the data's range: the solver does not resolve smaller residuals
_TAIL = 1e-7
_LONGER_TAIL = 1.5  # shrinking leaves noise a longer tail than a Gaussian's length has
_LEAST_THRESHOLD = 4.0  # real backgrounds have longer tails still
_SPARSITY = 10.0  # the published weight of the residuals, for 100 bands and more
_LEAST_SPARSITY = 2.0
_MANY_BANDS = 100


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    block_bytes = (100 * ATOMS + 24 * field.channels) * min(field.pixels, LARGEST_BLOCK**2)
    check_memory(field.nbytes + 48 * field.pixels + block_bytes, "lartvad", "spectral or rx")
    field = in_memory(field)
    lows, highs = map_tiles(_ends, field, channels=2)
    low, high = _range_of(lows, highs)

    norms = np.empty(field.shape)
    blocks = list(itertools.product(*map(_cuts, field.shape)))
    with one_blas_thread():  # the solver runs its own threads
        for rows, cols in in_turn(blocks):
            window, core = zip(rows, cols, strict=True)
            cube = field.window(window).floats()
            cube.clip(low, high, out=cube)
            cube -= low
            cube /= high - low or 1.0
            norms[window][core] = _block_norms(cube)[core]
    unit = max(float(np.nanmean(norms)), _FAINTEST)
    norms += np.maximum(highs - high, low - lows).clip(0) / (high - low or 1.0)  # what was clipped
    return Scored(norms / unit, _threshold(field.channels))


def _range_of(lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
    """The values that become 0 and 1: the least and the greatest, hot pixels aside."""
    valid = np.isfinite(lows)
    if not valid.any():
        raise NothingToFitError("No pixel is valid. Check the region and the no-data value.")
    lows = lows[valid]
    highs = highs[valid]
    bottom = np.percentile(lows, 1)
    top = np.percentile(highs, 99)
    reach = _HOT * (top - bottom) or np.inf
    return lows[lows >= bottom - reach].min(), highs[highs <= top + reach].max()


def _ends(tile: Tile, out: np.ndarray) -> None:
    values = tile.field.floats()
    out[0] = values.min(axis=0)
    out[1] = values.max(axis=0)


def _cuts(length: int) -> list[tuple[slice, slice]]:
    """Overlapping windows along one axis, each with the part of it that is kept."""
    count = 1 if length <= LARGEST_BLOCK else math.ceil(length / (LARGEST_BLOCK - 2 * _OVERLAP))
    cuts = []
    for start, stop in itertools.pairwise(length * k // count for k in range(count + 1)):
        first = max(start - _OVERLAP, 0)
        cuts.append((slice(first, stop + _OVERLAP), slice(start - first, stop - first)))
    return cuts


def _block_norms(cube: np.ndarray) -> np.ndarray:
    """Solve in the box around the valid pixels, where each of the others copies the nearest."""
    valid = np.isfinite(cube[0])
    norms = np.full(valid.shape, np.nan)
    if not valid.any():
        return norms
    box = ndimage.find_objects(valid.view(np.uint8))[0]
    valid = valid[box]
    rows, cols = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    cube = cube[:, *box] if valid.all() else cube[:, *box][:, rows, cols]
    if (cube == cube[:, :1, :1]).all():
        found = np.zeros(valid.shape)
    else:
        dictionary = _dictionary(cube, valid)
        found = residual_norms(cube, dictionary, _sparsity(len(cube)))
    norms[box] = np.where(valid, found, np.nan)
    return norms


def _dictionary(cube: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(atom, band): the most typical valid spectrum of each superpixel."""
    checkpoint()
    spectra = cube.reshape(len(cube), -1)
    image = (_leading_direction(spectra) @ spectra).reshape(valid.shape)
    labels = slic(image, ATOMS, _COMPACTNESS, sigma=1, channel_axis=None)  # noise would merge them

    def atom(label: int) -> np.ndarray:
        members = cube[:, valid & (labels == label)]
        direction = _leading_direction(members)
        typical = np.median(direction @ members) * direction
        return members[:, np.linalg.norm(members.T - typical, axis=1).argmin()]

    return np.array(run_all(atom, np.unique(labels[valid])))


def _leading_direction(spectra: np.ndarray) -> np.ndarray:
    """The first left singular vector. No value is negative, so a few power steps find it."""
    direction = np.ones(len(spectra))
    for _ in range(_POWER_STEPS):
        direction = spectra @ (direction @ spectra)
        direction /= np.linalg.norm(direction) or 1.0
    return direction


def _sparsity(bands: int) -> float:
    """With few bands, the published weight would let the dictionary explain every spot."""
    return max(_SPARSITY * min(bands / _MANY_BANDS, 1), _LEAST_SPARSITY)


def _threshold(bands: int) -> float:
    return max(_LONGER_TAIL * math.sqrt(chi_square_threshold(bands, _TAIL)), _LEAST_THRESHOLD)


SMOOTHNESS = 2.0

_FIRST_PENALTY = 0.2
_GROWTH = 1.3  # faster than the published 1.2 from 0.01, and as good on real scenes
_MOST_ROUNDS = 36
_TOLERANCE = 0.02  # of the anomalies' size, for the gap between them and the residuals


def residual_norms(cube: np.ndarray, dictionary: np.ndarray, sparsity: float) -> np.ndarray:
    """(row, col): how far each spectrum of `cube` (band, row, col) is from its background."""
    grid = cube.shape[1:]
    spectra, atoms = _in_few_dimensions(cube.reshape(len(cube), -1), dictionary)
    fit = _LeastSquares(atoms, grid)
    abundances = np.zeros((len(atoms), *grid), np.float32)
    low_rank = np.zeros_like(abundances)
    smoothness = [_Smoothness(abundances, axis) for axis in (1, 2)]
    anomalies = _Anomalies(spectra, atoms)
    for done in in_turn(range(_MOST_ROUNDS)):
        step = 1 / (_FIRST_PENALTY * _GROWTH**done)
        slices = fft.rfft(_with_multiplier(abundances, low_rank), axis=0)
        tasks: list[partial] = [partial(anomalies.pull, abundances, sparsity * step)]
        tasks += [partial(term.pull, abundances, SMOOTHNESS * step) for term in smoothness]
        tasks += [partial(_cap_singular_values, matrix, step) for matrix in slices]
        pulls = run_all(call, tasks)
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
    vectors = vectors[:, above]
    excess = 1 - cap / np.sqrt(squares[above])
    tall -= (tall @ vectors * excess) @ vectors.conj().T


class _Smoothness:
    """The term of the differences along one axis.

    They do not wrap round as in the paper, which would flag the border of any shaded image.
    """

    def __init__(self, abundances: np.ndarray, axis: int) -> None:
        self.target = np.diff(abundances, axis=axis)
        self.axis = axis

    def pull(self, abundances: np.ndarray, cap: float) -> np.ndarray:
        """Set a new target, and give its part of the normal equations' right side."""
        differences = np.diff(abundances, axis=self.axis)
        self.target = differences - _with_multiplier(differences, self.target).clip(-cap, cap)
        zero = np.float32(0)
        return -np.diff(self.target, axis=self.axis, prepend=zero, append=zero)


class _Anomalies:
    """The term of the residuals, which are shrunk pixel by pixel."""

    def __init__(self, spectra: np.ndarray, atoms: np.ndarray) -> None:
        self.spectra = spectra
        self.atoms = atoms
        self.target = -spectra
        self.norms = np.zeros(0)
        self.settled = False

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
        shape = right.shape
        flat = (len(right), -1)
        turned = (self.vectors.T @ right.reshape(flat)).reshape(shape)
        waves = fft.dctn(turned, axes=(1, 2), overwrite_x=True)
        waves *= self.inverse
        solved = fft.idctn(waves, axes=(1, 2), overwrite_x=True)
        return (self.vectors @ solved.reshape(flat)).reshape(shape)
