"""`like=`: how well each pixel points towards a known spectrum, in the whitened scene.

The measure is the adaptive coherence estimator (Kraut and Scharf, IEEE Trans. Signal Processing
47, 1999), as a t statistic. It is taken twice. Against what a pixel's eight neighbours predict, it
finds a small share of one pixel. Against the scene's mean, it finds what is wider than that ring.
The unit is the statistic's deviation over the scene.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from levar.base.arrays import Array, both
from levar.base.progress import checkpoint
from levar.blocks.chunks import keep
from levar.blocks.field import Field, has_data
from levar.blocks.jit import summing_kernel
from levar.blocks.lazy import count_in
from levar.blocks.threads import one_blas_thread, run_all
from levar.blocks.tiles import Tile, map_tiles
from levar.detection.background.strips import read_strips, rows_to_sample
from levar.detection.detectors import Scored
from levar.detection.detectors.spectral.morphology import highest_neighbour
from levar.detection.facts import AtPeaks
from levar.detection.preparation import Prepared
from levar.detection.questions.common import (
    binning,
    moments,
    narrowed,
    squared_lengths,
    weights_for,
    whitener_of,
)
from levar.detection.questions.resampling import Resampled, in_unit_of, resampled
from levar.engine.gram import NothingToFitError
from levar.engine.projection import Projection
from levar.recipe.library import Library

THRESHOLD = 7.0  # for one spectrum. Real backgrounds have far longer tails than a Gaussian.
_GROWTH = 3.0  # of the threshold's square, with the logarithm of the number of spectra
_CLOSE = 0.6  # a whitened cosine. Roofs and cars reach 0.5 with one of the USGS minerals.

_SAMPLED_A_BAND = 40  # pixels: a fit on so many loses about 1% of a target's contrast
_LEAST_SAMPLED = 2**13
_LEAST_ROWS = 16
_LEAST_A_BAND = 4  # pixels: with fewer, bands are averaged
_ROBUST_ROUNDS = 2
_PLENTIFUL = 0.001  # of the pixels: so many targets in the fit dim one another
_WIDE_SHARE = 1 / 3  # in the local statistic: the two err apart, and together find more
_REFITS = 2
_LEAST_FREEDOM = 8  # with fewer bands, a direction alone is too often right by chance
_TAIL = (0.01, 2.326)  # a quantile on the side away from the target, and its Gaussian deviations
_LEAST_SPREAD = 0.05  # for a background with no noise
_TILE_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class _Background:
    """`whitener @ (spectrum - centre)` has unit variance and uncorrelated components.

    A component is predicted by `gain` times its mean in the ring, and misses that by `miss`.
    """

    centre: np.ndarray
    whitener: np.ndarray
    gain: np.ndarray
    miss: np.ndarray


@dataclass(frozen=True, eq=False)
class _Test:
    """The (spectrum, component) unit `directions`, and each statistic's `level` and `spread`."""

    directions: np.ndarray
    level: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, targets: np.ndarray, sample: np.ndarray) -> "_Test":
        """From whitened (component, spectrum) targets and (component, pixel) values."""
        directions = _unit_rows(targets)
        raw = cls(directions, np.zeros(len(directions)), np.ones(len(directions)))
        low, level = np.quantile(raw.statistics(sample), [_TAIL[0], 0.5], axis=1)
        # A plentiful target widens the scene along its own direction, but not on this side.
        return cls(directions, level, np.maximum((level - low) / _TAIL[1], _LEAST_SPREAD))

    def statistics(self, whitened: np.ndarray) -> np.ndarray:
        """(spectrum, pixel), from (component, pixel) values."""
        along = self.directions @ whitened
        spare = max(_LEAST_FREEDOM + 1 - len(whitened), 0)
        freedom = len(whitened) - 1 + spare
        _standardise(along, squared_lengths(whitened), spare, freedom, self.level, self.spread)
        return along


def score_like(prepared: Prepared, library: Library) -> Scored:
    """The score of the best match at each pixel, whose name is the object's kind."""
    prepared, spectra, pixels, rings = _laid_on(prepared, library)
    targets = spectra.values
    background, wide, local = _fit_without(targets, pixels, rings)

    field = prepared.field
    tile_pixels = _TILE_VALUES // max(field.channels, len(targets))
    whitening = _whitening(background.whitener, background.centre)
    one = partial(_score_tile, whitening, background, wide, local)
    score, best = keep(map_tiles(one, field, halo=1, channels=2, pixels=tile_pixels))
    return Scored(
        score,
        _threshold(len(targets)),
        spectra.notes,
        bands=tuple(prepared.bands.tolist()),
        facts=AtPeaks({"kind": best}, words={"kind": spectra.names}),
        matches=dict(zip(spectra.names, targets, strict=True)),
    )


def closest_names(prepared: Prepared, library: Library, spectra: np.ndarray) -> list[str | None]:
    """The closest match's name for each of (spectrum, scene's band); None if none is close."""
    prepared, known, pixels, rings = _laid_on(prepared, library)
    background = _fit_without(known.values, pixels, rings)[0]
    offsets = np.nan_to_num(spectra[:, prepared.bands] - background.centre)
    whitened = background.whitener @ offsets.T
    directions = _unit_rows(background.whitener @ (known.values - background.centre).T)
    cosines = directions @ _unit_rows(whitened).T
    # With few bands a high cosine comes by chance, so the t statistic must pass as well.
    squared = _threshold(len(directions)) ** 2
    least = max(_CLOSE, math.sqrt(squared / (squared + len(whitened) - 1)))
    return [known.names[each.argmax()] if each.max() >= least else None for each in cosines.T]


def _laid_on(
    prepared: Prepared, library: Library
) -> tuple[Prepared, Resampled, np.ndarray, np.ndarray]:
    """The scene and the library on the bands that they share, in one unit; and the `_sample`."""
    spectra = resampled(library, prepared.scene, prepared.bands)
    prepared = narrowed(prepared, spectra.covered)
    pixels, rings = _sample(prepared.field)
    known = None if library["band_count"] else prepared.scene.wavelengths
    wavelengths, packing = (
        None if each is None else each[prepared.bands] for each in (known, prepared.scene.packing)
    )
    values = in_unit_of(pixels, wavelengths, packing, spectra)
    return prepared, replace(spectra, values=values), pixels, rings


def _threshold(spectra: int) -> float:
    return round(math.sqrt(THRESHOLD**2 + _GROWTH * math.log(spectra)), 1)


def _unit_rows(columns: np.ndarray) -> np.ndarray:
    """Each column as a row of length 1, or of zeros."""
    lengths = np.sqrt(squared_lengths(columns))
    return (columns / np.where(lengths > 0, lengths, 1)).T.astype(np.float32)


def _sample(field: Field) -> tuple[np.ndarray, np.ndarray]:
    """(band, pixel): valid pixels from all over the field, and the mean of each one's ring."""
    wanted = max(_SAMPLED_A_BAND * field.channels, _LEAST_SAMPLED)
    share = wanted / max(count_in(field), 1)
    pairs = rows_to_sample(field, max(math.ceil(share * field.shape[0]), _LEAST_ROWS))
    rows = np.union1d(pairs, np.maximum(pairs - 1, 0))
    strips = read_strips(field, rows).field.window(())
    valid: Array = both(strips.mask, has_data(strips.data, strips.nodata).all(axis=0))
    # A row counts if those above and below it were read too.
    surrounded = np.isin(rows - 1, [-1, *rows]) & np.isin(rows + 1, [*rows, field.shape[0]])
    whole = len(rows) == len(pairs)  # a region's own edge is no gap in the sample
    places = np.argwhere(valid & (surrounded | whole)[:, None])
    if len(places) < 2 * _LEAST_A_BAND:
        raise NothingToFitError(
            "Too few pixels are valid to tell a spectrum from its background. Check the region, "
            "the bands and the no-data value."
        )
    places = places[np.linspace(0, len(places) - 1, min(wanted, len(places))).astype(int)]
    values = np.ascontiguousarray(strips.data, np.result_type(strips.data, "f4"))
    pixels = np.empty((field.channels, len(places)))
    rings = np.empty(pixels.shape)
    run_all(
        lambda band: _gather(values[band], valid, places, pixels[band], rings[band]),
        range(len(values)),
    )
    return pixels, rings


def _fit_without(
    targets: np.ndarray, pixels: np.ndarray, rings: np.ndarray
) -> tuple[_Background, _Test, _Test]:
    """The background, the wide test and the local one. Plentiful targets are kept out of them."""
    with one_blas_thread():
        for refits_left in range(_REFITS, -1, -1):
            background, whitened, misses = _fit(pixels, rings)
            towards = background.whitener @ (targets - background.centre).T
            wide = _Test.of(towards, whitened)
            others = wide.statistics(whitened).max(axis=0) <= _threshold(len(targets))
            if not refits_left or 1 - others.mean() < _PLENTIFUL:
                break
            pixels = pixels[:, others]
            rings = rings[:, others]
        return background, wide, _Test.of(towards / background.miss[:, None], misses)


def _fit(pixels: np.ndarray, rings: np.ndarray) -> tuple[_Background, np.ndarray, np.ndarray]:
    """The background; and the sample, whitened against its mean and against its rings."""
    bands, count = pixels.shape
    groups = binning(bands, count // _LEAST_A_BAND)
    weights = np.ones(count)
    for rounds_left in range(_ROBUST_ROUNDS, -1, -1):
        checkpoint()
        centre, covariance = moments(pixels, weights)
        whitener = whitener_of(groups @ covariance @ groups.T) @ groups
        if not len(whitener):
            raise NothingToFitError("The image is constant: it has no spectrum to compare.")
        whitening = _whitening(whitener, centre)
        whitened = whitening.of(Field(pixels[:, None]))[:, 0]
        if rounds_left:
            weights = weights_for(squared_lengths(whitened))
    around = whitening.of(Field(rings[:, None]))[:, 0]
    shares = (weights / weights.sum()).astype(np.float32)
    # The turn that sorts the components by how well their rings predict them (Switzer and Green's
    # maximum autocorrelation factors, 1984).
    shared = (whitened * shares) @ around.T
    turn = np.linalg.eigh(shared + shared.T)[1].T
    whitened = turn @ whitened
    around = turn @ around
    tiny = np.finfo(np.float32).eps
    gain = np.clip((whitened * around) @ shares / (around**2 @ shares + tiny), 0, 1)
    misses = whitened - gain[:, None] * around
    miss = np.sqrt(misses**2 @ shares + tiny)
    return _Background(centre, turn @ whitener, gain, miss), whitened, misses / miss[:, None]


def _whitening(whitener: np.ndarray, centre: np.ndarray) -> Projection:
    return Projection(centre, np.pad(whitener, ((0, 0), (0, 1))))


def _score_tile(
    whitening: Projection,
    background: _Background,
    wide: _Test,
    local: _Test,
    tile: Tile,
    out: np.ndarray,
) -> None:
    """`out` takes the score, and the number of the spectrum that gave it."""
    planes = np.empty((whitening.count, *tile.field.shape), np.float32)
    whitening.write(tile.field, planes)
    valid = ~np.isnan(planes[0])
    if not valid.all():
        planes[:, ~valid] = 0
    misses = np.empty_like(planes)
    _ring_misses(planes, valid, background.gain, background.miss, misses)
    with one_blas_thread():
        tested = [
            test.statistics(each.reshape(len(each), -1))
            for test, each in ((wide, planes), (local, misses))
        ]
    tested[1] += _WIDE_SHARE * (tested[0] - tested[1])
    scores = [each.max(axis=0).reshape(valid.shape) for each in tested]
    best = [each.argmax(axis=0).reshape(valid.shape) for each in tested]
    # A lone pixel is judged better against its ring, so the wide test needs a second pixel.
    scores[0] = np.minimum(scores[0], highest_neighbour(np.where(valid, scores[0], np.nan)))
    out[0] = np.where(valid, np.maximum(*scores), np.nan)[tile.core]
    out[1] = np.where(scores[0] > scores[1], *best)[tile.core]


@summing_kernel
def _standardise(
    along: np.ndarray,
    lengths: np.ndarray,
    spare: int,
    freedom: int,
    level: np.ndarray,
    spread: np.ndarray,
) -> None:
    """In place: each projection over the deviation of what it leaves, in the scene's unit."""
    for k in range(len(along)):
        line = along[k]
        for i in range(len(line)):
            # A perfect match leaves only the rounding of single precision.
            rest = max(lengths[i] - line[i] ** 2, 1e-4 * lengths[i]) + spare + 1e-30
            line[i] = (line[i] * math.sqrt(freedom / rest) - level[k]) / spread[k]


@summing_kernel
def _gather(
    values: np.ndarray, valid: np.ndarray, places: np.ndarray, pixels: np.ndarray, rings: np.ndarray
) -> None:
    """One band's values at `places`, and the means of their valid neighbours, or else their own."""
    height, width = valid.shape
    for n in range(len(places)):
        row = places[n, 0]
        col = places[n, 1]
        total = 0.0
        count = 0
        for i in range(max(row - 1, 0), min(row + 2, height)):
            for j in range(max(col - 1, 0), min(col + 2, width)):
                if valid[i, j]:
                    total += values[i, j]
                    count += 1
        own = np.float64(values[row, col])
        pixels[n] = own
        rings[n] = (total - own) / (count - 1) if count > 1 else own


@summing_kernel
def _ring_misses(
    planes: np.ndarray, valid: np.ndarray, gain: np.ndarray, miss: np.ndarray, out: np.ndarray
) -> None:
    """By how much each pixel misses what its valid neighbours predict. Others must hold 0."""
    height, width = valid.shape
    shares = np.zeros((height, width), np.float32)
    for row in range(height):
        for col in range(width):
            count = valid[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2].sum() - 1
            shares[row, col] = 1 / max(count, 1)
    blank = np.zeros(width, np.float32)
    sums = np.zeros(width + 2, np.float32)  # down each column, with a margin
    for k in range(len(planes)):
        unit = np.float32(1) / miss[k]
        weight = gain[k]
        for row in range(height):
            above = planes[k, row - 1] if row > 0 else blank
            below = planes[k, row + 1] if row < height - 1 else blank
            own = planes[k, row]
            share = shares[row]
            line = out[k, row]
            for i in range(width):
                sums[i + 1] = above[i] + own[i] + below[i]
            for i in range(width):
                ring = (sums[i] + sums[i + 1] + sums[i + 2] - own[i]) * share[i]
                line[i] = (own[i] - weight * ring) * unit
