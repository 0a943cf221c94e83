"""A scene from the named arrays of a MATLAB, HDF5, Zarr or NumPy file."""

from pathlib import Path

import numpy as np

from levar.io.formats.on_disk import LazyArray, settle
from levar.io.read import axes, metadata, stored_maps
from levar.io.read.choices import (
    UNSCALED,
    AmbiguousFileError,
    Choices,
    FileContentError,
    check_claim,
    size_text,
)
from levar.io.read.variable import Variable, contents, named
from levar.scene import Scene


def scene_from(
    variables: list[Variable], path: Path, choices: Choices, usual_axis: int | None = None
) -> Scene:
    """Find the image among `variables`, then its band axis, wavelengths and truth."""
    image = _find_image(variables, path, choices)
    if not image.is_real:
        raise FileContentError(f"{path.name} holds complex numbers. Save their magnitude instead.")
    others = [variable for variable in variables if variable is not image and variable.is_real]
    notes: list[str] = []
    if image.attribute("scale_factor", "add_offset") is not None:
        notes.append(UNSCALED)
    data = _bands_first(image, others, path, choices, usual_axis, notes)
    bands, grid = (data.shape[0] if data.ndim == 3 else 1), data.shape[-2:]
    check_claim(path, bands, grid)
    truth, valid = stored_maps.truth_and_valid(data, others, path, choices.truth_variable, notes)
    wavelengths = metadata.wavelengths(image, others, bands, notes)
    return Scene(
        settle(data, choices),
        wavelengths,
        valid,
        truth,
        channel_axis=0,
        nodata=metadata.nodata(image),
        good_bands=metadata.good_bands(others, bands),
        georeference=metadata.georeference(image, others),
        notes=tuple(notes),
    )


def _find_image(variables: list[Variable], path: Path, choices: Choices) -> Variable:
    if choices.variable is not None and any(variable.name for variable in variables):
        return named(variables, choices.variable, path)
    rest = [variable for variable in variables if variable.name != (choices.truth_variable or None)]
    images = [variable for variable in rest if len(variable.sides) >= 3]
    if not images:
        images = [variable for variable in rest if len(variable.sides) == 2]
        _refuse_flattened_cube(images, variables, path)
        if len(images) > 1:
            images = [variable for variable in images if not _is_mask(variable)] or images
    if not images:
        images = [each for each in rest if each.array.ndim == 2 and len(rest) == 1]
    if not images:
        raise FileContentError(f"{path.name} has no image or cube. {contents(variables)}")
    if len(images) > 1:
        raise AmbiguousFileError(
            f"{path.name} holds {len(images)} arrays that could be the image.",
            "variable",
            {variable.label: variable.name for variable in images},
        )
    return images[0]


def _is_mask(variable: Variable) -> bool:
    found = stored_maps.as_map(variable)
    return found is not None and (found.two_valued or variable.is_called(stored_maps.TRUTH_WORDS))


def _refuse_flattened_cube(tables: list[Variable], variables: list[Variable], path: Path) -> None:
    """Unmixing data sets store (band, pixel) tables, which would pass for a grey image."""
    rows, columns = (
        next((each for each in variables if not each.sides and each.is_called(words)), None)
        for words in ("n?rows?|h|height|lines", "n?cols?|columns|w|width|samples")
    )
    if rows is None or columns is None:
        return
    height, width = (np.asarray(each.array).item() for each in (rows, columns))
    for table in tables:
        if height * width in table.sides:
            raise FileContentError(
                f"{table.label} in {path.name} is a table of spectra, whose order of pixels is "
                f"not stated. Reshape it to {height:g} x {width:g} x bands and save it again."
            )


def _bands_first(
    image: Variable,
    others: list[Variable],
    path: Path,
    choices: Choices,
    usual_axis: int | None,
    notes: list[str],
) -> np.ndarray | LazyArray:
    """A (row, col) or (band, row, col) view of the image."""
    array, channel_axis = image.array, choices.channel_axis
    what = f"{image.name} in {path.name}" if image.name else path.name
    if array.ndim < 2 or len(image.sides) > 3:
        raise FileContentError(
            f"{what} is {size_text(array.shape) or 'one number'}, but a scene has rows, columns "
            "and at most one more axis. Save each time point or slice as a file of its own."
        )
    if array.ndim == 2:
        return array
    if channel_axis is not None and channel_axis not in range(-array.ndim, array.ndim):
        raise FileContentError(
            f"channel_axis={channel_axis!r} is not an axis of {what}, which is "
            f"{size_text(array.shape)}. Use 0 to {array.ndim - 1}."
        )
    chosen = None if channel_axis is None else channel_axis % array.ndim
    # Axes of length one go, but a chosen band axis keeps two others beside it.
    keep = 3 if chosen is not None and array.shape[chosen] > 1 else 2
    ones = [axis for axis, side in enumerate(array.shape) if side == 1][: array.ndim - keep]
    kept = [axis for axis in range(array.ndim) if axis not in ones]
    array = array.squeeze(tuple(ones))
    if array.ndim == 2:
        return array
    if chosen in kept:
        axis = kept.index(chosen)
    else:
        names = tuple(name for at, name in enumerate(image.axis_names) if at in kept)
        counts = [np.size(values) for values, _ in metadata.wavelength_lists(image, others)]
        grids = {axes.without(array.shape, axis) for axis in range(3)}
        grids = {grid for grid in grids if stored_maps.maps_on(others, grid)}
        possible = axes.stated_axis(array.shape, names, counts, grids)
        axis = possible[0]
        if len(possible) > 1:
            if choices.lazy is None:  # the values may be sampled, which is quicker in memory
                array = settle(array, choices)
            if (likely := axes.likely_axis(array, possible, usual_axis)) is None:
                raise axes.unclear_axis(what, array.shape, kept)
            axis = likely
            if axis != usual_axis:
                notes.append(f"{what} was taken as {axes.reading_of(array.shape, axis)}.")
    return array.transpose((axis, *axes.without((0, 1, 2), axis)))
