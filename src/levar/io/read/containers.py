"""A scene from the named arrays of a MATLAB, HDF5, NetCDF, Zarr or NumPy file."""

from pathlib import Path

import numpy as np

from levar.io.formats.instruments import main_cube
from levar.io.formats.on_disk import mapped, settle
from levar.io.marks import truth as maps
from levar.io.read.choices import (
    AmbiguousFileError,
    Choices,
    FileContentError,
    check_claim,
    contents,
    named,
    refuse_variable,
)
from levar.labelled import conventions
from levar.labelled.variable import Variable, size_text
from levar.scene import Scene


def scene_from(
    variables: list[Variable], path: Path, choices: Choices, usual_axis: int | None = None
) -> Scene:
    """Find the image among `variables`, then its axes, wavelengths, place and truth."""
    image = _find_image(variables, path, choices)
    if not image.is_real:
        raise FileContentError(f"{path.name} holds complex numbers. Save their magnitude instead.")
    others = [each for each in variables if each is not image and each.array.dtype.kind != "c"]
    notes = choices.axis_note() if image.array.ndim == 2 else []
    if choices.lazy is None and not choices.stays_on_disk(image.array.nbytes):
        image.array = np.asarray(image.array)  # its values may be sampled, which is quicker so
    axes = _axes(image, others, path, choices, usual_axis, notes)
    data = axes.arranged(image.array)
    others = conventions.beside(image, others, axes)
    bands = 1 if axes.band is None else data.shape[-3]
    check_claim(path, bands, (*data.shape[: len(axes.planes)], *data.shape[-2:]))
    nodata, unify = image.missing()
    data = settle(mapped(path, data, unify) if unify else data, choices)
    stacked = data.shape[: len(axes.planes)]
    truth, valid = maps.truth_and_valid(data, stacked, others, path, choices.truth_variable, notes)
    facts = conventions.facts(image, others, axes, notes)
    data = axes.with_band(data)
    return Scene(data, valid=valid, truth=truth, nodata=nodata, notes=tuple(notes), **facts)


def _find_image(variables: list[Variable], path: Path, choices: Choices) -> Variable:
    main = main_cube(variables, path)
    if main and choices.variable in (None, main.name):
        return main
    if not any(variable.name for variable in variables):
        refuse_variable(path, choices)
    elif choices.variable is not None:
        return named(variables, choices.variable, path)
    rest = [each for each in variables if each.name != (choices.truth_variable or None)]
    stated = (each.attribute("coordinates", "bounds") for each in variables)
    helpers = " ".join(text for text in stated if isinstance(text, str)).split()
    rest = [each for each in rest if each.short_name not in helpers]
    images = [each for each in rest if len(each.sides) >= 3]
    if not images:
        images = [each for each in rest if len(each.sides) == 2]
        _refuse_flattened_cube(images, variables, path)
    if len(images) > 1:
        images = [each for each in images if not maps.is_no_image(each)] or images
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


def _axes(
    image: Variable,
    others: list[Variable],
    path: Path,
    choices: Choices,
    usual_axis: int | None,
    notes: list[str],
) -> conventions.Axes:
    shape = image.array.shape
    chosen = choices.channel_axis
    what = f"{image.name} in {path.name}" if image.name else path.name
    if len(shape) < 2:
        size = size_text(shape) or "one number"
        raise FileContentError(f"{what} is {size}, but an image has rows and columns.")
    if len(shape) > 2 and chosen is not None and chosen not in range(-len(shape), len(shape)):
        raise FileContentError(
            f"channel_axis={chosen!r} is not an axis of {what}, which is {size_text(shape)}. "
            f"Use 0 to {len(shape) - 1}."
        )
    # A map shows where the grid is; a table of measurements, such as spectra, does not.
    clues = [each for each in others if len(each.sides) != 2 or maps.shows_grid(each, image)]
    if axes := conventions.find_axes(image, clues, chosen, notes, usual_axis):
        return axes
    numbers = [axis for axis, side in enumerate(shape) if side > 1]
    if len(numbers) == 3:
        places = {0: "first", 2: "last", 1: "middle"}
        answers = {
            f"{conventions.reading_of(image.sides, at)} (bands {place})": numbers[at]
            for at, place in places.items()
        }
    else:
        answers = {f"{shape[axis]} bands (axis {axis})": axis for axis in numbers}
    question = f"{what} is {size_text(shape)}, and nothing says which is the band axis."
    raise AmbiguousFileError(question, "channel_axis", answers)
