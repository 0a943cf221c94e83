"""One scene through one recipe: read, detect, segment, evaluate."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import levar
from levar.base.arrays import Array, as_mask, is_dask
from levar.base.progress import Progress, reports_progress, stage
from levar.io.read.folders import truth_beside
from levar.recipe.settings import Recipe, as_recipe
from levar.scene import Scene
from levar.workflow.inputs import Input

if TYPE_CHECKING:
    from levar import Curve, Detection, Review, Segmentation


@dataclass
class Analysis:
    """Everything that one analysis used and found.

    `scene` is None for a score whose image is not at hand. `curve` is None without truth.
    `region` is the mask that the user gave, not the automatic foreground. `truth`, if set,
    stands in for the scene's.
    """

    scene: Scene | None
    recipe: Recipe
    detection: Detection
    found: Segmentation
    curve: Curve | None = None
    review: Review | None = None
    region: Array | None = None
    truth: Array | None = None


@reports_progress
def analyse(
    scene: Scene | Array | str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    mask: Array | None = None,
    truth: Array | str | PathLike[str] | None = None,
    review: Review | None = None,
    progress: Progress | None = None,
) -> Analysis:
    """Run a recipe on a scene, an array or a file.

    Parameters
    ----------
    mask
        (row, col); True marks the pixels to analyse.
    truth
        A map of the true anomalies, or its file. By default the scene's, or the one beside a file.
    review
        Decisions and painting to apply to the objects.
    """
    recipe = as_recipe(recipe)
    if isinstance(scene, str | PathLike):
        path = Path(scene)
        if truth is None:
            scene, _ = Input(path, beside=truth_beside(path)).read(recipe)
        else:
            scene, _ = Input(path).read(recipe.replace(truth_variable=""))
    elif not isinstance(scene, Scene) and _is_one_scene(scene, recipe):
        scene = Scene(scene, channel_axis=recipe.channel_axis or 0)
    with stage(0.8):
        detection = score_scene(scene, recipe, mask=mask)
    score = detection.score
    if isinstance(truth, str | PathLike):
        truth = levar.read_truth(Path(truth), score.shape[-2:], variable=recipe.truth_variable)
    elif truth is None and isinstance(scene, Scene):
        truth = scene.truth
    truths = truth_for(truth, score)
    found = levar.segment(detection, recipe=recipe, truth=truths, review=review)
    curve = None
    if truths is not None:
        try:
            curve = levar.roc(score, truths)
        except ValueError as error:  # a clean scene's truth is empty, and its result still stands
            notes = (*detection.notes, f"There is no ROC curve. {error}")
            detection = dataclasses.replace(detection, notes=notes)
    known = scene if isinstance(scene, Scene) else None
    return Analysis(known, recipe, detection, found, curve, review, mask, truth)


def score_scene(scene: Scene | Array, recipe: Recipe, *, mask: Array | None) -> Detection:
    """`detect`, with a lazy score computed once, since every later step reads it again."""
    detection = levar.detect(scene, recipe=recipe, mask=mask)
    if not is_dask(detection.score):
        return detection
    from levar.blocks.chunks import keep

    return dataclasses.replace(detection, score=keep(detection.score))


def truth_for(truth: Array | None, score: Array) -> Array | None:
    """The truth in the shape of the score: one map may stand for every plane of a stack."""
    if truth is None:
        return None
    if np.ndim(truth) == 2 and score.ndim > 2:
        return np.broadcast_to(as_mask(truth, score.shape[-2:], "truth"), score.shape)
    return as_mask(truth, score.shape, "truth")


def _is_one_scene(array: Array, recipe: Recipe) -> bool:
    return np.ndim(array) == 2 or (np.ndim(array) == 3 and recipe.channel_axis is not None)
