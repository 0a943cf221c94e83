"""A truth map from a file of its own."""

from pathlib import Path

import numpy as np

from levar.base.arrays import as_mask
from levar.io.read import stored_maps
from levar.io.read.choices import AmbiguousFileError, Choices, FileContentError, size_text
from levar.io.read.registry import format_of, reader_for
from levar.io.read.variable import Variable, contents
from levar.scene import Scene


def truth_in(path: Path, shape: tuple[int, ...], name: str | None) -> np.ndarray:
    reader = reader_for(path)
    if hasattr(reader, "variables"):
        variables = reader.variables(path, Choices())
        if len(variables) != 1:
            return _among(variables, path, shape, name)
        if not stored_maps.on_grid(variables[0], shape):
            raise _wrong_size(path, variables[0].array.shape, shape)
        return stored_maps.named_truth(variables, variables[0].name, shape, path)
    scene = reader.read(path, Choices())
    if scene.shape != shape:
        raise _wrong_size(path, scene.shape, shape)
    if scene.band_count > 4:
        raise FileContentError(f"{path.name} has {scene.band_count} bands; a truth map has one.")
    return _marks_of(scene, path, name)


def _among(
    variables: list[Variable], path: Path, shape: tuple[int, ...], name: str | None
) -> np.ndarray:
    if name:
        return stored_maps.named_truth(variables, name, shape, path)
    if (
        found := stored_maps.find_truth(stored_maps.maps_on(variables, shape), path, [])
    ) is not None:
        return found.marked.reshape(shape)
    fitting = {each.label: each.name for each in variables if stored_maps.on_grid(each, shape)}
    if fitting:
        question = f"Nothing in {path.name} looks like a truth map."
        raise AmbiguousFileError(question, "truth_variable", {**fitting, "no truth": ""})
    raise FileContentError(f"{path.name} has no map of {size_text(shape)}. {contents(variables)}")


def _wrong_size(path: Path, found: tuple[int, ...], shape: tuple[int, ...]) -> FileContentError:
    hint = " Its rows and columns seem to be swapped." if found[::-1] == shape else ""
    return FileContentError(
        f"The truth in {path.name} is {size_text(found)}, but the image is {size_text(shape)}."
        + hint
    )


def _marks_of(scene: Scene, path: Path, side: str | None) -> np.ndarray:
    """The marked pixels of a picture or raster: those that are not black, if they are few."""
    values = np.asarray(scene.data).reshape(-1, *scene.shape)
    shown = np.ones(scene.shape, bool)
    if scene.declared_valid is not None:
        shown = np.array(scene.declared_valid)
        if shown.mean() < 0.5 and (values[:, shown] == values[:, shown][:, :1]).all():
            return shown  # painted in one colour on a transparent layer
    if scene.nodata is not None:
        shown &= (values != scene.nodata).any(axis=0)
    if format_of(path) == "picture":
        from levar.io.formats.picture import open_picture, turn_upright

        with open_picture(path) as picture:
            turn_upright(picture)
            if picture.format == "JPEG":  # compression leaves faint noise around each mark
                values = np.asarray(picture.convert("L"))[None]
                values = values > max(values.max() / 2, 16)
            elif picture.mode == "P" and side not in ("bright", "dark"):
                # A label image: entry 0 is the background, whatever its colour.
                labelled = shown & (np.asarray(picture) != 0)
                if labelled.mean() < 0.5:
                    return labelled
    bright = shown & as_mask(values, values.shape).any(axis=0)
    if side == "bright" or (side != "dark" and bright.mean() <= stored_maps.MOSTLY):
        return bright
    dark = shown & (values < np.nanmax(values)).any(axis=0)
    if side == "dark":
        return dark
    raise AmbiguousFileError(
        f"{bright.mean():.1%} of {path.name} is not black, which is a lot for anomalies.",
        "truth_variable",
        {
            f"marks on white ({dark.mean():.1%} of the pixels)": "dark",
            f"marks on black ({bright.mean():.1%} of the pixels)": "bright",
        },
    )
