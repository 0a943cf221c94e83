"""The work behind a tuning that is too slow for the GUI thread. Nothing here touches Qt."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import levar
from levar import Curve, Detection, Recipe, Review, Scene, Segmentation
from levar.base.arrays import Array, is_dask
from levar.base.progress import checkpoint
from levar.blocks.chunks import keep
from levar.blocks.pyramid import pyramid
from levar.evaluation.scores import as_score
from levar.evaluation.thresholds import ScoreSummary, summarise
from levar.objects.agreement import Agreement
from levar.workflow.analysis import truth_for

# A score from elsewhere has no default threshold, so tuning starts with its top half percent.
FOREIGN_PERCENTILE = 99.5
FOREIGN_RECIPE = Recipe(percentile=FOREIGN_PERCENTILE)


@dataclass(frozen=True, eq=False)
class Scored:
    """A score and all that is known of it before any threshold.

    `levels` is the score from its finest level to its coarsest. `truth` is (row, col), or has the
    shape of the score.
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
        return truth_for(self.truth, self.detection.score)

    @property
    def is_foreign(self) -> bool:
        """Whether the score was made elsewhere, so that no recipe can make it again."""
        return self.detection.recipe is FOREIGN_RECIPE

    def known_threshold(self, recipe: Recipe) -> float | None:
        """The recipe's threshold, where it is known without a pass over the score."""
        if recipe.percentile is not None:
            return self.summary.value_at(recipe.percentile)
        if isinstance(recipe.threshold, str) or recipe.false_alarm_rate is not None:
            return None
        return self.detection.threshold if recipe.threshold is None else recipe.threshold


@dataclass(frozen=True, eq=False)
class Counted:
    """The objects at one setting. `masks` is their mask at each level of the score."""

    found: Segmentation
    masks: list[Array]
    agreement: Agreement | None
    objects: int  # these two are read at every move of a slider
    pixels: int


def describe(data: Array, read: Scene | None, before: Scored | None) -> Scored:
    """Get ready to tune a score that was made elsewhere, with the truth from `before`.

    `read` is the scene of the file that the score came from, which knows its no-data and map.
    """
    score = as_score(data)
    if read is not None and read.valid is not None:
        score = as_score(np.where(read.valid, score, np.nan))
    if is_dask(score):
        score = keep(score)  # it is read again at every threshold
    summary = summarise(score)
    threshold = summary.value_at(FOREIGN_PERCENTILE)
    levels = pyramid(score) if is_dask(score) else [score]
    scored = Scored(Detection(score, threshold, FOREIGN_RECIPE), levels, summary, read)
    if before is None or before.detection.score.shape != score.shape:
        return scored
    return with_truth(dataclasses.replace(scored, scene=before.scene), lambda: before.truth)


def with_truth(scored: Scored, make_truth: Callable[[], Array | None]) -> Scored:
    """`scored` with another truth, and its curve or the reason why there is none."""
    scored = dataclasses.replace(scored, truth=None, curve=None, truth_problem="")
    try:
        scored = dataclasses.replace(scored, truth=make_truth())
        if scored.truth is None:
            return scored
        curve = levar.roc(scored.detection.score, scored.full_truth)
    except ValueError as error:
        return dataclasses.replace(scored, truth_problem=str(error))
    return dataclasses.replace(scored, curve=curve)


def segment(
    scored: Scored, recipe: Recipe, review: Review, pixel_area: float | None
) -> Segmentation:
    return levar.segment(
        scored.detection,
        recipe=recipe,
        truth=scored.full_truth,
        review=review,
        pixel_area=pixel_area,
    )


def count(scored: Scored, recipe: Recipe, review: Review, pixel_area: float | None) -> Counted:
    found = segment(scored, recipe, review, pixel_area)
    masks = [found.mask]
    if is_dask(found.mask):
        if review or recipe.min_area > 1 or recipe.max_area or recipe.fill_holes:
            masks = pyramid(found.mask)
        else:
            masks = []  # the threshold alone says it all, at every level
    checkpoint()
    agreement = None if scored.truth is None else levar.agreement(found, scored.full_truth)
    return Counted(found, masks, agreement, found.count, found.flagged_pixels)


def analysis(
    scored: Scored, recipe: Recipe, review: Review, pixel_area: float | None
) -> "levar.Analysis":
    found = segment(scored, recipe, review, pixel_area)
    return levar.Analysis(
        scored.scene,
        recipe,
        scored.detection,
        found,
        scored.curve,
        review or None,
        scored.region,
        scored.truth,
    )
