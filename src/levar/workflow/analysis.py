"""One scene through one recipe: read, detect, segment, evaluate."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

import levar
from levar.arrays import Array, as_mask, is_dask
from levar.progress import Progress, part, silent
from levar.recipe import Recipe
from levar.scene import Scene

if TYPE_CHECKING:
    from levar import Curve, Detection, Review, Segmentation


@dataclass
class Analysis:
    """Everything that one analysis used and found.

    `scene` is None for a score whose image is not at hand. `curve` is None without truth.
    `region` is the mask that the user gave, not the automatic foreground.
    """

    scene: Scene | None
    recipe: Recipe
    detection: Detection
    found: Segmentation
    curve: Curve | None = None
    review: Review | None = None
    region: Array | None = None


def analyse(
    scene: Scene | Array | str | PathLike[str],
    recipe: Recipe | None = None,
    *,
    mask: Array | None = None,
    review: Review | None = None,
    progress: Progress | None = None,
) -> Analysis:
    """Run a recipe on a scene, an array or a file.

    Parameters
    ----------
    mask
        (row, col); True marks the pixels to analyse.
    review
        Decisions and painting to apply to the objects.
    """
    recipe = Recipe() if recipe is None else recipe
    if not isinstance(recipe, Recipe):
        raise TypeError(f"recipe must be a levar.Recipe, not {recipe!r}. Try Recipe.load(path).")
    progress = progress or silent
    if isinstance(scene, str | PathLike):
        scene = read_scene(scene, recipe)
    detection = score_scene(scene, recipe, mask=mask, progress=part(progress, 0, 0.8))
    known = scene if isinstance(scene, Scene) else None
    truth = None if known is None else truth_for(known, detection.score)
    found = levar.segment(
        detection, recipe=recipe, truth=truth, review=review, progress=part(progress, 0.8, 0.95)
    )
    curve = None
    if truth is not None:
        try:
            curve = levar.roc(detection.score, truth)
        except ValueError as error:  # a clean scene's truth is empty, and its result still stands
            notes = (*detection.notes, f"There is no ROC curve. {error}")
            detection = dataclasses.replace(detection, notes=notes)
    region = None if mask is None else as_mask(mask, np.shape(mask))
    progress(1.0)
    return Analysis(known, recipe, detection, found, curve, review, region)


def read_scene(
    path: str | PathLike[str], recipe: Recipe, *, truth: str | PathLike[str] | None = None
) -> Scene:
    """Read a file with the recipe's answers to what the file leaves open."""
    return levar.read(
        path,
        variable=recipe.variable,
        truth_variable=recipe.truth_variable,
        channel_axis=recipe.channel_axis,
        wavelength_range=recipe.wavelength_range,
        truth=truth,
    )


def score_scene(
    scene: Scene | Array, recipe: Recipe, *, mask: Array | None, progress: Progress
) -> Detection:
    """`detect`, with a lazy score computed once, since every later step reads it again."""
    detection = levar.detect(scene, recipe=recipe, mask=mask, progress=part(progress, 0, 0.7))
    if not is_dask(detection.score):
        return detection
    from levar.engine.lazy import keep

    return dataclasses.replace(detection, score=keep(detection.score, part(progress, 0.7, 1)))


def truth_for(scene: Scene, score: Array) -> Array | None:
    """The scene's truth in the shape of the score: a stack has the same truth in every plane."""
    if scene.truth is None or scene.truth.shape == score.shape:
        return scene.truth
    return np.broadcast_to(scene.truth, score.shape)
