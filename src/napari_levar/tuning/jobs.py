"""The work behind a tuning that is too slow for the GUI thread. Nothing here touches Qt."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

import levar
from levar import Curve, Detection, Recipe, Review, Scene, Segmentation
from levar.arrays import Array, as_array
from levar.objects.pyramid import pyramid
from levar.objects.thresholds import ScoreSummary, summarise
from levar.progress import Progress, part
from napari_levar.tuning.lazy_mask import as_dask

# A score from elsewhere has no default threshold, so tuning starts with its top half percent.
FOREIGN_RECIPE = Recipe(percentile=99.5)


@dataclass(frozen=True, eq=False)
class Scored:
    """A score and all that is known of it before any threshold.

    `levels` is the score from its finest level to its coarsest. `truth` is (row, col).
    """

    detection: Detection
    levels: list[Array]
    summary: ScoreSummary
    scene: Scene | None = None
    truth: Array | None = None
    region: Array | None = None
    curve: Curve | None = None
    truth_problem: str = ""

    @property
    def full_truth(self) -> Array | None:
        """The truth in the shape of the score: a stack has the same in every plane."""
        shape = self.detection.score.shape
        if self.truth is None or self.truth.shape == shape:
            return self.truth
        return np.broadcast_to(self.truth, shape)


@dataclass(frozen=True, eq=False)
class Counted:
    """The objects at one setting. `masks` is their mask at each level of the score."""

    found: Segmentation
    masks: list[Array]
    agreement: Any


def describe(data: Array, before: Scored | None, progress: Progress) -> Scored:
    """Get ready to tune a score that was made elsewhere, with the truth from `before`."""
    score = as_array(data, "The score")
    if score.ndim < 2:
        raise ValueError(f"A score is an image or a stack of them, not of shape {score.shape}.")
    lazy = not isinstance(score, np.ndarray)
    score = as_dask(score) if lazy else score
    summary = summarise(score)
    progress(0.5)
    threshold = summary.value_at(FOREIGN_RECIPE.percentile)
    levels = pyramid(score) if lazy else [score]
    scored = Scored(Detection(score, threshold, FOREIGN_RECIPE), levels, summary)
    if before is None or before.detection.score.shape != score.shape:
        return scored
    return with_truth(dataclasses.replace(scored, scene=before.scene), before.truth)


def with_truth(scored: Scored, truth: Array | None) -> Scored:
    """`scored` with another truth, and its curve or the reason why there is none."""
    scored = dataclasses.replace(scored, truth=truth, curve=None, truth_problem="")
    if truth is None:
        return scored
    try:
        curve = levar.roc(scored.detection.score, scored.full_truth)
    except ValueError as error:
        return dataclasses.replace(scored, truth_problem=str(error))
    return dataclasses.replace(scored, curve=curve)


def segment(
    scored: Scored, recipe: Recipe, review: Review, pixel_area: float | None, progress: Progress
) -> Segmentation:
    return levar.segment(
        scored.detection,
        recipe=recipe,
        truth=scored.full_truth,
        review=review,
        pixel_area=pixel_area,
        progress=progress,
    )


def count(
    scored: Scored, recipe: Recipe, review: Review, pixel_area: float | None, progress: Progress
) -> Counted:
    found = segment(scored, recipe, review, pixel_area, part(progress, 0, 0.8))
    masks = [found.mask]
    if not isinstance(found.mask, np.ndarray):
        if review or recipe.min_area > 1 or recipe.max_area or recipe.fill_holes:
            masks = pyramid(found.mask) if len(scored.levels) > 1 else masks
        else:
            masks = []  # the threshold alone says it all, at every level
    progress(0.9)
    agreement = None if scored.truth is None else levar.agreement(found, scored.full_truth)
    return Counted(found, masks, agreement)


def analysis(
    scored: Scored, recipe: Recipe, review: Review, pixel_area: float | None, progress: Progress
) -> "levar.Analysis":
    found = segment(scored, recipe, review, pixel_area, progress)
    scene = scored.scene and scored.scene.replace(truth=scored.truth)
    return levar.Analysis(
        scene, recipe, scored.detection, found, scored.curve, review or None, scored.region
    )
