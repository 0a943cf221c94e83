"""`levar.detect`."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from levar.bands import asked_bands, choose_bands, wavelengths_of
from levar.base.arrays import Array, as_array, as_mask, is_dask, sliceable
from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import compute, settled
from levar.detection.detectors import Scored, detector_named
from levar.detection.plane import score_plane
from levar.detection.refusal import refuse_oversized
from levar.detection.result import Detection
from levar.detection.stack import score_stack
from levar.recipe.settings import Recipe, as_recipe
from levar.scene import Scene, bands_first


@reports_progress
def detect(
    data: Scene | Array,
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
        A `Scene`, or an array: NumPy (masked or memory-mapped too), Dask or Zarr.
    channel_axis
        The band axis of an array with more than two dimensions. It is never guessed. Axes left
        over in front of (row, col) make a stack, which is scored plane by plane.
    mask
        True where a pixel may be used. What lies outside affects nothing.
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
    started = time.perf_counter()
    recipe = _recipe_of(recipe, rng, settings)
    scene, planes = _scene_of(data, channel_axis, recipe)
    count = 1 if planes is None else math.prod(planes.shape[:-3])
    asked = asked_bands(scene, recipe)
    refuse_oversized(scene, len(asked), count, recipe)
    region = None if mask is None or planes is not None else as_mask(mask, scene.shape)
    bands = choose_bands(scene.within(region), recipe)
    if planes is None:
        scored = score_plane(scene, bands, region, recipe)
        scored = replace(scored, notes=scored.notes + _skipped_notes(asked, bands))
    else:
        scored = score_stack(scene, planes, mask, recipe)
    given = data.data if isinstance(data, Scene) else data
    scored = replace(scored, score=settled(scored.score, given))
    if recipe.scaling == "unit":
        scored = _from_zero_to_one(scored)
    known = wavelengths_of(scene, recipe)
    return Detection(
        scored.score,
        scored.threshold,
        recipe,
        tuple(bands.tolist()),
        scored.notes,
        time.perf_counter() - started,
        scored.voxel_score,
        None if known is None else tuple(known[bands].tolist()),
    )


def _recipe_of(
    recipe: Recipe | None, rng: np.random.Generator | int | None, settings: dict[str, Any]
) -> Recipe:
    if rng is not None:
        is_seed = isinstance(rng, int | np.integer)
        settings["seed"] = rng if is_seed else np.random.default_rng(rng).integers(2**31)
    recipe = as_recipe(recipe)
    if settings:
        recipe = recipe.replace(**settings)
    detector_named(recipe.detector)
    return recipe


def _scene_of(
    data: Scene | Array, channel_axis: int | None, recipe: Recipe
) -> tuple[Scene, Array | None]:
    """The scene and None; or, for a stack, its first scene and (..., band, row, col)."""
    if isinstance(data, Scene):
        if channel_axis not in (None, 0):
            raise ValueError(f"A Scene has its bands first; leave out channel_axis={channel_axis}.")
        if not recipe.stack or len(data.data.shape) == 2:
            return data, None
        planes = sliceable(data.data)[:, None]
        return Scene(planes[0], valid=data.declared_valid, nodata=data.nodata), planes

    array = as_array(data)
    ndim = len(array.shape)
    if ndim < 2:
        raise ValueError(f"An image needs rows and columns, not shape {array.shape}.")
    if ndim == 2 and channel_axis is None:
        return Scene(array), None
    if channel_axis is None:
        channel_axis = recipe.channel_axis
    if channel_axis is None and not recipe.stack:
        raise ValueError(
            f"An array of shape {array.shape} needs channel_axis: 0 if the bands come first, or "
            "-1 if they come last. For a stack of single images, pass stack=True."
        )
    if ndim == 2:
        raise ValueError(f"An image of shape {array.shape} has no band axis; drop channel_axis.")
    if channel_axis is None:
        planes = sliceable(array)[..., None, :, :]
    elif ndim == 3:
        return _scene_of(Scene(array, channel_axis=channel_axis), None, recipe)
    else:
        planes = bands_first(sliceable(array), channel_axis, -3)
    return Scene(planes[(0,) * (planes.ndim - 3)]), planes


def _skipped_notes(asked: np.ndarray, used: np.ndarray) -> tuple[str, ...]:
    skipped = sorted(set(asked.tolist()) - set(used.tolist()))
    if not skipped:
        return ()
    listed = ", ".join(map(str, skipped[:8])) + ", ..." * (len(skipped) > 8)
    return (f"{len(skipped):,} band(s) with too little data were left out: {listed}.",)


def _from_zero_to_one(scored: Scored) -> Scored:
    """The paper's scaling. The threshold follows, and is above 1 if nothing passes it."""
    ends = [np.nanmin(scored.score), np.nanmax(scored.score)]
    low, high = map(float, compute(ends) if is_dask(scored.score) else ends)
    span = high - low if high - low > 1e-9 * abs(high) else 1.0  # not rounding noise, stretched
    voxels = None if scored.voxel_score is None else (scored.voxel_score - low) / span
    return Scored(
        (scored.score - low) / span, (scored.threshold - low) / span, scored.notes, voxels
    )
