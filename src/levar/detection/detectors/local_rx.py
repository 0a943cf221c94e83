"""`local-rx`: the squared Mahalanobis distance of each spectrum from the ring around it.

The score is that distance over the scene's rank: the number of independent bands.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.base.limits import check_memory
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.blocks.jit import inlined, kernel
from levar.blocks.threads import run_all, scratch
from levar.detection.detectors import Scored
from levar.detection.preparation import Prepared
from levar.engine.channels import project, spectra_of
from levar.engine.lanes import LANES, load, multiply_add, repeat, store
from levar.engine.products import padded
from levar.engine.scoring import fit_design
from levar.recipe.settings import Recipe

_TAIL = 1e-6
_LEAST_THRESHOLD = 5.0  # times a Gaussian pixel's median score: real backgrounds have long tails
_VALUES_PER_TASK = 2**19


def score(prepared: Prepared, recipe: Recipe) -> Scored:
    field = prepared.field
    inner, outer = recipe.window
    needed = field.nbytes + 8 * (field.channels + 3) * field.pixels
    check_memory(needed, "local-rx", "spectral or rx, or fewer bands")
    spectra = _whitened(in_memory(field))

    rank = spectra.shape[2]
    full = outer**2 - inner**2
    ample = rank + rank // 2 + 10
    least = min(full, ample) if full > rank else ample
    distances, counts = ring_distances(spectra, Ring(inner, outer, least))

    # A smaller ring gives larger distances by chance. Shrink them to keep one threshold fair.
    sizes = np.arange(max(full, least) + 1).clip(least)
    limits = _gaussian_score(rank, sizes, _TAIL)
    distances *= (limits[-1] / limits / rank)[counts]
    threshold = max(limits[-1], _LEAST_THRESHOLD * _gaussian_score(rank, sizes[-1], 0.5))
    return Scored(distances, float(threshold), _notes(rank, full))


def _whitened(field: Field) -> np.ndarray:
    """(row, col, band), with the scene's mean 0 and covariance I, and no dependent bands.

    This changes no distance, and leaves each ring far better conditioned.
    """
    fit = fit_design(spectra_of(field), tolerance=1e-4)
    matrix = np.zeros((max(fit.factor.rank, 1), field.channels + 1))
    matrix[: fit.factor.rank] = fit.weights * np.sqrt(fit.factor.count)
    spectra = np.empty((*field.shape, len(matrix)))
    height = max(_VALUES_PER_TASK // spectra[0].size, 1)

    def one(top: int) -> None:
        rows = slice(top, top + height)
        design = replace(fit.design, source=field.window((rows,)))
        spectra[rows] = np.moveaxis(project(design, fit.centre, matrix), 0, -1)

    run_all(one, range(0, len(spectra), height))
    return spectra


def _gaussian_score(rank: int, size: np.ndarray, tail: float) -> np.ndarray:
    """What a Gaussian pixel in a ring of `size` exceeds with probability `tail` (Hotelling)."""
    from scipy.special import fdtri

    return (size**2 - 1) / (size * (size - rank)) * fdtri(rank, size - rank, 1 - tail)


def _notes(rank: int, full: int) -> tuple[str, ...]:
    if full > rank:
        return ()
    return (
        f"The ring has {full:,} pixels, too few for {rank:,} bands, so the whole scene's "
        "covariance was blended in. A larger outer window avoids that.",
    )


Box = tuple[int, int, int, int]  # top, bottom, left, right

_PRODUCTS_PER_TASK = 2**29  # some hundredths of a second
_MOST_CANCELLED = 1e4  # sums that were once this much larger have lost too many digits
_ROUNDING = 1e-11  # a pivot below this share of the sums behind it is rounding noise
_FAINTEST = 1e-20  # and so is one below this share of the scene's variance


@dataclass(frozen=True)
class Ring:
    """The pixels between two square windows. Both shift to stay inside the image.

    A ring with fewer than `least` valid pixels is made up to that many with the scene's variance.
    """

    inner: int
    outer: int
    least: int


def ring_distances(spectra: np.ndarray, ring: Ring) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's squared Mahalanobis distance from its ring, and the ring's valid pixels.

    `spectra` is (row, col, band), whitened over the scene, with NaN where not valid.
    """
    rows, cols, bands = spectra.shape
    distances = np.full((rows, cols), np.nan)
    counts = np.zeros((rows, cols), np.int32)
    products = (bands + LANES) ** 2 * (ring.inner + ring.outer + bands // 6)
    length = max(_PRODUCTS_PER_TASK // products, 1)
    spans = [(at, min(at + length, rows * cols)) for at in range(0, rows * cols, length)]
    run_all(partial(_score_span, spectra, ring, distances, counts), spans)
    return distances, counts


def _score_span(
    spectra: np.ndarray, ring: Ring, distances: np.ndarray, counts: np.ndarray, span: tuple
) -> None:
    width = spectra.shape[2] + 2
    lines = max(width + 1, 2 * (ring.inner + ring.outer))
    work = scratch("ring", 4 * lines * padded(width)).reshape(4, lines, -1)
    work.fill(0.0)
    _slide(spectra, ring.inner, ring.outer, ring.least, *span, *work, distances, counts)


@kernel
def _slide(
    spectra: np.ndarray,
    inner: int,
    outer: int,
    least: int,
    start: int,
    stop: int,
    gram: np.ndarray,
    factor: np.ndarray,
    moved: np.ndarray,
    signed: np.ndarray,
    distances: np.ndarray,
    counts: np.ndarray,
) -> None:
    rows, cols, bands = spectra.shape
    centre = np.empty(bands)
    peaks = np.empty(bands + 1)
    window = hole = (0, 0, 0, 0)
    stale = True
    for step in range(start, stop):
        row = step // cols
        col = cols - 1 - step % cols if row % 2 else step % cols
        old_window = window
        old_hole = hole
        window = _box(row, col, outer, rows, cols)
        hole = _box(row, col, inner, rows, cols)
        if not stale:
            queued = np.intp(0)
            for strip, sign in (
                (_beyond(window, old_window), 1.0),
                (_beyond(old_window, window), -1.0),
                (_beyond(old_hole, hole), 1.0),
                (_beyond(hole, old_hole), -1.0),
            ):
                queued = _queue(spectra, strip, sign, centre, moved, signed, queued)
            _update(gram, moved, signed, queued, bands + 1)
            stale = _has_lost_digits(gram, peaks)
        if np.isnan(spectra[row, col, 0]):
            continue
        if stale:
            _restart(spectra, window, hole, centre, gram, moved, signed, peaks)
            stale = False
        # With the pixel as one more column, factoring the Gram matrix also whitens the pixel.
        gram[0, bands + 1] = 1.0
        for k in range(bands):
            gram[k + 1, bands + 1] = spectra[row, col, k] - centre[k]
        counts[row, col] = gram[0, 0]
        distances[row, col] = _distance(gram, factor, peaks, max(least - gram[0, 0], 0.0))


@inlined
def _box(row: int, col: int, side: int, rows: int, cols: int) -> Box:
    top = max(min(row - side // 2, rows - side), 0)
    left = max(min(col - side // 2, cols - side), 0)
    return top, min(top + side, rows), left, min(left + side, cols)


@kernel
def _beyond(box: Box, other: Box) -> Box:
    """The part of `box` outside `other`, which is the same box moved along one axis."""
    top, bottom, left, right = box
    if top != other[0]:
        return (top, other[0], left, right) if top < other[0] else (other[1], bottom, left, right)
    return (top, bottom, left, other[2]) if left < other[2] else (top, bottom, other[3], right)


@kernel
def _queue(
    spectra: np.ndarray,
    box: Box,
    sign: float,
    centre: np.ndarray,
    moved: np.ndarray,
    signed: np.ndarray,
    queued: int,
) -> int:
    """Append the valid pixels of `box` to `moved`, and `sign` times them to `signed`."""
    for row in range(box[0], box[1]):
        for col in range(box[2], box[3]):
            if not np.isnan(spectra[row, col, 0]):
                moved[queued, 0] = 1.0
                signed[queued, 0] = sign
                for k in range(len(centre)):
                    value = spectra[row, col, k] - centre[k]
                    moved[queued, k + 1] = value
                    signed[queued, k + 1] = sign * value
                queued += 1
    return queued


@kernel
def _restart(
    spectra: np.ndarray,
    window: Box,
    hole: Box,
    centre: np.ndarray,
    gram: np.ndarray,
    moved: np.ndarray,
    signed: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Sum the ring afresh: about its first pixel, or about the scene's mean if it has none."""
    for k in range(len(centre)):
        centre[k] = 0.0
    for i in range(len(peaks)):
        for j in range(len(peaks)):
            gram[i, j] = 0.0
    for row in range(window[0], window[1]):
        gap = (hole[2], hole[3]) if hole[0] <= row < hole[1] else (window[3], window[3])
        queued = np.intp(0)
        for left, right in ((window[2], gap[0]), (gap[1], window[3])):
            for col in range(left, right):
                if gram[0, 0] + queued == 0 and not np.isnan(spectra[row, col, 0]):
                    for k in range(len(centre)):
                        centre[k] = spectra[row, col, k]
                    break
            queued = _queue(
                spectra, (row, row + 1, left, right), 1.0, centre, moved, signed, queued
            )
        _update(gram, moved, signed, queued, len(peaks))
    for k in range(len(peaks)):
        peaks[k] = gram[k, k]


@inlined
def _has_lost_digits(gram: np.ndarray, peaks: np.ndarray) -> bool:
    """Raise `peaks` to the diagonal, and see if any band's scatter has fallen far below them."""
    lost = gram[0, 0] == 0
    for k in range(1, len(peaks)):
        peaks[k] = max(peaks[k], gram[k, k])
        lost |= peaks[k] > _MOST_CANCELLED * (gram[k, k] - gram[0, k] ** 2 / gram[0, 0])
    return lost


@inlined
def _add_products(
    base: np.ndarray,
    sign: float,
    left: np.ndarray,
    right: np.ndarray,
    count: int,
    i: int,
    j: int,
    out: np.ndarray,
) -> None:
    """out = base + sign * left[:count]' right[:count], in three rows from i and a lane from j."""
    stride = out.shape[1]
    a = b = c = repeat(0.0)
    for k in range(count):
        x = load(right, k * stride + j)
        a = multiply_add(repeat(left[k, np.uintp(i)]), x, a)
        b = multiply_add(repeat(left[k, np.uintp(i + 1)]), x, b)
        c = multiply_add(repeat(left[k, np.uintp(i + 2)]), x, c)
    at = i * stride + j
    store(out, at, multiply_add(repeat(sign), a, load(base, at)))
    store(out, at + stride, multiply_add(repeat(sign), b, load(base, at + stride)))
    store(out, at + 2 * stride, multiply_add(repeat(sign), c, load(base, at + 2 * stride)))


@kernel
def _update(gram: np.ndarray, moved: np.ndarray, signed: np.ndarray, count: int, size: int) -> None:
    for j in range(0, size, LANES):
        for i in range(0, min(j + LANES, size), 3):
            _add_products(gram, 1.0, signed, moved, count, i, j, gram)


@kernel
def _distance(gram: np.ndarray, factor: np.ndarray, peaks: np.ndarray, extra: float) -> float:
    """Upper Cholesky factor, three rows at a time, with `extra` added to each band's scatter.

    What the ring does not vary in at all is measured against the scene's variance, which is 1.
    """
    size = len(peaks)
    stride = gram.shape[1]
    total = 0.0
    for i in range(0, size, 3):
        first = i - i % LANES
        for j in range(first, size + 1, LANES):
            _add_products(gram, -1.0, factor, factor, i, i, j, factor)
        for k in range(i, min(i + 3, size)):
            pivot = factor[k, k] + (extra if k else 0.0)
            varies = pivot > _ROUNDING * peaks[k] + _FAINTEST
            if k:
                variance = pivot / (gram[0, 0] + extra - 1) if varies else 1.0
                total += factor[k, size] ** 2 / variance
            scale = repeat(1 / np.sqrt(pivot) if varies else 0.0)
            zero = repeat(0.0)
            for at in range(k * stride + first, k * stride + size + 1, LANES):
                store(factor, at, multiply_add(scale, load(factor, at), zero))
            for later in range(k + 1, min(i + 3, size)):
                share = repeat(-factor[k, later])
                for j in range(first, size + 1, LANES):
                    at = later * stride + j
                    above = load(factor, k * stride + j)
                    store(factor, at, multiply_add(share, above, load(factor, at)))
    return total
