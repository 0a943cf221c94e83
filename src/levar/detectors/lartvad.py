"""`lartvad`: what a low-rank, smooth mixture of typical spectra leaves of each pixel.

After Sun, Liu, Chen, Li and Li, IEEE TNNLS 34 (2023). The score's unit is its mean over the scene.
"""

import itertools
import math

import numpy as np
from scipy import ndimage
from skimage.segmentation import slic

from levar.detectors import Scored
from levar.detectors.low_rank import residual_norms
from levar.detectors.pooled import chi_square_threshold
from levar.engine.field import Field
from levar.engine.gram import NothingToFitError
from levar.engine.lazy import in_memory
from levar.engine.threads import one_blas_thread, run_all
from levar.engine.tiles import Tile, map_tiles
from levar.limits import check_memory
from levar.progress import Progress, part
from levar.recipe import Recipe

ATOMS = 80
LARGEST_BLOCK = 256  # time per pixel grows with the side, so a larger image is cut into blocks

_OVERLAP = 8
_HOT = 5.0  # a value this many times the usual range beyond it is a hot pixel
_COMPACTNESS = 0.1
_POWER_STEPS = 8
_FAINTEST = 1e-3  # of the data's range: the solver does not resolve smaller residuals
_TAIL = 1e-7
_LEAST_THRESHOLD = 4.0


def score(field: Field, recipe: Recipe, progress: Progress) -> Scored:
    block_bytes = (100 * ATOMS + 24 * field.channels) * min(field.pixels, LARGEST_BLOCK**2)
    check_memory(field.nbytes + 48 * field.pixels + block_bytes, "lartvad", "spectral or rx")
    field = in_memory(field, part(progress, 0, 0.02))
    lows, highs = map_tiles(_ends, field, channels=2, progress=part(progress, 0.02, 0.04))
    low, high = _range_of(lows, highs)

    norms = np.empty(field.shape)
    blocks = list(itertools.product(*map(_cuts, field.shape)))
    shares = itertools.pairwise(np.linspace(0.04, 1, len(blocks) + 1).tolist())
    with one_blas_thread():  # the solver runs its own threads
        for (rows, cols), share in zip(blocks, shares, strict=True):
            window, core = zip(rows, cols, strict=True)
            cube = field.window(window).floats()
            cube.clip(low, high, out=cube)
            cube -= low
            cube /= high - low or 1.0
            norms[window][core] = _block_norms(cube, part(progress, *share))[core]
    unit = max(float(np.nanmean(norms)), _FAINTEST)
    norms += np.maximum(highs - high, low - lows).clip(0) / (high - low or 1.0)  # what was clipped
    return Scored(norms / unit, _threshold(field.channels))


def _range_of(lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
    """The values that become 0 and 1: the least and the greatest, hot pixels aside."""
    valid = np.isfinite(lows)
    if not valid.any():
        raise NothingToFitError("No pixel is valid. Check the region and the no-data value.")
    lows, highs = lows[valid], highs[valid]
    bottom, top = np.percentile(lows, 1), np.percentile(highs, 99)
    reach = _HOT * (top - bottom) or np.inf
    return lows[lows >= bottom - reach].min(), highs[highs <= top + reach].max()


def _ends(tile: Tile, out: np.ndarray) -> None:
    values = tile.field.floats()
    out[0], out[1] = values.min(axis=0), values.max(axis=0)


def _cuts(length: int) -> list[tuple[slice, slice]]:
    """Overlapping windows along one axis, each with the part of it that is kept."""
    count = 1 if length <= LARGEST_BLOCK else math.ceil(length / (LARGEST_BLOCK - 2 * _OVERLAP))
    cuts = []
    for start, stop in itertools.pairwise(length * k // count for k in range(count + 1)):
        first = max(start - _OVERLAP, 0)
        cuts.append((slice(first, stop + _OVERLAP), slice(start - first, stop - first)))
    return cuts


def _block_norms(cube: np.ndarray, progress: Progress) -> np.ndarray:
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
        dictionary = _dictionary(cube, valid, part(progress, 0, 0.02))
        found = residual_norms(cube, dictionary, _sparsity(len(cube)), part(progress, 0.02, 1))
    norms[box] = np.where(valid, found, np.nan)
    return norms


def _dictionary(cube: np.ndarray, valid: np.ndarray, progress: Progress) -> np.ndarray:
    """(atom, band): the most typical valid spectrum of each superpixel."""
    progress(0.0)
    spectra = cube.reshape(len(cube), -1)
    image = (_leading_direction(spectra) @ spectra).reshape(valid.shape)
    labels = slic(image, ATOMS, _COMPACTNESS, sigma=1, channel_axis=None)  # noise would merge them

    def atom(label: int) -> np.ndarray:
        members = cube[:, valid & (labels == label)]
        direction = _leading_direction(members)
        typical = np.median(direction @ members) * direction
        return members[:, np.linalg.norm(members.T - typical, axis=1).argmin()]

    return np.array(run_all(atom, np.unique(labels[valid]), progress))


def _leading_direction(spectra: np.ndarray) -> np.ndarray:
    """The first left singular vector. No value is negative, so a few power steps find it."""
    direction = np.ones(len(spectra))
    for _ in range(_POWER_STEPS):
        direction = spectra @ (direction @ spectra)
        direction /= np.linalg.norm(direction) or 1.0
    return direction


def _sparsity(bands: int) -> float:
    """The published weight is 10. With few bands the dictionary would then explain every spot."""
    return min(max(bands / 10, 2.0), 10.0)


def _threshold(bands: int) -> float:
    """Shrinking leaves noise a longer tail than a Gaussian's length has, hence the factor."""
    return max(1.5 * math.sqrt(chi_square_threshold(bands, _TAIL)), _LEAST_THRESHOLD)
