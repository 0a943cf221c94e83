"""Open a file of any supported format as a Scene."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from levar.georeference import Georeference
from levar.io.formats.instruments import add_enmap_facts
from levar.io.formats.on_disk import plain_errors, settle
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError, NoVariablesError
from levar.io.read.containers import scene_from
from levar.io.read.folders import Listing, band_files, naturally, truths_beside
from levar.io.read.joining import cube_of_bands
from levar.io.read.references import calibrated
from levar.io.read.registry import is_folder, is_reference, located, reader_for, scene_name
from levar.io.read.truth import truth_in
from levar.labelled.units import evenly_spaced
from levar.scene import Scene

if TYPE_CHECKING:
    from levar.recipe.settings import Recipe

File = str | os.PathLike[str]


def read(
    path: File | Sequence[File],
    *,
    variable: str | None = None,
    truth_variable: str | None = None,
    channel_axis: int | None = None,
    wavelength_range: tuple[float, float] | None = None,
    truth: File | None = None,
    white: File | None = None,
    dark: File | None = None,
    calibrate: bool = True,
    lazy: bool | None = None,
) -> Scene:
    """Read an image or cube, with what its file says about it.

    Parameters
    ----------
    path
        A MATLAB, ENVI, TIFF, picture, NumPy, HDF5, NetCDF or Zarr file. A folder, or a list of
        files, is one cube with a file for each band.
    variable
        The image, in a file that holds several.
    truth_variable
        The truth map, in `truth` if that is given and else in `path`. "" means no truth.
    channel_axis
        The band axis of a stored array (for MATLAB, in MATLAB's order, counted from 0).
        Formats that state their band axis do not use it, and a note says so.
    wavelength_range
        The wavelengths of the first and the last band in nm, for a file that has none.
    truth
        A second file, which holds the truth: a map, or a CSV file of points.
    white, dark
        The references of a lab scan. By default WHITEREF_NAME and DARKREF_NAME beside it.
    calibrate
        Whether references turn the scan into reflectance.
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
    paths = _located(path)
    choices = Choices(variable, truth_variable if truth is None else "", channel_axis, lazy)
    given = {kind: located(file) for kind, file in (("white", white), ("dark", dark)) if file}
    beside = Listing(paths[0].parent, "ref")
    references = beside.references_of(scene_name(paths[0])) if len(paths) == 1 else {}
    if given:
        references = {k: file for k, file in references.items() if k != "whitedark"} | given
    to_calibrate = calibrate and {"white", "dark"} & set(references)
    raw = replace(choices, lazy=True) if to_calibrate else choices
    try:
        scene = _scene_in(paths, raw)
    except AmbiguousFileError as error:
        if error.option != "channel_axis" or truth is None:
            raise
        tries = [replace(raw, channel_axis=axis) for axis in error.candidates.values()]
        fitting = [each for each in tries if _fits(truth, truth_variable, paths, each)]
        if len(fitting) != 1:
            raise
        scene = _scene_in(paths, raw := fitting[0])
    if to_calibrate:
        try:
            scene = calibrated(scene, references, partial(_reference, scene, raw))
        except FileContentError as error:
            if given:
                raise FileContentError(str(error)) from None  # the scan's answers cannot settle it
            scene.notes += (f"The scan is not calibrated. {error}",)
        scene.data = settle(scene.data, choices)
    elif references:
        scene.notes += ("The values are raw: the white and dark references are not used.",)
    elif calibrate and any(map(is_reference, beside.readable)) and not is_reference(paths[0]):
        scene.notes += ("The references beside it have other names; give them as white and dark.",)
    if truth is not None and truth_variable != "":
        _add_truth(scene, located(truth), truth_variable)
    if wavelength_range is not None:
        typed = evenly_spaced(wavelength_range, scene.band_count)
        if scene.wavelengths is None:
            scene.wavelengths = typed
        else:
            scene.notes += ("The file has wavelengths of its own; the given range is not used.",)
    return scene


def read_with(
    path: File | Sequence[File],
    recipe: "Recipe",
    *,
    truth: File | None = None,
    lazy: bool | None = None,
    insist: bool = False,
) -> Scene:
    """Read with the recipe's answers. The truth is `truth`, the file's own, or the one beside.

    A recipe's `variable` may be meant for other files. Unless we `insist`, it only gets a note
    where the file's one image has no name.
    """
    names = "variable truth_variable channel_axis wavelength_range white dark calibrate"
    answers = {name: getattr(recipe, name) for name in names.split()}
    paths = _located(path)
    sought = not truth and recipe.truth_variable != "" and len(paths) == 1
    found = truths_beside(paths[0]) if sought else []
    beside = found[0] if len(found) == 1 else None
    try:
        scene = read(paths, truth=truth, lazy=lazy, **answers)
    except NoVariablesError as error:
        if insist:
            raise
        scene = read_with(path, recipe.replace(variable=None), truth=truth, lazy=lazy)
        scene.notes += (str(error),)
        return scene
    except FileContentError:
        if not (beside and recipe.truth_variable):
            raise
        scene = read(paths, truth=beside, lazy=lazy, **answers)  # it names a map there
    if scene.truth is None and beside:
        try:
            _add_truth(scene, beside, recipe.truth_variable)
            scene.notes += (f"The truth is {beside.name}.",)
        except AmbiguousFileError:
            raise
        except FileContentError as error:  # nobody asked for this file, so it stops nothing
            scene.notes += (f"{beside.name} is not used as truth. {error}",)
    elif scene.truth is None and found:
        listed = " and ".join(file.name for file in found)
        scene.notes += (f"{listed} are all named as its truth, so none is used.",)
    return scene


def read_truth(
    path: File,
    shape: tuple[int, ...],
    *,
    variable: str | None = None,
    georeference: Georeference | None = None,
) -> np.ndarray:
    """Read the truth of an image of `shape` (rows, columns) from a file of any format.

    A map gives booleans, in which nonzero marks an anomaly, and a CSV file one (row, col) for each
    point. `variable` names the map in a file that holds several; for a picture it may be "dark"
    (marks on white) or "bright" (marks on black). Given the image's `georeference`, a map that is
    stored the other way up is turned.
    """
    with plain_errors(file := located(path)):
        return truth_in(file, tuple(shape), variable, georeference, [])


def _add_truth(scene: Scene, path: Path, variable: str | None) -> None:
    shape, notes = scene.stacked + scene.shape, list(scene.notes)
    with plain_errors(path):
        scene.truth = truth_in(path, shape, variable, scene.georeference, notes)
    scene.notes = tuple(notes)


def _located(path: File | Sequence[File]) -> list[Path]:
    if isinstance(path, str | os.PathLike):
        return [located(path)]
    if not (isinstance(path, Sequence) and path):
        raise TypeError(f"Give the path of a file or folder, or a list of files, not {path!r:.60}.")
    return naturally(map(located, path))


def _scene_in(paths: list[Path], choices: Choices) -> Scene:
    path = paths[0]
    if len(paths) > 1 or is_folder(path):
        folder = path if len(paths) == 1 else None
        if folder and len(paths := band_files(folder)) < 2:
            raise IsADirectoryError(
                f"{folder} is a folder, but no Zarr store, and has no file for each of several "
                "bands. Choose a file in it."
            )
        each = replace(choices, truth_variable="", lazy=True)
        scene = cube_of_bands((_scene_in([file], each) for file in paths), folder)
        scene.data, scene.parts = settle(scene.data, choices), () if folder else tuple(paths)
        return scene
    reader = reader_for(path)
    with plain_errors(path):
        if hasattr(reader, "variables"):
            usual_axis = getattr(reader, "USUAL_BAND_AXIS", None)
            scene = scene_from(reader.variables(path, choices), path, choices, usual_axis)
        else:
            scene = reader.read(path, choices)
            add_enmap_facts(scene, path)
            if choices.truth_variable:
                scene.notes += (f"{path.name} has no truth {choices.truth_variable!r} in it.",)
    scene.name, scene.path = scene_name(path), path
    return scene


def _reference(scan: Scene, choices: Choices, path: Path) -> Scene:
    """A white or dark reference. The scan's answers settle only what its own file leaves open."""
    own = Choices(truth_variable="", channel_axis=choices.channel_axis, lazy=True)
    try:
        return _scene_in([path], own)
    except AmbiguousFileError as error:
        if error.option == "variable":
            return _scene_in([path], replace(own, variable=choices.variable))
        tries = [
            _scene_in([path], replace(own, channel_axis=at)) for at in error.candidates.values()
        ]
        fitting = [each for each in tries if each.band_count == scan.band_count]
        if len(fitting) != 1:
            raise
        return fitting[0]


def _fits(truth: File, variable: str | None, paths: list[Path], choices: Choices) -> bool:
    """Whether the truth has the size of the scene, were that read with these choices."""
    try:
        read_truth(truth, _scene_in(paths, replace(choices, lazy=True)).shape, variable=variable)
    except ValueError as error:
        return isinstance(error, AmbiguousFileError)
    return True
