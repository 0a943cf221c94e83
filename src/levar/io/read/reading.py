"""Open a file of any supported format as a Scene."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from levar.io.formats.on_disk import LazyArray, plain_errors
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError, check_not_hollow
from levar.io.read.containers import scene_from
from levar.io.read.folders import truth_beside
from levar.io.read.registry import SUFFIXES, located, reader_for, scene_name
from levar.io.read.truth import truth_in
from levar.io.read.wavelengths import evenly_spaced
from levar.recipe.settings import Recipe
from levar.scene import Scene

__all__ = ["SUFFIXES", "read", "read_truth"]


def read(
    path: str | Path,
    *,
    variable: str | None = None,
    truth_variable: str | None = None,
    channel_axis: int | None = None,
    wavelength_range: tuple[float, float] | None = None,
    truth: str | Path | None = None,
    lazy: bool | None = None,
) -> Scene:
    """Read an image or cube, with what its file says about it.

    Parameters
    ----------
    path
        A MATLAB, ENVI (header or data), TIFF, PNG, JPEG, BMP, NumPy, HDF5 or Zarr file.
    variable
        The image, in a file that holds several.
    truth_variable
        The truth map, in `truth` if that is given and else in `path`. "" means no truth.
    channel_axis
        The band axis of a stored array (for MATLAB, in MATLAB's order, counted from 0).
        Formats that state their band axis ignore it.
    wavelength_range
        The wavelengths of the first and the last band in nm, for a file that has none.
    truth
        A second file, which holds the truth map.
    lazy
        Whether the data stay on disk. By default they do past `limits.LAZY_BYTES`.

    Raises
    ------
    AmbiguousFileError
        If the file can be read in several ways. It names them, and the keyword that chooses.
    ValueError
        If the file is damaged, too short, past a limit, or holds no image.
    OSError
        If it cannot be opened.
    """
    path = located(path)
    choices = Choices(variable, truth_variable if truth is None else "", channel_axis, lazy)
    try:
        scene = _scene_in(path, choices)
    except AmbiguousFileError as error:
        if error.option != "channel_axis" or truth is None:
            raise
        tries = [replace(choices, channel_axis=axis) for axis in error.candidates.values()]
        fitting = [each for each in tries if _fits(truth, truth_variable, path, each)]
        if len(fitting) != 1:
            raise
        scene = _scene_in(path, fitting[0])
    if isinstance(scene.data, LazyArray) and not getattr(scene.data.source, "linked", False):
        check_not_hollow(scene.data.source.path, scene.data.nbytes)
    scene.name, scene.path = scene_name(path), path
    if truth is not None and truth_variable != "":
        scene.truth = read_truth(truth, scene.shape, variable=truth_variable)
    if wavelength_range is not None:
        typed = evenly_spaced(wavelength_range, scene.band_count)
        if scene.wavelengths is None:
            scene.wavelengths = typed
        else:
            scene.notes += ("The file has wavelengths of its own; the given range is not used.",)
    return scene


def read_with(
    path: str | Path, recipe: Recipe, *, truth: str | Path | None = None, lazy: bool | None = None
) -> Scene:
    """Read with the recipe's answers. The truth is `truth`, the file's own, or the one beside."""
    names = ("variable", "truth_variable", "channel_axis", "wavelength_range")
    answers = {name: getattr(recipe, name) for name in names}
    beside = None if truth or recipe.truth_variable == "" else truth_beside(path)
    try:
        scene = read(path, truth=truth, lazy=lazy, **answers)
    except FileContentError:
        if not (beside and recipe.truth_variable):
            raise
        scene = read(path, truth=beside, lazy=lazy, **answers)  # it names a map there
    if beside and scene.truth is None:
        try:
            scene.truth = read_truth(beside, scene.shape, variable=recipe.truth_variable)
            scene.notes += (f"The truth is {beside.name}.",)
        except AmbiguousFileError:
            raise
        except FileContentError as error:  # nobody asked for this file, so it stops nothing
            scene.notes += (f"{beside.name} is not used as truth. {error}",)
    return scene


def _scene_in(path: Path, choices: Choices) -> Scene:
    reader = reader_for(path)
    with plain_errors(path):
        if not hasattr(reader, "variables"):
            return reader.read(path, choices)
        usual_axis = getattr(reader, "USUAL_BAND_AXIS", None)
        return scene_from(reader.variables(path, choices), path, choices, usual_axis)


def _fits(truth: str | Path, variable: str | None, path: Path, choices: Choices) -> bool:
    """Whether the truth has the size of the scene, were that read with these choices."""
    try:
        read_truth(truth, _scene_in(path, replace(choices, lazy=True)).shape, variable=variable)
    except ValueError as error:
        return isinstance(error, AmbiguousFileError)
    return True


def read_truth(
    path: str | Path, shape: tuple[int, ...], *, variable: str | None = None
) -> np.ndarray:
    """Read a truth map of `shape` (rows, columns) from a file of any format, as booleans.

    Nonzero marks an anomaly. `variable` names the map in a file that holds several; for a
    picture it may be "dark" (marks on white) or "bright" (marks on black).
    """
    path = located(path)
    with plain_errors(path):
        return truth_in(path, tuple(shape), variable)
