"""`levar.detect`, and whatever a script gives it as one scene and one recipe."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from levar.bands import wavelengths_of
from levar.base.arrays import Array, as_array, sliceable
from levar.base.progress import Progress, reports_progress
from levar.blocks.chunks import keep, settled
from levar.blocks.lazy import loaded
from levar.detection.preparation import Prepared, prepare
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
    like: Any = None,
    normal: Any = None,
    since: Image | None = None,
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
    like
        Look for a known spectrum: a (wavelengths in nm, values) pair, a mapping of them by name,
        or a file that `read_spectra` reads. The best match is an object's `kind`.
    normal
        Look for what these clean scans lack: scenes, arrays, files or a folder. The result's
        `recipe` carries what was learnt from them, as it does the spectra of `like`.
    since
        Look for what is new since this earlier image, which is aligned with `data`.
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
    recipe = with_references(recipe, like=like, normal=normal, channel_axis=channel_axis)
    earlier = None if since is None else reference_scene(since, recipe, channel_axis)
    detection = score_taught(scene, recipe, earlier)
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
    return loaded(prepare(as_scene(data, recipe).plane_at(), recipe).scored)


def compare_spots(
    scene: Scene, other: Scene, recipe: Recipe, places: np.ndarray, widths: np.ndarray
) -> list[int | None]:
    """For each spot of `scene`: 1 if `other` lacks it, 0 if it has it, None if it does not show it.

    The spots have (row, col) `places` and `widths`, in pixels. Another person is a `MismatchError`.
    """
    from levar.detection.questions.new_spots import history_of
    from levar.detection.questions.since import align_dates, prepare_earlier

    recipe = recipe.replace(detector="spots", pixel_size=recipe.pixel_size or scene.pixel_size)
    later = prepare(scene, recipe)
    earlier = prepare_earlier(other, recipe)
    alignment, _ = align_dates(later, earlier, recipe)
    history, _ = history_of(later, earlier, alignment, recipe, places, widths)
    return np.ma.array(history.is_new, int, mask=np.isnan(history.in_ratio)).tolist()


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


def with_references(
    recipe: Recipe, *, like: Any = None, normal: Any = None, channel_axis: int | None = None
) -> Recipe:
    """The recipe with these spectra, or with what these clean scans teach, as plain numbers.

    `like` is a (wavelengths, values) pair, a mapping of them, or a file of spectra. `normal` is one
    or more scenes, arrays, files or folders, whose band axis may be `channel_axis`.
    """
    if like is not None and normal is not None:
        raise ValueError("Give only one of like and normal.")
    if isinstance(like, str | PathLike):
        from levar.io.read.spectra_file import read_spectra

        like = read_spectra(like)
    if like is not None:
        return recipe.replace(like=like)
    if normal is None:
        return recipe
    if not isinstance(normal, Mapping):
        from levar.detection.questions.foreign import learn_normal

        scans = _scans_among(normal, recipe)
        normal = learn_normal([partial(_clean_scan, each, recipe, channel_axis) for each in scans])
    return recipe.replace(normal=normal)


def reference_scene(data: Image, recipe: Recipe, channel_axis: int | None = None) -> Scene:
    """A clean scan or an earlier image, read as the image itself was."""
    recipe = recipe.replace(truth_variable="", stack=False)
    is_bare = not isinstance(data, Scene) and len(getattr(data, "shape", ())) > 2
    return as_scene(data, recipe, channel_axis=channel_axis if is_bare or _is_path(data) else None)


def earlier_for(path: Path, since: Image) -> Image:
    """The earlier image of a batch's file: `since`, or if that is a folder, its file so named."""
    from levar.io.read.folders import list_scenes
    from levar.io.read.registry import folded, is_folder, located, scene_name

    if not isinstance(since, str | PathLike) or not is_folder(folder := located(since)):
        return since
    name = scene_name(path)
    found = [file for file in list_scenes(folder) if folded(scene_name(file)) == folded(name)]
    if len(found) != 1:
        raise ValueError(
            f"{folder} must have one earlier image named {name}, but has {len(found)}."
        )
    return found[0]


def _scans_among(given: Any, recipe: Recipe) -> list[Image]:
    """Each folder as its files."""
    scans: list[Image] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, str | PathLike):
            from levar.workflow.inputs import gather

            scans += [item.bands or item.path for item in gather(each, recipe=recipe)]
        else:
            scans.append(each)
    if not scans:
        raise ValueError("normal needs at least one clean scan.")
    return scans


def _clean_scan(data: Image, recipe: Recipe, channel_axis: int | None) -> Prepared:
    scene = reference_scene(data, recipe, channel_axis)
    if scene.stacked:
        raise ValueError(f"A clean scan must be one image, but {scene.name!r} is a stack.")
    return prepare(scene, recipe.replace(detector="rx"))  # whose flaws are mended as `normal` needs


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
