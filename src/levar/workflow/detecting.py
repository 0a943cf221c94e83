"""`levar.detect`, and whatever a script gives it as one scene and one recipe."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from levar.bands import wavelengths_of
from levar.base.arrays import Array, as_array, sliceable
from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import keep, settled
from levar.blocks.lazy import loaded
from levar.detection.preparation import prepare
from levar.detection.result import Detection
from levar.labelled.xarrays import is_labelled
from levar.objects.teaching.teacher import score_taught
from levar.recipe.settings import READING, Recipe, as_recipe, settings_in
from levar.scene import Scene

Image = Scene | Array | str | PathLike[str]


@reports_progress
def detect(
    data: Image,
    *,
    channel_axis: int | None = None,
    mask: Array | None = None,
    rng: np.random.Generator | int | None = None,
    recipe: Recipe | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Detection:
    """Score every pixel of an image or cube for how anomalous it is.

    Parameters
    ----------
    data
        A file's path, a `Scene`, or an array: NumPy (masked or mapped too), xarray, Dask or Zarr.
    channel_axis
        The band axis of an array with more than two dimensions. It is never guessed. Axes left
        over in front of (row, col) make a stack, which is scored plane by plane.
    mask
        True where a pixel may be used. What lies outside affects nothing, except that `spots`
        judges by the whole of a photograph whether it is a close-up, if it has no `widths`.
    rng
        For ``method="approx"``: a seed, or a generator to draw one from.
    recipe
        The settings; those given as keywords replace its own.
    progress
        Called with the share done; raise `levar.Cancelled` from it to stop.
    **settings
        Any field of `Recipe`, such as `detector`, `bands`, `wavelengths`, `order`, `support`,
        `method`, `sample_size`, `flatten` or `stack`.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(100, 1, (64, 64))
    >>> image[20, 30] += 12
    >>> result = detect(image)
    >>> np.argwhere(result.score > result.threshold).tolist()
    [[20, 30]]
    """
    if rng is not None:
        is_seed = isinstance(rng, int | np.integer)
        settings["seed"] = rng if is_seed else np.random.default_rng(rng).integers(2**31)
    recipe = as_recipe(recipe, **settings)
    scene = as_scene(data, recipe, channel_axis=channel_axis, given=settings).within(mask)
    detection = score_taught(scene, recipe)
    if _is_path(data) or is_labelled(data):  # the caller never sees the scene and its notes
        detection = replace(detection, notes=scene.notes + detection.notes)
    elif not isinstance(data, Scene):
        # Moving a stored array's axes made a Dask array of it, which the user did not give.
        detection = replace(detection, score=settled(detection.score, data))
    return with_threshold(detection, scene.truth)


def find_region(data: Image, recipe: Recipe) -> np.ndarray:
    """The pixels that `detect` scores with this recipe, to see or to paint on.

    Of a stack, those of its first plane.
    """
    scene = as_scene(data, recipe)
    plane = scene.plane((0,) * len(scene.stacked)) if scene.stacked else scene
    return loaded(prepare(plane, recipe).scored)


def as_scene(
    data: Image, recipe: Recipe, *, channel_axis: int | None = None, given: Collection[str] = ()
) -> Scene:
    """`data` with all that `recipe` says of it: its axes, wavelengths and pixel size.

    `given` names the settings that were passed as keywords, which must apply.
    """
    if _is_path(data):
        from levar.io.read.reading import read_with

        answers = recipe if channel_axis is None else recipe.replace(channel_axis=channel_axis)
        scene = read_with(data, answers, insist="variable" in given)  # type: ignore[arg-type]
    elif idle := [name for name in given if name in settings_in(READING)]:
        raise ValueError(f"{idle[0]} applies to a file, not to data that are already read.")
    elif not isinstance(data, Scene):
        scene = _scene_of_array(data, channel_axis, recipe)
    elif channel_axis not in (None, 0):
        raise ValueError(f"A Scene has its bands first; leave out channel_axis={channel_axis}.")
    else:
        scene = data
    if recipe.stack and len(scene.data.shape) == 3:
        per_band = dict.fromkeys(["wavelengths", "good_bands", "display_bands"])
        scene = scene.replace(data=sliceable(scene.data)[:, None], **per_band)
    if recipe.wavelength_range or recipe.pixel_size:
        size = recipe.pixel_size or scene.pixel_size
        scene = scene.replace(wavelengths=wavelengths_of(scene, recipe), pixel_size=size)
    return scene


def _is_path(data: Image) -> bool:
    """That of a file, or a list of them with one for each band."""
    return isinstance(data[0] if isinstance(data, list | tuple) and data else data, str | PathLike)


def _scene_of_array(data: Array, channel_axis: int | None, recipe: Recipe) -> Scene:
    if is_labelled(data) and not (recipe.stack and "dim_0" in data.dims):
        return Scene(
            data, channel_axis=recipe.channel_axis if channel_axis is None else channel_axis
        )
    array = as_array(data, wanted="an array, a levar.Scene or the path of a file")
    if len(array.shape) == 2 and channel_axis is not None:
        raise ValueError(f"An image of shape {array.shape} has no band axis; drop channel_axis.")
    channel_axis = recipe.channel_axis if channel_axis is None else channel_axis
    if len(array.shape) <= 2 or channel_axis is not None:
        return Scene(array, channel_axis=channel_axis)
    if not recipe.stack:
        raise ValueError(
            f"An array of shape {array.shape} needs channel_axis: 0 if the bands come first, or "
            "-1 if they come last. For a stack of single images, pass stack=True."
        )
    return Scene(sliceable(array)[..., None, :, :], channel_axis=-3)


def with_threshold(detection: Detection, truth: Array | None) -> Detection:
    """With the number that a rule in its recipe stands for, unless that waits for a truth map."""
    recipe = detection.recipe
    by_score = recipe.percentile is not None or recipe.threshold == "otsu"
    if not by_score and not (recipe.needs_truth and truth is not None):
        return detection
    from levar.evaluation.thresholds import choose_threshold

    score = keep(detection.score)
    level = choose_threshold(score, recipe, default=detection.default_threshold, truth=truth)
    return replace(detection, score=score, threshold=level)
