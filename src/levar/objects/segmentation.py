"""From a score to a mask, numbered objects and their table."""

import math
import zlib
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import Array
from levar.base.limits import MAX_PLANES, MAX_SIDE
from levar.base.progress import Progress, reports_progress
from levar.blocks.threads import run_all
from levar.detection.result import Detection
from levar.evaluation.scores import as_score
from levar.evaluation.thresholds import choose_threshold
from levar.georeference import Georeference
from levar.objects.basins import basins
from levar.objects.marks import (
    ACCEPTED,
    ADDED,
    DECISIONS,
    ERASED,
    NAMED,
    PAINTED,
    REJECTED,
    UNSIZED,
)
from levar.objects.outlines import Outlines
from levar.objects.places import map_columns
from levar.objects.review import Review
from levar.objects.runs import Runs
from levar.objects.scanning import draw, runs_above, valid_part
from levar.objects.table import as_table, described, measure
from levar.recipe.settings import THRESHOLDS, Recipe, as_recipe

DEFAULT_THRESHOLD = 4.0


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """The objects in a score. Objects are 8-connected, and never span the planes of a stack.

    Attributes
    ----------
    mask
        bool, the score's shape: the flagged pixels. Rejected objects are not in it.
    labels
        int32: each object's label, rejected ones included. Labels count from 1 for the highest
        peak. Under a review each object keeps its own, so some may be missing.
        Both are lazy Dask arrays if the score is one.
    table
        A structured array with one row an object, in the order of the labels: `label`, `plane`
        (stacks only), `row` and `col` (the centroid), `peak_row`, `peak_col`, `area` (pixels),
        `area_units` (if `pixel_area` was given), `peak`, `mean`, `decision` ("", "accepted" or
        "rejected") and `kind`; what the detector knows, such as `peak_wavelength` or a spot's
        `colour`, `contrast`, `width` and `roundness`; with a pixel size, `area_mm2` and
        `width_mm`; and on a map, `x`, `y`, `longitude`, `latitude` and `map_area_m2`.
    threshold
        The number that the score was compared with.
    valid_pixels
        How many pixels have a score.
    score
        The score that was segmented.
    runs, run_labels, run_rows
        The objects as runs of pixels; the label of each run, and its row of the table.
    detection, reviewed
        The `Detection` that was segmented, if it was one; whether a review had a part.
    """

    mask: Array
    labels: Array
    table: np.ndarray
    threshold: float
    valid_pixels: int
    score: Array = field(kw_only=True)
    runs: Runs = field(kw_only=True)
    run_labels: np.ndarray = field(kw_only=True)
    run_rows: np.ndarray = field(kw_only=True)
    detection: Detection | None = field(default=None, kw_only=True)
    reviewed: bool = field(default=False, kw_only=True)

    @property
    def kept(self) -> np.ndarray:
        """For each row of the table, whether the object counts: it is not rejected."""
        return self.table["decision"] != REJECTED

    @property
    def count(self) -> int:
        """The number of objects, less the rejected ones."""
        return int(np.count_nonzero(self.kept))

    @property
    def flagged_pixels(self) -> int:
        """The number of pixels in `mask`."""
        return int(self.table["area"][self.kept].sum())

    @property
    def outlines(self) -> Outlines:
        """The pixels of each row of the table."""
        return Outlines(self.runs, self.run_rows, len(self.table))

    @property
    def kinds(self) -> dict[str, int]:
        """The number of objects of each kind, less the rejected ones, by the alphabet."""
        names, counts = np.unique(self.table["kind"][self.kept], return_counts=True)
        return {
            name: count for name, count in zip(names.tolist(), counts.tolist(), strict=True) if name
        }

    @property
    def checksum(self) -> str:
        """A short text that changes when the objects that count do, or their kinds."""
        counted = self.runs[self.kept[self.run_rows]]
        pixels = np.column_stack([counted.starts, counted.stops]).astype("<i8")
        rows = self.run_rows[self.kept[self.run_rows]]
        kinds = "\n".join(self.table["kind"][rows].tolist())
        return f"{self.count}-{zlib.crc32(pixels.tobytes() + kinds.encode()):08x}"

    def rows_of(self, label: ArrayLike) -> np.ndarray:
        """The rows of the table that hold one label, or many."""
        wanted = np.ravel(label)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise TypeError(f"label must be a whole number, or a list of them, not {label!r}.")
        labels = self.table["label"]
        if (wrong := wanted[~np.isin(wanted, labels)]).size:
            raise ValueError(f"There is no object {wrong[0]} among the {len(labels):,} listed.")
        return np.searchsorted(labels, wanted)

    def rows_at(self, positions: np.ndarray) -> np.ndarray:
        """The row of the table whose object holds each pixel, or -1. No lazy image is read."""
        return np.append(self.run_rows, -1)[self.runs.holding(positions)]

    def runs_of(self, label: ArrayLike) -> Runs:
        """The pixels of one object, or of many."""
        chosen = np.zeros(len(self.table), bool)
        chosen[self.rows_of(label)] = True
        return self.runs[chosen[self.run_rows]]

    def __repr__(self) -> str:
        return (
            f"<Segmentation: {self.count:,} object(s) above {self.threshold:g}, "
            f"{self.flagged_pixels:,} of {self.valid_pixels:,} pixels>"
        )


@reports_progress
def segment(
    detection: Detection | Array,
    *,
    recipe: Recipe | None = None,
    threshold: float | str | None = None,
    percentile: float | None = None,
    false_alarm_rate: float | None = None,
    truth: Array | None = None,
    min_area: int | None = None,
    max_area: int | None = None,
    fill_holes: bool | None = None,
    review: Review | None = None,
    pixel_area: float | None = None,
    georeference: Georeference | None = None,
    progress: Progress | None = None,
) -> Segmentation:
    """Threshold a score, and list its objects.

    The steps are: flag ``score > threshold``; add painted pixels; fill holes; take away erased
    pixels; drop objects outside the size limits; give decided objects their own outlines. A pixel
    whose score is NaN is never flagged. A lazy score gives the same answer whatever its chunks,
    and needs memory only for what is flagged.

    Parameters
    ----------
    detection
        A `Detection`, or any score: (row, col), or (plane, ..., row, col) for a stack.
    recipe
        The settings that the keywords below override. By default, those of the Detection.
    threshold
        A value, "otsu", or with `truth`, "f1" or "youden". By default the Detection's own, or
        4 for a bare score.
    percentile
        Instead: this percentile (0 to 100) of the valid pixels.
    false_alarm_rate
        Instead, with `truth`: flag at most this share (0 to 1) of the normal pixels.
    truth
        The known anomalies; nonzero marks one.
    min_area, max_area
        Keep the objects of this many pixels, both ends included, counted after filling.
    fill_holes
        Also flag the pixels that an object encloses. Wide spots often score as rings.
    review
        The user's decisions and painting.
    pixel_area
        The area of a pixel in the image's units; adds `area_units` to the table.
    georeference
        Adds the objects' places on the map to the table. By default, that of the Detection.
    progress
        Called with the share done.

    Examples
    --------
    >>> found = segment([[0, 9, 0, 0], [0, 0, 0, 5]])
    >>> found.table["peak"].tolist()
    [9.0, 5.0]
    """
    score = _as_image(detection)
    recipe = _settings(
        detection,
        recipe,
        threshold=threshold,
        percentile=percentile,
        false_alarm_rate=false_alarm_rate,
        min_area=min_area,
        max_area=max_area,
        fill_holes=fill_holes,
    )
    if pixel_area is not None and not (isinstance(pixel_area, Real) and 0 < pixel_area < math.inf):
        raise ValueError(f"pixel_area must be a positive number, not {pixel_area!r}.")
    if not isinstance(review, Review | None):
        raise TypeError(f"review must be a levar.Review, not {type(review).__name__}.")
    review = Review() if review is None else review.copy()  # the user may go on editing it

    level = _level(detection, score, recipe, truth)
    above, valid_pixels = runs_above(score, level)
    kept, rejected = _edit(above, score, level, recipe, review)
    runs, objects, count = _number(kept, rejected)
    by_peak, ranks = measure(runs, objects, count, score)
    by_peak = {"label": review.numbering.of(runs, ranks[objects], count), **by_peak}
    order = np.argsort(by_peak["label"], kind="stable")
    columns = {name: column[order] for name, column in by_peak.items()}
    run_labels = by_peak["label"][ranks[objects]]
    run_rows = np.argsort(order, kind="stable")[ranks[objects]]

    is_rejected = runs.touches(rejected)
    columns["decision"] = np.zeros(count, f"U{len(ACCEPTED)}")
    columns["decision"][run_rows[runs.touches(review.pixels(score.shape, ACCEPTED))]] = ACCEPTED
    columns["decision"][run_rows[is_rejected]] = REJECTED
    columns["kind"] = np.zeros(count, "U1")
    if isinstance(detection, Detection):
        sized = np.ones(count, bool)
        sized[run_rows[runs.touches(review.pixels(score.shape, UNSIZED))]] = False
        sized |= columns["area"] > 1  # it was painted since
        to_scale = replace(detection, pixel_size=recipe.pixel_size or detection.pixel_size)
        columns |= described(to_scale, columns, Outlines(runs, run_rows, count), sized)
        georeference = georeference or detection.georeference
    columns["kind"] = _kinds(columns["kind"], review, runs, run_rows, score.shape)
    columns |= map_columns(columns, georeference)
    mask, labels = run_all(partial(draw, runs, like=score), [~is_rejected, run_labels])
    return Segmentation(
        mask,
        labels,
        as_table(columns, None if pixel_area is None else float(pixel_area)),
        level,
        valid_pixels,
        score=score,
        runs=runs,
        run_labels=run_labels,
        run_rows=run_rows,
        detection=detection if isinstance(detection, Detection) else None,
        reviewed=bool(review),
    )


def _as_image(detection: Detection | Array) -> Array:
    score = as_score(detection)
    if score.ndim < 2:
        raise ValueError(f"The score has shape {score.shape}; objects need rows and columns.")
    if max(score.shape[-2:]) > MAX_SIDE or math.prod(score.shape[:-2]) > MAX_PLANES:
        raise ValueError(
            f"The score has shape {score.shape}; objects are found in at most "
            f"{MAX_PLANES:,} planes of {MAX_SIDE:,} pixels a side."
        )
    return score


def _settings(detection: Detection | Array, recipe: Recipe | None, **given: Any) -> Recipe:
    own = detection.recipe if isinstance(detection, Detection) else None
    recipe = as_recipe(own if recipe is None else recipe)
    return recipe.replace(**{name: value for name, value in given.items() if value is not None})


def _level(
    detection: Detection | Array, score: Array, recipe: Recipe, truth: Array | None
) -> float:
    if not isinstance(detection, Detection):
        return choose_threshold(score, recipe, default=DEFAULT_THRESHOLD, truth=truth)
    same_rule = all(getattr(recipe, name) == getattr(detection.recipe, name) for name in THRESHOLDS)
    was_chosen = detection.threshold != detection.default_threshold
    if recipe.needs_truth and truth is None and same_rule and was_chosen:
        return detection.threshold  # by the truth of its scene
    return choose_threshold(score, recipe, default=detection.default_threshold, truth=truth)


def _edit(
    above: Runs, score: Array, level: float, recipe: Recipe, review: Review
) -> tuple[Runs, Runs]:
    """The pixels of the objects that count, and of the rejected ones."""
    shape = score.shape
    erased = review.pixels(shape, ERASED)
    pinned = valid_part(review.pixels(shape, ACCEPTED, PAINTED), score) - erased
    rejected = valid_part(review.pixels(shape, REJECTED), score) - erased - pinned
    pinned |= valid_part(review.pixels(shape, ADDED, UNSIZED), score) - erased - rejected
    seeds = flagged = above | pinned | rejected
    if recipe.fill_holes:
        holes = seeds.holes()
        filling = valid_part(holes, score)
        flagged = seeds | filling
        if filling.area < holes.area:  # an island in a lake of NaN is no part of the object
            flagged = flagged.connected_to(seeds)
    flagged -= erased
    flagged -= _taken_by_decisions(flagged, review, score, level)
    return _within_limits(flagged, recipe) | pinned, rejected


def _taken_by_decisions(flagged: Runs, review: Review, score: Array, level: float) -> Runs:
    """The decided objects with what they would have grown by, and a gap to all other objects."""
    decisions = [mark for mark in review.marks if mark.action in DECISIONS]
    held = [mark for mark in decisions if mark.threshold is not None]
    if not held:
        return Runs()
    placed = [mark.placed(score.shape) for mark in held]
    objects = Runs.union(placed)
    then = np.empty(len(objects))
    for mark, runs in zip(held, placed, strict=True):
        then[objects.holding(runs.starts)] = mark.threshold
    others = review.pixels(score.shape, *DECISIONS) - objects
    return basins(flagged, objects, then, others, score, level) | objects.grown()


def _kinds(
    given: np.ndarray, review: Review, runs: Runs, rows: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """The kinds that the detector has `given`, with the user's in their place."""
    named = [mark for mark in review.marks if mark.action == NAMED]
    kinds = given.astype(np.result_type(given, np.array([mark.kind for mark in named], str)))
    for mark in named:
        kinds[rows[mark.placed(shape).overlaps(runs)[1]]] = mark.kind
    return kinds


def _within_limits(runs: Runs, recipe: Recipe) -> Runs:
    if recipe.min_area <= 1 and recipe.max_area is None:
        return runs
    objects, count = runs.components()
    area = np.bincount(objects, runs.lengths, count)
    return runs[((area >= recipe.min_area) & (area <= (recipe.max_area or np.inf)))[objects]]


def _number(kept: Runs, rejected: Runs) -> tuple[Runs, np.ndarray, int]:
    """All runs in order, with their objects. A rejected object stays apart from its neighbours."""
    objects, count = kept.components()
    if not rejected:
        return kept, objects, count
    more, extra = rejected.components()
    runs = Runs(np.append(kept.starts, rejected.starts), np.append(kept.stops, rejected.stops))
    order = np.argsort(runs.starts, kind="stable")
    return runs[order], np.append(objects, more + count)[order], count + extra
