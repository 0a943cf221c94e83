"""`normal=`: the leverage of each spectrum among those of clean scans.

Single pixels are judged, and so are the means of small squares, in which a faint thing stands out
from the noise. The unit is the highest leverage of any clean scan, against the others alone.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add

import numpy as np
from scipy import ndimage

from levar.bands import layout_of, other_sensor
from levar.base.brief import significant
from levar.base.progress import in_turn
from levar.blocks.field import Field
from levar.blocks.threads import one_blas_thread
from levar.blocks.tiles import Tile, map_tiles, reduce_tiles
from levar.detection.detectors import Scored
from levar.detection.preparation import Prepared
from levar.detection.questions.common import binned, binning, narrowed, squared_lengths
from levar.engine.channels import spectra_of
from levar.engine.gram import Gram, NothingToFitError, gram_of
from levar.recipe.normal import Normal, as_normal

THRESHOLD = 1.5  # further clean scans come near to 1, and pass it about as often as not
SIDES = (1, 3, 5)

_MOST_GROUPS = 64  # of bands: more add noise, and length to every recipe
_LEAST_A_GROUP = 10  # pixels
_FLOOR = 1e-4  # of the values' size: no band is trusted to vary by less
_SUSPECT = 3.0  # times the other clean scans' usual peak
_DIGITS = 9
_TILE_PIXELS = 2**15

Model = list[tuple[np.ndarray, np.ndarray]]  # for each side, a centre and a whitener


def learn_normal(scans: Sequence[Callable[[], Prepared]]) -> Normal:
    """The model of clean scans. Each is read twice, when its function is called, and let go.

    One scan alone is taken as two: its upper and its lower half.
    """
    first = scans[0]()
    layout = layout_of(first.scene, first.bands)

    def field_of(number: int) -> Field:
        return _on_bands_of(layout, scans[number]() if number else first).field

    parts = [partial(field_of, number) for number in range(len(scans))]
    if len(parts) == 1:
        parts = [partial(first.field.within, half) for half in _halves(first)]
    groups = binning(len(first.bands), _MOST_GROUPS)
    grams = [_grams(part(), groups) for part in in_turn(parts, 0.5)]
    peaks = np.empty((len(parts), len(SIDES)))
    for number, part in enumerate(in_turn(parts)):
        others = _model(grams[:number] + grams[number + 1 :])
        one = partial(_tile_peaks, groups, others)
        peaks[number] = np.max(reduce_tiles(one, part(), max(SIDES) - 1, pixels=_TILE_PIXELS), 0)
    limits = np.maximum(peaks.max(axis=0), len(groups))  # which is the mean leverage
    model = _model(grams)
    lower = np.tril_indices(len(groups))
    peaks = (peaks / limits).max(axis=1)
    return as_normal(
        layout
        | {
            "sides": SIDES,
            "centres": [_rounded(centre) for centre, _ in model],
            "whiteners": [
                _rounded(whitener[lower] / np.sqrt(limit))
                for (_, whitener), limit in zip(model, limits, strict=True)
            ],
            "peaks": _rounded(peaks if len(scans) > 1 else peaks.max(keepdims=True)),
        }
    )


def score_foreign(prepared: Prepared, normal: Normal) -> Scored:
    """How far each pixel lies from the clean scans, where 1 is as far as any of theirs."""
    prepared = _on_bands_of(normal, prepared)
    groups = binning(len(normal["bands"]), len(normal["centres"][0]))
    model = []
    for centre, lower in zip(normal["centres"], normal["whiteners"], strict=True):
        whitener = np.zeros((len(groups), len(groups)))
        whitener[np.tril_indices(len(groups))] = lower
        model.append((np.array(centre), whitener))
    one = partial(_score_tile, groups, model, normal["sides"])
    score = map_tiles(one, prepared.field, max(normal["sides"]) - 1, pixels=_TILE_PIXELS)
    return Scored(score, THRESHOLD, _doubts(normal), bands=normal["bands"])


def _on_bands_of(layout: dict, prepared: Prepared) -> Prepared:
    """The scan on the bands of the clean ones. Other bands are an error."""
    scene = prepared.scene
    problem = other_sensor(scene, layout)
    if not problem and len(missing := np.setdiff1d(layout["bands"], prepared.bands)):
        problem = f"its band {missing[0]} is bad, empty or not chosen"
    if problem:
        raise ValueError(
            f"{scene.name!r} has other bands than the clean scans: {problem}. All scans must come "
            "from one camera, with the same settings."
        )
    return narrowed(prepared, np.isin(prepared.bands, layout["bands"]))


def _doubts(normal: Normal) -> tuple[str, ...]:
    peaks = np.array(normal["peaks"])
    if len(normal["bands"]) == 1:
        return ("One band has no spectrum: only what is darker or brighter than all is found.",)
    if len(peaks) == 1:
        return ("One clean scan cannot tell how scans differ: with two or more, fewer will fail.",)
    worst = peaks.argmax()
    if peaks[worst] <= _SUSPECT * np.median(np.delete(peaks, worst)):
        return ()
    return (
        f"Clean scan {worst + 1} of {len(peaks)} holds something that the others lack, which "
        "raises the threshold. If it is not clean, leave it out.",
    )


def _halves(prepared: Prepared) -> list[np.ndarray]:
    counts = np.cumsum(np.asarray(prepared.scored.sum(axis=1)))
    upper = (counts <= counts[-1] / 2)[:, None]
    return [np.broadcast_to(rows, prepared.field.shape) for rows in (upper, ~upper)]


def _grams(field: Field, groups: np.ndarray) -> list[Gram]:
    """For each side, the sums of the squares' mean spectra."""
    tiles = reduce_tiles(partial(_tile_grams, groups), field, max(SIDES) // 2, pixels=_TILE_PIXELS)
    found = [[gram for gram in side if gram is not None] for side in zip(*tiles, strict=True)]
    if sum(gram.count for gram in found[-1]) < _LEAST_A_GROUP * len(groups):
        raise NothingToFitError(
            f"A clean scan has too few valid pixels to learn {len(groups)} band(s) from. Check "
            "the region and the no-data value, or choose fewer bands."
        )
    return [reduce(add, side) for side in found]


def _model(grams: list[list[Gram]]) -> Model:
    model = []
    for side in zip(*grams, strict=True):
        centre, covariance = reduce(add, side).covariance()
        size = np.sqrt(centre**2 + np.abs(covariance.diagonal()))
        floor = _FLOOR * np.where(size > 0, size, size.max() or 1.0)
        model.append((centre, np.linalg.inv(np.linalg.cholesky(covariance + np.diag(floor**2)))))
    return model


def _square_means(tile: Tile, groups: np.ndarray, sides: Sequence[int]) -> Iterator[np.ndarray]:
    """For each side, (group, row, col): the mean around each pixel, NaN unless all are valid."""
    planes = binned(tile.field, groups)
    for side in sides:
        means = planes
        for axis in (1, 2) if side > 1 else ():
            means = ndimage.correlate1d(
                means, np.full(side, 1 / side), axis, None, "constant", np.nan
            )
        yield means


def _tile_grams(groups: np.ndarray, tile: Tile) -> list[Gram | None]:
    cores = (means[:, *tile.core] for means in _square_means(tile, groups, SIDES))
    return [None if np.isnan(core[0]).all() else gram_of(spectra_of(Field(core))) for core in cores]


def _leverages(tile: Tile, groups: np.ndarray, model: Model, sides: Sequence[int]) -> np.ndarray:
    """(side, row, col): for each pixel, the least leverage of the squares that hold it.

    So a strong thing keeps its own outline. It is NaN where no whole square is valid.
    """
    found = []
    all_means = _square_means(tile, groups, sides)
    for side, means, (centre, whitener) in zip(sides, all_means, model, strict=True):
        centred = means - centre.astype(np.float32)[:, None, None]
        with one_blas_thread():
            leverage = squared_lengths(np.tensordot(whitener.astype(np.float32), centred, 1))
        least = ndimage.minimum_filter(np.where(np.isnan(leverage), np.inf, leverage), side)
        found.append(np.where(np.isinf(least), np.nan, least)[tile.core])
    return np.array(found)


def _tile_peaks(groups: np.ndarray, model: Model, tile: Tile) -> np.ndarray:
    return np.fmax.reduce(_leverages(tile, groups, model, SIDES), axis=(1, 2), initial=0.0)


def _score_tile(
    groups: np.ndarray, model: Model, sides: Sequence[int], tile: Tile, out: np.ndarray
) -> None:
    out[...] = np.fmax.reduce(_leverages(tile, groups, model, sides), axis=0)


def _rounded(numbers: np.ndarray) -> list[float]:
    return [significant(number, _DIGITS) for number in numbers.tolist()]
