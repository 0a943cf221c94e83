"""A scene from the named arrays of a MATLAB, HDF5, Zarr or NumPy file."""

from pathlib import Path
from typing import Any

import numpy as np

from levar.arrays import Array
from levar.io import axes, masks
from levar.io.choices import (
    UNSCALED,
    AmbiguousFileError,
    Choices,
    FileContentError,
    check_claim,
    size_text,
)
from levar.io.lazy import LazyArray, settle
from levar.io.variable import Variable, contents, named
from levar.io.wavelengths import in_nanometres
from levar.limits import MAX_BANDS
from levar.scene import Georeference, Scene

_WAVELENGTH_WORDS = r"wave(length)?s?|wavenumbers?|wl[ns]?|wv|wvls?|wav|lambdas?|bands?"
_NOT_WAVELENGTH_WORDS = r"fwhm|widths?|good|bad|bbl|index|names?"
_NODATA_NAMES = ("_fillvalue", "nodata", "missing_value", "data_ignore_value", "data ignore value")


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
    data = _bands_first(image, others, path, choices.channel_axis, usual_axis, notes)
    bands, grid = (data.shape[0] if data.ndim == 3 else 1), data.shape[-2:]
    check_claim(path, bands, grid)
    truth, valid = _truth_and_valid(data, others, path, choices.truth_variable, notes)
    wavelengths = _wavelengths(image, others, bands, notes)
    nodata = image.attribute(*_NODATA_NAMES)
    return Scene(
        settle(data, choices),
        wavelengths,
        valid,
        truth,
        nodata=None if nodata is None else float(np.ravel(nodata)[0]),
        good_bands=_good_bands(others, bands),
        georeference=_georeference(image, others),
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
    found = masks.as_map(variable)
    return found is not None and (found.two_valued or variable.is_called(masks.TRUTH_WORDS))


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
    channel_axis: int | None,
    usual_axis: int | None,
    notes: list[str],
) -> np.ndarray | LazyArray:
    """A (row, col) or (band, row, col) view of the image."""
    array = image.array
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
        counts = [np.size(values) for values, _ in _wavelength_lists(image, others)]
        grids = {axes.without(array.shape, axis) for axis in range(3)}
        grids = {grid for grid in grids if masks.maps_on(others, grid)}
        possible = axes.stated_axis(array.shape, names, counts, grids)
        if len(possible) == 1:
            axis = possible[0]
        elif (likely := axes.likely_axis(array.shape, possible, usual_axis)) is not None:
            axis = likely
            if axis != usual_axis:
                notes.append(f"By its shape, {what} is {axes.reading_of(array.shape, axis)}.")
        else:
            raise axes.unclear_axis(what, array.shape, kept)
    return array.transpose((axis, *axes.without((0, 1, 2), axis)))


def _truth_and_valid(
    data: Array, others: list[Variable], path: Path, name: str | None, notes: list[str]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    grid = data.shape[-2:]
    maps = masks.maps_on([variable for variable in others if variable.name != name], grid)
    truth = masks.named_truth(others, name, grid, path) if name else None
    if name is None and (found := masks.find_truth(maps, path, notes)) is not None:
        truth = found.marked.reshape(grid)
        maps = [each for each in maps if each is not found]
    valid = masks.find_valid(maps, data, notes)
    if name is None and truth is None:
        unused = [each.label for each in maps if each is not valid]
        unused += [
            each.label
            for each in others
            if each.is_called(masks.TRUTH_WORDS) and not masks.on_grid(each, grid)
        ]
        notes += [f"{label} was not taken as the truth." for label in unused]
    return truth, None if valid is None else valid.marked.reshape(grid)


def _wavelength_lists(image: Variable, others: list[Variable]) -> list[tuple[Any, str]]:
    """(values, unit) of all that may be the wavelengths, the most plainly named first."""
    lists = []
    if (values := image.attribute("wavelength", "wavelengths")) is not None:
        lists.append((values, image.attribute("wavelength_units", "wavelength units") or ""))
    for each in sorted(others, key=lambda variable: not variable.is_called("wavelengths?")):
        if len(each.sides) != 1 or each.sides[0] > MAX_BANDS:
            continue
        if each.is_called(_WAVELENGTH_WORDS) and not each.is_called(_NOT_WAVELENGTH_WORDS):
            in_name = [unit for unit in ("nm", "um", "wavenumber") if each.is_called(f"{unit}s?")]
            unit = each.attribute("units", "unit") or "".join(in_name[:1])
            if unit or not each.is_called("bands?") or _are_wavelengths(each):
                lists.append((each.array, unit))
    return lists


def _are_wavelengths(variable: Variable) -> bool:
    """A vector called "bands" may as well list band numbers."""
    values = np.asarray(variable.array)
    return bool(values.min() >= 300 or (values != np.round(values)).any())


def _wavelengths(
    image: Variable, others: list[Variable], bands: int, notes: list[str]
) -> np.ndarray | None:
    lists = sorted(_wavelength_lists(image, others), key=lambda each: np.size(each[0]) != bands)
    return in_nanometres(lists[0][0], str(lists[0][1]), bands, notes) if lists else None


def _good_bands(others: list[Variable], bands: int) -> np.ndarray | None:
    for variable in others:
        if variable.sides == (bands,) and variable.is_called("bbl|good"):
            flags = np.asarray(variable.array)
            if np.isin(flags, (0, 1)).all():
                return flags
    return None


def _georeference(image: Variable, others: list[Variable]) -> Georeference | None:
    """The place on the map, as levar, rioxarray and GDAL record it."""
    if np.shape(transform := image.attribute("transform")) in ((6,), (9,)):
        a, b, c, d, e, f = map(float, transform[:6])
        crs = image.attribute("crs")
        return Georeference((a, b, c, d, e, f), crs if isinstance(crs, str) else None)
    for variable in (image, *others):
        if (text := variable.attribute("geotransform")) is not None:
            c, a, b, f, d, e = map(float, text.split() if isinstance(text, str) else text)
            return Georeference((a, b, c, d, e, f), variable.attribute("crs_wkt", "spatial_ref"))
    return None
