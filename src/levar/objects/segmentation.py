"""From a score to a mask, numbered objects and their table."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from levar.base.arrays import Array
from levar.base.limits import MAX_PLANES, MAX_SIDE, as_integer
from levar.base.progress import Progress, reports_progress
from levar.blocks.threads import run_all
from levar.detection.result import Detection
from levar.evaluation.scores import as_score
from levar.evaluation.thresholds import choose_threshold
from levar.objects.review import ACCEPTED, ERASED, PAINTED, REJECTED, Review, rejected_part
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
        int32: each object's label, from 1 for the highest peak, rejected ones included.
        Both are lazy Dask arrays if the score is one.
    table
        A structured array with one row an object, in the order of the labels: `label`, `plane`
        (stacks only), `row` and `col` (the centroid), `peak_row`, `peak_col`, `area` (pixels),
        `area_units` (if `pixel_area` was given), `peak`, `mean`, `decision` ("", "accepted" or
        "rejected"), for `ar3d`, `peak_band` and `peak_wavelength`; for `spots`, `colour`,
        `contrast`, `width` and `roundness`; and with a pixel size, `area_mm2` and `width_mm`.
    threshold
        The number that the score was compared with.
    valid_pixels
        How many pixels have a score.
    score
        The score that was segmented.
    runs, run_labels
        The objects as runs of pixels, and the label of each run.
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

    def runs_of(self, label: int) -> Runs:
        """The pixels of one object."""
        if not 1 <= as_integer(label, "label") <= len(self.table):
            raise ValueError(f"There is no object {label}; there are {len(self.table)}, from 1.")
        return self.runs[self.run_labels == label]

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
    progress: Progress | None = None,
) -> Segmentation:
    """Threshold a score, and list its objects.

    The steps are: flag ``score > threshold``; add accepted and painted pixels; fill holes;
    take away erased pixels and rejected objects; drop objects outside the size limits. A pixel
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
    columns, ranks = measure(runs, objects, count, score)

    run_labels = ranks[objects]
    is_accepted = runs.touches(review.pixels(ACCEPTED, score.shape))
    is_rejected = runs.touches(rejected)
    columns["decision"] = np.zeros(count, f"U{len(ACCEPTED)}")
    columns["decision"][run_labels[is_accepted] - 1] = ACCEPTED
    columns["decision"][run_labels[is_rejected] - 1] = REJECTED
    if isinstance(detection, Detection):
        to_scale = replace(detection, pixel_size=recipe.pixel_size or detection.pixel_size)
        columns |= described(to_scale, columns, runs, run_labels)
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
    erased = review.pixels(ERASED, score.shape)
    accepted = review.pixels(ACCEPTED, score.shape)
    pinned = valid_part(accepted | review.pixels(PAINTED, score.shape), score) - erased
    rejections = review.rejections(score.shape)
    # Teaching sinks the rejected examples, which must stay in the table all the same.
    held = (mark.runs if recipe.taught and mark.example else mark.drawn for mark in rejections)
    drawn = valid_part(Runs.union(held), score)
    seeds = flagged = above | pinned | drawn
    if recipe.fill_holes:
        holes = seeds.holes()
        filling = valid_part(holes, score)
        flagged = seeds | filling
        if filling.area < holes.area:  # an island in a lake of NaN is no part of the object
            flagged = flagged.connected_to(seeds)
    flagged -= erased
    rejected = rejected_part(flagged, rejections, accepted, score, level)
    rejected -= pinned
    return _within_limits(flagged - rejected, recipe) | pinned, rejected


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
