"""A raster of one page, as GDAL reads it: JPEG 2000, VRT, and the single page of a TIFF."""

from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from levar.base.arrays import Array, both
from levar.io.formats import gdal, linked
from levar.io.formats.on_disk import LazyArray, gathered, settle
from levar.io.read.choices import Choices, refuse_variable
from levar.labelled.conventions import good_flags, pixels_with_colour, stated_packing
from levar.scene import Scene

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_SAMPLE_ROWS = 256  # of a large file's fourth band, to tell what it is


def read(path: Path, choices: Choices) -> Scene:
    refuse_variable(path, choices)
    is_virtual = path.suffix.lower() == ".vrt"
    if is_virtual:
        linked.vrt_sources(path)  # which refuses those that are missing
    with gdal.open_raster(path, "VRT" if is_virtual else "JP2OpenJPEG") as dataset:
        return scene_of(dataset, stored_cube(dataset, path), path, choices)


def stored_cube(dataset: DatasetReader, path: Path) -> LazyArray:
    gdal.checked_shape(dataset, path)
    return LazyArray(gdal.GdalSource(path, dataset, list(dataset.indexes)))


def scene_of(dataset: DatasetReader, stored: LazyArray, path: Path, choices: Choices) -> Scene:
    """The raster with all that GDAL knows of it. `stored` is its bands, for reading from disk."""
    notes = choices.axis_note()
    lazy = choices.stays_on_disk(stored.nbytes)
    cube = settle(stored, choices) if lazy else dataset.read()
    bands = list(dataset.indexes)
    colours = list(dataset.colorinterp)
    valid = None
    if len(bands) > 1 and colours[-1] == ColorInterp.alpha:
        if _is_alpha(cube):
            alpha = bands.pop()
            valid = _plane(dataset, path, alpha) if lazy else cube[-1]
        else:
            notes.append("The last band is marked as alpha, but holds data; it is kept as a band.")
    if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        valid = _plane(dataset, path, 1, masks=True) if lazy else dataset.read_masks(1)
    if colours[0] == ColorInterp.palette:
        notes.append("Values are as stored: the file's colour table is not applied.")
    wavelengths = gdal.band_wavelengths(dataset, bands, notes)

    shown = tuple(map(colours.index, _RGB)) if set(_RGB) <= set(colours) else None
    if shown and shown != (0, 1, 2) and len(bands) == 3 and wavelengths is None:
        bands = [bands[at] for at in shown]
        shown = (0, 1, 2)
        notes.append("The bands were put in the order red, green, blue.")
    cube = _picked(cube, [band - 1 for band in bands], path)

    scales, offsets = np.array([dataset.scales, dataset.offsets])[:, np.subtract(bands, 1)]
    packing = stated_packing(scales, offsets, len(bands), notes)
    nodata = dataset.nodata
    with_colour = pixels_with_colour(cube, nodata, is_rgb=shown is not None and len(bands) == 3)
    if with_colour is not None:
        valid = both(None if valid is None else valid != 0, with_colour)
        nodata = None
    place = gdal.georeference(dataset)
    if place is None and (dataset.gcps[0] or dataset.tags(ns="RPC")):
        notes.append(gdal.CONTROL_POINTS)
    return Scene(
        cube if len(bands) > 1 else cube.squeeze((0,)),
        wavelengths,
        valid,
        channel_axis=0,
        nodata=nodata,
        packing=packing,
        band_widths=gdal.band_widths(dataset, bands, wavelengths),
        good_bands=good_flags(gdal.band_tags(dataset, bands, "bbl"), len(bands), notes),
        display_bands=shown if shown != (0, 1, 2) else None,
        georeference=place,
        notes=tuple(notes),
    )


def _picked(cube: Array, indices: list[int], path: Path) -> Array:
    """These bands of `cube`, with no copy where that can be helped."""
    if indices == list(range(len(cube))):
        return cube
    if isinstance(cube, LazyArray):
        return gathered(path, [cube], [(0, index) for index in indices])
    return cube[: len(indices)] if indices == sorted(indices) else cube[indices]


def _is_alpha(cube: np.ndarray | LazyArray) -> bool:
    """GDAL and tifffile mark any fourth band as alpha, near infrared too. Real alpha is flat."""
    middle = cube.shape[1] // 2
    rows = slice(max(0, middle - _SAMPLE_ROWS), middle + _SAMPLE_ROWS)
    band = cube[-1] if isinstance(cube, np.ndarray) else cube[-1, rows]
    visible = band[band != 0]
    if not visible.size:
        return isinstance(cube, LazyArray)  # nobody saves a picture that is wholly transparent
    return bool(np.count_nonzero(visible == visible.max()) >= visible.size / 4)


def _plane(dataset: DatasetReader, path: Path, band: int, *, masks: bool = False) -> Array:
    import dask.array as da

    source = gdal.GdalSource(path, dataset, [band], masks=masks)
    return da.from_array(LazyArray(source, (1, 2)), chunks=(2048, 8192))
