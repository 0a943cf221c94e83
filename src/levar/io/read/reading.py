"""Open a file of any supported format as a Scene."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from levar.base.arrays import both
from levar.georeference import Georeference
from levar.io.formats.instruments import add_enmap_facts
from levar.io.formats.on_disk import plain_errors, settle
from levar.io.marks.canvas import Canvas
from levar.io.marks.truth import truth_in
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError, NoVariablesError
from levar.io.read.containers import scene_from
from levar.io.read.folders import Listing, band_files, groups_among, naturally, truths_beside
from levar.io.read.groups import Group
from levar.io.read.joining import cube_of_bands
from levar.io.read.references import calibrated
from levar.io.read.registry import is_folder, is_reference, located, reader_for, scene_name
from levar.io.read.satellites import add_band_facts
from levar.labelled.conventions import pixels_with_colour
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
        A MATLAB, ENVI, TIFF, JPEG 2000, VRT, picture, NumPy, HDF5, NetCDF or Zarr file. A folder,
        or a list of files, is one cube with a file for each band.
    variable
        The image, in a file that holds several; the capture or product, in such a folder.
    truth_variable
        The truth map, in `truth` if that is given and else in `path`. "" means no truth.
    channel_axis
        The band axis of a stored array (for MATLAB, in MATLAB's order, counted from 0).
        Formats that state their band axis do not use it, and a note says so.
    wavelength_range
        The wavelengths of the first and the last band in nm, for a file that has none.
    truth
        A second file, which holds the truth: a map, outlines, or a CSV file of points.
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
    sought = not truth and recipe.truth_variable != ""
    found = truths_beside(*paths) if sought else []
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
    pixel_size: float | None = None,
) -> np.ndarray:
    """Read the truth of an image of `shape` (rows, columns) from a file of any format.

    A map or outlines give booleans, in which True marks an anomaly, and points give one (row, col)
    for each. For a stack, `shape` starts with its planes, and so does each point.

    `variable` names the map in a file that holds several. For a picture it may be "dark" (marks on
    white) or "bright" (marks on black); for points, their unit: "pixels", "map", or one such as
    "um". The image's `georeference` places what is given on the map, and turns a map that is stored
    the other way up. Its `pixel_size`, in mm, places points that are given as lengths.
    """
    with plain_errors(file := located(path)):
        return truth_in(file, Canvas(tuple(shape), georeference, pixel_size), variable, [])


def _add_truth(scene: Scene, path: Path, variable: str | None) -> None:
    canvas = Canvas(scene.stacked + scene.shape, scene.georeference, scene.pixel_size)
    notes = list(scene.notes)
    with plain_errors(path):
        scene.truth = truth_in(path, canvas, variable, notes)
    scene.notes = tuple(notes)


def _located(path: File | Sequence[File]) -> list[Path]:
    if isinstance(path, str | os.PathLike):
        return [located(path)]
    if not (isinstance(path, Sequence) and path):
        raise TypeError(f"Give the path of a file or folder, or a list of files, not {path!r:.60}.")
    return naturally(map(located, path))


def _scene_in(paths: list[Path], choices: Choices) -> Scene:
    if len(paths) == 1 and not is_folder(paths[0]):
        return _scene_of_file(paths[0], choices)
    folder = paths[0] if len(paths) == 1 else None
    groups = Listing(folder).groups if folder else groups_among(paths)
    grouped = {path for group in groups for path in (*group.bands, *group.left_out)}
    if groups and (folder or grouped == set(paths)):
        group = _chosen_group(groups, choices.variable)
        return _scene_of_group(group, folder if len(groups) == 1 else None, choices)
    files = band_files(folder) if folder else paths
    if len(files) > 1 and set(files) <= set(Listing(files[0].parent).parts_of(files[0])):
        return _scene_of_file(files[0], choices)  # they describe themselves as one image
    if len(files) < 2:
        raise IsADirectoryError(
            f"{folder} is a folder, but no Zarr store, and has no file for each of several "
            "bands. Choose a file in it."
        )
    return _scene_of_bands(files, folder, choices)


def _chosen_group(groups: list[Group], name: str | None) -> Group:
    by_name = {group.name: group for group in groups}
    if name in by_name or len(groups) == 1:
        return by_name.get(name or "", groups[0])
    kind = "captures" if groups[0].has_lenses else "products"
    question = f"The files are the bands of {len(groups)} {kind}."
    raise AmbiguousFileError(question, "variable", {name: name for name in by_name})


def _scene_of_group(group: Group, folder: Path | None, choices: Choices) -> Scene:
    """`folder` is given if the group is all that it holds."""
    scene = _scene_of_bands(group.bands, folder, replace(choices, variable=None))
    if group.left_out:
        layers = (scene_name(path).removeprefix(group.name).strip("_.") for path in group.left_out)
        scene.notes += (f"Left out, as no part of the spectrum: {', '.join(layers)}.",)
    if group.has_lenses and not scene.georeference:  # a mosaic is aligned already
        from levar.io.read.lenses import with_lenses_aligned

        scene = with_lenses_aligned(scene)
    scene.name = scene.name if folder else group.name
    return scene


def _scene_of_bands(files: Sequence[Path], folder: Path | None, choices: Choices) -> Scene:
    each = replace(choices, truth_variable="", lazy=True)
    scene = cube_of_bands((_scene_of_file(file, each) for file in files), folder)
    scene.data = settle(scene.data, choices)
    scene.parts = () if folder else tuple(files)
    return scene


def _scene_of_file(path: Path, choices: Choices) -> Scene:
    reader = reader_for(path)
    with plain_errors(path):
        if hasattr(reader, "variables"):
            usual_axis = getattr(reader, "USUAL_BAND_AXIS", None)
            scene = scene_from(reader.variables(path, choices), path, choices, usual_axis)
        else:
            scene = reader.read(path, choices)
            add_enmap_facts(scene, path)
            add_band_facts(scene, path)
            if choices.truth_variable:
                scene.notes += (f"{path.name} has no truth {choices.truth_variable!r} in it.",)
    if (with_colour := pixels_with_colour(scene.data, scene.nodata)) is not None:
        scene = scene.replace(valid=both(scene.declared_valid, with_colour), nodata=None)
    scene.name = scene_name(path)
    scene.path = path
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
